//! Tokenizing and parallel parsing of line-oriented numeric text: Matrix Market and edge lists.
//!
//! All of it operates on bytes, so a comment may be in any encoding.

mod cursor;
mod lines;
pub(super) mod number;
mod parallel;

pub(super) use cursor::{Cursor, quote_token};
pub(super) use lines::LineReader;
pub(super) use parallel::parse_entries;
