//! Parallel loops over numbered tasks, each of which may own a part of the output.
//!
//! Callers derive their tasks from the data alone. The threads decide only who runs a task, so
//! results have the same bits at any thread count. Each worker starts on its own range of tasks,
//! which keeps repeated calls in the same caches, and then steals from the others.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rayon::ThreadPool;

use super::{lock, worker_group};

/// The calling thread, and workers from a rayon pool.
#[derive(Clone, Copy)]
pub(crate) struct Team<'a> {
    /// `None` for the caller's current pool.
    pool: Option<&'a Arc<ThreadPool>>,
    size: usize,
}

/// Yields a worker's tasks, each with its part of the output.
type TaskSource<'a, D> = &'a mut dyn Iterator<Item = (usize, D)>;

impl<'a> Team<'a> {
    #[inline]
    pub(super) fn new(pool: Option<&'a Arc<ThreadPool>>, size: usize) -> Self {
        Self { pool, size }
    }

    pub(crate) fn size(self) -> usize {
        self.size
    }

    /// Calls `job(0)` on this thread, and `job(worker)` on each worker that starts before that ends.
    pub(crate) fn run(self, job: impl Fn(usize) + Sync) {
        if self.size == 1 { job(0) } else { worker_group::run(self.pool, self.size, None, &job) }
    }

    /// Calls `body(index, item)` on each item, starting them in order. This thread runs
    /// `caller_task` first, which is how I/O overlaps with the work.
    pub(crate) fn for_each_overlapped<E: Send>(
        self,
        mut caller_task: impl FnMut(),
        items: &mut [E],
        body: impl Fn(usize, &mut E) + Sync,
    ) {
        let queue = Mutex::new(items.iter_mut().enumerate());
        let job = |_| {
            while let Some((index, item)) = { lock(&queue).next() } {
                body(index, item);
            }
        };
        if self.size > 1 {
            return worker_group::run(self.pool, self.size, Some(&mut caller_task), &job);
        }
        caller_task();
        job(0);
    }

    /// The result of the first task that has one. Later tasks may be skipped.
    pub(crate) fn find<R: Send>(
        self,
        task_count: usize,
        body: impl Fn(usize) -> Option<R> + Sync,
    ) -> Option<R> {
        if self.size == 1 {
            return (0..task_count).find_map(body);
        }
        let first_match = AtomicUsize::new(usize::MAX);
        let search = |task: usize| {
            let result = (task < first_match.load(Relaxed)).then(|| body(task)).flatten();
            result.inspect(|_| _ = first_match.fetch_min(task, Relaxed))
        };
        self.map(task_count, search).into_iter().flatten().next()
    }

    /// Calls `body(task, part)` for each task. The parts are consecutive, and that of `task` has
    /// `part_start(task + 1) - part_start(task)` items of `output`.
    #[inline]
    pub(crate) fn for_each_part<D: Splittable>(
        self,
        task_count: usize,
        output: D,
        part_start: impl Fn(usize) -> usize + Sync,
        body: impl Fn(usize, D) + Sync,
    ) {
        let body = |_: &mut (), task, part| body(task, part);
        self.for_each_part_with(task_count, output, part_start, || (), body);
    }

    /// As [`Self::for_each_part`], with state that each worker makes once.
    pub(crate) fn for_each_part_with<D: Splittable, W>(
        self,
        task_count: usize,
        mut output: D,
        part_start: impl Fn(usize) -> usize + Sync,
        make_state: impl Fn() -> W + Sync,
        body: impl Fn(&mut W, usize, D) + Sync,
    ) {
        if self.size == 1 || task_count <= 1 {
            let mut state = make_state();
            for task in 0..task_count {
                body(&mut state, task, output.take_front(part_start(task + 1) - part_start(task)));
            }
            return;
        }
        self.schedule_tasks(task_count, output, &part_start, &|tasks| {
            let mut state = None;
            tasks.for_each(|(task, part)| body(state.get_or_insert_with(&make_state), task, part));
        });
    }

