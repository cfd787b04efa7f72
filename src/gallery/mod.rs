//! Test matrices of any size, with the structure of common applications.
//!
//! Each has the same bits on every machine and in every run. A generator fails only if its matrix
//! would be too large: a dimension of 2³¹ or more, or above the [memory limit](crate::memory).

mod elasticity;
mod grid;
mod mesh;
mod random;
mod rows;
mod stencil;

pub use elasticity::elasticity;
pub use mesh::mesh;
pub use random::{rmat, uniform};
pub use stencil::{arrow, checkerboard, poisson2d, poisson3d, stencil27};

use crate::error::{Error, Result};
use crate::matrix::Csr;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// The syntax of each name that [`by_name`] accepts.
pub const NAMES: &str = "poisson2d:N, poisson3d:N, stencil27:N, elasticity:N, mesh:N[:SEED], \
    rmat:SCALE[:PER_ROW[:SEED]], uniform:N[:PER_ROW[:SEED]], arrow:N, checkerboard:N";

const DEFAULT_ENTRIES_PER_ROW: usize = 8;

/// Generates the matrix that `name` specifies: a function of this module and its arguments, as in
/// `poisson3d:100`. `PER_ROW` defaults to 8 and `SEED` to 0. [`NAMES`] has the syntax.
///
/// # Errors
/// If `name` does not have that syntax, or the matrix would be too large.
pub fn by_name<T: Scalar>(name: &str) -> Result<Csr<T>> {
    precompiled!(generate_by_name::<T>(name))
}

fn generate_by_name<T: Scalar>(name: &str) -> Result<Csr<T>> {
    let create_error = || {
        Error::InvalidArgument(format!("unknown gallery matrix {name:?}: expected one of {NAMES}"))
    };
    let mut tokens = name.split(':');
    let generator_name = tokens.next().unwrap_or_default();
    let arguments: Vec<usize> =
        tokens.map(str::parse).collect::<Result<_, _>>().map_err(|_| create_error())?;
    let per_row = arguments.get(1).copied().unwrap_or(DEFAULT_ENTRIES_PER_ROW);
    let get_seed = |index: usize| arguments.get(index).map_or(0, |&seed| seed as u64);
    match (generator_name, &arguments[..]) {
        ("poisson2d", &[n]) => poisson2d(n),
        ("poisson3d", &[n]) => poisson3d(n),
        ("stencil27", &[n]) => stencil27(n),
        ("elasticity", &[n]) => elasticity(n),
        ("checkerboard", &[n]) => checkerboard(n),
        ("arrow", &[n]) => arrow(n),
        ("mesh", &[n] | &[n, _]) => mesh(n, get_seed(1)),
        ("rmat", &[scale, ..]) if arguments.len() <= 3 => rmat(scale, per_row, get_seed(2)),
        ("uniform", &[n, ..]) if arguments.len() <= 3 => uniform(n, n, per_row, get_seed(2)),
        _ => Err(create_error()),
    }
}
