//! The messages of one round. A long message is sent in chunks, each of which is reduced while it is
//! still in cache.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::dist::Ranks;
use crate::dist::all_to_all::allocate_buffer;
use crate::error::Result;

pub(in crate::dist) const MAX_CHUNK_BYTES: usize = 1 << 19;

/// A range of a message, or `None` after its end.
type ChunkRange = Option<Range<usize>>;

pub(super) struct Channel<E> {
    pub(super) ranks: Ranks,
    pub(super) chunk_len: usize,
    /// Whether some rank has invalid arguments. The flag travels with the data, and so reaches all
    /// ranks without an extra collective.
    pub(super) has_error: bool,
    receive_buffer: Vec<E>,
}

impl<E: Pod> Channel<E> {
    pub(super) fn new(ranks: &Ranks, max_message_len: usize) -> Result<Self> {
        let chunk_bytes = MAX_CHUNK_BYTES.min(ranks.max_message_bytes);
        let chunk_len = (chunk_bytes / size_of::<E>().max(1)).max(1);
        let receive_buffer = allocate_buffer(chunk_len.min(max_message_len))?;
        Ok(Self { ranks: ranks.clone(), chunk_len, has_error: false, receive_buffer })
    }

    /// Pairs the chunks of `send_range` with those of `0..receive_len`. An empty message has one
    /// chunk, for the error flag.
    pub(super) fn start_round(
        &self,
        send_range: Range<usize>,
        receive_len: usize,
    ) -> impl Iterator<Item = (ChunkRange, ChunkRange)> + use<E> {
        self.ranks.record_round();
        let chunk_len = self.chunk_len;
        let get_chunk = move |message: &Range<usize>, offset: usize| {
            let start = message.start + offset;
            (offset < message.len().max(1)).then(|| start..message.end.min(start + chunk_len))
        };
        (0..send_range.len().max(receive_len).max(1)).step_by(chunk_len).map(move |offset| {
            (get_chunk(&send_range, offset), get_chunk(&(0..receive_len), offset))
        })
    }

    /// Sends `chunk` to rank + `distance`, and receives from rank − `distance`. Returns the received
    /// values with `receive_range`, unless there are none or the error flag is set.
    pub(super) fn exchange_chunk(
        &mut self,
        distance: usize,
        chunk: Option<&[E]>,
        receive_range: ChunkRange,
    ) -> Result<Option<(&mut [E], Range<usize>)>> {
        let rank_count = self.ranks.size();
        let destination = (self.ranks.rank() + distance) % rank_count;
        let source = (self.ranks.rank() + rank_count - distance) % rank_count;
        let received = &mut self.receive_buffer[..receive_range.as_ref().map_or(0, Range::len)];
        self.has_error |= self.ranks.send_receive(
            chunk.map(|chunk| (destination, cast_slice(chunk))),
            receive_range.is_some().then(|| (source, cast_slice_mut(received))),
            self.has_error,
        )?;
        Ok(receive_range.filter(|_| !self.has_error).map(|range| (received, range)))
    }
}
