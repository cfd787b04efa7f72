//! Transposition. Where the matrix and its transpose are one panel each, nothing is read back.

pub(super) mod counting;

use std::ops::Range;

use super::panel::{Panel, get_max_rows, split_range, with_first_rows};
use super::primitives::segmerge::DeviceRuns;
use super::runtime::{ProgramBuilder, Shader, arguments, kernels};
use super::{GpuCsr, GpuProgram};
use crate::backend::Strategy;
use crate::error::Result;
use crate::scalar::Scalar;

impl<T: Scalar> GpuCsr<T> {
    /// The transpose, on the same device. Complex values are not conjugated.
    ///
    /// # Errors
    /// If the device cannot hold it, or one column is larger than a binding.
    pub fn transpose(&self) -> Result<Self> {
        self.transpose_with(Strategy::Auto)
    }

    /// [`transpose`](Self::transpose) by a given strategy. One that does not fit a single binding
    /// is always transposed by [`Strategy::Auto`].
    ///
    /// # Errors
    /// As `transpose`.
    pub fn transpose_with(&self, strategy: Strategy) -> Result<Self> {
        let gpu = &self.gpu;
        let column_ranges = self.partition_columns()?;
        let mut panels = Vec::new();
        let is_single_panel = self.panels.len() == 1 && column_ranges.len() == 1;
        for (columns, nnz) in column_ranges {
            let output = Panel::allocate(gpu, columns.len(), nnz)?;
            let mut builder = ProgramBuilder::new(gpu);
            let may_be_symmetric = self.shape().0 == self.cols
                && nnz > self.cols.max(gpu.tuning().transpose_min_symmetric_nnz);
            match strategy {
                Strategy::Merge if is_single_panel => self.add_merge(&mut builder, &output)?,
                _ if is_single_panel && may_be_symmetric => {
                    self.add_symmetric_first(&mut builder, &output)?
                }
                _ => counting::add_transposition(&mut builder, self, columns, &output)?,
            }
            // Later set-up needs the pattern at once, and a capture must still see new values.
            let program = builder.finish()?;
            program.submit_now()?;
            program.append_to_capture();
            panels.push(output);
        }
        Ok(Self { gpu: gpu.clone(), cols: self.shape().0, panels })
    }

    /// The transpose, and a program that fills it again with the values that this matrix holds
    /// when it runs.
    ///
    /// # Errors
    /// As [`transpose`](Self::transpose).
    pub fn prepare_transpose(&self) -> Result<(Self, GpuProgram)> {
        let transpose = self.transpose()?;
        let mut setup = ProgramBuilder::new(&self.gpu);
        let mut builder = ProgramBuilder::new(&self.gpu);
        for (first_row, target) in with_first_rows(&transpose.panels) {
            let target_arguments = target.add_tile_rows(&mut setup)?;
            for (source_first_row, source) in with_first_rows(&self.panels) {
                let arguments = arguments![
                    ..target_arguments,
                    first_row = first_row,
                    source_first_row = source_first_row,
                    source_row_count = source.row_count(),
                    source_offsets = &source.offsets,
                    source_indices = &source.indices,
                    source_values = &source.values,
                ];
                builder.add(
                    &Shader::new::<T>(&kernels::TRANSPOSE_REFILL),
                    target.tile_count(),
                    &arguments,
                )?;
            }
        }
        setup.submit_now()?;
        Ok((transpose, builder.finish()?))
    }

    /// The columns of each panel of the transpose, with their number of entries.
    fn partition_columns(&self) -> Result<Vec<(Range<usize>, usize)>> {
        let capacity = self.gpu.capacity::<T>();
        let mut pending: Vec<_> =
            split_range(0..self.cols, self.cols.div_ceil(get_max_rows(&self.gpu))).rev().collect();
        let mut ranges = Vec::new();
        while let Some(columns) = pending.pop() {
            let nnz =
                if columns.len() == self.cols { self.nnz() } else { self.count_entries(&columns)? };
            if nnz <= capacity || columns.len() == 1 {
                ranges.push((columns, nnz));
            } else {
                pending.extend(split_range(columns, nnz.div_ceil(capacity)).rev());
            }
        }
        Ok(ranges)
    }

    fn count_entries(&self, columns: &Range<usize>) -> Result<usize> {
        let mut builder = ProgramBuilder::new(&self.gpu);
        let panel_counts = builder.create_filled::<u32>(self.panels.len(), 0)?;
        for (panel_index, panel) in self.panels.iter().enumerate() {
            let arguments = arguments![
                ..panel.to_arguments(),
                first_column = columns.start,
                column_count = columns.len(),
                panel_index = panel_index,
                panel_counts = &panel_counts,
            ];
            builder.add_for_each(
                &Shader::new::<u32>(&kernels::TRANSPOSE_COUNT),
                panel.nnz(),
                &arguments,
            )?;
        }
        let counts = builder.submit_and_read(&panel_counts, 0..panel_counts.len())?;
        Ok(counts.into_iter().map(|count| count as usize).sum())
    }

    /// A symmetric pattern needs only a search for each entry. The counting sort follows behind a
    /// gate, which the first missing entry opens.
    fn add_symmetric_first(&self, builder: &mut ProgramBuilder, output: &Panel<T>) -> Result<()> {
        let a = &self.panels[0];
        let is_symmetric = builder.create_filled::<u32>(1, 1)?;
        let arguments = arguments![
            ..a.add_tile_rows(builder)?,
            ..output.to_output_arguments(),
            is_symmetric = &is_symmetric,
        ];
        builder.add(
            &Shader::new::<T>(&kernels::TRANSPOSE_SYMMETRIC),
            a.tile_count(),
            &arguments,
        )?;
        let mut general = ProgramBuilder::new(&self.gpu);
        counting::add_transposition(&mut general, self, 0..self.cols, output)?;
        builder.append(&general.finish()?, Some(&self.gpu.create_gate(&is_symmetric)?));
        Ok(())
    }

    /// The rows are runs sorted by column, and their stable merge lists the entries column by
    /// column. O(entries · log rows).
    fn add_merge(&self, builder: &mut ProgramBuilder, output: &Panel<T>) -> Result<()> {
        let a = &self.panels[0];
        let runs = DeviceRuns {
            segment_offsets: &self.gpu.upload_offsets(&[0, a.row_count()])?,
            run_offsets: &a.offsets,
            max_run_count: a.row_count(),
        };
        let merged_columns = self.gpu.create_vector(a.nnz())?;
        let order = runs.add_merge(builder, &a.indices, &merged_columns)?;
        builder.add_for_each(
            &Shader::new::<T>(&kernels::TRANSPOSE_FROM_MERGED),
            a.nnz().max(self.cols + 1),
            &arguments![
                ..a.to_arguments(),
                ..output.to_output_arguments(),
                column_count = self.cols,
                merged_columns = &merged_columns,
                order = &order,
            ],
        )
    }
}
