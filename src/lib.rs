//! Sparse matrices whose SpMV, SpGEMM and transposition run on scan, segmented sum and segmented
//! merge: as rayon + SIMD code, and as portable GPU shaders.
//!
//! ```
//! use segsparse::{Backend, Cpu, Csr, Device, Kernels, Operator};
//!
//! let a: Csr<f64> = segsparse::io::read("matrices/poisson.mtx")?;
//! let y = a.mul_vec(&vec![1.0; a.cols()])?; // one call, on the CPU
//! let square = Device::auto().spgemm(&a, &a)?; // on a GPU if that pays, else on the CPU
//!
//! let device = Cpu::new(); // the same lines work with Gpu::new()? or Device::auto()
//! let plan = device.plan(&square)?;
//! let x = device.upload(&y)?;
//! let mut z = device.zeros(a.rows())?;
//! plan.apply(1.0, &x, 0.0, &mut z)?; // the data stays on the device
//! # Ok::<(), segsparse::Error>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | make a matrix | [`Csr`], [`Coo`], [`Csr5`], [`io`], [`gallery`] |
//! | compute on host data | [`Kernels`], on a [`Cpu`], a `Gpu` or a [`Device`] |
//! | repeat a product, or write a Krylov method | [`Backend`], [`Operator`], [`Plan`] |
//! | add, select, reorder and assemble | the methods of [`Csr`], [`AssemblyPlan`], [`Dirichlet`] |
//! | solve | [`Csr::solve`], [`solve`] |
//! | cancel a call, or handle its error | [`CancellationToken`], [`ErrorKind`] |
//! | spread over machines | `dist`, with the feature `mpi` |
//! | bound memory | [`memory`], [`SpgemmOptions::memory_budget`] |

#![warn(missing_debug_implementations)]

#[macro_use]
mod algebra;
mod backend;
mod cpu;
mod device;
#[cfg(feature = "mpi")]
pub mod dist;
mod error;
pub mod gallery;
#[cfg(feature = "gpu")]
mod gpu;
mod host;
mod interop;
pub mod io;
mod matrix;
mod precompiled;
mod scalar;
pub mod solve;

pub use algebra::{AssemblyPlan, Dirichlet, Structure};
pub use backend::{
    Axpby, Backend, Format, Kernels, Operator, Plan, Runs, Scan, SolverSpace, SpgemmOptions,
    SpgemmPlan, Strategy, TransposePlan, TripleProductPlan, VectorSpace,
};
pub use cpu::{Cpu, CpuPlan, CpuSpgemmPlan, CpuTransposePlan, SimdLevel, SpgemmStats};
pub use device::{
    Device, DeviceCsr, DevicePlan, DeviceSelection, DeviceSpgemmPlan, DeviceTransposePlan,
    DeviceVec,
};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "gpu")]
pub use gpu::{
    Gpu, GpuCounters, GpuCsr, GpuPatternPanel, GpuPlan, GpuProgram, GpuSpgemmPlan, GpuStage,
    GpuTransposePlan, GpuVec,
};
pub use host::progress::Progress;
pub use host::{CancellationToken, memory};
pub use matrix::{
    Coo, Csr, Csr5, CsrView, CsrView32, Duplicates, MAX_DIMENSION, MatrixRef, Permutation,
    SparsityPattern, Symmetry,
};
pub use num_complex::{Complex32, Complex64};
pub use scalar::{Element, ElementType, Norm, Scalar, Value};
/// The version of wgpu that [`Gpu`] is built on.
#[cfg(feature = "gpu")]
pub use wgpu;

/// The manual's examples are tests too.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/toolkit.md")]
#[doc = include_str!("../docs/solvers.md")]
#[cfg_attr(feature = "formats", doc = include_str!("../docs/files.md"))]
#[cfg_attr(feature = "gpu", doc = include_str!("../docs/gpu.md"))]
#[cfg_attr(feature = "mpi", doc = include_str!("../docs/distributed.md"))]
mod manual {}
