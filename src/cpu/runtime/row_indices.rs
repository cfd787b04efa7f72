//! Expands row offsets into the row index of each entry, one block at a time, so that a loop over
//! the entries needs no branch on the length of a row.

use std::ops::Range;

use super::simd::{LANES, Pack, Simd};
use crate::cpu::tuning::ENTRY_BLOCK_LEN as BLOCK_LEN;

pub(in crate::cpu) struct RowExpander<'a> {
    row_ends: &'a [usize],
    /// The rows of the previous block.
    previous_rows: Range<usize>,
    row_indices: [u32; BLOCK_LEN + 2 * LANES],
}

impl<'a> RowExpander<'a> {
    #[inline(always)]
    pub(in crate::cpu) fn new(offsets: &'a [usize]) -> Self {
        Self { row_ends: &offsets[1..], previous_rows: 0..0, row_indices: [0; _] }
    }

    /// The row of each entry of a `block` from [`split_into_blocks`].
    #[inline(always)]
    pub(in crate::cpu) fn expand<S: Simd>(&mut self, simd: S, block: Range<usize>) -> &[u32] {
        let ends = self.row_ends;
        // The previous block narrows the search, in either direction of traversal.
        let Range { start, end } = self.previous_rows;
        let nearby = start.saturating_sub(BLOCK_LEN)..ends.len().min(end + 1);
        let is_nearby = (nearby.start == 0 || ends[nearby.start - 1] <= block.start)
            && ends[nearby.end - 1] > block.start;
        let candidates = if is_nearby { nearby } else { 0..ends.len() };
        let first_row =
            candidates.start + ends[candidates].partition_point(|&end| end <= block.start);

        let mut index = 0;
        let mut row_lanes = Pack::splat(simd, first_row as u32);
        for (row, end) in (first_row..).zip(ends[first_row..].iter().map(|end| end - block.start)) {
            // The next row overwrites what this one stores past its end.
            loop {
                row_lanes.store(&mut self.row_indices, index % BLOCK_LEN);
                row_lanes.store(&mut self.row_indices, index % BLOCK_LEN + LANES);
                index += 2 * LANES;
                if index >= end.min(block.len()) {
                    break;
                }
            }
            if end >= block.len() {
                self.previous_rows = first_row..row + 1;
                break;
            }
            index = end;
            row_lanes = row_lanes + Pack::splat(simd, 1);
        }
        &self.row_indices[..block.len()]
    }
}

#[inline(always)]
pub(in crate::cpu) fn split_into_blocks(
    entries: Range<usize>,
) -> impl DoubleEndedIterator<Item = Range<usize>> {
    entries.clone().step_by(BLOCK_LEN).map(move |start| start..entries.end.min(start + BLOCK_LEN))
}
