//! Checks of a solve's arguments, made once before the first attempt.

use super::SolveOptions;
use crate::error::{Error, Result, check_length};
use crate::scalar::Scalar;
use crate::solve::amg::check_near_null_space;

/// Fails unless `b`, `x` and the near null space are finite and suit a matrix of `local_shape`.
/// `first_indices` are the global indices of `b[0]` and `x[0]`, for the messages.
pub(crate) fn check_vectors<T: Scalar>(
    local_shape: (usize, usize),
    first_indices: (u64, u64),
    b: &[T],
    x: &[T],
    options: &SolveOptions<T>,
) -> Result<()> {
    check_length("b (one value per row)", b.len(), local_shape.0)?;
    check_length("x (one value per column)", x.len(), local_shape.1)?;
    check_finite_vector("b", b, first_indices.0)?;
    check_finite_vector("x", x, first_indices.1)?;
    check_near_null_space(&options.near_null_space, local_shape.1)
}

fn check_finite_vector<T: Scalar>(name: &str, vector: &[T], first_row: u64) -> Result<()> {
    match (first_row..).zip(vector).find(|(_, value)| !value.magnitude().is_finite()) {
        Some((row, value)) => {
            Err(Error::InvalidArgument(format!("{name} holds {value} in row {row}")))
        }
        None => Ok(()),
    }
}

/// Fails at the first `(row, column, value)` whose value is not finite.
pub(crate) fn check_finite_entries<T: Scalar>(
    mut entries: impl Iterator<Item = (u64, u64, T)>,
) -> Result<()> {
    match entries.find(|(_, _, value)| !value.magnitude().is_finite()) {
        Some((row, col, value)) => Err(Error::InvalidArgument(format!(
            "the matrix holds {value} at row {row}, column {col}"
        ))),
        None => Ok(()),
    }
}
