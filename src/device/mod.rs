//! One handle for either device, which can also choose between them.

/// Evaluates `$call` with `$inner` bound to the content of a `Cpu` or `Gpu` variant of `$enum`.
macro_rules! dispatch {
    ($enum:ident, $value:expr, |$inner:ident| $call:expr) => {
        match $value {
            $enum::Cpu($inner) => $call,
            #[cfg(feature = "gpu")]
            $enum::Gpu($inner) => $call,
        }
    };
}

mod backend;
#[cfg(feature = "gpu")]
mod cost;
mod executor;
#[cfg(feature = "gpu")]
mod offload;
mod resident;

use std::any::Any;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, OnceLock};

pub use resident::{DeviceCsr, DevicePlan, DeviceSpgemmPlan, DeviceTransposePlan, DeviceVec};

use crate::backend::VectorSpace;
use crate::cpu::Cpu;
#[cfg(feature = "gpu")]
use crate::gpu::Gpu;
use crate::host::lock;
use crate::scalar::Element;

/// A device chosen at run time: by name with `From`, or by the work with [`Device::auto`].
///
/// It goes wherever a [`Cpu`] or a `Gpu` does. A device that was named is used, or the call fails.
///
/// ```
/// use segsparse::{Backend, Device, Kernels, Operator, gallery};
///
/// let device = Device::auto();
/// let a = gallery::poisson2d::<f64>(10)?;
/// assert_eq!(device.spgemm(&a, &a)?.nnz(), 1104);
/// assert!(!device.last_choice().unwrap().is_gpu());
///
/// let mut y = device.zeros(100)?;
/// device.plan(&a)?.apply(1.0, &device.upload(&[1.0; 100])?, 0.0, &mut y)?;
/// assert_eq!(device.dot(&y, &y)?, 48.0);
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Device(Arc<DeviceState>);

#[derive(Debug)]
struct DeviceState {
    /// The device that was named, or with `is_auto` the CPU.
    default: Target,
    is_auto: bool,
    /// With `is_auto`, where the first vector or matrix went, and so all later ones.
    resident: OnceLock<DeviceSelection>,
    last_selection: Mutex<Option<DeviceSelection>>,
}

#[derive(Clone, Debug)]
enum Target {
    Cpu(Cpu),
    #[cfg(feature = "gpu")]
    Gpu(Gpu),
}

/// Where a call ran, and why. It displays as, for example, `cpu (AVX2, 8 threads)`.
#[derive(Clone, Debug)]
pub struct DeviceSelection {
    target: Target,
    reason: &'static str,
}

impl DeviceSelection {
    /// Whether the call ran on a GPU adapter.
    pub fn is_gpu(&self) -> bool {
        !matches!(self.target, Target::Cpu(_))
    }

    /// Why it ran there.
    pub fn reason(&self) -> &'static str {
        self.reason
    }
}

impl Display for DeviceSelection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Cpu(cpu) => write!(f, "cpu ({cpu})"),
            #[cfg(feature = "gpu")]
            Target::Gpu(gpu) => write!(f, "gpu ({gpu})"),
        }
    }
}

impl Device {
    /// Uses a discrete GPU where one has the scalar type and the work repays the transfer, and
    /// otherwise the CPU. No GPU is opened until a call needs one.
    ///
    /// [`Kernels`](crate::Kernels) calls choose one by one. If the GPU fails, that call runs on the
    /// CPU and a later one opens the GPU again. [`Backend`](crate::Backend) calls choose once, by
    /// the size of the first vector or matrix, for this handle and its clones.
    ///
    /// The choice weighs the CPU's thread count, and the two devices round differently. Name the
    /// device where bits must not depend on the thread count.
    pub fn auto() -> Self {
        Self::auto_with(Cpu::new())
    }

    /// [`auto`](Self::auto), with `cpu` for the work that stays on the CPU.
    pub fn auto_with(cpu: Cpu) -> Self {
        Self::new(Target::Cpu(cpu), true)
    }

    fn new(default: Target, is_auto: bool) -> Self {
        let resident = OnceLock::new();
        Self(Arc::new(DeviceState { default, is_auto, resident, last_selection: Mutex::default() }))
    }

    /// Where the latest call on this handle or its clones ran, and why.
    pub fn last_choice(&self) -> Option<DeviceSelection> {
        lock(&self.0.last_selection).clone()
    }

