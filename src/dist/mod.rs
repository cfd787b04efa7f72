//! Matrices that are distributed over MPI ranks. `docs/distributed.md` is the guide.
//!
//! Every rank must make each *collective* call, in the same order. If such a call fails on one
//! rank, all ranks return the same [`Error::OnRank`](crate::Error::OnRank), which keeps the
//! [kind](crate::Error::kind) of the cause.
//!
//! A distributed vector is a `Vec` on each rank that holds the local part. A call that takes no
//! device computes on the [installed](crate::Cpu::install) `Cpu`.
//!
//! ```no_run
//! use segsparse::dist::{DistCsr, Ranks};
//! use segsparse::{Device, solve::SolveOptions};
//!
//! Ranks::with_world(|ranks| {
//!     let a = DistCsr::<f64>::read(ranks, "matrices/poisson.mtx")?;
//!     let (rows, cols) = a.own_shape();
//!     let mut x = vec![0.0; cols];
//!     let solution = a.solve(&Device::auto(), &vec![1.0; rows], &mut x, &SolveOptions::new())?;
//!     assert!(solution.best.report.converged());
//!     ranks.write_vector("x.mtx", &x)
//! })?;
//! # Ok::<(), segsparse::Error>(())
//! ```

mod all_to_all;
mod assembly;
mod collectives;
mod column_map;
mod executor;
mod halo;
mod local_plan;
mod matrix;
mod model;
mod partition;
mod plan;
mod point_to_point;
mod ranks;
mod read;
mod reduce_scatter;
mod solve;
mod spgemm;
mod spmv;
mod write;

pub use matrix::DistCsr;
pub use model::LogGp;
/// The version of the `mpi` crate that [`Ranks`] is built on.
pub use mpi;
pub use partition::Partition;
pub use plan::{DistPlan, Split};
pub use point_to_point::CommunicationStats;
pub use ranks::Ranks;
pub use reduce_scatter::{ReduceScatter, Schedule};
