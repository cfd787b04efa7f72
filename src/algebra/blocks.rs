//! Block matrices and Kronecker products, in O(rows + entries) of the result.

use crate::cpu::Cpu;
use crate::cpu::runtime::builder::build_rows;
use crate::error::{Result, check_same_shape};
use crate::host::{Splittable, alloc};
use crate::matrix::{Csr, CsrView, MatrixRef, check_size};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl<T: Scalar> Csr<T> {
    /// The blocks one above another.
    ///
    /// # Errors
    /// If their widths differ, or the result would be too large.
    pub fn vstack<'a>(blocks: &[impl Into<MatrixRef<'a, T>> + Copy]) -> Result<Self> {
        Self::from_blocks(&Vec::from_iter(blocks.iter().map(std::slice::from_ref)))
    }

    /// The blocks side by side.
    ///
    /// # Errors
    /// If their heights differ, or the result would be too large.
    pub fn hstack<'a>(blocks: &[impl Into<MatrixRef<'a, T>> + Copy]) -> Result<Self> {
        Self::from_blocks(&[blocks])
    }

    /// A matrix from rows of blocks, as in `Csr::from_blocks(&[&[&a, &b], &[&c, &zeros]])`. To mix
    /// matrices and transposes, write `(&a).into()` beside `b.t()`.
    ///
    /// # Errors
    /// If the blocks of a row differ in height, the rows in width, or the result is too large.
    pub fn from_blocks<'a>(grid: &[&[impl Into<MatrixRef<'a, T>> + Copy]]) -> Result<Self> {
        let blocks = Vec::from_iter(grid.iter().copied().flatten().map(|&block| block.into()));
        let block_counts = Vec::from_iter(grid.iter().map(|blocks| blocks.len()));
        precompiled!(convert_and_concatenate::<T>(&blocks, &block_counts))
    }

    /// The Kronecker product of all `factors`, in order. That of none is the 1 × 1 identity.
    ///
    /// # Errors
    /// If it would be too large.
    pub fn kron_all<'a>(factors: impl IntoIterator<Item: Into<MatrixRef<'a, T>>>) -> Result<Self> {
        precompiled!(compute_kron_tree::<T>(&Vec::from_iter(factors.into_iter().map(Into::into))))
    }
}

impl_for_csr_and_view!(impl<T: Scalar> {
    /// The Kronecker product: each entry becomes that multiple of `other`.
    ///
    /// # Errors
    /// If it would be too large.
    pub fn kron<'a>(&'a self, other: impl Into<MatrixRef<'a, T>>) -> Result<Csr<T>> {
        precompiled!(compute_kron::<T>(self.into(), other.into()))
    }
});

/// A row of blocks, and its position in the result.
struct BlockRow<'a, T> {
    blocks: &'a [CsrView<'a, T>],
    rows: std::ops::Range<usize>,
    first_entry: usize,
}

