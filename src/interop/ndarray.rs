//! ndarray: dense matrices both ways, and products with its vectors and matrices.

use std::ops::Mul;

use ndarray::{Array, Array2, ArrayBase, ArrayRef, ArrayView2, Data, Dimension};

use crate::algebra::operators::run_or_panic;
use crate::error::{Error, Result, check_length};
use crate::matrix::{Csr, CsrView, MatrixRef};
use crate::scalar::Scalar;

/// Keeps the values that are not zero. Fails if the matrix is too large.
impl<T: Scalar> TryFrom<ArrayView2<'_, T>> for Csr<T> {
    type Error = Error;

    fn try_from(dense: ArrayView2<'_, T>) -> Result<Self> {
        let row_major = dense.as_standard_layout();
        Self::from_dense(
            dense.nrows(),
            dense.ncols(),
            row_major.as_slice().expect("the layout is standard"),
        )
    }
}

/// Fails past the memory limit.
impl<T: Scalar> TryFrom<&Csr<T>> for Array2<T> {
    type Error = Error;

    fn try_from(a: &Csr<T>) -> Result<Self> {
        Ok(Self::from_shape_vec(a.shape(), a.to_dense()?)
            .expect("there is a value for each position"))
    }
}

impl<T: Scalar> MatrixRef<'_, T> {
    /// The product with an ndarray vector or matrix, along its first axis. One that is not stored
    /// row by row is copied first.
    ///
    /// # Errors
    /// If that axis does not have one element per column, or the result would pass the memory limit.
    pub fn mul_array<D: Dimension>(self, x: &ArrayRef<T, D>) -> Result<Array<T, D>> {
        let mut shape = x.raw_dim();
        let row_major = x.as_standard_layout();
        let create_axis_error =
            || Error::InvalidArgument("an array with no axis cannot be multiplied".into());
        let (&len, other_lens) = x.shape().split_first().ok_or_else(create_axis_error)?;
        check_length("the array's first axis", len, self.shape().1)?;
        let y = self.mul_block(
            row_major.as_slice().expect("the layout is standard"),
            other_lens.iter().product(),
        )?;
        shape[0] = self.shape().0;
        Ok(Array::from_shape_vec(shape, y).expect("there is a value for each position"))
    }
}

impl_for_csr_and_view!(impl<T: Scalar> {
    /// As [`MatrixRef::mul_array`].
    ///
    /// # Errors
    /// As that.
    pub fn mul_array<D: Dimension>(&self, x: &ArrayRef<T, D>) -> Result<Array<T, D>> {
        MatrixRef::from(self).mul_array(x)
    }
});

macro_rules! impl_array_product {
    ($($matrix:ty),+) => {$(
        /// Panics where [`Csr::mul_array`] returns an error.
        impl<T: Scalar, S: Data<Elem = T>, D: Dimension> Mul<&ArrayBase<S, D>> for $matrix {
            type Output = Array<T, D>;

            #[track_caller]
            fn mul(self, x: &ArrayBase<S, D>) -> Array<T, D> {
                run_or_panic(|| self.mul_array(x))
            }
        }
    )+};
}

impl_array_product!(&Csr<T>, CsrView<'_, T>, MatrixRef<'_, T>);
