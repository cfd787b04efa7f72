//! The three phases of one batch of rows.

use std::ops::Range;

use super::bins::Bins;
use super::global::{self, GlobalMerge};
use super::prune::{DeviceMask, get_max_top_k_length, prune_panel};
use super::workspace::{
    BIN_BITMAP, BIN_MASKED, COUNTER_NNZ, Counters, FIELD_CHUNK_LISTS, FIELD_ROW_LISTS,
    LIST_ACCUMULATE, TOTAL_GLOBAL_PRODUCTS, TOTAL_MIN_NNZ, TOTAL_WORK, Workspace,
    compute_row_scratch, with_layout,
};
use crate::backend::{SpgemmOptions, Strategy};
use crate::error::{Error, Result};
use crate::gpu::panel::{Panel, with_first_rows};
use crate::gpu::primitives::scan::add_offsets_scan;
use crate::gpu::runtime::{Argument, Arguments, ProgramBuilder, Shader, arguments, kernels};
use crate::gpu::{Gpu, GpuCsr, GpuProgram, GpuVec};
use crate::matrix::check_size;
use crate::scalar::Scalar;

/// What all the batches of a product share.
pub(super) struct Product<'a, T> {
    pub(super) b: &'a GpuCsr<T>,
    pub(super) options: &'a SpgemmOptions<'a>,
    pub(super) shape: (usize, usize),
    pub(super) is_streamed: bool,
}

pub(super) struct Batch<'a, T> {
    pub(super) product: &'a Product<'a, T>,
    pub(super) a: &'a Panel<T>,
    /// Within `a`.
    pub(super) rows: Range<usize>,
    /// Within the whole product.
    pub(super) first_row: usize,
}

pub(super) enum Attempt<T> {
    /// The rows of C, and the program that computed their values.
    Done(Panel<T>, GpuProgram),
    /// The batch must be split into this many.
    Split(usize),
}

/// The result of the first phase.
struct Analysis {
    workspace: Workspace,
    counters: Counters,
    c_row_lengths: GpuVec<u32>,
    /// Those that all the later kernels share.
    arguments: Arguments,
}