fn convert_and_concatenate<T: Scalar>(
    blocks: &[MatrixRef<'_, T>],
    block_counts: &[usize],
) -> Result<Csr<T>> {
    let cpu = Cpu::new();
    let mut converted = vec![None; blocks.len()];
    let views = blocks.iter().zip(&mut converted).map(|(&block, slot)| cpu.as_csr(block, slot));
    let views = views.collect::<Result<Vec<_>>>()?;

    let mut remaining = &views[..];
    let mut block_rows = Vec::with_capacity(block_counts.len());
    let mut row_count = 0;
    let mut col_count = None;
    let mut nnz = 0;
    for &block_count in block_counts {
        let blocks = remaining.split_off(..block_count).unwrap_or_default();
        let height = blocks.first().map_or(0, |block| block.rows());
        for block in blocks {
            check_same_shape("a block", block.shape(), (height, block.cols()))?;
        }
        let width = blocks.iter().map(|block| block.cols()).sum();
        let expected_width = *col_count.get_or_insert(width);
        check_same_shape("a row of blocks", (height, width), (height, expected_width))?;
        block_rows.push(BlockRow { blocks, rows: row_count..row_count + height, first_entry: nnz });
        row_count += height;
        nnz += blocks.iter().map(|block| block.nnz()).sum::<usize>();
    }
    concatenate(&cpu, &block_rows, (row_count, col_count.unwrap_or(0)), nnz)
}

fn concatenate<T: Scalar>(
    cpu: &Cpu,
    block_rows: &[BlockRow<'_, T>],
    shape: (usize, usize),
    nnz: usize,
) -> Result<Csr<T>> {
    check_size::<T>(shape, nnz as u64)?;
    let mut offsets = alloc::zeroed::<usize>(shape.0 + 1)?;
    for BlockRow { blocks, rows, first_entry } in block_rows {
        let row_ends = &mut offsets[rows.start + 1..=rows.end];
        row_ends.fill(*first_entry);
        for block in *blocks {
            row_ends.iter_mut().zip(&block.offsets()[1..]).for_each(|(end, added)| *end += added);
        }
    }
    let mut indices = alloc::zeroed::<u32>(nnz)?;
    let mut values = alloc::zeroed(nnz)?;
    let output = (&mut indices[..], &mut values[..]);
    cpu.partition_rows(&offsets).with_entries(output, |tile_rows, mut output| {
        let first = block_rows.partition_point(|block_row| block_row.rows.end <= tile_rows.start);
        let overlaps_tile = |block_row: &&BlockRow<'_, T>| block_row.rows.start < tile_rows.end;
        for BlockRow { blocks, rows, .. } in block_rows[first..].iter().take_while(overlaps_tile) {
            let local_rows = tile_rows.start.saturating_sub(rows.start)
                ..tile_rows.end.min(rows.end) - rows.start;
            // The rows of a single block are contiguous, and are copied together.
            let step = if blocks.len() == 1 { local_rows.len().max(1) } else { 1 };
            for row in local_rows.step_by(step) {
                let mut col_shift = 0;
                for block in *blocks {
                    let entries = block.offsets()[row]..block.offsets()[row + step];
                    let (indices, values) = output.take_front(entries.len());
                    let columns = &block.indices()[entries.clone()];
                    indices.iter_mut().zip(columns).for_each(|(new, old)| *new = old + col_shift);
                    values.copy_from_slice(&block.values()[entries]);
                    col_shift += block.cols() as u32;
                }
            }
        }
    });
    // SAFETY: each row joins valid rows, shifted into disjoint and increasing column ranges.
    Ok(unsafe { Csr::new_unchecked(shape.1, offsets, indices, values) })
}

/// Halves the list, so that only the last product is as large as the result.
fn compute_kron_tree<T: Scalar>(factors: &[MatrixRef<'_, T>]) -> Result<Csr<T>> {
    match *factors {
        [] => Csr::identity(1),
        [factor] => factor.to_csr(),
        _ => {
            let (left, right) = factors.split_at(factors.len() / 2);
            compute_kron_tree(left)?.kron(&compute_kron_tree(right)?)
        }
    }
}

fn compute_kron<T: Scalar>(a: MatrixRef<'_, T>, b: MatrixRef<'_, T>) -> Result<Csr<T>> {
    let cpu = Cpu::new();
    let [mut converted_a, mut converted_b] = [None, None];
    let a = cpu.as_csr(a, &mut converted_a)?;
    let b = cpu.as_csr(b, &mut converted_b)?;
    let shape = (a.rows().saturating_mul(b.rows()), a.cols().saturating_mul(b.cols()));
    check_size::<T>(shape, (a.nnz() as u64).saturating_mul(b.nnz() as u64))?;
    let split_row = |row: usize| (row / b.rows().max(1), row % b.rows().max(1));
    let get_offset = |row: usize| {
        let (a_row, b_row) = split_row(row);
        let a_row_len = if a_row < a.rows() { a.row_range(a_row).len() } else { 0 };
        a.offsets()[a_row] * b.nnz() + a_row_len * b.offsets()[b_row]
    };
    build_rows(&cpu, shape, &get_offset, &|rows, chunk| {
        for (a_row, b_row) in rows.map(split_row) {
            let (a_columns, a_values) = a.row(a_row);
            for (&a_col, &factor) in a_columns.iter().zip(a_values) {
                let start = chunk.len();
                chunk.copy_entries(b, b.row_range(b_row), a_col * b.cols() as u32)?;
                let (_, _, values) = chunk.parts_mut();
                values[start..].iter_mut().for_each(|value| *value = factor * *value);
            }
            chunk.end_row();
        }
        Ok(())
    })
}
