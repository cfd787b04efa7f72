//! Drops entries from the rows of a chunk while it is in cache, in O(entries): those that a mask
//! excludes, those below a threshold, and those outside their row's top k.
//!
//! Each entry gets an integer score in the order of its magnitude, and is kept if that reaches its
//! row's cutoff. An excluded entry has the lowest score.

use crate::backend::{Pruning, SpgemmOptions, Strategy};
use crate::cpu::Cpu;
use crate::cpu::runtime::builder::CsrChunk;
use crate::cpu::runtime::simd::{Simd, SimdBase, hide_index, vectorized};
use crate::error::Result;
use crate::host::scratch::ensure_len;
use crate::scalar::Scalar;

/// Scores are compared with the cutoff this many at a time, because few reach it.
const BLOCK_LEN: usize = 16;
const EXCLUDED_SCORE: i64 = i64::MIN;

/// `chunk` holds the rows from `first_row` on.
pub(super) fn prune_rows<T: Scalar>(
    cpu: &Cpu,
    options: &SpgemmOptions,
    first_row: usize,
    chunk: &mut CsrChunk<T>,
) -> Result<()> {
    let pruning: Pruning<'_> = options.pruning();
    // The masked accumulators have applied the mask, but the merge has not.
    let mask = options.mask_pattern().filter(|_| options.strategy == Strategy::Merge);
    if mask.is_none() && !pruning.drops_any() {
        return Ok(());
    }
    let min_score = pruning.round_threshold::<T>().map_or(EXCLUDED_SCORE + 1, to_score);
    let (offsets, columns, values) = chunk.parts_mut();
    let max_row_len = offsets.array_windows().map(|[start, end]| end - start).max().unwrap_or(0);
    let mut buffer = cpu.take_scratch::<Vec<i64>>();
    let (scores, candidates) = ensure_len(&mut buffer, 2 * max_row_len)?.split_at_mut(max_row_len);
    let len = vectorized!(cpu.isa, |simd| {
        let mut start = 0;
        let mut len = 0;
        for (row, end) in (first_row..).zip(&mut offsets[1..]) {
            let scores = &mut scores[..*end - start];
            for (score, value) in scores.iter_mut().zip(&values[start..*end]) {
                *score =
                    to_score(if pruning.signed { value.to_parts().0 } else { value.magnitude() });
            }
            if let Some(mask) = mask {
                exclude_columns(&columns[start..*end], mask.row(row), false, scores);
            }
            if let Some(complement) = pruning.excluded {
                exclude_columns(&columns[start..*end], complement.row(row), true, scores);
            }
            let (cutoff, mut tie_count) = match pruning.top_k {
                Some(k) if k < scores.len() => find_cutoff(simd, scores, k, min_score, candidates),
                _ => (min_score, usize::MAX),
            };
            for_each_reaching(
                scores,
                cutoff,
                #[inline(always)]
                |index| {
                    let is_tie = scores[index] == cutoff;
                    columns[len] = columns[start + index];
                    values[len] = values[start + index];
                    len += usize::from(!is_tie || tie_count > 0);
                    tie_count = tie_count.saturating_sub(is_tie.into());
                },
            );
            start = std::mem::replace(end, len);
        }
        len
    });
    chunk.truncate(len);
    Ok(())
}

/// An integer in the order of `value`, with both zeros equal and NaN above all.
#[inline(always)]
fn to_score(value: f64) -> i64 {
    let magnitude = value.abs().to_bits() as i64;
    if value.is_nan() {
        i64::MAX
    } else if value < 0.0 {
        -magnitude
    } else {
        magnitude
    }
}

