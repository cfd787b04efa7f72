//! The integration tests, as one program so that the library is linked once.

mod algebra;
#[cfg(feature = "cli")]
mod cli;
mod composition;
mod conformance;
#[cfg(feature = "cli")]
mod corpus;
mod differential;
mod files;
mod gallery;
#[cfg(feature = "gpu")]
mod gpu;
mod matrices;
mod solvers;
mod support;
mod threads;
