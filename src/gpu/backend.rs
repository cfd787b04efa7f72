//! The device traits on a GPU: each call checks its arguments and enters a precompiled kernel.

use super::reuse::plan_triple_product;
use super::{Gpu, GpuCsr, GpuPlan, GpuSpgemmPlan, GpuTransposePlan, GpuVec};
use super::{host_products, vector};
use crate::backend::{
    self, Backend, Format, Kernels, Runs, Scan, SpgemmOptions, Strategy, TripleProductPlan,
};
use crate::error::{Result, check_length};
use crate::matrix::{Csr, MatrixRef};
use crate::precompiled::precompiled;
use crate::scalar::{Element, Scalar};

fn check_runs(runs: Runs<'_>, keys: &[u32]) -> Result<()> {
    check_length("the array of keys", keys.len(), runs.element_count())?;
    runs.check_sorted(keys, 0..keys.len())
}

impl Kernels for Gpu {
    fn scan<T: Element>(&self, kind: Scan, input: &[T], output: &mut [T]) -> Result<()> {
        self.segmented_scan(kind, &[0, input.len()], input, output)
    }

    fn segmented_scan<T: Element>(
        &self,
        kind: Scan,
        offsets: &[usize],
        input: &[T],
        output: &mut [T],
    ) -> Result<()> {
        backend::check_segmented_scan(offsets, input.len(), output.len())?;
        precompiled!(for Element: Gpu::scan_slices::<T>(self, kind, offsets, input, output))
    }

    fn segmented_sum<T: Element>(
        &self,
        offsets: &[usize],
        values: &[T],
        sums: &mut [T],
    ) -> Result<()> {
        backend::check_segmented_sum(offsets, values.len(), sums.len())?;
        precompiled!(for Element: Gpu::sum_slices::<T>(self, offsets, values, sums))
    }

    fn segmented_merge(&self, runs: Runs<'_>, keys: &mut [u32]) -> Result<()> {
        check_runs(runs, keys)?;
        self.merge_slices::<u32>(runs, keys, None)
    }

    fn segmented_merge_by_key<T: Element>(
        &self,
        runs: Runs<'_>,
        keys: &mut [u32],
        values: &mut [T],
    ) -> Result<()> {
        check_length("the array of values", values.len(), keys.len())?;
        check_runs(runs, keys)?;
        precompiled!(for Element: Gpu::merge_slices::<T>(self, runs, keys, Some(values)))
    }

    fn spmv<'a, T: Scalar>(
        &self,
        alpha: T,
        a: impl Into<MatrixRef<'a, T>>,
        x: &[T],
        beta: T,
        y: &mut [T],
    ) -> Result<()> {
        let a = a.into();
        backend::check_spmv(a.shape(), x.len(), y.len())?;
        precompiled!(host_products::spmv::<T>(self, alpha, a, x, beta, y))
    }

    fn spmm<'a, T: Scalar>(
        &self,
        alpha: T,
        a: impl Into<MatrixRef<'a, T>>,
        x: &[T],
        width: usize,
        beta: T,
        y: &mut [T],
    ) -> Result<()> {
        let a = a.into();
        backend::check_spmm(a.shape(), width, x.len(), y.len())?;
        precompiled!(host_products::spmm::<T>(self, alpha, a, x, width, beta, y))
    }

    fn spgemm_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
        options: &SpgemmOptions,
    ) -> Result<Csr<T>> {
        precompiled!(host_products::spgemm::<T>(self, a.into(), b.into(), options))
    }

    fn transpose_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        strategy: Strategy,
    ) -> Result<Csr<T>> {
        precompiled!(host_products::transpose::<T>(self, a.into(), strategy))
    }
}

impl Backend for Gpu {
    type Vector<T: Element> = GpuVec<T>;
    type Matrix<T: Scalar> = GpuCsr<T>;
    type Plan<T: Scalar> = GpuPlan<T>;
    type SpgemmPlan<T: Scalar> = GpuSpgemmPlan<T>;
    type TransposePlan<T: Scalar> = GpuTransposePlan<T>;

    fn upload<T: Element>(&self, values: &[T]) -> Result<GpuVec<T>> {
        precompiled!(for Element: Gpu::upload_vector::<T>(self, values))
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<GpuVec<T>> {
        precompiled!(for Element: Gpu::create_zeros::<T>(self, len))
    }

    fn overwrite<T: Element>(&self, vector: &mut GpuVec<T>, values: &[T]) -> Result<()> {
        self.overwrite(vector, values)
    }

    fn download<T: Element>(&self, vector: &GpuVec<T>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        precompiled!(for Element: Gpu::read_and_append::<T>(self, vector, &mut values))?;
        Ok(values)
    }

    fn synchronize(&self) -> Result<()> {
        self.read_into(&self.create_vector::<u32>(0)?, &mut [])
    }

    fn gram<T: Scalar>(&self, left: &[GpuVec<T>], right: &[GpuVec<T>]) -> Result<Vec<T>> {
        precompiled!(vector::compute_gram::<T>(self, left, right))
    }

    fn axpy<T: Scalar>(&self, alpha: T, x: &GpuVec<T>, y: &mut GpuVec<T>) -> Result<()> {
        precompiled!(vector::scale_and_add::<T>(self, alpha, x, T::ONE, y))
    }

    fn scale<T: Scalar>(&self, alpha: T, x: &mut GpuVec<T>) -> Result<()> {
        precompiled!(vector::scale_and_add::<T>(self, T::ZERO, x, alpha, x))
    }

    fn upload_matrix<'a, T: Scalar>(&self, a: impl Into<MatrixRef<'a, T>>) -> Result<GpuCsr<T>> {
        self.upload_matrix(a)
    }

    fn download_matrix<T: Scalar>(&self, a: &GpuCsr<T>) -> Result<Csr<T>> {
        a.download()
    }

    fn multiply_matrices<T: Scalar>(
        &self,
        a: &GpuCsr<T>,
        b: &GpuCsr<T>,
        options: &SpgemmOptions,
    ) -> Result<GpuCsr<T>> {
        a.multiply(b, options)
    }

    fn transpose_matrix<T: Scalar>(&self, a: &GpuCsr<T>) -> Result<GpuCsr<T>> {
        a.transpose()
    }

    fn plan_matrix<T: Scalar>(&self, a: &GpuCsr<T>) -> Result<GpuPlan<T>> {
        a.plan()
    }

    fn plan_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        format: Format,
    ) -> Result<GpuPlan<T>> {
        precompiled!(GpuPlan::<T>::new(self, a.into(), format))
    }

    fn plan_spgemm<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<GpuSpgemmPlan<T>> {
        precompiled!(GpuSpgemmPlan::<T>::new(self, [a.into(), b.into()]))
    }

    fn plan_transpose<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
    ) -> Result<GpuTransposePlan<T>> {
        precompiled!(GpuTransposePlan::<T>::new(self, a.into()))
    }

    fn plan_triple_product<'a, T: Scalar>(
        &self,
        r: impl Into<MatrixRef<'a, T>>,
        a: impl Into<MatrixRef<'a, T>>,
        p: impl Into<MatrixRef<'a, T>>,
    ) -> Result<TripleProductPlan<T>> {
        precompiled!(plan_triple_product::<T>(self, [r.into(), a.into(), p.into()]))
    }
}
