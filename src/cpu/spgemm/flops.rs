//! The number of products in each row of A·B, by a segmented sum and a scan, in O(entries of A).

use std::ops::Range;

use super::factors::Factors;
use crate::backend::Scan;
use crate::cpu::Cpu;
use crate::cpu::primitives::scan;
use crate::cpu::primitives::segsum::{ReduceInput, Update, sum_segments};
use crate::cpu::runtime::simd::{Pack, Simd, get_lanes_unchecked};
use crate::error::Result;
use crate::host::scratch::Scratch;
use crate::host::{alloc, memory};
use crate::scalar::Element;

pub(super) struct RowFlops {
    /// The products before each row, and then their total. The vector may be longer.
    offsets: Scratch<Vec<u64>>,
    row_count: usize,
}

impl RowFlops {
    pub(super) fn count<T: Element>(cpu: &Cpu, factors: Factors<'_, T>) -> Result<Self> {
        let row_count = factors.a().rows();
        let bytes = alloc::size_of_array::<[u64; 2]>(row_count as u64);
        memory::check_allocation(bytes, format_args!("a product with {row_count} rows"))?;
        let mut offsets = cpu.take_scratch::<Vec<u64>>();
        if offsets.len() <= row_count {
            *offsets = alloc::zeroed(row_count + 1)?;
        }
        offsets[0] = 0;
        let counts = &mut offsets[1..=row_count];
        let terms =
            RunLengths { a_columns: factors.a().indices(), b_offsets: factors.b().offsets() };
        // SAFETY: a view's offsets never decrease, and end at its number of entries.
        unsafe { sum_segments(cpu, factors.a().offsets(), terms, Update::OVERWRITE, counts) }?;
        scan::scan_in_place(cpu, Scan::Inclusive, counts);
        Ok(Self { offsets, row_count })
    }

    #[inline(always)]
    pub(super) fn before_row(&self, row: usize) -> u64 {
        self.offsets[row]
    }

    #[inline(always)]
    pub(super) fn in_rows(&self, rows: Range<usize>) -> u64 {
        self.offsets[rows.end] - self.offsets[rows.start]
    }

    #[inline(always)]
    pub(super) fn in_row(&self, row: usize) -> u64 {
        self.in_rows(row..row + 1)
    }

    pub(super) fn total(&self) -> u64 {
        self.offsets[self.row_count]
    }
}

/// The length of the run of each entry of A.
#[derive(Clone, Copy)]
struct RunLengths<'a> {
    a_columns: &'a [u32],
    b_offsets: &'a [usize],
}

impl ReduceInput<u64> for RunLengths<'_> {
    const IS_EXPENSIVE: bool = true;

    #[inline(always)]
    fn len(self) -> usize {
        self.a_columns.len()
    }

    #[inline(always)]
    unsafe fn term(self, index: usize) -> u64 {
        let row = self.a_columns[index] as usize;
        (self.b_offsets[row + 1] - self.b_offsets[row]) as u64
    }

    #[inline(always)]
    unsafe fn pack<S: Simd>(self, simd: S, index: usize) -> Pack<u64, S> {
        let mut lengths = [0; _];
        // SAFETY: the caller guarantees that the entries exist, and A's columns are rows of B.
        unsafe {
            for (length, &row) in lengths.iter_mut().zip(get_lanes_unchecked(self.a_columns, index))
            {
                let start = self.b_offsets.get_unchecked(row as usize);
                *length = (self.b_offsets.get_unchecked(row as usize + 1) - start) as u64;
            }
        }
        Pack::from_array(simd, lengths)
    }
}
