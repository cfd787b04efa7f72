//! Reads and writes Matrix Market, SciPy's `.npz` and NumPy's `.npy`, and reads edge lists.
//! Compressed files and the SuiteSparse collection's archives are read directly. `docs/files.md`
//! has the details.
//!
//! ```
//! use segsparse::{Csr, io};
//!
//! let text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 4\n2 1 0.5\n";
//! let a: Csr<f64> = io::Reader::new(text.as_bytes())?.read_matrix()?;
//! assert_eq!(a.values(), [4.0, 0.5, 0.5]);
//! # Ok::<(), segsparse::Error>(())
//! ```

#[cfg(feature = "formats")]
mod archive;
mod atomic;
#[cfg(feature = "formats")]
mod buffer;
mod chunk_writer;
mod compression;
mod edges;
mod market;
#[cfg(feature = "formats")]
mod npy;
#[cfg(feature = "formats")]
mod npz;
mod options;
mod output_format;
mod overflow;
#[cfg(feature = "mpi")]
pub(crate) mod partition;
mod reader;
mod source;
#[cfg(feature = "formats")]
mod spy;
mod text;
mod triplets;
mod unsupported;
mod writer;

use std::path::Path;

pub use edges::Graph;
pub use market::{Field, Header, Layout};
#[cfg(feature = "mpi")]
pub(crate) use market::{Printer, RowBlock};
pub use options::ReadOptions;
pub use output_format::OutputKind;
pub use reader::{FileFormat, Reader};
pub use writer::Writer;

use crate::error::Result;
use crate::matrix::{Csr, MatrixRef};
use crate::scalar::Scalar;

/// Reads the matrix in a file. See [`Reader::read_matrix`].
///
/// # Errors
/// If the file cannot be read, is malformed or is too large. The error names the file and line.
pub fn read<T: Scalar>(path: impl AsRef<Path>) -> Result<Csr<T>> {
    Reader::open(path)?.read_matrix()
}

/// Reads the vector in a file. See [`Reader::read_vector`].
///
/// # Errors
/// As [`read`], and if the file has several rows and several columns.
pub fn read_vector<T: Scalar>(path: impl AsRef<Path>) -> Result<Vec<T>> {
    Reader::open(path)?.read_vector()
}

/// Writes a matrix to a file. See [`Writer::write_matrix`].
///
/// # Errors
/// If the file cannot be written. An existing file at `path` is then unchanged.
pub fn write<'a, T: Scalar>(path: impl AsRef<Path>, a: impl Into<MatrixRef<'a, T>>) -> Result<()> {
    Writer::new().write_matrix(path, a)
}

/// Writes a vector to a file. See [`Writer::write_vector`].
///
/// # Errors
/// As [`write()`].
pub fn write_vector<T: Scalar>(path: impl AsRef<Path>, vector: &[T]) -> Result<()> {
    Writer::new().write_vector(path, vector)
}

/// Writes the vertex ids of a [`Graph`] to a file. See [`Writer::write_ids`].
///
/// # Errors
/// As [`write()`].
pub fn write_ids(path: impl AsRef<Path>, ids: &[u64]) -> Result<()> {
    Writer::new().write_ids(path, ids)
}

/// Plots a matrix's sparsity pattern as a PNG image. See [`Writer::write_spy`].
///
/// # Errors
/// As [`write()`], and if the extension of `path` is not `.png`.
#[cfg(feature = "formats")]
pub fn write_spy<'a, T: Scalar>(
    path: impl AsRef<Path>,
    a: impl Into<MatrixRef<'a, T>>,
) -> Result<()> {
    Writer::new().write_spy(path, a)
}
