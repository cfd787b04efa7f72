//! Products and transposition of host data: each uploads its operands and downloads its result.

use super::matrix::Download;
use super::{Gpu, GpuPlan, GpuVec};
use crate::backend::{SpgemmOptions, Strategy};
use crate::error::Result;
use crate::matrix::{Csr, MatrixRef, check_size};
use crate::scalar::Scalar;

/// `y` on the device. Its values are needed only if `beta` is not zero.
fn create_output<T: Scalar>(gpu: &Gpu, beta: T, y: &[T]) -> Result<GpuVec<T>> {
    if beta == T::ZERO { gpu.create_vector(y.len()) } else { gpu.upload_vector(y) }
}

pub(super) fn spmv<T: Scalar>(
    gpu: &Gpu,
    alpha: T,
    a: MatrixRef<'_, T>,
    x: &[T],
    beta: T,
    y: &mut [T],
) -> Result<()> {
    let mut output = create_output(gpu, beta, y)?;
    let plan = GpuPlan::from_stored(gpu, a)?;
    plan.prepare(alpha, &gpu.upload_vector(x)?, beta, &mut output)?.submit()?;
    gpu.read_into(&output, y)
}

pub(super) fn spmm<T: Scalar>(
    gpu: &Gpu,
    alpha: T,
    a: MatrixRef<'_, T>,
    x: &[T],
    width: usize,
    beta: T,
    y: &mut [T],
) -> Result<()> {
    let mut output = create_output(gpu, beta, y)?;
    let a = gpu.upload_matrix(a)?;
    a.prepare_spmm(alpha, &gpu.upload_vector(x)?, width, beta, &mut output)?.submit()?;
    gpu.read_into(&output, y)
}

pub(super) fn spgemm<T: Scalar>(
    gpu: &Gpu,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    options: &SpgemmOptions,
) -> Result<Csr<T>> {
    let mut product = Download::new(options.product_shape(a.shape(), b.shape())?);
    let a = gpu.upload_matrix(a)?;
    let b = gpu.upload_matrix(b)?;
    a.for_each_batch(&b, options, true, |panel, _| product.append(gpu, &panel))?;
    product.finish()
}

pub(super) fn transpose<T: Scalar>(
    gpu: &Gpu,
    a: MatrixRef<'_, T>,
    strategy: Strategy,
) -> Result<Csr<T>> {
    check_size::<T>((a.shape().1, a.shape().0), a.nnz() as u64)?;
    gpu.upload_matrix(a)?.transpose_with(strategy)?.download()
}
