//! A buffered reader that yields complete lines, one at a time or in blocks.

use std::io::Read;
use std::ops::Range;

use super::Cursor;
use crate::error::{Error, Result};
use crate::host::alloc;

/// A line is rejected once this many bytes have been read without a terminator.
const MAX_LINE_LEN: usize = 1 << 20;
/// Reads start small and grow geometrically, so that reading only a header is cheap.
const INITIAL_READ_SIZE: usize = 1 << 12;

pub(in crate::io) struct LineReader<'a> {
    input: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// The complete lines in `buffer` that have not been consumed.
    unread: Range<usize>,
    read_size: usize,
    max_read_size: usize,
    is_at_eof: bool,
    /// The 1-based number of the first unread line.
    line_number: u64,
    /// The bytes consumed by [`Self::parse_line`].
    byte_offset: u64,
}

impl<'a> LineReader<'a> {
    pub(in crate::io) fn new(input: impl Read + 'a) -> Self {
        Self {
            input: Box::new(input),
            buffer: Vec::new(),
            unread: 0..0,
            read_size: INITIAL_READ_SIZE,
            max_read_size: MAX_LINE_LEN,
            is_at_eof: false,
            line_number: 1,
            byte_offset: 0,
        }
    }

    /// One or more complete lines, without consuming them. Empty at the end of the input.
    pub(in crate::io) fn peek_lines(&mut self) -> Result<&[u8]> {
        while self.unread.is_empty() && !self.is_at_eof {
            self.fill_buffer()?;
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    fn fill_buffer(&mut self) -> Result<()> {
        self.buffer.drain(..self.unread.end);
        self.unread = 0..0;
        if self.buffer.len() > MAX_LINE_LEN {
            return Err(self.create_parse_error("the line is longer than the limit of 1 MiB"));
        }
        alloc::grow(&mut self.buffer, self.read_size)?;
        let len = self.input.by_ref().take(self.read_size as u64).read_to_end(&mut self.buffer)?;
        self.is_at_eof = len < self.read_size;
        self.unread.end =
            if self.is_at_eof { self.buffer.len() } else { find_last_line_end(&self.buffer) };
        self.read_size = self.max_read_size.min(4 * self.read_size);
        Ok(())
    }

    /// Moves out the buffer with the next complete lines, and continues in `next_buffer`. Later
    /// blocks grow to `max_read_size` bytes.
    ///
    /// The block's lines are not counted: the caller must call [`Self::advance_line_number`].
    pub(super) fn take_block(
        &mut self,
        mut next_buffer: Vec<u8>,
        max_read_size: usize,
    ) -> Result<Block> {
        self.max_read_size = max_read_size;
        self.peek_lines()?;
        next_buffer.clear();
        next_buffer.extend_from_slice(&self.buffer[self.unread.end..]);
        Ok(Block {
            buffer: std::mem::replace(&mut self.buffer, next_buffer),
            range: std::mem::take(&mut self.unread),
        })
    }

    pub(super) fn advance_line_number(&mut self, line_count: u64) {
        self.line_number += line_count;
    }

    /// Calls `parse` on the next line, and consumes that line. `None` at the end of the input.
    pub(in crate::io) fn parse_line<R>(
        &mut self,
        parse: impl FnOnce(&mut Cursor<'_>) -> Result<R, String>,
    ) -> Result<Option<R>> {
        let line = self.line_number;
        let text = self.peek_lines()?;
        if text.is_empty() {
            return Ok(None);
        }
        let mut cursor = Cursor(text);
        let result = parse(&mut cursor).map_err(|reason| Error::Parse { line, reason })?;
        cursor.skip_line();
        let len = text.len() - cursor.0.len();
        self.unread.start += len;
        self.byte_offset += len as u64;
        self.line_number += 1;
        Ok(Some(result))
    }

    /// Consumes the next line. Returns `false` at the end of the input.
    pub(in crate::io) fn skip_line(&mut self) -> Result<bool> {
        Ok(self.parse_line(|_| Ok(()))?.is_some())
    }

    /// An error located at the first unread line.
    pub(in crate::io) fn create_parse_error(&self, reason: impl Into<String>) -> Error {
        Error::Parse { line: self.line_number, reason: reason.into() }
    }

    #[cfg(feature = "mpi")]
    pub(in crate::io) fn byte_offset(&self) -> u64 {
        self.byte_offset
    }

    pub(in crate::io) fn line_number(&self) -> u64 {
        self.line_number
    }
}

/// A buffer, and the range of complete lines in it.
pub(super) struct Block {
    pub(super) buffer: Vec<u8>,
    range: Range<usize>,
}

impl Block {
    /// Splits the lines into chunks of about `chunk_size` bytes, at line boundaries.
    pub(super) fn split_into_chunks(&self, chunk_size: usize) -> Vec<&[u8]> {
        let mut text = &self.buffer[self.range.clone()];
        let mut chunks = Vec::new();
        while !text.is_empty() {
            let mut rest = Cursor(&text[chunk_size.min(text.len())..]);
            rest.skip_line();
            chunks.push(&text[..text.len() - rest.0.len()]);
            text = rest.0;
        }
        chunks
    }
}

/// The index after the last line terminator. A trailing CR is ignored, because LF may follow it.
fn find_last_line_end(text: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', text.trim_suffix(b"\r")).map_or(0, |index| index + 1)
}
