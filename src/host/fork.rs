//! State that a child process must not inherit.
//!
//! `fork` copies only the calling thread. In the child, a thread pool has no threads, and a mutex
//! may stay locked forever. So such state records its [`generation`], and a child makes its own.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// The number of forks between this process and the ancestor that first called [`track_forks`].
#[inline]
pub(super) fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Makes each later `fork` increment the child's generation, and returns the current one.
pub(super) fn track_forks() -> u32 {
    #[cfg(unix)]
    {
        extern "C" fn increment_generation() {
            GENERATION.fetch_add(1, Relaxed);
        }
        // A `Once` could be inherited in its running state. A second handler is harmless.
        static IS_REGISTERED: std::sync::atomic::AtomicBool =
            std::sync::atomic::AtomicBool::new(false);
        if !IS_REGISTERED.load(Relaxed) {
            // SAFETY: the handler only increments an atomic, which is async-signal-safe.
            let status = unsafe { libc::pthread_atfork(None, None, Some(increment_generation)) };
            IS_REGISTERED.store(status == 0, Relaxed);
        }
    }
    generation()
}

/// A static `T::default()` of which each process has its own. Values are never dropped.
pub(super) struct ProcessLocal<T>(AtomicPtr<(u32, T)>);

impl<T: Default + Send + Sync> ProcessLocal<T> {
    pub(super) const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline]
    pub(super) fn get(&'static self) -> &'static T {
        loop {
            let current = self.0.load(Acquire);
            // SAFETY: the pointer is null or comes from a box that is never freed.
            match unsafe { current.as_ref() } {
                Some((owner, value)) if *owner == generation() => return value,
                _ => self.replace(current),
            }
        }
    }

    /// If another thread replaces `stale` first, this thread's empty value is leaked.
    #[cold]
    fn replace(&self, stale: *mut (u32, T)) {
        let fresh = Box::into_raw(Box::new((track_forks(), T::default())));
        _ = self.0.compare_exchange(stale, fresh, AcqRel, Acquire);
    }
}