    /// The work-stealing scheduler. It is compiled once for each type of output.
    fn schedule_tasks<D: Splittable>(
        self,
        task_count: usize,
        mut output: D,
        part_start: &(dyn Fn(usize) -> usize + Sync),
        run_tasks: &(dyn Fn(TaskSource<'_, D>) + Sync),
    ) {
        let worker_count = self.size.min(task_count);
        let first_task = |worker: usize| task_count * worker / worker_count;
        let queues = Vec::from_iter((0..worker_count).map(|worker| {
            let tasks = first_task(worker)..first_task(worker + 1);
            let parts = output.take_front(part_start(tasks.end) - part_start(tasks.start));
            CachePadded(Mutex::new((tasks, parts)))
        }));
        let part_len = |task: usize| part_start(task + 1) - part_start(task);
        worker_group::run(self.pool, worker_count, None, &|worker| {
            let pop_task = |owner: usize| {
                let (tasks, parts) = &mut *lock(&queues[owner].0);
                if owner == worker {
                    return tasks.next().map(|task| (task, parts.take_front(part_len(task))));
                }
                // Stealing from the back leaves the owner the tasks that are in its cache.
                tasks.next_back().map(|task| (task, parts.take_back(part_len(task))))
            };
            let owners = (worker..worker_count).chain(0..worker);
            run_tasks(&mut owners.flat_map(|owner| std::iter::from_fn(move || pop_task(owner))));
        });
    }

    /// Calls `body(start, chunk)` for each chunk of `chunk_len` items.
    pub(crate) fn for_each_chunk<D: Splittable>(
        self,
        output: D,
        chunk_len: usize,
        body: impl Fn(usize, D) + Sync,
    ) {
        let len = output.len();
        let start = |task: usize| (task * chunk_len).min(len);
        let body = |task, chunk| body(start(task), chunk);
        self.for_each_part(len.div_ceil(chunk_len), output, start, body);
    }

    /// The result of each task, in order.
    pub(crate) fn map<R: Send>(
        self,
        task_count: usize,
        body: impl Fn(usize) -> R + Sync,
    ) -> Vec<R> {
        self.map_parts(task_count, (), |_| 0, |task, ()| body(task))
    }

    /// As [`Self::for_each_part`], with the result of each task, in order.
    pub(crate) fn map_parts<D: Splittable, R: Send>(
        self,
        task_count: usize,
        mut output: D,
        part_start: impl Fn(usize) -> usize + Sync,
        body: impl Fn(usize, D) -> R + Sync,
    ) -> Vec<R> {
        if self.size == 1 {
            let part_len = |task: usize| part_start(task + 1) - part_start(task);
            return (0..task_count)
                .map(|task| body(task, output.take_front(part_len(task))))
                .collect();
        }
        let results = Vec::from_iter((0..task_count).map(|_| Mutex::new(None)));
        self.for_each_part(task_count, output, part_start, |task, part| {
            let result = body(task, part);
            *lock(&results[task]) = Some(result);
        });
        results.into_iter().filter_map(|result| lock(&result).take()).collect()
    }
}

#[repr(align(128))]
struct CachePadded<T>(T);

/// Output that can be split among tasks: a mutable slice, a pair of equal length, or `()` for none.
pub(crate) trait Splittable: Send + Sized {
    fn len(&self) -> usize;
    fn take_front(&mut self, len: usize) -> Self;
    fn take_back(&mut self, len: usize) -> Self {
        let front = self.take_front(self.len() - len);
        std::mem::replace(self, front)
    }
}

impl Splittable for () {
    fn len(&self) -> usize {
        0
    }

    fn take_front(&mut self, _: usize) {}
}

impl<T: Send> Splittable for &mut [T] {
    #[inline]
    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    #[inline]
    fn take_front(&mut self, len: usize) -> Self {
        self.split_off_mut(..len).expect("len is at most the slice's length")
    }
}

impl<A: Splittable, B: Splittable> Splittable for (A, B) {
    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn take_front(&mut self, len: usize) -> Self {
        (self.0.take_front(len), self.1.take_front(len))
    }
}
