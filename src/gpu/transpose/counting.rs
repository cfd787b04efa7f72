//! Transposition by counting sort: a histogram of the columns, a scan, a scatter, and a sort of
//! each column by row.
//!
//! A short column is sorted in workgroup memory. Only the runs of long columns are merged, and the
//! device lists those, so the merge rounds of a matrix without any do nothing.

use std::ops::Range;

use crate::backend::Scan;
use crate::error::Result;
use crate::gpu::panel::{Panel, with_first_rows};
use crate::gpu::primitives::scan::add_scan;
use crate::gpu::runtime::{Arguments, ProgramBuilder, Shader, Tuning, arguments, kernels};
use crate::gpu::{Gpu, GpuCsr};
use crate::scalar::Scalar;

/// A merge round has few workgroups, which loop over the listed runs, so that an idle one is cheap.
const MIN_MERGE_WORKGROUPS: usize = 1024;
const MAX_RUNS_PER_WORKGROUP: usize = 128;

pub(in crate::gpu) fn build_sort_shader<T: Scalar>(tuning: &Tuning) -> Shader {
    Shader::new::<T>(&kernels::TRANSPOSE_SORT)
        .with_constant("RUN_LENGTH", tuning.transpose_run_length)
}

pub(in crate::gpu) fn build_merge_shader<T: Scalar>(
    tuning: &Tuning,
    writes_output: bool,
) -> Shader {
    Shader::new::<T>(&kernels::TRANSPOSE_MERGE)
        .with_workgroup_size(tuning.transpose_run_length)
        .with_constant("MERGE_WAYS", tuning.transpose_merge_ways)
        .with_flag("WRITES_OUTPUT", writes_output)
}

/// Adds the transposition of `columns` of `a` into `output`, which has as many entries as they do.
pub(super) fn add_transposition<T: Scalar>(
    builder: &mut ProgramBuilder,
    a: &GpuCsr<T>,
    columns: Range<usize>,
    output: &Panel<T>,
) -> Result<()> {
    let column_lengths = builder.create_filled::<u32>(columns.len() + 1, 0)?;
    let mut sources = Vec::new();
    for (first_row, panel) in with_first_rows(&a.panels) {
        let arguments = arguments![
            ..panel.add_tile_rows(builder)?,
            first_row = first_row,
            first_column = columns.start,
            column_count = columns.len(),
            column_lengths = &column_lengths,
            ranks = &a.gpu.create_vector::<u32>(panel.nnz())?,
        ];
        builder.add(
            &Shader::new::<u32>(&kernels::TRANSPOSE_HISTOGRAM),
            panel.tile_count(),
            &arguments,
        )?;
        sources.push((panel.tile_count(), arguments));
    }
    add_scan(builder, Scan::Exclusive, &column_lengths, None, &output.offsets)?;

    let entries = create_entry_scratch::<T>(&a.gpu, output.nnz())?;
    let output_arguments =
        arguments![..entries, ..output.add_tile_rows(builder)?, ..output.to_output_arguments(),];
    for (tile_count, source) in sources {
        let arguments = arguments![..source, ..entries, column_offsets = &output.offsets];
        builder.add(&Shader::new::<T>(&kernels::TRANSPOSE_SCATTER), tile_count, &arguments)?;
    }
    add_column_sort(builder, output, &output_arguments, a.shape().0.min(output.nnz()))
}

/// The arguments of `shaders/transpose/entry.wgsl`.
fn create_entry_scratch<T: Scalar>(gpu: &Gpu, nnz: usize) -> Result<Arguments> {
    if 2 * nnz > gpu.capacity::<T>() {
        return Ok(arguments![
            entry_values = &gpu.create_vector::<T>(nnz)?,
            entry_rows = &gpu.create_vector::<u32>(nnz)?,
            value_stride = 1,
            row_stride = 1,
            row_offset = 0,
        ]);
    }
    let entries = gpu.create_vector::<T>(2 * nnz)?;
    let words_per_value = size_of::<T>() / 4;
    Ok(arguments![
        entry_values = &entries,
        entry_rows = &entries,
        value_stride = 2,
        row_stride = 2 * words_per_value,
        row_offset = words_per_value,
    ])
}

fn add_column_sort<T: Scalar>(
    builder: &mut ProgramBuilder,
    output: &Panel<T>,
    arguments: &Arguments,
    max_column_length: usize,
) -> Result<()> {
    let gpu = builder.gpu.clone();
    let tuning = gpu.tuning();
    // A long column has fewer than two runs for each `transpose_run_length` entries.
    let max_run_count = 2 * output.nnz() / tuning.transpose_run_length;
    let arguments = arguments![
        ..arguments,
        listed_run_count = &builder.create_filled::<u32>(1, 0)?,
        listed_runs = &gpu.create_vector::<u32>(4 * max_run_count)?,
    ];
    builder.add(&build_sort_shader::<T>(tuning), output.tile_count(), &arguments)?;

    let workgroup_count =
        max_run_count.min(MIN_MERGE_WORKGROUPS.max(max_run_count.div_ceil(MAX_RUNS_PER_WORKGROUP)));
    let mut sorted_length = tuning.transpose_run_length;
    while sorted_length < max_column_length {
        let pair_sorted_length = sorted_length;
        for writes_output in [false, true] {
            let merged_length =
                sorted_length.saturating_mul(tuning.transpose_merge_ways).min(max_column_length);
            let arguments = arguments![
                ..arguments,
                sorted_length = sorted_length,
                pair_sorted_length = pair_sorted_length,
                merged_length = merged_length,
            ];
            builder.add(
                &build_merge_shader::<T>(tuning, writes_output),
                workgroup_count,
                &arguments,
            )?;
            sorted_length = merged_length;
        }
    }
    Ok(())
}
