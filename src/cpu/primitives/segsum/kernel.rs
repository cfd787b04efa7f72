//! Sums the segments of one tile.
//!
//! Short segments are summed eight at a time with no branch: each is one masked vector, and a tree
//! of pairwise additions turns the eight vectors into one vector of totals.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::ReduceInput;
use crate::cpu::runtime::partition::Tile;
use crate::cpu::runtime::simd::{
    Isa, LANES, Pack, Simd, in_new_frame, mask_first_lanes, vectorized,
};
use crate::cpu::tuning::{
    MAX_PREDICTED_SEGMENTS, MIN_LONG_SEGMENT_LEN, SEGMENT_GROUP_LEN, STAGING_BUFFER_LEN,
};
use crate::scalar::Element;

/// The masked loads of a segment read at most this many terms past its end.
const OVERREAD: usize = 2 * LANES;

/// Writes the sums of the segments that end in `tile`, and returns its carry.
///
/// # Safety
/// The offsets of those segments must not decrease or exceed `terms.len()`.
pub(super) unsafe fn sum_tile<T: Element>(
    isa: Isa,
    offsets: &[usize],
    terms: impl ReduceInput<T>,
    Tile { rows, entries, .. }: Tile,
    mut sums: &mut [T],
) -> Option<T> {
    let sum = |range: Range<usize>| vectorized!(isa, |simd| sum_range(simd, terms, range));
    let mut bounds = &offsets[rows.start..=rows.end];
    if entries.start > bounds[0] && !sums.is_empty() {
        sums[0] = sum(entries.start..bounds[1]);
        bounds = &bounds[1..];
        sums = &mut sums[1..];
    }
    while !sums.is_empty() && bounds[sums.len()] + OVERREAD > terms.len() {
        let last = sums.len() - 1;
        let range = bounds[last]..bounds[last + 1];
        sums[last] = if range.is_empty() { T::ZERO } else { sum(range) };
        sums = &mut sums[..last];
    }
    let is_predicted = offsets.len() <= MAX_PREDICTED_SEGMENTS;
    // SAFETY: `OVERREAD` terms follow each remaining segment.
    vectorized!(isa, |simd| unsafe { sum_groups(simd, bounds, terms, is_predicted, sums) });
    let carry_range = entries.start.max(offsets[rows.end])..entries.end;
    (!carry_range.is_empty()).then(|| sum(carry_range))
}

/// Chooses a method for each group of segments by their lengths. If `is_predicted`, there are few
/// enough segments for the branch predictor to learn their lengths.
///
/// # Safety
/// `bounds[..=sums.len()]` must not decrease, and [`OVERREAD`] terms must follow the last.
#[inline(always)]
unsafe fn sum_groups<T: Element, S: Simd, I: ReduceInput<T>>(
    simd: S,
    mut bounds: &[usize],
    terms: I,
    is_predicted: bool,
    mut sums: &mut [T],
) {
    #[repr(align(64))]
    struct StagingBuffer<T>([MaybeUninit<[T; LANES]>; (STAGING_BUFFER_LEN + OVERREAD) / LANES]);
    let mut buffer = StagingBuffer([MaybeUninit::uninit(); _]);

    while !sums.is_empty() {
        let start = bounds[0];
        let mut count = sums.len().min(SEGMENT_GROUP_LEN);
        while I::IS_EXPENSIVE && count > 1 && bounds[count] - start > STAGING_BUFFER_LEN {
            count = if count > LANES { (count / 2).next_multiple_of(LANES) } else { 1 };
        }
        let term_count = bounds[count] - start;
        let group = sums.split_off_mut(..count).expect("count is at most sums.len()");
        // SAFETY: guaranteed by the caller for `terms`. The buffer is padded by `OVERREAD` too.
        unsafe {
            if I::IS_EXPENSIVE && (is_predicted || has_regular_lengths(&bounds[..=count])) {
                // Where most segments are empty, they are skipped eight at a time.
                let step = if term_count < count { LANES } else { SEGMENT_GROUP_LEN };
                for (index, sums) in group.chunks_mut(step).enumerate() {
                    let bounds = &bounds[index * step..];
                    if bounds[0] == bounds[sums.len()] {
                        sums.fill(T::ZERO);
                        continue;
                    }
                    for (&[start, end], sum) in bounds.array_windows().zip(sums) {
                        *sum = sum_unmasked(simd, terms, start..end);
                    }
                }
            } else if term_count >= MIN_LONG_SEGMENT_LEN * count {
                for (&[start, end], sum) in bounds.array_windows().zip(group) {
                    *sum = sum_masked::<_, _, 1>(simd, terms, start, end - start).sum();
                }
            } else if I::IS_EXPENSIVE {
                // Computing the terms densely first wastes no lane on a masked term.
                let staged = &mut buffer.0[..(term_count + OVERREAD).div_ceil(LANES)];
                let (packs, padding) = staged.split_at_mut(term_count.div_ceil(LANES));
                for (index, pack) in packs.iter_mut().enumerate() {
                    pack.write(terms.pack(simd, start + index * LANES).to_array());
                }
                padding[..OVERREAD / LANES].fill(MaybeUninit::zeroed());
                let staged = staged.assume_init_ref().as_flattened();
                sum_short_segments(simd, bounds, (staged, start), false, group);
            } else {
                sum_short_segments(simd, bounds, (terms, 0), is_predicted, group);
            }
        }
        bounds = &bounds[count..];
    }
}

