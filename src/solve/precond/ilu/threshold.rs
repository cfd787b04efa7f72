//! ILUTP (Saad, 1994): Gaussian elimination by rows in a dense work row `w`, with two dropping rules
//! and column pivoting. See section 10.4 of Saad, "Iterative Methods for Sparse Linear Systems".
//!
//! A row of a factor has at most p entries, and a row of A with `len` entries takes O(len + p)
//! elimination steps. So the factorisation takes O(entries · p + rows · p²) operations.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::factors::IluFactors;
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::matrix::{Csr, CsrView, check_growth};
use crate::scalar::Norm;
use crate::scalar::{Scalar, epsilon};
use crate::solve::precond::build_pivot_error;

pub(super) const ILUT: &str = "threshold ILU";

/// A row of A counts at most this many entries towards p, because each later row may scan it.
const MAX_COUNTED_ROW_LEN: usize = 200;
/// Columns are exchanged if the diagonal entry is below this fraction of the largest entry of U's
/// row. Exchanges destroy the band structure, so only a small pivot justifies one.
const PIVOT_THRESHOLD: f64 = 0.1;

/// A candidate for a row of L or U.
#[derive(Clone, Copy)]
struct Entry<T> {
    /// The magnitude in `w`, by which entries are dropped.
    magnitude: f64,
    col: u32,
    value: T,
}

/// Keeps the `max_len` largest entries. Returns the magnitude of the largest one that it drops.
fn retain_largest<T>(entries: &mut Vec<Entry<T>>, max_len: usize) -> f64 {
    if entries.len() <= max_len {
        return 0.0;
    }
    entries.select_nth_unstable_by(max_len, |a, b| b.magnitude.total_cmp(&a.magnitude));
    let max_dropped = entries[max_len].magnitude;
    entries.truncate(max_len);
    max_dropped
}

/// The finished rows of a strictly triangular factor.
struct FactorBuilder<T> {
    order: usize,
    offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<T>,
}

impl<T: Scalar> FactorBuilder<T> {
    fn new(order: usize) -> Result<Self> {
        let mut offsets = alloc::with_capacity(order + 1)?;
        offsets.push(0);
        Ok(Self { order, offsets, indices: Vec::new(), values: Vec::new() })
    }

    fn row(&self, row: usize) -> (&[u32], &[T]) {
        let range = self.offsets[row]..self.offsets[row + 1];
        (&self.indices[range.clone()], &self.values[range])
    }

    /// Appends a row with the `max_len` largest of `entries`, and clears them.
    fn push_largest(&mut self, entries: &mut Vec<Entry<T>>, max_len: usize) -> Result<()> {
        retain_largest(entries, max_len);
        entries.sort_unstable_by_key(|entry| entry.col);
        let nnz = self.indices.len();
        if nnz + entries.len() > self.indices.capacity() {
            let shape = (self.order, self.order);
            check_growth::<T>(shape, nnz as u64, (2 * nnz + entries.len()) as u64)?;
            alloc::grow(&mut self.indices, entries.len())?;
            alloc::grow(&mut self.values, entries.len())?;
        }
        self.indices.extend(entries.iter().map(|entry| entry.col));
        self.values.extend(entries.drain(..).map(|entry| entry.value));
        self.offsets.push(self.indices.len());
        Ok(())
    }

    fn finish(self) -> Result<Csr<T>> {
        Csr::new(self.order, self.order, self.offsets, self.indices, self.values)
    }
}

/// Row i during its elimination, indexed by the columns of A, and the column permutation so far.
struct WorkRow<T> {
    i: u32,
    w: Vec<T>,
    /// `w[col]` is valid if `markers[col] == i`.
    markers: Vec<u32>,
    /// The permuted indices k < i that remain to be eliminated.
    lower_queue: BinaryHeap<Reverse<u32>>,
    /// The columns with a permuted index above i.
    upper_columns: Vec<u32>,
    /// The column of A at each permuted index, and the inverse of that map.
    pivot_columns: Vec<u32>,
    permuted_indices: Vec<u32>,
}

impl<T: Scalar> WorkRow<T> {
    fn new(order: usize) -> Result<Self> {
        Ok(Self {
            i: 0,
            w: alloc::zeroed(order)?,
            markers: alloc::collect_exact(std::iter::repeat_n(u32::MAX, order))?,
            lower_queue: alloc::with_capacity(order)?.into(),
            upper_columns: alloc::with_capacity(order)?,
            pivot_columns: alloc::collect_exact(0..order as u32)?,
            permuted_indices: alloc::collect_exact(0..order as u32)?,
        })
    }

    /// w = aᵢ
    fn load_row(&mut self, i: usize, row: (&[u32], &[T])) {
        let diagonal_col = self.pivot_columns[i] as usize;
        self.i = i as u32;
        self.w[diagonal_col] = T::ZERO;
        self.markers[diagonal_col] = self.i;
        self.upper_columns.clear();
        self.subtract_row(-T::ONE, row);
    }

