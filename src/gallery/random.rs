//! Random matrices from a seed: uniform, and power-law graphs.

use fastrand::Rng;

use super::rows::build_by_rows;
use crate::error::Result;
use crate::matrix::{Coo, Csr};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// A matrix with min(`per_row`, `cols`) entries in each row. Columns are random, and values are
/// uniform from −1 to 1.
///
/// # Errors
/// If the matrix would be too large.
pub fn uniform<T: Scalar>(rows: usize, cols: usize, per_row: usize, seed: u64) -> Result<Csr<T>> {
    precompiled!(generate_uniform::<T>(rows, cols, per_row.min(cols), seed))
}

/// A directed power-law graph on 2^`scale` vertices (R-MAT; Chakrabarti, Zhan and Faloutsos, 2004).
///
/// It samples `per_row` edges per vertex, with quadrant probabilities of 0.57, 0.19, 0.19 and 0.05
/// and weights from 0 to 1. Duplicate edges are summed.
///
/// # Errors
/// If the matrix would be too large.
pub fn rmat<T: Scalar>(scale: usize, per_row: usize, seed: u64) -> Result<Csr<T>> {
    precompiled!(generate_rmat::<T>(scale, per_row, seed))
}

fn generate_uniform<T: Scalar>(
    rows: usize,
    cols: usize,
    row_len: usize,
    seed: u64,
) -> Result<Csr<T>> {
    let mut rng = Rng::with_seed(seed);
    build_by_rows((rows, cols), row_len, |row, entries| {
        // Sorted samples from a narrower range become distinct when each is shifted by its rank.
        entries.indices.extend((0..row_len).map(|_| rng.u32(..=(cols - row_len) as u32)));
        let columns = &mut entries.indices[row * row_len..];
        columns.sort_unstable();
        (0..).zip(columns).for_each(|(rank, col)| *col += rank);
        entries.values.extend((0..row_len).map(|_| T::from_f64(2.0 * rng.f64() - 1.0)));
    })
}

fn generate_rmat<T: Scalar>(scale: usize, per_row: usize, seed: u64) -> Result<Csr<T>> {
    let order = 2usize.saturating_pow(scale.try_into().unwrap_or(u32::MAX));
    let edge_count = order.saturating_mul(per_row);
    let mut rng = Rng::with_seed(seed);
    let mut edges = Coo::new(order, order)?;
    edges.reserve(edge_count)?;
    for _ in 0..edge_count {
        let mut row = 0;
        let mut col = 0;
        for _ in 0..scale {
            // The quadrants in row-major order are 0..57, 57..76, 76..95 and 95..100.
            let percentile = rng.u32(..100);
            row = 2 * row + usize::from(percentile >= 76);
            col = 2 * col + usize::from((57..76).contains(&percentile) | (percentile >= 95));
        }
        edges.push(row, col, T::from_f64(rng.f64()))?;
    }
    edges.to_csr()
}
