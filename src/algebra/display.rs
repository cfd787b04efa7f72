//! A matrix as a grid of text.

use std::fmt::{self, Display};

use crate::matrix::{Csr, CsrView};
use crate::scalar::Value;

/// The rows and columns that are shown at each end of a larger matrix.
const EDGE_LEN: usize = 5;

/// A grid with a dot where nothing is stored. The middle of a large matrix is left out. A
/// precision, as in `{a:.3}`, applies to each value.
impl<T: Value> Display for CsrView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let select_shown = |len: usize| -> Vec<Option<usize>> {
            if len <= 2 * EDGE_LEN + 2 {
                return (0..len).map(Some).collect();
            }
            (0..EDGE_LEN).map(Some).chain([None]).chain((len - EDGE_LEN..len).map(Some)).collect()
        };
        let format_cell = |row: Option<usize>, col: Option<usize>| match (
            row.zip(col).map(|(row, col)| self.get(row, col)),
            f.precision(),
        ) {
            (None, _) => if row.is_some() { "…" } else { "⋮" }.into(),
            (Some(None), _) => "·".into(),
            (Some(Some(value)), Some(digits)) => format!("{value:.digits$}"),
            (Some(Some(value)), None) => value.to_string(),
        };
        let cols = select_shown(self.cols());
        let grid: Vec<Vec<String>> = select_shown(self.rows())
            .into_iter()
            .map(|row| cols.iter().map(|&col| format_cell(row, col)).collect())
            .collect();
        let width = grid.iter().flatten().map(|cell| cell.chars().count()).max().unwrap_or(0);
        write!(f, "{}x{} with {} entries", self.rows(), self.cols(), self.nnz())?;
        for row in grid {
            writeln!(f)?;
            row.iter().try_for_each(|cell| write!(f, " {cell:>width$}"))?;
        }
        Ok(())
    }
}

/// As [`CsrView`].
impl<T: Value> Display for Csr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
