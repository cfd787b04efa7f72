//! Scan and segmented scan in one pass over memory (StreamScan; Yan, Long and Zhang, 2013).
//!
//! A worker takes the next tile, sums it, waits for the preceding total, publishes the new total,
//! and only then scans the tile, which is now in its cache. Tiles are taken in order, so the awaited
//! tile always belongs to a running thread. Totals are added from left to right, which fixes the
//! order of floating-point additions.

use std::sync::{Mutex, OnceLock};

use super::segsum::sum_range;
use crate::backend::Scan;
use crate::cpu::Cpu;
use crate::cpu::runtime::simd::{
    LANES, Pack, Simd, StreamingWriter, in_new_frame, load_padded, prefetch, vectorized,
};
use crate::cpu::tuning::{MAX_CACHED_SCAN_BYTES, SCAN_TILE_LEN as TILE_LEN};
use crate::host::{lock, wait_until};
use crate::scalar::Element;

/// Scans `input` into `output`, restarting at each index in `heads`, which must be sorted.
pub(in crate::cpu) fn scan<T: Element>(
    cpu: &Cpu,
    kind: Scan,
    heads: &[usize],
    input: &[T],
    output: &mut [T],
) {
    scan_tiles(cpu, kind, heads, Some(input), output);
}

/// Replaces `values` with their prefix sums.
pub(in crate::cpu) fn scan_in_place<T: Element>(cpu: &Cpu, kind: Scan, values: &mut [T]) {
    scan_tiles(cpu, kind, &[], None, values);
}

fn scan_tiles<T: Element>(
    cpu: &Cpu,
    kind: Scan,
    heads: &[usize],
    input: Option<&[T]>,
    output: &mut [T],
) {
    let is_streaming = size_of_val(output) > MAX_CACHED_SCAN_BYTES;
    let tile_count = output.len().div_ceil(TILE_LEN);
    // The last tile's total is unused, so a short scan allocates nothing.
    let totals: Vec<OnceLock<T>> = (1..tile_count).map(|_| OnceLock::new()).collect();
    let queue = Mutex::new(output.chunks_mut(TILE_LEN).enumerate());
    cpu.create_team(tile_count / 2).run(|_| {
        while let Some((index, output)) = { lock(&queue).next() } {
            let start = index * TILE_LEN;
            let input = input.map(|input| &input[start..]);
            let count_heads = |end: usize| heads.partition_point(|&head| head < end);
            let heads = &heads[count_heads(start)..count_heads(start + output.len())];
            let wait_for_carry = || {
                let total = totals.get(index.wrapping_sub(1));
                wait_until(|| total.is_none_or(|total| total.get().is_some()));
                total.and_then(OnceLock::get).map_or(T::ZERO, |&total| total)
            };
            if let Some(total) = totals.get(index) {
                let last_segment = heads.last().map_or(0, |head| head - start)..output.len();
                let values = input.unwrap_or(output);
                let sum = vectorized!(cpu.isa, |simd| sum_range(simd, values, last_segment));
                _ = total.set(if heads.is_empty() { wait_for_carry().plus(sum) } else { sum });
            }
            let carry = wait_for_carry();
            vectorized!(cpu.isa, |simd| {
                if heads.is_empty() {
                    return scan_tile(simd, kind, |_| 0, carry, input, output, is_streaming);
                }
                let mut flags = [0u8; TILE_LEN / LANES];
                for head in heads.iter().map(|head| (head - start) % TILE_LEN) {
                    flags[head / LANES] |= 1 << (head % LANES);
                }
                let head_mask = |index: usize| flags[index % TILE_LEN / LANES];
                scan_tile(simd, kind, head_mask, carry, input, output, is_streaming);
            });
        }
    });
}

#[inline(always)]
fn scan_tile<T: Element, S: Simd>(
    simd: S,
    kind: Scan,
    head_mask: impl Fn(usize) -> u8,
    carry: T,
    input: Option<&[T]>,
    output: &mut [T],
    is_streaming: bool,
) {
    let mut carry = Pack::splat(simd, carry);
    let packed_len = output.len() / LANES * LANES;
    if let Some(input) = input.filter(|_| is_streaming) {
        // SAFETY: the writer is dropped at the end of this block.
        let mut writer = unsafe { StreamingWriter::new(&mut output[..packed_len]) };
        for index in (0..packed_len).step_by(LANES) {
            let values = load_and_prefetch(input, index);
            writer.push(scan_pack(simd, kind, head_mask(index), &mut carry, values).to_array());
        }
    } else {
        for index in (0..packed_len).step_by(LANES) {
            let values = load_and_prefetch(input.unwrap_or(output), index);
            scan_pack(simd, kind, head_mask(index), &mut carry, values).store(output, index);
        }
    }
    if packed_len < output.len() {
        let values = load_padded(input.unwrap_or(output), packed_len);
        scan_pack(simd, kind, head_mask(packed_len), &mut carry, values)
            .store_truncated(&mut output[packed_len..]);
    }
}

/// The eight values from `index` on. It prefetches from a tile that is not summed yet.
#[inline(always)]
fn load_and_prefetch<T: Copy>(values: &[T], index: usize) -> [T; LANES] {
    prefetch(values, index + 2 * TILE_LEN);
    *values[index..].first_chunk().expect("eight values follow index")
}

/// The scan of eight values. It advances `carry` past them.
#[inline(always)]
fn scan_pack<T: Element, S: Simd>(
    simd: S,
    kind: Scan,
    heads: u8,
    carry: &mut Pack<T, S>,
    values: [T; LANES],
) -> Pack<T, S> {
    in_new_frame!({
        // The carry is added last, so that a pack depends on its predecessor by one addition.
        let local = Pack::from_array(simd, values).segmented_scan(heads, Pack::zero(simd));
        let inclusive = (local + *carry).select(heads.wrapping_sub(1) & !heads, local);
        let sums = match kind {
            Scan::Inclusive => inclusive,
            Scan::Exclusive => carry.slide::<7>(inclusive).keep(!heads),
        };
        *carry = local.broadcast_last() + carry.keep(if heads == 0 { u8::MAX } else { 0 });
        sums
    })
}