/// Calls `visit` with the index of each score that is not below `cutoff`, in order.
#[inline(always)]
fn for_each_reaching(scores: &[i64], cutoff: i64, mut visit: impl FnMut(usize)) {
    let compare = |scores: &[i64]| {
        (0..scores.len()).fold(0, |bits, lane| bits | u32::from(scores[lane] >= cutoff) << lane)
    };
    for (block, scores) in scores.chunks(BLOCK_LEN).enumerate() {
        // The first arm is vectorised.
        let mut bits = match scores.first_chunk::<BLOCK_LEN>() {
            Some(scores) => compare(scores),
            None => compare(scores),
        };
        while bits != 0 {
            visit(block * BLOCK_LEN + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}

/// Excludes the `columns` that are in `mask_columns` if `is_complement`, and otherwise the others.
#[inline(always)]
fn exclude_columns(columns: &[u32], mask_columns: &[u32], is_complement: bool, scores: &mut [i64]) {
    if is_complement && mask_columns.len() <= columns.len() {
        for index in mask_columns.iter().flat_map(|column| columns.binary_search(column)) {
            scores[hide_index(index)] = EXCLUDED_SCORE;
        }
        return;
    }
    for (column, score) in columns.iter().zip(scores) {
        if mask_columns.binary_search(column).is_ok() == is_complement {
            *score = EXCLUDED_SCORE;
        }
    }
}

/// The lowest of the `k` highest scores that reach `min_score`, and how many of those equal it.
#[inline(always)]
fn find_cutoff<S: Simd>(
    simd: S,
    scores: &[i64],
    k: usize,
    min_score: i64,
    candidates: &mut [i64],
) -> (i64, usize) {
    if k == 0 {
        return (i64::MAX, 0);
    }
    // The maxima of `group_count` interleaved groups are distinct entries, so the k-th of them is a
    // lower bound that k entries reach, and few more.
    let group_count = (2 * k).next_multiple_of(BLOCK_LEN);
    let mut cutoff = min_score;
    if scores.len() >= 2 * group_count {
        let maxima = &mut candidates[..group_count];
        maxima.copy_from_slice(&scores[..group_count]);
        for scores in scores[group_count..].chunks(group_count) {
            maxima.iter_mut().zip(scores).for_each(|(max, &score)| *max = score.max(*max));
        }
        cutoff = cutoff.max(select_kth_highest(simd, maxima, k));
    }
    let mut len = 0;
    for_each_reaching(
        scores,
        cutoff,
        #[inline(always)]
        |index| {
            candidates[len] = scores[index];
            len += 1;
        },
    );
    if len <= k {
        return (cutoff, usize::MAX);
    }
    let cutoff = select_kth_highest(simd, &mut candidates[..len], k);
    (cutoff, k - candidates[..len].iter().filter(|&&score| score > cutoff).count())
}

/// The `k`-th highest of `scores`, which it may reorder.
#[inline(always)]
fn select_kth_highest<S: Simd>(_simd: S, scores: &mut [i64], k: usize) -> i64 {
    // With narrower vectors, counting is slower than quickselect.
    let has_wide_vectors = const { S::u8s::LEN >= 64 };
    match scores.len().div_ceil(BLOCK_LEN) {
        1 if has_wide_vectors => select_by_counting::<BLOCK_LEN>(scores, k),
        2 if has_wide_vectors => select_by_counting::<{ 2 * BLOCK_LEN }>(scores, k),
        3 | 4 if has_wide_vectors => select_by_counting::<{ 4 * BLOCK_LEN }>(scores, k),
        _ => quickselect(scores, k),
    }
}

/// Not generic, so that the standard library's recursion is not compiled for each SIMD level.
fn quickselect(scores: &mut [i64], k: usize) -> i64 {
    *scores.select_nth_unstable_by(k - 1, |left, right| right.cmp(left)).1
}

/// Counts for each of up to `N` scores how many reach it, in vector code with no branch.
#[inline(always)]
fn select_by_counting<const N: usize>(scores: &[i64], k: usize) -> i64 {
    let mut padded = [i64::MIN; N];
    padded[..scores.len()].copy_from_slice(scores);
    let mut counts = [0i64; N];
    for &score in scores {
        (0..N).for_each(|index| counts[index] += i64::from(score >= padded[index]));
    }
    (0..N).fold(i64::MIN, |max, index| {
        max.max(if counts[index] >= k as i64 { padded[index] } else { i64::MIN })
    })
}
