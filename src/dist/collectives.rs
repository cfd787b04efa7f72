//! Collectives on a few values: error propagation, sums and consistency checks.

use bytemuck::{Contiguous, Pod, cast_slice, cast_slice_mut};
use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use super::Ranks;
use super::ranks::expect_mpi;
use crate::error::{Error, ErrorKind, Result};
use crate::scalar::Element;

impl Ranks {
    /// The collective error check: returns `result` if it is `Ok` on every rank. Pass each fallible
    /// local step through this, so that no rank waits for one that has failed. Collective.
    ///
    /// # Errors
    /// The error of the lowest rank that has one, as [`Error::OnRank`] with the same kind.
    pub fn agree<R>(&self, result: Result<R>) -> Result<R> {
        self.propagate_error(result.as_ref().err())?;
        result
    }

    /// One all-reduce, and two broadcasts if any rank has an error.
    fn propagate_error(&self, local_error: Option<&Error>) -> Result<()> {
        const NO_RANK: i32 = i32::MAX;
        let communicator = self.get_communicator()?;
        let candidate = if local_error.is_some() { self.rank() as i32 } else { NO_RANK };
        let mut failed_rank = NO_RANK;
        communicator.all_reduce_into(&candidate, &mut failed_rank, SystemOperation::min());
        if failed_rank == NO_RANK {
            return Ok(());
        }
        let (rank, kind, reason) = match local_error {
            Some(Error::OnRank { rank, kind, reason }) => (*rank, *kind, reason.clone()),
            Some(error) => (self.rank(), error.kind(), error.to_string()),
            None => (self.rank(), ErrorKind::External, String::new()),
        };
        let root = communicator.process_at_rank(failed_rank);
        let mut header = [rank, kind.into_integer().into(), reason.len()];
        root.broadcast_into(&mut header);
        let [rank, kind_code, reason_len] = header;
        let mut reason = reason.into_bytes();
        reason.resize(reason_len, 0);
        if reason_len > 0 {
            root.broadcast_into(&mut reason[..]);
        }
        Err(Error::OnRank {
            rank,
            kind: ErrorKind::from_integer(kind_code as u8).unwrap_or(ErrorKind::External),
            reason: String::from_utf8_lossy_owned(reason),
        })
    }

    /// The sum of `value` over all ranks. It is added in rank order, so every rank gets the same
    /// bits on every run. Collective.
    pub fn sum<T: Element>(&self, value: T) -> T {
        expect_mpi(self.all_gather(&[value])).into_iter().fold(T::ZERO, T::plus)
    }

    /// Concatenates `local_values`, which has the same length on all ranks, in rank order.
    pub(super) fn all_gather<E: Pod>(&self, local_values: &[E]) -> Result<Vec<E>> {
        let mut gathered = vec![E::zeroed(); local_values.len() * self.size()];
        self.get_communicator()?.all_gather_into(
            cast_slice::<_, u8>(local_values),
            cast_slice_mut::<_, u8>(&mut gathered),
        );
        Ok(gathered)
    }

    /// The elementwise sums of `local_counts` over all ranks.
    pub(super) fn sum_counts(&self, local_counts: &[u64]) -> Result<Vec<u64>> {
        let mut sums = vec![0; local_counts.len()];
        self.get_communicator()?.all_reduce_into(
            local_counts,
            &mut sums[..],
            SystemOperation::sum(),
        );
        Ok(sums)
    }

    pub(super) fn sum_count(&self, local_count: usize) -> Result<u64> {
        Ok(self.sum_counts(&[local_count as u64])?[0])
    }

    pub(super) fn is_true_on_any_rank(&self, flag: bool) -> Result<bool> {
        Ok(self.sum_count(flag.into())? > 0)
    }

    /// Fails unless `values`, which stand for the argument `argument_name`, equal those of rank 0.
    pub(super) fn check_equal_on_all_ranks(
        &self,
        argument_name: &str,
        values: &[u64],
    ) -> Result<()> {
        let root = self.get_communicator()?.process_at_rank(0);
        let mut root_len = values.len();
        root.broadcast_into(&mut root_len);
        let mut root_values = values.to_vec();
        root_values.resize(root_len, 0);
        root.broadcast_into(&mut root_values[..]);
        self.agree((root_values == values).ok_or_else(|| {
            Error::InvalidArgument(format!(
                "{argument_name} must be the same on all ranks, got {values:?} here and \
                 {root_values:?} on rank 0"
            ))
        }))
    }
}
