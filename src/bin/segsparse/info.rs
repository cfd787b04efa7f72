//! `segsparse info`: the structure, the symmetry and the row lengths of a matrix.

use segsparse::{Csr, Scalar, Structure, Symmetry};
use serde_json::Value;

use crate::report::Report;

/// The comment lines in the text summary. JSON has all of them.
const MAX_COMMENT_LINES: usize = 12;
/// The characters in the bar of a histogram bin that contains all rows.
const MAX_BAR_WIDTH: u64 = 30;

pub fn describe_matrix<T: Scalar>(a: &Csr<T>, comment: &str, is_json: bool) -> Report {
    let structure = a.structure();
    let symmetry = [Symmetry::Symmetric, Symmetry::Hermitian, Symmetry::SkewSymmetric]
        .into_iter()
        .find(|&symmetry| a.has_symmetry(symmetry));
    let mean_row_len = a.nnz() as f64 / a.rows().max(1) as f64;
    let comment_lines = comment.lines().take(if is_json { usize::MAX } else { MAX_COMMENT_LINES });
    Report::default()
        .with_matrix(a)
        .with("stored_zeros", structure.stored_zeros)
        .with("diagonal_nonzeros", structure.diagonal_nonzeros)
        .with("lower_bandwidth", structure.lower_bandwidth)
        .with("upper_bandwidth", structure.upper_bandwidth)
        .with("symmetry", symmetry.unwrap_or_default().to_string())
        .with("symmetric", symmetry == Some(Symmetry::Symmetric))
        .with("symmetric_pattern", symmetry.is_some() || a.has_symmetric_pattern())
        .with("empty_rows", structure.row_len_histogram.first().copied().unwrap_or(0))
        .with("min_row_len", structure.min_row_len)
        .with("mean_row_len", (100.0 * mean_row_len).round() / 100.0)
        .with("max_row_len", structure.max_row_len)
        .with("row_lens", format_histogram(&structure, a.rows(), is_json))
        .with("comment", comment_lines.collect::<Vec<_>>())
}

/// One value for each power-of-two bin of row lengths, from the first bin that is not empty.
fn format_histogram(structure: &Structure, total_rows: usize, is_json: bool) -> Vec<Value> {
    let label_width = 2 * structure.max_row_len.to_string().len() + 2;
    let count_width = total_rows.to_string().len();
    let format_bin = |(bin, &row_count): (usize, &usize)| {
        let min_len = 1usize << bin >> 1;
        let max_len = (1usize << bin) - 1;
        if is_json {
            let bin = Report::default().with("min", min_len).with("max", max_len);
            return bin.with("rows", row_count).into();
        }
        let label =
            if min_len == max_len { min_len.to_string() } else { format!("{min_len}-{max_len}") };
        let bar =
            "#".repeat((MAX_BAR_WIDTH * row_count as u64).div_ceil(total_rows as u64) as usize);
        Value::from(format!("{label:label_width$} {row_count:count_width$} {bar}").trim_end())
    };
    let bins = structure.row_len_histogram.iter().enumerate();
    bins.skip_while(|&(_, &row_count)| row_count == 0).map(format_bin).collect()
}
