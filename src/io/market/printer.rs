//! Formats matrices and vectors as Matrix Market text, in O(rows + entries).
//!
//! Each float gets the shortest decimal representation that parses back to the same bits.

use core::fmt::NumBuffer;
use std::io::Write;
use std::ops::Range;

use crate::algebra::symmetry::{find_asymmetric_entry, matches_transposed_entry};
use crate::error::{Error, Result};
use crate::io::Writer;
use crate::io::chunk_writer::{Text, write_text};
use crate::io::compression::Compression;
use crate::matrix::{CsrView, Symmetry};
use crate::scalar::{ElementType, Scalar, Value};

/// The format allows 1024 bytes per line.
const MAX_COMMENT_LINE_LEN: usize = 1000;
/// The length of `-2.2250738585072014e-308` and a separator.
const MAX_FLOAT_LEN: usize = 25;

pub(crate) struct Printer<'a> {
    pub(in crate::io) options: &'a Writer,
    pub(in crate::io) output: &'a mut dyn Write,
    pub(in crate::io) compression: Option<Compression>,
    /// False for all but the first part of a file that is written in parts.
    pub(in crate::io) writes_header: bool,
}

/// Consecutive rows of a matrix, which may be distributed.
pub(crate) struct RowBlock<'a, T> {
    pub(crate) local: CsrView<'a, T>,
    pub(crate) first_row: u64,
    /// Maps a column index of `local` to the global one. `None` is the identity.
    pub(crate) column_map: Option<&'a (dyn Fn(u32) -> u64 + Sync)>,
    pub(crate) global_shape: (u64, u64),
    /// The entry count of the size line.
    pub(crate) global_nnz: u64,
}

impl Printer<'_> {
    pub(in crate::io) fn print_matrix<T: Scalar>(self, a: CsrView<'_, T>) -> Result<()> {
        let symmetry = self.check_symmetry(a)?;
        let entry_count: usize =
            (0..a.rows()).map(|row| find_printed_range(a, symmetry, row).len()).sum();
        let block = RowBlock {
            local: a,
            first_row: 0,
            column_map: None,
            global_shape: (a.rows() as u64, a.cols() as u64),
            global_nnz: entry_count as u64,
        };
        self.print_rows(&block, symmetry)
    }

    /// Prints `block`, or its lower triangle unless `symmetry` is general.
    pub(crate) fn print_rows<T: Scalar>(
        self,
        block: &RowBlock<'_, T>,
        symmetry: Symmetry,
    ) -> Result<()> {
        let is_pattern = self.options.pattern;
        let field = if is_pattern { "pattern" } else { get_field_name::<T>() };
        let (rows, cols) = block.global_shape;
        let header = self.format_header(
            &format!("coordinate {field} {symmetry}"),
            &format!("{rows} {cols} {}", block.global_nnz),
        );
        let max_indices_len = format!("{rows} {cols} ").len();
        let text = Text {
            header: &header,
            line_count: block.local.nnz(),
            max_line_len: max_indices_len + if is_pattern { 0 } else { get_max_value_len::<T>() },
            format_lines: &|entries, buffer| {
                format_entries(block, symmetry, is_pattern, entries, buffer);
            },
        };
        write_text(self.options, self.output, self.compression, &text)
    }

    /// Prints `values`, which are a part of a vector of length `global_len`.
    pub(crate) fn print_vector<T: Scalar>(self, values: &[T], global_len: u64) -> Result<()> {
        let header = self.format_header(
            &format!("array {} general", get_field_name::<T>()),
            &format!("{global_len} 1"),
        );
        let text = Text {
            header: &header,
            line_count: values.len(),
            max_line_len: get_max_value_len::<T>(),
            format_lines: &|range, buffer| {
                for &value in &values[range] {
                    format_value(value, buffer);
                    buffer.push(b'\n');
                }
            },
        };
        write_text(self.options, self.output, self.compression, &text)
    }

    /// Checks that `a` has the requested symmetry, and returns the one to declare in the banner.
    fn check_symmetry<T: Scalar>(&self, a: CsrView<'_, T>) -> Result<Symmetry> {
        let is_pattern = self.options.pattern;
        let symmetry = match self.options.symmetry {
            Symmetry::General => return Ok(Symmetry::General),
            Symmetry::Hermitian if !T::TYPE.is_complex() => Symmetry::Symmetric,
            _ if is_pattern => Symmetry::Symmetric,
            symmetry => symmetry,
        };
        a.check_square("a matrix with a symmetry")?;
        let is_consistent = |(row, col), value: T, transposed_value: Option<T>| {
            if symmetry == Symmetry::SkewSymmetric && row == col {
                // `matches_transposed_entry` accepts NaN here, but the reader does not.
                return value == T::ZERO;
            }
            transposed_value
                .is_some_and(|other| is_pattern || matches_transposed_entry(symmetry, value, other))
        };
        match find_asymmetric_entry(&self.options.cpu, a, is_consistent) {
            None => Ok(symmetry),
            Some((row, col)) => Err(Error::InvalidArgument(format!(
                "the matrix is not {symmetry}: the entry at row {row}, column {col} (0-based) \
                 does not match the transposed entry"
            ))),
        }
    }

    fn format_header(&self, qualifiers: &str, size_line: &str) -> String {
        if !self.writes_header {
            return String::new();
        }
        let comment = format_comment(&self.options.comment);
        format!("%%MatrixMarket matrix {qualifiers}\n{comment}{size_line}\n")
    }
}

