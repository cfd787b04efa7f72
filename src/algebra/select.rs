//! Submatrices and permutations: rows are copied, and their columns renumbered and sorted.

use std::iter::repeat_n;
use std::ops::{Bound, Range, RangeBounds};

use crate::cpu::runtime::builder::{build_rows, prefetch_rows, subset};
use crate::cpu::tuning::ROW_PREFETCH_DISTANCE;
use crate::cpu::{Cpu, sort};
use crate::error::{Error, Result, check_length};
use crate::host::{alloc, memory};
use crate::matrix::{Csr, CsrView, Permutation, check_shape};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// Up to this many rows, columns and entries in all, ranking each entry beats the builder's set-up.
const MAX_TINY_SIZE: usize = 200;

impl_for_csr_and_view!(impl<T: Scalar> {
    /// The block in these ranges, such as `a.submatrix(10..20, ..)`, in O(entries of the rows).
    ///
    /// # Errors
    /// If a range is reversed or out of bounds.
    pub fn submatrix(
        &self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Csr<T>> {
        let rows = resolve_range(rows, self.rows(), "rows")?;
        let cols = resolve_range(cols, self.cols(), "columns")?;
        precompiled!(subset::copy_block::<T>(&Cpu::new(), self.view(), rows, cols))
    }

    /// The row indices and values of one column, in O(rows · log(row length)). For many columns,
    /// take the rows of the [`transpose`](Self::transpose).
    ///
    /// # Errors
    /// If `col` is out of range.
    pub fn col(&self, col: usize) -> Result<(Vec<u32>, Vec<T>)> {
        if col >= self.cols() {
            return Err(create_index_error("column", col, self.cols()));
        }
        Ok((0..self.rows()).filter_map(|row| Some((row as u32, self.get(row, col)?))).unzip())
    }

    /// These rows, in this order. One may be repeated.
    ///
    /// # Errors
    /// If a row is out of range, or the result would pass the memory limit.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Csr<T>> {
        precompiled!(select_rows::<T>(self.view(), rows))
    }

    /// These columns, in this order, in O(rows + columns + entries). One may be repeated.
    ///
    /// # Errors
    /// If a column is out of range, or the result would pass the memory limit.
    pub fn select_cols(&self, cols: &[usize]) -> Result<Csr<T>> {
        precompiled!(select_cols::<T>(self.view(), cols))
    }

    /// The entries in these rows and columns, in this order, in O(columns + entries of the rows).
    /// A row may be repeated.
    ///
    /// # Errors
    /// If an index is out of range, a column is repeated, or the result would pass the memory limit.
    pub fn select(&self, rows: &[usize], cols: &[usize]) -> Result<Csr<T>> {
        precompiled!(select::<T>(self.view(), rows, cols))
    }

    /// The matrix whose entry (i, j) is that at `(rows.order()[i], cols.order()[j])`. Pass one
    /// permutation twice to keep a symmetry.
    ///
    /// # Errors
    /// If a permutation has the wrong length, or the result would pass the memory limit.
    pub fn permute(&self, rows: &Permutation, cols: &Permutation) -> Result<Csr<T>> {
        precompiled!(permute::<T>(self.view(), rows, cols))
    }
});

fn select_rows<T: Scalar>(a: CsrView<'_, T>, rows: &[usize]) -> Result<Csr<T>> {
    subset::copy_rows(&Cpu::new(), a, rows, &compute_selected_offsets(a, rows)?)
}

fn select_cols<T: Scalar>(a: CsrView<'_, T>, cols: &[usize]) -> Result<Csr<T>> {
    match map_columns(cols, a.cols())? {
        Ok(new_cols) => select_mapped(a, &alloc::collect_exact(0..a.rows())?, cols, &new_cols),
        Err(_) => select_rows(a.transpose()?.view(), cols)?.transpose(),
    }
}

fn select<T: Scalar>(a: CsrView<'_, T>, rows: &[usize], cols: &[usize]) -> Result<Csr<T>> {
    let new_cols = map_columns(cols, a.cols())?
        .map_err(|col| Error::InvalidArgument(format!("column {col} is selected twice")))?;
    select_mapped(a, rows, cols, &new_cols)
}

