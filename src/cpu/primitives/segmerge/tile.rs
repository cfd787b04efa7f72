//! Segmented merge of one tile, in cache, on one thread.
//!
//! Short runs are grouped into blocks that one network sorts in registers. The blocks and the long
//! runs are then merged pairwise, as a binary tree of rounds.

use super::key::count_index_bits;
use crate::cpu::runtime::simd::network::{self, Key, OVERRUN};
use crate::cpu::runtime::simd::{Isa, Simd, vectorized};
use crate::error::Result;
use crate::host::alloc;
use crate::host::scratch::{Reusable, ensure_len};

/// The buffers of a tile's merge.
#[derive(Default)]
pub(in crate::cpu) struct Merger<K> {
    input: Vec<K>,
    output: Vec<K>,
    buffer: Vec<K>,
    /// The end of each run of the current round, and whether it has yet to be sorted.
    blocks: Vec<(usize, bool)>,
}

impl<K: Key + Default> Reusable for Merger<K> {
    fn heap_bytes(&self) -> usize {
        self.input.heap_bytes()
            + self.output.heap_bytes()
            + self.buffer.heap_bytes()
            + self.blocks.heap_bytes()
    }
}

impl<K: Key> Merger<K> {
    /// Allocates all that a merge of `len` keys needs. Returns its input, with [`OVERRUN`] keys of
    /// padding for vector stores.
    #[inline(always)]
    pub(in crate::cpu) fn reserve(&mut self, len: usize) -> Result<&mut [K]> {
        if self.input.len() < len + OVERRUN {
            ensure_len(&mut self.output, len + OVERRUN)?;
            ensure_len(&mut self.buffer, len + OVERRUN)?;
            // Two neighbouring blocks have over eight keys.
            self.blocks.clear();
            alloc::grow(&mut self.blocks, len / 4 + 2)?;
        }
        ensure_len(&mut self.input, len + OVERRUN)
    }

    /// Merges the input, whose run `r` is `runs[r]..runs[r + 1]`, and whose segment `s` is the
    /// runs `segments[s]..segments[s + 1]`. The result is followed by [`OVERRUN`] arbitrary keys.
    #[inline(never)]
    pub(in crate::cpu) fn merge(&mut self, isa: Isa, segments: &[u32], runs: &[u32]) -> &[K] {
        // Segments go from left to right, so the next one overwrites what one writes past its end.
        vectorized!(isa, |simd| for &[first_run, end_run] in segments.array_windows() {
            self.merge_segment(simd, &runs[first_run as usize..=end_run as usize]);
        });
        &self.output[..runs[runs.len() - 1] as usize + OVERRUN]
    }

    #[inline(always)]
    fn merge_segment<S: Simd>(&mut self, simd: S, runs: &[u32]) {
        let first = runs[0] as usize;
        let len = runs[runs.len() - 1] as usize - first;
        let input = &self.input[first..];
        let mut source = &mut self.output[first..];
        if len <= network::sort_capacity::<K, S>() {
            if len > 0 {
                network::sort(simd, input, len, source);
            }
            return;
        }

        let blocks = &mut self.blocks;
        group_runs(runs, network::sort_capacity::<K, S>(), blocks);
        let mut target = &mut self.buffer[..];
        if count_index_bits(blocks.len()) % 2 == 1 {
            // Start in the buffer, so that the last round writes the output.
            std::mem::swap(&mut source, &mut target);
        }
        let mut start = 0;
        for &(end, is_unsorted) in blocks.iter() {
            if is_unsorted {
                network::sort(simd, &input[start..], end - start, &mut source[start..]);
            } else {
                source[start..end].copy_from_slice(&input[start..end]);
            }
            start = end;
        }

        while blocks.len() > 1 {
            let pair_count = blocks.len().div_ceil(2);
            let mut start = 0;
            for pair in 0..pair_count {
                let middle = blocks[2 * pair].0;
                let end = blocks[(2 * pair + 1).min(blocks.len() - 1)].0;
                if middle == end || source[middle - 1] <= source[middle] {
                    target[start..end].copy_from_slice(&source[start..end]);
                } else {
                    let output = &mut target[start..];
                    network::merge(simd, &source[start..], middle - start, end - start, output);
                }
                blocks[pair].0 = end;
                start = end;
            }
            blocks.truncate(pair_count);
            std::mem::swap(&mut source, &mut target);
        }
    }
}

/// Groups short neighbouring runs into blocks of at most `capacity` keys. No block is empty.
fn group_runs(runs: &[u32], capacity: usize, blocks: &mut Vec<(usize, bool)>) {
    // Sorting a block costs about three rounds of merging, so it should replace more than two.
    let max_short_len = capacity / 4;
    blocks.clear();
    let mut block = 0..0;
    let mut run_count = 0;
    for run_end in runs[1..].iter().map(|&end| (end - runs[0]) as usize) {
        let is_long = run_end - block.end > max_short_len;
        if !block.is_empty() && (run_end - block.start > capacity || is_long) {
            blocks.push((block.end, run_count > 1));
            block.start = block.end;
            run_count = 0;
        }
        block.end = run_end;
        run_count += 1;
        if is_long {
            blocks.push((run_end, false));
            block.start = run_end;
            run_count = 0;
        }
    }
    if !block.is_empty() {
        blocks.push((block.end, run_count > 1));
    }
}
