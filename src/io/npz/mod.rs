//! SciPy's `.npz`: a zip archive with one NumPy array for each component of a sparse matrix.

mod read;
mod write;

pub(super) use read::NpzReader;
pub(super) use write::{write_matrix, write_vector};

pub(super) fn is_zip(prefix: &[u8]) -> bool {
    prefix.starts_with(b"PK\x03\x04")
}
