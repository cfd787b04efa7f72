//! Divides a row with a large fraction of all products among the threads.
//!
//! Its runs are partitioned by work, and each part is summed to one run. Those few runs are then
//! divided at common columns, and each column range is merged into a chunk of its own.

use super::factors::{Run, RunSource};
use super::kernel::{RowKernel, Workspace};
use super::stats::Method;
use crate::backend::SpgemmOptions;
use crate::cpu::primitives::segmerge::key::MAX_SLOT_COUNT;
use crate::cpu::runtime::builder::{CsrChunk, Tile};
use crate::cpu::runtime::partition::{MergeCoordinate, Partition};
use crate::cpu::tuning::{
    MAX_SPLIT_PARTS, MIN_SPLIT_PART_FLOPS, SPLIT_FRACTION_DENOMINATOR, SPLIT_RANGE_NNZ,
};
use crate::error::Result;
use crate::host::alloc;
use crate::host::scratch::Reusable;
use crate::matrix::{check_growth, csr_bytes};
use crate::scalar::Element;

/// The tiles of `kernel`, of which those of split rows are already computed.
pub(super) fn create_tiles<T: Element>(
    kernel: &RowKernel<'_, T>,
    options: &SpgemmOptions,
    budget: u64,
) -> Result<Vec<Tile<T>>> {
    let shape = kernel.factors.product_shape();
    let max_unsplit_flops =
        (kernel.flops.total() / SPLIT_FRACTION_DENOMINATOR).max(2 * MIN_SPLIT_PART_FLOPS as u64);
    let partition = kernel.partition_rows()?;
    let mut tiles = alloc::with_capacity(partition.tile_count())?;
    let mut split_nnz = 0;
    let mut split_bytes = 0;
    for rows in partition.tiles().map(|tile| tile.rows) {
        let flops = kernel.flops.in_rows(rows.clone());
        // The parts of a split row are scratch, and so are its column ranges until the result is
        // allocated. Each has space for all the parts' entries, and may have grown by half.
        let max_part_nnz = flops.min(MAX_SPLIT_PARTS as u64 * shape.1 as u64);
        let fits_budget = split_bytes + csr_bytes::<T>(0, 3 * max_part_nnz) <= budget / 2;
        let is_heavy = flops > MAX_SLOT_COUNT as u64 || flops > max_unsplit_flops && fits_budget;
        // Pruning needs a whole row in one chunk.
        if !is_heavy || options.selects() {
            tiles.push(Tile::new(rows));
            continue;
        }
        options.progress_callback.report(0, shape.0)?;
        let row_tiles = compute_split_row(kernel, rows.start)?;
        let held_nnz = split_nnz;
        for chunk in row_tiles.iter().filter_map(|tile| tile.chunk.as_ref()) {
            split_nnz += chunk.len() as u64;
            split_bytes += chunk.heap_bytes() as u64;
        }
        check_growth::<T>(shape, held_nnz, split_nnz)?;
        alloc::grow(&mut tiles, row_tiles.len() + partition.tile_count())?;
        tiles.extend(row_tiles);
    }
    Ok(tiles)
}

fn compute_split_row<T: Element>(kernel: &RowKernel<'_, T>, row: usize) -> Result<Vec<Tile<T>>> {
    let cpu = kernel.cpu;
    let parts =
        partition_runs(kernel, row).with_max_workers(kernel.max_workers).try_map(cpu, |part| {
            let mut chunk = CsrChunk::take(cpu);
            kernel.sum_runs(row, part.rows, &mut cpu.take_scratch(), &mut chunk)?;
            Ok(chunk)
        })?;

    // Regular sampling: sort evenly spaced columns of each part, and take evenly spaced splitters.
    let spacing = SPLIT_RANGE_NNZ / MAX_SPLIT_PARTS;
    let mut samples: Vec<_> =
        parts.iter().flat_map(|part| part.columns().iter().step_by(spacing)).collect();
    samples.sort_unstable();
    let splitters = samples.into_iter().step_by(MAX_SPLIT_PARTS).skip(1).copied();
    let splitters: Vec<_> = [0].into_iter().chain(splitters).chain([u32::MAX]).collect();

    let range_count = splitters.len() - 1;
    Partition::uniform(range_count, 1).with_max_workers(kernel.max_workers).try_map(cpu, |range| {
        let runs: Vec<_> = parts
            .iter()
            .map(|part| {
                let [start, end] = [splitters[range.index], splitters[range.index + 1]]
                    .map(|splitter| part.columns().partition_point(|&column| column < splitter));
                Run::from_sums(part.columns(), part.values(), start..end)
            })
            .collect();
        let mut chunk = CsrChunk::take(cpu);
        let cols = kernel.factors.b().cols();
        let workspace = &mut cpu.take_scratch::<Workspace<T>>().merge;
        workspace.merge_long_row(cpu.isa, &runs[..], 0..runs.len(), None, cols, &mut chunk)?;
        let is_last = range.index + 1 == range_count;
        if is_last {
            chunk.end_row();
            chunk.counters[Method::Split as usize] = 1;
        }
        Ok(Tile { rows: row..row + usize::from(is_last), chunk: Some(chunk) })
    })
}

/// Divides the entries of A's `row` into parts with about equal products. A tile's rows are runs.
fn partition_runs<T: Element>(kernel: &RowKernel<'_, T>, row: usize) -> Partition {
    let entries = kernel.factors.a().row_range(row);
    let part_flops = kernel.flops.in_row(row) as usize / MAX_SPLIT_PARTS;
    let max_flops = part_flops.clamp(MIN_SPLIT_PART_FLOPS, MAX_SLOT_COUNT);
    let mut boundaries = vec![entries.start];
    let mut flops = 0;
    for entry in entries.clone() {
        let run_len = kernel.factors.run(entry).len();
        if flops > 0 && flops + run_len > max_flops {
            boundaries.push(entry);
            flops = 0;
        }
        flops += run_len;
    }
    boundaries.push(entries.end);
    Partition::from_boundaries(
        boundaries.into_iter().map(|row| MergeCoordinate { row, entry: 0 }).collect(),
    )
}
