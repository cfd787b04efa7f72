//! Sums and elementwise products of two matrices: a merge of their rows, in O(rows + entries).
//!
//! A vector step takes up to eight entries of each row. Comparing them all with each other gives a
//! mask of each side's lanes in the result, to which its values are expanded. Where rows repeat
//! their pattern, every branch is predicted, and a scalar merge is faster.

use std::ops::Range;

use fearless_simd::u32x8;

use crate::cpu::Cpu;
use crate::cpu::runtime::builder::{self, CsrChunk, EntryWriter};
use crate::cpu::runtime::simd::{LANES, Pack, Select, Simd, SimdBase, SimdMask, vectorized};
use crate::cpu::tuning::MAX_SMALL_MATRIX_SIZE;
use crate::error::{Result, check_same_shape};
use crate::matrix::{Csr, CsrView};
use crate::scalar::{Scalar, scaled};

#[derive(Clone, Copy)]
pub(crate) enum Combination<T> {
    /// The sum with these factors, on the union of the patterns.
    Sum(T, T),
    /// The product, on their intersection.
    Product,
}

pub(crate) fn combine<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    b: CsrView<'_, T>,
    combination: Combination<T>,
) -> Result<Csr<T>> {
    check_same_shape("the second matrix", b.shape(), a.shape())?;
    let is_small = a.nnz() + b.nnz() <= MAX_SMALL_MATRIX_SIZE;
    let kernel = |rows: Range<usize>, chunk: &mut CsrChunk<T>| {
        let tile = Operands { a, b, combination, rows: rows.clone() };
        if !is_small
            && vectorized!(cpu.isa, |_simd| a
                .pattern_view()
                .has_equal_rows(b.pattern_view(), rows.clone()))
        {
            vectorized!(cpu.isa, |simd| tile.combine_equal_patterns(simd, chunk))
        } else if is_small || has_regular_rows(a, &rows) && has_regular_rows(b, &rows) {
            tile.merge_by_entries(chunk)
        } else {
            vectorized!(cpu.isa, |simd| tile.merge_by_vectors(simd, chunk))
        }
    };
    let max_offset = |row: usize| a.offsets()[row] + b.offsets()[row];
    // SAFETY: each row is the union or the intersection of two rows of this shape, in order.
    unsafe { builder::build_rows_unchecked(cpu, a.shape(), &max_offset, &kernel) }
}

/// Whether most of a sample of `rows` are the previous row, shifted by at most a few columns.
fn has_regular_rows<T: Scalar>(a: CsrView<'_, T>, rows: &Range<usize>) -> bool {
    let is_regular = |&row: &usize| {
        let previous = a.row(row - 1).0;
        let current = a.row(row).0;
        previous.len() == current.len()
            && previous.iter().zip(current).all(|(&above, &column)| column.wrapping_sub(above) < 8)
    };
    rows.clone().skip(1).step_by((rows.len() / 8) | 1).take(8).filter(is_regular).count() >= 5
}

/// Some rows of both matrices.
struct Operands<'a, T> {
    a: CsrView<'a, T>,
    b: CsrView<'a, T>,
    combination: Combination<T>,
    rows: Range<usize>,
}

