//! CSR arrays with 32-bit offsets and indices, as SciPy, MKL and cuSPARSE store them.

use bytemuck::Pod;

use super::{CsrView, MatrixRef};
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::scalar::Value;

/// A matrix that borrows 32-bit column indices and values, and widens only the row offsets.
///
/// A reference to it goes wherever a matrix goes, and [`view`](Self::view) has the methods.
///
/// ```
/// use segsparse::CsrView32;
///
/// // indptr, indices and data of a SciPy matrix.
/// let a = CsrView32::new(2, 3, &[0i32, 2, 3], &[0, 2, 1], &[1.0, 2.0, 3.0])?;
/// assert_eq!(a.view().mul_vec(&[1.0; 3])?, [3.0, 3.0]);
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CsrView32<'a, T> {
    cols: usize,
    offsets: Vec<usize>,
    indices: &'a [u32],
    values: &'a [T],
}

impl<'a, T: Value> CsrView32<'a, T> {
    /// Checks arrays of `i32` or `u32` in O(rows + entries), and allocates 8 bytes for each row.
    ///
    /// # Errors
    /// As [`Csr::new`](super::Csr::new), and if an offset or an index is negative.
    pub fn new<I: Pod + Into<i64>>(
        rows: usize,
        cols: usize,
        offsets: &[I],
        indices: &'a [I],
        values: &'a [T],
    ) -> Result<Self> {
        const { assert!(size_of::<I>() == 4, "the indices must be i32 or u32") };
        // A negative offset wraps to a value that the check rejects.
        let wide_offsets =
            alloc::collect_exact(offsets.iter().map(|&offset| offset.into() as usize))?;
        let unsigned_indices = bytemuck::must_cast_slice::<I, u32>(indices);
        if let Err(error) = CsrView::new(rows, cols, &wide_offsets, unsigned_indices, values) {
            check_non_negative("row offsets", offsets)?;
            check_non_negative("column indices", indices)?;
            return Err(error);
        }
        Ok(Self { cols, offsets: wide_offsets, indices: unsigned_indices, values })
    }

    /// Borrows the matrix, in O(1).
    pub fn view(&self) -> CsrView<'_, T> {
        let &Self { cols, ref offsets, indices, values } = self;
        CsrView { cols, offsets, indices, values, owner: None }
    }
}

fn check_non_negative<I: Copy + Into<i64>>(argument_name: &str, array: &[I]) -> Result<()> {
    match array.iter().map(|&value| value.into()).enumerate().find(|&(_, value)| value < 0) {
        Some((index, value)) => Err(Error::InvalidArgument(format!(
            "{argument_name} must be non-negative, got {value} at position {index}"
        ))),
        None => Ok(()),
    }
}

impl<'a, T: Value> From<&'a CsrView32<'_, T>> for CsrView<'a, T> {
    fn from(a: &'a CsrView32<'_, T>) -> Self {
        a.view()
    }
}

impl<'a, T: Value> From<&'a CsrView32<'_, T>> for MatrixRef<'a, T> {
    fn from(a: &'a CsrView32<'_, T>) -> Self {
        Self::Csr(a.view())
    }
}
