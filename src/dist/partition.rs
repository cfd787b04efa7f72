//! Contiguous partitions of an index range over the ranks.

use std::ops::Range;
use std::sync::Arc;

use super::Ranks;
use super::ranks::expect_mpi;
use crate::error::{Error, Result};
use crate::host::alloc;

/// The indices `0..len`, divided into one range per rank, in rank order. A range may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// Rank `r` owns `offsets[r]..offsets[r + 1]`.
    offsets: Arc<[u64]>,
}

impl Partition {
    /// The partition in which this rank owns `count` indices. Collective.
    pub fn from_count(ranks: &Ranks, count: usize) -> Self {
        expect_mpi(Self::try_from_count(ranks, count))
    }

    pub(super) fn try_from_count(ranks: &Ranks, count: usize) -> Result<Self> {
        let mut offsets = vec![0u64];
        for (rank, count) in ranks.all_gather(&[count as u64])?.into_iter().enumerate() {
            offsets.push(offsets[rank].saturating_add(count));
        }
        Ok(Self { offsets: offsets.into() })
    }

    /// Ranges whose lengths differ by at most one.
    pub fn even(ranks: &Ranks, len: u64) -> Self {
        let offsets = (0..=ranks.size()).map(|rank| compute_even_offset(len, rank, ranks.size()));
        Self { offsets: offsets.collect() }
    }

    /// Ranges of about equal weight, where the weight of an index is one plus its number of
    /// occurrences in `sorted_indices` on all ranks. The offsets are found by simultaneous
    /// bisection, in O(log len) reductions. Collective.
    pub(super) fn from_weights(ranks: &Ranks, len: u64, sorted_indices: &[u64]) -> Result<Self> {
        let total_weight = len.saturating_add(ranks.sum_count(sorted_indices.len())?);
        let get_midpoint = |interval: &Range<u64>| interval.start.midpoint(interval.end);
        let mut intervals = vec![0..len; ranks.size() - 1];
        while intervals.iter().any(|interval| !interval.is_empty()) {
            let local_counts = intervals
                .iter()
                .map(|interval| count_below(sorted_indices, get_midpoint(interval)) as u64);
            let counts = ranks.sum_counts(&Vec::from_iter(local_counts))?;
            for ((rank, interval), count) in (1..).zip(&mut intervals).zip(counts) {
                let midpoint = get_midpoint(interval);
                let target_weight = compute_even_offset(total_weight, rank, ranks.size());
                if midpoint.saturating_add(count) < target_weight {
                    interval.start = interval.end.min(midpoint + 1);
                } else {
                    interval.end = midpoint;
                }
            }
        }
        let inner_offsets = intervals.into_iter().map(|interval| interval.end);
        Ok(Self { offsets: [0].into_iter().chain(inner_offsets).chain([len]).collect() })
    }

    /// The number of indices.
    pub fn total(&self) -> u64 {
        self.offsets[self.offsets.len() - 1]
    }

    /// The indices that `rank` owns.
    ///
    /// # Panics
    /// If there is no such rank.
    pub fn range(&self, rank: usize) -> Range<u64> {
        self.offsets[rank]..self.offsets[rank + 1]
    }

    /// The rank that owns `index`, or the number of ranks if `index` is out of range.
    pub fn owner(&self, index: u64) -> usize {
        self.offsets[1..].partition_point(|&end| end <= index)
    }

    pub(super) fn offsets(&self) -> &[u64] {
        &self.offsets
    }

    /// The number of indices that `rank` owns.
    pub(super) fn count_owned(&self, rank: usize) -> usize {
        (self.offsets[rank + 1] - self.offsets[rank]) as usize
    }

    /// The partition with its inner offsets rounded down to multiples of `block_size`.
    pub(super) fn align_to_blocks(&self, block_size: usize) -> Self {
        let block_size = block_size.max(1) as u64;
        let round_down = |&offset: &u64| {
            if offset == self.total() { offset } else { offset - offset % block_size }
        };
        Self { offsets: self.offsets.iter().map(round_down).collect() }
    }

    /// How many of `sorted_indices` each rank owns.
    pub(super) fn count_by_owner(&self, sorted_indices: &[u64]) -> Vec<usize> {
        let count_in_range = |&[start, end]: &[u64; 2]| {
            count_below(sorted_indices, end) - count_below(sorted_indices, start)
        };
        self.offsets.array_windows().map(count_in_range).collect()
    }

    /// Converts global `indices` that `rank` received from other ranks to its local indices. It must
    /// own fewer than 2³² indices. Fails if it does not own one of `indices`.
    pub(super) fn convert_to_local(&self, rank: usize, indices: &[u64]) -> Result<Vec<u32>> {
        let range = self.range(rank);
        if let Some(index) = indices.iter().find(|index| !range.contains(index)) {
            return Err(Error::InvalidArgument(format!(
                "received index {index}, but this rank owns {range:?}: all ranks must pass the \
                 same distributed matrix"
            )));
        }
        alloc::collect_exact(indices.iter().map(|index| (index - range.start) as u32))
    }
}

fn count_below(sorted_indices: &[u64], limit: u64) -> usize {
    sorted_indices.partition_point(|&index| index < limit)
}

/// The start of range `index`, when `0..len` is divided evenly into `range_count` ranges.
pub(super) fn compute_even_offset(len: u64, index: usize, range_count: usize) -> u64 {
    (u128::from(len) * index as u128 / range_count as u128) as u64
}
