//! Fork-join for one borrowed job: the calling thread runs it, and idle rayon threads join in.
//!
//! `rayon::in_place_scope` waits for every task that it spawned, and parks a caller from outside
//! the pool at once. That costs about 10 µs a call, which triples the time of a small SpMV. Here
//! the caller waits only for workers that have entered the job, so a busy pool delays nothing.
//!
//! After a job, a worker polls for the next one until [`WORKER_SPIN_TIMEOUT`], or until rayon has
//! other work. It then returns to rayon, which parks it.

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, Yield};

use super::lock;

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// About the cost of waking a parked thread.
const WORKER_SPIN_TIMEOUT: Duration = Duration::from_micros(50);
/// The caller's wake-up delays the result, so it spins until that is a tenth of its wait.
const CALLER_SPIN_TIMEOUT: Duration = Duration::from_micros(500);
/// How often a parked caller that belongs to a rayon pool looks for that pool's pending tasks.
const CALLER_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// A rayon thread may start a worker's task while it waits in a `join`, so the task respawns itself
/// after this long. Doing so often is costly: the system may wake it on the caller's core.
const MAX_TASK_DURATION: Duration = Duration::from_millis(250);

/// [`WorkerGroup::state`] is the epoch times this, plus the number of workers in the job. The epoch
/// is odd while workers may enter.
const EPOCH: u64 = 1 << 32;

