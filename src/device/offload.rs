//! When [`Device::auto`] sends work to a GPU, and how it recovers if that fails.

use std::sync::Mutex;

use super::{Device, Target, cost};
use crate::backend::{Kernels, SpgemmOptions};
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::host::lock;
use crate::matrix::{Csr, MatrixRef};
use crate::scalar::{Element, Scalar};

/// A GPU is taken only if it is predicted to save this many seconds beyond the time to open it. The
/// choice never depends on whether it is open, so that a call gives the same bits every time.
const MIN_SAVING_SECONDS: f64 = 0.1;

/// Resident data goes to a GPU from this many rows on. A solve of that size takes the CPU longer
/// than opening a GPU does.
const MIN_RESIDENT_ROWS: usize = 1 << 20;

static SHARED_GPU: GpuSlot = GpuSlot { gpu: Mutex::new(None), open: Gpu::open_discrete };

/// A GPU that is opened on first use, and again after a failure.
struct GpuSlot {
    /// The inner option is `None` if the machine has no such GPU.
    gpu: Mutex<Option<Option<Gpu>>>,
    open: fn() -> Result<Option<Gpu>>,
}

impl GpuSlot {
    /// The product and its GPU, or the reason to use the CPU.
    fn multiply<T: Scalar>(
        &self,
        a: MatrixRef<'_, T>,
        b: MatrixRef<'_, T>,
        options: &SpgemmOptions,
    ) -> Result<(Result<Csr<T>>, Gpu), &'static str> {
        let gpu = self.get_for_type::<T>()?;
        match gpu.spgemm_with(a, b, options) {
            Err(error @ (Error::Gpu(_) | Error::GpuLimit { .. })) => {
                log::warn!("computing on the CPU, because {error}");
                if matches!(error, Error::Gpu(_)) {
                    // The device may be lost, and dropping it frees all its memory.
                    *lock(&self.gpu) = None;
                }
                Err("the GPU failed or ran out of memory")
            }
            result => Ok((result, gpu)),
        }
    }

    fn get_for_type<T: Element>(&self) -> Result<Gpu, &'static str> {
        Some(self.get_or_open()?).filter(Gpu::supports::<T>).ok_or("the GPU lacks the scalar type")
    }

    fn get_or_open(&self) -> Result<Gpu, &'static str> {
        let gpu = match &mut *lock(&self.gpu) {
            Some(gpu) => gpu.clone(),
            empty => empty.insert((self.open)().map_err(|_| "the GPU failed to open")?).clone(),
        };
        gpu.ok_or("there is no discrete GPU")
    }
}

/// The GPU for vectors of `len` values of `T`, or the reason to use the CPU.
pub(super) fn find_resident_gpu<T: Element>(len: usize) -> Result<Gpu, &'static str> {
    if len < MIN_RESIDENT_ROWS {
        return Err("the data is too small to repay opening a GPU");
    }
    let gpu = SHARED_GPU.get_for_type::<T>()?;
    (len <= gpu.capacity::<T>()).then_some(gpu).ok_or("a vector is larger than a storage binding")
}

impl Device {
    pub(super) fn multiply_on_faster_device<T: Scalar>(
        &self,
        cpu: &Cpu,
        a: MatrixRef<'_, T>,
        b: MatrixRef<'_, T>,
        options: &SpgemmOptions,
    ) -> Result<Csr<T>> {
        let min_saving = cost::OPEN_SECONDS + MIN_SAVING_SECONDS;
        // The count if the rows of B are alike, which keeps the choice free for small products.
        let typical_products = a.nnz() as f64 * b.nnz() as f64 / b.shape().0.max(1) as f64;
        let mut converted_a = None;
        let mut converted_b = None;
        let mut a = a;
        let mut b = b;
        let mut reason = "the CPU is predicted to be faster, transfers included";
        if options.mask_pattern().is_some() {
            reason = "the CPU skips most products under a mask";
        } else if cost::bound_saving(typical_products, cpu.threads()) > min_saving {
            options.product_shape(a.shape(), b.shape())?;
            let a_rows = cpu.as_csr(a, &mut converted_a)?;
            let b_rows = cpu.as_csr(b, &mut converted_b)?;
            (a, b) = (a_rows.into(), b_rows.into());
            let product_count = cpu.spgemm_products(a, b)?;
            if cost::predict_saving(a_rows, b_rows, options, product_count, cpu.threads())
                > min_saving
            {
                match SHARED_GPU.multiply(a, b, options) {
                    Ok((result, gpu)) => {
                        self.record_selection(
                            &Target::Gpu(gpu),
                            "the GPU is predicted to be faster, transfers included",
                        );
                        return result;
                    }
                    Err(failure) => reason = failure,
                }
            }
        }
        self.select_default(reason);
        cpu.spgemm_with(a, b, options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gallery;

    #[test]
    fn gpu_is_opened_again_after_a_failure() {
        let Some(_) = crate::gpu::open_for_unit_tests() else { return };
        let slot = GpuSlot { gpu: Mutex::new(None), open: || Gpu::new().map(Some) };
        let a = gallery::poisson2d::<f32>(9).unwrap();
        let multiply = || {
            let (product, gpu) = slot.multiply((&a).into(), (&a).into(), &SpgemmOptions::new())?;
            assert_eq!(product.unwrap(), &a * &a);
            Ok(gpu)
        };
        multiply().unwrap().device().destroy();
        assert_eq!(multiply().map(drop), Err("the GPU failed or ran out of memory"));
        multiply().unwrap();
    }
}
