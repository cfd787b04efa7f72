//! The pattern of a mask, in row order.

use crate::error::{Error, Result, check_same_shape};
use crate::matrix::{MatrixRef, PatternView, SparsityPattern, csr_bytes};
use crate::scalar::Value;

#[derive(Clone, Debug)]
pub(super) enum Mask<'a> {
    Borrowed(PatternView<'a>),
    /// From a transpose or a `Csr5`.
    Converted(SparsityPattern),
    /// The conversion failed in a builder method, so the product reports it.
    Cancelled,
    OutOfMemory {
        required: u64,
    },
}

impl<'a> Mask<'a> {
    pub(super) fn new<T: Value>(mask: MatrixRef<'a, T>) -> Self {
        let result = match mask {
            MatrixRef::Csr(a) => return Self::Borrowed(a.pattern_view()),
            MatrixRef::Csr5(a) => a.to_csr().map(|a| a.pattern().clone()),
            MatrixRef::Transposed(a) | MatrixRef::Adjoint(a) => {
                a.map(|_| 0f32).and_then(|a| Ok(a.transpose()?.pattern().clone()))
            }
        };
        match result {
            Ok(pattern) => Self::Converted(pattern),
            Err(Error::Cancelled) => Self::Cancelled,
            Err(_) => {
                Self::OutOfMemory { required: csr_bytes::<T>(mask.shape().0, mask.nnz() as u64) }
            }
        }
    }

    pub(super) fn pattern(&self) -> Result<PatternView<'_>> {
        match *self {
            Self::Borrowed(pattern) => Ok(pattern),
            Self::Converted(ref pattern) => Ok(pattern.view()),
            Self::Cancelled => Err(Error::Cancelled),
            Self::OutOfMemory { required } => Err(Error::OutOfMemory { required }),
        }
    }

    pub(super) fn check_shape(&self, shape: (usize, usize)) -> Result<()> {
        check_same_shape("the mask", self.pattern()?.shape, shape)
    }
}
