//! The owned matrix in compressed sparse rows.

use std::fmt::{self, Debug};

use super::{CsrView, MatrixRef, SparsityPattern, check_size};
use crate::error::{Result, check_length};
use crate::host::alloc;
use crate::scalar::Value;

/// A matrix in compressed sparse rows.
///
/// Row `r` holds the entries `offsets[r]..offsets[r + 1]` of `indices` (their columns) and
/// `values`. Columns strictly increase within a row. Stored zeros are entries like any other.
///
/// ```
/// use segsparse::Csr;
///
/// // [1 0 2]
/// // [0 3 0]
/// let a = Csr::new(2, 3, vec![0, 2, 3], vec![0, 2, 1], vec![1.0, 2.0, 3.0])?;
/// assert_eq!(a.mul_vec(&[1.0, 1.0, 1.0])?, [3.0, 3.0]);
/// assert_eq!((&a * &a.transpose()?).values(), [5.0, 9.0]);
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(PartialEq)]
pub struct Csr<T> {
    pub(super) pattern: SparsityPattern,
    pub(super) values: Vec<T>,
}

impl<T> Csr<T> {
    /// Borrows the matrix.
    #[inline]
    pub fn view(&self) -> CsrView<'_, T> {
        CsrView {
            cols: self.pattern.shape().1,
            offsets: self.pattern.offsets(),
            indices: self.pattern.indices(),
            values: &self.values,
            owner: Some(&self.pattern),
        }
    }
}

impl<T: Value> Csr<T> {
    /// Takes CSR arrays, after checking them in O(rows + entries).
    ///
    /// For entries in any order, or with duplicates, use [`Coo`](super::Coo).
    ///
    /// # Errors
    /// If a dimension is too large, an array has the wrong length, the offsets do not rise from 0
    /// to the number of entries, or a row's columns are out of range or do not strictly increase.
    pub fn new(
        rows: usize,
        cols: usize,
        offsets: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        check_length("the array of values", values.len(), indices.len())?;
        Ok(Self { pattern: SparsityPattern::new(rows, cols, offsets, indices)?, values })
    }

    /// A matrix with `values` in the positions of `pattern`, in O(1).
    ///
    /// # Errors
    /// If there is not one value per entry.
    #[inline]
    pub fn from_pattern(pattern: SparsityPattern, values: Vec<T>) -> Result<Self> {
        check_length("the array of values", values.len(), pattern.nnz())?;
        Ok(Self { pattern, values })
    }

    /// # Safety
    /// The arrays must pass the checks of [`new`](Self::new): kernels index by them unchecked.
    #[inline]
    pub(crate) unsafe fn new_unchecked(
        cols: usize,
        offsets: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<T>,
    ) -> Self {
        assert_eq!(values.len(), indices.len());
        // SAFETY: the caller guarantees it.
        Self { pattern: unsafe { SparsityPattern::new_unchecked(cols, offsets, indices) }, values }
    }

    /// A matrix with no entries.
    ///
    /// # Errors
    /// If a dimension is too large, or the row offsets would pass the memory limit.
    pub fn zeros(rows: usize, cols: usize) -> Result<Self> {
        check_size::<T>((rows, cols), 0)?;
        // SAFETY: the shape was checked, and every row is empty.
        Ok(unsafe { Self::new_unchecked(cols, alloc::zeroed(rows + 1)?, Vec::new(), Vec::new()) })
    }

    /// The positions of the entries. Cloning it shares them.
    #[inline]
    pub fn pattern(&self) -> &SparsityPattern {
        &self.pattern
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.view().rows()
    }

    /// The number of columns.
    #[inline]
    pub fn cols(&self) -> usize {
        self.view().cols()
    }

    /// Rows and columns.
    #[inline]
    pub fn shape(&self) -> (usize, usize) {
        self.view().shape()
    }

    /// The number of stored entries, stored zeros included.
    #[inline]
    pub fn nnz(&self) -> usize {
        self.values.len()
    }

    /// Where each row starts in [`indices`](Self::indices) and [`values`](Self::values), and then
    /// the number of entries.
    #[inline]
    pub fn offsets(&self) -> &[usize] {
        self.pattern.offsets()
    }

    /// The column of each entry.
    #[inline]
    pub fn indices(&self) -> &[u32] {
        self.pattern.indices()
    }

    /// The value of each entry.
    #[inline]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The values, to change them while the pattern stays.
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// The columns and values of one row.
    ///
    /// # Panics
    /// Like indexing, if there is no such row.
    #[inline]
    pub fn row(&self, row: usize) -> (&[u32], &[T]) {
        self.view().row(row)
    }

    /// An entry's value, if it is stored. O(log(row length)).
    #[inline]
    pub fn get(&self, row: usize, col: usize) -> Option<T> {
        self.view().get(row, col)
    }

    /// An entry's value, to change it, if it is stored. O(log(row length)).
    pub fn get_mut(&mut self, row: usize, col: usize) -> Option<&mut T> {
        self.view().position(row, col).map(|index| &mut self.values[index])
    }

    /// Every stored entry as `(row, column, value)`, in row order.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        self.view().entries()
    }

    /// The columns and values of each row in turn.
    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = (&[u32], &[T])> + DoubleEndedIterator {
        self.view().iter_rows()
    }

    /// The transpose as an operand of a kernel, in O(1): `device.spmv(1.0, a.t(), &x, 0.0, &mut y)`.
    pub fn t(&self) -> MatrixRef<'_, T> {
        self.view().t()
    }

    /// The conjugate transpose as an operand of a kernel, in O(1).
    pub fn h(&self) -> MatrixRef<'_, T> {
        self.view().h()
    }

    /// The row offsets, the columns, and the values to change.
    pub(crate) fn parts_mut(&mut self) -> (&[usize], &[u32], &mut [T]) {
        (self.pattern.offsets(), self.pattern.indices(), &mut self.values)
    }

    /// The offsets, the column indices and the values. A shared pattern is copied.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<T>) {
        let (offsets, indices) = self.pattern.into_parts();
        (offsets, indices, self.values)
    }
}

impl<T: Clone> Clone for Csr<T> {
    fn clone(&self) -> Self {
        Self { pattern: self.pattern.clone(), values: alloc::clone_slice(&self.values) }
    }
}

impl<T: Debug> Debug for Csr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