/// For each column, its index in `cols` plus one, or zero. The inner error is a repeated column.
fn map_columns(cols: &[usize], col_count: usize) -> Result<Result<Vec<u32>, usize>> {
    memory::check_vector::<u32>(col_count)?;
    let mut new_cols = alloc::zeroed::<u32>(col_count)?;
    let mut repeated_col = None;
    for (number, &col) in (1..).zip(cols) {
        let new_col =
            new_cols.get_mut(col).ok_or_else(|| create_index_error("column", col, col_count))?;
        if std::mem::replace(new_col, number) != 0 {
            repeated_col.get_or_insert(col);
        }
    }
    Ok(repeated_col.map_or(Ok(new_cols), Err))
}

fn select_mapped<T: Scalar>(
    a: CsrView<'_, T>,
    rows: &[usize],
    cols: &[usize],
    new_cols: &[u32],
) -> Result<Csr<T>> {
    let cpu = Cpu::new();
    let offsets = compute_selected_offsets(a, rows)?;
    let keeps_order = cols.is_sorted();
    build_rows(&cpu, (rows.len(), cols.len()), &|row| offsets[row], &|indices, chunk| {
        for index in indices {
            let upcoming = index + ROW_PREFETCH_DISTANCE..=index + 2 * ROW_PREFETCH_DISTANCE;
            if let Some(&[near, .., far]) = rows.get(upcoming) {
                prefetch_rows(a, near, far);
            }
            chunk.push_filtered_row(a.row(rows[index]), |col, _| {
                (new_cols[col as usize] != 0, new_cols[col as usize].wrapping_sub(1))
            })?;
        }
        if keeps_order { Ok(()) } else { sort::sort_chunk(&cpu, chunk) }
    })
}

fn permute<T: Scalar>(a: CsrView<'_, T>, rows: &Permutation, cols: &Permutation) -> Result<Csr<T>> {
    check_length("the permutation of the rows", rows.order().len(), a.rows())?;
    check_length("the permutation of the columns", cols.order().len(), a.cols())?;
    if a.rows() + a.cols() + a.nnz() > MAX_TINY_SIZE {
        return select(a, rows.order(), cols.order());
    }
    let mut new_cols = [0u8; MAX_TINY_SIZE];
    (0..).zip(cols.order()).for_each(|(new_col, &col)| new_cols[col] = new_col);
    // Unlike `vec!`, this does not request zeroed memory, which bypasses the allocator's cache.
    let mut indices = Vec::from_iter(repeat_n(0, a.nnz()));
    let mut values = Vec::from_iter(repeat_n(T::ZERO, a.nnz()));
    let mut offsets = Vec::with_capacity(a.rows() + 1);
    let mut start = 0;
    offsets.push(start);
    for &row in rows.order() {
        let (columns, row_values) = a.row(row);
        for (&col, &value) in columns.iter().zip(row_values) {
            let new_col = new_cols[col as usize];
            let rank = columns.iter().filter(|&&other| new_cols[other as usize] < new_col).count();
            indices[start + rank] = new_col.into();
            values[start + rank] = value;
        }
        start += columns.len();
        offsets.push(start);
    }
    // SAFETY: permutations keep a row's columns distinct and in range, and the ranks sort them.
    Ok(unsafe { Csr::new_unchecked(a.cols(), offsets, indices, values) })
}

/// The row offsets of the matrix that has `rows` of `a`.
fn compute_selected_offsets<T: Scalar>(a: CsrView<'_, T>, rows: &[usize]) -> Result<Vec<usize>> {
    check_shape(rows.len(), a.cols())?;
    let mut offsets = alloc::with_capacity(rows.len() + 1)?;
    let mut nnz = 0;
    offsets.push(nnz);
    for &row in rows {
        let bounds = a.offsets().get(row..).and_then(<[_]>::first_chunk::<2>);
        let [start, end] = bounds.ok_or_else(|| create_index_error("row", row, a.rows()))?;
        nnz += end - start;
        offsets.push(nnz);
    }
    Ok(offsets)
}

pub(super) fn create_index_error(axis: &str, index: usize, len: usize) -> Error {
    Error::InvalidArgument(format!(
        "{axis} {index} is out of range for a matrix with {len} {axis}s"
    ))
}

fn resolve_range(range: impl RangeBounds<usize>, len: usize, axis: &str) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&previous) => previous.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start <= end && end <= len {
        return Ok(start..end);
    }
    Err(Error::InvalidArgument(format!("{start}..{end} is not a range of the {len} {axis}")))
}
