//! Segmented merge (Ji et al., 2021): the sorted runs of each segment become one.
//!
//! Neighbouring runs are grouped into cache-sized tiles, and one thread merges each tile. That
//! completes every small segment. The remaining runs of large segments are then merged pairwise in
//! rounds, and merge path divides each pair's output into equal tiles. So the load is balanced for
//! any run lengths, and a segment of n keys in q runs takes O(n log q).

pub(in crate::cpu) mod key;
pub(in crate::cpu) mod tile;
mod workspace;

use std::ops::Range;

use bytemuck::Pod;
use workspace::Workspace;

use crate::backend::Runs;
use crate::cpu::Cpu;
use crate::cpu::runtime::partition::{MergeCoordinate, Partition};
use crate::cpu::runtime::simd::vectorized;
use crate::cpu::tuning::SEGMERGE_TILE_LEN as TILE_LEN;
use crate::error::{Result, check_length};
use crate::host::{alloc, memory};

/// A value that moves with its key. `()` serves a merge of keys alone.
pub(in crate::cpu) trait Payload: Pod + Send + Sync {}
impl<V: Pod + Send + Sync> Payload for V {}

/// Checks the arguments, and merges.
pub(in crate::cpu) fn merge_checked<V: Payload>(
    cpu: &Cpu,
    runs: Runs<'_>,
    keys: &mut [u32],
    values: &mut [V],
) -> Result<()> {
    check_length("the array of keys", keys.len(), runs.element_count())?;
    check_length("the array of values", values.len(), keys.len())?;
    Partition::uniform(keys.len(), 8 * TILE_LEN)
        .try_map(cpu, |tile| vectorized!(cpu.isa, |_simd| runs.check_sorted(keys, tile.entries)))?;
    merge(cpu, runs, keys, values)
}

/// Merges runs that are known to be sorted.
pub(in crate::cpu) fn merge<V: Payload>(
    cpu: &Cpu,
    runs: Runs<'_>,
    keys: &mut [u32],
    values: &mut [V],
) -> Result<()> {
    let (partition, large_segments) = partition_runs(runs);
    let buffer_len = large_segments.last().map_or(0, |offsets| offsets[offsets.len() - 1]);
    memory::check_allocation(
        alloc::size_of_array::<(u32, V)>(buffer_len as u64),
        "the second buffer of a merge",
    )?;
    let mut key_buffer = alloc::zeroed(buffer_len)?;
    let mut value_buffer = alloc::zeroed(buffer_len)?;
    partition.with_max_workers(keys.len() / TILE_LEN).try_for_each_with(
        cpu,
        (&mut *keys, &mut *values),
        |boundary| boundary.entry,
        || cpu.take_scratch::<Workspace<V>>(),
        |workspace, tile, output| workspace.merge_in_place(cpu.isa, runs, tile.rows, output),
    )?;
    merge_in_rounds(cpu, large_segments, (keys, values), (&mut key_buffer, &mut value_buffer))
}

/// Groups the runs into tiles, each either whole segments or a part of one. Returns the tiles,
/// whose rows are runs, and the key offsets of the parts of each segment that was divided.
fn partition_runs(Runs { segments, runs }: Runs<'_>) -> (Partition, Vec<Vec<usize>>) {
    // The last run boundary within `TILE_LEN` keys of `run`, or else the next one.
    let find_tile_end = |run: usize| {
        (runs.partition_point(|&offset| offset <= runs[run] + TILE_LEN) - 1).max(run + 1)
    };
    let mut boundaries = vec![0];
    let mut large_segments = Vec::new();
    let mut run = 0;
    while run < runs.len() - 1 {
        let tile_end = find_tile_end(run);
        let next_segment = segments.partition_point(|&first_run| first_run <= tile_end);
        if segments[next_segment - 1] > run {
            run = segments[next_segment - 1];
            boundaries.push(run);
            continue;
        }
        let mut offsets = vec![runs[run]];
        while run < segments[next_segment] {
            run = find_tile_end(run).min(segments[next_segment]);
            boundaries.push(run);
            offsets.push(runs[run]);
        }
        offsets.dedup();
        large_segments.push(offsets);
    }
    let boundaries =
        boundaries.into_iter().map(|run| MergeCoordinate { row: run, entry: runs[run] });
    (Partition::from_boundaries(boundaries.collect()), large_segments)
}

/// One task of a round: the range `output` of the merge of two neighbouring runs.
struct PairTile {
    left: Range<usize>,
    right: Range<usize>,
    output: Range<usize>,
}

/// Merges the runs of each segment, given by their offsets, pairwise until one is left in `source`.
fn merge_in_rounds<'a, V: Payload>(
    cpu: &Cpu,
    mut segments: Vec<Vec<usize>>,
    mut source: (&'a mut [u32], &'a mut [V]),
    mut target: (&'a mut [u32], &'a mut [V]),
) -> Result<()> {
    for round in 0.. {
        // A merged segment is complete only once it is back in the caller's arrays.
        segments.retain(|offsets| offsets.len() > 2 || round % 2 == 1);
        let mut pair_tiles = Vec::new();
        for offsets in &mut segments {
            let last = offsets.pop().expect("a segment has an end offset");
            for first in (0..offsets.len()).step_by(2) {
                let [start, middle, end] =
                    [0, 1, 2].map(|step| *offsets.get(first + step).unwrap_or(&last));
                pair_tiles.extend((start..end).step_by(TILE_LEN).map(|index| PairTile {
                    left: start..middle,
                    right: middle..end,
                    output: index..end.min(index + TILE_LEN),
                }));
            }
            *offsets = offsets.iter().step_by(2).copied().chain([last]).collect();
        }
        let (Some(first), Some(last)) = (pair_tiles.first(), pair_tiles.last()) else { break };
        // A task's part extends to the next task's, over any complete segments between them.
        let Range { start, end } = first.output.start..last.output.end;
        let input = (&*source.0, &*source.1);
        Partition::uniform(pair_tiles.len(), 1).try_for_each_with(
            cpu,
            (&mut target.0[start..end], &mut target.1[start..end]),
            |boundary| pair_tiles.get(boundary.row).map_or(end, |tile| tile.output.start),
            || cpu.take_scratch::<Workspace<V>>(),
            |workspace, tile, output| {
                workspace.merge_pair(cpu.isa, &pair_tiles[tile.index], input, output)
            },
        )?;
        std::mem::swap(&mut source, &mut target);
    }
    Ok(())
}
