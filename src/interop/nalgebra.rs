//! nalgebra-sparse: its indices are `usize`, so every conversion copies.

use nalgebra_sparse::{CooMatrix, CscMatrix, CsrMatrix};

use crate::error::{Error, Result};
use crate::matrix::{Coo, Csr, check_size};
use crate::scalar::Scalar;

impl<T: Scalar> From<&Csr<T>> for CsrMatrix<T> {
    fn from(a: &Csr<T>) -> Self {
        let indices = a.indices().iter().map(|&col| col as usize).collect();
        Self::try_from_csr_data(a.rows(), a.cols(), a.offsets().into(), indices, a.values().into())
            .expect("nalgebra has the same CSR invariants")
    }
}

/// Fails past the memory limit.
impl<T: Scalar> TryFrom<&Csr<T>> for CscMatrix<T> {
    type Error = Error;

    fn try_from(a: &Csr<T>) -> Result<Self> {
        Ok(CsrMatrix::from(&a.transpose()?).transpose_as_csc())
    }
}

fn copy_arrays<T: Scalar>(
    shape: (usize, usize),
    (offsets, indices, values): (&[usize], &[usize], &[T]),
) -> Result<Csr<T>> {
    check_size::<T>(shape, values.len() as u64)?;
    Csr::new(
        shape.0,
        shape.1,
        offsets.into(),
        indices.iter().map(|&index| index as u32).collect(),
        values.into(),
    )
}

/// Fails if the matrix is too large.
impl<T: Scalar> TryFrom<&CsrMatrix<T>> for Csr<T> {
    type Error = Error;

    fn try_from(a: &CsrMatrix<T>) -> Result<Self> {
        copy_arrays((a.nrows(), a.ncols()), a.csr_data())
    }
}

/// Fails if the matrix is too large.
impl<T: Scalar> TryFrom<&CscMatrix<T>> for Csr<T> {
    type Error = Error;

    fn try_from(a: &CscMatrix<T>) -> Result<Self> {
        copy_arrays((a.ncols(), a.nrows()), a.csc_data())?.transpose()
    }
}

/// Fails if the matrix is too large.
impl<T: Scalar> TryFrom<&CooMatrix<T>> for Coo<T> {
    type Error = Error;

    fn try_from(a: &CooMatrix<T>) -> Result<Self> {
        Self::from_triplets(
            a.nrows(),
            a.ncols(),
            a.triplet_iter().map(|(row, col, &value)| (row, col, value)),
        )
    }
}
