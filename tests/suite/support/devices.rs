//! The available devices: the CPU at each SIMD level, and the best GPU adapter.

use segsparse::{
    Backend, Cpu, Csr, Device, Element, Format, Operator, Plan, Result, Scalar, SimdLevel,
};

pub struct TestDevice {
    pub name: String,
    pub device: Device,
}

pub fn list_cpus() -> impl Iterator<Item = Cpu> {
    SimdLevel::available().into_iter().map(|level| Cpu::new().with_simd(level).unwrap())
}

/// The devices that can compute in `T`.
pub fn list_test_devices<T: Element>() -> Vec<TestDevice> {
    let devices = list_cpus().map(|cpu| (cpu.to_string(), Device::from(cpu)));
    #[cfg(feature = "gpu")]
    let devices = devices.chain(get_shared_gpu().map(|gpu| (gpu.to_string(), gpu.clone().into())));
    devices
        .filter(|(_, device)| device.supports::<T>())
        .map(|(name, device)| TestDevice { name: format!("{} on {name}", T::TYPE), device })
        .collect()
}

#[cfg(feature = "gpu")]
pub fn get_shared_gpu() -> Option<&'static segsparse::Gpu> {
    static GPU: std::sync::LazyLock<Option<segsparse::Gpu>> =
        std::sync::LazyLock::new(|| match segsparse::Gpu::new() {
            Ok(_) if std::env::var_os("SEGSPARSE_PLAIN_GPU").is_some() => {
                Some(open_gpu_with_limits(Default::default()))
            }
            Ok(gpu) => Some(gpu),
            Err(error) if std::env::var_os("SEGSPARSE_REQUIRE_GPU").is_some() => panic!("{error}"),
            Err(error) => {
                super::report_skipped(&format!("the GPU checks of every test, because {error}"));
                None
            }
        });
    GPU.as_ref()
}

/// A new device on the best adapter, with no optional feature and these limits.
#[cfg(feature = "gpu")]
pub fn open_gpu_with_limits(required_limits: segsparse::wgpu::Limits) -> segsparse::Gpu {
    open_gpu(Default::default(), required_limits)
}

#[cfg(feature = "gpu")]
pub fn open_gpu(
    required_features: segsparse::wgpu::Features,
    required_limits: segsparse::wgpu::Limits,
) -> segsparse::Gpu {
    let descriptor = segsparse::wgpu::DeviceDescriptor {
        required_features,
        required_limits,
        ..Default::default()
    };
    let (device, queue) =
        pollster::block_on(segsparse::Gpu::adapters()[0].request_device(&descriptor)).unwrap();
    segsparse::Gpu::from_device(device, queue)
}

/// The operands of `y = alpha·A·x + beta·y`, apart from A.
pub struct SpmvOperands<T> {
    pub alpha: T,
    pub x: Vec<T>,
    pub beta: T,
    pub y: Vec<T>,
}

impl TestDevice {
    /// Applies a plan of `a`, and again after each of `value_updates` has been set.
    pub fn run_planned_spmv<T: Scalar>(
        &self,
        a: &Csr<T>,
        format: Format,
        operands: &SpmvOperands<T>,
        value_updates: &[&[T]],
    ) -> Result<Vec<Vec<T>>> {
        let mut plan = self.device.plan_with(a, format)?;
        let x = self.device.upload(&operands.x)?;
        let mut results = Vec::new();
        for new_values in [None].into_iter().chain(value_updates.iter().map(Some)) {
            if let Some(new_values) = new_values {
                plan.set_values(new_values)?;
            }
            let mut y = self.device.upload(&operands.y)?;
            plan.apply(operands.alpha, &x, operands.beta, &mut y)?;
            results.push(self.device.download(&y)?);
        }
        Ok(results)
    }
}

/// Evaluates `$body` with `$device` bound to each `Cpu`, and to the `Gpu` if it supports the type.
#[macro_export]
macro_rules! on_each_backend {
    ($scalar:ty, |$device:ident| $body:expr) => {{
        for $device in &$crate::support::devices::list_cpus().collect::<Vec<_>>() {
            $body;
        }
        #[cfg(feature = "gpu")]
        if let Some($device) =
            $crate::support::devices::get_shared_gpu().filter(|gpu| gpu.supports::<$scalar>())
        {
            $body;
        }
    }};
}