impl<T: Scalar> Operands<'_, T> {
    #[inline(always)]
    fn count_entries(&self) -> usize {
        let count = |offsets: &[usize]| offsets[self.rows.end] - offsets[self.rows.start];
        count(self.a.offsets()) + count(self.b.offsets())
    }

    #[inline(always)]
    fn combine_equal_patterns<S: Simd>(self, simd: S, chunk: &mut CsrChunk<T>) -> Result<()> {
        let mut writer = chunk.reserve(self.count_entries())?;
        let Self { a, b, combination, rows } = self;
        let entries = a.offsets()[rows.start]..a.offsets()[rows.end];
        let b_start = b.offsets()[rows.start];
        writer.columns[..entries.len()].copy_from_slice(&a.indices()[entries.clone()]);
        for index in (0..entries.len()).step_by(LANES) {
            let left = Pack::load(simd, a.values(), entries.start + index);
            let right = Pack::load(simd, b.values(), b_start + index);
            combination.apply(left, right, [u8::MAX; 2]).store(writer.values, index);
        }
        writer.len = entries.len();
        drop(writer);
        let row_ends = &a.offsets()[rows.start + 1..=rows.end];
        chunk.offsets.extend(row_ends.iter().map(|end| end - entries.start));
        Ok(())
    }

    /// Not inlined, so that its loop has all the registers.
    #[inline(never)]
    fn merge_by_entries(self, chunk: &mut CsrChunk<T>) -> Result<()> {
        let mut writer = chunk.reserve(self.count_entries())?;
        let Self { a, b, combination, rows } = self;
        for row in rows {
            merge_scalar(combination, a.row(row), b.row(row), &mut writer);
            writer.end_row();
        }
        Ok(())
    }

    #[inline(always)]
    fn merge_by_vectors<S: Simd>(self, simd: S, chunk: &mut CsrChunk<T>) -> Result<()> {
        let mut writer = chunk.reserve(self.count_entries())?;
        let Self { a, b, combination, rows } = self;
        for row in rows {
            let mut left = a.row_range(row);
            let mut right = b.row_range(row);
            while !left.is_empty() || !right.is_empty() {
                let (Some(a_window), Some(b_window)) =
                    (Window::new(a, &left), Window::new(b, &right))
                else {
                    // Vector loads would pass the end of an array.
                    let a_rest = (&a.indices()[left.clone()], &a.values()[left]);
                    let b_rest = (&b.indices()[right.clone()], &b.values()[right]);
                    merge_scalar(combination, a_rest, b_rest, &mut writer);
                    break;
                };
                let (a_count, b_count) =
                    merge_windows(simd, combination, a_window, b_window, &mut writer);
                left.start += a_count;
                right.start += b_count;
            }
            writer.end_row();
        }
        Ok(())
    }
}

/// Merges two rows an entry at a time.
#[inline(always)]
fn merge_scalar<T: Scalar>(
    combination: Combination<T>,
    (a_columns, a_values): (&[u32], &[T]),
    (b_columns, b_values): (&[u32], &[T]),
    writer: &mut EntryWriter<'_, T>,
) {
    let (alpha, beta, is_sum) = match combination {
        Combination::Sum(alpha, beta) => (alpha, beta, true),
        Combination::Product => (T::ONE, T::ONE, false),
    };
    let a_values = &a_values[..a_columns.len()];
    let b_values = &b_values[..b_columns.len()];
    let a_value = |index: usize| scaled(alpha, a_values[index]);
    let b_value = |index: usize| scaled(beta, b_values[index]);
    let mut left = 0;
    let mut right = 0;
    while left < a_columns.len() && right < b_columns.len() {
        if a_columns[left] < b_columns[right] {
            if is_sum {
                writer.push(a_columns[left], a_value(left));
            }
            left += 1;
        } else if b_columns[right] < a_columns[left] {
            if is_sum {
                writer.push(b_columns[right], b_value(right));
            }
            right += 1;
        } else {
            let value = if is_sum {
                a_value(left) + b_value(right)
            } else {
                a_value(left) * b_value(right)
            };
            writer.push(a_columns[left], value);
            left += 1;
            right += 1;
        }
    }
    if is_sum {
        (left..a_columns.len()).for_each(|index| writer.push(a_columns[index], a_value(index)));
        (right..b_columns.len()).for_each(|index| writer.push(b_columns[index], b_value(index)));
    }
}

impl<T: Scalar> Combination<T> {
    /// The combined values. `masks` has the lanes in which the left and the right side have an entry.
    #[inline(always)]
    fn apply<S: Simd>(self, left: Pack<T, S>, right: Pack<T, S>, masks: [u8; 2]) -> Pack<T, S> {
        let Self::Sum(alpha, beta) = self else { return left * right };
        let left = left.scaled(alpha);
        let right = right.scaled(beta);
        (left + right).select(masks[1], left).select(masks[0], right)
    }
}

/// The next entries of a row, which has `row_len` left, and whatever follows them.
struct Window<'a, T> {
    columns: &'a [u32; 2 * LANES],
    values: &'a [T; 2 * LANES],
    row_len: usize,
    taken_count: usize,
}

