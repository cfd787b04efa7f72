//! SpGEMM through global memory: expand, segmented merge, segmented sum.
//!
//! It divides the work evenly however long a row is, so it takes the rows that are too long or too
//! wide for one workgroup, the long rows of `Strategy::Merge`, and all rows if B has several panels.
//! A segment is a row of the batch, and those of the other bins are empty.

use super::batch::describe_b_panel;
use super::workspace::{
    COUNTER_GLOBAL_NNZ, COUNTER_MAX_GLOBAL_RUNS, Counters, TOTAL_GLOBAL_PRODUCTS,
    TOTAL_GLOBAL_RUNS, with_layout,
};
use crate::error::Result;
use crate::gpu::GpuCsr;
use crate::gpu::panel::{Panel, with_first_rows};
use crate::gpu::primitives::scan::add_offsets_scan;
use crate::gpu::primitives::segmerge::DeviceRuns;
use crate::gpu::primitives::segsum::{SegmentedSumPlan, describe_output};
use crate::gpu::runtime::{Arguments, ProgramBuilder, Shader, arguments, kernels};
use crate::scalar::{Element, Scalar};

/// The bytes of scratch. A product has nine words and its value, and a run four words.
pub(super) fn compute_scratch<T>(counters: &Counters) -> u64 {
    counters.get_total(TOTAL_GLOBAL_PRODUCTS) * (36 + size_of::<T>() as u64)
        + counters.get_total(TOTAL_GLOBAL_RUNS) * 16
}

/// The bytes of the largest array of that scratch.
pub(super) fn compute_max_array_size<T>(counters: &Counters) -> u64 {
    let product_size = (counters.get_total(TOTAL_GLOBAL_PRODUCTS) + 1) * size_of::<T>() as u64;
    product_size.max((counters.get_total(TOTAL_GLOBAL_RUNS) + 1) * 4)
}

pub(in crate::gpu) fn build_expand_shader<T: Element>(is_symbolic: bool) -> Shader {
    Shader::new::<T>(&kernels::SPGEMM_EXPAND).with_flag("IS_SYMBOLIC", is_symbolic)
}

/// The merged products, between the two phases.
pub(super) struct GlobalMerge<'a, T> {
    b: &'a GpuCsr<T>,
    product_count: usize,
    arguments: Arguments,
}

impl<'a, T: Scalar> GlobalMerge<'a, T> {
    /// Merges the columns of the products, and writes the lengths of the rows.
    pub(super) fn add_symbolic_phase(
        builder: &mut ProgramBuilder,
        b: &'a GpuCsr<T>,
        row_count: usize,
        counters: &Counters,
        batch: &Arguments,
    ) -> Result<Self> {
        let create_words = |len: usize| b.gpu.create_vector::<u32>(len);
        let build_shader = |kernel| with_layout(Shader::new::<u32>(kernel));
        let product_count = counters.get_total(TOTAL_GLOBAL_PRODUCTS) as usize;
        let run_count = counters.get_total(TOTAL_GLOBAL_RUNS) as usize;

        let run_counts = create_words(row_count + 1)?;
        let arguments = arguments![..batch, run_counts = &run_counts];
        builder.add_for_each(&build_shader(&kernels::SPGEMM_COUNT_RUNS), row_count, &arguments)?;
        let segment_offsets = add_offsets_scan(builder, &run_counts)?;

        let run_lengths = create_words(run_count + 1)?;
        let arguments = arguments![
            ..batch,
            run_count = run_count,
            product_count = product_count,
            segment_offsets = &segment_offsets,
            run_entries = &create_words(run_count)?,
        ];
        for (first_row, panel) in with_first_rows(&b.panels) {
            let arguments = arguments![
                ..arguments,
                ..describe_b_panel(first_row, panel),
                run_lengths = &run_lengths
            ];
            builder.add_for_each(
                &build_shader(&kernels::SPGEMM_LIST_RUNS),
                run_count,
                &arguments,
            )?;
        }
        let run_offsets = add_offsets_scan(builder, &run_lengths)?;

        let columns = create_words(product_count)?;
        let merged_columns = create_words(product_count)?;
        let arguments =
            arguments![..arguments, run_offsets = &run_offsets, merged_columns = &merged_columns];
        for (first_row, panel) in with_first_rows(&b.panels) {
            let arguments = arguments![
                ..arguments,
                ..describe_b_panel(first_row, panel),
                b_values = &panel.indices,
                products = &columns
            ];
            builder.add_for_each(&build_expand_shader::<u32>(true), product_count, &arguments)?;
        }
        let runs = DeviceRuns {
            segment_offsets: &segment_offsets,
            run_offsets: &run_offsets,
            max_run_count: counters.get_count(COUNTER_MAX_GLOBAL_RUNS),
        };
        let order = runs.add_merge(builder, &columns, &merged_columns)?;

        let is_head = create_words(product_count + 1)?;
        builder.add_for_each(
            &build_shader(&kernels::SPGEMM_FLAG_HEADS),
            product_count,
            &arguments![..arguments, is_head = &is_head],
        )?;
        let arguments = arguments![
            ..arguments,
            order = &order,
            entry_ranks = &add_offsets_scan(builder, &is_head)?
        ];
        builder.add_for_each(
            &build_shader(&kernels::SPGEMM_MEASURE_ROWS),
            row_count,
            &arguments,
        )?;
        Ok(Self { b, product_count, arguments })
    }

    /// What writes the column indices goes to `builder`, and the rest to `values_builder`.
    pub(super) fn add_numeric_phase(
        &self,
        builder: &mut ProgramBuilder,
        values_builder: &mut ProgramBuilder,
        counters: &Counters,
        c: &Panel<T>,
    ) -> Result<()> {
        let gpu = &self.b.gpu;
        let entry_count = counters.get_count(COUNTER_GLOBAL_NNZ);
        let entry_offsets = gpu.create_vector(entry_count + 1)?;
        let output_map = gpu.create_vector(entry_count)?;
        builder.add_for_each(
            &Shader::new::<u32>(&kernels::SPGEMM_COMPACT),
            self.product_count + 1,
            &arguments![
                ..self.arguments,
                c_offsets = &c.offsets,
                c_indices = &c.indices,
                entry_offsets = &entry_offsets,
                output_map = &output_map,
            ],
        )?;
        let sums = SegmentedSumPlan::<T>::add_analysis(
            builder,
            &entry_offsets,
            self.product_count,
            false,
        )?;

        let products = gpu.create_vector::<T>(self.product_count)?;
        for (first_row, panel) in with_first_rows(&self.b.panels) {
            let arguments = arguments![
                ..self.arguments,
                ..describe_b_panel(first_row, panel),
                products = &products
            ];
            values_builder.add_for_each(
                &build_expand_shader::<T>(false),
                self.product_count,
                &arguments,
            )?;
        }
        let terms = arguments![..self.arguments, values = &products];
        sums.with_output_map(output_map).add_sums(
            values_builder,
            &kernels::SEGSUM_PERMUTED,
            false,
            &terms,
            &describe_output(&c.values, 0),
        )
    }
}