    /// Whether it can compute in `T`. Only a named GPU may lack a type.
    pub fn supports<T: Element>(&self) -> bool {
        match &self.0.default {
            Target::Cpu(_) => true,
            #[cfg(feature = "gpu")]
            Target::Gpu(gpu) => gpu.supports::<T>(),
        }
    }

    /// The GPU that holds its vectors and matrices, if one does.
    #[cfg(feature = "gpu")]
    pub fn as_gpu(&self) -> Option<&Gpu> {
        match self.resident_target() {
            Target::Gpu(gpu) => Some(gpu),
            Target::Cpu(_) => None,
        }
    }

    /// The CPU that the caller gave, unless a GPU was named.
    fn host_cpu(&self) -> Option<&Cpu> {
        match &self.0.default {
            Target::Cpu(cpu) => Some(cpu),
            #[cfg(feature = "gpu")]
            Target::Gpu(_) => None,
        }
    }

    fn record_selection(&self, target: &Target, reason: &'static str) {
        *lock(&self.0.last_selection) = Some(DeviceSelection { target: target.clone(), reason });
    }

    /// The named device, or else the CPU for `auto_reason`.
    fn select_default(&self, auto_reason: &'static str) -> &Target {
        let reason = if self.0.is_auto { auto_reason } else { "it was requested by name" };
        self.record_selection(&self.0.default, reason);
        &self.0.default
    }

    /// The CPU for a solve with host data, or `None` if a GPU was named.
    pub(crate) fn select_solver_cpu(&self) -> Option<&Cpu> {
        self.select_default("only the CPU has every preconditioner");
        self.host_cpu()
    }

    /// The device for a call that does a constant amount of work per value of its host data.
    fn select_for_streaming(&self) -> &Target {
        self.select_default("sending the data to a GPU would take longer than the work")
    }

    /// The CPU for products with vectors that stay on the host, or `None` if a GPU was named.
    #[cfg(feature = "mpi")]
    pub(crate) fn select_streaming_cpu(&self) -> Option<&Cpu> {
        self.select_for_streaming();
        self.host_cpu()
    }

    /// The device that holds the vectors and matrices.
    fn resident_target(&self) -> &Target {
        self.0.resident.get().map_or(&self.0.default, |selection| &selection.target)
    }

    /// The device for a new vector or matrix of `len` rows. The first one fixes it.
    fn select_resident<T: Element>(&self, len: usize) -> &Target {
        let selection = self.0.resident.get_or_init(|| self.choose_resident::<T>(len));
        self.record_selection(&selection.target, selection.reason);
        &selection.target
    }

    #[cfg_attr(
        not(feature = "gpu"),
        expect(unused_variables, clippy::extra_unused_type_parameters)
    )]
    fn choose_resident<T: Element>(&self, len: usize) -> DeviceSelection {
        let reason = match self.0.is_auto {
            false => "it was requested by name",
            #[cfg(feature = "gpu")]
            true => match offload::find_resident_gpu::<T>(len) {
                Ok(gpu) => {
                    let reason = "the data is large enough to fill a GPU";
                    return DeviceSelection { target: Target::Gpu(gpu), reason };
                }
                Err(reason) => reason,
            },
            #[cfg(not(feature = "gpu"))]
            true => "this build has no GPU support",
        };
        DeviceSelection { target: self.0.default.clone(), reason }
    }
}

impl From<Cpu> for Device {
    fn from(cpu: Cpu) -> Self {
        Self::new(Target::Cpu(cpu), false)
    }
}

#[cfg(feature = "gpu")]
impl From<Gpu> for Device {
    fn from(gpu: Gpu) -> Self {
        Self::new(Target::Gpu(gpu), false)
    }
}

/// A handle to the same device, for code that is generic over devices.
impl<D: VectorSpace> From<&D> for Device {
    fn from(device: &D) -> Self {
        let device: &dyn Any = device;
        #[cfg(feature = "gpu")]
        if let Some(gpu) = device.downcast_ref::<Gpu>() {
            return gpu.clone().into();
        }
        match device.downcast_ref::<Cpu>() {
            Some(cpu) => cpu.clone().into(),
            None => device.downcast_ref::<Self>().expect("VectorSpace is sealed").clone(),
        }
    }
}
