//! The host's threads and memory, as every layer above uses them.

pub(crate) mod alloc;
mod cancellation;
mod fork;
pub mod memory;
pub(crate) mod progress;
pub(crate) mod scratch;
mod system_memory;
mod team;
mod threads;
mod worker_group;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cancellation::CancellationToken;
pub(crate) use team::{Splittable, Team};
pub(crate) use threads::Threads;
pub(crate) use worker_group::{wait_until, with_user_closure};

/// Locks a mutex. A panic elsewhere is reported by its own thread, so poison is ignored.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
