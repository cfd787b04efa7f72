//! The positions of a matrix's entries, without their values.

use std::fmt::{self, Debug};
use std::ops::Range;
use std::sync::Arc;

use super::{CsrView, check_offsets, check_shape};
use crate::error::{Error, Result, check_length, check_same_shape};
use crate::host::{Threads, alloc};
use crate::scalar::Value;

/// The row offsets and column indices of a [`Csr`](super::Csr), shared by reference counting.
///
/// Clones of a matrix, its plans and its preconditioners all hold one copy. A plan recognises a
/// matrix that shares its pattern in O(1), and compares any other in O(entries).
///
/// ```
/// use segsparse::{Csr, gallery};
///
/// let stiffness = gallery::poisson2d::<f64>(10)?;
/// let mass = Csr::from_pattern(stiffness.pattern().clone(), vec![0.25; stiffness.nnz()])?;
/// assert!(mass.pattern().is_shared_with(stiffness.pattern()));
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone)]
pub struct SparsityPattern(Arc<PatternArrays>);

struct PatternArrays {
    cols: usize,
    offsets: Vec<usize>,
    indices: Vec<u32>,
}

impl SparsityPattern {
    /// Takes CSR index arrays, after checking them in O(rows + entries).
    ///
    /// # Errors
    /// As [`Csr::new`](super::Csr::new).
    pub fn new(rows: usize, cols: usize, offsets: Vec<usize>, indices: Vec<u32>) -> Result<Self> {
        PatternView::new((rows, cols), &offsets, &indices)?;
        Ok(Self(Arc::new(PatternArrays { cols, offsets, indices })))
    }

    /// # Safety
    /// The arrays must pass the checks of [`new`](Self::new): kernels index by them unchecked.
    #[inline]
    pub(crate) unsafe fn new_unchecked(
        cols: usize,
        offsets: Vec<usize>,
        indices: Vec<u32>,
    ) -> Self {
        if cfg!(debug_assertions) {
            PatternView::new((offsets.len() - 1, cols), &offsets, &indices)
                .expect("kernels return canonical patterns");
        }
        Self(Arc::new(PatternArrays { cols, offsets, indices }))
    }

    /// The pattern of `a`: shared if `a` borrows a `Csr`, and otherwise copied.
    pub(crate) fn from_view<T: Value>(a: CsrView<'_, T>) -> Result<Self> {
        match a.owner {
            Some(pattern) => Ok(pattern.clone()),
            None => Ok(Self(Arc::new(PatternArrays {
                cols: a.cols(),
                offsets: alloc::copy_slice(a.offsets())?,
                indices: alloc::copy_slice(a.indices())?,
            }))),
        }
    }

    /// Rows and columns.
    #[inline]
    pub fn shape(&self) -> (usize, usize) {
        (self.0.offsets.len() - 1, self.0.cols)
    }

    /// The number of entries.
    #[inline]
    pub fn nnz(&self) -> usize {
        self.0.indices.len()
    }

    /// The start of each row in [`indices`](Self::indices), followed by the number of entries.
    #[inline]
    pub fn offsets(&self) -> &[usize] {
        &self.0.offsets
    }

    /// The column of each entry.
    #[inline]
    pub fn indices(&self) -> &[u32] {
        &self.0.indices
    }

    /// Whether both are handles to the same arrays. O(1).
    pub fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The offsets and the column indices. They are copied only if the pattern is shared.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>) {
        match Arc::try_unwrap(self.0) {
            Ok(arrays) => (arrays.offsets, arrays.indices),
            Err(shared) => {
                (alloc::clone_slice(&shared.offsets), alloc::clone_slice(&shared.indices))
            }
        }
    }

    #[inline]
    pub(crate) fn view(&self) -> PatternView<'_> {
        PatternView { shape: self.shape(), offsets: self.offsets(), indices: self.indices() }
    }

    /// Fails unless `a` has this pattern.
    pub(crate) fn check_matches<T: Value>(
        &self,
        threads: &Threads,
        argument_name: &'static str,
        a: CsrView<'_, T>,
    ) -> Result<()> {
        self.view().check_equal(threads, argument_name, a.pattern_view())
    }
}

