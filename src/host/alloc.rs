//! Data-sized allocations: fallible, backed by huge pages, and not written twice.
//!
//! Page faults on a fresh result cost as much as the arithmetic that fills it. Huge pages make them
//! 512 times rarer, and leaving the memory untouched lets the workers share them.

use std::mem::MaybeUninit;

use bytemuck::Zeroable;

use super::system_memory;
use crate::error::{Error, Result};

pub(crate) const HUGE_PAGE: usize = 2 << 20;
/// Under an address-space limit this much stays free for small allocations, whose failure aborts.
const HEADROOM_BYTES: usize = 2 << 20;
const MIN_HEADROOM_CHECK_BYTES: usize = 4 << 10;

/// The size of `len` values of `T`, saturating.
pub(crate) fn size_of_array<T>(len: u64) -> u64 {
    len.saturating_mul(size_of::<T>() as u64)
}

/// An empty vector with capacity for exactly `capacity` values.
#[inline]
pub(crate) fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, capacity)?;
    Ok(vector)
}

/// Reserves capacity for exactly `additional` more values.
#[inline]
pub(crate) fn reserve<T>(vector: &mut Vec<T>, additional: usize) -> Result<()> {
    let _headroom = reserve_headroom::<T>(additional)?;
    vector.try_reserve_exact(additional).map_err(|_| create_error::<T>(additional))?;
    advise_huge_pages(vector);
    Ok(())
}

/// Reserves capacity for `additional` more values, growing by half so that repeated calls stay linear.
pub(crate) fn grow<T>(vector: &mut Vec<T>, additional: usize) -> Result<()> {
    if additional <= vector.capacity() - vector.len() {
        return Ok(());
    }
    reserve(vector, additional.max(vector.len() / 2))
}

/// A vector of `len` zeros. Fresh pages are not touched.
pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let _headroom = reserve_headroom::<T>(len)?;
    let vector = bytemuck::try_zeroed_vec(len).map_err(|()| create_error::<T>(len))?;
    advise_huge_pages(&vector);
    Ok(vector)
}

/// A copy of `values`.
#[inline]
pub(crate) fn copy_slice<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    let mut vector = with_capacity(values.len())?;
    vector.extend_from_slice(values);
    Ok(vector)
}

/// As [`copy_slice`], for callers that cannot fail. It aborts as `to_vec` does.
pub(crate) fn clone_slice<T: Clone>(values: &[T]) -> Vec<T> {
    let mut vector = Vec::with_capacity(values.len());
    advise_huge_pages(&vector);
    vector.extend_from_slice(values);
    vector
}

/// The items of an iterator.
pub(crate) fn collect_exact<T>(values: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = with_capacity(values.len())?;
    vector.extend(values);
    Ok(vector)
}

/// A block to hold while `len` values are allocated, so that they cannot take the last of the memory.
#[inline]
fn reserve_headroom<T>(len: usize) -> Result<Vec<u8>> {
    let mut headroom = Vec::new();
    if size_of_array::<T>(len as u64) >= MIN_HEADROOM_CHECK_BYTES as u64
        && system_memory::is_address_space_limited()
    {
        headroom.try_reserve_exact(HEADROOM_BYTES).map_err(|_| create_error::<T>(len))?;
        // An unused allocation may otherwise be optimised away.
        std::hint::black_box(&mut headroom);
    }
    Ok(headroom)
}

fn create_error<T>(len: usize) -> Error {
    Error::OutOfMemory { required: size_of_array::<T>(len as u64) }
}

/// Memory that a kernel is about to fill, in any order and from any thread.
pub(crate) struct UninitVec<T> {
    vector: Vec<T>,
    len: usize,
}

impl<T: Copy> UninitVec<T> {
    #[inline]
    pub(crate) fn new(len: usize) -> Result<Self> {
        Ok(Self { vector: with_capacity(len)?, len })
    }

    #[inline]
    pub(crate) fn slots(&mut self) -> &mut [MaybeUninit<T>] {
        &mut self.vector.spare_capacity_mut()[..self.len]
    }

    /// The vector of the first `len` slots.
    ///
    /// # Safety
    /// Each of those slots must have been written.
    #[inline]
    pub(crate) unsafe fn assume_init(mut self, len: usize) -> Vec<T> {
        assert!(len <= self.len);
        // SAFETY: the capacity is at least `self.len`, and the caller wrote the slots.
        unsafe { self.vector.set_len(len) };
        self.vector
    }
}

#[cfg(target_os = "linux")]
#[inline]
fn advise_huge_pages<T>(vector: &Vec<T>) {
    let start = vector.as_ptr().cast::<u8>();
    let bytes = vector.capacity() * size_of::<T>();
    if bytes < HUGE_PAGE {
        return;
    }
    // Whole pages are advised, so that the allocator's mapping is not split: a split mapping
    // could no longer grow in place.
    // SAFETY: this advice changes no contents and no access rights. Failure is harmless.
    unsafe {
        let page_offset = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::madvise(
            start.wrapping_sub(page_offset).cast_mut().cast(),
            page_offset + bytes,
            libc::MADV_HUGEPAGE,
        );
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_: &Vec<T>) {}