/// Whether the segment length changes so seldom that branches on it are predicted.
#[inline(always)]
fn has_regular_lengths(bounds: &[usize]) -> bool {
    let changes =
        bounds.array_windows().filter(|&[start, middle, end]| end - middle != middle - start);
    2 * changes.count() < bounds.len().saturating_sub(2)
}

/// The sum of the terms in `range`.
#[inline(always)]
pub(in crate::cpu) fn sum_range<T: Element, S: Simd>(
    simd: S,
    terms: impl ReduceInput<T>,
    range: Range<usize>,
) -> T {
    assert!(range.start <= range.end && range.end <= terms.len());
    // SAFETY: checked above.
    unsafe { sum_unmasked(simd, terms, range) }
}

/// The sum of the terms `start..end`, computing no other term.
///
/// # Safety
/// `start <= end <= terms.len()`.
#[inline(always)]
unsafe fn sum_unmasked<T: Element, S: Simd>(
    simd: S,
    terms: impl ReduceInput<T>,
    Range { mut start, end }: Range<usize>,
) -> T {
    let mut sum = T::ZERO;
    // SAFETY: guaranteed by the caller.
    unsafe {
        if end - start >= LANES {
            let mut sums = terms.pack(simd, start);
            start += LANES;
            while end - start >= LANES {
                sums = sums + terms.pack(simd, start);
                start += LANES;
            }
            sum = sums.sum();
        }
        // A constant trip count unrolls this loop and keeps it scalar.
        for lane in 0..LANES - 1 {
            if lane == end - start {
                break;
            }
            sum = sum.plus(terms.term(start + lane));
        }
    }
    sum
}

/// Sums segments eight at a time. `terms` begins at the index `first_term` of `bounds`.
///
/// # Safety
/// As for [`sum_groups`].
#[inline(always)]
unsafe fn sum_short_segments<T: Element, S: Simd>(
    simd: S,
    bounds: &[usize],
    (terms, first_term): (impl ReduceInput<T>, usize),
    is_predicted: bool,
    sums: &mut [T],
) {
    // Where lengths are near eight, a second masked load is cheaper than a mispredicted branch.
    let loads_twice = !is_predicted && bounds[sums.len()] - bounds[0] > 6 * sums.len();
    macro_rules! sum_tree {
        ($bounds:ident, $loads:literal, $lane:literal) => {{
            let len = $bounds[$lane + 1] - $bounds[$lane];
            // SAFETY: guaranteed by the caller.
            unsafe { sum_masked::<_, _, $loads>(simd, terms, $bounds[$lane] - first_term, len) }
        }};
        ($bounds:ident, $loads:literal, [$left:tt $right:tt]) => {
            sum_tree!($bounds, $loads, $left).add_pairs(sum_tree!($bounds, $loads, $right))
        };
        ($bounds:ident, $loads:literal) => {
            sum_tree!($bounds, $loads, [[[0 1] [2 3]] [[4 5] [6 7]]])
        };
    }
    let (packs, remainder) = sums.as_chunks_mut::<LANES>();
    for (index, pack) in packs.iter_mut().enumerate() {
        let bounds: &[usize; LANES + 1] =
            bounds[index * LANES..].first_chunk().expect("each segment has a bound");
        *pack = if loads_twice { sum_tree!(bounds, 2) } else { sum_tree!(bounds, 1) }.to_array();
    }
    for (bounds, sum) in bounds[packs.len() * LANES..].windows(2).zip(remainder) {
        *sum = sum_tree!(bounds, 1, 0).sum();
    }
}

/// A vector whose lanes add up to the `len` terms from `start` on. It makes at least `MIN_LOADS`
/// loads, which is 1 or 2.
///
/// # Safety
/// `start + len + OVERREAD <= terms.len()`.
#[inline(always)]
unsafe fn sum_masked<T: Element, S: Simd, const MIN_LOADS: usize>(
    simd: S,
    terms: impl ReduceInput<T>,
    start: usize,
    len: usize,
) -> Pack<T, S> {
    in_new_frame!({
        // SAFETY: no load starts more than one vector past the last term.
        unsafe {
            let mut sums = terms.pack(simd, start);
            if len <= MIN_LOADS * LANES {
                let mask = (1u32 << len) - 1;
                sums = sums.keep(mask as u8);
                if const { MIN_LOADS == 2 } {
                    sums = sums + terms.pack(simd, start + LANES).keep((mask >> LANES) as u8);
                }
                return sums;
            }
            let mut offset = LANES;
            while len - offset > LANES {
                sums = sums + terms.pack(simd, start + offset);
                offset += LANES;
            }
            sums + terms.pack(simd, start + offset).keep(mask_first_lanes(len - offset))
        }
    })
}