/// The workers of one calling thread.
struct WorkerGroup {
    /// `None` for the caller's current pool.
    pool: Option<Weak<ThreadPool>>,
    caller: Thread,
    state: AtomicU64,
    /// The job and its worker count. The caller writes it while the epoch is even and no worker is
    /// in the job. Workers read it only after they have entered.
    job: UnsafeCell<(*const (dyn Fn(usize) + Sync), usize)>,
    /// Whether each worker's task is queued or running, so that tasks do not pile up in a busy pool.
    is_spawned: Box<[AtomicBool]>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `job` points to a `Sync` closure, and `state` separates its writer from its readers.
unsafe impl Send for WorkerGroup {}
// SAFETY: as above.
unsafe impl Sync for WorkerGroup {}

thread_local! {
    /// Empty while the group is in use, so that a nested call makes its own.
    static IDLE_GROUP: Cell<Option<Arc<WorkerGroup>>> = const { Cell::new(None) };
    /// Whether a job is on this thread's stack, as when a user's closure yields to rayon.
    static IS_IN_JOB: Cell<bool> = const { Cell::new(false) };
    static HAS_USER_CLOSURE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `operation`, whose workers call a user's closure.
///
/// That closure may wait for a task that only this thread's pool can run, so the waiting caller
/// runs its pool's tasks. Other calls do not: such a task could need a lock that the caller holds.
pub(crate) fn with_user_closure<R>(operation: impl FnOnce() -> R) -> R {
    struct RestoreGuard(bool);
    impl Drop for RestoreGuard {
        fn drop(&mut self) {
            HAS_USER_CLOSURE.set(self.0);
        }
    }
    let _guard = RestoreGuard(HAS_USER_CLOSURE.replace(true));
    operation()
}

/// Calls `caller_task` and `job(0)` on this thread, and `job(worker)` for any of `1..worker_count`
/// on `pool`. Returns when all calls have, and resumes a panic of any.
pub(super) fn run(
    pool: Option<&Arc<ThreadPool>>,
    worker_count: usize,
    caller_task: Option<&mut dyn FnMut()>,
    job: Job<'_>,
) {
    let is_suitable = |group: &Arc<WorkerGroup>| {
        group.is_spawned.len() >= worker_count
            && group.pool.as_ref().map(Weak::as_ptr) == pool.map(Arc::as_ptr)
    };
    let idle_group = IDLE_GROUP.try_with(Cell::take).ok().flatten().filter(is_suitable);
    let group = idle_group.unwrap_or_else(|| WorkerGroup::new(pool, worker_count));

    // SAFETY: only this thread uses the group, and no worker is in a job. The transmute changes
    // only the lifetime: every worker has left the job before this function returns or unwinds.
    unsafe { *group.job.get() = (std::mem::transmute::<Job<'_>, Job<'static>>(job), worker_count) };
    group.state.fetch_add(EPOCH, SeqCst);
    let was_in_job = IS_IN_JOB.replace(true);
    let result = catch_unwind(AssertUnwindSafe(|| {
        group.spawn_worker(1, pool.map(Arc::as_ref));
        caller_task.into_iter().for_each(|task| task());
        job(0);
    }));
    group.state.fetch_add(EPOCH, Relaxed);
    group.wait_for_workers();
    IS_IN_JOB.set(was_in_job);

    let worker_panic = lock(&group.panic).take();
    _ = IDLE_GROUP.try_with(|idle_group| idle_group.set(Some(group)));
    if let Some(panic) = result.err().or(worker_panic) {
        resume_unwind(panic);
    }
}

impl WorkerGroup {
    fn new(pool: Option<&Arc<ThreadPool>>, worker_count: usize) -> Arc<Self> {
        Arc::new(Self {
            pool: pool.map(Arc::downgrade),
            caller: thread::current(),
            state: 0.into(),
            job: UnsafeCell::new((&drop::<usize> as Job<'static> as _, 0)),
            is_spawned: (0..worker_count).map(|_| false.into()).collect(),
            panic: None.into(),
        })
    }

    fn spawn_worker(self: &Arc<Self>, worker: usize, pool: Option<&ThreadPool>) {
        let Some(is_spawned) = self.is_spawned.get(worker) else { return };
        if !is_spawned.load(SeqCst) && !is_spawned.swap(true, SeqCst) {
            let group = Arc::clone(self);
            match pool {
                Some(pool) => pool.spawn(move || group.poll_jobs(worker)),
                None => rayon::spawn(move || group.poll_jobs(worker)),
            }
        }
    }

    fn wait_for_workers(&self) {
        let is_done = || self.state.load(Acquire).is_multiple_of(EPOCH);
        let mut start = None;
        wait_until(|| {
            is_done() || start.get_or_insert_with(Instant::now).elapsed() > CALLER_SPIN_TIMEOUT
        });
        while !is_done() {
            thread::park_timeout(CALLER_POLL_INTERVAL);
            while HAS_USER_CLOSURE.get()
                && !is_done()
                && rayon::yield_now() == Some(Yield::Executed)
            {}
        }
    }

    /// The rayon task of one worker.
    fn poll_jobs(self: &Arc<Self>, worker: usize) {
        let task_start = Instant::now();
        let mut idle_start = task_start;
        let mut last_epoch = 0;
        let is_new_job = |state: u64, last_epoch: u64| {
            let epoch = state / EPOCH;
            epoch % 2 == 1 && epoch != last_epoch
        };
        loop {
            for _ in 0..64 {
                let enter = |state| is_new_job(state, last_epoch).then_some(state + 1);
                if let Ok(state) = self.state.try_update(Acquire, Relaxed, enter) {
                    last_epoch = state / EPOCH;
                    if self.run_entered_job(worker) {
                        idle_start = Instant::now();
                    }
                }
                // Further jobs would delay the job that this task has interrupted.
                if IS_IN_JOB.get() {
                    return self.is_spawned[worker].store(false, SeqCst);
                }
                std::hint::spin_loop();
            }
            if idle_start - task_start > MAX_TASK_DURATION {
                self.is_spawned[worker].store(false, SeqCst);
                return self.spawn_worker(worker, None);
            }
            if idle_start.elapsed() > WORKER_SPIN_TIMEOUT
                || rayon::yield_now() == Some(Yield::Executed)
            {
                // A job that opened just now did not spawn this worker, which must then stay.
                self.is_spawned[worker].store(false, SeqCst);
                if !is_new_job(self.state.load(SeqCst), last_epoch)
                    || self.is_spawned[worker].swap(true, SeqCst)
                {
                    return;
                }
            }
        }
    }

    /// Runs the job and leaves it. Returns whether `worker` is among the job's workers.
    fn run_entered_job(self: &Arc<Self>, worker: usize) -> bool {
        // SAFETY: this worker has entered the job, so `run` has written it and has not returned.
        let (job, worker_count) = unsafe { (&*(*self.job.get()).0, (*self.job.get()).1) };
        let is_member = worker < worker_count;
        if is_member {
            let was_in_job = IS_IN_JOB.replace(true);
            let result = catch_unwind(AssertUnwindSafe(|| {
                // Workers spawn each other as a binary tree, so a group starts in logarithmic time.
                (2 * worker..worker_count).take(2).for_each(|child| self.spawn_worker(child, None));
                job(worker);
            }));
            IS_IN_JOB.set(was_in_job);
            if let Err(panic) = result {
                lock(&self.panic).get_or_insert(panic);
            }
        }
        let is_last_in_closed_job = self.state.fetch_sub(1, Release) % (2 * EPOCH) == 1;
        if is_last_in_closed_job {
            self.caller.unpark();
        }
        is_member
    }
}

/// Spins until `is_done`, which another running thread must be about to make true.
pub(crate) fn wait_until(mut is_done: impl FnMut() -> bool) {
    let mut spin_count = 0u32;
    while !is_done() {
        spin_count = spin_count.saturating_add(1);
        // With more threads than cores, the awaited thread may need this core.
        if spin_count < 256 { std::hint::spin_loop() } else { thread::yield_now() }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    fn build_pool(thread_count: usize) -> Arc<ThreadPool> {
        Arc::new(rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap())
    }

    /// Runs `worker_task` on a worker of `pool`, while the caller waits for the end of the job.
    fn run_on_worker(pool: &Arc<ThreadPool>, worker_task: impl Fn() + Sync) {
        let has_entered = AtomicBool::new(false);
        let start = Instant::now();
        run(Some(pool), 2, None, &|worker| {
            if worker == 1 {
                has_entered.store(true, Relaxed);
                worker_task();
            }
            wait_until(|| has_entered.load(Relaxed) || start.elapsed().as_secs() > 60);
        });
        assert!(has_entered.into_inner());
    }

    #[test]
    fn worker_panic_reaches_caller_and_group_stays_usable() {
        let pool = build_pool(1);
        let result = catch_unwind(AssertUnwindSafe(|| run_on_worker(&pool, || panic!("worker"))));
        assert_eq!(result.unwrap_err().downcast_ref(), Some(&"worker"));
        run_on_worker(&pool, || ());
    }

    #[test]
    fn worker_enters_job_after_any_idle_time() {
        let pool = build_pool(1);
        for step in 0..400 {
            run_on_worker(&pool, || ());
            let deadline = Instant::now() + WORKER_SPIN_TIMEOUT * step / 200;
            wait_until(|| Instant::now() > deadline);
        }
    }

    #[test]
    fn waiting_caller_runs_tasks_of_its_own_pool() {
        let caller_pool = build_pool(1);
        let worker_pool = build_pool(1);
        let user_closure = || caller_pool.install(|| ());
        caller_pool.install(|| with_user_closure(|| run_on_worker(&worker_pool, user_closure)));
    }

    #[test]
    fn waiting_caller_of_a_kernel_runs_no_other_task() {
        let worker_pool = build_pool(1);
        let has_run = Arc::new(AtomicBool::new(false));
        build_pool(1).install(|| {
            let flag = Arc::clone(&has_run);
            rayon::spawn(move || flag.store(true, Relaxed));
            run_on_worker(&worker_pool, || thread::sleep(10 * CALLER_POLL_INTERVAL));
            assert!(!has_run.load(Relaxed));
        });
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn caller_parks_while_worker_is_blocked() {
        let read_cpu_time = || {
            let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: `time` is a valid `timespec`.
            unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
            Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
        };
        let start = read_cpu_time();
        run_on_worker(&build_pool(1), || thread::sleep(Duration::from_millis(600)));
        assert!(read_cpu_time() - start < Duration::from_millis(150));
    }

    #[test]
    fn busy_pool_gets_one_task_and_is_not_awaited() {
        let pool = build_pool(1);
        let call_count = AtomicUsize::new(0);
        let queued_task_count = pool.install(|| {
            for _ in 0..100 {
                run(Some(&pool), 8, None, &|_| _ = call_count.fetch_add(1, Relaxed));
            }
            std::iter::from_fn(|| rayon::yield_now().filter(|&result| result == Yield::Executed))
                .count()
        });
        assert_eq!(call_count.into_inner(), 100);
        assert_eq!(queued_task_count, 1);
    }
}
