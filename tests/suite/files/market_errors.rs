//! Malformed Matrix Market files: each error has its line and its cause.

use segsparse::io::{self, Reader};

use super::{format_mtx, parse_matrix};
use crate::support::assert_error;

#[test]
fn malformed_body_reports_line_and_cause() {
    for (body, message) in [
        (
            "2 2 3\n1 1 1\n2 2 1\n",
            "line 4: the header declares 3 entries, but the file ends after 2",
        ),
        ("2 2 1000000000000\n1 1 1\n", "declares 1000000000000 entries, but the file ends after 1"),
        ("2 2 1\n1 1 1\n\n2 2 1\n", "line 5: the header declares 1 entries, but this is entry 2"),
        ("2 2 1\n0 1 1\n", "line 3: the row index is 0, but Matrix Market indices are 1-based"),
        (
            "2 2 1\n1 3 1\n",
            "line 3: the column index is 3, but the header declares a dimension of 2",
        ),
        ("2 2 1\n1 1\n", "line 3: the value is missing"),
        ("2 2 1\n1 1 1 0\n", "line 3: the entry has the extra token \"0\""),
        ("2 2 1\n1 1 1,5\n", "decimal point"),
        ("2 2 1\n1.5 1 1\n", "the row index is \"1.5\""),
        ("2 3000000000 0\n", "line 2: a 2x3000000000 matrix is too large"),
        ("% only a comment\n", "ends before the size line"),
        ("2 2 1 1\n", "line 2: the size line has the extra token"),
    ] {
        assert_error(parse_matrix::<f64>(format_mtx("coordinate real general", body)), message);
    }
}

#[test]
fn body_must_match_banner() {
    for (qualifiers, body, message) in [
        ("coordinate quaternion general", "", "field is \"quaternion\""),
        ("coordinate real symmetric", "2 3 0\n", "must be square"),
        ("coordinate real symmetric", "2 2 2\n2 1 1\n1 2 1\n", "contains both (2, 1) and (1, 2)"),
        (
            "coordinate real skew-symmetric",
            "2 2 1\n1 1 1\n",
            "line 3: the diagonal of a skew-symmetric matrix must be zero",
        ),
        (
            "coordinate complex general",
            "1 1 1\n1 1 1 0\n",
            "the file is complex, and cannot be read as f64",
        ),
    ] {
        assert_error(parse_matrix::<f64>(format_mtx(qualifiers, body)), message);
    }
}

#[test]
fn input_without_banner_is_rejected() {
    assert_error(parse_matrix::<f64>("2 2 1\n1 1 1\n"), "line 1: expected the banner");
    assert_error(parse_matrix::<f64>(""), "the file is empty");
    assert_error(Reader::new(std::io::repeat(b'%')), "line 1: the line is longer than the limit");
    assert_error(io::read::<f64>("no/such.mtx"), "no/such.mtx: ");
}

#[test]
fn error_in_late_chunk_has_correct_line_number() {
    for terminator in ["\n", "\r\n"] {
        let parse_lines = |declared_count: usize, lines: &[&str]| {
            let body = format!("9 9 {declared_count}\n{}", lines.join(terminator));
            parse_matrix::<f64>(format_mtx("coordinate real general", &body))
        };
        let mut lines = vec!["7 7 0.125"; 300_000];
        lines[271_828] = "7 7 x";
        assert_error(parse_lines(300_000, &lines), "line 271831: the value is \"x\"");
        assert_error(parse_lines(271_820, &lines), "line 271823: the header declares 271820");
    }
}
