//! SpMV on one rank's device, for vectors that stay in host memory, where MPI reads them. The CPU
//! works on the slices directly. A GPU uploads and downloads them in each product.

use crate::backend::Backend;
use crate::cpu::CpuPlan;
use crate::device::Device;
use crate::error::Result;
use crate::matrix::Csr;
use crate::scalar::Scalar;
#[cfg(feature = "gpu")]
use crate::{
    backend::Operator,
    gpu::{Gpu, GpuPlan, GpuVec},
};

pub(super) enum LocalPlan<T: Scalar> {
    Cpu(CpuPlan<T>),
    #[cfg(feature = "gpu")]
    Gpu {
        gpu: Gpu,
        plan: GpuPlan<T>,
        gpu_x: GpuVec<T>,
        gpu_y: GpuVec<T>,
    },
}

impl<T: Scalar> LocalPlan<T> {
    /// `Device::auto` selects the CPU, because the transfers would cost more than the product.
    pub(super) fn new(device: &Device, a: &Csr<T>) -> Result<Self> {
        let cpu = device.select_streaming_cpu();
        #[cfg(feature = "gpu")]
        if let (None, Some(gpu)) = (cpu, device.as_gpu()) {
            return Ok(Self::Gpu {
                gpu: gpu.clone(),
                plan: gpu.plan(a)?,
                gpu_x: gpu.zeros(a.cols())?,
                gpu_y: gpu.zeros(a.rows())?,
            });
        }
        cpu.expect("a device that is not a GPU has a CPU").plan(a).map(Self::Cpu)
    }

    /// `y = alpha·A·x + beta·y`.
    pub(super) fn apply(&mut self, alpha: T, x: &[T], beta: T, y: &mut [T]) -> Result<()> {
        match self {
            Self::Cpu(plan) => plan.apply_slices(alpha, x, beta, y),
            #[cfg(feature = "gpu")]
            Self::Gpu { gpu, plan, gpu_x, gpu_y } => {
                gpu.overwrite(gpu_x, x)?;
                if beta != T::ZERO {
                    gpu.overwrite(gpu_y, y)?;
                }
                plan.apply(alpha, gpu_x, beta, gpu_y)?;
                gpu.read_into(gpu_y, y)
            }
        }
    }
}
