//! The process-wide memory limit.
//!
//! A matrix or result above the limit is refused with [`Error::MemoryLimit`] before it is
//! allocated. Unless [`set_limit`] has been called, the limit is the minimum of the memory that is
//! available now, the unused part of the control group's limit, and the unused part of the
//! address-space limit. Reclaimable file cache counts as unused.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::system_memory;
use crate::error::{Error, Result};

const UNSET: u64 = u64::MAX;
static USER_LIMIT: AtomicU64 = AtomicU64::new(UNSET);

/// A query of the system costs tens of microseconds, so smaller allocations are simply attempted.
/// The default limit leaves this much free for them.
const MAX_UNCHECKED_BYTES: u64 = 16 << 20;

/// Sets the limit in bytes for the whole process. `None` restores the default.
pub fn set_limit(bytes: Option<u64>) {
    USER_LIMIT.store(bytes.unwrap_or(UNSET), Relaxed);
}

/// The current limit in bytes.
pub fn limit() -> u64 {
    compute_limit(0)
}

/// The limit for an object that holds `allocated_bytes`, which the system counts as used.
fn compute_limit(allocated_bytes: u64) -> u64 {
    user_limit().unwrap_or_else(|| {
        let available_bytes = system_memory::query_available_bytes();
        available_bytes.saturating_sub(MAX_UNCHECKED_BYTES).saturating_add(allocated_bytes)
    })
}

fn user_limit() -> Option<u64> {
    Some(USER_LIMIT.load(Relaxed)).filter(|&bytes| bytes != UNSET)
}

/// The default scratch budget of a product.
///
/// The budget affects the order of additions, so it depends only on fixed limits, and not on the
/// memory that happens to be free.
pub(crate) fn default_budget() -> u64 {
    (user_limit().unwrap_or_else(system_memory::fixed_limit) / 4).min(1 << 30)
}

/// Refuses `required` bytes for `allocation` if they are above the limit.
#[inline]
pub(crate) fn check_allocation(required: u64, allocation: impl Display) -> Result<()> {
    check_growth(0, required, allocation)
}

/// As [`check_allocation`], for an object that holds `allocated_bytes` of the `required` bytes already.
#[inline]
pub(crate) fn check_growth(
    allocated_bytes: u64,
    required: u64,
    allocation: impl Display,
) -> Result<()> {
    if required <= MAX_UNCHECKED_BYTES && user_limit().is_none() {
        return Ok(());
    }
    let limit = compute_limit(allocated_bytes);
    (required <= limit).ok_or_else(|| Error::MemoryLimit {
        allocation: allocation.to_string(),
        required,
        limit,
    })
}

/// Refuses a vector of `len` values if it is above the limit.
pub(crate) fn check_vector<T>(len: usize) -> Result<()> {
    check_allocation(
        super::alloc::size_of_array::<T>(len as u64),
        format_args!("a vector of {len} values"),
    )
}
