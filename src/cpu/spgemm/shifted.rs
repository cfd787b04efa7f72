//! Rows whose pattern is that of the previous row, shifted one column to the right.
//!
//! If that holds for a range of A's rows and for each row of B that they select, as in a stencil,
//! it holds for C's. The row before the range is then a template that gives each product's slot.
//! So nothing is merged: eight sums stay in a register while masked vectors of B are added to them.

use std::ops::Range;

use super::factors::{Factors, RunSource};
use super::stats::Method;
use crate::cpu::runtime::builder::CsrChunk;
use crate::cpu::runtime::simd::{Isa, LANES, Pack, Simd, vectorized};
use crate::cpu::tuning::{MIN_SHIFTED_ROWS, SHIFT_TEST_ROWS};
use crate::error::Result;
use crate::host::scratch::Reusable;
use crate::matrix::CsrView;
use crate::scalar::Element;

/// Adds a part of one run to the lanes `mask` of one vector of sums.
#[derive(Clone, Copy)]
struct Step {
    /// The index of the vector within the row of C.
    vector: u32,
    mask: u8,
    is_last_of_vector: bool,
    /// The index of the run within the row of A.
    run: u32,
    /// The index of the part in B for the template row, and its increment for each later row.
    start: usize,
    stride: u32,
}

/// The analysis of a template row. It shares a tile with other rows, which bounds its size.
#[derive(Default)]
pub(super) struct RowTemplate {
    columns: Vec<u32>,
    steps: Vec<Step>,
}

impl Reusable for RowTemplate {
    fn heap_bytes(&self) -> usize {
        self.columns.heap_bytes() + self.steps.heap_bytes()
    }
}

impl RowTemplate {
    /// Appends the longest prefix of `rows` that are shifts of the last row of `chunk`, and returns
    /// its length.
    pub(super) fn append_shifted_rows<T: Element>(
        &mut self,
        isa: Isa,
        factors: &Factors<'_, T>,
        rows: Range<usize>,
        chunk: &mut CsrChunk<T>,
    ) -> Result<usize> {
        let template_row = rows.start - 1;
        self.analyze_row(
            factors,
            template_row,
            &chunk.columns()[chunk.offsets[chunk.offsets.len() - 2]..],
        );
        vectorized!(isa, |simd| {
            let mut row_count = count_shifted_product_rows(factors, rows);
            // Rows whose vector loads would pass the end of B are left to another method.
            for step in &self.steps {
                let margin = factors.b().nnz().saturating_sub(step.start + LANES);
                if row_count * step.stride as usize > margin {
                    row_count = margin / step.stride as usize;
                }
            }
            let row_len = self.columns.len() - LANES;
            let template_columns = &self.columns[..];
            let steps = &self.steps[..];
            let b_values = factors.b().values();
            chunk.counters[Method::Shifted as usize] += row_count;
            let mut writer = chunk.reserve(row_count * row_len)?;
            for shift in 1..=row_count {
                let a_values = factors.a().row(template_row + shift).1;
                let mut sums = Pack::zero(simd);
                for step in steps {
                    let terms =
                        load_lanes(simd, b_values, step.start + shift * step.stride as usize);
                    let scale = Pack::splat(simd, a_values[step.run as usize]);
                    sums = scale.mul_add(terms.expand(step.mask), sums).select(step.mask, sums);
                    if step.is_last_of_vector {
                        let slot = step.vector as usize * LANES;
                        let columns = load_lanes(simd, template_columns, slot)
                            + Pack::splat(simd, shift as u32);
                        columns.store(writer.columns, writer.len + slot);
                        sums.store(writer.values, writer.len + slot);
                        sums = Pack::zero(simd);
                    }
                }
                writer.len += row_len;
                writer.end_row();
            }
            Ok(row_count)
        })
    }

    /// Finds the steps of `row`, which has these `columns` in C.
    fn analyze_row<T: Element>(&mut self, factors: &Factors<'_, T>, row: usize, columns: &[u32]) {
        columns.clone_into(&mut self.columns);
        self.columns.extend([0; LANES]);
        self.steps.clear();
        for (run_index, entry) in (0..).zip(factors.a().row_range(row)) {
            let run = factors.run(entry);
            let mut slot = 0;
            for (start, &column) in (run.start()..).zip(run.columns()) {
                while columns[slot] < column {
                    slot += 1;
                }
                let vector = (slot / LANES) as u32;
                let mask = 1 << (slot % LANES);
                match self.steps.last_mut() {
                    Some(step) if step.run == run_index && step.vector == vector => {
                        step.mask |= mask
                    }
                    _ => self.steps.push(Step {
                        vector,
                        mask,
                        is_last_of_vector: false,
                        run: run_index,
                        start,
                        stride: run.len() as u32,
                    }),
                }
            }
        }
        self.steps.sort_unstable_by_key(|step| (step.vector, step.run));
        for steps in self.steps.chunk_by_mut(|left, right| left.vector == right.vector) {
            steps[steps.len() - 1].is_last_of_vector = true;
        }
    }
}

