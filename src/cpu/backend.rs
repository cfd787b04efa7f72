//! The device traits on the CPU: each call checks its arguments and enters a precompiled kernel.

use super::primitives::segsum::Update;
use super::primitives::{scan, segmerge, segsum};
use super::{Cpu, CpuPlan, CpuSpgemmPlan, CpuTransposePlan, spmm, spmv, transpose, vector};
use crate::backend::{self, Backend, Format, Kernels, Runs, Scan, SpgemmOptions, Strategy};
use crate::error::{Result, check_length};
use crate::host::alloc;
use crate::matrix::{Csr, MatrixRef, SparsityPattern, check_size};
use crate::memory;
use crate::precompiled::precompiled;
use crate::scalar::{Element, Scalar};

impl Kernels for Cpu {
    fn scan<T: Element>(&self, kind: Scan, input: &[T], output: &mut [T]) -> Result<()> {
        check_length("the output", output.len(), input.len())?;
        precompiled!(for Element: scan::scan::<T>(self, kind, &[], input, output));
        Ok(())
    }

    fn segmented_scan<T: Element>(
        &self,
        kind: Scan,
        offsets: &[usize],
        input: &[T],
        output: &mut [T],
    ) -> Result<()> {
        backend::check_segmented_scan(offsets, input.len(), output.len())?;
        precompiled!(for Element: scan::scan::<T>(self, kind, offsets, input, output));
        Ok(())
    }

    fn segmented_sum<T: Element>(
        &self,
        offsets: &[usize],
        values: &[T],
        sums: &mut [T],
    ) -> Result<()> {
        precompiled!(for Element: segsum::sum_segments_checked::<T>(self, offsets, values, sums))
    }

    fn segmented_merge(&self, runs: Runs<'_>, keys: &mut [u32]) -> Result<()> {
        let mut no_values = vec![(); keys.len()];
        segmerge::merge_checked(self, runs, keys, &mut no_values)
    }

    fn segmented_merge_by_key<T: Element>(
        &self,
        runs: Runs<'_>,
        keys: &mut [u32],
        values: &mut [T],
    ) -> Result<()> {
        precompiled!(for Element: segmerge::merge_checked::<T>(self, runs, keys, values))
    }

    #[inline]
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
        precompiled!(spmv::spmv::<T>(self, a, x, Update::new(alpha, beta), y))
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
        match width {
            0 => {}
            1 => self.spmv(alpha, a, x, beta, y)?,
            _ => precompiled!(spmm::spmm::<T>(
                self,
                self.as_csr(a, &mut None)?,
                x,
                width,
                Update::new(alpha, beta),
                y,
            ))?,
        }
        Ok(())
    }

    fn spgemm_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
        options: &SpgemmOptions,
    ) -> Result<Csr<T>> {
        Ok(self.spgemm_with_stats(a, b, options)?.0)
    }

    fn transpose_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        strategy: Strategy,
    ) -> Result<Csr<T>> {
        let mut converted = None;
        let a = self.as_csr(a.into(), &mut converted)?;
        precompiled!(transpose::transpose::<T>(self, a, strategy))
    }
}

impl Backend for Cpu {
    type Vector<T: Element> = Vec<T>;
    type Matrix<T: Scalar> = Csr<T>;
    type Plan<T: Scalar> = CpuPlan<T>;
    type SpgemmPlan<T: Scalar> = CpuSpgemmPlan<T>;
    type TransposePlan<T: Scalar> = CpuTransposePlan<T>;

    fn upload<T: Element>(&self, values: &[T]) -> Result<Vec<T>> {
        memory::check_vector::<T>(values.len())?;
        alloc::copy_slice(values)
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<Vec<T>> {
        memory::check_vector::<T>(len)?;
        alloc::zeroed(len)
    }

    fn overwrite<T: Element>(&self, vector: &mut Vec<T>, values: &[T]) -> Result<()> {
        check_length("the array of values", values.len(), vector.len())?;
        vector.copy_from_slice(values);
        Ok(())
    }

    fn download<T: Element>(&self, vector: &Vec<T>) -> Result<Vec<T>> {
        self.upload(vector)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn gram<T: Scalar>(&self, left: &[Vec<T>], right: &[Vec<T>]) -> Result<Vec<T>> {
        let [left, right] =
            [left, right].map(|block| Vec::from_iter(block.iter().map(Vec::as_slice)));
        self.gram_slices(&left, &right)
    }

    fn axpy<T: Scalar>(&self, alpha: T, x: &Vec<T>, y: &mut Vec<T>) -> Result<()> {
        check_length("y", y.len(), x.len())?;
        precompiled!(vector::scale_and_add::<T>(self, alpha, x, T::ONE, y))
    }

    fn scale<T: Scalar>(&self, alpha: T, x: &mut Vec<T>) -> Result<()> {
        precompiled!(vector::scale_and_add::<T>(self, T::ZERO, &[], alpha, x))
    }

    fn upload_matrix<'a, T: Scalar>(&self, a: impl Into<MatrixRef<'a, T>>) -> Result<Csr<T>> {
        let mut converted = None;
        match a.into() {
            MatrixRef::Csr(a) => {
                check_size::<T>(a.shape(), a.nnz() as u64)?;
                Csr::from_pattern(SparsityPattern::from_view(a)?, alloc::copy_slice(a.values())?)
            }
            a => {
                self.as_csr(a, &mut converted)?;
                Ok(converted.expect("only CSR is in row order already"))
            }
        }
    }

    fn download_matrix<T: Scalar>(&self, a: &Csr<T>) -> Result<Csr<T>> {
        self.upload_matrix(a)
    }

    fn multiply_matrices<T: Scalar>(
        &self,
        a: &Csr<T>,
        b: &Csr<T>,
        options: &SpgemmOptions,
    ) -> Result<Csr<T>> {
        self.spgemm_with(a, b, options)
    }

    fn transpose_matrix<T: Scalar>(&self, a: &Csr<T>) -> Result<Csr<T>> {
        self.transpose(a)
    }

    fn plan_matrix<T: Scalar>(&self, a: &Csr<T>) -> Result<CpuPlan<T>> {
        self.plan(a)
    }

    fn plan_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        format: Format,
    ) -> Result<CpuPlan<T>> {
        let mut converted = None;
        let a = self.as_csr(a.into(), &mut converted)?;
        precompiled!(CpuPlan::<T>::new(self, a, format))
    }

    fn plan_spgemm<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<CpuSpgemmPlan<T>> {
        let [mut converted_a, mut converted_b] = [None, None];
        let a = self.as_csr(a.into(), &mut converted_a)?;
        let b = self.as_csr(b.into(), &mut converted_b)?;
        precompiled!(CpuSpgemmPlan::<T>::new(self, a, b))
    }

    fn plan_transpose<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
    ) -> Result<CpuTransposePlan<T>> {
        precompiled!(CpuTransposePlan::<T>::new(self, self.as_csr(a.into(), &mut None)?))
    }
}

impl Cpu {
    pub(crate) fn gram_slices<T: Scalar>(&self, left: &[&[T]], right: &[&[T]]) -> Result<Vec<T>> {
        precompiled!(vector::compute_gram::<T>(self, left, right))
    }
}
