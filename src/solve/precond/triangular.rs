//! Sparse triangular solves, by substitution on one thread, in O(rows + entries).

use super::diagonal::{ZeroRows, invert_diagonal};
use crate::cpu::Cpu;
use crate::error::{Result, check_length};
use crate::matrix::{Csr, CsrView};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl<T: Scalar> Csr<T> {
    /// Overwrites `b` with the solution for this matrix's lower triangle. The rest is ignored.
    ///
    /// # Errors
    /// If the matrix is not square, `b` has the wrong length, or the diagonal has a zero.
    pub fn solve_lower_triangular(&self, b: &mut [T]) -> Result<()> {
        self.view().solve_lower_triangular(b)
    }

    /// Overwrites `b` with the solution for this matrix's upper triangle. The rest is ignored.
    ///
    /// # Errors
    /// As [`solve_lower_triangular`](Self::solve_lower_triangular).
    pub fn solve_upper_triangular(&self, b: &mut [T]) -> Result<()> {
        self.view().solve_upper_triangular(b)
    }
}

impl<T: Scalar> CsrView<'_, T> {
    /// See [`Csr::solve_lower_triangular`].
    ///
    /// # Errors
    /// As that.
    pub fn solve_lower_triangular(self, b: &mut [T]) -> Result<()> {
        precompiled!(substitute_forward::<T>(self, b))
    }

    /// See [`Csr::solve_upper_triangular`].
    ///
    /// # Errors
    /// As that.
    pub fn solve_upper_triangular(self, b: &mut [T]) -> Result<()> {
        precompiled!(substitute_backward::<T>(self, b))
    }
}

fn substitute_forward<T: Scalar>(a: CsrView<'_, T>, x: &mut [T]) -> Result<()> {
    for (row, inverse) in invert_checked_diagonal(a, x)?.into_iter().enumerate() {
        let (columns, values) = a.row(row);
        let end = columns.iter().take_while(|&&col| (col as usize) < row).count();
        x[row] = subtract_row_product(x[row], (&columns[..end], &values[..end]), x) * inverse;
    }
    Ok(())
}

fn substitute_backward<T: Scalar>(a: CsrView<'_, T>, x: &mut [T]) -> Result<()> {
    for (row, inverse) in invert_checked_diagonal(a, x)?.into_iter().enumerate().rev() {
        let (columns, values) = a.row(row);
        let start = columns.iter().take_while(|&&col| col as usize <= row).count();
        x[row] = subtract_row_product(x[row], (&columns[start..], &values[start..]), x) * inverse;
    }
    Ok(())
}

/// Checks the shapes of `a` and `b`, and returns D⁻¹.
fn invert_checked_diagonal<T: Scalar>(a: CsrView<'_, T>, b: &[T]) -> Result<Vec<T>> {
    a.check_square("a triangular matrix")?;
    check_length("b (one value per row)", b.len(), a.rows())?;
    invert_diagonal(&Cpu::new(), "a triangular solve", a, ZeroRows::Reject)
}

/// `minuend − Σ values[k]·x[columns[k]]`.
#[inline]
pub(super) fn subtract_row_product<T: Scalar>(
    minuend: T,
    (columns, values): (&[u32], &[T]),
    x: &[T],
) -> T {
    columns.iter().zip(values).fold(minuend, |sum, (&col, &value)| sum - value * x[col as usize])
}
