//! Pools of scratch buffers, so that repeated calls allocate no memory and fault no pages.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use bytemuck::Zeroable;

use super::fork::ProcessLocal;
use super::{alloc, lock};
use crate::error::Result;

/// The limit on a pool's idle scratch. Above it, the least recently used values are freed.
const MAX_IDLE_BYTES: usize = 128 << 20;

thread_local! {
    static THREAD_ID: ThreadId = std::thread::current().id();
}

/// Buffers that are worth keeping between calls.
pub(crate) trait Reusable: Default + Send + 'static {
    /// The size of its heap allocations.
    fn heap_bytes(&self) -> usize;
}

impl<T: Send + 'static> Reusable for Vec<T> {
    fn heap_bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

/// Idle values of any [`Reusable`] type.
#[derive(Default)]
pub(super) struct ScratchPool(Mutex<IdleList>);

#[derive(Default)]
struct IdleList {
    /// Least recently used first.
    values: Vec<IdleValue>,
    total_bytes: usize,
}

struct IdleValue {
    value: Box<dyn Any + Send>,
    bytes: usize,
    /// The thread in whose cache the value may still be.
    last_user: ThreadId,
}

impl ScratchPool {
    /// The pool of all handles that own none.
    #[inline]
    pub(super) fn shared() -> &'static Self {
        static SHARED_POOL: ProcessLocal<ScratchPool> = ProcessLocal::new();
        SHARED_POOL.get()
    }

    /// Frees all idle values, and returns their size in bytes.
    pub(super) fn clear(&self) -> usize {
        let idle = std::mem::take(&mut *lock(&self.0));
        idle.total_bytes
    }

    fn pop(&self, type_id: std::any::TypeId) -> Option<Box<dyn Any + Send>> {
        let thread = THREAD_ID.with(|&id| id);
        let has_type = |idle: &IdleValue| (*idle.value).type_id() == type_id;
        let mut list = lock(&self.0);
        // Failing this thread's newest value, take the one that another is least likely to reuse.
        let index = (list.values.iter())
            .rposition(|idle| idle.last_user == thread && has_type(idle))
            .or_else(|| list.values.iter().position(has_type))?;
        let idle = list.values.remove(index);
        list.total_bytes -= idle.bytes;
        Some(idle.value)
    }

    fn push(&self, value: Box<dyn Any + Send>, bytes: usize) {
        // A kernel that unwinds may leave its scratch in a state that the next one cannot use.
        if bytes > MAX_IDLE_BYTES / 2 || std::thread::panicking() {
            return;
        }
        let mut list = lock(&self.0);
        list.total_bytes += bytes;
        list.values.push(IdleValue { value, bytes, last_user: THREAD_ID.with(|&id| id) });
        while list.total_bytes > MAX_IDLE_BYTES {
            list.total_bytes -= list.values.remove(0).bytes;
        }
    }
}

impl std::fmt::Debug for ScratchPool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ScratchPool").finish_non_exhaustive()
    }
}

/// A value leased from a pool, to which it returns on drop.
pub(crate) struct Scratch<R: Reusable> {
    value: Option<Box<R>>,
    /// `None` for the shared pool.
    pool: Option<Arc<ScratchPool>>,
}

impl<R: Reusable> Scratch<R> {
    pub(super) fn from_pool(pool: Option<&Arc<ScratchPool>>) -> Self {
        let idle = pool.map_or(ScratchPool::shared(), Arc::as_ref).pop(std::any::TypeId::of::<R>());
        let value = idle.and_then(|value| value.downcast().ok()).unwrap_or_default();
        Self { value: Some(value), pool: pool.cloned() }
    }
}

impl<R: Reusable> Drop for Scratch<R> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            let bytes = value.heap_bytes();
            self.pool.as_deref().unwrap_or(ScratchPool::shared()).push(value, bytes);
        }
    }
}

impl<R: Reusable> Deref for Scratch<R> {
    type Target = R;

    #[inline(always)]
    fn deref(&self) -> &R {
        self.value.as_ref().expect("only drop takes the value")
    }
}

impl<R: Reusable> DerefMut for Scratch<R> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut R {
        self.value.as_mut().expect("only drop takes the value")
    }
}

/// `buffer[..len]`, after extending `buffer` with zeros if it is shorter. Old contents stay.
#[inline(always)]
pub(crate) fn ensure_len<T: Zeroable + Copy>(buffer: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if buffer.len() < len {
        extend_with_zeros(buffer, len)?;
    }
    Ok(&mut buffer[..len])
}

/// As [`ensure_len`], for a `len` that a constant bounds. It aborts on failure, as `Vec` does.
#[inline(always)]
pub(crate) fn ensure_bounded_len<T: Zeroable + Copy>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    #[cold]
    fn extend_or_abort<T: Zeroable + Copy>(buffer: &mut Vec<T>, len: usize) {
        extend_with_zeros(buffer, len).unwrap_or_else(|_| buffer.resize(len, T::zeroed()));
    }
    if buffer.len() < len {
        extend_or_abort(buffer, len);
    }
    &mut buffer[..len]
}

#[cold]
fn extend_with_zeros<T: Zeroable + Copy>(buffer: &mut Vec<T>, len: usize) -> Result<()> {
    let additional = len - buffer.len();
    alloc::grow(buffer, additional).or_else(|_| alloc::reserve(buffer, additional))?;
    buffer.resize(len, T::zeroed());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ensure_len_reports_allocation_failure_and_keeps_contents() {
        let mut buffer = vec![7u64; 2];
        let error = ensure_len(&mut buffer, usize::MAX / 16).unwrap_err();
        assert_eq!(error.kind(), crate::ErrorKind::OutOfMemory);
        assert_eq!(ensure_len(&mut buffer, 3).unwrap(), [7, 7, 0]);
    }

    #[test]
    fn scratch_dropped_during_panic_is_not_reused() {
        let pool = Arc::new(ScratchPool::default());
        Scratch::<Vec<u8>>::from_pool(Some(&pool)).push(1);
        let result = std::panic::catch_unwind(|| {
            let scratch = Scratch::<Vec<u8>>::from_pool(Some(&pool));
            std::panic::resume_unwind(Box::new(scratch.len()));
        });
        assert_eq!(result.unwrap_err().downcast_ref(), Some(&1usize));
        assert!(Scratch::<Vec<u8>>::from_pool(Some(&pool)).is_empty());
    }
}
