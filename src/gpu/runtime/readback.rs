//! Copies device data to the host, and checks that all the work before it has run.
//!
//! A driver may report a failed command buffer as finished. So the last dispatch of each submission
//! increments a counter on the device, which every read-back compares with the host's.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use wgpu::{PollType, SubmissionIndex};

use super::context::to_gpu_error;
use super::pool::READBACK;
use super::program::GatedDispatch;
use super::upload::STAGING_SIZE;
use super::{Gpu, GpuVec, Region};
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::memory;
use crate::scalar::Element;

/// It mirrors `shaders/shared/status.wgsl`, and precedes the data in a staging buffer.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct DeviceStatus {
    submission_count: u32,
    inverted_unsorted_position: u32,
    padding: [u32; 2],
}

const STATUS_SIZE: u64 = size_of::<DeviceStatus>() as u64;

/// A staging buffer that is being mapped. Dropping this unmaps it.
#[derive(Debug)]
pub(super) struct Mapping {
    staging: Region,
    result: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
}

impl Mapping {
    pub(super) fn request(
        gpu: &Gpu,
        staging: Region,
        mode: wgpu::MapMode,
        size: u64,
    ) -> Result<Self> {
        let mapping = Self { staging, result: Arc::default() };
        let result = mapping.result.clone();
        gpu.catch_errors(|| {
            mapping.staging.buffer().map_async(mode, ..size, move |status| _ = result.set(status));
        })?;
        Ok(mapping)
    }

    fn is_ready(&self, gpu: &Gpu) -> Result<bool> {
        gpu.poll(PollType::Poll)?;
        Ok(self.result.get().is_some())
    }

    /// Waits for `submission`, or if that is `None` and the buffer is in use, for all work.
    pub(super) fn wait(&self, gpu: &Gpu, submission: Option<SubmissionIndex>) -> Result<()> {
        if submission.is_some() || !self.is_ready(gpu)? {
            gpu.wait(submission)?;
        }
        // Another thread's poll may still be running the callback.
        let result = self.result.wait().clone();
        result.map_err(|_| to_gpu_error("a staging buffer could not be mapped: the device is lost"))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        match self.result.get() {
            Some(Ok(())) => self.staging.buffer().unmap(),
            _ => self.staging.disable_reuse(),
        }
    }
}

/// A read-back that has been submitted.
#[derive(Debug)]
pub(in crate::gpu) struct PendingRead {
    mapping: Mapping,
    size: u64,
    submission: SubmissionIndex,
    expected_submission_count: u32,
}

impl PendingRead {
    /// Whether [`finish`](Self::finish) would return without waiting.
    pub(in crate::gpu) fn is_ready(&self, gpu: &Gpu) -> Result<bool> {
        self.mapping.is_ready(gpu)
    }

    /// Waits for the values, and passes them to `consume`.
    pub(in crate::gpu) fn finish<T: Element, R>(
        self,
        gpu: &Gpu,
        consume: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        self.mapping.wait(gpu, Some(self.submission.clone()))?;
        let view = self.mapping.staging.buffer().get_mapped_range(..STATUS_SIZE + self.size);
        let view = view.map_err(to_gpu_error)?;
        let (status, data) = view.split_at(STATUS_SIZE as usize);
        let status: DeviceStatus = bytemuck::pod_read_unaligned(status);
        if status.submission_count != self.expected_submission_count {
            return Err(to_gpu_error(format_args!(
                "only {} of {} submissions ran to their end",
                status.submission_count, self.expected_submission_count
            )));
        }
        if status.inverted_unsorted_position != 0 {
            return Err(Error::InvalidArgument(format!(
                "a prepared segmented merge was given a run that is not sorted: \
                 the key at position {} is below the one before it",
                !status.inverted_unsorted_position
            )));
        }
        Ok(consume(bytemuck::cast_slice(data)))
    }
}

impl Gpu {
    fn poll(&self, poll_type: PollType) -> Result<()> {
        // If the driver loses the device during a poll, wgpu panics, past every error scope.
        let result = catch_unwind(AssertUnwindSafe(|| self.device().poll(poll_type)));
        result.map_err(|_| to_gpu_error("the device was lost"))?.map(drop).map_err(to_gpu_error)
    }

    /// Waits for `submission`, or for all submitted work.
    pub(super) fn wait(&self, submission: Option<SubmissionIndex>) -> Result<()> {
        self.poll(PollType::Wait { submission_index: submission, timeout: None })
    }

