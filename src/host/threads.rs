//! The thread pool and the scratch pool behind a `Cpu` handle.
//!
//! A handle that adopts a thread pool owns a scratch pool with it. All other handles, and those
//! that a child process inherits, share the defaults of their process.

use std::cell::RefCell;
use std::error::Error;
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::fork::{self, ProcessLocal};
use super::scratch::{Reusable, Scratch, ScratchPool};
use super::{Team, system_memory};
use crate::error::Result;

thread_local! {
    static INSTALLED_THREADS: RefCell<Threads> = const { RefCell::new(Threads(None)) };
}

/// A cheap handle to a thread pool and a scratch pool.
#[derive(Clone, Debug)]
pub(crate) struct Threads(Option<Arc<AdoptedPools>>);

#[derive(Debug)]
struct AdoptedPools {
    threads: Arc<ThreadPool>,
    scratch: Arc<ScratchPool>,
    generation: u32,
}

impl Drop for AdoptedPools {
    fn drop(&mut self) {
        // Dropping inherited pools would take locks that no thread of this process can release.
        if self.generation != fork::generation() {
            std::mem::forget((Arc::clone(&self.threads), Arc::clone(&self.scratch)));
        }
    }
}

/// The handle of the enclosing [`Threads::install`], or else the process's defaults.
impl Default for Threads {
    #[inline]
    fn default() -> Self {
        INSTALLED_THREADS.try_with(|threads| threads.borrow().clone()).unwrap_or(Self(None))
    }
}

impl Threads {
    pub(crate) fn from_pool(threads: Arc<ThreadPool>) -> Self {
        let generation = fork::track_forks();
        Self(Some(Arc::new(AdoptedPools { threads, scratch: Arc::default(), generation })))
    }

    /// Starts a pool of `thread_count` threads, or of one per core if that is 0.
    pub(crate) fn spawn(thread_count: usize) -> Result<Self> {
        system_memory::limit_malloc_arenas();
        let pool = ThreadPoolBuilder::new().num_threads(thread_count).build().map_err(|cause| {
            std::io::Error::other(format!("cannot start {thread_count} threads: {cause}"))
        })?;
        Ok(Self::from_pool(Arc::new(pool)))
    }

    /// Runs `operation` on this thread, with `self` as the value of `Threads::default()`.
    pub(crate) fn install<R>(&self, operation: impl FnOnce() -> R) -> R {
        struct RestoreGuard(Threads);
        impl Drop for RestoreGuard {
            fn drop(&mut self) {
                INSTALLED_THREADS.set(Threads(self.0.0.take()));
            }
        }
        let _guard = RestoreGuard(INSTALLED_THREADS.replace(self.clone()));
        operation()
    }

    /// The largest size of a team.
    pub(crate) fn count(&self) -> usize {
        self.create_team(usize::MAX).size()
    }

    /// A team of at most `max_size` workers. A team of one never touches rayon.
    #[inline]
    pub(crate) fn create_team(&self, max_size: usize) -> Team<'_> {
        if max_size <= 1 { Team::new(None, 1) } else { self.select_team(max_size) }
    }

    fn select_team(&self, max_size: usize) -> Team<'_> {
        let adopted_size = self.0.as_ref().map(|pools| pools.threads.current_num_threads());
        let max_size = adopted_size.map_or(max_size, |size| size.min(max_size));
        if let Some(pools) = self.adopted_pools() {
            return Team::new(Some(&pools.threads), max_size);
        }
        if rayon::current_thread_index().is_some() {
            return Team::new(None, max_size.min(rayon::current_num_threads()));
        }
        let DefaultPool { pool, thread_count } = DEFAULT_POOL.get().get_or_init(DefaultPool::start);
        Team::new(pool.as_ref(), max_size.min(*thread_count))
    }

    /// A value from the scratch pool, as its last user left it, or else a new one.
    #[inline]
    pub(crate) fn take_scratch<R: Reusable>(&self) -> Scratch<R> {
        Scratch::from_pool(self.adopted_pools().map(|pools| &pools.scratch))
    }

    /// Frees the idle scratch, and returns its size in bytes.
    pub(crate) fn release_scratch(&self) -> usize {
        self.adopted_pools().map_or(ScratchPool::shared(), |pools| &pools.scratch).clear()
    }

    #[inline]
    fn adopted_pools(&self) -> Option<&AdoptedPools> {
        self.0.as_deref().filter(|pools| pools.generation == fork::generation())
    }
}

static DEFAULT_POOL: ProcessLocal<OnceLock<DefaultPool>> = ProcessLocal::new();

/// Rayon's global pool. A child process, where that may have no threads, starts one of its own.
struct DefaultPool {
    pool: Option<Arc<ThreadPool>>,
    /// 1 if the system refused to start threads, so that every call is serial.
    thread_count: usize,
}

impl DefaultPool {
    fn start() -> Self {
        system_memory::limit_malloc_arenas();
        if fork::generation() > 0 {
            let pool = ThreadPoolBuilder::new().build().ok().map(Arc::new);
            let thread_count = pool.as_ref().map_or(1, |pool| pool.current_num_threads());
            return Self { pool, thread_count };
        }
        let thread_count = match ThreadPoolBuilder::new().build_global() {
            // Only an I/O error has a source. The other error is that the pool exists already.
            Err(error) if error.source().is_some() => 1,
            // Rayon panics here if the program's own attempt to start the pool has failed.
            _ => std::panic::catch_unwind(rayon::current_num_threads).unwrap_or(1),
        };
        Self { pool: None, thread_count }
    }
}
