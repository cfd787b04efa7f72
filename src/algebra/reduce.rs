//! Sums and norms of a matrix, its rows and its columns, in O(rows + columns + entries).

use crate::backend::{Backend, Kernels};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::with_user_closure;
use crate::matrix::CsrView;
use crate::precompiled::precompiled;
use crate::scalar::{Norm, Scalar, Value, sum_terms};

impl_for_csr_and_view!(impl<T: Scalar> {
    /// The sum of all entries.
    pub fn sum(&self) -> T {
        precompiled!(sum_entries::<T>(self.view()))
    }

    /// A norm of all the entries together.
    pub fn norm(&self, norm: Norm) -> f64 {
        precompiled!(compute_norm::<T>(self.view(), norm))
    }

    /// The operator norm ‖A‖∞: the maximum sum of magnitudes in a row.
    pub fn norm_infinity(&self) -> f64 {
        Norm::Max.compute(&self.row_norms(Norm::L1))
    }

    /// The operator norm ‖A‖₁: the maximum sum of magnitudes in a column.
    ///
    /// # Errors
    /// If a copy of the values would pass the memory limit.
    pub fn norm_one(&self) -> Result<f64> {
        Ok(Norm::Max.compute(&self.col_norms(Norm::L1)?))
    }

    /// The sum of each row.
    pub fn row_sums(&self) -> Vec<T> {
        precompiled!(sum_rows::<T>(self.view()))
    }

    /// The sum of each column.
    ///
    /// # Errors
    /// If they would pass the memory limit.
    pub fn col_sums(&self) -> Result<Vec<T>> {
        precompiled!(sum_cols::<T>(self.view()))
    }

    /// A norm of each row.
    pub fn row_norms(&self, norm: Norm) -> Vec<f64> {
        precompiled!(compute_row_norms::<T>(self.view(), norm))
    }

    /// A norm of each column.
    ///
    /// # Errors
    /// If a copy of the matrix would pass the memory limit.
    pub fn col_norms(&self, norm: Norm) -> Result<Vec<f64>> {
        precompiled!(compute_col_norms::<T>(self.view(), norm))
    }
});

impl_for_csr_and_view!(impl<T: Value> {
    /// `function(row, columns, values)` of each row.
    pub fn map_rows<R: Clone + Default + Send>(
        &self,
        function: impl Fn(usize, &[u32], &[T]) -> R + Sync,
    ) -> Vec<R> {
        with_user_closure(|| map_rows(self.view(), function))
    }
});

pub(super) fn map_rows<T: Value, R: Clone + Default + Send>(
    a: CsrView<'_, T>,
    function: impl Fn(usize, &[u32], &[T]) -> R + Sync,
) -> Vec<R> {
    let mut results = vec![R::default(); a.rows()];
    Cpu::new().partition_rows(a.offsets()).with_rows(&mut results[..], 1, |rows, results| {
        for (row, result) in rows.zip(results) {
            let (columns, values) = a.row(row);
            *result = function(row, columns, values);
        }
    });
    results
}

/// `reduce` of the values of each tile of rows.
fn reduce_tiles<T: Scalar, R: Send>(
    a: CsrView<'_, T>,
    reduce: impl Fn(&[T]) -> R + Sync,
) -> Vec<R> {
    let offsets = a.offsets();
    let cpu = Cpu::new();
    cpu.partition_rows(offsets)
        .map(|rows| reduce(&a.values()[offsets[rows.start]..offsets[rows.end]]))
}

fn sum_entries<T: Scalar>(a: CsrView<'_, T>) -> T {
    let sum = |values: &[T]| sum_terms(values, |value| value);
    sum(&reduce_tiles(a, sum))
}

fn compute_norm<T: Scalar>(a: CsrView<'_, T>, norm: Norm) -> f64 {
    norm.compute(&reduce_tiles(a, |values| norm.compute(values)))
}

fn sum_rows<T: Scalar>(a: CsrView<'_, T>) -> Vec<T> {
    let mut sums = vec![T::ZERO; a.rows()];
    let cpu = Cpu::new().without_cancellation();
    cpu.segmented_sum(a.offsets(), a.values(), &mut sums).expect("rows are valid segments");
    sums
}

fn sum_cols<T: Scalar>(a: CsrView<'_, T>) -> Result<Vec<T>> {
    if T::TYPE.is_complex() {
        // Multiplying by the complex number one would turn an infinity into NaN.
        return Ok(a.transpose()?.row_sums());
    }
    let mut ones = Cpu::new().zeros(a.rows())?;
    ones.fill(T::ONE);
    a.t().mul_vec(&ones)
}

fn compute_row_norms<T: Scalar>(a: CsrView<'_, T>, norm: Norm) -> Vec<f64> {
    map_rows(a, |_, _, values| norm.compute(values))
}

fn compute_col_norms<T: Scalar>(a: CsrView<'_, T>, norm: Norm) -> Result<Vec<f64>> {
    match norm {
        Norm::L1 => a.map(T::magnitude)?.col_sums(),
        Norm::L2 | Norm::Max => Ok(a.transpose()?.row_norms(norm)),
    }
}
