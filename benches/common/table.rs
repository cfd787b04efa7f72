//! Benchmark results, as Markdown tables and as JSON.

use std::fmt::{self, Display};

use serde_json::{Value, json};

/// Call overhead dominates on matrices with fewer entries, so their ratios stay out of the means.
pub const MIN_NNZ_IN_MEAN: usize = 10_000;

pub enum Cell {
    Text(String),
    Count(usize),
    Seconds(f64),
    /// A ratio where higher is better. Its column ends with the geometric mean and the worst value.
    Speedup(Option<f64>),
    /// As `Speedup`, but lower is better.
    Cost(Option<f64>),
    Fraction(f64),
    /// A ratio that counts for the worst value but not for the mean. It is shown in parentheses.
    Excluded(Box<Cell>),
}

impl Cell {
    fn ratio(&self) -> Option<f64> {
        match self {
            Self::Speedup(ratio) | Self::Cost(ratio) => *ratio,
            Self::Excluded(cell) => cell.ratio(),
            _ => None,
        }
    }

    fn is_cost(&self) -> bool {
        match self {
            Self::Excluded(cell) => cell.is_cost(),
            cell => matches!(cell, Self::Cost(_)),
        }
    }

    fn to_json(&self) -> Value {
        match self {
            Self::Text(text) => json!(text),
            Self::Count(count) => json!(count),
            Self::Seconds(number) | Self::Fraction(number) => json!(number),
            Self::Speedup(_) | Self::Cost(_) | Self::Excluded(_) => json!(self.ratio()),
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "{text}"),
            Self::Count(count) => write!(f, "{count}"),
            Self::Seconds(seconds) => {
                let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
                let (unit, symbol) =
                    units.into_iter().find(|(unit, _)| seconds >= unit).unwrap_or((1e-9, "ns"));
                let precision = 2usize.saturating_sub((seconds / unit).log10() as usize);
                write!(f, "{:.precision$} {symbol}", seconds / unit)
            }
            Self::Speedup(Some(ratio)) | Self::Cost(Some(ratio)) => write!(f, "{ratio:.2}"),
            Self::Speedup(None) | Self::Cost(None) => Ok(()),
            Self::Fraction(fraction) => write!(f, "{:.0}%", 100.0 * fraction),
            Self::Excluded(cell) => write!(f, "({cell})"),
        }
    }
}

/// Cells with their column headings, which must be distinct.
pub type Row = Vec<(&'static str, Cell)>;

/// Excludes the ratios of `row` from the means if its matrix has `nnz < MIN_NNZ_IN_MEAN`.
pub fn exclude_if_small(nnz: usize, row: Row) -> Row {
    let exclude = |(heading, cell): (&'static str, Cell)| match cell.ratio() {
        Some(_) if nnz < MIN_NNZ_IN_MEAN => (heading, Cell::Excluded(cell.into())),
        _ => (heading, cell),
    };
    row.into_iter().map(exclude).collect()
}

struct Table {
    title: String,
    rows: Vec<Row>,
}

impl Table {
    fn iter_column(&self, column: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().map(move |row| &row[column].1)
    }

    fn compute_geometric_mean(&self, column: usize) -> Option<f64> {
        let included = self.iter_column(column).filter(|cell| !matches!(cell, Cell::Excluded(_)));
        let logarithms = Vec::from_iter(included.filter_map(Cell::ratio).map(f64::ln));
        let sum: f64 = logarithms.iter().sum();
        (!logarithms.is_empty()).then(|| (sum / logarithms.len() as f64).exp())
    }

    fn find_worst_ratio(&self, column: usize) -> Option<f64> {
        let select_worse = if self.rows[0][column].1.is_cost() { f64::max } else { f64::min };
        self.iter_column(column).filter_map(Cell::ratio).reduce(select_worse)
    }

    fn format_footer(&self, label: &str, summarize: fn(&Self, usize) -> Option<f64>) -> String {
        let cells = (1..self.rows[0].len()).map(|column| {
            summarize(self, column).map_or(String::new(), |ratio| format!("**{ratio:.2}**"))
        });
        format_line([format!("**{label}**")].into_iter().chain(cells))
    }

    fn to_json(&self) -> Value {
        let convert_row = |row: &Row| {
            Value::from_iter(row.iter().map(|(heading, cell)| (*heading, cell.to_json())))
        };
        let means = self.rows[0].iter().enumerate().filter_map(|(column, (heading, _))| {
            Some((*heading, self.compute_geometric_mean(column)?))
        });
        json!({
            "title": self.title,
            "rows": Value::from_iter(self.rows.iter().map(convert_row)),
            "means": Value::from_iter(means),
        })
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first_row = &self.rows[0];
        let alignments = first_row.iter().map(|(_, cell)| match cell {
            Cell::Text(_) => "---",
            _ => "--:",
        });
        writeln!(f, "### {}\n", self.title)?;
        writeln!(f, "{}", format_line(first_row.iter().map(|(heading, _)| heading)))?;
        writeln!(f, "{}", format_line(alignments))?;
        for row in &self.rows {
            writeln!(f, "{}", format_line(row.iter().map(|(_, cell)| cell)))?;
        }
        if self.rows.iter().flatten().any(|(_, cell)| cell.ratio().is_some()) {
            writeln!(f, "{}", self.format_footer("geometric mean", Self::compute_geometric_mean))?;
            writeln!(f, "{}", self.format_footer("worst", Self::find_worst_ratio))?;
        }
        Ok(())
    }
}

fn format_line(cells: impl Iterator<Item = impl Display>) -> String {
    cells.fold("|".into(), |line, cell| format!("{line} {cell} |"))
}

#[derive(Default)]
pub struct Tables(Vec<Table>);

impl Tables {
    /// Appends `row` to the table called `title`, and prints it to standard error as progress.
    pub fn push(&mut self, title: &str, row: Row) {
        eprintln!("{title}: {}", format_line(row.iter().map(|(_, cell)| cell)));
        match self.0.iter_mut().find(|table| table.title == title) {
            Some(table) => table.rows.push(row),
            None => self.0.push(Table { title: title.into(), rows: vec![row] }),
        }
    }

    pub fn to_json(&self) -> Value {
        self.0.iter().map(Table::to_json).collect()
    }
}

impl Display for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|table| writeln!(f, "{table}"))
    }
}
