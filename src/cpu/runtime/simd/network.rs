//! Bitonic networks on keys held in registers: a sort of a few vectors, and a merge of two runs.
//!
//! Neither branches on a key. Both read and write whole vectors, so their buffers must reach
//! [`OVERRUN`] keys past the last one that matters.

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::{in_new_frame, unrolled};

/// The maximum number of vectors that one sort holds.
const MAX_VECTORS: usize = 16;

pub(in crate::cpu) const OVERRUN: usize = MAX_VECTORS * 16;

/// What a network orders. Wide keys are `f64`, because only AVX-512 has a minimum of `u64`.
pub(in crate::cpu) trait Key: Pod + PartialOrd + Send + Sync {
    /// No key is greater.
    const PADDING: Self;
    type Vector<S: Simd>: SimdBase<S, Element = Self>;
}

impl Key for u32 {
    const PADDING: Self = u32::MAX;
    type Vector<S: Simd> = S::u32s;
}

impl Key for f64 {
    const PADDING: Self = f64::INFINITY;
    type Vector<S: Simd> = S::f64s;
}

/// The maximum number of keys that [`sort`] takes.
#[inline(always)]
pub(in crate::cpu) fn sort_capacity<K: Key, S: Simd>() -> usize {
    MAX_VECTORS * K::Vector::<S>::LEN
}

/// Writes the first `len` keys of `source` to `target` in ascending order.
#[inline(always)]
pub(in crate::cpu) fn sort<K: Key, S: Simd>(simd: S, source: &[K], len: usize, target: &mut [K]) {
    let lanes = K::Vector::<S>::LEN;
    match len {
        _ if len <= lanes => sort_vectors::<K, S, 1>(simd, source, len, target),
        _ if len <= 2 * lanes => sort_vectors::<K, S, 2>(simd, source, len, target),
        _ if len <= 4 * lanes => sort_vectors::<K, S, 4>(simd, source, len, target),
        _ if len <= 8 * lanes => sort_vectors::<K, S, 8>(simd, source, len, target),
        _ => sort_vectors::<K, S, MAX_VECTORS>(simd, source, len, target),
    }
}

#[inline(always)]
fn sort_vectors<K: Key, S: Simd, const N: usize>(
    simd: S,
    source: &[K],
    len: usize,
    target: &mut [K],
) {
    let mut vectors = load::<K, S, N>(simd, source, len);
    // Key `i` of the network sits in vector `i % N`. The most frequent exchanges are those of the
    // low bits of `i`, and this way they need no shuffle.
    macro_rules! phases {
        ($([$first:literal $($rest:literal)*])*) => {$(
            if const { $first < N * K::Vector::<S>::LEN } {
                exchange::<K, S, N, $first>(&mut vectors);
                $(exchange::<K, S, N, $rest>(&mut vectors);)*
            }
        )*};
    }
    phases!([1] [3 1] [7 2 1] [15 4 2 1] [31 8 4 2 1] [63 16 8 4 2 1]);
    phases!([127 32 16 8 4 2 1] [255 64 32 16 8 4 2 1]);
    unrolled!(_round < N.ilog2() => in_new_frame!({
        let previous = vectors;
        unrolled!(index < N / 2 => {
            let zipped = previous[index].interleave(previous[index + N / 2]);
            (vectors[2 * index], vectors[2 * index + 1]) = zipped;
        });
    }));
    store::<K, S, N>(vectors, target);
}

/// Writes the merge of the sorted runs `source[..middle]` and `source[middle..end]` to `target`.
#[inline(always)]
pub(in crate::cpu) fn merge<K: Key, S: Simd>(
    simd: S,
    source: &[K],
    middle: usize,
    end: usize,
    target: &mut [K],
) {
    // A step of about 32 keys has enough work to hide the wait for the one before it.
    if const { K::Vector::<S>::LEN < 16 } {
        merge_vectors::<K, S, 4>(simd, source, middle, end, target);
    } else {
        merge_vectors::<K, S, 2>(simd, source, middle, end, target);
    }
}

