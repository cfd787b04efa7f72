//! Products and transposes, as methods that allocate their results.

use num_complex::Complex;

use crate::backend::{Backend, Kernels};
use crate::cpu::Cpu;
use crate::error::{Result, check_length};
use crate::matrix::{Csr, MatrixRef};
use crate::scalar::Scalar;

impl<'a, T: Scalar> MatrixRef<'a, T> {
    /// As [`Csr::mul_vec`], as in `a.t().mul_vec(&x)`.
    ///
    /// # Errors
    /// As that.
    pub fn mul_vec(self, x: &[T]) -> Result<Vec<T>> {
        let cpu = Cpu::new();
        let mut y = cpu.zeros(self.shape().0)?;
        cpu.spmv(T::ONE, self, x, T::ZERO, &mut y)?;
        Ok(y)
    }

    /// As [`Csr::mul_complex_vec`].
    ///
    /// # Errors
    /// As that.
    pub fn mul_complex_vec(self, x: &[Complex<T>]) -> Result<Vec<Complex<T>>>
    where
        Complex<T>: Scalar<Real = T>,
    {
        check_length("x (one value per column)", x.len(), self.shape().1)?;
        let cpu = Cpu::new();
        let mut y = cpu.zeros(self.shape().0)?;
        // The real and imaginary parts are the two columns of a dense block.
        let y_parts = bytemuck::cast_slice_mut::<Complex<T>, T>(&mut y);
        cpu.spmm(T::ONE, self, bytemuck::cast_slice(x), 2, T::ZERO, y_parts)?;
        Ok(y)
    }

    /// As [`Csr::mul_block`].
    ///
    /// # Errors
    /// As that.
    pub fn mul_block(self, x: &[T], width: usize) -> Result<Vec<T>> {
        let cpu = Cpu::new();
        let mut y = cpu.zeros(self.shape().0.saturating_mul(width))?;
        cpu.spmm(T::ONE, self, x, width, T::ZERO, &mut y)?;
        Ok(y)
    }

    /// As [`Csr::mul_mat`].
    ///
    /// # Errors
    /// As that.
    pub fn mul_mat(self, other: impl Into<MatrixRef<'a, T>>) -> Result<Csr<T>> {
        Cpu::new().spgemm(self, other)
    }

    /// A copy in CSR, in O(rows + columns + entries).
    ///
    /// # Errors
    /// If it would pass the memory limit.
    pub fn to_csr(self) -> Result<Csr<T>> {
        Cpu::new().upload_matrix(self)
    }
}

impl_for_csr_and_view!(impl<T: Scalar> {
    /// The product A·x, in O(rows + entries). See [`Kernels::spmv`].
    ///
    /// # Errors
    /// If `x` does not have one value per column.
    pub fn mul_vec(&self, x: &[T]) -> Result<Vec<T>> {
        MatrixRef::from(self).mul_vec(x)
    }

    /// The product of a real matrix and a complex vector, with no complex copy of the matrix.
    ///
    /// # Errors
    /// If `x` does not have one value per column.
    pub fn mul_complex_vec(&self, x: &[Complex<T>]) -> Result<Vec<Complex<T>>>
    where
        Complex<T>: Scalar<Real = T>,
    {
        MatrixRef::from(self).mul_complex_vec(x)
    }

    /// The product with a dense block of `width` columns, stored row by row. See [`Kernels::spmm`].
    ///
    /// # Errors
    /// If `x` does not have `width` values per column.
    pub fn mul_block(&self, x: &[T], width: usize) -> Result<Vec<T>> {
        MatrixRef::from(self).mul_block(x, width)
    }

    /// The product A·B. See [`Kernels::spgemm`]; `&a * &b` is the same, but panics on an error.
    ///
    /// # Errors
    /// If the inner dimensions differ, or the product would pass the memory limit.
    pub fn mul_mat<'a>(&'a self, other: impl Into<MatrixRef<'a, T>>) -> Result<Csr<T>> {
        MatrixRef::from(self).mul_mat(other)
    }

    /// The transpose, in O(columns + entries). Complex values are not conjugated.
    ///
    /// # Errors
    /// If it would pass the memory limit.
    pub fn transpose(&self) -> Result<Csr<T>> {
        Cpu::new().transpose(self)
    }

    /// The conjugate transpose, in O(columns + entries).
    ///
    /// # Errors
    /// If it would pass the memory limit.
    pub fn adjoint(&self) -> Result<Csr<T>> {
        self.h().to_csr()
    }
});

impl<T: Scalar> Csr<T> {
    /// The product R·(A·P). To repeat it for new values, see [`Backend::plan_triple_product`].
    ///
    /// # Errors
    /// As [`mul_mat`](Self::mul_mat).
    pub fn triple_product<'a>(
        r: impl Into<MatrixRef<'a, T>>,
        a: impl Into<MatrixRef<'a, T>>,
        p: impl Into<MatrixRef<'a, T>>,
    ) -> Result<Self> {
        let a_times_p = a.into().mul_mat(p)?;
        MatrixRef::mul_mat(r.into(), &a_times_p)
    }
}
