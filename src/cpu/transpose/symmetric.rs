//! Transposition of a matrix with a symmetric pattern, as FEM matrices and undirected graphs have.
//!
//! The transpose then shares the pattern, and only the values move. In row-major order, the entries
//! (i, j) of column j meet their transposed entries (j, i) in order, so a cursor in each row j finds
//! them. That needs no counting pass, and writes sequentially. Each match is verified.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::u32x8;

use crate::cpu::Cpu;
use crate::cpu::runtime::partition::{Partition, Tile};
use crate::cpu::runtime::row_indices::{RowExpander, split_into_blocks};
use crate::cpu::runtime::simd::{LANES, Pack, Simd, SimdBase, prefetch, vectorized};
use crate::cpu::tuning::{
    CURSOR_SEARCH_COST, ENTRY_BLOCK_LEN, MAX_CACHED_NNZ, MIN_SYMMETRIC_NNZ, MIN_SYMMETRIC_TILE_NNZ,
};
use crate::error::Result;
use crate::host::alloc::UninitVec;
use crate::host::scratch::ensure_len;
use crate::matrix::CsrView;
use crate::scalar::Element;

/// The values of the transpose, or `None` if the pattern is not symmetric or sorting is faster.
pub(super) fn transpose_values<T: Element>(cpu: &Cpu, a: CsrView<'_, T>) -> Result<Option<Vec<T>>> {
    let nnz = a.nnz();
    if a.rows() != a.cols() || !(MIN_SYMMETRIC_NNZ.max(a.rows())..u32::MAX as usize).contains(&nnz)
    {
        return Ok(None);
    }
    let Some(bandwidth) = estimate_bandwidth(a) else { return Ok(None) };
    // A tile in the middle searches for a cursor in each row of its band, which limits the tiles.
    let worker_count = cpu.create_team(nnz / MIN_SYMMETRIC_TILE_NNZ).size();
    let tile_count = worker_count.min((nnz / (4 * bandwidth).clamp(1, a.rows())).max(2));
    if 4 * tile_count < worker_count {
        return Ok(None);
    }
    let partition = Partition::whole_rows(a.offsets(), tile_count);
    let summaries =
        partition.try_map(cpu, |tile| Ok(vectorized!(cpu.isa, |_simd| summarize_tile(a, tile))))?;
    if summaries.iter().fold(0, |sum, summary| summary.checksum.wrapping_add(sum)) != 0 {
        return Ok(None);
    }

    let mut values = UninitVec::new(nnz)?;
    let transpose_tile = |tile: Tile, values: &mut [MaybeUninit<T>]| {
        let columns = summaries[tile.index].columns.clone();
        let earlier_ends = summaries[..tile.index].iter().map(|summary| summary.columns.end);
        let shared_columns = columns.start..columns.end.min(earlier_ends.max().unwrap_or(0));
        let mut buffer = cpu.take_scratch();
        let cursors = ensure_len(&mut buffer, columns.len())?;
        // SAFETY: `columns` covers the tile's columns.
        Ok(vectorized!(cpu.isa, |simd| unsafe {
            gather_tile(simd, a, tile, shared_columns, cursors, values)
        }))
    };
    let matches =
        partition.try_map_parts(cpu, values.slots(), |start| start.entry, transpose_tile)?;
    // SAFETY: the tiles cover the entries, and each that matched wrote all of its values.
    Ok((!matches.contains(&false)).then(|| unsafe { values.assume_init(nnz) }))
}

/// The largest |i − j| of sampled entries (i, j), or `None` if one has no entry (j, i).
fn estimate_bandwidth<T: Element>(a: CsrView<'_, T>) -> Option<usize> {
    let sample_count = (a.nnz() >> 13).clamp(2, 256);
    (0..sample_count).try_fold(0, |bandwidth, sample| {
        let entry = (a.nnz() - 1) / (2 * sample_count) * (2 * sample + 1);
        let row = a.offsets().partition_point(|&start| start <= entry) - 1;
        let column = a.indices()[entry] as usize;
        a.position(column, row).map(|_| bandwidth.max(row.abs_diff(column)))
    })
}

struct TileSummary {
    columns: Range<usize>,
    /// The wrapping sum of j − i over the entries. It is zero over a symmetric pattern, and seldom
    /// over any other, even one with a single unmatched entry.
    checksum: u32,
}

#[inline(always)]
fn summarize_tile<T: Element>(a: CsrView<'_, T>, tile: Tile) -> TileSummary {
    let mut min_column = u32::MAX;
    let mut max_column = 0;
    let mut checksum = 0u32;
    for &column in &a.indices()[tile.entries] {
        min_column = min_column.min(column);
        max_column = max_column.max(column);
        checksum = checksum.wrapping_add(column);
    }
    let offsets = &a.offsets()[tile.rows.start..=tile.rows.end];
    for (index, (start, end)) in offsets.iter().zip(&offsets[1..]).enumerate() {
        let row = (tile.rows.start + index) as u32;
        checksum = checksum.wrapping_sub(row.wrapping_mul((end - start) as u32));
    }
    TileSummary { columns: min_column.min(max_column) as usize..max_column as usize + 1, checksum }
}