impl PartialEq for SparsityPattern {
    fn eq(&self, other: &Self) -> bool {
        self.view().equals(&Threads::default(), other.view())
    }
}

impl Eq for SparsityPattern {}

impl Debug for SparsityPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, cols) = self.shape();
        write!(f, "{rows}x{cols} pattern with {} entries", self.nnz())
    }
}

/// A borrowed pattern. It has the invariants of the matrix that it came from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PatternView<'a> {
    pub(crate) shape: (usize, usize),
    pub(crate) offsets: &'a [usize],
    pub(crate) indices: &'a [u32],
}

impl<'a> PatternView<'a> {
    /// The one validation of raw CSR index arrays.
    pub(crate) fn new(
        shape: (usize, usize),
        offsets: &'a [usize],
        indices: &'a [u32],
    ) -> Result<Self> {
        Self::check_offsets(shape, offsets, indices.len())?;
        let pattern = Self { shape, offsets, indices };
        (0..shape.0).try_for_each(|row| pattern.check_row(row))?;
        Ok(pattern)
    }

    /// Checks everything but the column indices.
    pub(super) fn check_offsets(
        (rows, cols): (usize, usize),
        offsets: &[usize],
        nnz: usize,
    ) -> Result<()> {
        check_shape(rows, cols)?;
        check_length("the array of row offsets", offsets.len(), rows + 1)?;
        check_offsets("row offsets", offsets, nnz).map(drop)
    }

    fn check_row(self, row: usize) -> Result<()> {
        let columns = self.row(row);
        if let Some(&[previous, col]) = columns.array_windows().find(|[left, right]| left >= right)
        {
            return Err(Error::UnsortedRow { row, col: col as usize, previous: previous as usize });
        }
        match columns.last().map(|&col| col as usize) {
            Some(col) if col >= self.shape.1 => {
                Err(Error::OutOfBounds { row, col, shape: self.shape })
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(crate) fn row(self, row: usize) -> &'a [u32] {
        &self.indices[self.offsets[row]..self.offsets[row + 1]]
    }

    /// Whether `rows` have the same columns in both patterns.
    #[inline(always)]
    pub(crate) fn has_equal_rows(self, other: Self, rows: Range<usize>) -> bool {
        let left = &self.offsets[rows.start..=rows.end];
        let right = &other.offsets[rows.start..=rows.end];
        let is_aligned = |(start, other_start)| start - left[0] == other_start - right[0];
        self.is_shared_with(other)
            || self.indices[left[0]..left[rows.len()]] == other.indices[right[0]..right[rows.len()]]
                && left.iter().zip(right).fold(true, |all, starts| all & is_aligned(starts))
    }

    #[inline(always)]
    fn is_shared_with(self, other: Self) -> bool {
        std::ptr::eq(self.offsets, other.offsets) && std::ptr::eq(self.indices, other.indices)
    }

    pub(crate) fn equals(self, threads: &Threads, other: Self) -> bool {
        self.shape == other.shape
            && (self.is_shared_with(other)
                || compare_slices(threads, self.offsets, other.offsets)
                    && compare_slices(threads, self.indices, other.indices))
    }

    fn check_equal(
        self,
        threads: &Threads,
        argument_name: &'static str,
        other: Self,
    ) -> Result<()> {
        check_same_shape(argument_name, other.shape, self.shape)?;
        self.equals(threads, other).ok_or_else(|| {
            let row = (0..self.shape.0).take_while(|&row| self.row(row) == other.row(row)).count();
            Error::PatternMismatch { argument_name, row }
        })
    }
}

/// `left == right`, in parallel.
fn compare_slices<E: PartialEq + Sync>(threads: &Threads, left: &[E], right: &[E]) -> bool {
    const CHUNK_LEN: usize = 1 << 15;
    let find_difference = |task: usize| {
        let range = task * CHUNK_LEN..left.len().min((task + 1) * CHUNK_LEN);
        (left[range.clone()] != right[range]).then_some(())
    };
    let team = threads.create_team(left.len() / CHUNK_LEN);
    left.len() == right.len()
        && team.find(left.len().div_ceil(CHUNK_LEN), find_difference).is_none()
}
