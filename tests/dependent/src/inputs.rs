//! Operands whose sums are exact in every scalar type, so that results compare with `==`.

use segsparse::{Csr, Result, Scalar, gallery};

/// `len` integers that cycle through `1..=period`.
pub fn generate_values<T: Scalar>(len: usize, period: usize) -> Vec<T> {
    (0..len).map(|index| T::from_f64((1 + index % period) as f64)).collect()
}

/// The pattern of a gallery matrix, with values from 1 to 3.
pub fn generate_matrix<T: Scalar>(gallery_name: &str) -> Result<Csr<T>> {
    let pattern = gallery::by_name::<f32>(gallery_name)?;
    let offsets = pattern.offsets().to_vec();
    let indices = pattern.indices().to_vec();
    Csr::new(pattern.rows(), pattern.cols(), offsets, indices, generate_values(pattern.nnz(), 3))
}

/// Rows of `row_length` entries that spread over all columns, with values from 1 to 3.
/// Unoptimised, this is much faster than `gallery::uniform`.
pub fn generate_uniform<T: Scalar>(rows: usize, cols: usize, row_length: usize) -> Result<Csr<T>> {
    let nnz = rows * row_length;
    let stride = cols / row_length;
    let offsets = (0..=rows).map(|row| row * row_length).collect();
    let column = |entry: usize| entry % row_length * stride + entry * 7919 / 13 % stride;
    let indices = (0..nnz).map(|entry| column(entry) as u32).collect();
    Csr::new(rows, cols, offsets, indices, generate_values(nnz, 3))
}
