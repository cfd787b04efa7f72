//! Sorts each row by column, stably.
//!
//! Rows of up to 192 entries are sorted by ranking: vectors count the columns below each entry's,
//! with no branch, in O(n² / 16). Longer rows go through the segmented merge, in O(n log n).

use std::ops::Range;

use fearless_simd::u32x16;

use crate::backend::Runs;
use crate::cpu::Cpu;
use crate::cpu::primitives::segmerge;
use crate::cpu::runtime::builder::CsrChunk;
use crate::cpu::runtime::partition::Partition;
use crate::cpu::runtime::simd::{
    Select, Simd, SimdBase, SimdMask, hide_index, in_new_frame, load_padded, vectorized,
};
use crate::cpu::tuning::SORT_TILE_NNZ;
use crate::error::Result;
use crate::host::alloc;
use crate::scalar::Element;

const VECTOR_LEN: usize = 16;

/// Sorts the rows, and returns whether any has a duplicate column.
pub(super) fn sort_rows<V: Element>(
    cpu: &Cpu,
    offsets: &[usize],
    columns: &mut [u32],
    values: &mut [V],
) -> Result<bool> {
    let partition = Partition::whole_rows(offsets, columns.len().div_ceil(SORT_TILE_NNZ));
    let has_duplicates = partition.try_map_parts(
        cpu,
        (columns, values),
        |boundary| boundary.entry,
        |tile, part| sort_tile(cpu, &offsets[tile.rows.start..=tile.rows.end], part.0, part.1),
    )?;
    Ok(has_duplicates.contains(&true))
}

/// Sorts the rows of `chunk`.
pub(crate) fn sort_chunk<V: Element>(cpu: &Cpu, chunk: &mut CsrChunk<V>) -> Result<()> {
    let (offsets, columns, values) = chunk.parts_mut();
    sort_tile(cpu, offsets, columns, values).map(drop)
}

/// The range of each row in a tile's arrays, which begin at entry `offsets[0]`.
#[inline(always)]
fn iter_rows(offsets: &[usize]) -> impl Iterator<Item = Range<usize>> {
    let first = offsets[0];
    offsets.array_windows().map(move |[start, end]| start - first..end - first)
}

/// Whether the columns of each row strictly increase. `offsets` must not decrease.
#[inline(always)]
pub(super) fn has_increasing_rows(offsets: &[usize], columns: &[u32]) -> bool {
    // A column may fail to increase only at the start of a row. Counting both needs no branch.
    let pairs = (&columns[..columns.len().saturating_sub(1)], columns.get(1..).unwrap_or_default());
    let mut descent_count = 0u32;
    for (left, right) in pairs.0.iter().zip(pairs.1) {
        descent_count = descent_count.wrapping_add(u32::from(left >= right));
    }
    if descent_count as usize >= offsets.len() || columns.len() > u32::MAX as usize {
        return false;
    }
    for Range { start, end } in iter_rows(offsets) {
        let index = hide_index(start.wrapping_sub(1));
        if let (Some(left), Some(right)) = (pairs.0.get(index), pairs.1.get(index)) {
            descent_count -= u32::from((left >= right) & (start < end));
        }
    }
    descent_count == 0
}

fn sort_tile<V: Element>(
    cpu: &Cpu,
    offsets: &[usize],
    columns: &mut [u32],
    values: &mut [V],
) -> Result<bool> {
    let is_canonical =
        |columns: &[u32]| vectorized!(cpu.isa, |_simd| has_increasing_rows(offsets, columns));
    if is_canonical(columns) {
        return Ok(false);
    }
    // Rows are read from one copy and written to the other, so no load waits for a store.
    let input = (&alloc::copy_slice(columns)?[..], &alloc::copy_slice(values)?[..]);
    let mut has_long_rows = false;
    vectorized!(cpu.isa, |simd| for row in iter_rows(offsets) {
        let output = (&mut columns[row.clone()], &mut values[row.clone()]);
        match row.len().div_ceil(VECTOR_LEN) {
            0 | 1 => sort_by_rank::<_, _, 1>(simd, input, row.start, output),
            2 => sort_by_rank::<_, _, 2>(simd, input, row.start, output),
            3 | 4 => sort_by_rank::<_, _, 4>(simd, input, row.start, output),
            5..=7 => sort_by_rank::<_, _, 7>(simd, input, row.start, output),
            8..=12 => sort_by_rank::<_, _, 12>(simd, input, row.start, output),
            _ => has_long_rows = true,
        }
    });
    if has_long_rows {
        // Each non-decreasing range is a run, so a row that is already sorted is left unchanged.
        let mut segments = alloc::with_capacity(offsets.len())?;
        let mut runs = alloc::zeroed(columns.len() + 2)?;
        let mut run_count = 0;
        segments.push(0);
        for row in iter_rows(offsets) {
            for end in row.start + 1..row.end + 1 {
                runs[run_count + 1] = end;
                run_count += usize::from(end == row.end || columns[end] < columns[end - 1]);
            }
            segments.push(run_count);
        }
        let runs = Runs { segments: &segments, runs: &runs[..=run_count] };
        segmerge::merge(cpu, runs, columns, values)?;
    }
    Ok(!is_canonical(columns))
}

/// Writes the row at index `start` of `input` to `output`, sorted. It fits `VECTOR_COUNT` vectors.
#[inline(always)]
fn sort_by_rank<V: Copy, S: Simd, const VECTOR_COUNT: usize>(
    simd: S,
    (columns, values): (&[u32], &[V]),
    start: usize,
    output: (&mut [u32], &mut [V]),
) {
    in_new_frame!({
        let len = output.0.len();
        let lanes = u32x16::from_fn(simd, |lane| lane as u32);
        let mut vectors = [u32x16::splat(simd, u32::MAX); VECTOR_COUNT];
        for (index, vector) in vectors.iter_mut().enumerate() {
            let loaded = u32x16::load_array(simd, load_padded(columns, start + index * VECTOR_LEN));
            let is_entry = (lanes + (index * VECTOR_LEN) as u32).simd_lt(len as u32);
            *vector = is_entry.select(loaded, *vector);
        }
        // Equal columns have the same rank, and take the indices from it on in their input order.
        let mut tie_counts = [[0u8; VECTOR_LEN]; VECTOR_COUNT];
        for (&column, &value) in columns[start..][..len].iter().zip(&values[start..]) {
            let mut rank = 0;
            for vector in vectors {
                rank += vector.simd_lt(column).to_bitmask().count_ones() as usize;
            }
            let tie_count = &mut tie_counts.as_flattened_mut()[rank];
            let output_index = rank + usize::from(std::mem::replace(tie_count, *tie_count + 1));
            output.0[output_index] = column;
            output.1[output_index] = value;
        }
    })
}
