//! The calls on data that stays in a device's memory.

use super::reuse::ChainedPlans;
use super::{Format, Kernels, Plan, SpgemmOptions, SpgemmPlan, TransposePlan, TripleProductPlan};
use crate::error::Result;
use crate::matrix::{Csr, MatrixRef};
use crate::precompiled::precompiled;
use crate::scalar::{Element, Norm, Scalar, is_accurate_square};

/// A device that keeps vectors and planned matrices in its own memory.
///
/// ```
/// use segsparse::{Backend, Cpu, Csr, Operator, Result, gallery};
///
/// fn row_sums(device: &impl Backend, a: &Csr<f32>) -> Result<Vec<f32>> {
///     let plan = device.plan(a)?;
///     let x = device.upload(&vec![1.0; a.cols()])?;
///     let mut y = device.zeros(a.rows())?;
///     plan.apply(1.0, &x, 0.0, &mut y)?;
///     device.download(&y)
/// }
/// assert_eq!(row_sums(&Cpu::new(), &gallery::poisson2d(2)?)?, [2.0; 4]);
/// # Ok::<(), segsparse::Error>(())
/// ```
pub trait Backend: Kernels + Clone + Send + Sync {
    /// A dense vector on this device.
    type Vector<T: Element>: Send + Sync;
    /// A CSR matrix on this device, so that a chain of products never passes through the host.
    type Matrix<T: Scalar>: Send + Sync;
    /// A matrix prepared for repeated SpMV on this device.
    type Plan<T: Scalar>: Plan<T, Vector = Self::Vector<T>> + Send + Sync;

    /// A product whose pattern is known on this device.
    type SpgemmPlan<T: Scalar>: SpgemmPlan<T> + Send + Sync + 'static;
    /// A transposition whose pattern is known on this device.
    type TransposePlan<T: Scalar>: TransposePlan<T> + Send + Sync;

    /// Copies `values` to the device.
    ///
    /// # Errors
    /// If the device cannot hold them.
    fn upload<T: Element>(&self, values: &[T]) -> Result<Self::Vector<T>>;

    /// A vector of `len` zeros.
    ///
    /// # Errors
    /// If the device cannot hold it.
    fn zeros<T: Element>(&self, len: usize) -> Result<Self::Vector<T>>;

    /// Replaces the values of `vector` in place, so that recorded work sees the new ones.
    ///
    /// # Errors
    /// If the lengths differ.
    fn overwrite<T: Element>(&self, vector: &mut Self::Vector<T>, values: &[T]) -> Result<()>;

    /// Waits for the work on `vector`, and copies it to the host.
    ///
    /// # Errors
    /// If that work failed.
    fn download<T: Element>(&self, vector: &Self::Vector<T>) -> Result<Vec<T>>;

    /// Waits until all work that was given to the device is done.
    ///
    /// # Errors
    /// If that work failed.
    fn synchronize(&self) -> Result<()>;

    /// `xᴴ·y`. It waits for the device.
    ///
    /// # Errors
    /// If the lengths differ, or the device fails.
    fn dot<T: Scalar>(&self, x: &Self::Vector<T>, y: &Self::Vector<T>) -> Result<T> {
        Ok(self.gram(std::slice::from_ref(x), std::slice::from_ref(y))?[0])
    }

    /// The Gram matrix `leftᴴ·right` of two blocks of columns, row by row. It waits for the device
    /// once.
    ///
    /// # Errors
    /// If the columns differ in length, or the device fails.
    fn gram<T: Scalar>(
        &self,
        left: &[Self::Vector<T>],
        right: &[Self::Vector<T>],
    ) -> Result<Vec<T>>;

    /// The Euclidean norm. It waits for the device. If the squares would overflow or underflow,
    /// the vector is downloaded and scaled.
    ///
    /// # Errors
    /// If the device fails.
    fn norm<T: Scalar>(&self, x: &Self::Vector<T>) -> Result<f64> {
        let (square, _) = self.dot(x, x)?.to_parts();
        if is_accurate_square::<T>(square) {
            return Ok(square.sqrt());
        }
        Ok(precompiled!(Norm::compute::<T>(Norm::L2, &self.download(x)?)))
    }

    /// `y = alpha·x + y`. If `alpha` is zero, `x` is not read.
    ///
    /// # Errors
    /// If the lengths differ, or the device fails.
    fn axpy<T: Scalar>(&self, alpha: T, x: &Self::Vector<T>, y: &mut Self::Vector<T>)
    -> Result<()>;

    /// `x = alpha·x`. If `alpha` is zero, `x` is not read.
    ///
    /// # Errors
    /// If the device fails.
    fn scale<T: Scalar>(&self, alpha: T, x: &mut Self::Vector<T>) -> Result<()>;

    /// Copies `a` to the device.
    ///
    /// # Errors
    /// If the device cannot hold it.
    fn upload_matrix<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
    ) -> Result<Self::Matrix<T>>;

    /// Waits for the work on `a`, and copies it to the host.
    ///
    /// # Errors
    /// If that work failed, or the copy would pass the memory limit.
    fn download_matrix<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Csr<T>>;

    /// [`Kernels::spgemm_with`] on matrices that stay on the device.
    ///
    /// # Errors
    /// As that.
    fn multiply_matrices<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        b: &Self::Matrix<T>,
        options: &SpgemmOptions,
    ) -> Result<Self::Matrix<T>>;

    /// [`Kernels::transpose`] on a matrix that stays on the device.
    ///
    /// # Errors
    /// As that.
    fn transpose_matrix<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Self::Matrix<T>>;

    /// [`plan`](Self::plan) for a matrix on the device. On a GPU the plan shares its values.
    ///
    /// # Errors
    /// If the device cannot hold it.
    fn plan_matrix<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Self::Plan<T>>;

    /// Analyses and copies `a` for repeated SpMV, in O(rows + entries). A plan of `a.t()` is that of
    /// the transpose, and takes new values in the CSR order of the transpose.
    ///
    /// # Errors
    /// If the device cannot hold it.
    fn plan<'a, T: Scalar>(&self, a: impl Into<MatrixRef<'a, T>>) -> Result<Self::Plan<T>> {
        self.plan_with(a, Format::Auto)
    }

    /// [`plan`](Self::plan) in a given layout.
    ///
    /// # Errors
    /// If the device cannot hold it.
    fn plan_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        format: Format,
    ) -> Result<Self::Plan<T>>;

    /// Computes A·B, and records the position of each product, so that new values need no analysis.
    ///
    /// # Errors
    /// If the inner dimensions differ, or the device cannot hold the plan.
    fn plan_spgemm<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<Self::SpgemmPlan<T>>;

    /// Transposes `a`, and records the position of each entry, so that new values need no analysis.
    ///
    /// # Errors
    /// If the device cannot hold the plan.
    fn plan_transpose<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
    ) -> Result<Self::TransposePlan<T>>;

    /// As [`plan_spgemm`](Self::plan_spgemm), for R·A·P.
    ///
    /// # Errors
    /// As `plan_spgemm`.
    fn plan_triple_product<'a, T: Scalar>(
        &self,
        r: impl Into<MatrixRef<'a, T>>,
        a: impl Into<MatrixRef<'a, T>>,
        p: impl Into<MatrixRef<'a, T>>,
    ) -> Result<TripleProductPlan<T>> {
        let inner = self.plan_spgemm(a, p)?;
        let outer = self.plan_spgemm(r.into(), inner.product().view())?;
        Ok(TripleProductPlan::new(ChainedPlans { inner, outer }))
    }
}