/// Appends a line for each printed entry whose index in `block.local` is in `entries`.
fn format_entries<T: Scalar>(
    block: &RowBlock<'_, T>,
    symmetry: Symmetry,
    is_pattern: bool,
    entries: Range<usize>,
    buffer: &mut Vec<u8>,
) {
    let RowBlock { local: a, first_row: row_offset, column_map, .. } = *block;
    let first_row = a.offsets()[1..].partition_point(|&end| end <= entries.start);
    let mut row_buffer = NumBuffer::new();
    let mut col_buffer = NumBuffer::new();
    for row in (first_row..a.rows()).take_while(|&row| a.offsets()[row] < entries.end) {
        let row_digits = (row_offset + row as u64 + 1).format_into(&mut row_buffer);
        let range = find_printed_range(a, symmetry, row);
        for index in range.start.max(entries.start)..range.end.min(entries.end) {
            let local_col = a.indices()[index];
            let col = column_map.map_or(local_col.into(), |map| map(local_col));
            buffer.extend_from_slice(row_digits.as_bytes());
            buffer.push(b' ');
            buffer.extend_from_slice((col + 1).format_into(&mut col_buffer).as_bytes());
            if !is_pattern {
                buffer.push(b' ');
                format_value(a.values()[index], buffer);
            }
            buffer.push(b'\n');
        }
    }
}

/// The entries of `row` that are printed: all, or with a symmetry those up to the diagonal.
fn find_printed_range<T: Scalar>(
    a: CsrView<'_, T>,
    symmetry: Symmetry,
    row: usize,
) -> Range<usize> {
    let range = a.row_range(row);
    if symmetry == Symmetry::General {
        return range;
    }
    range.start..range.start + a.row(row).0.partition_point(|&col| col as usize <= row)
}

/// Prefixes each line of `comment` with `%`, for any line terminator, and wraps long lines.
fn format_comment(comment: &str) -> String {
    let mut text = String::new();
    for mut line in comment.lines().flat_map(|line| line.split('\r')) {
        loop {
            let (prefix, rest) = line.split_at(line.floor_char_boundary(MAX_COMMENT_LINE_LEN));
            text.extend(["%", prefix, "\n"]);
            if rest.is_empty() {
                break;
            }
            line = rest;
        }
    }
    text
}

fn get_field_name<T: Scalar>() -> &'static str {
    if T::TYPE.is_complex() { "complex" } else { "real" }
}

fn get_max_value_len<T: Scalar>() -> usize {
    if T::TYPE.is_complex() { 2 * MAX_FLOAT_LEN } else { MAX_FLOAT_LEN }
}

#[inline(always)]
fn format_value<T: Scalar>(value: T, buffer: &mut Vec<u8>) {
    let (re, im) = value.to_parts();
    format_real::<T>(re, buffer);
    if T::TYPE.is_complex() {
        buffer.push(b' ');
        format_real::<T>(im, buffer);
    }
}

/// Formats `value` in the precision of `T`.
#[inline(always)]
fn format_real<T: Scalar>(value: f64, buffer: &mut Vec<u8>) {
    // Small integers, as stencils and counts have, are faster to format as such. −0.0 is not one.
    // The first test is the cheap one, and rejects nearly all other values.
    if value.to_bits() as u32 == 0
        && let integer = value as i16
        && f64::from(integer).to_bits() == value.to_bits()
    {
        return buffer.extend_from_slice(integer.format_into(&mut NumBuffer::new()).as_bytes());
    }
    let mut float_buffer = zmij::Buffer::new();
    let digits = if T::Real::TYPE == ElementType::F32 {
        float_buffer.format(value as f32)
    } else {
        float_buffer.format(value)
    };
    buffer.extend_from_slice(digits.trim_suffix(".0").as_bytes());
}
