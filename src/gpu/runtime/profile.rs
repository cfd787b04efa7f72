//! Counts what the kernels ask of the device, and times their stages.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use wgpu::BufferUsages;

use super::Gpu;
use super::context::to_gpu_error;
use super::pool::READBACK;
use super::program::GatedDispatch;
use super::readback::Mapping;
use crate::error::Result;
use crate::host::lock;

/// What one shader took within a call of [`Gpu::profile`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuStage {
    /// The shader's name. Names may change from one release to the next.
    pub name: &'static str,
    /// How often it was dispatched.
    pub dispatches: usize,
    /// The time of those dispatches on the device. Without timestamp queries it is the host's time,
    /// with a submission and a wait for each.
    pub time: Duration,
}

/// What a call of [`Gpu::count`] asked of the device. These do not depend on its speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuCounters {
    /// Submissions to the queue.
    pub submissions: u64,
    /// Dispatches of kernels. A submission also ends with one single-thread dispatch, which proves
    /// that it ran and is not counted.
    pub dispatches: u64,
    /// Copies to the host.
    pub readbacks: u64,
    /// The bytes of those copies.
    pub readback_bytes: u64,
    /// Buffers that the pool did not have.
    pub buffers_created: u64,
    /// Bind groups that the cache did not have.
    pub bind_groups_created: u64,
}

#[derive(Debug, Default)]
pub(super) struct Statistics {
    counters: Mutex<GpuCounters>,
    /// `Some` during a profile.
    stages: Mutex<Option<Vec<GpuStage>>>,
}

impl Gpu {
    /// Runs `work`, and counts what happened during it through this handle and its clones. Calls
    /// of it must not overlap.
    pub fn count<R>(&self, work: impl FnOnce() -> R) -> (R, GpuCounters) {
        *lock(&self.0.statistics.counters) = GpuCounters::default();
        (work(), *lock(&self.0.statistics.counters))
    }

    /// Runs `work`, and lists the shaders that were submitted during it through this handle and its
    /// clones, in order of first use. Each dispatch is waited for, so the work is slower.
    pub fn profile<R>(&self, work: impl FnOnce() -> R) -> (R, Vec<GpuStage>) {
        *lock(&self.0.statistics.stages) = Some(Vec::new());
        (work(), lock(&self.0.statistics.stages).take().unwrap_or_default())
    }

    pub(super) fn update_counters(&self, update: impl FnOnce(&mut GpuCounters)) {
        update(&mut lock(&self.0.statistics.counters));
    }

    /// During a profile, runs and times each of `dispatches`. Returns those that are still to run.
    pub(super) fn run_if_profiling<'a>(
        &self,
        dispatches: &'a [GatedDispatch],
    ) -> Result<&'a [GatedDispatch]> {
        if lock(&self.0.statistics.stages).is_none() {
            return Ok(dispatches);
        }
        for gated in dispatches {
            let name = gated.dispatch.name;
            let time = self.time_dispatch(gated)?;
            let Some(stages) = &mut *lock(&self.0.statistics.stages) else { continue };
            match stages.iter_mut().find(|stage| stage.name == name) {
                Some(stage) => {
                    stage.dispatches += 1;
                    stage.time += time;
                }
                None => stages.push(GpuStage { name, dispatches: 1, time }),
            }
        }
        Ok(&[])
    }

    fn time_dispatch(&self, dispatch: &GatedDispatch) -> Result<Duration> {
        let dispatches = std::slice::from_ref(dispatch);
        if !self.device().features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            self.wait(None)?;
            let start = Instant::now();
            self.submit_commands(dispatches, None, |_| ())?;
            return self.wait(None).map(|()| start.elapsed());
        }
        const SIZE: u64 = size_of::<[u64; 2]>() as u64;
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        let query_set = &self.catch_errors(|| self.device().create_query_set(&descriptor))?;
        let resolved =
            self.lease_buffer(SIZE, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?;
        let staging = self.lease_buffer(SIZE, READBACK)?;
        let timestamp_writes = wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        };
        let (submission, _) =
            self.submit_commands(dispatches, Some(timestamp_writes), |encoder| {
                encoder.resolve_query_set(query_set, 0..2, resolved.buffer(), 0);
                encoder.copy_buffer_to_buffer(resolved.buffer(), 0, staging.buffer(), 0, SIZE);
            })?;
        let mapping = Mapping::request(self, staging.clone(), wgpu::MapMode::Read, SIZE)?;
        mapping.wait(self, Some(submission))?;
        let view = staging.buffer().get_mapped_range(..SIZE).map_err(to_gpu_error)?;
        let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(&view);
        let nanoseconds =
            end.saturating_sub(start) as f64 * f64::from(self.queue().get_timestamp_period());
        Ok(Duration::from_nanos(nanoseconds as u64))
    }
}
