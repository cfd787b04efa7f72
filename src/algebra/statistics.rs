//! Counts, means and variances of rows and columns, in O(rows + columns + entries).
//!
//! A position with no stored entry counts as a zero, as it would in the dense matrix.

use super::reduce::map_rows;
use crate::error::Result;
use crate::host::{alloc, memory};
use crate::matrix::CsrView;
use crate::precompiled::precompiled;
use crate::scalar::{Scalar, Value, sum_terms};

impl_for_csr_and_view!(impl<T: Value> {
    /// The number of stored entries in each row.
    pub fn row_counts(&self) -> Vec<usize> {
        self.offsets().array_windows().map(|[start, end]| end - start).collect()
    }

    /// The number of stored entries in each column. It runs on one thread.
    ///
    /// # Errors
    /// If the counts would pass the memory limit.
    pub fn col_counts(&self) -> Result<Vec<usize>> {
        count_columns(self.indices(), self.cols())
    }
});

impl_for_csr_and_view!(impl<T: Scalar> {
    /// The mean of each row over all columns. It is NaN if there are none.
    pub fn row_means(&self) -> Vec<T> {
        divide_all(self.row_sums(), self.cols())
    }

    /// The mean of each column over all rows. It is NaN if there are none.
    ///
    /// # Errors
    /// If the means would pass the memory limit.
    pub fn col_means(&self) -> Result<Vec<T>> {
        Ok(divide_all(self.col_sums()?, self.rows()))
    }

    /// The population variance of each row over all columns: the mean of |value − mean|².
    pub fn row_variances(&self) -> Vec<f64> {
        precompiled!(compute_row_variances::<T>(self.view()))
    }

    /// The population variance of each column over all rows.
    ///
    /// # Errors
    /// If the transpose would pass the memory limit.
    pub fn col_variances(&self) -> Result<Vec<f64>> {
        Ok(self.transpose()?.row_variances())
    }
});

fn count_columns(indices: &[u32], col_count: usize) -> Result<Vec<usize>> {
    memory::check_vector::<usize>(col_count)?;
    let mut counts = alloc::zeroed::<usize>(col_count)?;
    indices.iter().for_each(|&col| counts[col as usize] += 1);
    Ok(counts)
}

fn divide_all<T: Scalar>(mut sums: Vec<T>, count: usize) -> Vec<T> {
    let parts: &mut [T::Real] = bytemuck::cast_slice_mut(&mut sums);
    parts.iter_mut().for_each(|part| *part /= T::Real::from_f64(count as f64));
    sums
}

/// Two passes in `f64`, because E|x|² − |Ex|² cancels where the mean is large.
fn compute_row_variances<T: Scalar>(a: CsrView<'_, T>) -> Vec<f64> {
    let col_count = a.cols() as f64;
    map_rows(a, |_, _, values| {
        let mean_re = sum_terms(values, |value| value.to_parts().0) / col_count;
        let mean_im = sum_terms(values, |value| value.to_parts().1) / col_count;
        let square_deviation = |value: T| {
            let (re, im) = value.to_parts();
            (re - mean_re).powi(2) + (im - mean_im).powi(2)
        };
        let implicit_zero_count = a.cols() - values.len();
        let zeros_sum = match implicit_zero_count {
            0 => 0.0,
            count => count as f64 * square_deviation(T::ZERO),
        };
        (sum_terms(values, square_deviation) + zeros_sum) / col_count
    })
}
