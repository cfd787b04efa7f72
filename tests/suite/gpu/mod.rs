//! GPU-specific behaviour: limits, counters, recorded programs, and the caller's wgpu resources.

mod counters;
mod embedding;
mod kernels;
mod limits;
mod recorded;

use segsparse::{Gpu, wgpu};

use crate::support::devices;

fn open_gpu_with_default_limits() -> Option<Gpu> {
    devices::get_shared_gpu().map(|_| devices::open_gpu_with_limits(wgpu::Limits::default()))
}

/// 16,384 values per binding, and 19 workgroups per dimension.
fn open_gpu_with_small_limits() -> Option<Gpu> {
    let limits = wgpu::Limits {
        max_storage_buffer_binding_size: 1 << 16,
        max_compute_workgroups_per_dimension: 19,
        ..Default::default()
    };
    devices::get_shared_gpu().map(|_| devices::open_gpu_with_limits(limits))
}

/// A device that no other test uses, with the features and limits of the shared one.
fn open_private_gpu() -> Option<Gpu> {
    let shared = devices::get_shared_gpu()?.device();
    Some(devices::open_gpu(shared.features(), shared.limits()))
}
