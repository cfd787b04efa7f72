//! What every device checks before it computes.

use crate::error::{Error, Result, check_length};
use crate::matrix::check_offsets;

/// Checks the lengths of `x` and `y` in `y = A·x`.
#[inline]
pub(crate) fn check_spmv((rows, cols): (usize, usize), x: usize, y: usize) -> Result<()> {
    check_length("x (one value per column)", x, cols)?;
    check_length("y (one value per row)", y, rows)
}

/// Checks the lengths of the blocks in `Y = A·X`, which have `width` columns.
pub(crate) fn check_spmm(
    (rows, cols): (usize, usize),
    width: usize,
    x: usize,
    y: usize,
) -> Result<()> {
    check_length("x (a row of the block per column)", x, cols.saturating_mul(width))?;
    check_length("y (a row of the block per row)", y, rows.saturating_mul(width))
}

/// The shape of the product of factors with these shapes.
#[inline]
pub(crate) fn product_shape(left: (usize, usize), right: (usize, usize)) -> Result<(usize, usize)> {
    if left.1 == right.0 {
        Ok((left.0, right.1))
    } else {
        Err(Error::ShapeMismatch { left, right })
    }
}

/// Checks the arguments of a segmented scan.
pub(crate) fn check_segmented_scan(offsets: &[usize], input: usize, output: usize) -> Result<()> {
    check_offsets("segment offsets", offsets, input)?;
    check_length("the output", output, input)
}

/// Checks the arguments of a segmented sum.
pub(crate) fn check_segmented_sum(offsets: &[usize], values: usize, sums: usize) -> Result<()> {
    let segments = check_offsets("segment offsets", offsets, values)?;
    check_length("the array of sums", sums, segments)
}

/// A lower bound on the entries of A·B, from A's row offsets and each row's products: a row of
/// the result is no shorter than the mean of the rows of B that it sums.
pub(crate) fn min_product_nnz(a_offsets: &[usize], count_products: impl Fn(usize) -> u64) -> u64 {
    let min_row_nnz = |(row, [start, end]): (usize, &[usize; 2])| {
        count_products(row).div_ceil((end - start).max(1) as u64)
    };
    a_offsets.array_windows().enumerate().map(min_row_nnz).sum()
}
