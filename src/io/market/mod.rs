//! The Matrix Market format.

pub(super) mod body;
mod header;
mod printer;

pub use header::{Field, Header, Layout};
pub(crate) use printer::Printer;
#[cfg(feature = "mpi")]
pub(crate) use printer::RowBlock;
