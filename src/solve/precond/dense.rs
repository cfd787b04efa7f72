//! Inverses of small dense row-major matrices, by Gauss–Jordan elimination in place, in O(order³).

use crate::scalar::{Scalar, epsilon};

/// Inverts `a` with partial pivoting. The error is the index of a column that has no pivot.
pub(super) fn invert_general<T: Scalar>(a: &mut [T], order: usize) -> Result<(), usize> {
    let mut pivot_rows = Vec::with_capacity(order);
    for step in 0..order {
        let get_magnitude = |row: &usize| a[row * order + step].magnitude();
        let pivot_row = (step..order)
            .max_by(|left, right| get_magnitude(left).total_cmp(&get_magnitude(right)))
            .filter(|row| get_magnitude(row).is_normal())
            .ok_or(step)?;
        (0..order).for_each(|col| a.swap(step * order + col, pivot_row * order + col));
        pivot_rows.push(pivot_row);
        eliminate_column(a, order, step);
    }
    for (step, pivot_row) in pivot_rows.into_iter().enumerate().rev() {
        a.chunks_mut(order).for_each(|row| row.swap(step, pivot_row));
    }
    Ok(())
}

/// Inverts a semidefinite `a`. A pivot that cancels is replaced with the original diagonal entry.
/// The result is definite, and solves every consistent system exactly.
pub(in crate::solve) fn invert_semidefinite<T: Scalar>(a: &mut [T], order: usize) {
    let diagonal: Vec<_> = a.iter().step_by(order + 1).copied().collect();
    for (step, diagonal_entry) in diagonal.into_iter().enumerate() {
        let pivot = &mut a[step * (order + 1)];
        if is_numerically_zero(*pivot, diagonal_entry.magnitude()) {
            *pivot = if diagonal_entry == T::ZERO { T::ONE } else { diagonal_entry };
        }
        eliminate_column(a, order, step);
    }
}

/// Whether `sum` is within the rounding error of terms of the magnitude `term_magnitude`.
pub(in crate::solve) fn is_numerically_zero<T: Scalar>(sum: T, term_magnitude: f64) -> bool {
    sum.magnitude() <= compute_pivot_tolerance::<T>() * term_magnitude
}

pub(in crate::solve) fn compute_pivot_tolerance<T: Scalar>() -> f64 {
    epsilon::<T>().powf(2.0 / 3.0)
}

fn eliminate_column<T: Scalar>(a: &mut [T], order: usize, step: usize) {
    let (rows_above, remaining_rows) = a.split_at_mut(step * order);
    let (pivot_row, rows_below) = remaining_rows.split_at_mut(order);
    let inverse_pivot = T::ONE.divide_robustly(std::mem::replace(&mut pivot_row[step], T::ONE));
    pivot_row.iter_mut().for_each(|value| *value *= inverse_pivot);
    for row in rows_above.chunks_mut(order).chain(rows_below.chunks_mut(order)) {
        let multiplier = std::mem::replace(&mut row[step], T::ZERO);
        if multiplier != T::ZERO {
            row.iter_mut()
                .zip(&*pivot_row)
                .for_each(|(value, &entry)| *value -= multiplier * entry);
        }
    }
}
