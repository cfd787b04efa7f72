//! The input of every accumulator: runs, which are rows of B scaled by entries of A.

use std::ops::{Range, RangeInclusive};

use crate::cpu::runtime::simd::{LANES, Pack, Simd, get_lanes_unchecked, load_padded, prefetch};
use crate::cpu::tuning::{MAX_CACHED_FACTOR_NNZ, ROW_PREFETCH_DISTANCE};
use crate::matrix::CsrView;
use crate::scalar::Element;

/// Entries with increasing columns, times a scale: the terms that one entry of A contributes.
#[derive(Clone, Copy)]
pub(super) struct Run<'a, T> {
    /// Whole arrays of equal length, so that vector loads can pass the end of the run.
    all_columns: &'a [u32],
    all_values: &'a [T],
    /// `start <= end <= all_columns.len()`.
    start: usize,
    end: usize,
    /// `None` for partial sums: a complex 1 would turn an infinity into NaN.
    scale: Option<T>,
}

impl<'a, T: Element> Run<'a, T> {
    /// The `entries` of two arrays of partial sums.
    #[inline(always)]
    pub(super) fn from_sums(columns: &'a [u32], values: &'a [T], entries: Range<usize>) -> Self {
        let Range { start, end } = entries;
        assert!(start <= end && end <= columns.len());
        Self { all_columns: columns, all_values: &values[..columns.len()], start, end, scale: None }
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.end - self.start
    }

    /// The index of the first entry in B's arrays.
    #[inline(always)]
    pub(super) fn start(self) -> usize {
        self.start
    }

    #[inline(always)]
    pub(super) fn columns(self) -> &'a [u32] {
        // SAFETY: the invariant of `start` and `end`.
        unsafe { self.all_columns.get_unchecked(self.start..self.end) }
    }

    /// The values before scaling.
    #[inline(always)]
    pub(super) fn values(self) -> &'a [T] {
        // SAFETY: the invariant of `start` and `end`.
        unsafe { self.all_values.get_unchecked(self.start..self.end) }
    }

    /// Each column with its product.
    #[inline(always)]
    pub(super) fn products(self) -> impl Iterator<Item = (u32, T)> {
        let multiply = move |value: T| self.scale.map_or(value, |scale| scale.times(value));
        self.columns()
            .iter()
            .zip(self.values())
            .map(move |(&column, &value)| (column, multiply(value)))
    }

    /// Whether both arrays have a whole vector at each index up to the run's length.
    #[inline(always)]
    pub(super) fn is_padded(self) -> bool {
        self.end + LANES <= self.all_columns.len()
    }

    /// Eight columns and products from `index` on. Those past the end of the run are arbitrary.
    #[inline(always)]
    pub(super) fn load<S: Simd>(self, simd: S, index: usize) -> ([u32; LANES], Pack<T, S>) {
        let values = Pack::load(simd, self.all_values, self.start + index);
        (load_padded(self.all_columns, self.start + index), self.scale_lanes(simd, values))
    }

    /// [`load`](Self::load) with no bounds check.
    ///
    /// # Safety
    /// The run must be padded, and `index` at most its length.
    #[inline(always)]
    pub(super) unsafe fn load_unchecked<S: Simd>(
        self,
        simd: S,
        index: usize,
    ) -> ([u32; LANES], Pack<T, S>) {
        // SAFETY: the caller guarantees it.
        unsafe {
            let values = Pack::load_unchecked(simd, self.all_values, self.start + index);
            (
                *get_lanes_unchecked(self.all_columns, self.start + index),
                self.scale_lanes(simd, values),
            )
        }
    }

    #[inline(always)]
    fn scale_lanes<S: Simd>(self, simd: S, values: Pack<T, S>) -> Pack<T, S> {
        match self.scale {
            Some(scale) => Pack::splat(simd, scale) * values,
            None => values,
        }
    }

    /// The entry in `column`, as a run of its own.
    #[inline(always)]
    pub(super) fn find_column(self, column: u32) -> Option<Self> {
        let start = self.start + self.columns().binary_search(&column).ok()?;
        Some(Self { start, end: start + 1, ..self })
    }
}