impl<'a, T: Scalar> Window<'a, T> {
    #[inline(always)]
    fn new(matrix: CsrView<'a, T>, entries: &Range<usize>) -> Option<Self> {
        let columns = matrix.indices().get(entries.start..)?.first_chunk()?;
        let values = matrix.values().get(entries.start..)?.first_chunk()?;
        Some(Self { columns, values, row_len: entries.end - entries.start, taken_count: 0 })
    }

    /// The first eight columns, and a bound up to which they include all of the row's. Lanes past
    /// the end of the row hold `u32::MAX`, which is above any bound.
    #[inline(always)]
    fn peek_columns<S: Simd>(&self, simd: S) -> (u32x8<S>, u32) {
        let columns = u32x8::from_slice(simd, &self.columns[..LANES]);
        let is_entry = get_lane_indices(simd).simd_lt(self.row_len as u32);
        let bound = if self.row_len > LANES { self.columns[LANES - 1] } else { u32::MAX - 1 };
        (is_entry.select(columns, u32x8::splat(simd, u32::MAX)), bound)
    }

    /// Takes one entry for each lane of `mask`, and expands them to those lanes.
    #[inline(always)]
    fn take_entries<S: Simd>(&mut self, simd: S, mask: u8) -> (Pack<u32, S>, Pack<T, S>) {
        let columns = Pack::load(simd, self.columns, self.taken_count);
        let values = Pack::load(simd, self.values, self.taken_count);
        self.taken_count += mask.count_ones() as usize;
        (columns.expand(mask), values.expand(mask))
    }
}

#[inline(always)]
fn get_lane_indices<S: Simd>(simd: S) -> u32x8<S> {
    u32x8::load_array(simd, std::array::from_fn(|lane| lane as u32))
}

/// Merges up to eight entries of each window, and returns how many it took from each.
#[inline(always)]
fn merge_windows<T: Scalar, S: Simd>(
    simd: S,
    combination: Combination<T>,
    mut a: Window<'_, T>,
    mut b: Window<'_, T>,
    writer: &mut EntryWriter<'_, T>,
) -> (usize, usize) {
    let (a_columns, a_bound) = a.peek_columns(simd);
    let (b_columns, b_bound) = b.peek_columns(simd);
    let bound = a_bound.min(b_bound);
    let zero = u32x8::splat(simd, 0);
    let one = u32x8::splat(simd, 1);
    // For each of B's columns, how many of A's are below it, and whether one equals it.
    let mut ranks = zero;
    let mut is_shared = zero;
    for column in a_columns.to_array() {
        ranks = b_columns.simd_gt(column).select(ranks + one, ranks);
        is_shared = b_columns.simd_eq(column).select(one, is_shared);
    }
    let shared_counts =
        Pack::from_array(simd, is_shared.to_array()).segmented_scan(1, Pack::zero(simd));
    let shared_before = u32x8::load_array(simd, shared_counts.to_array()) - is_shared;
    let output_indices = ranks + get_lane_indices(simd) - shared_before;
    // The output lanes of B's entries in the low half, and of those that A has too in the high half.
    let lane_bits = (one + (is_shared << 16)) << output_indices;
    let bits = b_columns.simd_le(bound).select(lane_bits, zero).reduce_sum();
    let in_b = bits & 0xFFFF;
    let in_both = bits >> 16;
    let count = a_columns.simd_le(bound).to_bitmask().count_ones() + (in_b ^ in_both).count_ones();
    let in_a = (!in_b | in_both) & ((1 << count) - 1);

    for shift in [0, LANES] {
        let masks = [(in_a >> shift) as u8, (in_b >> shift) as u8];
        let left = a.take_entries(simd, masks[0]);
        let right = b.take_entries(simd, masks[1]);
        let columns = left.0.select(masks[0], right.0);
        let values = combination.apply(left.1, right.1, masks);
        if matches!(combination, Combination::Product) {
            writer.push_lanes(masks[0] & masks[1], columns, values);
        } else {
            columns.store(writer.columns, writer.len);
            values.store(writer.values, writer.len);
            writer.len += (masks[0] | masks[1]).count_ones() as usize;
        }
    }
    (a.taken_count, b.taken_count)
}
