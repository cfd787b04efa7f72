//! The layout of a planned SpMV: sliced ELLPACK (SELL-C-σ; Kreutzer et al., 2014) with slices of
//! eight rows, one row to a vector lane, and no padding.
//!
//! SpMV is bound by bytes and by gathers, so this layout saves both. Rows that run along diagonals
//! or share columns need one index and no gather for eight entries. Other rows are sorted by length,
//! and have 16-bit indices where those suffice. Values are compressed where that is lossless.
//!
//! `analysis` chooses each block's slices, and `writer` encodes them as `descriptors`. `reorder` and
//! `values` store the values in the order of the descriptors, and `kernel` multiplies.

mod analysis;
mod descriptors;
mod kernel;
mod reorder;
mod values;
mod writer;

use std::ops::Range;

use values::EncodedValues;

use crate::cpu::Cpu;
use crate::cpu::primitives::segsum::{Epilogue, Update, sum_tiles, sum_tiles_with_epilogue};
use crate::cpu::runtime::partition::{Partition, Tile};
use crate::cpu::tuning::{MIN_PARALLEL_SLICED_WORK, SLICED_BLOCK_WORK, SLICED_ROW_WEIGHT};
use crate::error::Result;
use crate::matrix::{Csr, CsrView, SparsityPattern};
use crate::scalar::Element;

// A block may start half a block early, to keep a row whole. Descriptors count in 16 bits.
const _: () = assert!(SLICED_BLOCK_WORK * 3 / 2 < u16::MAX as usize);

#[derive(Clone)]
pub(super) struct SlicedEll<T> {
    layout: SliceLayout,
    values: EncodedValues<T>,
}

#[derive(Clone)]
struct SliceLayout {
    pattern: SparsityPattern,
    blocks: Partition,
    /// For each block.
    descriptors: Vec<Vec<u32>>,
}

/// The rows that end in one tile, and the carry row after them, which may continue in the next.
struct Block<'a> {
    /// The offsets of the matrix, from the first of those rows on.
    offsets: &'a [usize],
    row_count: usize,
    entries: Range<usize>,
}

impl<'a> Block<'a> {
    fn new(pattern: &'a SparsityPattern, Tile { rows, entries, .. }: Tile) -> Self {
        Self { offsets: &pattern.offsets()[rows.start..], row_count: rows.len(), entries }
    }

    /// The start of the block's `row` among the block's entries.
    #[inline(always)]
    fn row_start(&self, row: usize) -> usize {
        let offset = self.offsets.get(row).map_or(self.entries.end, |&offset| offset);
        offset.max(self.entries.start).min(self.entries.end) - self.entries.start
    }
}

impl<T: Element> SlicedEll<T> {
    pub(super) fn new(cpu: &Cpu, a: CsrView<'_, T>) -> Result<Self> {
        let work = a.nnz() + SLICED_ROW_WEIGHT * a.rows();
        // The block count is even, because two threads are the most common team.
        let block_count = match work {
            ..MIN_PARALLEL_SLICED_WORK => 1,
            _ => work.div_ceil(SLICED_BLOCK_WORK).next_multiple_of(2),
        };
        let blocks = Partition::merge_path(a.offsets(), block_count, SLICED_ROW_WEIGHT);
        let pattern = SparsityPattern::from_view(a)?;
        let descriptors =
            blocks.try_map(cpu, |tile| analysis::describe_block(cpu, &pattern, tile))?;
        let layout = SliceLayout { pattern, blocks, descriptors };
        let mut plan = Self { layout, values: EncodedValues::Constant(T::ZERO) };
        plan.set_values(cpu, a.values())?;
        Ok(plan)
    }

    pub(super) fn set_values(&mut self, cpu: &Cpu, values: &[T]) -> Result<()> {
        assert_eq!(values.len(), self.layout.pattern.nnz());
        self.values.replace(cpu, &self.layout, values)
    }

    pub(super) fn to_csr(&self, cpu: &Cpu) -> Result<Csr<T>> {
        let values = self.layout.restore_csr_order(cpu, |index| self.values.decode(index))?;
        Csr::from_pattern(self.layout.pattern.clone(), values)
    }

    pub(super) fn spmv(&self, cpu: &Cpu, x: &[T], update: Update<T>, y: &mut [T]) -> Result<()> {
        let kernel = |tile, sums: &mut [T]| kernel::multiply_block(cpu.isa, self, tile, x, sums);
        sum_tiles(cpu, &self.layout.blocks, update, y, &kernel)
    }

    pub(super) fn spmv_with_epilogue(
        &self,
        cpu: &Cpu,
        x: &[T],
        epilogue: Epilogue<'_, T>,
        y: &mut [T],
    ) -> Result<()> {
        let kernel = |tile, sums: &mut [T]| kernel::multiply_block(cpu.isa, self, tile, x, sums);
        sum_tiles_with_epilogue(cpu, &self.layout.blocks, Some(epilogue), y, &kernel)
    }
}