impl<T: Scalar> Batch<'_, T> {
    fn gpu(&self) -> &Gpu {
        &self.product.b.gpu
    }

    fn bins(&self) -> Bins<'_, T> {
        Bins::new(self.gpu().tuning(), self.gpu().limits())
    }

    /// A split, if an amount exceeds its limit and the batch has several rows.
    fn find_split(&self, amounts_and_limits: &[(u64, u64)]) -> Option<Attempt<T>> {
        let exceeded = amounts_and_limits.iter().filter(|(amount, limit)| amount > limit);
        // The margin allows for rows of unequal cost.
        let part_count =
            exceeded.map(|&(amount, limit)| (amount + amount / 4).div_ceil(limit.max(1))).max()?;
        (self.rows.len() > 1)
            .then(|| Attempt::Split(part_count.min(self.rows.len() as u64) as usize))
    }

    pub(super) fn multiply(&self) -> Result<Attempt<T>> {
        let gpu = self.gpu();
        let options = self.product.options;
        let product_rows = self.first_row..self.first_row + self.rows.len();
        let patterns = [options.mask_pattern(), options.pruning().excluded];
        let mask_sizes = patterns.map(|pattern| {
            let nnz = pattern.map_or(0, |pattern| {
                pattern.offsets[product_rows.end] - pattern.offsets[product_rows.start]
            });
            (nnz as u64, gpu.capacity::<u32>() as u64)
        });
        if let Some(split) = self.find_split(&mask_sizes) {
            return Ok(split);
        }
        let [mask, excluded] = patterns.map(|pattern| {
            pattern.map(|pattern| DeviceMask::upload(gpu, pattern, &product_rows)).transpose()
        });
        let mask = mask?;
        let excluded = excluded?;

        let analysis = self.analyze_rows(mask.as_ref())?;
        if let Some(split) = self.check_analysis(&analysis.counters)? {
            return Ok(split);
        }
        let (c_offsets, global_merge, counters) = self.count_entries(&analysis)?;
        let nnz = counters.get_count(COUNTER_NNZ);
        // An entry that is pruned also has a flag and a rank.
        let is_scratch = self.product.is_streamed || options.selects();
        let scratch = u64::from(is_scratch) * nnz as u64 * (12 + size_of::<T>() as u64);
        let mut max_nnz = gpu.capacity::<T>() - 1;
        // The host does not know the longest row, so it bounds the whole batch.
        if options.pruning().top_k.is_some() && self.product.shape.1 > get_max_top_k_length(gpu) {
            max_nnz = max_nnz.min(get_max_top_k_length(gpu));
        }
        if let Some(split) =
            self.find_split(&[(nnz as u64, max_nnz as u64), (scratch, options.budget())])
        {
            return Ok(split);
        }

        let c = Panel::with_offsets(gpu, c_offsets, nnz)?;
        let mut builder = ProgramBuilder::new(gpu);
        let mut values_builder = ProgramBuilder::new(gpu);
        self.add_numeric_phase(
            &mut builder,
            &mut values_builder,
            &analysis,
            &counters,
            mask.as_ref(),
            &c,
        )?;
        if let Some(merge) = global_merge {
            merge.add_numeric_phase(&mut builder, &mut values_builder, &counters, &c)?;
        }
        let values_program = values_builder.finish()?;
        builder.append(&values_program, None);
        if !options.selects() {
            return builder.submit_now().map(|()| Attempt::Done(c, values_program));
        }
        let pruned = prune_panel(
            builder,
            &c,
            &options.pruning(),
            mask.as_ref(),
            excluded.as_ref(),
            self.product.shape.1,
        )?;
        Ok(Attempt::Done(pruned, values_program))
    }

    fn analyze_rows(&self, mask: Option<&DeviceMask>) -> Result<Analysis> {
        let gpu = self.gpu();
        let b = self.product.b;
        let bins = self.bins();
        let mut builder = ProgramBuilder::new(gpu);
        let row_count = self.rows.len();
        let max_nnz = row_count.saturating_mul(self.product.shape.1).min(gpu.capacity::<T>());
        let workspace = Workspace::new(&mut builder, row_count, max_nnz / bins.chunk_sizes()[2])?;
        let c_row_lengths = gpu.create_vector(row_count + 1)?;
        let arguments = arguments![
            ..describe_b_panel(0, &b.panels[0]),
            workspace = &workspace.words,
            first_row = self.rows.start,
            row_count = row_count,
            a_nnz = self.a.nnz(),
            a_offsets = &self.a.offsets,
            a_indices = &self.a.indices,
            a_values = &self.a.values,
            c_row_lengths = &c_row_lengths,
        ];

        let a_tiles = self.a.add_tile_rows(&mut builder)?;
        let shader = with_layout(Shader::new::<u32>(&kernels::SPGEMM_ANALYZE));
        for (first_row, panel) in with_first_rows(&b.panels) {
            let arguments =
                arguments![..a_tiles, ..arguments, ..describe_b_panel(first_row, panel),];
            builder.add(&shader, self.a.tile_count(), &arguments)?;
        }
        builder.add_for_each(
            &bins.build_classify_shader(),
            row_count + 1,
            &arguments![
                ..arguments,
                has_mask = mask.is_some(),
                mask_offsets = mask.map(|mask| &mask.offsets),
                // The other kernels have bindings for one panel of B.
                is_global_only = b.panels.len() > 1,
                uses_bitmap = self.product.options.strategy != Strategy::Merge,
                max_sort_products = bins.max_sort_products(),
                max_row_entries = gpu.tuning().spgemm_max_row_entries,
                max_row_work = gpu.tuning().spgemm_max_row_work,
            ],
        )?;
        let counters = workspace.submit_and_read(builder)?;
        Ok(Analysis { workspace, counters, c_row_lengths, arguments })
    }

    /// Refuses a result or a single row that is too large, and splits any other batch that is.
    fn check_analysis(&self, counters: &Counters) -> Result<Option<Attempt<T>>> {
        let gpu = self.gpu();
        let options = self.product.options;
        let bins = self.bins();
        if !options.selects() {
            check_size::<T>(self.product.shape, counters.get_total(TOTAL_MIN_NNZ))?;
        }
        let short_row_work = (0..BIN_BITMAP)
            .map(|bin| counters.get_count(bin) as u64 * bins.get_max_products(bin) as u64);
        let work = counters.get_total(TOTAL_WORK) + short_row_work.sum::<u64>();
        let global_scratch = global::compute_scratch::<T>(counters);
        let budget = options
            .budget()
            .saturating_sub(compute_row_scratch(self.rows.len()))
            .max(options.budget() / 2);
        let array_size = global::compute_max_array_size::<T>(counters);
        let limits = [
            (work, gpu.tuning().max_dispatch_work),
            (global_scratch, budget),
            (array_size, gpu.max_binding_size()),
        ];
        if let Some(split) = self.find_split(&limits) {
            return Ok(Some(split));
        }
        let row = self.first_row;
        if global_scratch > options.budget() {
            let allocation =
                format!("row {row} of the product, whose scratch the option memory_budget bounds,");
            return Err(Error::GpuLimit {
                allocation,
                required: global_scratch,
                limit: options.budget(),
            });
        }
        if array_size > gpu.max_binding_size() {
            let allocation = format!("one array for row {row} of the product");
            return Err(Error::GpuLimit {
                allocation,
                required: array_size,
                limit: gpu.max_binding_size(),
            });
        }
        Ok(None)
    }

    /// The symbolic phase. Returns the offsets of C.
    fn count_entries(
        &self,
        analysis: &Analysis,
    ) -> Result<(GpuVec<u32>, Option<GlobalMerge<'_, T>>, Counters)> {
        let Analysis { workspace, counters, c_row_lengths, arguments } = analysis;
        let mut builder = ProgramBuilder::new(self.gpu());
        let bins = self.bins();
        let output = arguments![..arguments, c_words = c_row_lengths, c_values = Argument::UNUSED];
        for bin in bins.list_row_bins() {
            self.add_row_bin(&mut builder, counters, bin, true, &output)?;
        }
        let global_merge = (counters.get_total(TOTAL_GLOBAL_PRODUCTS) > 0)
            .then(|| {
                GlobalMerge::add_symbolic_phase(
                    &mut builder,
                    self.product.b,
                    self.rows.len(),
                    counters,
                    arguments,
                )
            })
            .transpose()?;
        let c_offsets = add_offsets_scan(&mut builder, c_row_lengths)?;
        let [small, medium, large] = bins.chunk_sizes().map(|size| size as u32);
        builder.add_for_each(
            &with_layout(Shader::new::<u32>(&kernels::SPGEMM_LIST_CHUNKS)),
            self.rows.len() + 1,
            &arguments![
                ..arguments,
                c_offsets = &c_offsets,
                chunk_sizes = [small, medium, large, 0],
                max_task_count = workspace.max_task_count,
            ],
        )?;
        Ok((c_offsets, global_merge, workspace.submit_and_read(builder)?))
    }

    /// What only writes column indices goes to `builder`, and the rest to `values_builder`.
    fn add_numeric_phase(
        &self,
        builder: &mut ProgramBuilder,
        values_builder: &mut ProgramBuilder,
        analysis: &Analysis,
        counters: &Counters,
        mask: Option<&DeviceMask>,
        c: &Panel<T>,
    ) -> Result<()> {
        let bins = self.bins();
        let output = arguments![..analysis.arguments, c_words = &c.indices, c_values = &c.values];
        if let Some(mask) = mask.filter(|_| counters.get_count(BIN_MASKED) > 0) {
            let arguments = arguments![
                ..c.add_tile_rows(builder)?,
                ..analysis.arguments,
                mask_offsets = &mask.offsets,
                mask_indices = &mask.indices,
                c_indices = &c.indices,
            ];
            builder.add(
                &with_layout(Shader::new::<u32>(&kernels::SPGEMM_COPY_MASK)),
                c.tile_count(),
                &arguments,
            )?;
        }
        for size_class in (0..3).rev() {
            let task_count = counters.get_count(LIST_ACCUMULATE + size_class);
            let arguments = arguments![
                ..output,
                list_field = FIELD_CHUNK_LISTS + 2 * size_class,
                task_count = task_count
            ];
            values_builder.add(
                &bins.build_accumulate_shader(size_class, mask.is_some()),
                task_count,
                &arguments,
            )?;
        }
        for bin in bins.list_row_bins() {
            let builder = if bin >= BIN_BITMAP { &mut *builder } else { &mut *values_builder };
            self.add_row_bin(builder, counters, bin, false, &output)?;
        }
        Ok(())
    }

    fn add_row_bin(
        &self,
        builder: &mut ProgramBuilder,
        counters: &Counters,
        bin: usize,
        is_symbolic: bool,
        arguments: &Arguments,
    ) -> Result<()> {
        let task_count = counters.get_count(bin);
        if task_count == 0 {
            return Ok(());
        }
        let bin_shader = self.bins().build_row_shader(bin, is_symbolic);
        let arguments =
            arguments![..arguments, list_field = FIELD_ROW_LISTS + bin, task_count = task_count];
        builder.add(
            &bin_shader.shader,
            task_count.div_ceil(bin_shader.tasks_per_workgroup),
            &arguments,
        )
    }
}

pub(super) fn describe_b_panel<T: Scalar>(first_row: usize, b: &Panel<T>) -> Arguments {
    arguments![
        b_first_row = first_row,
        b_row_count = b.row_count(),
        b_offsets = &b.offsets,
        b_indices = &b.indices,
        b_values = &b.values,
    ]
}
