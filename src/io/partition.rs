//! Reads one rank's partition of a Matrix Market file.
//!
//! Plain text is partitioned by bytes, so each rank reads only its range. Compressed or transcoded
//! text is partitioned by lines, and each rank skips the lines before its range.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use super::market::{Field, Header, Layout, body};
use super::reader::check_scalar_type;
use super::text::LineReader;
use super::triplets::ParsedTriplets;
use super::{ReadOptions, Reader};
use crate::error::{Error, Result};
use crate::scalar::Scalar;

/// Triplets with global, 64-bit indices.
pub(crate) type Triplets<T> = ParsedTriplets<u64, T>;

/// A file whose header has been read.
pub(crate) struct PartitionReader {
    pub(crate) header: Header,
    pub(crate) header_line_count: u64,
    /// The lines in this rank's partition, once [`Self::read_partition`] has succeeded.
    pub(crate) parsed_line_count: u64,
    input: Input,
}

enum Input {
    Plain { file: File, body_offset: u64 },
    Decoded(Box<Reader<'static>>),
}

impl PartitionReader {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(Error::InvalidFile("a distributed read requires a regular file".into()));
        }
        let file = File::open(path)?;
        let mut raw_lines = LineReader::new(file.try_clone()?);
        if let Ok(header) = Header::read(&mut raw_lines, true) {
            let input = Input::Plain { file, body_offset: raw_lines.byte_offset() };
            let header_line_count = raw_lines.line_number() - 1;
            return Ok(Self { header, header_line_count, parsed_line_count: 0, input });
        }
        let options = ReadOptions { is_distributed: true, ..ReadOptions::new() };
        let mut reader = options.read_from(File::open(path)?)?;
        let (header, header_line_count) = reader
            .with_market_lines(|header, lines| Ok((header.clone(), lines.line_number() - 1)))?;
        let input = Input::Decoded(Box::new(reader));
        Ok(Self { header, header_line_count, parsed_line_count: 0, input })
    }

    /// Parses the partition `get_range(total)` of `total` bytes or lines, or up to the end of the
    /// file if `is_last`. An error's line number is relative to the start of the partition.
    pub(crate) fn read_partition<T: Scalar>(
        &mut self,
        get_range: &dyn Fn(u64) -> Range<u64>,
        is_last: bool,
    ) -> Result<Triplets<T>> {
        check_scalar_type::<T>(self.header.field == Field::Complex)?;
        let (triplets, line_count) = match &mut self.input {
            Input::Plain { file, body_offset } => {
                let range = get_range(file.metadata()?.len().saturating_sub(*body_offset));
                // A line belongs to the partition that contains its first byte.
                file.seek(SeekFrom::Start(*body_offset + range.start - 1))?;
                let mut lines = LineReader::new(&*file);
                lines.skip_line()?;
                parse_while(&self.header, &mut lines, &|lines| {
                    is_last || lines.byte_offset() <= range.end - range.start
                })?
            }
            Input::Decoded(reader) => reader.with_market_lines(|header, lines| {
                let range = get_range(header.entries);
                let start = range.start.saturating_add(lines.line_number());
                let end = range.end.saturating_add(lines.line_number());
                while lines.line_number() < start && lines.skip_line()? {}
                parse_while(header, lines, &|lines| is_last || lines.line_number() < end)
            })?,
        };
        self.parsed_line_count = line_count;
        Ok(triplets)
    }

    /// For an array file, drops the zeros and computes the indices of the other values, the first
    /// of which is entry `first_entry_index` of the file. Coordinate entries are returned as is.
    pub(crate) fn assign_indices<T: Scalar>(
        &self,
        triplets: Triplets<T>,
        first_entry_index: u64,
    ) -> Result<Triplets<T>> {
        if self.header.layout == Layout::Coordinate {
            return Ok(triplets);
        }
        let nonzeros =
            body::enumerate_nonzeros(&self.header, triplets.values, first_entry_index as usize);
        Triplets::collect(nonzeros.map(|(row, col, value)| Ok((row as u64, col as u64, value))))
    }
}

/// Returns the entries and the number of the lines that were parsed.
fn parse_while<T: Scalar>(
    header: &Header,
    lines: &mut LineReader<'_>,
    is_in_partition: &dyn Fn(&LineReader<'_>) -> bool,
) -> Result<(Triplets<T>, u64)> {
    let mut triplets = Triplets::default();
    let mut line_count = 0;
    while is_in_partition(lines) {
        triplets.reserve_one()?;
        match lines.parse_line(|cursor| body::parse_entry(header, cursor, &mut triplets)) {
            Ok(Some(())) => line_count += 1,
            Ok(None) => break,
            Err(Error::Parse { reason, .. }) => {
                return Err(Error::Parse { line: line_count + 1, reason });
            }
            Err(error) => return Err(error),
        }
    }
    Ok((triplets, line_count))
}
