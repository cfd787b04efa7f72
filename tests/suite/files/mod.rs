//! Reading and writing each file format through the library.

#[cfg(feature = "formats")]
mod archives;
mod edges;
mod market;
mod market_errors;
#[cfg(feature = "formats")]
pub mod npz;
mod output_files;
mod writing;

use segsparse::io::Reader;
use segsparse::{Csr, Result, Scalar};

/// One file name for each output format of this build.
const OUTPUT_NAMES: &[&str] = if cfg!(feature = "formats") {
    &["a.mtx", "a.mtx.gz", "a.mtx.bz2", "a.MTX.ZST", "a.npz"]
} else {
    &["a.mtx", "a.mtx.gz"]
};

fn parse_matrix<T: Scalar>(bytes: impl AsRef<[u8]>) -> Result<Csr<T>> {
    Reader::new(bytes.as_ref())?.read_matrix()
}

fn parse_vector<T: Scalar>(bytes: impl AsRef<[u8]>) -> Result<Vec<T>> {
    Reader::new(bytes.as_ref())?.read_vector()
}

/// A Matrix Market file whose banner ends in `qualifiers`.
pub fn format_mtx(qualifiers: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix {qualifiers}\n{body}")
}
