//! The numeric phase of a product whose pattern is known, in O(products).
//!
//! Each product has a slot: the index of its sum in its row. With the slots stored, an accumulator
//! needs no column, no search and no merge. A supernode, which is consecutive rows with one pattern
//! in A, stores its slots once, and one vector operation serves all its rows.

use std::ops::Range;

use super::accumulator::dense::ensure_aligned_len;
use super::accumulator::{Accumulator, accumulate};
use super::factors::{Factors, Prefetch, Run, RunSource};
use super::flops::RowFlops;
use crate::cpu::runtime::simd::{Simd, hide_index};
use crate::cpu::tuning::{MAX_DENSE_WIDTH, MAX_SUPERNODE_ROWS, MIN_SUPERNODE_FLOPS};
use crate::error::Result;
use crate::host::alloc;
use crate::host::scratch::ensure_len;
use crate::matrix::PatternView;
use crate::scalar::Element;

#[derive(Clone, Copy, Debug)]
enum RowGroup {
    Single,
    /// This many rows.
    Supernode(u8),
    /// One row whose slots are too large or too many to store, and are found again each time.
    Unstored,
}

/// The slots of consecutive rows.
#[derive(Clone, Debug)]
pub(super) struct SlotMap {
    first_row: usize,
    groups: Vec<RowGroup>,
    slots: Vec<u16>,
}

impl SlotMap {
    /// The slots of `rows` of the product, whose pattern is `c`. None is stored unless `is_stored`.
    /// `table` is scratch.
    pub(super) fn new<T: Element>(
        factors: &Factors<'_, T>,
        flops: &RowFlops,
        c: PatternView<'_>,
        rows: Range<usize>,
        is_stored: bool,
        table: &mut Vec<u32>,
    ) -> Result<Self> {
        let a = factors.a();
        let mut groups = Vec::new();
        let mut slots = Vec::new();
        let mut row = rows.start;
        while row < rows.end {
            if !is_stored || c.row(row).len() > u16::MAX.into() {
                groups.push(RowGroup::Unstored);
                row += 1;
                continue;
            }
            alloc::grow(&mut slots, flops.in_row(row) as usize)?;
            for_each_slot(factors, row, c.row(row), table, |slot, _| slots.push(slot as u16))?;
            let max_count =
                if flops.in_row(row) < MIN_SUPERNODE_FLOPS { 1 } else { MAX_SUPERNODE_ROWS };
            let later_rows = row + 1..rows.end.min(row + max_count);
            let row_count =
                1 + later_rows.take_while(|&next| a.row(next).0 == a.row(row).0).count();
            groups.push(if row_count == 1 {
                RowGroup::Single
            } else {
                RowGroup::Supernode(row_count as u8)
            });
            row += row_count;
        }
        slots.shrink_to_fit();
        Ok(Self { first_row: rows.start, groups, slots })
    }

    /// Writes the `values` of these rows. `table` and `buffer` are scratch.
    ///
    /// # Safety
    /// The factors and `c` must have the patterns that were given to `new`.
    #[inline(always)]
    pub(super) unsafe fn multiply<T: Element, S: Simd>(
        &self,
        simd: S,
        factors: &Factors<'_, T>,
        c: PatternView<'_>,
        table: &mut Vec<u32>,
        buffer: &mut Vec<T>,
        mut values: &mut [T],
    ) -> Result<()> {
        values.fill(T::ZERO);
        let mut slots = &self.slots[..];
        let mut row = self.first_row;
        for &group in &self.groups {
            let row_count = if let RowGroup::Supernode(count) = group { count.into() } else { 1 };
            let row_len = c.offsets[row + 1] - c.offsets[row];
            let sums = values.split_off_mut(..row_count * row_len).expect("each entry has a value");
            match group {
                RowGroup::Single => {
                    let sums = sums.as_chunks_mut::<1>().0;
                    // SAFETY: the next slots are those of this row, and so are below `row_len`.
                    slots = unsafe { sum_rows(simd, factors, row..row + 1, slots, sums) };
                }
                RowGroup::Supernode(_) => {
                    let buffer = ensure_aligned_len(buffer, MAX_SUPERNODE_ROWS * row_len)?;
                    buffer.fill(T::ZERO);
                    let interleaved = buffer.as_chunks_mut::<MAX_SUPERNODE_ROWS>().0;
                    // SAFETY: as above.
                    slots = unsafe {
                        sum_rows(simd, factors, row..row + row_count, slots, interleaved)
                    };
                    for (member, sums) in sums.chunks_mut(row_len).enumerate() {
                        for (slot, sum) in sums.iter_mut().enumerate() {
                            *sum = interleaved[hide_index(slot)][member % MAX_SUPERNODE_ROWS];
                        }
                    }
                }
                RowGroup::Unstored => {
                    let add_product = |slot: usize, product| sums[slot] = sums[slot].plus(product);
                    for_each_slot(factors, row, c.row(row), table, add_product)?;
                }
            }
            row += row_count;
        }
        Ok(())
    }
}

