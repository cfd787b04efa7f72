//! Panels: consecutive rows of a matrix whose arrays each fit one storage binding.

use std::ops::Range;

use super::runtime::{Arguments, ENTRY_TILE_SIZE, ProgramBuilder, Shader, arguments, kernels};
use super::{Gpu, GpuVec};
use crate::error::Result;
use crate::scalar::Scalar;

#[derive(Debug)]
pub(super) struct Panel<T> {
    pub(super) offsets: GpuVec<u32>,
    pub(super) indices: GpuVec<u32>,
    pub(super) values: GpuVec<T>,
    /// False only if the host has seen the offsets.
    pub(super) may_have_empty_rows: bool,
}

/// The most rows of a panel. Kernels keep up to two words for each.
pub(super) fn get_max_rows(gpu: &Gpu) -> usize {
    gpu.capacity::<u32>() / 2
}

/// Partitions the rows between `offsets` into panels of at most `max_nnz` entries. There is one even
/// if there are no rows, and a longer row has one to itself.
pub(super) fn partition_rows(gpu: &Gpu, offsets: &[usize], max_nnz: usize) -> Vec<Range<usize>> {
    let row_count = offsets.len() - 1;
    let mut panels = Vec::new();
    let mut start = 0;
    loop {
        let ends = &offsets[start + 1..=row_count.min(start + get_max_rows(gpu))];
        let fitting_count = ends.partition_point(|&end| end - offsets[start] <= max_nnz);
        let end = row_count.min(start + fitting_count.max(1));
        panels.push(std::mem::replace(&mut start, end)..end);
        if end == row_count {
            return panels;
        }
    }
}

/// Splits `range` into `part_count` nearly equal parts, or into single indices if it has fewer.
pub(super) fn split_range(
    range: Range<usize>,
    part_count: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let part_count = part_count.min(range.len()).max(1);
    let get_bound = move |part: usize| {
        range.start + (range.len() as u64 * part as u64 / part_count as u64) as usize
    };
    (0..part_count).map(move |part| get_bound(part)..get_bound(part + 1))
}

pub(super) fn has_empty_segments(offsets: &[usize]) -> bool {
    offsets.array_windows().any(|[start, end]| start == end)
}

/// Each panel with its first row.
pub(super) fn with_first_rows<T: Scalar>(
    panels: &[Panel<T>],
) -> impl Iterator<Item = (usize, &Panel<T>)> {
    panels
        .iter()
        .scan(0, |next, panel| Some((std::mem::replace(next, *next + panel.row_count()), panel)))
}

impl<T: Scalar> Panel<T> {
    /// A panel whose arrays are yet to be written.
    pub(super) fn allocate(gpu: &Gpu, row_count: usize, nnz: usize) -> Result<Self> {
        Self::with_offsets(gpu, gpu.create_vector(row_count + 1)?, nnz)
    }

    /// A panel whose entries are yet to be written.
    pub(super) fn with_offsets(gpu: &Gpu, offsets: GpuVec<u32>, nnz: usize) -> Result<Self> {
        let indices = gpu.create_vector(nnz)?;
        let values = gpu.create_vector(nnz)?;
        Ok(Self { offsets, indices, values, may_have_empty_rows: true })
    }

    /// A panel of entries that are on the device, with `offsets` that may start above zero.
    pub(super) fn from_entries(
        gpu: &Gpu,
        offsets: &[usize],
        indices: GpuVec<u32>,
        values: GpuVec<T>,
    ) -> Result<Self> {
        let may_have_empty_rows = has_empty_segments(offsets);
        Ok(Self { offsets: gpu.upload_offsets(offsets)?, indices, values, may_have_empty_rows })
    }

    /// Another handle to the same memory.
    pub(super) fn share(&self) -> Self {
        Self {
            offsets: self.offsets.share(),
            indices: self.indices.share(),
            values: self.values.share(),
            ..*self
        }
    }

    pub(super) fn row_count(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(super) fn nnz(&self) -> usize {
        self.indices.len()
    }

    /// The workgroups of a kernel on `shaders/shared/entry_tile.wgsl`.
    pub(super) fn tile_count(&self) -> usize {
        self.nnz().div_ceil(ENTRY_TILE_SIZE)
    }

    pub(super) fn to_arguments(&self) -> Arguments {
        arguments![
            offsets = &self.offsets,
            indices = &self.indices,
            values = &self.values,
            row_count = self.row_count(),
            nnz = self.nnz(),
        ]
    }

    pub(super) fn to_output_arguments(&self) -> Arguments {
        arguments![
            output_offsets = &self.offsets,
            output_indices = &self.indices,
            output_values = &self.values,
        ]
    }

    /// Adds the dispatch that finds the rows of the tiles. Returns this panel's arguments with those.
    pub(super) fn add_tile_rows(&self, builder: &mut ProgramBuilder) -> Result<Arguments> {
        let tile_rows = builder.gpu.create_vector::<u32>(self.tile_count() + 1)?;
        let arguments = arguments![..self.to_arguments(), tile_rows = &tile_rows];
        if self.nnz() > 0 {
            let shader = Shader::new::<u32>(&kernels::TILE_ROWS).with_workgroup_size(64);
            builder.add_for_each(&shader, tile_rows.len(), &arguments)?;
        }
        Ok(arguments)
    }

    /// Joins `panels` into one, if that fits a binding.
    pub(super) fn try_concatenate(gpu: &Gpu, panels: Vec<Self>) -> Result<Vec<Self>> {
        let row_count: usize = panels.iter().map(Self::row_count).sum();
        let nnz: usize = panels.iter().map(Self::nnz).sum();
        if panels.len() == 1 || row_count > get_max_rows(gpu) || nnz > gpu.capacity::<T>() {
            return Ok(panels);
        }
        Ok(vec![Self::concatenate(gpu, &panels)?])
    }

    /// A copy of `panels` in one panel.
    pub(super) fn concatenate(gpu: &Gpu, panels: &[Self]) -> Result<Self> {
        let row_count = panels.iter().map(Self::row_count).sum();
        let output = Self::allocate(gpu, row_count, panels.iter().map(Self::nnz).sum())?;
        let mut builder = ProgramBuilder::new(gpu);
        let mut first_entry = 0;
        for (first_row, panel) in with_first_rows(panels) {
            builder.add_for_each(
                &Shader::new::<T>(&kernels::APPEND_PANEL),
                panel.nnz().max(panel.row_count() + 1),
                &arguments![
                    ..panel.to_arguments(),
                    ..output.to_output_arguments(),
                    first_row = first_row,
                    first_entry = first_entry,
                ],
            )?;
            first_entry += panel.nnz();
        }
        builder.submit_now()?;
        Ok(output)
    }
}
