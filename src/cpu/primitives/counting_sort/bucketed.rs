//! A counting sort in two scatters. The first distributes the entries into a few hundred buckets of
//! consecutive keys, which are few enough write streams for the cache. The second sorts each bucket
//! in cache.

use std::mem::MaybeUninit;

use super::kernel::{SharedOutput, SharedSlice, count, scatter, sort_serially, write_to};
use super::{Entries, MinorIndices};
use crate::cpu::Cpu;
use crate::cpu::runtime::partition::{MergeCoordinate, Partition, Tile};
use crate::cpu::runtime::simd::prefetch_address;
use crate::cpu::tuning::{
    BUCKET_PREFETCH_DISTANCE, MAX_BUCKET_COUNT, MIN_BUCKET_LEN, SORT_BIN_BITS,
};
use crate::error::Result;
use crate::host::alloc;
use crate::host::scratch::{Scratch, ensure_len};
use crate::scalar::Element;

/// Whether the keys are so few that each has a bucket, with a long range of it for each thread.
/// There is then no second scatter.
pub(super) fn has_bucket_per_key<T>(entries: Entries<'_, T>, worker_count: usize) -> bool {
    entries.key_count < 1 << SORT_BIN_BITS
        && entries.keys.len() >= 64 * worker_count * entries.key_count
}

/// # Safety
/// `ends` must have a slot for each key, and `output` for each entry.
pub(super) unsafe fn sort<T: Element>(
    cpu: &Cpu,
    entries: Entries<'_, T>,
    worker_count: usize,
    ends: &mut [MaybeUninit<usize>],
    output: SharedOutput<'_, T>,
) -> Result<()> {
    let len = entries.keys.len();
    let tiles = Partition::uniform(len, len.div_ceil(worker_count));
    let shift = entries.key_count.bit_width().saturating_sub(SORT_BIN_BITS);
    let bin_count = entries.key_count.div_ceil(1 << shift);
    let bin_index = move |key: usize| key >> shift;
    let histograms = tiles.try_map(cpu, |tile| {
        let counts = (0, &mut Box::new_uninit_slice(bin_count)[..]);
        // SAFETY: each key has a bin.
        Ok(unsafe { count(cpu.isa, entries.keys, [(tile.entries, None)], bin_index, counts) }
            .to_vec())
    })?;

    // Buckets are made of whole bins, so that they are even where a few keys have most entries.
    let is_single_pass = has_bucket_per_key(entries, worker_count);
    let bucket_len = if is_single_pass { 0 } else { MIN_BUCKET_LEN.max(len / MAX_BUCKET_COUNT) };
    let mut boundaries = Vec::<MergeCoordinate>::new();
    let mut entry = 0;
    let bucket_of_bin = Vec::from_iter((0..bin_count).map(|bin| {
        if boundaries.last().is_none_or(|start| entry - start.entry >= bucket_len) {
            boundaries.push(MergeCoordinate { row: bin << shift, entry });
        }
        entry += histograms.iter().map(|counts| counts[bin]).sum::<usize>();
        (boundaries.len() - 1) as u16
    }));
    boundaries.push(MergeCoordinate { row: entries.key_count, entry: len });

    let mut next_indices = Vec::from_iter(boundaries.iter().map(|start| start.entry));
    let tile_cursors = Vec::from_iter(histograms.iter().map(|counts| {
        let cursors = next_indices.clone();
        for (count, &bucket) in counts.iter().zip(&bucket_of_bin) {
            next_indices[usize::from(bucket)] += count;
        }
        cursors
    }));
    let mut keys = cpu.take_scratch::<Vec<u32>>();
    keys.clear();
    alloc::reserve(&mut keys, if is_single_pass { 0 } else { len })?;
    let keys = keys.spare_capacity_mut();
    let shared_keys = SharedSlice::new(keys);
    let bucket_of_bin = &bucket_of_bin[..];
    // SAFETY: each key has a bin, and the same entries were counted, so the tiles' cursors pass
    // disjoint indices.
    let scatter_tile = |tile: Tile, ()| unsafe {
        let bucket_index = move |key| usize::from(*bucket_of_bin.get_unchecked(bin_index(key)));
        let write = move |index: usize, key: u32, minor_index: u32, value: T| {
            write_to(output)(index, key, minor_index, value);
            // Stores commit in order, so one that misses the cache would stall the rest.
            prefetch_address(output.0.address(index + BUCKET_PREFETCH_DISTANCE));
            prefetch_address(output.1.address(index + BUCKET_PREFETCH_DISTANCE));
            if !is_single_pass {
                shared_keys.address(index).write(key);
                prefetch_address(shared_keys.address(index + BUCKET_PREFETCH_DISTANCE));
            }
        };
        let cursors = (0, &mut tile_cursors[tile.index].clone()[..]);
        scatter(cpu.isa, entries, [(tile.entries, None)], bucket_index, cursors, write);
    };
    tiles.for_each(cpu, (), |_| 0, scatter_tile)?;
    if is_single_pass {
        ends.iter_mut().zip(&boundaries[1..]).for_each(|(end, next)| _ = end.write(next.entry));
        return Ok(());
    }
    let buckets = Partition::from_boundaries(boundaries);
    // SAFETY: the first scatter has written every index, with each bucket's keys in its range.
    unsafe { sort_buckets(cpu, &buckets, keys[..len].assume_init_ref(), ends, output) }
}

/// # Safety
/// `output` must hold an entry for each of `keys`, and each bucket's keys must lie in its `rows`.
unsafe fn sort_buckets<T: Element>(
    cpu: &Cpu,
    buckets: &Partition,
    keys: &[u32],
    ends: &mut [MaybeUninit<usize>],
    output: SharedOutput<'_, T>,
) -> Result<()> {
    type Buffers<T> = (Scratch<Vec<u32>>, Scratch<Vec<T>>);
    let sort_bucket = |buffers: &mut Buffers<T>, bucket: Tile, ends: &mut [MaybeUninit<usize>]| {
        let Tile { rows: key_range, entries: range, .. } = bucket;
        let indices = ensure_len(&mut buffers.0, range.len())?;
        let values = ensure_len(&mut buffers.1, range.len())?;
        // SAFETY: guaranteed by the caller. Buckets are disjoint.
        unsafe {
            output.0.address(range.start).copy_to(indices.as_mut_ptr(), range.len());
            output.1.address(range.start).copy_to(values.as_mut_ptr(), range.len());
            let minor_indices = MinorIndices::Explicit(indices);
            let keys = &keys[range.clone()];
            let entries = Entries { key_count: key_range.end, keys, minor_indices, values };
            sort_serially(cpu.isa, entries, (key_range.start, ends), (range.start, output));
        }
        Ok(())
    };
    let take_buffers = || (cpu.take_scratch(), cpu.take_scratch());
    buckets.try_for_each_with(cpu, ends, |boundary| boundary.row, take_buffers, sort_bucket)
}
