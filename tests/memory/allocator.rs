//! An allocator that measures peak memory, and can be made to refuse large allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Smaller allocations always succeed.
const MIN_LARGE_BYTES: usize = 256 << 10;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);
static REMAINING_LARGE_ALLOCATIONS: AtomicUsize = AtomicUsize::new(usize::MAX);

#[global_allocator]
static ALLOCATOR: TestAllocator = TestAllocator;

struct TestAllocator;

/// Records an allocation, unless it is to be refused.
fn try_record(bytes: usize) -> bool {
    let decrement = |count: usize| count.checked_sub(1);
    let is_granted = bytes < MIN_LARGE_BYTES
        || REMAINING_LARGE_ALLOCATIONS.try_update(Relaxed, Relaxed, decrement).is_ok();
    if is_granted {
        PEAK_BYTES.fetch_max(LIVE_BYTES.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }
    is_granted
}

// SAFETY: every call either returns null or is passed to the system's allocator unchanged.
unsafe impl GlobalAlloc for TestAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !try_record(layout.size()) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller guarantees it.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // Growth may hold both blocks at once. Shrinking is in place, and cannot fail.
        if new_size <= layout.size() {
            LIVE_BYTES.fetch_sub(layout.size() - new_size, Relaxed);
        } else if try_record(new_size) {
            LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        } else {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller guarantees it.
        unsafe { System.realloc(pointer, layout, new_size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller guarantees it.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The result of `call`, and the maximum bytes that it had allocated at once.
pub fn measure_peak<R>(call: impl FnOnce() -> R) -> (R, usize) {
    let initial_bytes = LIVE_BYTES.load(Relaxed);
    PEAK_BYTES.store(initial_bytes, Relaxed);
    (call(), PEAK_BYTES.load(Relaxed) - initial_bytes)
}

/// Runs `call`, and refuses each large allocation after the first `count`.
pub fn limit_large_allocations<R>(count: usize, call: impl FnOnce() -> R) -> R {
    REMAINING_LARGE_ALLOCATIONS.store(count, Relaxed);
    let result = call();
    REMAINING_LARGE_ALLOCATIONS.store(usize::MAX, Relaxed);
    result
}
