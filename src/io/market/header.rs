//! Parses the banner, the comments and the size line of a Matrix Market file.

use crate::error::{Error, Result};
use crate::io::text::number::parse_unsigned;
use crate::io::text::{Cursor, LineReader, quote_token};
use crate::matrix::{Symmetry, check_shape};

/// The metadata that precedes the entries of a Matrix Market file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// Sparse or dense storage.
    pub layout: Layout,
    /// The type of the values.
    pub field: Field,
    /// The symmetry by which one stored triangle implies the other.
    pub symmetry: Symmetry,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns: 1 for a vector.
    pub cols: usize,
    /// The number of entries in the file, without those implied by `symmetry`.
    pub entries: u64,
    /// Whether the banner's object is `vector`, so that entries have no column index.
    pub is_vector: bool,
    /// The comment lines above the size line, each without its first `%` and ending in `\n`. Bytes
    /// that are not UTF-8 become U+FFFD.
    pub comment: String,
}

/// The storage format of a Matrix Market file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Sparse: each entry has its row and column index.
    Coordinate,
    /// Dense, in column-major order.
    Array,
}

/// The type of the values in a Matrix Market file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    /// Real numbers.
    Real,
    /// Integers. Each is read as the nearest float.
    Integer,
    /// A real and an imaginary part.
    Complex,
    /// No values: every entry is 1.
    Pattern,
}

/// Comment lines after this many bytes are skipped.
const MAX_COMMENT_LEN: usize = 1 << 20;

const BANNERS: [&[u8]; 2] = [b"%%MatrixMarket", b"%MatrixMarket"];
/// Each keyword with its value of `is_vector`.
const OBJECTS: &[(&str, bool)] = &[("matrix", false), ("vector", true)];
const LAYOUTS: &[(&str, Layout)] = &[("coordinate", Layout::Coordinate), ("array", Layout::Array)];
const FIELDS: &[(&str, Field)] = &[
    ("real", Field::Real),
    ("float", Field::Real),
    ("double", Field::Real),
    ("integer", Field::Integer),
    ("unsigned-integer", Field::Integer),
    ("complex", Field::Complex),
    ("pattern", Field::Pattern),
];
const SYMMETRIES: &[(&str, Symmetry)] = &[
    ("general", Symmetry::General),
    ("symmetric", Symmetry::Symmetric),
    ("skew-symmetric", Symmetry::SkewSymmetric),
    ("hermitian", Symmetry::Hermitian),
];

impl Header {
    /// A dimension of 2³¹ or more is an error unless the matrix `is_distributed`.
    pub(in crate::io) fn read(lines: &mut LineReader<'_>, is_distributed: bool) -> Result<Self> {
        let mut header = parse_until_some(lines, "the %%MatrixMarket banner", |cursor| {
            cursor.peek().map(|_| Self::parse_banner(cursor)).transpose()
        })?;
        parse_until_some(lines, "the size line", |cursor| {
            if cursor.peek() == Some(b'%') && header.comment.len() < MAX_COMMENT_LEN {
                header.comment += &String::from_utf8_lossy(&cursor.peek_line()[1..]);
                header.comment.push('\n');
            }
            if cursor.is_at_line_end() {
                return Ok(None);
            }
            header.parse_size_line(cursor, is_distributed).map(Some)
        })?;
        Ok(header)
    }

    /// The error for a file that declares a symmetry, and has both (`row`, `col`) and (`col`, `row`).
    pub(crate) fn create_both_triangles_error(row: u64, col: u64) -> Error {
        Error::InvalidFile(format!(
            "the banner declares a symmetry, but the file contains both ({0}, {1}) and \
             ({1}, {0}): store one triangle, or declare the matrix general",
            row + 1,
            col + 1
        ))
    }

    /// Skips blank lines, and returns whether the next line is a banner, even a malformed one.
    pub(in crate::io) fn detect_banner(lines: &mut LineReader<'_>) -> Result<bool> {
        const KEYWORD: [u8; 12] = *b"matrixmarket";
        loop {
            let mut cursor = Cursor(lines.peek_lines()?);
            if cursor.peek().is_some() || cursor.0.is_empty() {
                let letters = cursor.peek_line().iter().filter(|byte| !b"% \t".contains(byte));
                return Ok(letters.take(KEYWORD.len()).map(u8::to_ascii_lowercase).eq(KEYWORD));
            }
            lines.skip_line()?;
        }
    }

