//! The factors of A·Q ≈ L·U, and the triangular solves with them, in O(entries).

use crate::backend::check_spmv;
use crate::error::Result;
use crate::matrix::Csr;
use crate::scalar::Scalar;
use crate::solve::precond::triangular::subtract_row_product;

/// Both factors keep the column indices of A, so the solves apply Q with no extra pass.
#[derive(Clone)]
pub(super) struct IluFactors<T> {
    /// L without its unit diagonal.
    pub(super) lower: Csr<T>,
    /// U without its diagonal.
    pub(super) upper: Csr<T>,
    pub(super) inverse_pivots: Vec<T>,
    /// The column of A in which each row has its pivot, or `None` if Q is the identity.
    pub(super) pivot_columns: Option<Vec<u32>>,
}

impl<T: Scalar> IluFactors<T> {
    pub(super) fn order(&self) -> usize {
        self.inverse_pivots.len()
    }

    pub(super) fn nnz(&self) -> usize {
        self.lower.nnz() + self.upper.nnz() + self.order()
    }

    /// `x = Q·U⁻¹·L⁻¹·b`.
    pub(super) fn solve(&self, b: &[T], x: &mut [T]) -> Result<()> {
        check_spmv(self.lower.shape(), b.len(), x.len())?;
        match &self.pivot_columns {
            None => self.substitute(|row| row, b, x),
            Some(columns) => self.substitute(|row| columns[row] as usize, b, x),
        }
        Ok(())
    }

    fn substitute(&self, get_pivot_column: impl Fn(usize) -> usize, b: &[T], x: &mut [T]) {
        let lower = self.lower.view();
        for (row, &value) in b.iter().enumerate() {
            x[get_pivot_column(row)] = subtract_row_product(value, lower.row(row), x);
        }
        let upper = self.upper.view();
        for (row, &inverse_pivot) in self.inverse_pivots.iter().enumerate().rev() {
            let col = get_pivot_column(row);
            x[col] = subtract_row_product(x[col], upper.row(row), x) * inverse_pivot;
        }
    }
}
