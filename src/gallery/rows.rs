//! Builds a CSR matrix row by row on one thread, from a generator that computes in `f64`.

use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{Csr, check_size};
use crate::scalar::Scalar;

/// The entries of the rows generated so far.
pub(super) struct Entries<T> {
    pub(super) indices: Vec<u32>,
    pub(super) values: Vec<T>,
}

impl<T: Scalar> Entries<T> {
    #[inline]
    pub(super) fn push(&mut self, col: usize, value: f64) {
        self.indices.push(col as u32);
        self.values.push(T::from_f64(value));
    }
}

/// `generate_row(row, entries)` appends a row's entries in column order. All memory is allocated
/// beforehand, for an average of at most `max_mean_row_len` entries per row.
pub(super) fn build_by_rows<T: Scalar>(
    (rows, cols): (usize, usize),
    max_mean_row_len: usize,
    mut generate_row: impl FnMut(usize, &mut Entries<T>),
) -> Result<Csr<T>> {
    let max_nnz = rows.saturating_mul(max_mean_row_len.min(cols));
    check_size::<T>((rows, cols), max_nnz as u64)?;
    let mut offsets = alloc::with_capacity(rows + 1)?;
    let mut entries =
        Entries { indices: alloc::with_capacity(max_nnz)?, values: alloc::with_capacity(max_nnz)? };
    offsets.push(0);
    for row in 0..rows {
        generate_row(row, &mut entries);
        offsets.push(entries.indices.len());
    }
    Csr::new(rows, cols, offsets, entries.indices, entries.values)
}
