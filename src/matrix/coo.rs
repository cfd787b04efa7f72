//! The matrix as a list of triplets, for assembly.

use super::check_shape;
use crate::error::{Error, Result, check_length, check_same_shape};
use crate::host::alloc;
use crate::memory;
use crate::scalar::{Scalar, Value};

/// How several values for one position are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Duplicates {
    /// Their sum, added in the order of the list.
    #[default]
    Sum,
    /// The first in the list.
    First,
    /// The last in the list.
    Last,
    /// The one with the minimum real part, or NaN if there is one.
    Min,
    /// The one with the maximum real part, or NaN if there is one.
    Max,
}

impl Duplicates {
    #[inline(always)]
    pub(crate) fn combine<T: Scalar>(self, earlier: T, later: T) -> T {
        let [old, new] = [earlier, later].map(|value| value.to_parts().0);
        match self {
            Self::Sum => earlier + later,
            Self::Last => later,
            Self::Min if new < old || new.is_nan() => later,
            Self::Max if new > old || new.is_nan() => later,
            _ => earlier,
        }
    }
}

/// A matrix as `(row, column, value)` triplets in any order. Duplicates add up, unless another
/// [rule](Duplicates) is given.
///
/// ```
/// use segsparse::Coo;
///
/// let mut triplets = Coo::new(2, 2)?;
/// triplets.push(1, 0, 2.0)?;
/// triplets.push(0, 1, 5.0)?;
/// triplets.push(1, 0, 1.0)?;
/// assert_eq!(triplets.to_csr()?.values(), [5.0, 3.0]);
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Coo<T> {
    shape: (usize, usize),
    row_indices: Vec<u32>,
    col_indices: Vec<u32>,
    values: Vec<T>,
}

impl<T: Value> Coo<T> {
    /// A list with no triplets.
    ///
    /// # Errors
    /// If a dimension is too large.
    pub fn new(rows: usize, cols: usize) -> Result<Self> {
        Self::from_arrays(rows, cols, Vec::new(), Vec::new(), Vec::new())
    }

    /// Takes three arrays of one length, after checking them in O(triplets).
    ///
    /// # Errors
    /// If a dimension is too large, the lengths differ, or a triplet lies outside the matrix.
    pub fn from_arrays(
        rows: usize,
        cols: usize,
        row_indices: Vec<u32>,
        col_indices: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        check_shape(rows, cols)?;
        check_length("the array of column indices", col_indices.len(), row_indices.len())?;
        check_length("the array of values", values.len(), row_indices.len())?;
        let coo = Self { shape: (rows, cols), row_indices, col_indices, values };
        // This test has no early exit, so it compiles to vector code.
        let has_out_of_range = |indices: &[u32], size: usize| {
            indices.iter().fold(false, |any, &index| any | (index >= size as u32))
        };
        if has_out_of_range(&coo.row_indices, rows) || has_out_of_range(&coo.col_indices, cols) {
            coo.triplets().try_for_each(|(row, col, _)| coo.check_position(row, col))?;
        }
        Ok(coo)
    }

    /// The row indices, the column indices and the values.
    pub fn into_arrays(self) -> (Vec<u32>, Vec<u32>, Vec<T>) {
        (self.row_indices, self.col_indices, self.values)
    }

    /// The triplets with rows and columns exchanged, in O(1).
    #[must_use]
    pub fn transposed(self) -> Self {
        let Self { shape: (rows, cols), row_indices, col_indices, values } = self;
        Self { shape: (cols, rows), row_indices: col_indices, col_indices: row_indices, values }
    }

    /// Collects `(row, column, value)` triplets.
    ///
    /// # Errors
    /// As [`new`](Self::new) and [`push`](Self::push).
    pub fn from_triplets(
        rows: usize,
        cols: usize,
        triplets: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self> {
        let mut coo = Self::new(rows, cols)?;
        triplets.into_iter().try_for_each(|(row, col, value)| coo.push(row, col, value))?;
        Ok(coo)
    }

    /// Adds a triplet, in amortised O(1).
    ///
    /// # Errors
    /// If it lies outside the matrix, or the list would pass the memory limit.
    #[inline]
    pub fn push(&mut self, row: usize, col: usize, value: T) -> Result<()> {
        self.check_position(row, col)?;
        self.reserve(1)?;
        self.row_indices.push(row as u32);
        self.col_indices.push(col as u32);
        self.values.push(value);
        Ok(())
    }

    /// Adds a dense block, such as an element's matrix, whose values are stored row by row.
    ///
    /// # Errors
    /// As [`push`](Self::push), and if there is not one value per position. Nothing is then added.
    pub fn push_block(&mut self, rows: &[usize], cols: &[usize], values: &[T]) -> Result<()> {
        check_length("the block", values.len(), rows.len().saturating_mul(cols.len()))?;
        let max_position = rows.iter().max().zip(cols.iter().max());
        max_position.map(|(&row, &col)| self.check_position(row, col)).transpose()?;
        self.reserve(values.len())?;
        for &row in rows {
            self.row_indices.extend(std::iter::repeat_n(row as u32, cols.len()));
            self.col_indices.extend(cols.iter().map(|&col| col as u32));
        }
        self.values.extend_from_slice(values);
        Ok(())
    }

    /// Adds the triplets of another list, such as one that another thread has filled.
    ///
    /// # Errors
    /// If the shapes differ, or the list would pass the memory limit.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        check_same_shape("the other list's matrix", other.shape, self.shape)?;
        self.reserve(other.len())?;
        self.row_indices.extend_from_slice(&other.row_indices);
        self.col_indices.extend_from_slice(&other.col_indices);
        self.values.extend_from_slice(&other.values);
        Ok(())
    }

    /// Reserves capacity for `additional` more triplets.
    ///
    /// # Errors
    /// If the list would pass the memory limit.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        if additional <= self.values.capacity() - self.values.len() {
            Ok(())
        } else {
            self.grow(additional)
        }
    }

    #[cold]
    fn grow(&mut self, additional: usize) -> Result<()> {
        let len = self.len().saturating_add(additional) as u64;
        let [allocated_bytes, required_bytes] = [self.len() as u64, len].map(|len| {
            alloc::size_of_array::<[u32; 2]>(len).saturating_add(alloc::size_of_array::<T>(len))
        });
        memory::check_growth(
            allocated_bytes,
            required_bytes,
            format_args!("a list of {len} triplets"),
        )?;
        alloc::grow(&mut self.row_indices, additional)?;
        alloc::grow(&mut self.col_indices, additional)?;
        alloc::grow(&mut self.values, additional)
    }

    #[inline]
    fn check_position(&self, row: usize, col: usize) -> Result<()> {
        let shape = self.shape;
        if row < shape.0 && col < shape.1 {
            Ok(())
        } else {
            Err(Error::OutOfBounds { row, col, shape })
        }
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// The number of triplets, duplicates included.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no triplets.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The row of each triplet.
    pub fn row_indices(&self) -> &[u32] {
        &self.row_indices
    }

    /// The column of each triplet.
    pub fn col_indices(&self) -> &[u32] {
        &self.col_indices
    }

    /// The value of each triplet.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The triplets, in the order in which they were added.
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        let positions = self.row_indices.iter().zip(&self.col_indices);
        positions
            .zip(&self.values)
            .map(|((&row, &col), &value)| (row as usize, col as usize, value))
    }
}
