//! Segmented sum in two dispatches, on CSR5's tiles of equal work.
//!
//! A bit at each segment end replaces the offsets. The first dispatch stores the sums that lie
//! within a tile, and the second completes those that cross a tile's edge, in a fixed order.

use super::scan::add_offsets_scan;
use crate::error::Result;
use crate::gpu::GpuVec;
use crate::gpu::runtime::{
    Argument, Arguments, Kernel, ProgramBuilder, Shader, Tuning, WARP_SIZE, arguments, kernels,
};
use crate::matrix::csr5::TILE;
use crate::scalar::{Element, Scalar};

/// The arguments of `shaders/shared/output.wgsl` for `output[first_output..] = sum`.
pub(in crate::gpu) fn describe_output<T: Element>(
    output: &GpuVec<T>,
    first_output: usize,
) -> Arguments {
    arguments![
        output = output,
        first_output = first_output,
        alpha = Argument::from_value(T::ZERO),
        beta = Argument::from_value(T::ZERO),
        uses_alpha = false,
        uses_beta = false,
        reads_output = false,
    ]
}

/// As [`describe_output`], for `alpha·sum + beta·output`.
pub(in crate::gpu) fn describe_scaled_output<T: Scalar>(
    output: &GpuVec<T>,
    first_output: usize,
    alpha: T,
    beta: T,
) -> Arguments {
    arguments![
        output = output,
        first_output = first_output,
        alpha = Argument::from_value(alpha),
        beta = Argument::from_value(beta),
        uses_alpha = alpha != T::ONE,
        uses_beta = beta != T::ONE,
        reads_output = beta != T::ZERO,
    ]
}

/// Adds a dispatch that sets a bit at the start of each non-empty segment, and returns the bits.
pub(in crate::gpu) fn add_head_flags(
    builder: &mut ProgramBuilder,
    offsets: &GpuVec<u32>,
    term_count: usize,
) -> Result<GpuVec<u32>> {
    add_flags(builder, offsets, term_count, false, None)
}

fn add_flags(
    builder: &mut ProgramBuilder,
    offsets: &GpuVec<u32>,
    term_count: usize,
    marks_ends: bool,
    is_nonempty: Option<&GpuVec<u32>>,
) -> Result<GpuVec<u32>> {
    let flags = builder.create_filled(term_count.next_multiple_of(TILE) / 32, 0)?;
    let arguments = arguments![
        segment_count = offsets.len() - 1,
        marks_ends = marks_ends,
        writes_is_nonempty = is_nonempty.is_some(),
        offsets = offsets,
        flags = &flags,
        is_nonempty = is_nonempty,
    ];
    builder.add_for_each(
        &Shader::new::<u32>(&kernels::MARK_SEGMENTS),
        offsets.len() - 1,
        &arguments,
    )?;
    Ok(flags)
}

/// `kernel` is one of the `SEGSUM_*` kernels that load terms.
pub(in crate::gpu) fn build_tile_shader<T: Element>(
    tuning: &Tuning,
    kernel: &'static Kernel,
    is_tiled: bool,
) -> Shader {
    let workgroup_size = tuning.segsum_workgroup_size * 8 / size_of::<T>().max(8);
    Shader::new::<T>(kernel)
        .with_workgroup_size(workgroup_size.max(WARP_SIZE))
        .with_flag("IS_TILED", is_tiled)
}

/// The segments that `shaders/segsum/finish.wgsl` completes, with the scratch for their partial sums.
#[derive(Debug)]
pub(in crate::gpu) struct SplitSegments<T> {
    /// Three words for each: `SplitSegment` of `shaders/segsum/record.wgsl`.
    pub(in crate::gpu) records: GpuVec<u32>,
    pub(in crate::gpu) partials: GpuVec<T>,
    pub(in crate::gpu) output_map: Option<GpuVec<u32>>,
    /// The number of segments if some may be empty, else 0.
    pub(in crate::gpu) listed_segment_count: usize,
}

