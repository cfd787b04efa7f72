//! Reduce-scatter (Bernaschi, Iannello and Lauria, 2003): each of p ranks has p blocks, and rank r
//! receives the reduction of block r over all ranks. A rank sends p − 1 blocks in either schedule.
//!
//! The schedules index the blocks in *rotated* order, which starts at this rank's block.

mod channel;
mod schedules;

use std::fmt::{self, Debug};

use bytemuck::Pod;
use channel::Channel;
pub(super) use channel::MAX_CHUNK_BYTES;
pub(super) use schedules::iter_circulant_rounds;

use super::Ranks;
use super::all_to_all::allocate_buffer;
use crate::error::{Result, check_length};

/// The order in which a reduce-scatter sends its blocks. In both, a rank sends p − 1 of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Schedule {
    /// ⌈log₂ p⌉ rounds for any p (Träff, 2024). The operator must be commutative.
    Circulant,
    /// p − 1 rounds, that combine in rank order. The operator need only be associative.
    Pairwise,
}

/// A reduce-scatter with its block lengths and buffers. Running it allocates nothing.
///
/// ```no_run
/// use segsparse::dist::{Ranks, ReduceScatter};
///
/// Ranks::with_world(|ranks| {
///     let mut plan = ReduceScatter::commutative(ranks, &vec![2; ranks.size()])?;
///     let mut sums = [0.0; 2];
///     plan.run(&vec![1.0; 2 * ranks.size()], &mut sums, |left, right| left + right)?;
///     assert_eq!(sums, [ranks.size() as f64; 2]);
///     Ok(())
/// })?;
/// # Ok::<(), segsparse::Error>(())
/// ```
pub struct ReduceScatter<E> {
    schedule: Schedule,
    /// The offsets of the blocks in rotated order.
    block_offsets: Vec<usize>,
    /// The offset of this rank's block in the input.
    rotation: usize,
    /// The partial results of the kept blocks (circulant), or of the higher ranks (pairwise).
    partial_results: Vec<E>,
    /// A contiguous copy of a chunk that wraps around the end of the input.
    wrap_buffer: Vec<E>,
    channel: Channel<E>,
}

impl<E: Pod> ReduceScatter<E> {
    /// For a commutative operator, by the schedule that the [model](Ranks::with_model) prefers.
    /// Rank `r` receives `counts[r]` values. Collective.
    ///
    /// # Errors
    /// Unless `counts` has one element per rank, and is the same on all ranks.
    pub fn commutative(ranks: &Ranks, counts: &[usize]) -> Result<Self> {
        // The cap prevents overflow in the model. A block above it cannot be allocated.
        let block_bytes =
            counts.iter().map(|count| count.saturating_mul(size_of::<E>()).min(1 << 40));
        Self::with_schedule(
            ranks,
            counts,
            ranks.model.choose_schedule(&Vec::from_iter(block_bytes)),
        )
    }

    /// For any associative operator, whose left operand always comes from lower ranks. Collective.
    ///
    /// # Errors
    /// As [`commutative`](Self::commutative).
    pub fn ordered(ranks: &Ranks, counts: &[usize]) -> Result<Self> {
        Self::with_schedule(ranks, counts, Schedule::Pairwise)
    }

    /// By a given schedule. Collective.
    ///
    /// # Errors
    /// As [`commutative`](Self::commutative).
    pub fn with_schedule(ranks: &Ranks, counts: &[usize], schedule: Schedule) -> Result<Self> {
        let parameters = [counts, &[schedule as usize, size_of::<E>()]].concat();
        let parameters = Vec::from_iter(parameters.into_iter().map(|parameter| parameter as u64));
        ranks.check_equal_on_all_ranks("counts, schedule and the element size", &parameters)?;
        ranks.agree(Self::allocate_buffers(ranks, counts, schedule))
    }

    fn allocate_buffers(ranks: &Ranks, counts: &[usize], schedule: Schedule) -> Result<Self> {
        let rank_count = ranks.size();
        check_length("counts (one value per rank)", counts.len(), rank_count)?;
        let mut block_offsets = vec![0usize];
        for block in 0..rank_count {
            let count = counts[(ranks.rank() + block) % rank_count];
            block_offsets.push(block_offsets[block].saturating_add(count));
        }
        let input_len = block_offsets[rank_count];
        let partial_block_count = match schedule {
            _ if rank_count <= 2 => 0,
            Schedule::Circulant => rank_count.div_ceil(2),
            Schedule::Pairwise => 1,
        };
        let channel = Channel::new(ranks, input_len)?;
        Ok(Self {
            schedule,
            rotation: input_len - block_offsets[rank_count - ranks.rank()],
            partial_results: allocate_buffer(block_offsets[partial_block_count])?,
            wrap_buffer: allocate_buffer(channel.chunk_len.min(input_len))?,
            block_offsets,
            channel,
        })
    }

    /// The schedule in use.
    pub fn schedule(&self) -> Schedule {
        self.schedule
    }

    /// Writes to `result` the reduction by `combine` of every rank's block for this rank. `blocks`
    /// holds this rank's block for each rank, in rank order. Collective.
    ///
    /// # Errors
    /// If a length is wrong on any rank.
    pub fn run(
        &mut self,
        blocks: &[E],
        result: &mut [E],
        combine: impl Fn(E, E) -> E,
    ) -> Result<()> {
        let rank_count = self.channel.ranks.size();
        let length_check = check_length("blocks", blocks.len(), self.block_offsets[rank_count])
            .and(check_length("result", result.len(), self.block_offsets[1]));
        self.channel.has_error = length_check.is_err();
        match self.schedule {
            _ if rank_count == 1 && length_check.is_ok() => result.copy_from_slice(blocks),
            Schedule::Circulant => self.run_circulant(blocks, result, combine)?,
            Schedule::Pairwise => self.run_pairwise(blocks, result, combine)?,
        }
        if self.channel.has_error { self.channel.ranks.agree(length_check) } else { Ok(()) }
    }
}

impl<E> Debug for ReduceScatter<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReduceScatter").field("schedule", &self.schedule).finish_non_exhaustive()
    }
}
