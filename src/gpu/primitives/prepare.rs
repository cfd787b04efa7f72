//! The primitives on vectors that stay on the device, as programs to record or submit.
//!
//! The segments are given from the host and fixed. The vectors' contents may change between runs.

use super::scan::add_scan;
use super::segmerge::DeviceRuns;
use super::segsum::{SegmentedSumPlan, add_head_flags, describe_output};
use crate::backend::{self, Runs, Scan};
use crate::error::{Result, check_length};
use crate::gpu::panel::has_empty_segments;
use crate::gpu::runtime::{
    ProgramBuilder, Region, Shader, arguments, check_distinct_buffers, kernels,
};
use crate::gpu::{Gpu, GpuProgram, GpuVec};
use crate::scalar::Element;

impl Gpu {
    /// Prepares [`Kernels::scan`](crate::Kernels::scan).
    ///
    /// # Errors
    /// If the lengths differ, or the vectors share a buffer.
    pub fn prepare_scan<T: Element>(
        &self,
        kind: Scan,
        input: &GpuVec<T>,
        output: &mut GpuVec<T>,
    ) -> Result<GpuProgram> {
        check_length("the output", output.len(), input.len())?;
        self.build_program(&[input.region()], &[output.region()], |builder| {
            add_scan(builder, kind, input, None, output)
        })
    }

    /// Prepares [`Kernels::segmented_scan`](crate::Kernels::segmented_scan).
    ///
    /// # Errors
    /// As that, and if the vectors share a buffer.
    pub fn prepare_segmented_scan<T: Element>(
        &self,
        kind: Scan,
        offsets: &[usize],
        input: &GpuVec<T>,
        output: &mut GpuVec<T>,
    ) -> Result<GpuProgram> {
        backend::check_segmented_scan(offsets, input.len(), output.len())?;
        let mut setup = ProgramBuilder::new(self);
        let head_flags = add_head_flags(&mut setup, &self.upload_offsets(offsets)?, input.len())?;
        setup.submit_now()?;
        self.build_program(&[input.region()], &[output.region()], |builder| {
            add_scan(builder, kind, input, Some(&head_flags), output)
        })
    }

    /// Prepares [`Kernels::segmented_sum`](crate::Kernels::segmented_sum).
    ///
    /// # Errors
    /// As that, and if the vectors share a buffer.
    pub fn prepare_segmented_sum<T: Element>(
        &self,
        offsets: &[usize],
        values: &GpuVec<T>,
        sums: &mut GpuVec<T>,
    ) -> Result<GpuProgram> {
        backend::check_segmented_sum(offsets, values.len(), sums.len())?;
        let mut setup = ProgramBuilder::new(self);
        let plan = SegmentedSumPlan::<T>::add_analysis(
            &mut setup,
            &self.upload_offsets(offsets)?,
            values.len(),
            has_empty_segments(offsets),
        )?;
        setup.submit_now()?;
        self.build_program(&[values.region()], &[sums.region()], |builder| {
            let terms = arguments![values = values];
            plan.add_sums(builder, &kernels::SEGSUM_ARRAY, false, &terms, &describe_output(sums, 0))
        })
    }

    /// Prepares [`Kernels::segmented_merge`](crate::Kernels::segmented_merge), from `keys` into
    /// `merged`. If a run is not sorted when the program runs, the next read-back from this
    /// `Gpu` fails, on whichever thread that is.
    ///
    /// # Errors
    /// If the runs do not cover both vectors, or the vectors share a buffer.
    pub fn prepare_segmented_merge(
        &self,
        runs: Runs<'_>,
        keys: &GpuVec<u32>,
        merged: &mut GpuVec<u32>,
    ) -> Result<GpuProgram> {
        self.build_program(&[keys.region()], &[merged.region()], |builder| {
            add_checked_merge(builder, runs, keys, merged).map(drop)
        })
    }

    /// As [`prepare_segmented_merge`](Self::prepare_segmented_merge), moving a value with each key.
    ///
    /// # Errors
    /// As that, and if there is not one value per key.
    pub fn prepare_segmented_merge_by_key<T: Element>(
        &self,
        runs: Runs<'_>,
        (keys, values): (&GpuVec<u32>, &GpuVec<T>),
        (merged_keys, merged_values): (&mut GpuVec<u32>, &mut GpuVec<T>),
    ) -> Result<GpuProgram> {
        check_length("the array of values", values.len(), keys.len())?;
        check_length("the array of merged values", merged_values.len(), keys.len())?;
        let outputs = [merged_keys.region(), merged_values.region()];
        self.build_program(&[keys.region(), values.region()], &outputs, |builder| {
            let order = add_checked_merge(builder, runs, keys, merged_keys)?;
            builder.add_for_each(
                &Shader::new::<T>(&kernels::GATHER),
                order.len(),
                &arguments![
                    len = order.len(),
                    order = &order,
                    values = values,
                    output = &*merged_values
                ],
            )
        })
    }

    fn build_program(
        &self,
        inputs: &[&Region],
        outputs: &[&Region],
        add_dispatches: impl FnOnce(&mut ProgramBuilder) -> Result<()>,
    ) -> Result<GpuProgram> {
        for output in outputs {
            inputs.iter().try_for_each(|input| check_distinct_buffers(input, output))?;
        }
        let mut builder = ProgramBuilder::new(self);
        add_dispatches(&mut builder)?;
        builder.finish()
    }
}

/// Returns the position from which each merged key came.
fn add_checked_merge(
    builder: &mut ProgramBuilder,
    runs: Runs<'_>,
    keys: &GpuVec<u32>,
    merged: &GpuVec<u32>,
) -> Result<GpuVec<u32>> {
    check_length("the array of keys", keys.len(), runs.element_count())?;
    check_length("the array of merged keys", merged.len(), keys.len())?;
    let gpu = builder.gpu.clone();
    let large_segments = runs.segments.array_windows().filter(|&&[first_run, end_run]| {
        runs.runs[end_run] - runs.runs[first_run] > gpu.tuning().merge_max_small_segment
    });
    let device_runs = DeviceRuns {
        segment_offsets: &gpu.upload_offsets(runs.segments)?,
        run_offsets: &gpu.upload_offsets(runs.runs)?,
        max_run_count: large_segments
            .map(|[first_run, end_run]| end_run - first_run)
            .max()
            .unwrap_or(0),
    };
    device_runs.add_check(builder, keys)?;
    device_runs.add_merge(builder, keys, merged)
}