impl<T: Element> SplitSegments<T> {
    fn count(&self) -> usize {
        self.records.len() / 3
    }

    fn to_arguments(&self) -> Arguments {
        arguments![
            split_segments = &self.records,
            split_segment_count = self.count(),
            partials = &self.partials,
            output_map = self.output_map.as_ref(),
            uses_output_map = self.output_map.is_some(),
            listed_segment_count = self.listed_segment_count,
            term_count = 0,
        ]
    }

    pub(in crate::gpu) fn add_finish(
        &self,
        builder: &mut ProgramBuilder,
        output: &Arguments,
    ) -> Result<()> {
        match self.count().max(self.listed_segment_count) {
            0 => Ok(()),
            thread_count => builder.add_for_each(
                &Shader::new::<T>(&kernels::SEGSUM_FINISH),
                thread_count,
                &arguments![..self.to_arguments(), ..output,],
            ),
        }
    }
}

/// Segments that have been analysed, for any number of sums.
#[derive(Debug)]
pub(in crate::gpu) struct SegmentedSumPlan<T> {
    term_count: usize,
    end_flags: GpuVec<u32>,
    /// One for each tile.
    split_segments: SplitSegments<T>,
}

impl<T: Element> SegmentedSumPlan<T> {
    /// Adds the analysis of the segments between `offsets`, which end at `term_count`.
    pub(in crate::gpu) fn add_analysis(
        builder: &mut ProgramBuilder,
        offsets: &GpuVec<u32>,
        term_count: usize,
        may_have_empty_segments: bool,
    ) -> Result<Self> {
        let gpu = builder.gpu.clone();
        let segment_count = offsets.len() - 1;
        let tile_count = term_count.div_ceil(TILE);
        let create_per_segment =
            || may_have_empty_segments.then(|| gpu.create_vector::<u32>(offsets.len())).transpose();
        let is_nonempty = create_per_segment()?;
        let end_flags = add_flags(builder, offsets, term_count, true, is_nonempty.as_ref())?;
        let ranks = is_nonempty.map(|flags| add_offsets_scan(builder, &flags)).transpose()?;
        let split_segments = SplitSegments {
            records: gpu.create_vector(3 * tile_count)?,
            partials: gpu.create_vector(2 * tile_count)?,
            output_map: create_per_segment()?,
            listed_segment_count: if may_have_empty_segments { segment_count } else { 0 },
        };
        builder.add_for_each(
            &Shader::new::<u32>(&kernels::DESCRIBE_TILES),
            tile_count.max(split_segments.listed_segment_count),
            &arguments![
                ..split_segments.to_arguments(),
                segment_count = segment_count,
                tile_count = tile_count,
                has_empty_segments = may_have_empty_segments,
                offsets = offsets,
                ranks = ranks.as_ref(),
            ],
        )?;
        Ok(Self { term_count, end_flags, split_segments })
    }

    /// Sends the sum of segment `s` to `output_map[s]`. No segment may be empty.
    pub(in crate::gpu) fn with_output_map(mut self, output_map: GpuVec<u32>) -> Self {
        self.split_segments.output_map = Some(output_map);
        self
    }

    /// Adds the sums of `terms`, which are the arguments of `kernel`'s file `terms_*.wgsl`. With
    /// `is_tiled` they are stored in CSR5's order.
    pub(in crate::gpu) fn add_sums(
        &self,
        builder: &mut ProgramBuilder,
        kernel: &'static Kernel,
        is_tiled: bool,
        terms: &Arguments,
        output: &Arguments,
    ) -> Result<()> {
        let arguments = arguments![
            ..terms,
            ..output,
            ..self.split_segments.to_arguments(),
            term_count = self.term_count,
            end_flags = &self.end_flags,
        ];
        let shader = build_tile_shader::<T>(builder.gpu.tuning(), kernel, is_tiled);
        builder.add_for_each(&shader, self.split_segments.count() * WARP_SIZE, &arguments)?;
        self.split_segments.add_finish(builder, output)
    }
}