/// Writes the transposed value of each entry of `tile`, and returns whether all of them exist.
/// Earlier tiles have entries only in the `shared_columns`, and left of them.
///
/// # Safety
/// `cursors` must have a slot for each column of the tile, from `shared_columns.start` on.
#[inline(always)]
unsafe fn gather_tile<T: Element, S: Simd>(
    simd: S,
    a: CsrView<'_, T>,
    Tile { rows, entries, .. }: Tile,
    shared_columns: Range<usize>,
    cursors: &mut [u32],
    values: &mut [MaybeUninit<T>],
) -> bool {
    let first_column = shared_columns.start;
    let starts = &a.offsets()[first_column..];
    let ends = &starts[1..];
    // A cursor starts after the matches of earlier tiles, which takes a search for each shared
    // column. If those are many, the last tile runs backwards from the ends of the rows instead.
    let is_reversed =
        rows.end == a.rows() && CURSOR_SEARCH_COST * shared_columns.len() > entries.len();
    for (cursor, &offset) in cursors.iter_mut().zip(if is_reversed { ends } else { starts }) {
        *cursor = offset as u32;
    }
    if !is_reversed {
        for (row, cursor) in shared_columns.zip(&mut *cursors) {
            *cursor +=
                a.row(row).0.partition_point(|&column| (column as usize) < rows.start) as u32;
        }
    }

    let mut blocks = split_into_blocks(entries.clone());
    let mut expander = RowExpander::new(a.offsets());
    let mut sources = [0u32; ENTRY_BLOCK_LEN];
    while let Some(block) = if is_reversed { blocks.next_back() } else { blocks.next() } {
        let sources = &mut sources[..block.len()];
        let cursors = cursors.as_mut_ptr().wrapping_sub(first_column);
        // SAFETY: guaranteed by the caller.
        let cursor = |column: u32| unsafe { &mut *cursors.wrapping_add(column as usize) };
        let pairs = sources.iter_mut().zip(&a.indices()[block.clone()]);
        if is_reversed {
            for (source, &column) in pairs.rev() {
                *source = cursor(column).wrapping_sub(1);
                *cursor(column) = *source;
            }
        } else {
            for (source, &column) in pairs {
                *source = *cursor(column);
                *cursor(column) = source.wrapping_add(1);
            }
        }
        let block_rows = expander.expand(simd, block.clone());
        // The hardware prefetcher follows neither a backward pass nor this many streams.
        if a.nnz() > MAX_CACHED_NNZ && is_reversed {
            for row in (block_rows[0]..=block_rows[block.len() - 1]).step_by(LANES) {
                prefetch(a.offsets(), (row as usize).wrapping_sub(2 * ENTRY_BLOCK_LEN));
            }
            for entry in block.clone().step_by(2 * LANES) {
                prefetch(a.indices(), entry.wrapping_sub(2 * ENTRY_BLOCK_LEN));
            }
        }
        if a.nnz() > MAX_CACHED_NNZ {
            for &source in &*sources {
                prefetch(a.values(), source as usize);
                prefetch(a.indices(), source as usize);
            }
        }
        let output = &mut values[block.start - entries.start..block.end - entries.start];
        if !gather_block(simd, a, sources, block_rows, output) {
            return false;
        }
    }
    // A cursor that has left its row found its matches in another.
    cursors.iter().zip(starts).zip(ends).fold(true, |all, ((&cursor, &start), &end)| {
        all & (start <= cursor as usize) & (cursor as usize <= end)
    })
}

/// Writes the value of each entry in `sources`, and returns whether each has its expected column.
#[inline(always)]
fn gather_block<T: Element, S: Simd>(
    simd: S,
    a: CsrView<'_, T>,
    sources: &[u32],
    expected_columns: &[u32],
    output: &mut [MaybeUninit<T>],
) -> bool {
    if sources.iter().fold(0, |max, &source| max.max(source)) as usize >= a.nnz() {
        return false;
    }
    let packs = sources.as_chunks::<LANES>().0.iter().zip(expected_columns.as_chunks().0);
    let mut differences = u32x8::splat(simd, 0);
    for ((sources, expected), output) in packs.zip(output.as_chunks_mut().0) {
        let source = |lane: usize| sources[lane] as usize;
        // SAFETY: the sources are checked above.
        unsafe {
            *output = Pack::gather(simd, a.values(), source).to_array().map(MaybeUninit::new);
            let actual = Pack::gather(simd, a.indices(), source).to_array();
            differences |= u32x8::load_array(simd, actual) ^ u32x8::load_array_ref(simd, expected);
        }
    }
    let mut differences = differences.reduce_max();
    for index in sources.len() / LANES * LANES..sources.len() {
        output[index].write(a.values()[sources[index] as usize]);
        differences |= a.indices()[sources[index] as usize] ^ expected_columns[index];
    }
    differences == 0
}
