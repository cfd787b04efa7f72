//! Point-to-point messages, which carry all bulk data between ranks, and their counters.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use mpi::request::WaitGuard;
use mpi::traits::{Communicator, Destination, Source};

use super::Ranks;
use crate::error::Result;

/// The point-to-point messages that one rank has sent. Counts, sums and errors go through MPI's
/// collectives, and are not included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommunicationStats {
    /// The communication rounds, each of which depends on the previous one.
    pub round_count: u64,
    /// The messages.
    pub message_count: u64,
    /// The bytes in them.
    pub byte_count: u64,
}

impl Ranks {
    /// What this rank has sent, through this handle or its clones, since the previous call.
    pub fn take_communication_stats(&self) -> CommunicationStats {
        self.stats().take()
    }

    pub(super) fn record_round(&self) {
        self.stats()
            .update(|stats| CommunicationStats { round_count: stats.round_count + 1, ..stats });
    }

    fn record_message(&self, message: &[u8]) {
        self.stats().update(|stats| CommunicationStats {
            message_count: stats.message_count + 1,
            byte_count: stats.byte_count + message.len() as u64,
            ..stats
        });
    }

    /// Sends each slice of `sends` to its rank, fills each slice of `receives` from its rank, and
    /// runs `overlapped_work` while the messages are in flight. Both sides know each length, so an
    /// empty slice needs no message.
    pub(super) fn exchange_slices<'a, E: Pod, R>(
        &self,
        sends: impl IntoIterator<Item = (usize, &'a [E])>,
        receives: impl IntoIterator<Item = (usize, &'a mut [E])>,
        overlapped_work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let communicator = self.get_communicator()?;
        mpi::request::scope(|scope| {
            let mut requests: Vec<WaitGuard<'_, [u8], _>> = Vec::new();
            for (rank, values) in receives {
                let source = communicator.process_at_rank(rank as i32);
                for message in cast_slice_mut::<_, u8>(values).chunks_mut(self.max_message_bytes) {
                    requests.push(source.immediate_receive_into(scope, message).into());
                }
            }
            for (rank, values) in sends {
                let destination = communicator.process_at_rank(rank as i32);
                for message in cast_slice::<_, u8>(values).chunks(self.max_message_bytes) {
                    if rank != self.rank() {
                        self.record_message(message);
                    }
                    requests.push(destination.immediate_send(scope, message).into());
                }
            }
            overlapped_work()
        })
    }

    pub(super) fn send_slice<E: Pod>(&self, destination: usize, values: &[E]) -> Result<()> {
        self.exchange_slices([(destination, values)], [], || Ok(()))
    }

    pub(super) fn receive_slice<E: Pod>(&self, source: usize, values: &mut [E]) -> Result<()> {
        self.exchange_slices([], [(source, values)], || Ok(()))
    }

    /// Sends at most one message with `error_flag` in its tag, receives at most one, and returns
    /// whether the received message has the flag set.
    pub(super) fn send_receive(
        &self,
        send: Option<(usize, &[u8])>,
        receive: Option<(usize, &mut [u8])>,
        error_flag: bool,
    ) -> Result<bool> {
        let communicator = self.get_communicator()?;
        Ok(mpi::request::scope(|scope| {
            let _send_request = send.map(|(rank, message)| {
                self.record_message(message);
                let destination = communicator.process_at_rank(rank as i32);
                let tag = error_flag.into();
                WaitGuard::from(destination.immediate_send_with_tag(scope, message, tag))
            });
            receive.is_some_and(|(rank, message)| {
                communicator.process_at_rank(rank as i32).receive_into(message).tag() != 0
            })
        }))
    }
}
