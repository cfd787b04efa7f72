//! The device traits on a [`Device`]: each call selects the CPU or the GPU, and forwards to it.

use super::resident::Downcast;
use super::{
    Device, DeviceCsr, DevicePlan, DeviceSpgemmPlan, DeviceTransposePlan, DeviceVec, Target,
};
use crate::backend::{
    Backend, Format, Kernels, Runs, Scan, SpgemmOptions, Strategy, TripleProductPlan,
};
use crate::error::Result;
use crate::matrix::{Csr, MatrixRef};
use crate::scalar::{Element, Scalar};
#[cfg(feature = "gpu")]
use crate::{gpu::GpuVec, precompiled::precompiled};

impl Kernels for Device {
    fn scan<T: Element>(&self, kind: Scan, input: &[T], output: &mut [T]) -> Result<()> {
        dispatch!(Target, self.select_for_streaming(), |device| device.scan(kind, input, output))
    }

    fn segmented_scan<T: Element>(
        &self,
        kind: Scan,
        offsets: &[usize],
        input: &[T],
        output: &mut [T],
    ) -> Result<()> {
        dispatch!(Target, self.select_for_streaming(), |device| device
            .segmented_scan(kind, offsets, input, output))
    }

    fn segmented_sum<T: Element>(
        &self,
        offsets: &[usize],
        values: &[T],
        sums: &mut [T],
    ) -> Result<()> {
        dispatch!(Target, self.select_for_streaming(), |device| device
            .segmented_sum(offsets, values, sums))
    }

    fn segmented_merge(&self, runs: Runs<'_>, keys: &mut [u32]) -> Result<()> {
        dispatch!(Target, self.select_for_streaming(), |device| device.segmented_merge(runs, keys))
    }

    fn segmented_merge_by_key<T: Element>(
        &self,
        runs: Runs<'_>,
        keys: &mut [u32],
        values: &mut [T],
    ) -> Result<()> {
        dispatch!(Target, self.select_for_streaming(), |device| device
            .segmented_merge_by_key(runs, keys, values))
    }

    fn spmv<'a, T: Scalar>(
        &self,
        alpha: T,
        a: impl Into<MatrixRef<'a, T>>,
        x: &[T],
        beta: T,
        y: &mut [T],
    ) -> Result<()> {
        dispatch!(Target, self.select_for_streaming(), |device| device.spmv(alpha, a, x, beta, y))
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
        dispatch!(Target, self.select_for_streaming(), |device| device
            .spmm(alpha, a, x, width, beta, y))
    }

    fn spgemm_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
        options: &SpgemmOptions,
    ) -> Result<Csr<T>> {
        #[cfg(feature = "gpu")]
        if let (true, Some(cpu)) = (self.0.is_auto, self.host_cpu()) {
            return precompiled!(Device::multiply_on_faster_device::<T>(
                self,
                cpu,
                a.into(),
                b.into(),
                options
            ));
        }
        let target = self.select_default("this build has no GPU support");
        dispatch!(Target, target, |device| device.spgemm_with(a, b, options))
    }

    fn transpose_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        strategy: Strategy,
    ) -> Result<Csr<T>> {
        dispatch!(Target, self.select_for_streaming(), |device| device.transpose_with(a, strategy))
    }
}

/// Evaluates `$call` on the device for resident data of `$len` rows, and wraps its result.
macro_rules! create_resident {
    ($self:ident, $len:expr, |$device:ident| $call:expr) => {
        dispatch!(Target, $self.select_resident::<T>($len), |$device| $call.map(Into::into))
    };
}

impl Backend for Device {
    type Vector<T: Element> = DeviceVec<T>;
    type Matrix<T: Scalar> = DeviceCsr<T>;
    type Plan<T: Scalar> = DevicePlan<T>;
    type SpgemmPlan<T: Scalar> = DeviceSpgemmPlan<T>;
    type TransposePlan<T: Scalar> = DeviceTransposePlan<T>;

