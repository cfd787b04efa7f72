//! The rows of B as aligned blocks of eight columns, each with a mask of the columns that it holds.
//!
//! Where entries cluster, as in FEM matrices, one vector operation then adds several products.

use crate::backend::Scan;
use crate::cpu::Cpu;
use crate::cpu::primitives::scan;
use crate::cpu::runtime::partition::{Partition, choose_tile_count};
use crate::cpu::runtime::simd::{LANES, vectorized};
use crate::cpu::tuning::{BLOCK_COST, MIN_BLOCKED_FLOPS_PER_ENTRY, MIN_ROW_TILE_WORK};
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::CsrView;
use crate::scalar::Element;

/// A block's index shares a `u32` with its mask.
const MAX_COLS: usize = LANES << 24;

pub(super) struct BlockPattern {
    blocks: Vec<u32>,
    offsets: Vec<usize>,
}

impl BlockPattern {
    /// The blocks of `b`, if they fit the budget and will speed up a product of so many `flops`.
    pub(super) fn new<T: Element>(
        cpu: &Cpu,
        b: CsrView<'_, T>,
        flops: u64,
        budget: u64,
    ) -> Result<Option<Self>> {
        if b.cols() > MAX_COLS
            || 4 * b.nnz() as u64 + 8 * b.rows() as u64 > budget / 2
            || flops < MIN_BLOCKED_FLOPS_PER_ENTRY * b.nnz() as u64
            || !is_clustered(b.indices())
        {
            return Ok(None);
        }
        let mut offsets = alloc::zeroed(b.rows() + 1)?;
        let partition =
            Partition::whole_rows(b.offsets(), choose_tile_count(b.nnz(), MIN_ROW_TILE_WORK));
        partition.for_each(
            cpu,
            &mut offsets[1..],
            |boundary| boundary.row,
            |tile, counts| {
                vectorized!(cpu.isa, |_simd| for (row, count) in tile.rows.zip(counts) {
                    *count = count_blocks(b.row(row).0);
                });
            },
        )?;
        scan::scan_in_place(cpu, Scan::Inclusive, &mut offsets);
        let mut blocks = alloc::zeroed(offsets[b.rows()])?;
        partition.for_each(
            cpu,
            &mut blocks[..],
            |boundary| offsets[boundary.row],
            |tile, blocks| {
                let mut len = 0;
                for row in tile.rows {
                    let mut word = 0;
                    for (index, &column) in b.row(row).0.iter().enumerate() {
                        let block = column / LANES as u32;
                        let is_new = (word >> 8 != block) | (index == 0);
                        word = std::hint::select_unpredictable(is_new, block << 8, word);
                        word |= 1 << (column % LANES as u32);
                        len += usize::from(is_new);
                        blocks[len - 1] = word;
                    }
                }
            },
        )?;
        Ok(Some(Self { blocks, offsets }))
    }

    /// The blocks of `row`, each as `block << 8 | mask`.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[u32] {
        &self.blocks[self.offsets[row]..self.offsets[row + 1]]
    }
}

#[inline(always)]
fn count_blocks(columns: &[u32]) -> usize {
    let changes = columns.array_windows().filter(|[left, right]| left ^ right >= LANES as u32);
    changes.count() + usize::from(!columns.is_empty())
}

/// Samples evenly spaced entries, so that long rows, which make most products, weigh most.
fn is_clustered(columns: &[u32]) -> bool {
    const SAMPLE_LEN: usize = 32;
    let chunks = columns.chunks((columns.len() / 64).max(SAMPLE_LEN));
    let samples = chunks.map(|chunk| &chunk[..chunk.len().min(SAMPLE_LEN)]);
    let entry_count: usize = samples.clone().map(<[u32]>::len).sum();
    entry_count as f64 >= BLOCK_COST * samples.map(count_blocks).sum::<usize>() as f64
}
