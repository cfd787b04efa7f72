//! The properties of a matrix that select its solver, computed in O(entries).

use crate::algebra::symmetry::find_asymmetric_entry;
use crate::cpu::Cpu;
use crate::error::Result;
use crate::matrix::CsrView;
use crate::scalar::{Norm, Scalar, epsilon};
use crate::solve::rows::try_map_rows;

/// The default is that of a matrix that is not square.
#[derive(Clone, Copy, Default)]
pub(crate) struct MatrixProperties {
    pub(crate) is_square: bool,
    pub(crate) is_hermitian: bool,
    pub(crate) has_positive_diagonal: bool,
    pub(crate) has_negative_diagonal: bool,
    /// The maximum over the rows of Σ|aᵢⱼ| / |aᵢᵢ|, with the sum over j ≠ i.
    pub(crate) max_off_diagonal_ratio: f64,
}

impl MatrixProperties {
    pub(super) fn from_matrix<T: Scalar>(cpu: &Cpu, a: CsrView<'_, T>) -> Result<Self> {
        if a.rows() != a.cols() {
            return Ok(Self::default());
        }
        let diagonal = try_map_rows(cpu, a, |row, _, _| a.get(row, row).unwrap_or(T::ZERO))?;
        Self::from_rows(cpu, a, &diagonal, is_nearly_hermitian(cpu, a, &diagonal))
    }

    /// The properties of some `rows` of a square matrix, given their `diagonal` entries.
    pub(crate) fn from_rows<T: Scalar>(
        cpu: &Cpu,
        rows: CsrView<'_, T>,
        diagonal: &[T],
        is_hermitian: bool,
    ) -> Result<Self> {
        let off_diagonal_ratios = try_map_rows(cpu, rows, |row, _, values| {
            Norm::L1.compute(values) / diagonal[row].magnitude() - 1.0
        })?;
        Ok(Self {
            is_square: true,
            is_hermitian,
            has_positive_diagonal: diagonal.iter().all(|value| value.to_parts().0 > 0.0),
            has_negative_diagonal: diagonal.iter().all(|value| value.to_parts().0 < 0.0),
            max_off_diagonal_ratio: Norm::Max.compute(&off_diagonal_ratios),
        })
    }

    /// Whether it meets the necessary conditions for being positive or negative definite.
    pub(super) fn may_be_definite(self) -> bool {
        self.is_hermitian && (self.has_positive_diagonal || self.has_negative_diagonal)
    }
}

/// Whether `a` is Hermitian up to rounding errors. An entry that is not stored counts as zero.
fn is_nearly_hermitian<T: Scalar>(cpu: &Cpu, a: CsrView<'_, T>, diagonal: &[T]) -> bool {
    let is_matching_pair = |(row, col): (usize, usize), value: T, transposed_entry: Option<T>| {
        let difference = (value - transposed_entry.unwrap_or(T::ZERO).conjugate()).magnitude();
        let compute_scale = || {
            value.magnitude() + diagonal[row].magnitude().sqrt() * diagonal[col].magnitude().sqrt()
        };
        difference == 0.0 || difference <= 100.0 * epsilon::<T>() * compute_scale()
    };
    find_asymmetric_entry(cpu, a, is_matching_pair).is_none()
}
