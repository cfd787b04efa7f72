//! A summary of a matrix's pattern.

use crate::cpu::Cpu;
use crate::matrix::CsrView;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// A summary of where a matrix's entries lie, from [`Csr::structure`](crate::Csr::structure).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Structure {
    /// The entries of the shortest row.
    pub min_row_len: usize,
    /// The entries of the longest row.
    pub max_row_len: usize,
    /// How many rows have 0 entries, 1, 2 to 3, 4 to 7, and so on up to the longest.
    pub row_len_histogram: Vec<usize>,
    /// The maximum of `row − column`, or 0.
    pub lower_bandwidth: usize,
    /// The maximum of `column − row`, or 0.
    pub upper_bandwidth: usize,
    /// The entries on the diagonal that are not zero.
    pub diagonal_nonzeros: usize,
    /// The entries whose value is zero.
    pub stored_zeros: usize,
}

impl Structure {
    fn merge(mut self, other: Self) -> Self {
        let bin_count = self.row_len_histogram.len().max(other.row_len_histogram.len());
        self.row_len_histogram.resize(bin_count, 0);
        self.row_len_histogram
            .iter_mut()
            .zip(other.row_len_histogram)
            .for_each(|(rows, added)| *rows += added);
        Self {
            min_row_len: self.min_row_len.min(other.min_row_len),
            max_row_len: self.max_row_len.max(other.max_row_len),
            row_len_histogram: self.row_len_histogram,
            lower_bandwidth: self.lower_bandwidth.max(other.lower_bandwidth),
            upper_bandwidth: self.upper_bandwidth.max(other.upper_bandwidth),
            diagonal_nonzeros: self.diagonal_nonzeros + other.diagonal_nonzeros,
            stored_zeros: self.stored_zeros + other.stored_zeros,
        }
    }
}

impl_for_csr_and_view!(impl<T: Scalar> {
    /// Row lengths, bandwidths and the like, in O(rows + entries).
    pub fn structure(&self) -> Structure {
        precompiled!(summarize::<T>(self.view()))
    }
});

fn summarize<T: Scalar>(a: CsrView<'_, T>) -> Structure {
    let summarize_rows = |rows: std::ops::Range<usize>| {
        let mut summary = Structure { min_row_len: usize::MAX, ..Structure::default() };
        for row in rows {
            let (columns, values) = a.row(row);
            summary.min_row_len = summary.min_row_len.min(columns.len());
            summary.max_row_len = summary.max_row_len.max(columns.len());
            let bin = columns.len().bit_width() as usize;
            if bin >= summary.row_len_histogram.len() {
                summary.row_len_histogram.resize(bin + 1, 0);
            }
            summary.row_len_histogram[bin] += 1;
            let [first, last] =
                [columns.first(), columns.last()].map(|col| col.map_or(row, |&col| col as usize));
            summary.lower_bandwidth = summary.lower_bandwidth.max(row.saturating_sub(first));
            summary.upper_bandwidth = summary.upper_bandwidth.max(last.saturating_sub(row));
            summary.diagonal_nonzeros +=
                usize::from(a.get(row, row).is_some_and(|value| value != T::ZERO));
            summary.stored_zeros += values.iter().filter(|&&value| value == T::ZERO).count();
        }
        summary
    };
    let parts = Cpu::new().partition_rows(a.offsets()).map(summarize_rows);
    parts.into_iter().reduce(Structure::merge).filter(|_| a.rows() > 0).unwrap_or_default()
}
