//! Computes a tile of rows, with the accumulator that suits each row.

use std::ops::Range;

use super::accumulator::dense::{DenseRow, DenseWorkspace};
use super::accumulator::masked::MaskedWorkspace;
use super::accumulator::merge::{Batch, MergeWorkspace, choose_batch_flops};
use super::blocks::BlockPattern;
use super::factors::{Factors, RunSource};
use super::flops::RowFlops;
use super::shifted::{self, RowTemplate};
use super::stats::Method;
use crate::backend::{SpgemmOptions, Strategy};
use crate::cpu::Cpu;
use crate::cpu::runtime::builder::{Counters, CsrChunk};
use crate::cpu::runtime::partition::Partition;
use crate::cpu::runtime::simd::vectorized;
use crate::cpu::tuning::{
    MAX_DENSE_WIDTH, MAX_DENSE_WIDTH_PER_FLOP, MAX_MERGED_FLOPS, MAX_MERGED_FLOPS_IF_BLOCKED,
    MIN_TILE_FLOPS, SEARCH_COST, TILE_FLOPS, WORKER_BYTES,
};
use crate::error::Result;
use crate::host::alloc;
use crate::host::scratch::Reusable;
use crate::matrix::PatternView;
use crate::scalar::Element;

#[derive(Default)]
pub(super) struct Workspace<T> {
    pub(super) merge: MergeWorkspace<T>,
    dense: DenseWorkspace<T>,
    masked: MaskedWorkspace<T>,
    template: RowTemplate,
}

impl<T: Element> Reusable for Workspace<T> {
    fn heap_bytes(&self) -> usize {
        self.merge.heap_bytes()
            + self.dense.heap_bytes()
            + self.masked.heap_bytes()
            + self.template.heap_bytes()
    }
}

pub(super) struct RowKernel<'a, T> {
    pub(super) cpu: &'a Cpu,
    pub(super) factors: Factors<'a, T>,
    pub(super) flops: &'a RowFlops,
    strategy: Strategy,
    mask: Option<PatternView<'a>>,
    block_pattern: Option<BlockPattern>,
    /// Rows with at most this many products are merged in batches.
    max_short_flops: u64,
    max_dense_width: usize,
    /// The workers that the products amortise and the budget allows.
    pub(super) max_workers: usize,
}

impl<'a, T: Element> RowKernel<'a, T> {
    pub(super) fn new(
        cpu: &'a Cpu,
        factors: Factors<'a, T>,
        flops: &'a RowFlops,
        options: &'a SpgemmOptions<'_>,
        budget: u64,
    ) -> Result<Self> {
        let strategy = options.strategy;
        let mask = options.mask_pattern();
        let (row_count, cols) = factors.product_shape();
        let mut block_pattern = None;
        let mut max_dense_width = 0;
        if strategy == Strategy::Auto && mask.is_none() {
            max_dense_width =
                (budget / 4 / size_of::<T>() as u64).min(MAX_DENSE_WIDTH as u64) as usize;
            if flops.total() > MAX_MERGED_FLOPS_IF_BLOCKED * row_count as u64 {
                block_pattern = BlockPattern::new(cpu, factors.b(), flops.total(), budget)?;
            }
        }
        let max_short_flops = match strategy {
            Strategy::Merge => choose_batch_flops(cols) as u64,
            Strategy::Auto if mask.is_some() => 0,
            Strategy::Auto if block_pattern.is_some() => MAX_MERGED_FLOPS_IF_BLOCKED,
            Strategy::Auto => MAX_MERGED_FLOPS,
        };
        let work =
            flops.total() + row_count as u64 + mask.map_or(0, |mask| mask.indices.len() as u64);
        let worker_bytes =
            WORKER_BYTES + alloc::size_of_array::<T>(max_dense_width.min(cols) as u64);
        let max_workers = (work / MIN_TILE_FLOPS).min(budget / 2 / worker_bytes) as usize;
        Ok(Self {
            cpu,
            factors,
            flops,
            strategy,
            mask,
            block_pattern,
            max_short_flops,
            max_dense_width,
            max_workers,
        })
    }

    /// Tiles of equal work.
    pub(super) fn partition_rows(&self) -> Result<Partition> {
        let a = self.factors.a();
        let total_flops = self.flops.total();
        let Some(mask) = self.mask else {
            // Blocked products are cheap, and many fall on one entry.
            let mut tile_flops =
                if self.block_pattern.is_some() { 4 * TILE_FLOPS } else { TILE_FLOPS };
            if total_flops >= 3 * MIN_TILE_FLOPS {
                tile_flops = (total_flops / 8).clamp(MIN_TILE_FLOPS, tile_flops);
            }
            return Ok(Partition::bounded_work(
                a.rows(),
                |row| self.flops.before_row(row),
                tile_flops,
            ));
        };
        if total_flops <= (SEARCH_COST * a.nnz()) as u64 {
            let work_offset = |row: usize| self.flops.before_row(row) + mask.offsets[row] as u64;
            return Ok(Partition::bounded_work(a.rows(), work_offset, TILE_FLOPS));
        }
        // Long runs are searched, so a row with a short mask costs far less than its products.
        let mut work_offsets = alloc::zeroed::<u64>(a.rows() + 1)?;
        for row in 0..a.rows() {
            let run_count = a.row_range(row).len() as u64;
            let mask_len = mask.row(row).len() as u64;
            let search_work = (run_count * mask_len).saturating_mul(SEARCH_COST as u64);
            let work = self.flops.in_row(row).min(search_work.max(self.max_short_flops));
            work_offsets[row + 1] = work_offsets[row] + run_count + mask_len + work;
        }
        Ok(Partition::bounded_work(a.rows(), |row| work_offsets[row], TILE_FLOPS))
    }