    /// w = w − multiplier·row
    #[inline]
    fn subtract_row(&mut self, multiplier: T, (columns, values): (&[u32], &[T])) {
        for (&col, &value) in columns.iter().zip(values) {
            if std::mem::replace(&mut self.markers[col as usize], self.i) != self.i {
                self.w[col as usize] = T::ZERO;
                match self.permuted_indices[col as usize] {
                    k if k < self.i => self.lower_queue.push(Reverse(k)),
                    _ => self.upper_columns.push(col),
                }
            }
            self.w[col as usize] -= multiplier * value;
        }
    }

    fn get_entry(&self, col: u32) -> Entry<T> {
        let value = self.w[col as usize];
        Entry { magnitude: value.magnitude(), col, value }
    }

    /// Exchanges columns if the diagonal entry is too small, and returns the pivot.
    fn select_pivot(&mut self) -> T {
        let diagonal = self.get_entry(self.pivot_columns[self.i as usize]);
        let candidates = self.upper_columns.iter().map(|&col| self.get_entry(col)).enumerate();
        let largest = candidates.max_by(|(_, a), (_, b)| a.magnitude.total_cmp(&b.magnitude));
        match largest {
            Some((index, pivot)) if diagonal.magnitude < PIVOT_THRESHOLD * pivot.magnitude => {
                let j = self.permuted_indices[pivot.col as usize];
                self.pivot_columns.swap(self.i as usize, j as usize);
                self.permuted_indices.swap(diagonal.col as usize, pivot.col as usize);
                self.upper_columns[index] = diagonal.col;
                pivot.value
            }
            _ => diagonal.value,
        }
    }
}

pub(super) fn factorize_ilut<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    drop_tolerance: f64,
    max_fill: usize,
) -> Result<IluFactors<T>> {
    if !(0.0..f64::INFINITY).contains(&drop_tolerance) {
        return Err(Error::InvalidArgument(format!(
            "drop_tolerance must be finite and non-negative, got {drop_tolerance}"
        )));
    }
    let mut lower = FactorBuilder::new(a.rows())?;
    let mut upper = FactorBuilder::new(a.rows())?;
    let mut inverse_pivots: Vec<T> = alloc::with_capacity(a.rows())?;
    let mut work_row = WorkRow::new(a.rows())?;
    let mut entries = Vec::new();
    for i in 0..a.rows() {
        cpu.check_cancelled()?;
        let (columns, values) = a.row(i);
        let row_norm = Norm::L2.compute(values);
        let tau = drop_tolerance * row_norm;
        let p = columns.len().min(MAX_COUNTED_ROW_LEN).saturating_add(max_fill);

        work_row.load_row(i, (columns, values));
        let mut lower_tau = tau;
        let mut max_entry_count = p.saturating_mul(2).saturating_add(columns.len());
        while let Some(Reverse(k)) = work_row.lower_queue.pop() {
            let entry = work_row.get_entry(work_row.pivot_columns[k as usize]);
            if entry.magnitude > lower_tau {
                // wₖ = wₖ / uₖₖ, and w = w − wₖ·uₖ
                let multiplier = entry.value * inverse_pivots[k as usize];
                work_row.subtract_row(multiplier, upper.row(k as usize));
                alloc::grow(&mut entries, 1)?;
                entries.push(Entry { value: multiplier, ..entry });
            }
            // Fill-in that decays slowly would take a step for each column of the band, although L
            // keeps only p of them. So the threshold at least doubles every p further steps.
            if entries.len() > max_entry_count {
                lower_tau = 2.0 * retain_largest(&mut entries, p);
                max_entry_count = 2 * p;
            }
        }
        lower.push_largest(&mut entries, p)?;

        let mut pivot = work_row.select_pivot();
        alloc::grow(&mut entries, work_row.upper_columns.len())?;
        let upper_entries = work_row.upper_columns.iter().map(|&col| work_row.get_entry(col));
        entries.extend(upper_entries.filter(|entry| entry.magnitude > tau));
        upper.push_largest(&mut entries, p)?;

        let min_pivot = match row_norm {
            0.0 => 1.0,
            _ => row_norm * drop_tolerance.max(epsilon::<T>().sqrt()),
        };
        if pivot.magnitude() < min_pivot {
            pivot = T::from_f64(min_pivot.copysign(pivot.to_parts().0));
        }
        if !(pivot.magnitude() + row_norm).is_finite() {
            return Err(build_pivot_error(ILUT, i, pivot + T::from_f64(row_norm)));
        }
        inverse_pivots.push(T::ONE.divide_robustly(pivot));
    }
    let has_exchanges = !work_row.pivot_columns.is_sorted();
    Ok(IluFactors {
        lower: lower.finish()?,
        upper: upper.finish()?,
        inverse_pivots,
        pivot_columns: has_exchanges.then_some(work_row.pivot_columns),
    })
}
