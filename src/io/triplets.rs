//! The growable triplet arrays that the text parsers fill.
//!
//! Capacity follows the entries parsed so far. A header's entry count only rounds the growth steps.

use crate::error::Result;
use crate::host::alloc;
use crate::memory;
use crate::scalar::Element;

/// The factor by which capacity grows while a file agrees with its declared entry count. Steps are
/// large because each reallocation costs the arrays their huge pages.
const DECLARED_GROWTH_FACTOR: u64 = 8;
const MIN_GROWTH: usize = 64;

/// Entries in file order, with 0-based indices. A Matrix Market array fills only `values`.
pub(crate) struct ParsedTriplets<I, T> {
    pub(crate) rows: Vec<I>,
    pub(crate) cols: Vec<I>,
    pub(crate) values: Vec<T>,
}

impl<I, T> Default for ParsedTriplets<I, T> {
    fn default() -> Self {
        Self { rows: Vec::new(), cols: Vec::new(), values: Vec::new() }
    }
}

impl<I: Element, T: Element> ParsedTriplets<I, T> {
    #[cfg(feature = "mpi")]
    pub(crate) fn collect(triplets: impl Iterator<Item = Result<(I, I, T)>>) -> Result<Self> {
        let mut collected = Self::default();
        for triplet in triplets {
            collected.push(triplet?)?;
        }
        Ok(collected)
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn push(&mut self, (row, col, value): (I, I, T)) -> Result<()> {
        self.reserve_one()?;
        self.rows.push(row);
        self.cols.push(col);
        self.values.push(value);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    pub(super) fn clear(&mut self) {
        self.rows.clear();
        self.cols.clear();
        self.values.clear();
    }

    /// Ensures that one more entry can be pushed without an infallible allocation.
    #[inline(always)]
    pub(super) fn reserve_one(&mut self) -> Result<()> {
        if self.len() < self.values.capacity() { Ok(()) } else { self.grow() }
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        self.ensure_capacity(self.len() + MIN_GROWTH, None)
    }

    /// Grows the capacity to at least `len`, which must not exceed `declared_count`.
    pub(super) fn ensure_capacity(
        &mut self,
        len: usize,
        declared_count: Option<u64>,
    ) -> Result<()> {
        if len <= self.values.capacity() {
            return Ok(());
        }
        // The smallest of declared_count / 8^k that holds `len`, so the last step is exact.
        let preferred_capacity = declared_count.map_or(len + len / 2, |declared_count| {
            let step_count = (declared_count / len as u64).ilog(DECLARED_GROWTH_FACTOR);
            declared_count.div_ceil(DECLARED_GROWTH_FACTOR.pow(step_count)) as usize
        });
        let capacity = if self.check_memory_limit(2 * preferred_capacity).is_ok() {
            preferred_capacity
        } else {
            self.check_memory_limit(len)?;
            len + len / 8
        };
        let additional = capacity - self.len();
        alloc::reserve(&mut self.rows, additional)?;
        alloc::reserve(&mut self.cols, additional)?;
        alloc::reserve(&mut self.values, additional)
    }

    fn check_memory_limit(&self, len: usize) -> Result<()> {
        memory::check_growth(
            alloc::size_of_array::<(I, I, T)>(self.len() as u64),
            alloc::size_of_array::<(I, I, T)>(len as u64),
            format_args!("a list of {len} or more entries"),
        )
    }
}
