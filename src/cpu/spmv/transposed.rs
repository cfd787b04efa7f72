//! Aᵀ·x with no transposition: each row of A, times its value of `x`, is scattered into the sums.
//!
//! Each tile of rows has its own partial sums, which are then added in order. The tile count follows
//! the entries per column, so that adding the partial sums costs less than the products.

use std::ops::Range;

use crate::cpu::Cpu;
use crate::cpu::primitives::segsum::Update;
use crate::cpu::runtime::partition::{MergeCoordinate, Partition, Tile};
use crate::cpu::tuning::{MAX_TRANSPOSED_TILE_COUNT, MIN_ROW_TILE_WORK};
use crate::error::Result;
use crate::host::alloc;
use crate::host::scratch::ensure_len;
use crate::matrix::CsrView;
use crate::memory;
use crate::scalar::Element;

/// `map_value` is applied to each value of `a`: the identity, or conjugation.
pub(super) fn spmv<T: Element>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    map_value: impl Fn(T) -> T + Sync,
    x: &[T],
    update: Update<T>,
    y: &mut [T],
) -> Result<()> {
    assert_eq!((x.len(), y.len()), a.shape());
    let scatter_rows = |rows: Range<usize>, sums: &mut [T]| {
        let sums = &mut sums[..a.cols()];
        sums.fill(T::ZERO);
        let bounds = a.offsets()[rows.start..=rows.end].array_windows();
        for (&[start, end], &factor) in bounds.zip(&x[rows]) {
            for entry in start..end {
                // SAFETY: a view's offsets lie within its entries, and its columns below `cols`.
                unsafe {
                    let sum = sums.get_unchecked_mut(*a.indices().get_unchecked(entry) as usize);
                    *sum = sum.plus(map_value(*a.values().get_unchecked(entry)).times(factor));
                }
            }
        }
    };
    let max_tile_count = (a.nnz() / MIN_ROW_TILE_WORK).min(MAX_TRANSPOSED_TILE_COUNT);
    let tile_count = match a.nnz() / a.cols().max(1) {
        column_nnz if column_nnz < 2 || max_tile_count < 2 => 1,
        column_nnz => 1 << (column_nnz / 16).clamp(2, max_tile_count).ilog2(),
    };
    if tile_count == 1 && update.is_overwrite() {
        scatter_rows(0..a.rows(), y);
        return cpu.check_cancelled();
    }

    let required = alloc::size_of_array::<T>(tile_count as u64 * a.cols() as u64);
    memory::check_allocation(required, "the partial sums of a transposed product")?;
    let partition = Partition::whole_rows(a.offsets(), tile_count);
    // The first tile's sums are `y` itself, unless `y` is still to be read.
    let in_place_len = if update.is_overwrite() { y.len() } else { 0 };
    let output_index = |boundary: MergeCoordinate| boundary.row.min(1) * in_place_len;
    let sum_tile = |tile: Tile, y: &mut [T]| {
        let mut buffer = y.is_empty().then(|| cpu.take_scratch());
        scatter_rows(tile.rows, buffer.as_mut().map_or(Ok(y), |sums| ensure_len(sums, a.cols()))?);
        Ok(buffer)
    };
    let buffers = partition.try_map_parts(cpu, &mut y[..in_place_len], output_index, sum_tile)?;
    let partial_sums = Vec::from_iter(buffers.iter().flatten().map(|sums| &sums[..a.cols()]));
    let add_partial_sums = |Tile { rows: columns, .. }, y: &mut [T]| {
        if update.is_overwrite() {
            for sums in &partial_sums {
                y.iter_mut().zip(&sums[columns.start..]).for_each(|(y, &sum)| *y = y.plus(sum));
            }
            return;
        }
        for (column, output) in columns.zip(y) {
            let sum = partial_sums.iter().fold(T::ZERO, |total, sums| total.plus(sums[column]));
            update.apply(sum, output);
        }
    };
    let columns = Partition::uniform(a.cols(), MIN_ROW_TILE_WORK).with_max_workers(tile_count);
    columns.for_each(cpu, y, |boundary| boundary.row, add_partial_sums)
}
