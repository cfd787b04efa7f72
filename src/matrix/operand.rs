//! The operand of a kernel: a borrowed matrix in any format, possibly transposed.

use std::ops::Deref;

use super::{Csr, Csr5, CsrView};
use crate::scalar::Value;

/// A borrowed matrix in any format that the kernels take.
///
/// Kernels accept `impl Into<MatrixRef>`, so pass a `&Csr`, a `CsrView` or a `&Csr5`, or argument_name
/// [`Csr::t`] or [`Csr::h`] gives.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum MatrixRef<'a, T> {
    /// Compressed sparse rows.
    Csr(CsrView<'a, T>),
    /// Tiled compressed sparse rows.
    Csr5(&'a Csr5<T>),
    /// The transpose of this matrix. So it is also a matrix in compressed sparse columns.
    Transposed(CsrView<'a, T>),
    /// The conjugate transpose of this matrix.
    Adjoint(CsrView<'a, T>),
}

impl<'a, T: Value> MatrixRef<'a, T> {
    /// Rows and columns.
    #[inline]
    pub fn shape(self) -> (usize, usize) {
        match self {
            Self::Csr(a) => a.shape(),
            Self::Csr5(a) => a.shape(),
            Self::Transposed(a) | Self::Adjoint(a) => (a.cols(), a.rows()),
        }
    }

    /// The number of stored entries.
    pub fn nnz(self) -> usize {
        match self {
            Self::Csr(a) | Self::Transposed(a) | Self::Adjoint(a) => a.nnz(),
            Self::Csr5(a) => a.nnz(),
        }
    }
}

impl<'a, T: Value> From<&'a Csr<T>> for MatrixRef<'a, T> {
    #[inline]
    fn from(a: &'a Csr<T>) -> Self {
        Self::Csr(a.view())
    }
}

impl<'a, T> From<CsrView<'a, T>> for MatrixRef<'a, T> {
    #[inline]
    fn from(a: CsrView<'a, T>) -> Self {
        Self::Csr(a)
    }
}

impl<'a, T> From<&'a Csr5<T>> for MatrixRef<'a, T> {
    #[inline]
    fn from(a: &'a Csr5<T>) -> Self {
        Self::Csr5(a)
    }
}

/// A matrix behind a reference, a `Box`, an `Arc` or the like.
impl<'a, T: Value, P: Deref<Target = Csr<T>>> From<&'a P> for MatrixRef<'a, T> {
    #[inline]
    fn from(a: &'a P) -> Self {
        Self::Csr(a.view())
    }
}

impl<'a, T: Value> From<&'a mut Csr<T>> for MatrixRef<'a, T> {
    #[inline]
    fn from(a: &'a mut Csr<T>) -> Self {
        Self::Csr(a.view())
    }
}

impl<'a, T: Value> From<&CsrView<'a, T>> for MatrixRef<'a, T> {
    #[inline]
    fn from(a: &CsrView<'a, T>) -> Self {
        Self::Csr(*a)
    }
}

impl<T: Value> From<&Self> for MatrixRef<'_, T> {
    #[inline]
    fn from(a: &Self) -> Self {
        *a
    }
}