    /// Appends `rows` of the product to `chunk`. Merged rows may have entries outside the mask.
    pub(super) fn multiply(&self, rows: Range<usize>, chunk: &mut CsrChunk<T>) -> Result<()> {
        let workspace = &mut *self.cpu.take_scratch::<Workspace<T>>();
        match self.mask {
            Some(mask) if self.strategy == Strategy::Auto => {
                self.multiply_masked(rows, mask, &mut workspace.masked, chunk)
            }
            _ => self.multiply_in_batches(rows, workspace, chunk),
        }
    }

    fn multiply_masked(
        &self,
        rows: Range<usize>,
        mask: PatternView<'_>,
        workspace: &mut MaskedWorkspace<T>,
        chunk: &mut CsrChunk<T>,
    ) -> Result<()> {
        chunk.counters = vectorized!(self.cpu.isa, |simd| {
            let factors = self.factors;
            let mut counters = Counters::default();
            let mut writer = chunk.reserve(mask.offsets[rows.end] - mask.offsets[rows.start])?;
            for row in rows {
                if mask.offsets[row] < mask.offsets[row + 1] {
                    let flops = self.flops.in_row(row);
                    let method =
                        workspace.sum_row(simd, &factors, mask, row, flops, &mut writer)?;
                    counters[method as usize] += 1;
                }
                writer.end_row();
            }
            Result::<_>::Ok(counters)
        })?;
        Ok(())
    }

    /// Takes a batch of short rows or one long row at a time, and then any shifted rows after it.
    fn multiply_in_batches(
        &self,
        rows: Range<usize>,
        workspace: &mut Workspace<T>,
        chunk: &mut CsrChunk<T>,
    ) -> Result<()> {
        let factors = &self.factors;
        let offsets = factors.a().offsets();
        let cols = factors.b().cols();
        let batch_flops = choose_batch_flops(cols);
        let has_templates =
            self.strategy == Strategy::Auto && shifted::has_templates(factors, &rows);
        let is_template = |row| shifted::is_likely_template(factors, row, rows.end);
        let mut start = rows.start;
        while start < rows.end {
            let mut end = start;
            let mut ends_with_template = false;
            while end < rows.end
                && !ends_with_template
                && self.flops.in_row(end) <= self.max_short_flops
                && self.flops.in_rows(start..end + 1) <= batch_flops as u64
                // An empty run has no products, but has an offset in the batch.
                && offsets[end + 1] - offsets[start] <= batch_flops
            {
                ends_with_template = has_templates && is_template(end);
                end += 1;
            }
            if end > start {
                let max_flops = self.flops.in_rows(start..end) as usize;
                let batch =
                    Batch { row_offsets: &offsets[start..=end], mask: None, max_flops, cols };
                workspace.merge.merge_batch(self.cpu.isa, *factors, &batch, chunk)?;
                chunk.counters[Method::Merged as usize] += end - start;
            } else {
                let method =
                    self.sum_runs(start, factors.a().row_range(start), workspace, chunk)?;
                chunk.counters[method as usize] += 1;
                chunk.end_row();
                ends_with_template = has_templates && is_template(start);
                end += 1;
            }
            if ends_with_template {
                end += workspace.template.append_shifted_rows(
                    self.cpu.isa,
                    factors,
                    end..rows.end,
                    chunk,
                )?;
            }
            start = end;
        }
        Ok(())
    }

    /// Appends the sum of the runs of some `entries` of A's long `row`, and does not end the row.
    pub(super) fn sum_runs(
        &self,
        row: usize,
        entries: Range<usize>,
        workspace: &mut Workspace<T>,
        chunk: &mut CsrChunk<T>,
    ) -> Result<Method> {
        let factors = self.factors;
        let isa = self.cpu.isa;
        let mask = self.mask.map(|mask| mask.row(row));
        if entries.len() == 1 && mask.is_none() {
            let run = factors.run(entries.start);
            let mut writer = chunk.reserve(run.len())?;
            writer.columns[..run.len()].copy_from_slice(run.columns());
            vectorized!(isa, |_simd| for (value, (_, product)) in
                writer.values.iter_mut().zip(run.products())
            {
                *value = product;
            });
            writer.len = run.len();
            return Ok(Method::Copied);
        }
        let flops = self.flops.in_row(row) as usize;
        let max_width = self.max_dense_width.min(flops.saturating_mul(MAX_DENSE_WIDTH_PER_FLOP));
        let Some(dense_row) = DenseRow::new(&factors, entries.clone(), flops, max_width) else {
            workspace.merge.merge_long_row(
                isa,
                factors,
                entries,
                mask,
                factors.b().cols(),
                chunk,
            )?;
            return Ok(Method::Merged);
        };
        let workspace = &mut workspace.dense;
        if let Some(pattern) = &self.block_pattern {
            // SAFETY: `new` made the pattern from these factors.
            vectorized!(isa, |simd| unsafe {
                workspace.sum_blocked_row(simd, &dense_row, pattern, chunk)
            })?;
            Ok(Method::Blocked)
        } else {
            vectorized!(isa, |simd| workspace.sum_row(simd, &dense_row, chunk))?;
            Ok(Method::Dense)
        }
    }
}
