//! Parses a file's entry lines in a three-stage pipeline: while the chunks of one block are parsed
//! in parallel, the calling thread reads the next block, and the previous one is appended.
//!
//! Besides the result, it needs two blocks of text and of triplets: a few MiB per thread.

use std::mem;

use super::{Cursor, LineReader};
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::io::triplets::ParsedTriplets;
use crate::scalar::Element;

/// The bytes of text in one parallel task.
const CHUNK_SIZE: usize = 1 << 16;
const CHUNKS_PER_THREAD: usize = 8;

type Task<'a> = Box<dyn FnMut() + Send + 'a>;

struct ParsedChunk<I, T> {
    triplets: ParsedTriplets<I, T>,
    /// The lines before the first error, or all of them.
    line_count: u64,
    error: Option<Error>,
}

/// Parses all remaining lines. `parse_line` pushes the entry of a line, if it has one.
///
/// More than `declared_count` entries are an error.
pub(in crate::io) fn parse_entries<I: Element, T: Element>(
    cpu: &Cpu,
    lines: &mut LineReader<'_>,
    declared_count: Option<u64>,
    parse_line: impl Fn(&mut Cursor<'_>, &mut ParsedTriplets<I, T>) -> Result<(), String> + Sync,
) -> Result<ParsedTriplets<I, T>> {
    let mut triplets = ParsedTriplets::default();
    let mut entry_count = 0;
    let mut parsed_chunks = Vec::new();
    let mut previous_chunks = Vec::new();
    let mut free_buffer = Vec::new();
    let mut block = lines.take_block(Vec::new(), CHUNK_SIZE)?;
    loop {
        triplets.ensure_capacity(entry_count, declared_count)?;
        let chunks = block.split_into_chunks(CHUNK_SIZE);
        let team = cpu.create_team(chunks.len().max(previous_chunks.len()));
        parsed_chunks.resize_with(chunks.len(), ParsedChunk::new);

        let mut tasks = Vec::from(create_append_tasks(&mut triplets, &previous_chunks));
        for (text, parsed) in chunks.iter().zip(&mut parsed_chunks) {
            tasks.push(Box::new(|| parsed.parse(text, usize::MAX, &parse_line)));
        }
        let mut next_block = None;
        let read_next_block = || {
            let block_size = CHUNK_SIZE * CHUNKS_PER_THREAD * team.size();
            next_block = Some(lines.take_block(mem::take(&mut free_buffer), block_size));
        };
        team.for_each_overlapped(read_next_block, &mut tasks, |_, task| task());
        drop(tasks);
        cpu.check_cancelled()?;
        if chunks.is_empty() {
            return Ok(triplets);
        }

        for (text, parsed) in chunks.into_iter().zip(&mut parsed_chunks) {
            if let Some(declared_count) = declared_count
                && (entry_count + parsed.triplets.len()) as u64 > declared_count
            {
                // Parse the chunk again to find the line of the first extra entry.
                parsed.parse(text, declared_count as usize - entry_count, &parse_line);
                parsed.error.get_or_insert_with(|| create_extra_entry_error(declared_count));
            }
            lines.advance_line_number(parsed.line_count);
            if let Some(error) = parsed.error.take() {
                return Err(set_line_number(error, lines));
            }
            entry_count += parsed.triplets.len();
        }
        let next_block = next_block.expect("read_next_block runs on the calling thread");
        let next_block = next_block.map_err(|error| set_line_number(error, lines))?;
        free_buffer = mem::replace(&mut block, next_block).buffer;
        mem::swap(&mut parsed_chunks, &mut previous_chunks);
    }
}

impl<I: Element, T: Element> ParsedChunk<I, T> {
    fn new() -> Self {
        Self { triplets: ParsedTriplets::default(), line_count: 0, error: None }
    }

    /// Parses `text` up to the first error, or up to the line of entry `max_entry_count + 1`.
    fn parse(
        &mut self,
        text: &[u8],
        max_entry_count: usize,
        parse_line: &impl Fn(&mut Cursor<'_>, &mut ParsedTriplets<I, T>) -> Result<(), String>,
    ) {
        // Adjacent chunks share a cache line, so the vectors move to the stack to avoid false sharing.
        let mut triplets = mem::take(&mut self.triplets);
        triplets.clear();
        let mut cursor = Cursor(text);
        let mut line_count = 0;
        let error = loop {
            if cursor.0.is_empty() {
                break None;
            }
            if let Err(error) = triplets.reserve_one() {
                break Some(error);
            }
            if let Err(reason) = parse_line(&mut cursor, &mut triplets) {
                break Some(Error::Parse { line: line_count, reason });
            }
            if triplets.len() > max_entry_count {
                break None;
            }
            cursor.skip_line();
            line_count += 1;
        };
        *self = Self { triplets, line_count, error };
    }
}

fn create_extra_entry_error(declared_count: u64) -> Error {
    let entry_number = declared_count + 1;
    let reason =
        format!("the header declares {declared_count} entries, but this is entry {entry_number}");
    Error::Parse { line: 0, reason }
}

/// An error's line number is known only once all preceding chunks have been counted.
fn set_line_number(error: Error, lines: &LineReader<'_>) -> Error {
    match error {
        Error::Parse { reason, .. } => lines.create_parse_error(reason),
        error => error,
    }
}

/// One task for each array of `triplets`, which must have the capacity for all of `chunks`.
fn create_append_tasks<'a, I: Element, T: Element>(
    triplets: &'a mut ParsedTriplets<I, T>,
    chunks: &'a [ParsedChunk<I, T>],
) -> [Task<'a>; 3] {
    let ParsedTriplets { rows, cols, values } = triplets;
    let parts = || chunks.iter().map(|chunk| &chunk.triplets);
    [
        Box::new(move || parts().for_each(|part| values.extend_from_slice(&part.values))),
        Box::new(move || parts().for_each(|part| rows.extend_from_slice(&part.rows))),
        Box::new(move || parts().for_each(|part| cols.extend_from_slice(&part.cols))),
    ]
}
