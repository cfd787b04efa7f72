//! sprs: its matrices with `u32` indices and `usize` offsets have our layout, and are not copied.

use sprs::{CsMatI, CsMatViewI, SpIndex};

use crate::error::{Error, Result};
use crate::matrix::{Csr, CsrView, MatrixRef, check_size};
use crate::scalar::Scalar;

/// Borrows the arrays, in O(rows + entries) for sprs's own checks.
impl<'a, T: Scalar> From<CsrView<'a, T>> for CsMatViewI<'a, T, u32, usize> {
    fn from(a: CsrView<'a, T>) -> Self {
        Self::new(a.shape(), a.offsets(), a.indices(), a.values())
    }
}

/// Moves the arrays, in O(rows + entries) for sprs's own checks.
impl<T: Scalar> From<Csr<T>> for CsMatI<T, u32, usize> {
    fn from(a: Csr<T>) -> Self {
        let shape = a.shape();
        let (offsets, indices, values) = a.into_parts();
        Self::new(shape, offsets, indices, values)
    }
}

/// Copies to any index types, as those of `sprs::CsMat`. Fails if they are too narrow.
impl<T: Scalar, I: SpIndex, P: SpIndex> TryFrom<&Csr<T>> for CsMatI<T, I, P> {
    type Error = Error;

    fn try_from(a: &Csr<T>) -> Result<Self> {
        let create_overflow_error = || {
            Error::InvalidArgument(format!(
                "the index types are too narrow for {}x{} with {} entries",
                a.rows(),
                a.cols(),
                a.nnz()
            ))
        };
        let offsets =
            a.offsets().iter().map(|&offset| P::try_from_usize(offset)).collect::<Option<_>>();
        let indices =
            a.indices().iter().map(|&col| I::try_from_usize(col as usize)).collect::<Option<_>>();
        let (offsets, indices) = offsets.zip(indices).ok_or_else(create_overflow_error)?;
        Self::try_new(a.shape(), offsets, indices, a.values().into())
            .map_err(|_| create_overflow_error())
    }
}

/// Borrows a CSR or CSC matrix as an operand of a kernel, after checking it in O(rows + entries).
/// Fails if it is too large, or is a slice whose offsets do not start at 0.
impl<'a, T: Scalar> TryFrom<CsMatViewI<'a, T, u32, usize>> for MatrixRef<'a, T> {
    type Error = Error;

    fn try_from(a: CsMatViewI<'a, T, u32, usize>) -> Result<Self> {
        let outer = a.outer_dims();
        let inner = a.inner_dims();
        let is_csr = a.is_csr();
        let (offsets, indices, values) = a.into_raw_storage();
        let stored = CsrView::new(outer, inner, offsets, indices, values)?;
        Ok(if is_csr { Self::Csr(stored) } else { Self::Transposed(stored) })
    }
}

/// Moves the arrays of a CSR matrix, or transposes those of a CSC one. Fails if it is too large.
impl<T: Scalar> TryFrom<CsMatI<T, u32, usize>> for Csr<T> {
    type Error = Error;

    fn try_from(a: CsMatI<T, u32, usize>) -> Result<Self> {
        if !a.indptr().is_proper() {
            return a.view().try_into();
        }
        let outer = a.outer_dims();
        let inner = a.inner_dims();
        let is_csr = a.is_csr();
        let (offsets, indices, values) = a.into_raw_storage();
        let stored = Self::new(outer, inner, offsets, indices, values)?;
        if is_csr { Ok(stored) } else { stored.transpose() }
    }
}

/// Copies a CSR or CSC matrix with any index types. Fails if it is too large.
impl<T: Scalar, I: SpIndex, P: SpIndex> TryFrom<CsMatViewI<'_, T, I, P>> for Csr<T> {
    type Error = Error;

    fn try_from(a: CsMatViewI<'_, T, I, P>) -> Result<Self> {
        check_size::<T>((a.outer_dims(), a.inner_dims()), a.nnz() as u64)?;
        let offsets = a.proper_indptr().iter().map(|offset| offset.index()).collect();
        let indices = a.indices().iter().map(|index| index.index() as u32).collect();
        let stored =
            Self::new(a.outer_dims(), a.inner_dims(), offsets, indices, a.data().to_vec())?;
        if a.is_csr() { Ok(stored) } else { stored.transpose() }
    }
}
