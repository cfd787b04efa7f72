//! Subsets of a matrix's entries. They are canonical because the matrix is, so they skip the check
//! of [`build_rows`](super::build_rows), which would take a fifth of their time.

use std::ops::Range;

use super::{CsrChunk, build_rows_unchecked, prefetch_rows};
use crate::cpu::Cpu;
use crate::cpu::tuning::ROW_PREFETCH_DISTANCE;
use crate::error::Result;
use crate::matrix::{Csr, CsrView};
use crate::scalar::{Element, Value};

/// The entries of `a` in these `rows` and `cols`.
pub(crate) fn copy_block<T: Element>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    rows: Range<usize>,
    cols: Range<usize>,
) -> Result<Csr<T>> {
    assert!(cols.start <= cols.end && cols.end <= a.cols());
    let offsets = &a.offsets()[rows.start..];
    let [first_col, end_col] = [cols.start, cols.end].map(|col| col as u32);
    let kernel = |tile_rows: Range<usize>, chunk: &mut CsrChunk<T>| {
        let mut writer = chunk.reserve(offsets[tile_rows.end] - offsets[tile_rows.start])?;
        for row in tile_rows {
            let columns = &a.indices()[offsets[row]..offsets[row + 1]];
            let [start, end] = match *columns {
                [min, .., max] if min >= first_col && max < end_col => [0, columns.len()],
                _ => [first_col, end_col].map(|bound| columns.partition_point(|&col| col < bound)),
            };
            writer.copy_entries(
                a,
                offsets[row] + start..offsets[row] + end,
                first_col.wrapping_neg(),
            );
            writer.end_row();
        }
        Ok(())
    };
    let max_offset = |row: usize| offsets[row] - offsets[0];
    // SAFETY: each row is the part of a row of `a` within `cols`, less `cols.start`.
    unsafe { build_rows_unchecked(cpu, (rows.len(), cols.len()), &max_offset, &kernel) }
}

/// These `rows` of `a`. `offsets` are those of the result.
pub(crate) fn copy_rows<T: Element>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    rows: &[usize],
    offsets: &[usize],
) -> Result<Csr<T>> {
    let kernel = |indices: Range<usize>, chunk: &mut CsrChunk<T>| {
        let mut writer = chunk.reserve(offsets[indices.end] - offsets[indices.start])?;
        for index in indices {
            if let Some(&far_row) = rows.get(index + 2 * ROW_PREFETCH_DISTANCE) {
                prefetch_rows(a, rows[index + ROW_PREFETCH_DISTANCE], far_row);
            }
            writer.copy_entries(a, a.row_range(rows[index]), 0);
            writer.end_row();
        }
        Ok(())
    };
    // SAFETY: each row is a row of `a`.
    unsafe { build_rows_unchecked(cpu, (rows.len(), a.cols()), &|row| offsets[row], &kernel) }
}

/// The entries of `a` that `filter_tile` keeps. It must call [`TileFilter::retain`].
pub(crate) fn filter_entries<T: Value>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    filter_tile: &(dyn Fn(TileFilter<'_, T>) -> Result<()> + Sync),
) -> Result<Csr<T>> {
    let kernel = |rows, chunk: &mut CsrChunk<T>| filter_tile(TileFilter { a, rows, chunk });
    // SAFETY: a `TileFilter` appends only a subset of each of its rows of `a`.
    unsafe { build_rows_unchecked(cpu, a.shape(), &|row| a.offsets()[row], &kernel) }
}

/// One tile of [`filter_entries`], by which only the loop over its entries is generic in a predicate.
pub(crate) struct TileFilter<'a, T> {
    a: CsrView<'a, T>,
    rows: Range<usize>,
    chunk: &'a mut CsrChunk<T>,
}

impl<T: Value> TileFilter<'_, T> {
    /// Keeps the entries for which `keep(row, column, value)` holds.
    pub(crate) fn retain(self, keep: impl Fn(usize, usize, T) -> bool) -> Result<()> {
        let Self { a, rows, chunk } = self;
        let mut writer = chunk.reserve(a.offsets()[rows.end] - a.offsets()[rows.start])?;
        for row in rows {
            let (columns, values) = a.row(row);
            for (&column, &value) in columns.iter().zip(values) {
                writer.push_if(keep(row, column as usize, value), column, value);
            }
            writer.end_row();
        }
        Ok(())
    }
}
