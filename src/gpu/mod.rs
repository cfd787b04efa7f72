//! The GPU device: WGSL compute shaders through wgpu. The shaders are in `shaders/`.
//!
//! Each kernel's module adds its dispatches to a program of the `runtime`. `backend` implements the
//! device traits on those.

mod backend;
mod host_products;
mod matrix;
mod multigrid;
mod panel;
mod primitives;
mod reuse;
mod runtime;
mod spgemm;
mod spmm;
mod spmv;
mod transpose;
mod vector;

pub use matrix::{GpuCsr, GpuPatternPanel};
pub use reuse::{GpuSpgemmPlan, GpuTransposePlan};
pub use runtime::{Gpu, GpuCounters, GpuProgram, GpuStage, GpuVec};
pub use spmv::GpuPlan;
pub(crate) use vector::GpuExecutor;

/// The best adapter, or `None` if there is none and the tests may go without.
#[cfg(test)]
pub(crate) fn open_for_unit_tests() -> Option<Gpu> {
    let gpu = Gpu::new().ok();
    assert!(gpu.is_some() || std::env::var_os("SEGSPARSE_REQUIRE_GPU").is_none(), "no GPU adapter");
    if gpu.is_none() {
        std::io::Write::write_all(
            &mut std::io::stderr(),
            b"skipped: a test that needs a GPU adapter\n",
        )
        .unwrap();
    }
    gpu
}