/// Calls `visit(slot, product)` for each product of `row`, which has these `columns` in C.
#[inline(always)]
fn for_each_slot<T: Element>(
    factors: &Factors<'_, T>,
    row: usize,
    columns: &[u32],
    table: &mut Vec<u32>,
    mut visit: impl FnMut(usize, T),
) -> Result<()> {
    let (Some(&first), Some(&last)) = (columns.first(), columns.last()) else { return Ok(()) };
    let width = (last - first) as usize + 1;
    let has_table = width <= MAX_DENSE_WIDTH;
    if has_table {
        let table = ensure_len(table, width)?;
        (0..).zip(columns).for_each(|(slot, &column)| table[(column - first) as usize] = slot);
    }
    for entry in factors.a().row_range(row) {
        for (column, product) in factors.run(entry).products() {
            let slot = match has_table {
                true => table[(column - first) as usize] as usize,
                false => columns.partition_point(|&other| other < column),
            };
            visit(slot, product);
        }
    }
    Ok(())
}

/// Adds the products of up to `N` `rows` with one pattern to their interleaved `sums`, and returns
/// the unused `slots`.
///
/// # Safety
/// The slot of each product must be an index of `sums`.
#[inline(always)]
unsafe fn sum_rows<'a, T: Element, S: Simd, const N: usize>(
    simd: S,
    factors: &Factors<'_, T>,
    rows: Range<usize>,
    slots: &'a [u16],
    sums: &mut [[T; N]],
) -> &'a [u16] {
    let entries = factors.a().row_range(rows.start);
    let a_values = std::array::from_fn(|member| {
        &factors.a().values()[member.min(rows.len() - 1) * entries.len()..]
    });
    let mut accumulator = SlotAccumulator { a_values, slots, sums };
    accumulate(simd, factors, entries, None, &mut accumulator);
    accumulator.slots
}

struct SlotAccumulator<'a, 'b, T, const N: usize> {
    /// The values of A for each of the rows, indexed by the entries of the first.
    a_values: [&'b [T]; N],
    /// Those of the runs that are added are indices of `sums`.
    slots: &'a [u16],
    sums: &'b mut [[T; N]],
}

impl<T: Element, const N: usize> Accumulator<T> for SlotAccumulator<'_, '_, T, N> {
    const PREFETCH: Prefetch = if N == 1 { Prefetch::Values } else { Prefetch::Nothing };

    #[inline(always)]
    fn add_run<S: Simd>(&mut self, _simd: S, entry: usize, run: Run<'_, T>) {
        let scales: [T; N] = std::array::from_fn(
            #[inline(always)]
            |member| self.a_values[member][entry],
        );
        let (slots, unused_slots) = self.slots.split_at(run.len());
        for (&slot, &value) in slots.iter().zip(run.values()) {
            // SAFETY: the invariant of `slots`.
            let sums = unsafe { self.sums.get_unchecked_mut(usize::from(slot)) };
            *sums = std::array::from_fn(
                #[inline(always)]
                |member| sums[member].plus(scales[member].times(value)),
            );
        }
        self.slots = unused_slots;
    }
}