    /// Submits `dispatches`, and a copy of `range` of `vector` after them.
    pub(super) fn start_read_after<T: Element>(
        &self,
        dispatches: &[GatedDispatch],
        vector: &GpuVec<T>,
        range: Range<usize>,
    ) -> Result<PendingRead> {
        if self.is_capturing() {
            return Err(Error::InvalidArgument("nothing can be read back during a capture".into()));
        }
        let source = vector.region();
        let start = source.offset + alloc::size_of_array::<T>(range.start as u64);
        let size = alloc::size_of_array::<T>(range.len() as u64);
        let staging =
            self.lease_buffer(STATUS_SIZE + size.next_power_of_two().max(256), READBACK)?;
        let status = self.get_status_region()?;
        let dispatches = self.run_if_profiling(dispatches)?;
        let (submission, expected_submission_count) =
            self.submit_commands(dispatches, None, |encoder| {
                encoder.copy_buffer_to_buffer(status.buffer(), 0, staging.buffer(), 0, STATUS_SIZE);
                // An unsorted run is reported once.
                encoder.clear_buffer(status.buffer(), 4, Some(4));
                if size > 0 {
                    let target = staging.buffer();
                    encoder.copy_buffer_to_buffer(
                        source.buffer(),
                        start,
                        target,
                        STATUS_SIZE,
                        size,
                    );
                }
            })?;
        self.update_counters(|counters| {
            counters.readbacks += 1;
            counters.readback_bytes += size;
        });
        let mapping = Mapping::request(self, staging, wgpu::MapMode::Read, STATUS_SIZE + size)?;
        Ok(PendingRead { mapping, size, submission, expected_submission_count })
    }

    /// Waits for all submitted work, and passes `range` of `vector` to `consume` in chunks. The
    /// device copies a chunk while the host consumes the one before.
    pub(in crate::gpu) fn read_chunks<T: Element>(
        &self,
        vector: &GpuVec<T>,
        range: Range<usize>,
        mut consume: impl FnMut(&[T]),
    ) -> Result<()> {
        let chunk_len = STAGING_SIZE / size_of::<T>();
        let start_chunk = |start: usize| {
            self.start_read_after(&[], vector, start..range.end.min(start + chunk_len))
        };
        let mut pending = start_chunk(range.start)?;
        for start in range.clone().step_by(chunk_len).skip(1) {
            std::mem::replace(&mut pending, start_chunk(start)?).finish(self, &mut consume)?;
        }
        pending.finish(self, consume)
    }

    /// Appends `vector` to `values`.
    pub(in crate::gpu) fn read_and_append<T: Element>(
        &self,
        vector: &GpuVec<T>,
        values: &mut Vec<T>,
    ) -> Result<()> {
        memory::check_vector::<T>(vector.len())?;
        alloc::grow(values, vector.len())?;
        self.read_chunks(vector, 0..vector.len(), |chunk| values.extend_from_slice(chunk))
    }

    /// Copies `vector` to `values`, which is as long.
    pub(crate) fn read_into<T: Element>(
        &self,
        vector: &GpuVec<T>,
        mut values: &mut [T],
    ) -> Result<()> {
        self.read_chunks(vector, 0..vector.len(), |chunk| {
            values
                .split_off_mut(..chunk.len())
                .expect("the lengths are equal")
                .copy_from_slice(chunk);
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::backend::Backend;
    use crate::host::lock;

    /// A pooled staging buffer still holds the previous read-back, which must not pass the check.
    #[test]
    fn consecutive_readbacks_expect_different_counts() {
        let Some(gpu) = crate::gpu::open_for_unit_tests() else { return };
        let zeros = gpu.zeros::<f32>(4).unwrap();
        let [first, second] = [(); 2].map(|()| gpu.start_read_after(&[], &zeros, 0..4).unwrap());
        assert_ne!(first.expected_submission_count, second.expected_submission_count);
    }

    #[test]
    fn submission_that_did_not_run_is_an_error_and_not_zeros() {
        let Some(gpu) = crate::gpu::open_for_unit_tests() else { return };
        let zeros = gpu.zeros::<f32>(4).unwrap();
        assert_eq!(gpu.download(&zeros).unwrap(), [0.0; 4]);
        lock(&gpu.0.submissions).count += 1;
        for _ in 0..2 {
            let error = gpu.download(&zeros).unwrap_err().to_string();
            assert!(error.contains("submissions ran to their end"), "{error}");
        }
    }
}
