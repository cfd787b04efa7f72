//! Drops entries by a predicate, in O(rows + entries).

use crate::cpu::Cpu;
use crate::cpu::runtime::builder::subset;
use crate::error::Result;
use crate::host::with_user_closure;
use crate::matrix::Csr;
use crate::precompiled::precompiled;
use crate::scalar::{Scalar, Value};

impl_for_csr_and_view!(impl<T: Value> {
    /// The entries for which `predicate(row, column, value)` holds. It may be called more than once
    /// for an entry.
    ///
    /// # Errors
    /// If they would pass the memory limit.
    pub fn filter(&self, predicate: impl Fn(usize, usize, T) -> bool + Sync) -> Result<Csr<T>> {
        with_user_closure(|| {
            precompiled!(for Value: subset::filter_entries::<T>(&Cpu::new(), self.view(), &|tile| {
                tile.retain(&predicate)
            }))
        })
    }

    /// The entries with `column − row ≤ diagonal`: 0 keeps the main diagonal, and −1 omits it.
    ///
    /// # Errors
    /// If they would pass the memory limit.
    pub fn lower_triangle(&self, diagonal: isize) -> Result<Csr<T>> {
        self.filter(|row, col, _| col as isize - row as isize <= diagonal)
    }

    /// The entries with `column − row ≥ diagonal`: 0 keeps the main diagonal, and 1 omits it.
    ///
    /// # Errors
    /// If they would pass the memory limit.
    pub fn upper_triangle(&self, diagonal: isize) -> Result<Csr<T>> {
        self.filter(|row, col, _| col as isize - row as isize >= diagonal)
    }
});

impl_for_csr_and_view!(impl<T: Scalar> {
    /// The matrix without its entries of magnitude at most `tolerance`, so 0 drops stored zeros.
    /// NaN is kept.
    ///
    /// # Errors
    /// If it would pass the memory limit.
    pub fn prune(&self, tolerance: f64) -> Result<Csr<T>> {
        self.filter(|_, _, value| {
            value.magnitude().partial_cmp(&tolerance).is_none_or(|order| order.is_gt())
        })
    }
});
