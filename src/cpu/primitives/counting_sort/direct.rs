//! A counting sort in one scatter, in which each thread takes a range of keys.
//!
//! Threads divide the keys and not the entries, because false sharing costs far more than skipping
//! another thread's entries. Where keys follow their position, as in a banded matrix, a thread
//! reads only the blocks that overlap its range.

use std::convert::identity;
use std::mem::MaybeUninit;

use super::Entries;
use super::kernel::{Run, SharedOutput, convert_counts_to_offsets, count, scatter, write_to};
use crate::cpu::Cpu;
use crate::cpu::runtime::partition::{MergeCoordinate, Partition, Tile};
use crate::cpu::runtime::simd::{find_min_max, vectorized};
use crate::cpu::tuning::ENTRY_BLOCK_LEN;
use crate::error::Result;
use crate::host::alloc;
use crate::scalar::Element;

/// Ranges of keys with about equally many entries.
pub(super) struct KeyPartition {
    /// Each tile's `rows` are its keys.
    tiles: Partition,
    /// The minimum and maximum key of each block of entries.
    block_bounds: Vec<[u32; 2]>,
}

impl KeyPartition {
    pub(super) fn new<T>(cpu: &Cpu, entries: Entries<'_, T>, tile_count: usize) -> Result<Self> {
        let keys = entries.keys;
        let sample_count = (keys.len() >> 8).clamp(16 * tile_count, 512 * tile_count);
        // The jitter keeps samples from aliasing with rows of equal length.
        let take_sample = |sample: usize| keys[keys.len() / sample_count * sample + sample % 7];
        let mut samples = Vec::from_iter((0..sample_count).map(take_sample));
        samples.sort_unstable();
        let splitters =
            (1..tile_count).map(|tile| samples[sample_count * tile / tile_count] as usize);
        let first_keys = [0].into_iter().chain(splitters).chain([entries.key_count]);
        let boundaries = first_keys.map(|row| MergeCoordinate { row, entry: 0 });

        let find_bounds = |tile: Tile, bounds: &mut [[u32; 2]]| {
            let blocks = keys[tile.rows.start * ENTRY_BLOCK_LEN..].chunks(ENTRY_BLOCK_LEN);
            vectorized!(cpu.isa, |_simd| for (bounds, block) in bounds.iter_mut().zip(blocks) {
                *bounds = find_min_max(block).into();
            });
        };
        let block_count = keys.len().div_ceil(ENTRY_BLOCK_LEN);
        let mut block_bounds = alloc::zeroed(block_count)?;
        let blocks = Partition::uniform(block_count, block_count.div_ceil(tile_count));
        blocks.for_each(cpu, &mut block_bounds[..], |boundary| boundary.row, find_bounds)?;
        Ok(Self { tiles: Partition::from_boundaries(boundaries.collect()), block_bounds })
    }

    /// The mean number of tiles that read an entry, from a sample.
    pub(super) fn read_amplification(&self) -> usize {
        let sample = self.block_bounds.iter().step_by(self.block_bounds.len().div_ceil(64));
        let count_readers = |bounds| {
            self.tiles.tiles().filter(|tile| classify_block(tile, bounds).is_some()).count()
        };
        sample.clone().map(count_readers).sum::<usize>() / sample.len()
    }

    /// The entries that `tile` must read, out of `len`.
    fn list_runs(&self, tile: &Tile, len: usize) -> impl Iterator<Item = Run> {
        let classify = |bounds: &_| classify_block(tile, bounds);
        let runs = self.block_bounds.chunk_by(move |left, right| classify(left) == classify(right));
        let mut end = 0;
        runs.filter_map(move |blocks| {
            let start = end;
            end = len.min(start + blocks.len() * ENTRY_BLOCK_LEN);
            classify(&blocks[0]).map(|is_mixed| (start..end, is_mixed.then(|| tile.rows.clone())))
        })
    }
}

/// `None` if a block cannot have keys of `tile`, and otherwise whether it has other keys too.
fn classify_block(tile: &Tile, bounds: &[u32; 2]) -> Option<bool> {
    let [min_key, max_key] = bounds.map(|key| key as usize);
    (min_key < tile.rows.end && max_key >= tile.rows.start)
        .then_some(min_key < tile.rows.start || max_key >= tile.rows.end)
}

/// # Safety
/// `partition` must be that of `entries`. `ends` must have a slot for each key, and `output` for
/// each entry.
pub(super) unsafe fn sort<T: Element>(
    cpu: &Cpu,
    entries: Entries<'_, T>,
    partition: &KeyPartition,
    ends: &mut [MaybeUninit<usize>],
    output: SharedOutput<'_, T>,
) -> Result<()> {
    let len = entries.keys.len();
    let first_key = |boundary: MergeCoordinate| boundary.row;
    let count_tile = |tile: Tile, counts: &mut [MaybeUninit<usize>]| {
        let runs = partition.list_runs(&tile, len);
        let counts = (tile.rows.start, counts);
        // SAFETY: the runs select only this tile's keys.
        Ok(unsafe { count(cpu.isa, entries.keys, runs, identity, counts) }.iter().sum())
    };
    let mut starts = partition.tiles.try_map_parts(cpu, &mut *ends, first_key, count_tile)?;
    convert_counts_to_offsets(&mut starts, 0);
    let scatter_tile = |tile: Tile, cursors: &mut [usize]| {
        convert_counts_to_offsets(cursors, starts[tile.index]);
        let runs = partition.list_runs(&tile, len);
        let cursors = (tile.rows.start, cursors);
        // SAFETY: the same runs were counted, so the tiles' cursors pass disjoint indices.
        unsafe { scatter(cpu.isa, entries, runs, identity, cursors, write_to(output)) };
    };
    // SAFETY: each tile has initialised its counts.
    partition.tiles.for_each(cpu, unsafe { ends.assume_init_mut() }, first_key, scatter_tile)
}
