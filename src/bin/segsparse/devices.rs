//! Lists the devices, and opens the one that `--device` names.

use segsparse::{Cpu, Device, Result};

use crate::report::Report;
use crate::values::DeviceArg;

/// `gpu_index` selects among equivalent GPUs.
pub fn open_device(device_arg: DeviceArg, gpu_index: usize) -> Result<Device> {
    match device_arg {
        DeviceArg::Auto => Ok(Device::auto()),
        DeviceArg::Cpu => Ok(Cpu::new().into()),
        DeviceArg::Gpu => open_gpu(gpu_index),
    }
}

pub fn list_devices() -> Report {
    let cpu = Cpu::new();
    let cpu = Report::default().with("simd", cpu.simd().to_string()).with("threads", cpu.threads());
    Report::default().with("cpu", cpu).with("gpus", describe_adapters())
}

#[cfg(feature = "gpu")]
fn open_gpu(index: usize) -> Result<Device> {
    let gpu = segsparse::Gpu::open_nth(index)?;
    if gpu.is_software() {
        crate::report::print_diagnostic(format_args!(
            "note: {} is a software adapter, so its times are not representative of a GPU",
            gpu.info().name
        ));
    }
    Ok(gpu.into())
}

/// In order of preference: `--device gpu` opens the first.
#[cfg(feature = "gpu")]
fn describe_adapters() -> Vec<Report> {
    use segsparse::wgpu::{Adapter, DeviceType, Features};
    let describe_adapter = |adapter: &Adapter| {
        let info = adapter.get_info();
        Report::default()
            .with("name", info.name)
            .with("backend", format!("{:?}", info.backend))
            .with("software", info.device_type == DeviceType::Cpu)
            .with("f64", adapter.features().contains(Features::SHADER_F64))
            .with("max_binding_bytes", adapter.limits().max_storage_buffer_binding_size)
    };
    segsparse::Gpu::adapters().iter().map(describe_adapter).collect()
}

#[cfg(not(feature = "gpu"))]
fn open_gpu(_index: usize) -> Result<Device> {
    Err(segsparse::Error::NoGpu("this build has no GPU support".into()))
}

#[cfg(not(feature = "gpu"))]
fn describe_adapters() -> Vec<Report> {
    Vec::new()
}
