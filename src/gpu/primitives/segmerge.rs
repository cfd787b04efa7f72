//! Segmented merge (Ji et al., 2021).
//!
//! One dispatch finishes all the small segments in workgroup memory. A large one with q runs takes
//! ⌈log₂ q⌉ rounds through global memory, in which every thread makes the same number of outputs.
//! Values do not take part: each key carries its first position, and they are gathered at the end.

use crate::error::Result;
use crate::gpu::GpuVec;
use crate::gpu::runtime::{Arguments, Kernel, ProgramBuilder, Shader, Tuning, arguments, kernels};

/// A [`Runs`](crate::Runs) on the device.
pub(in crate::gpu) struct DeviceRuns<'a> {
    pub(in crate::gpu) segment_offsets: &'a GpuVec<u32>,
    pub(in crate::gpu) run_offsets: &'a GpuVec<u32>,
    /// At least the number of runs of any segment that is too long for workgroup memory, or 0 if
    /// there is no such segment.
    pub(in crate::gpu) max_run_count: usize,
}

pub(in crate::gpu) fn build_shader(tuning: &Tuning, kernel: &'static Kernel) -> Shader {
    Shader::new::<u32>(kernel)
        .with_constant("MAX_SMALL_SEGMENT", tuning.merge_max_small_segment)
        .with_constant("ITEMS_PER_THREAD", tuning.merge_items_per_thread)
}

impl DeviceRuns<'_> {
    fn to_arguments(&self, keys: &GpuVec<u32>) -> Arguments {
        arguments![
            key_count = keys.len(),
            run_count = self.run_offsets.len() - 1,
            segment_count = self.segment_offsets.len() - 1,
            remaining_rounds = 0,
            segment_offsets = self.segment_offsets,
            run_offsets = self.run_offsets,
            keys = keys,
        ]
    }

    /// Adds a dispatch that makes the next read-back fail if a run of `keys` is not sorted.
    pub(in crate::gpu) fn add_check(
        &self,
        builder: &mut ProgramBuilder,
        keys: &GpuVec<u32>,
    ) -> Result<()> {
        let status = builder.gpu.get_status_region()?;
        let arguments = arguments![..self.to_arguments(keys), status = Some(&status)];
        builder.add_for_each(&Shader::new::<u32>(&kernels::SEGMERGE_CHECK), keys.len(), &arguments)
    }

    /// Adds the stable merge of `keys` into `merged_keys`. Returns the position from which each came.
    pub(in crate::gpu) fn add_merge(
        &self,
        builder: &mut ProgramBuilder,
        keys: &GpuVec<u32>,
        merged_keys: &GpuVec<u32>,
    ) -> Result<GpuVec<u32>> {
        let gpu = builder.gpu.clone();
        let len = keys.len();
        let tuning = gpu.tuning();
        let order = gpu.create_vector(len)?;
        let inputs = self.to_arguments(keys);
        builder.add(
            &build_shader(tuning, &kernels::SEGMERGE_SMALL),
            len.div_ceil(tuning.merge_max_small_segment),
            &arguments![..inputs, merged_keys = merged_keys, merged_order = &order],
        )?;
        if self.max_run_count == 0 || len <= tuning.merge_max_small_segment {
            return Ok(order);
        }

        let scratch = [gpu.create_vector::<u32>(len)?, gpu.create_vector(len)?];
        let buffers = [[&scratch[0], &scratch[1]], [merged_keys, &order]];
        let round_count = self.max_run_count.max(2).next_power_of_two().ilog2() as usize;
        for remaining_rounds in (1..=round_count).rev() {
            let input = buffers[1 - remaining_rounds % 2];
            let output = buffers[remaining_rounds % 2];
            builder.add_for_each(
                &build_shader(tuning, &kernels::SEGMERGE_ROUND),
                len.div_ceil(tuning.merge_items_per_thread),
                &arguments![
                    ..inputs,
                    remaining_rounds = remaining_rounds,
                    previous_keys = input[0],
                    previous_order = input[1],
                    merged_keys = output[0],
                    merged_order = output[1],
                ],
            )?;
        }
        Ok(order)
    }
}