#[inline(always)]
fn merge_vectors<K: Key, S: Simd, const N: usize>(
    simd: S,
    source: &[K],
    middle: usize,
    end: usize,
    target: &mut [K],
) {
    let step = N * K::Vector::<S>::LEN;
    let mut left = 0;
    let mut right = middle;
    let mut written = 0;
    while written < end {
        // The lesser of each key and its mirror in the other run are the next `step` keys. The
        // following step needs only their count, so it does not wait for them to be ordered.
        let mut minima = load::<K, S, N>(simd, &source[left..], middle - left);
        let others = load::<K, S, N>(simd, &source[right..], end - right);
        let mut from_left = 0;
        unrolled!(index < N => {
            let mirror = others[N - 1 - index].reverse();
            from_left += minima[index].simd_le(mirror).to_bitmask().count_ones() as usize;
            minima[index] = minima[index].min(mirror);
        });
        // Padding may tie with the greatest key, and then be taken instead.
        left = (left + from_left).min(middle);
        right = (right + step - from_left).min(end);

        // The keys are in memory order: exchanges between vectors come first, then those of lanes.
        macro_rules! stages {
            ([$($xor:literal)*] within $min_xor:expr, $end_xor:expr) => {$(
                if const { $min_xor <= $xor && $xor < $end_xor } {
                    exchange::<K, S, N, $xor>(&mut minima);
                }
            )*};
        }
        stages!([2 1] within 1, N);
        stages!([16 8 4 2] within N, N * K::Vector::<S>::LEN);
        store::<K, S, N>(minima, &mut target[written..]);
        written += step;
    }
}

/// Orders each key with the one whose vector differs from its own by the mask `XOR % N`, and whose
/// lane by the mask `XOR / N`.
///
/// `XOR` is a const parameter because an argument would stay opaque behind [`in_new_frame!`] until
/// all is inlined, and optimising the unused branches would triple the compile time.
#[inline(always)]
fn exchange<K: Key, S: Simd, const N: usize, const XOR: usize>(vectors: &mut [K::Vector<S>; N]) {
    in_new_frame!({
        let previous = *vectors;
        if const { XOR < N } {
            unrolled!(index < N => if index < index ^ XOR {
                vectors[index] = previous[index].min(previous[index ^ XOR]);
                vectors[index ^ XOR] = previous[index ^ XOR].max(previous[index]);
            });
        } else {
            let simd = previous[0].token();
            let shuffle = build_lane_shuffle::<K, S>(simd, XOR / N);
            let upper_lanes = [0xAAAA, 0xCCCC, 0xF0F0, 0xFF00][(XOR / N).ilog2() as usize];
            let is_upper = build_mask::<K, S>(simd, upper_lanes);
            unrolled!(index < N => {
                let keys = previous[index];
                let partner = previous[index ^ (XOR % N)].swizzle_dyn(shuffle);
                vectors[index] = is_upper.select(keys.max(partner), keys.min(partner));
            });
        }
    });
}

type Bytes<K, S> = <<K as Key>::Vector<S> as SimdBase<S>>::ByteVector;

/// The byte indices that swap each lane with the one whose index differs by the mask `lane_xor`.
#[inline(always)]
fn build_lane_shuffle<K: Key, S: Simd>(simd: S, lane_xor: usize) -> Bytes<K, S> {
    const IDENTITY: [u8; 64] = {
        let mut bytes = [0; 64];
        let mut index = 0;
        while index < 64 {
            bytes[index] = index as u8;
            index += 1;
        }
        bytes
    };
    let identity = S::u8s::from_slice(simd, &IDENTITY[..S::u8s::LEN]);
    let order = identity ^ (lane_xor * size_of::<K>()) as u8;
    Bytes::<K, S>::from_slice(simd, order.as_slice())
}

#[inline(always)]
fn build_mask<K: Key, S: Simd>(simd: S, bits: u64) -> <K::Vector<S> as SimdBase<S>>::Mask {
    SimdMask::from_bitmask(simd, bits)
}

/// The first `len` keys of `source`, and then padding.
#[inline(always)]
fn load<K: Key, S: Simd, const N: usize>(simd: S, source: &[K], len: usize) -> [K::Vector<S>; N] {
    in_new_frame!({
        let lanes = K::Vector::<S>::LEN;
        let source = &source[..N * lanes];
        let padding = K::Vector::<S>::splat(simd, K::PADDING);
        let mut vectors = [padding; N];
        unrolled!(index < N => {
            let keys = K::Vector::<S>::from_slice(simd, &source[index * lanes..][..lanes]);
            let lane_count = len.saturating_sub(index * lanes).min(lanes);
            vectors[index] = build_mask::<K, S>(simd, (1 << lane_count) - 1).select(keys, padding);
        });
        vectors
    })
}

#[inline(always)]
fn store<K: Key, S: Simd, const N: usize>(vectors: [K::Vector<S>; N], target: &mut [K]) {
    in_new_frame!({
        let lanes = K::Vector::<S>::LEN;
        let target = &mut target[..N * lanes];
        unrolled!(index < N => vectors[index].store_slice(&mut target[index * lanes..][..lanes]));
    })
}