    fn parse_banner(cursor: &mut Cursor<'_>) -> Result<Self, String> {
        let first_token = cursor.next_token();
        if !BANNERS.iter().any(|banner| first_token.eq_ignore_ascii_case(banner)) {
            let hint = if first_token.starts_with(b"%%") {
                ""
            } else {
                " (for an edge list, pass --edge-list or call ReadOptions::edge_list)"
            };
            let actual = quote_token(first_token);
            return Err(format!("expected the banner %%MatrixMarket, got {actual}{hint}"));
        }
        let is_vector = parse_keyword(cursor, "object", OBJECTS)?;
        let layout = parse_keyword(cursor, "format", LAYOUTS)?;
        let field = parse_keyword(cursor, "field", FIELDS)?;
        let symmetry = parse_keyword(cursor, "symmetry", SYMMETRIES)?;
        check_line_end(cursor, "the banner")?;
        if layout == Layout::Array && field == Field::Pattern {
            return Err("the format array cannot have the field pattern".into());
        }
        if is_vector && symmetry != Symmetry::General {
            return Err(format!("the symmetry of a vector must be general, got {symmetry}"));
        }
        let comment = String::new();
        Ok(Self { layout, field, symmetry, rows: 0, cols: 1, entries: 0, is_vector, comment })
    }

    fn parse_size_line(
        &mut self,
        cursor: &mut Cursor<'_>,
        is_distributed: bool,
    ) -> Result<(), String> {
        let rows = parse_unsigned(cursor, "the row count")?;
        let cols = if self.is_vector { 1 } else { parse_unsigned(cursor, "the column count")? };
        self.rows = rows.try_into().unwrap_or(usize::MAX);
        self.cols = cols.try_into().unwrap_or(usize::MAX);
        if !is_distributed {
            check_shape(self.rows, self.cols).map_err(|error| error.to_string())?;
        }
        if self.symmetry != Symmetry::General && rows != cols {
            return Err(format!("a {} matrix must be square, got {rows}x{cols}", self.symmetry));
        }
        self.entries = match (self.layout, self.symmetry) {
            (Layout::Coordinate, _) => parse_unsigned(cursor, "the entry count")?,
            (Layout::Array, Symmetry::General) => rows.saturating_mul(cols),
            (Layout::Array, Symmetry::SkewSymmetric) => {
                rows.saturating_mul(rows.saturating_sub(1)) / 2
            }
            (Layout::Array, _) => rows.saturating_mul(rows + 1) / 2,
        };
        check_line_end(cursor, "the size line")
    }
}

/// Fails if a token is left on the line.
#[inline(always)]
pub(super) fn check_line_end(cursor: &mut Cursor<'_>, line_name: &str) -> Result<(), String> {
    if cursor.is_at_line_end() {
        return Ok(());
    }
    Err(format!("{line_name} has the extra token {}", quote_token(cursor.next_token())))
}

/// Consumes lines until `parse` returns a value for one.
fn parse_until_some<R>(
    lines: &mut LineReader<'_>,
    line_name: &str,
    mut parse: impl FnMut(&mut Cursor<'_>) -> Result<Option<R>, String>,
) -> Result<R> {
    while let Some(parsed) = lines.parse_line(&mut parse)? {
        if let Some(value) = parsed {
            return Ok(value);
        }
    }
    Err(lines.create_parse_error(format!("the file ends before {line_name}")))
}

fn parse_keyword<K: Copy>(
    cursor: &mut Cursor<'_>,
    field_name: &str,
    keywords: &[(&str, K)],
) -> Result<K, String> {
    let token = cursor.next_token();
    let keyword = keywords.iter().find(|(name, _)| token.eq_ignore_ascii_case(name.as_bytes()));
    keyword.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = keywords.iter().map(|&(name, _)| name).collect();
        let actual = if token.is_empty() { "missing".into() } else { quote_token(token) };
        format!("the banner's {field_name} is {actual}, but must be one of: {}", names.join(", "))
    })
}
