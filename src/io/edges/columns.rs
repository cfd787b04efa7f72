//! Parses the lines of an edge list. The first edge determines the separator and the number of
//! columns. All other lines must agree, so that a decimal comma is never taken for a separator.

use crate::error::{Error, Result};
use crate::io::text::number::{parse_id, parse_real};
use crate::io::text::{Cursor, LineReader, quote_token};
use crate::scalar::Scalar;

/// For each column, its role and the header names that contradict it.
const CONFLICTING_NAMES: [(&str, &[&str]); 3] = [
    ("source", &["weight", "value", "target", "dst", "to"]),
    ("target", &["weight", "value", "source", "src", "from"]),
    ("weight", &["source", "target", "time", "timestamp", "date", "id"]),
];

#[derive(Clone, Copy)]
pub(super) struct Columns {
    /// `None` for whitespace.
    separator: Option<u8>,
    weights: Weights,
}

#[derive(Clone, Copy, PartialEq)]
enum Weights {
    Absent,
    Present,
    Ignored,
}

impl Columns {
    /// Consumes comments and an optional header line, and inspects the first edge.
    pub(super) fn detect(lines: &mut LineReader<'_>, is_unweighted: bool) -> Result<Self> {
        let mut has_header = false;
        loop {
            let mut cursor = Cursor(lines.peek_lines()?);
            if cursor.0.is_empty() {
                return Err(Error::InvalidFile("the edge list has no edges".into()));
            }
            if !is_at_line_end(&mut cursor) {
                let separator = detect_separator(cursor.0);
                let columns = Self { separator, weights: Weights::Absent };
                let fields = [(); 3].map(|()| columns.next_field(&mut cursor));
                if fields[0].is_empty() && is_column_name(fields[1]) {
                    return Err(lines.create_parse_error(
                        "the first column has no name, so it may be a table's index: save the \
                         edges without it",
                    ));
                }
                if has_header || !(is_column_name(fields[0]) && is_column_name(fields[1])) {
                    let weights = match fields[2] {
                        _ if is_unweighted => Weights::Ignored,
                        [] => Weights::Absent,
                        _ => Weights::Present,
                    };
                    return Ok(Self { separator, weights });
                }
                check_column_names(&fields[..if is_unweighted { 2 } else { 3 }])
                    .map_err(|reason| lines.create_parse_error(reason))?;
                has_header = true;
            }
            lines.skip_line()?;
        }
    }

    /// The source, target and weight of the line's edge, if it has one.
    #[inline(always)]
    pub(super) fn parse_edge<T: Scalar>(
        self,
        cursor: &mut Cursor<'_>,
    ) -> Result<Option<(u64, u64, T)>, String> {
        if is_at_line_end(cursor) {
            return Ok(None);
        }
        let source = self.next_field(cursor);
        let target = self.next_field(cursor);
        if source.is_empty() && target.is_empty() && self.find_extra_field(cursor).is_none() {
            // A spreadsheet saves an empty row as a line of separators.
            return Ok(None);
        }
        let source = parse_field(source, "the source", parse_id)?;
        let target = parse_field(target, "the target", parse_id)?;
        let weight = match self.weights {
            Weights::Ignored => return Ok(Some((source, target, T::ONE))),
            Weights::Absent => 1.0,
            Weights::Present => {
                parse_field(self.next_field(cursor), "the weight", parse_real::<T>)?
            }
        };
        if let Some(field) = self.find_extra_field(cursor) {
            return Err(format!(
                "the edge has the extra field {}: give two ids on every line, or two ids and a \
                 weight, or read the file as unweighted",
                quote_token(field)
            ));
        }
        let weight = T::from_parts(weight, 0.0)
            .ok_or_else(|| format!("the weight does not fit {}", T::TYPE))?;
        Ok(Some((source, target, weight)))
    }

    /// Consumes the next field, and strips whitespace and quotes. Empty at the end of the line.
    #[inline(always)]
    fn next_field<'a>(self, cursor: &mut Cursor<'a>) -> &'a [u8] {
        let field = match self.separator {
            _ if is_at_line_end(cursor) => return &[],
            None => cursor.next_token(),
            Some(separator) => {
                let is_delimiter = |byte: &u8| [separator, b'\n', b'\r', b'#'].contains(byte);
                let len = cursor.0.iter().position(is_delimiter).unwrap_or(cursor.0.len());
                let (field, rest) = cursor.0.split_at(len);
                cursor.0 = rest.trim_prefix(&[separator]);
                field.trim_ascii_end()
            }
        };
        if let [b'"', unquoted @ .., b'"'] = field { unquoted } else { field }
    }

    /// The next non-empty field of the line.
    #[inline(always)]
    fn find_extra_field<'a>(self, cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
        std::iter::from_fn(|| (!is_at_line_end(cursor)).then(|| self.next_field(cursor)))
            .find(|field| !field.is_empty())
    }
}

fn is_column_name(field: &[u8]) -> bool {
    field.iter().any(u8::is_ascii_alphabetic) && !field[0].is_ascii_digit()
}

/// Columns are identified by position, so a header that implies another order is rejected.
fn check_column_names(names: &[&[u8]]) -> Result<(), String> {
    for (name, (role, conflicting_names)) in names.iter().zip(CONFLICTING_NAMES) {
        if conflicting_names.iter().any(|other| name.eq_ignore_ascii_case(other.as_bytes())) {
            return Err(format!(
                "the {role} column is named {}: the column order must be source, target, weight",
                quote_token(name)
            ));
        }
    }
    Ok(())
}

/// Whether the rest of the line is blank, or a `#` or `%` comment.
#[inline(always)]
fn is_at_line_end(cursor: &mut Cursor<'_>) -> bool {
    cursor.peek().is_none_or(|byte| byte == b'#' || byte == b'%')
}

/// The comma or semicolon after the first field of `line`, if there is one.
fn detect_separator(line: &[u8]) -> Option<u8> {
    // A column name may contain spaces, but an id may not.
    let delimiters: &[u8] = if line[0].is_ascii_digit() { b",; \t\n\r" } else { b",;\t\n\r" };
    let rest = line.iter().skip_while(|byte| !delimiters.contains(byte));
    rest.copied().find(|byte| !b" \t".contains(byte)).filter(|byte| b",;".contains(byte))
}

/// Calls `parse`, which must consume all of `field`.
#[inline(always)]
fn parse_field<N>(
    field: &[u8],
    field_name: &str,
    parse: impl Fn(&mut Cursor<'_>, &str) -> Result<N, String>,
) -> Result<N, String> {
    let mut cursor = Cursor(field);
    let number = parse(&mut cursor, field_name)?;
    match cursor.peek() {
        None => Ok(number),
        Some(_) => Err(format!("{field_name} is {}, but must be one number", quote_token(field))),
    }
}
