//! Masks, thresholds and top-k on a batch of the product: flag the entries, scan, and compact.

use std::ops::Range;

use crate::backend::Pruning;
use crate::error::{Error, Result};
use crate::gpu::panel::Panel;
use crate::gpu::primitives::scan::add_offsets_scan;
use crate::gpu::runtime::{
    Arguments, Kernel, ProgramBuilder, Shader, WARP_SIZE, WORKGROUP_SIZE, arguments, kernels,
};
use crate::gpu::{Gpu, GpuVec};
use crate::matrix::PatternView;
use crate::scalar::Scalar;

/// Rows of at least this mean length are selected by a full workgroup, and shorter ones by a warp.
const MIN_LONG_ROW: usize = 128;
/// The most passes of `top_k.wgsl` over a row, with digits of 8 bits.
const MAX_SELECTION_PASSES: usize = 13;

/// The rows of a mask that one batch needs.
pub(super) struct DeviceMask {
    pub(super) offsets: GpuVec<u32>,
    pub(super) indices: GpuVec<u32>,
}

impl DeviceMask {
    pub(super) fn upload(gpu: &Gpu, pattern: PatternView<'_>, rows: &Range<usize>) -> Result<Self> {
        let offsets = &pattern.offsets[rows.start..=rows.end];
        let indices = gpu.upload_vector(&pattern.indices[offsets[0]..offsets[rows.len()]])?;
        Ok(Self { offsets: gpu.upload_offsets(offsets)?, indices })
    }
}

pub(in crate::gpu) fn build_key_shader<T: Scalar>(kernel: &'static Kernel) -> Shader {
    Shader::new::<u32>(kernel).with_constant("WORDS_PER_RANK", size_of::<T::Real>() / 4)
}

pub(in crate::gpu) fn build_top_k_shader<T: Scalar>(has_long_rows: bool) -> Shader {
    let (workgroup_size, digit_bits) =
        if has_long_rows { (WORKGROUP_SIZE, 8) } else { (WARP_SIZE, 4) };
    build_key_shader::<T>(&kernels::PRUNE_TOP_K)
        .with_workgroup_size(workgroup_size)
        .with_constant("DIGIT_BITS", digit_bits)
}

/// The key of `shaders/spgemm/prune/key.wgsl` for the least `T::Real` that reaches `threshold`.
fn encode_key<T: Scalar>(threshold: f64) -> u64 {
    let bits = if size_of::<T::Real>() == 4 {
        let rounded = threshold as f32;
        let min_kept = if f64::from(rounded) < threshold { rounded.next_up() } else { rounded };
        u64::from(min_kept.to_bits()) << 32
    } else {
        threshold.to_bits()
    };
    let sign = 1 << 63;
    if bits > sign { !bits } else { bits | sign }
}

/// Submits `builder`, which computes `c`, and returns the entries of `c` that are kept.
pub(super) fn prune_panel<T: Scalar>(
    mut builder: ProgramBuilder,
    c: &Panel<T>,
    pruning: &Pruning<'_>,
    mask: Option<&DeviceMask>,
    excluded: Option<&DeviceMask>,
    column_count: usize,
) -> Result<Panel<T>> {
    let gpu = builder.gpu.clone();
    if c.nnz() == 0 || pruning.top_k == Some(0) {
        return Panel::with_offsets(&gpu, gpu.create_zeros(c.row_count() + 1)?, 0);
    }
    let is_kept = gpu.create_vector::<u32>(c.nnz() + 1)?;
    let threshold = pruning.round_threshold::<T>().map_or(0, encode_key::<T>);
    let mut arguments = arguments![
        ..c.add_tile_rows(&mut builder)?,
        is_kept = &is_kept,
        rank_words = &c.values,
        is_signed = pruning.signed,
        threshold_high = (threshold >> 32) as usize,
        threshold_low = threshold as u32 as usize,
    ];
    if T::TYPE.is_complex() {
        let ranks = gpu.create_vector::<T::Real>(c.nnz())?;
        arguments = arguments![..arguments, ranks = &ranks, rank_words = &ranks];
        builder.add_for_each(
            &Shader::new::<T>(&kernels::PRUNE_COMPLEX_RANKS),
            c.nnz(),
            &arguments,
        )?;
    }

    let mut add_flags = |mask: Option<&DeviceMask>, is_complement: bool, has_flags: bool| {
        let arguments = arguments![
            ..arguments,
            has_mask = mask.is_some(),
            mask_offsets = mask.map(|mask| &mask.offsets),
            mask_indices = mask.map(|mask| &mask.indices),
            is_complement = is_complement,
            has_flags = has_flags,
        ];
        builder.add(&build_key_shader::<T>(&kernels::PRUNE_FLAG), c.tile_count(), &arguments)
    };
    add_flags(mask.or(excluded), mask.is_none(), false)?;
    if mask.is_some() && excluded.is_some() {
        add_flags(excluded, true, true)?;
    }
    let max_row_length = column_count.min(c.nnz());
    if let Some(k) = pruning.top_k.filter(|&k| k < max_row_length) {
        add_top_k(&mut builder, c, max_row_length, &arguments![..arguments, k = k])?;
    }

    let entry_ranks = add_offsets_scan(&mut builder, &is_kept)?;
    let kept_count = builder.submit_and_read(&entry_ranks, c.nnz()..c.nnz() + 1)?[0] as usize;
    let output = Panel::allocate(&gpu, c.row_count(), kept_count)?;
    let mut builder = ProgramBuilder::new(&gpu);
    builder.add_for_each(
        &Shader::new::<T>(&kernels::PRUNE_COMPACT),
        c.nnz().max(c.row_count() + 1),
        &arguments![..c.to_arguments(), ..output.to_output_arguments(), entry_ranks = &entry_ranks],
    )?;
    builder.submit_now()?;
    Ok(output)
}

/// The most entries of a row from which one workgroup can select.
pub(super) fn get_max_top_k_length(gpu: &Gpu) -> usize {
    gpu.tuning().max_thread_iterations / MAX_SELECTION_PASSES * WORKGROUP_SIZE
}

fn add_top_k<T: Scalar>(
    builder: &mut ProgramBuilder,
    c: &Panel<T>,
    max_row_length: usize,
    arguments: &Arguments,
) -> Result<()> {
    let limit = get_max_top_k_length(&builder.gpu);
    if max_row_length > limit {
        let [required, limit] = [max_row_length, limit].map(|len| (len * size_of::<T>()) as u64);
        return Err(Error::GpuLimit {
            allocation: "top-k in one row of the product".into(),
            required,
            limit,
        });
    }
    // A warp has an eighth of the threads, and takes twice the passes.
    let has_long_rows = c.nnz() >= MIN_LONG_ROW * c.row_count() || max_row_length > limit / 16;
    builder.add(&build_top_k_shader::<T>(has_long_rows), c.row_count(), arguments)
}
