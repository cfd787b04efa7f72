//! Formats and compresses text in parallel chunks, while the calling thread writes the previous
//! batch of chunks. It buffers two batches: a few MiB per thread, whatever the size of the output.

use std::io::Write;
use std::mem;
use std::ops::Range;

use super::Writer;
use super::compression::Compression;
use crate::error::{Error, Result};
use crate::host::alloc;

const LINES_PER_CHUNK: usize = 1 << 14;
const CHUNKS_PER_THREAD: usize = 4;

/// Appends the lines in a range to a buffer.
type FormatLines<'a> = dyn Fn(Range<usize>, &mut Vec<u8>) + Sync + 'a;

/// A text, described so that any range of its lines can be formatted independently.
pub(super) struct Text<'a> {
    pub(super) header: &'a str,
    pub(super) line_count: usize,
    /// An upper bound in bytes, by which a chunk's buffer is allocated before `format_lines` runs.
    pub(super) max_line_len: usize,
    pub(super) format_lines: &'a FormatLines<'a>,
}

/// Writes `text` on the threads of `options`, and reports progress after each batch.
pub(super) fn write_text(
    options: &Writer,
    output: &mut dyn Write,
    compression: Option<Compression>,
    text: &Text<'_>,
) -> Result<()> {
    let chunk_count = text.line_count.div_ceil(LINES_PER_CHUNK).max(1);
    let team = options.cpu.create_team(chunk_count);
    let batch_size = chunk_count.min(CHUNKS_PER_THREAD * team.size());
    let mut batch = Vec::new();
    let mut previous_batch = Vec::new();
    for first_chunk in (0..chunk_count).step_by(batch_size) {
        options.report_progress(first_chunk, chunk_count)?;
        batch.resize_with(batch_size.min(chunk_count - first_chunk), Chunk::default);
        let mut write_result = Ok(());
        let write_previous_batch = || write_result = write_batch(output, &mut previous_batch);
        team.for_each_overlapped(write_previous_batch, &mut batch, |index, chunk| {
            chunk.error = chunk.fill(text, first_chunk + index, compression).err();
        });
        write_result?;
        mem::swap(&mut batch, &mut previous_batch);
    }
    write_batch(output, &mut previous_batch)?;
    output.flush()?;
    options.report_progress(chunk_count, chunk_count)
}

#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    /// The uncompressed text, kept for its allocation.
    scratch: Vec<u8>,
    error: Option<Error>,
}

impl Chunk {
    fn fill(
        &mut self,
        text: &Text<'_>,
        chunk_index: usize,
        compression: Option<Compression>,
    ) -> Result<()> {
        let start = chunk_index * LINES_PER_CHUNK;
        let lines = start..text.line_count.min(start + LINES_PER_CHUNK);
        let header = if chunk_index == 0 { text.header } else { "" };
        // Adjacent chunks share a cache line, so the buffer moves to the stack to avoid false sharing.
        let mut buffer =
            mem::take(if compression.is_some() { &mut self.scratch } else { &mut self.bytes });
        buffer.clear();
        alloc::reserve(&mut buffer, header.len() + lines.len() * text.max_line_len)?;
        buffer.extend_from_slice(header.as_bytes());
        (text.format_lines)(lines, &mut buffer);
        let Some(compression) = compression else {
            self.bytes = buffer;
            return Ok(());
        };
        self.scratch = buffer;
        self.bytes.clear();
        alloc::reserve(&mut self.bytes, self.scratch.len())?;
        Ok(compression.compress(&self.scratch, &mut self.bytes)?)
    }
}

fn write_batch(output: &mut dyn Write, batch: &mut [Chunk]) -> Result<()> {
    for chunk in batch {
        chunk.error.take().map_or(Ok(()), Err)?;
        output.write_all(&chunk.bytes)?;
    }
    Ok(())
}