    fn upload<T: Element>(&self, values: &[T]) -> Result<DeviceVec<T>> {
        create_resident!(self, values.len(), |device| device.upload(values))
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<DeviceVec<T>> {
        create_resident!(self, len, |device| device.zeros::<T>(len))
    }

    fn overwrite<T: Element>(&self, vector: &mut DeviceVec<T>, values: &[T]) -> Result<()> {
        dispatch!(Target, self.resident_target(), |device| device
            .overwrite(vector.downcast_mut()?, values))
    }

    fn download<T: Element>(&self, vector: &DeviceVec<T>) -> Result<Vec<T>> {
        dispatch!(Target, self.resident_target(), |device| device.download(vector.downcast()?))
    }

    fn synchronize(&self) -> Result<()> {
        dispatch!(Target, self.resident_target(), |device| device.synchronize())
    }

    fn gram<T: Scalar>(&self, left: &[DeviceVec<T>], right: &[DeviceVec<T>]) -> Result<Vec<T>> {
        match self.resident_target() {
            Target::Cpu(cpu) => cpu.gram_slices(
                &map_columns(left, Vec::as_slice)?,
                &map_columns(right, Vec::as_slice)?,
            ),
            #[cfg(feature = "gpu")]
            Target::Gpu(gpu) => {
                gpu.gram(&map_columns(left, GpuVec::share)?, &map_columns(right, GpuVec::share)?)
            }
        }
    }

    fn axpy<T: Scalar>(&self, alpha: T, x: &DeviceVec<T>, y: &mut DeviceVec<T>) -> Result<()> {
        dispatch!(Target, self.resident_target(), |device| device.axpy(
            alpha,
            x.downcast()?,
            y.downcast_mut()?
        ))
    }

    fn scale<T: Scalar>(&self, alpha: T, x: &mut DeviceVec<T>) -> Result<()> {
        dispatch!(Target, self.resident_target(), |device| device.scale(alpha, x.downcast_mut()?))
    }

    fn upload_matrix<'a, T: Scalar>(&self, a: impl Into<MatrixRef<'a, T>>) -> Result<DeviceCsr<T>> {
        let a = a.into();
        create_resident!(self, a.shape().0, |device| device.upload_matrix(a))
    }

    fn download_matrix<T: Scalar>(&self, a: &DeviceCsr<T>) -> Result<Csr<T>> {
        dispatch!(Target, self.resident_target(), |device| device.download_matrix(a.downcast()?))
    }

    fn multiply_matrices<T: Scalar>(
        &self,
        a: &DeviceCsr<T>,
        b: &DeviceCsr<T>,
        options: &SpgemmOptions,
    ) -> Result<DeviceCsr<T>> {
        dispatch!(Target, self.resident_target(), |device| {
            device.multiply_matrices::<T>(a.downcast()?, b.downcast()?, options).map(Into::into)
        })
    }

    fn transpose_matrix<T: Scalar>(&self, a: &DeviceCsr<T>) -> Result<DeviceCsr<T>> {
        dispatch!(Target, self.resident_target(), |device| {
            device.transpose_matrix::<T>(a.downcast()?).map(Into::into)
        })
    }

    fn plan_matrix<T: Scalar>(&self, a: &DeviceCsr<T>) -> Result<DevicePlan<T>> {
        dispatch!(Target, self.resident_target(), |device| {
            device.plan_matrix::<T>(a.downcast()?).map(Into::into)
        })
    }

    fn plan_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        format: Format,
    ) -> Result<DevicePlan<T>> {
        let a = a.into();
        create_resident!(self, a.shape().0, |device| device.plan_with(a, format))
    }

    fn plan_spgemm<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<DeviceSpgemmPlan<T>> {
        let a = a.into();
        create_resident!(self, a.shape().0, |device| device.plan_spgemm(a, b))
    }

    fn plan_transpose<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
    ) -> Result<DeviceTransposePlan<T>> {
        let a = a.into();
        create_resident!(self, a.shape().0, |device| device.plan_transpose(a))
    }

    fn plan_triple_product<'a, T: Scalar>(
        &self,
        r: impl Into<MatrixRef<'a, T>>,
        a: impl Into<MatrixRef<'a, T>>,
        p: impl Into<MatrixRef<'a, T>>,
    ) -> Result<TripleProductPlan<T>> {
        let a = a.into();
        let target = self.select_resident::<T>(a.shape().0);
        dispatch!(Target, target, |device| device.plan_triple_product(r, a, p))
    }
}

fn map_columns<'a, T, V: 'a, R>(
    block: &'a [DeviceVec<T>],
    convert: impl Fn(&'a V) -> R,
) -> Result<Vec<R>>
where
    DeviceVec<T>: Downcast<V>,
{
    block.iter().map(|column| column.downcast().map(&convert)).collect()
}
