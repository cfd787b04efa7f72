//! ILU(0) and IC(0): Gaussian elimination in IKJ order that discards all fill-in. This is Algorithm
//! 10.4 in Saad, "Iterative Methods for Sparse Linear Systems" (2nd edition), with its indices.

use super::factors::IluFactors;
use crate::backend::Backend;
use crate::cpu::Cpu;
use crate::error::{ErrorKind, Result};
use crate::host::alloc;
use crate::matrix::{Csr, CsrView};
use crate::scalar::Scalar;
use crate::solve::precond::build_pivot_error;

pub(super) const ILU0: &str = "ILU(0)";
pub(super) const IC0: &str = "IC(0)";

/// IC(0) rejects a pivot below this fraction of its diagonal entry.
const MIN_PIVOT_RATIO: f64 = 1e-8;
/// The relative diagonal shifts with which IC(0) restarts form a geometric sequence.
const INITIAL_SHIFT: f64 = 1e-3;
const SHIFT_GROWTH: f64 = 3.0;
const MAX_SHIFT_COUNT: i32 = 12;
/// Row k is searched instead of scanned if it is this many times longer than the rest of row i.
/// Scanning a dense row for each row below it would take quadratic time.
const BINARY_SEARCH_RATIO: usize = 16;

pub(super) fn factorize_ilu0<T: Scalar>(cpu: &Cpu, a: CsrView<'_, T>) -> Result<IluFactors<T>> {
    factorize_in_place(cpu, ILU0, cpu.upload_matrix(a)?, |pivot, _| pivot.magnitude().is_normal())
}

pub(super) fn factorize_ic0<T: Scalar>(cpu: &Cpu, a: CsrView<'_, T>) -> Result<IluFactors<T>> {
    let lower = a.lower_triangle(0)?;
    let hermitian =
        Csr::linear_combination(T::ONE, &lower, T::ONE, &lower.lower_triangle(-1)?.adjoint()?)?;
    drop(lower);
    let factorize_shifted = |shift: f64| {
        let factor = T::from_f64(1.0 + shift);
        let mut shifted = cpu.upload_matrix(&hermitian)?;
        shifted.update(|row, col, value| if row == col { value * factor } else { value });
        factorize_in_place(cpu, IC0, shifted, |pivot, diagonal_entry| {
            pivot.divide_robustly(diagonal_entry).to_parts().0 > MIN_PIVOT_RATIO
        })
    };
    let mut result = factorize_shifted(0.0);
    for exponent in 0..MAX_SHIFT_COUNT {
        if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Numerical) {
            break;
        }
        result = factorize_shifted(INITIAL_SHIFT * SHIFT_GROWTH.powi(exponent));
    }
    result
}

/// Fails at the first row for which `is_valid_pivot(pivot, diagonal entry)` is false.
fn factorize_in_place<T: Scalar>(
    cpu: &Cpu,
    operation: &'static str,
    mut a: Csr<T>,
    is_valid_pivot: fn(T, T) -> bool,
) -> Result<IluFactors<T>> {
    let order = a.rows();
    let (offsets, columns, values) = a.parts_mut();
    // For each column, the index of its entry in the latest row that has one.
    let mut entry_indices = alloc::collect_exact(std::iter::repeat_n(usize::MAX, order))?;
    let mut pivot_indices: Vec<usize> = alloc::with_capacity(order)?;
    let mut inverse_pivots: Vec<T> = alloc::with_capacity(order)?;
    for i in 0..order {
        cpu.check_cancelled()?;
        let row_i = offsets[i]..offsets[i + 1];
        row_i.clone().for_each(|index| entry_indices[columns[index] as usize] = index);
        let ii = entry_indices[i];
        if !row_i.contains(&ii) {
            return Err(build_pivot_error(operation, i, T::ZERO));
        }
        let diagonal_entry = values[ii];
        for ik in row_i.start..ii {
            // aᵢₖ = aᵢₖ / aₖₖ
            let k = columns[ik] as usize;
            let multiplier = values[ik] * inverse_pivots[k];
            values[ik] = multiplier;
            // aᵢⱼ = aᵢⱼ − aᵢₖ·aₖⱼ, for each j > k at which both rows have an entry
            let mut eliminate_entry = |ij: usize, kj: usize| {
                let product = multiplier * values[kj];
                values[ij] -= product;
            };
            let upper_k = pivot_indices[k] + 1..offsets[k + 1];
            let remaining_i = ik + 1..row_i.end;
            if upper_k.len() > BINARY_SEARCH_RATIO * remaining_i.len() {
                for ij in remaining_i {
                    if let Ok(offset) = columns[upper_k.clone()].binary_search(&columns[ij]) {
                        eliminate_entry(ij, upper_k.start + offset);
                    }
                }
            } else {
                for kj in upper_k {
                    let ij = entry_indices[columns[kj] as usize];
                    if row_i.contains(&ij) {
                        eliminate_entry(ij, kj);
                    }
                }
            }
        }
        if !is_valid_pivot(values[ii], diagonal_entry) {
            return Err(build_pivot_error(operation, i, values[ii]));
        }
        pivot_indices.push(ii);
        inverse_pivots.push(T::ONE.divide_robustly(values[ii]));
    }
    Ok(IluFactors {
        lower: a.lower_triangle(-1)?,
        upper: a.upper_triangle(1)?,
        inverse_pivots,
        pivot_columns: None,
    })
}
