//! The halo exchange: each rank receives the values at its ghost indices from their owners.

use bytemuck::Pod;

use super::all_to_all::CommunicationPlan;
use super::{DistCsr, Partition, Ranks};
use crate::error::Result;

pub(super) struct Halo {
    /// From the owners to the ranks that have the ghosts.
    pub(super) plan: CommunicationPlan,
    /// The local indices whose values this rank sends, by destination rank.
    pub(super) send_indices: Vec<u32>,
}

impl Halo {
    /// Requests the sorted global `ghost_indices` from their owners in `partition`. Collective.
    pub(super) fn new(ranks: &Ranks, partition: &Partition, ghost_indices: &[u64]) -> Result<Self> {
        let request_plan = CommunicationPlan::new(ranks, &partition.count_by_owner(ghost_indices))?;
        let requests = ranks.all_to_all_v(&request_plan, ghost_indices)?;
        let send_indices = ranks.agree(partition.convert_to_local(ranks.rank(), &requests))?;
        Ok(Self { plan: request_plan.reversed(), send_indices })
    }

    /// The halo of `x` in A·x. Collective.
    pub(super) fn from_matrix<T>(a: &DistCsr<T>) -> Result<Self> {
        Self::new(&a.ranks, &a.col_partition, a.column_map.ghosts())
    }

    pub(super) fn fill_send_buffer<T: Copy>(&self, local_values: &[T], send_buffer: &mut [T]) {
        for (value, &index) in send_buffer.iter_mut().zip(&self.send_indices) {
            *value = local_values[index as usize];
        }
    }

    /// Sends `send_buffer` and fills `ghost_values`, while `overlapped_work` runs. Collective.
    pub(super) fn exchange_values<T: Pod>(
        &self,
        ranks: &Ranks,
        send_buffer: &[T],
        ghost_values: &mut [T],
        overlapped_work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let sends = self.plan.sends.split(send_buffer);
        let receives = self.plan.receives.split_mut(ghost_values);
        ranks.record_round();
        ranks.exchange_slices(sends, receives, overlapped_work)
    }
}