/// What an accumulator gains from having prefetched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prefetch {
    /// Its runs are long and near each other, so the hardware's prefetcher suffices.
    Nothing,
    Values,
    ColumnsAndValues,
}

/// Runs by index.
pub(super) trait RunSource<T>: Copy {
    fn run(&self, index: usize) -> Run<'_, T>;

    /// Prefetches `parts` of a run that comes soon after `index`.
    #[inline(always)]
    fn prefetch_after(&self, _index: usize, _parts: Prefetch) {}
}

impl<T: Copy> RunSource<T> for &[Run<'_, T>] {
    #[inline(always)]
    fn run(&self, index: usize) -> Run<'_, T> {
        self[index]
    }
}

/// A and B, whose inner dimensions agree. Each entry of A indexes one run.
#[derive(Clone, Copy)]
pub(super) struct Factors<'a, T> {
    a: CsrView<'a, T>,
    b: CsrView<'a, T>,
}

impl<'a, T: Element> Factors<'a, T> {
    pub(super) fn new(a: CsrView<'a, T>, b: CsrView<'a, T>) -> Self {
        assert_eq!(a.cols(), b.rows());
        Self { a, b }
    }

    #[inline(always)]
    pub(super) fn a(&self) -> CsrView<'a, T> {
        self.a
    }

    #[inline(always)]
    pub(super) fn b(&self) -> CsrView<'a, T> {
        self.b
    }

    pub(super) fn product_shape(&self) -> (usize, usize) {
        (self.a.rows(), self.b.cols())
    }

    /// The least range that holds `columns` and the runs of `entries`, unless it exceeds `max_width`.
    #[inline(always)]
    pub(super) fn find_column_range(
        &self,
        entries: Range<usize>,
        columns: &[u32],
        max_width: usize,
    ) -> Option<RangeInclusive<u32>> {
        let mut min_column = columns.first().map_or(u32::MAX, |&column| column);
        let mut max_column = columns.last().map_or(0, |&column| column);
        for entry in entries {
            let columns = self.run(entry).columns();
            if let (Some(&first), Some(&last)) = (columns.first(), columns.last()) {
                min_column = min_column.min(first);
                max_column = max_column.max(last);
            }
            if max_column.saturating_sub(min_column) as usize >= max_width {
                return None;
            }
        }
        Some(min_column.min(max_column)..=max_column)
    }
}

impl<T: Element> RunSource<T> for Factors<'_, T> {
    #[inline(always)]
    fn run(&self, entry: usize) -> Run<'_, T> {
        let row = self.a.indices()[entry] as usize;
        // SAFETY: a view has a value for each index, and `new` checked that A's columns are rows of
        // B. A view's offsets meet the invariant of `Run`.
        unsafe {
            Run {
                all_columns: self.b.indices(),
                all_values: self.b.values().get_unchecked(..self.b.nnz()),
                start: *self.b.offsets().get_unchecked(row),
                end: *self.b.offsets().get_unchecked(row + 1),
                scale: Some(*self.a.values().get_unchecked(entry)),
            }
        }
    }

    #[inline(always)]
    fn prefetch_after(&self, entry: usize, parts: Prefetch) {
        if parts != Prefetch::Nothing
            && self.b.nnz() > MAX_CACHED_FACTOR_NNZ
            && let Some(&far_row) = self.a.indices().get(entry + 2 * ROW_PREFETCH_DISTANCE)
        {
            // A row's offsets are prefetched first, because the address of its entries needs them.
            prefetch(self.b.offsets(), far_row as usize);
            let start = self.run(entry + ROW_PREFETCH_DISTANCE).start;
            prefetch(self.b.values(), start);
            prefetch(self.b.values(), start + LANES);
            if parts == Prefetch::ColumnsAndValues {
                prefetch(self.b.indices(), start);
            }
        }
    }
}
