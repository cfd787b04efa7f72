//! Takes one tile of keys and values through the [`Merger`]: packs, merges and unpacks them.

use std::ops::Range;

use super::key::{PackedKey, WideKey, count_index_bits, fits_u32};
use super::tile::Merger;
use super::{PairTile, Payload, TILE_LEN};
use crate::backend::Runs;
use crate::cpu::runtime::simd::{Isa, LANES, find_min_max, hide_index, vectorized};
use crate::error::Result;
use crate::host::alloc;
use crate::host::scratch::{Reusable, ensure_len};

pub(super) struct Workspace<V> {
    narrow_merger: Merger<u32>,
    wide_merger: Merger<WideKey>,
    /// The tile's segment offsets, followed by its run offsets.
    offsets: Vec<u32>,
    /// The tile's values in their input order.
    values: Vec<V>,
}

impl<V> Default for Workspace<V> {
    fn default() -> Self {
        let (narrow_merger, wide_merger, offsets, values) = Default::default();
        Self { narrow_merger, wide_merger, offsets, values }
    }
}

impl<V: Payload> Reusable for Workspace<V> {
    fn heap_bytes(&self) -> usize {
        let merger_bytes = self.narrow_merger.heap_bytes() + self.wide_merger.heap_bytes();
        merger_bytes + self.offsets.heap_bytes() + self.values.heap_bytes()
    }
}

impl<V: Payload> Workspace<V> {
    /// Merges the runs with the indices `tile`, whose keys and values these are.
    pub(super) fn merge_in_place(
        &mut self,
        isa: Isa,
        Runs { segments, runs }: Runs<'_>,
        tile: Range<usize>,
        (keys, values): (&mut [u32], &mut [V]),
    ) -> Result<()> {
        // More keys than `TILE_LEN` are a single run.
        if tile.len() < 2 || keys.is_empty() || keys.len() > TILE_LEN {
            return Ok(());
        }
        let segments = &segments[segments.partition_point(|&run| run <= tile.start)
            ..segments.partition_point(|&run| run < tile.end)];
        let runs = &runs[tile.start..=tile.end];
        self.offsets.clear();
        alloc::grow(&mut self.offsets, segments.len() + 2 + runs.len())?;
        self.offsets.push(0);
        self.offsets.extend(segments.iter().map(|&run| (run - tile.start) as u32));
        self.offsets.push(tile.len() as u32);
        self.offsets.extend(runs.iter().map(|&offset| (offset - runs[0]) as u32));
        ensure_len(&mut self.values, TILE_LEN)?[..values.len()].copy_from_slice(values);
        self.merge_loaded(isa, segments.len() + 1, keys, values)
    }

    /// Writes one tile of a round to the start of `output`.
    pub(super) fn merge_pair(
        &mut self,
        isa: Isa,
        tile: &PairTile,
        input: (&[u32], &[V]),
        output: (&mut [u32], &mut [V]),
    ) -> Result<()> {
        let keys = &mut output.0[..tile.output.len()];
        let values = &mut output.1[..tile.output.len()];
        let [start, end] = [tile.output.start, tile.output.end].map(|output_index| {
            let diagonal = output_index - tile.left.start;
            let left_count = search_merge_path(
                &input.0[tile.left.clone()],
                &input.0[tile.right.clone()],
                diagonal,
            );
            (tile.left.start + left_count, tile.right.start + diagonal - left_count)
        });
        let left = start.0..end.0;
        let right = start.1..end.1;
        let is_copy = left.is_empty() || right.is_empty();
        let loaded = if is_copy { &mut *values } else { ensure_len(&mut self.values, TILE_LEN)? };
        for (range, index) in [(left.clone(), 0), (right, left.len())] {
            keys[index..][..range.len()].copy_from_slice(&input.0[range.clone()]);
            loaded[index..][..range.len()].copy_from_slice(&input.1[range]);
        }
        if is_copy {
            return Ok(());
        }
        self.offsets.clear();
        self.offsets.extend([0, 2]);
        self.offsets.extend([0, left.len() as u32, keys.len() as u32]);
        self.merge_loaded(isa, 1, keys, values)
    }

    /// Merges `keys` by `self.offsets`, and fills `values` from `self.values`.
    fn merge_loaded(
        &mut self,
        isa: Isa,
        segment_count: usize,
        keys: &mut [u32],
        values: &mut [V],
    ) -> Result<()> {
        let offsets = self.offsets.split_at(segment_count + 1);
        if const { size_of::<V>() == 0 } {
            self.narrow_merger.reserve(keys.len())?[..keys.len()].copy_from_slice(keys);
            keys.copy_from_slice(
                &self.narrow_merger.merge(isa, offsets.0, offsets.1)[..keys.len()],
            );
            return Ok(());
        }
        let loaded = self.values.first_chunk().expect("a tile of values was loaded");
        vectorized!(isa, |_simd| {
            let (min_key, max_key) = find_min_max(keys);
            if fits_u32(((max_key - min_key) as usize).saturating_add(1), keys.len()) {
                merge_packed(isa, &mut self.narrow_merger, offsets, min_key, loaded, keys, values)
            } else {
                merge_packed(isa, &mut self.wide_merger, offsets, min_key, loaded, keys, values)
            }
        })
    }
}

/// How many of the first `diagonal` keys of the stable merge of two runs come from `left`.
fn search_merge_path(left: &[u32], right: &[u32], diagonal: usize) -> usize {
    let mut low = diagonal.saturating_sub(right.len());
    let mut high = diagonal.min(left.len());
    while low < high {
        let middle = low.midpoint(high);
        if left[middle] <= right[diagonal - 1 - middle] { low = middle + 1 } else { high = middle }
    }
    low
}

#[inline(always)]
fn merge_packed<K: PackedKey, V: Payload>(
    isa: Isa,
    merger: &mut Merger<K>,
    (segments, runs): (&[u32], &[u32]),
    min_key: u32,
    loaded: &[V; TILE_LEN],
    keys: &mut [u32],
    values: &mut [V],
) -> Result<()> {
    let slot_bits = count_index_bits(keys.len());
    for (slot, (packed, &key)) in merger.reserve(keys.len())?.iter_mut().zip(&*keys).enumerate() {
        *packed = K::pack(key - min_key, slot as u32, slot_bits);
    }
    let merged = merger.merge(isa, segments, runs);
    for (key, packed) in keys.iter_mut().zip(merged) {
        *key = packed.key(slot_bits) + min_key;
    }
    // In chunks, because LLVM does not unroll a loop that calls `hide_index`.
    let fetch_value = |packed: K| loaded[hide_index(packed.slot(slot_bits) as usize) % TILE_LEN];
    let (value_chunks, last_values) = values.as_chunks_mut::<LANES>();
    for (values, packed) in value_chunks.iter_mut().zip(merged.as_chunks::<LANES>().0) {
        (0..LANES).for_each(|lane| values[lane] = fetch_value(packed[lane]));
    }
    for (value, &packed) in last_values.iter_mut().zip(&merged[value_chunks.len() * LANES..]) {
        *value = fetch_value(packed);
    }
    Ok(())
}
