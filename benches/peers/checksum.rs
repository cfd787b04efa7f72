//! Checksums of results. Each value is weighted by its row and column, so that a correct value at
//! the wrong index changes the sum. `baselines.py` computes the same checksum.

use segsparse::{Complex64, Csr, ElementType, Scalar};

pub struct Checksum {
    pub nnz: usize,
    pub is_sorted: bool,
    pub weighted_sum: Complex64,
}

fn compute_weight(index: usize, multiplier: usize) -> f64 {
    1.0 + (index * multiplier % 1009) as f64 / 1009.0
}

pub fn compute_row_weight(row: usize) -> f64 {
    compute_weight(row, 7919)
}

pub fn compute_column_weight(col: usize) -> f64 {
    compute_weight(col, 389)
}

/// The relative tolerance of a weighted sum of values of `T`.
pub fn get_tolerance<T: Scalar>() -> f64 {
    if matches!(T::TYPE, ElementType::F32 | ElementType::Complex32) { 1e-6 } else { 1e-11 }
}

pub fn to_complex64<T: Scalar>(value: T) -> Complex64 {
    let (re, im) = value.to_parts();
    Complex64::new(re, im)
}

impl Checksum {
    pub fn from_vector<T: Scalar>(y: &[T]) -> Self {
        let terms =
            y.iter().enumerate().map(|(row, &value)| compute_row_weight(row) * to_complex64(value));
        Self { nnz: y.len(), is_sorted: true, weighted_sum: terms.sum() }
    }

    pub fn from_rows<'a, T: Scalar>(rows: impl Iterator<Item = (&'a [u32], &'a [T])>) -> Self {
        let mut checksum = Self { nnz: 0, is_sorted: true, weighted_sum: Complex64::ZERO };
        for (row, (columns, values)) in rows.enumerate() {
            let terms = columns
                .iter()
                .zip(values)
                .map(|(&col, &value)| compute_column_weight(col as usize) * to_complex64(value));
            checksum.nnz += columns.len();
            checksum.is_sorted &= columns.is_sorted();
            checksum.weighted_sum += compute_row_weight(row) * terms.sum::<Complex64>();
        }
        checksum
    }

    pub fn from_matrix<T: Scalar>(a: &Csr<T>) -> Self {
        Self::from_rows(a.iter_rows())
    }

    /// From CSR arrays with 32-bit offsets.
    pub fn from_arrays<T: Scalar>(offsets: &[u32], indices: &[u32], values: &[T]) -> Self {
        let ranges = offsets.array_windows().map(|&[start, end]| start as usize..end as usize);
        Self::from_rows(ranges.map(|range| (&indices[range.clone()], &values[range])))
    }

    /// Checks the result of the implementation `name`. The terms of `expected` must not cancel.
    pub fn assert_matches(&self, expected: &Self, name: &str) {
        self.assert_within(get_tolerance::<f64>() * expected.weighted_sum.norm(), expected, name);
    }

    /// As `assert_matches`, with an absolute `error_bound` on the weighted sum.
    pub fn assert_within(&self, error_bound: f64, expected: &Self, name: &str) {
        assert!(self.is_sorted, "{name} returned unsorted rows");
        assert_eq!(self.nnz, expected.nnz, "{name} returned the wrong number of entries");
        assert!(
            (self.weighted_sum - expected.weighted_sum).norm() <= error_bound,
            "the checksum of {name} is {}, expected {}",
            self.weighted_sum,
            expected.weighted_sum
        );
    }
}
