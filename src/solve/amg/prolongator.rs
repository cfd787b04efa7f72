//! Prolongator smoothing: P = (I − ω·D⁻¹·A)·P₀ for the tentative prolongator P₀, in one SpGEMM.

use super::strength::StrengthCriterion;
use crate::backend::Kernels;
use crate::cpu::Cpu;
use crate::cpu::runtime::builder::build_rows;
use crate::error::Result;
use crate::matrix::{Csr, CsrView};
use crate::scalar::Scalar;
use crate::solve::precond::smoother::ChebyshevParameters;

/// ω·λmax. It is above the usual 4/3, because λmax is estimated from above.
const DAMPING_FACTOR: f64 = 1.5;
/// A row stays unsmoothed if it would reach more aggregates, all of which it would couple.
const MAX_AGGREGATES_PER_ROW: usize = 64;

/// `strength` is given for a scalar problem. `tentative` has `dimension` columns per aggregate.
pub(super) fn smooth_prolongator<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    ChebyshevParameters { inverse_diagonal, lambda_max }: &ChebyshevParameters<T>,
    strength: Option<&StrengthCriterion>,
    tentative: &Csr<T>,
    dimension: usize,
) -> Result<Csr<T>> {
    let omega = T::from_f64(DAMPING_FACTOR / lambda_max);
    let mut smoothed = if let Some(strength) = strength {
        let jacobi_matrix =
            build_filtered_jacobi_matrix(cpu, a, inverse_diagonal, omega, strength)?;
        cpu.spgemm(&jacobi_matrix, tentative)?
    } else {
        let mut product = cpu.spgemm(a, tentative)?;
        product.update(|row, _, value| -omega * inverse_diagonal[row] * value);
        if inverse_diagonal.contains(&T::ZERO) {
            // A zero row of the product may lack the entries of `tentative`.
            product = Csr::linear_combination(T::ONE, &product, T::ONE, tentative)?;
        } else {
            product.add_in_place(T::ONE, tentative, T::ONE)?;
        }
        product
    };

    let is_too_long = |row: usize| smoothed.row(row).0.len() > MAX_AGGREGATES_PER_ROW * dimension;
    if (0..a.rows()).any(is_too_long) {
        let short_rows = smoothed.filter(|row, _, _| !is_too_long(row))?;
        let unsmoothed_rows = tentative.filter(|row, _, _| is_too_long(row))?;
        smoothed = Csr::linear_combination(T::ONE, &short_rows, T::ONE, &unsmoothed_rows)?;
    }
    // Rounding does not affect convergence, and a plan stores `f32` values in half the bytes.
    if !T::TYPE.is_complex() {
        smoothed.update(|_, _, value| {
            let rounded = value.to_parts().0 as f32;
            T::from_f64(if rounded.is_normal() { rounded.into() } else { 0.0 })
        });
    }
    Ok(smoothed)
}

/// I − ω·D⁻¹·Aᶠ. The filtered matrix Aᶠ has the weak connections, which would only widen P, lumped
/// into its diagonal, and so has the row sums of A.
fn build_filtered_jacobi_matrix<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    inverse_diagonal: &[T],
    omega: T,
    strength: &StrengthCriterion,
) -> Result<Csr<T>> {
    build_rows(cpu, a.shape(), &|row| a.offsets()[row], &|rows, chunk| {
        for row in rows {
            let (columns, values) = a.row(row);
            let factor = -omega * inverse_diagonal[row];
            let mut writer = chunk.reserve(columns.len())?;
            // It stays 0 for a zero row with no diagonal entry, which keeps no entry at all.
            let mut diagonal_index = 0;
            let mut lumped_diagonal = T::ZERO;
            for (&col, &value) in columns.iter().zip(values) {
                let is_strong = strength.is_strong(row, col as usize, value);
                let is_diagonal = col as usize == row;
                lumped_diagonal += if is_strong { T::ZERO } else { value };
                diagonal_index = if is_diagonal { writer.len } else { diagonal_index };
                writer.push_if(is_strong | is_diagonal, col, factor * value);
            }
            writer.values[diagonal_index] = T::ONE + factor * lumped_diagonal;
            writer.end_row();
        }
        Ok(())
    })
}
