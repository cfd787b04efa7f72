//! The circulant schedule, in ⌈log₂ p⌉ rounds, and the pairwise schedule, in p − 1 rounds.

use std::ops::Range;

use bytemuck::Pod;

use super::ReduceScatter;
use crate::error::Result;

/// For each round, the number of blocks that a rank has at its start, and keeps at its end.
pub(in crate::dist) fn iter_circulant_rounds(
    rank_count: usize,
) -> impl Iterator<Item = (usize, usize)> {
    let block_counts = std::iter::successors(Some(rank_count), |count| Some(count.div_ceil(2)));
    block_counts.take_while(|&count| count > 1).map(|count| (count, count.div_ceil(2)))
}

impl<E: Pod> ReduceScatter<E> {
    /// Each round sends the upper half of the remaining blocks, and reduces into the lower half.
    pub(super) fn run_circulant(
        &mut self,
        blocks: &[E],
        result: &mut [E],
        combine: impl Fn(E, E) -> E,
    ) -> Result<()> {
        let Self { block_offsets, rotation, partial_results, wrap_buffer, channel, .. } = self;
        let mut input = RotatedInput { blocks, rotation: *rotation, wrap_buffer };
        let rank_count = channel.ranks.size();
        for (block_count, kept_count) in iter_circulant_rounds(rank_count) {
            let is_first_round = block_count == rank_count;
            let is_last_round = kept_count == 1;
            let send_range = block_offsets[kept_count]..block_offsets[block_count];
            let receive_len = block_offsets[block_count - kept_count];
            for (send_range, receive_range) in channel.start_round(send_range, receive_len) {
                let chunk = send_range.map(|range| match (channel.has_error, is_first_round) {
                    (true, _) => &[],
                    (false, true) => input.get_chunk(range),
                    (false, false) => &partial_results[range],
                });
                let Some((received, range)) =
                    channel.exchange_chunk(kept_count, chunk, receive_range)?
                else {
                    continue;
                };
                if is_first_round {
                    let output =
                        if is_last_round { &mut *result } else { &mut partial_results[..] };
                    let local = input.get_chunk(range.clone());
                    reduce_into(&mut output[range], local, received, &combine);
                } else if is_last_round {
                    let local = &partial_results[range.clone()];
                    reduce_into(&mut result[range], local, received, &combine);
                } else {
                    reduce_in_place(&mut partial_results[range], received, &combine);
                }
            }
            // With an odd count, the middle block is neither sent nor reduced into.
            if is_first_round && !is_last_round && !channel.has_error {
                let middle = receive_len..block_offsets[kept_count];
                partial_results[middle.clone()].copy_from_slice(input.get_chunk(middle));
            }
        }
        Ok(())
    }

    /// The sources descend from rank − 1 to 0, and then from p − 1 to rank + 1. So each block is the
    /// left operand: of `result` for a lower source, and of `partial_results` for a higher one. The
    /// last round combines the two.
    pub(super) fn run_pairwise(
        &mut self,
        blocks: &[E],
        result: &mut [E],
        combine: impl Fn(E, E) -> E,
    ) -> Result<()> {
        let Self { block_offsets, rotation, partial_results, wrap_buffer, channel, .. } = self;
        let mut input = RotatedInput { blocks, rotation: *rotation, wrap_buffer };
        let rank = channel.ranks.rank();
        let rank_count = channel.ranks.size();
        for distance in 1..rank_count {
            let source = (rank + rank_count - distance) % rank_count;
            let send_range = block_offsets[distance]..block_offsets[distance + 1];
            for (send_range, receive_range) in channel.start_round(send_range, block_offsets[1]) {
                let chunk = send_range
                    .map(|range| if channel.has_error { &[] } else { input.get_chunk(range) });
                let Some((received, range)) =
                    channel.exchange_chunk(distance, chunk, receive_range)?
                else {
                    continue;
                };
                let local = input.get_chunk(range.clone());
                let result = &mut result[range.clone()];
                if source > rank && source != rank_count - 1 {
                    reduce_in_place(received, &partial_results[range.clone()], &combine);
                }
                if source + 1 == rank {
                    reduce_into(result, received, local, &combine);
                } else if source < rank {
                    reduce_in_place(result, received, |right, left| combine(left, right));
                } else if source > rank + 1 {
                    partial_results[range].copy_from_slice(received);
                } else if rank == 0 {
                    reduce_into(result, local, received, &combine);
                } else {
                    reduce_in_place(result, received, &combine);
                }
            }
        }
        Ok(())
    }
}

/// `blocks`, rotated left by `rotation`.
struct RotatedInput<'a, E> {
    blocks: &'a [E],
    rotation: usize,
    wrap_buffer: &'a mut Vec<E>,
}

impl<E: Pod> RotatedInput<'_, E> {
    /// The values at `range`, which are copied only if they wrap around the end of `blocks`.
    fn get_chunk(&mut self, range: Range<usize>) -> &[E] {
        let (lower, upper) = self.blocks.split_at(self.rotation);
        if range.end <= upper.len() {
            return &upper[range];
        }
        let wrapped = &lower[range.start.saturating_sub(upper.len())..range.end - upper.len()];
        if range.start >= upper.len() {
            return wrapped;
        }
        self.wrap_buffer.clear();
        self.wrap_buffer.extend_from_slice(&upper[range.start..]);
        self.wrap_buffer.extend_from_slice(wrapped);
        self.wrap_buffer
    }
}

/// `output[i] = combine(left[i], right[i])`.
fn reduce_into<E: Pod>(output: &mut [E], left: &[E], right: &[E], combine: impl Fn(E, E) -> E) {
    for (output, (&left, &right)) in output.iter_mut().zip(left.iter().zip(right)) {
        *output = combine(left, right);
    }
}

/// `left[i] = combine(left[i], right[i])`.
fn reduce_in_place<E: Pod>(left: &mut [E], right: &[E], combine: impl Fn(E, E) -> E) {
    left.iter_mut().zip(right).for_each(|(left, &right)| *left = combine(*left, right));
}