/// Unlike `Pack::load`, this has no call on its cold path, around which the sums would be spilled.
#[inline(always)]
fn load_lanes<T: Element, S: Simd>(simd: S, values: &[T], index: usize) -> Pack<T, S> {
    Pack::from_array(simd, *values[index..].first_chunk().expect("the values are padded"))
}

/// Whether a sample of `rows` has a likely template, so that testing every row will pay.
pub(super) fn has_templates<T: Element>(factors: &Factors<'_, T>, rows: &Range<usize>) -> bool {
    (0..5).any(|sample| is_likely_template(factors, rows.start + rows.len() * sample / 7, rows.end))
}

/// A heuristic for whether `row` has [`MIN_SHIFTED_ROWS`] shifted rows before `end`.
#[inline(always)]
pub(super) fn is_likely_template<T: Element>(
    factors: &Factors<'_, T>,
    row: usize,
    end: usize,
) -> bool {
    row + MIN_SHIFTED_ROWS < end
        && is_likely_shifted(factors.a(), row)
        && factors
            .a()
            .row(row)
            .0
            .iter()
            .all(|&b_row| is_likely_shifted(factors.b(), b_row as usize))
}

/// Compares only the mean length of the rows after `row`, and the first column of the last.
#[inline(always)]
fn is_likely_shifted<T: Element>(matrix: CsrView<'_, T>, row: usize) -> bool {
    const COUNT: usize = MIN_SHIFTED_ROWS;
    let Some(offsets) = matrix.offsets()[row..].first_chunk::<{ COUNT + 2 }>() else {
        return false;
    };
    let get_column = |index: usize| matrix.indices().get(index).map(|&column| column as usize);
    let row_len = offsets[1] - offsets[0];
    (row_len > 0)
        & (offsets[COUNT + 1] - offsets[0] == (COUNT + 1) * row_len)
        & (get_column(offsets[COUNT]) == get_column(offsets[0]).map(|first| first + COUNT))
}

/// The length of the longest prefix of `rows` of A·B in which each row is the previous one shifted.
#[inline(always)]
fn count_shifted_product_rows<T: Element>(factors: &Factors<'_, T>, rows: Range<usize>) -> usize {
    let mut end = rows.start;
    loop {
        let mut count =
            count_shifted_rows(factors.a(), end - 1, SHIFT_TEST_ROWS.min(rows.end - end));
        for &b_row in factors.a().row(end - 1).0 {
            count = count_shifted_rows(factors.b(), b_row as usize, count);
        }
        end += count;
        if count < SHIFT_TEST_ROWS {
            return end - rows.start;
        }
    }
}

/// How many of up to `max_count` rows after `row` are each the previous one shifted.
#[inline(always)]
fn count_shifted_rows<T: Element>(matrix: CsrView<'_, T>, row: usize, max_count: usize) -> usize {
    let offsets = &matrix.offsets()[row..][..max_count + 2];
    let row_len = offsets[1] - offsets[0];
    let count = count_matches(&offsets[1..], &offsets[2..], |start, end| end - start == row_len);
    let columns = &matrix.indices()[offsets[0]..offsets[count + 1]];
    let match_count =
        count_matches(columns, &columns[row_len..], |above, column| column == above + 1);
    match_count.checked_div(row_len).unwrap_or(count)
}

/// The pairs that match before the first that does not. Usually all do, which vector code finds.
#[inline(always)]
fn count_matches<E: Copy>(left: &[E], right: &[E], matches: impl Fn(E, E) -> bool) -> usize {
    const BLOCK_LEN: usize = 32;
    let left = &left[..right.len()];
    let mut count = 0;
    for (left, right) in
        left.as_chunks::<BLOCK_LEN>().0.iter().zip(right.as_chunks::<BLOCK_LEN>().0)
    {
        if !(0..BLOCK_LEN).fold(true, |all, index| all & matches(left[index], right[index])) {
            break;
        }
        count += BLOCK_LEN;
    }
    (count..right.len()).find(|&index| !matches(left[index], right[index])).unwrap_or(right.len())
}
