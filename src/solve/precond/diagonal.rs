//! The inverse of a matrix's diagonal, in O(rows · log(row length)).

use super::build_pivot_error;
use crate::cpu::Cpu;
use crate::error::Result;
use crate::matrix::CsrView;
use crate::scalar::Scalar;
use crate::solve::rows::try_map_rows;

/// How to treat a row with no nonzero entry, such as an isolated vertex in a graph Laplacian.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::solve) enum ZeroRows {
    Reject,
    /// Its inverse is zero, as in the pseudoinverse.
    Skip,
}

/// D⁻¹ for the diagonal D of the square matrix `a`.
pub(super) fn invert_diagonal<T: Scalar>(
    cpu: &Cpu,
    operation: &'static str,
    a: CsrView<'_, T>,
    zero_rows: ZeroRows,
) -> Result<Vec<T>> {
    let get_diagonal = |row: usize| a.get(row, row).unwrap_or(T::ZERO);
    let inverses = try_map_rows(cpu, a, |row, _, values| {
        let diagonal = get_diagonal(row);
        let is_skipped = diagonal == T::ZERO
            && zero_rows == ZeroRows::Skip
            && values.iter().all(|&value| value == T::ZERO);
        if is_skipped { T::ZERO } else { T::ONE.divide_robustly(diagonal) }
    })?;
    let is_finite = |(re, im): (f64, f64)| re.is_finite() && im.is_finite();
    match inverses.iter().position(|inverse| !is_finite(inverse.to_parts())) {
        Some(row) => Err(build_pivot_error(operation, row, get_diagonal(row))),
        None => Ok(inverses),
    }
}

/// −1 if the diagonal or its inverse belongs to a negative semidefinite matrix, and otherwise 1.
pub(in crate::solve) fn find_definite_sign<T: Scalar>(diagonal: &[T]) -> f64 {
    let first_nonzero = diagonal.iter().find(|&&value| value != T::ZERO);
    first_nonzero.map_or(1.0, |value| value.to_parts().0.signum())
}
