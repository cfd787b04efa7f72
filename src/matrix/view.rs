//! Borrowed CSR arrays.

use std::fmt::{self, Debug};
use std::ops::Range;

use super::{Csr, MatrixRef, PatternView, SparsityPattern};
use crate::error::{Error, Result, check_length};
use crate::host::alloc;
use crate::scalar::Value;

/// A matrix in compressed sparse rows that borrows its arrays. It has [`Csr`]'s invariants.
#[derive(Clone, Copy)]
pub struct CsrView<'a, T> {
    pub(super) cols: usize,
    pub(super) offsets: &'a [usize],
    pub(super) indices: &'a [u32],
    pub(super) values: &'a [T],
    /// The pattern that holds `offsets` and `indices`, if they belong to a [`Csr`].
    pub(super) owner: Option<&'a SparsityPattern>,
}

impl<'a, T: Value> CsrView<'a, T> {
    /// Borrows CSR arrays, after checking them in O(rows + entries).
    ///
    /// # Errors
    /// As [`Csr::new`].
    pub fn new(
        rows: usize,
        cols: usize,
        offsets: &'a [usize],
        indices: &'a [u32],
        values: &'a [T],
    ) -> Result<Self> {
        check_length("the array of values", values.len(), indices.len())?;
        PatternView::new((rows, cols), offsets, indices)?;
        Ok(Self { cols, offsets, indices, values, owner: None })
    }

    /// Checks everything but the columns.
    pub(crate) fn check_arrays(
        (rows, cols): (usize, usize),
        offsets: &[usize],
        indices: &[u32],
        values: &[T],
    ) -> Result<()> {
        check_length("the array of values", values.len(), indices.len())?;
        PatternView::check_offsets((rows, cols), offsets, indices.len())
    }

    pub(crate) fn check_square(self, argument_name: &'static str) -> Result<()> {
        (self.rows() == self.cols)
            .ok_or_else(|| Error::NotSquare { argument_name, shape: self.shape() })
    }

    #[inline]
    pub(crate) fn pattern_view(self) -> PatternView<'a> {
        PatternView { shape: self.shape(), offsets: self.offsets, indices: self.indices }
    }

    /// The number of rows.
    #[inline]
    pub fn rows(self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    #[inline]
    pub fn cols(self) -> usize {
        self.cols
    }

    /// Rows and columns.
    #[inline]
    pub fn shape(self) -> (usize, usize) {
        (self.rows(), self.cols)
    }

    /// The number of stored entries, stored zeros included.
    #[inline]
    pub fn nnz(self) -> usize {
        self.indices.len()
    }

    /// Where each row starts in [`indices`](Self::indices) and [`values`](Self::values), and then
    /// the number of entries.
    #[inline]
    pub fn offsets(self) -> &'a [usize] {
        self.offsets
    }

    /// The column of each entry.
    #[inline]
    pub fn indices(self) -> &'a [u32] {
        self.indices
    }

    /// The value of each entry.
    #[inline]
    pub fn values(self) -> &'a [T] {
        self.values
    }

    /// The columns and values of one row.
    ///
    /// # Panics
    /// Like indexing, if there is no such row.
    #[inline(always)]
    pub fn row(self, row: usize) -> (&'a [u32], &'a [T]) {
        (&self.indices[self.row_range(row)], &self.values[self.row_range(row)])
    }

    /// Where a row's entries lie in the arrays.
    #[inline(always)]
    pub(crate) fn row_range(self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    /// Where an entry lies in [`values`](Self::values), if it is stored. O(log(row length)).
    #[inline]
    pub fn position(self, row: usize, col: usize) -> Option<usize> {
        let columns = (row < self.rows()).then(|| self.row(row).0)?;
        Some(self.offsets[row] + columns.binary_search(&col.try_into().ok()?).ok()?)
    }

    /// An entry's value, if it is stored. O(log(row length)).
    #[inline]
    pub fn get(self, row: usize, col: usize) -> Option<T> {
        self.position(row, col).map(|index| self.values[index])
    }

    /// Every stored entry as `(row, column, value)`, in row order.
    pub fn entries(self) -> impl Iterator<Item = (usize, usize, T)> + 'a {
        (0..self.rows()).flat_map(move |row| {
            let (columns, values) = self.row(row);
            columns.iter().zip(values).map(move |(&col, &value)| (row, col as usize, value))
        })
    }

    /// The columns and values of each row in turn.
    pub fn iter_rows(
        self,
    ) -> impl ExactSizeIterator<Item = (&'a [u32], &'a [T])> + DoubleEndedIterator {
        (0..self.rows()).map(move |row| self.row(row))
    }

    /// Itself, so that the same code serves a [`Csr`] and a view.
    #[inline]
    pub fn view(self) -> Self {
        self
    }

    /// The transpose as an operand, in O(1).
    pub fn t(self) -> MatrixRef<'a, T> {
        MatrixRef::Transposed(self)
    }

    /// The conjugate transpose as an operand, in O(1).
    pub fn h(self) -> MatrixRef<'a, T> {
        MatrixRef::Adjoint(self)
    }

    /// An owned copy. If this view borrows a [`Csr`], the copy shares its pattern.
    pub fn to_csr(self) -> Csr<T> {
        // SAFETY: the arrays were validated when the view was made.
        let copy_pattern = || unsafe {
            let offsets = alloc::clone_slice(self.offsets);
            SparsityPattern::new_unchecked(self.cols, offsets, alloc::clone_slice(self.indices))
        };
        let pattern = self.owner.cloned().unwrap_or_else(copy_pattern);
        Csr { pattern, values: alloc::clone_slice(self.values) }
    }
}

impl<T: PartialEq> PartialEq for CsrView<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        self.cols == other.cols
            && self.offsets == other.offsets
            && self.indices == other.indices
            && self.values == other.values
    }
}

impl<'a, T: Value> From<&'a Csr<T>> for CsrView<'a, T> {
    #[inline]
    fn from(a: &'a Csr<T>) -> Self {
        a.view()
    }
}

impl<'a, T: Value> From<&CsrView<'a, T>> for CsrView<'a, T> {
    #[inline]
    fn from(a: &Self) -> Self {
        *a
    }
}

/// Shows the shape and the first entries, so that a failed assertion stays readable.
impl<T: Debug> Debug for CsrView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_SHOWN_ENTRIES: usize = 32;
        write!(f, "{}x{} with {} entries ", self.offsets.len() - 1, self.cols, self.indices.len())?;
        let mut map = f.debug_map();
        for (index, (col, value)) in
            self.indices.iter().zip(self.values).take(MAX_SHOWN_ENTRIES).enumerate()
        {
            let row = self.offsets.partition_point(|&start| start <= index) - 1;
            map.entry(&format_args!("({row}, {col})"), value);
        }
        if self.indices.len() > MAX_SHOWN_ENTRIES {
            map.finish_non_exhaustive()
        } else {
            map.finish()
        }
    }
}
