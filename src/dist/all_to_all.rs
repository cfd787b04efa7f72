//! Sparse all-to-all exchanges. The counts are exchanged once, and after that a rank sends messages
//! only to its neighbors: the ranks for which its count is not zero.

use bytemuck::Pod;
use mpi::traits::CommunicatorCollectives;

use super::Ranks;
use crate::error::Result;
use crate::host::alloc;
use crate::memory;

/// How many values this rank sends to each neighbor, and receives from each.
#[derive(Clone, Debug)]
pub(super) struct CommunicationPlan {
    pub(super) sends: NeighborCounts,
    pub(super) receives: NeighborCounts,
}

/// Pairs of a rank and a nonzero count, in rank order.
#[derive(Clone, Debug)]
pub(super) struct NeighborCounts(Vec<(usize, usize)>);

impl CommunicationPlan {
    /// The plan in which this rank sends `send_counts[r]` values to rank `r`. Collective.
    pub(super) fn new(ranks: &Ranks, send_counts: &[usize]) -> Result<Self> {
        let mut receive_counts = vec![0; ranks.size()];
        ranks.get_communicator()?.all_to_all_into(send_counts, &mut receive_counts[..]);
        Ok(Self {
            sends: NeighborCounts::new(send_counts),
            receives: NeighborCounts::new(&receive_counts),
        })
    }

    /// The plan for one reply to each value.
    pub(super) fn reversed(&self) -> Self {
        Self { sends: self.receives.clone(), receives: self.sends.clone() }
    }
}

impl NeighborCounts {
    fn new(counts: &[usize]) -> Self {
        Self(counts.iter().copied().enumerate().filter(|&(_, count)| count > 0).collect())
    }

    pub(super) fn total(&self) -> usize {
        self.0.iter().map(|(_, count)| count).sum()
    }

    /// Each neighbor with its slice of `values`, which has at least `total()` elements.
    pub(super) fn split<'a, E>(
        &self,
        mut values: &'a [E],
    ) -> impl Iterator<Item = (usize, &'a [E])> {
        self.0.iter().map(move |&(rank, count)| {
            (rank, values.split_off(..count).expect("values has total() elements"))
        })
    }

    pub(super) fn split_mut<'a, E>(
        &self,
        mut values: &'a mut [E],
    ) -> impl Iterator<Item = (usize, &'a mut [E])> {
        self.0.iter().map(move |&(rank, count)| {
            (rank, values.split_off_mut(..count).expect("values has total() elements"))
        })
    }
}

impl Ranks {
    /// Sends `values` as `plan` says, and returns the received values in rank order. Collective.
    pub(super) fn all_to_all_v<E: Pod>(
        &self,
        plan: &CommunicationPlan,
        values: &[E],
    ) -> Result<Vec<E>> {
        let mut received = self.agree(allocate_buffer(plan.receives.total()))?;
        self.record_round();
        let receives = plan.receives.split_mut(&mut received);
        self.exchange_slices(plan.sends.split(values), receives, || Ok(()))?;
        Ok(received)
    }
}

/// `len` zeros, within the memory limit.
pub(super) fn allocate_buffer<E: Pod>(len: usize) -> Result<Vec<E>> {
    memory::check_allocation(alloc::size_of_array::<E>(len as u64), "a communication buffer")?;
    alloc::zeroed(len)
}
