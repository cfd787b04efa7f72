//! Copies host data to the device.
//!
//! `Queue::write_buffer` loses the device if its staging allocation fails. So all but small writes
//! go through pooled staging buffers, whose allocation fails with an error.

use super::context::to_gpu_error;
use super::pool::UPLOAD;
use super::readback::Mapping;
use super::{Gpu, GpuVec, Region};
use crate::error::{Result, check_length};
use crate::host::alloc;
use crate::scalar::Element;

const MAX_QUEUE_WRITE: usize = 1 << 16;
/// The host fills one staging buffer of this size while the device copies another.
pub(super) const STAGING_SIZE: usize = 8 << 20;

impl Gpu {
    /// Replaces the values of `vector`. Work that is submitted afterwards sees them.
    ///
    /// # Errors
    /// If the lengths differ, or an adopted buffer cannot be copied to.
    pub fn overwrite<T: Element>(&self, vector: &mut GpuVec<T>, values: &[T]) -> Result<()> {
        check_length("the array of values", values.len(), vector.len())?;
        self.write(vector.region(), bytemuck::cast_slice(values))
    }

    pub(in crate::gpu) fn upload_vector<T: Element>(&self, values: &[T]) -> Result<GpuVec<T>> {
        let vector = self.create_vector(values.len())?;
        self.write(vector.region(), bytemuck::cast_slice(values))?;
        Ok(vector)
    }

    /// Uploads `offsets` less the first of them, which must fit in 32 bits.
    pub(in crate::gpu) fn upload_offsets(&self, offsets: &[usize]) -> Result<GpuVec<u32>> {
        let rebased = offsets.iter().map(|&offset| (offset - offsets[0]) as u32);
        self.upload_vector(&alloc::collect_exact(rebased)?)
    }

    /// Overwrites the start of `region`, after all submitted work and before any later work.
    pub(in crate::gpu) fn write(&self, region: &Region, bytes: &[u8]) -> Result<()> {
        if bytes.len() <= MAX_QUEUE_WRITE {
            return self
                .catch_errors(|| self.queue().write_buffer(region.buffer(), region.offset, bytes));
        }
        let staging_size = bytes.len().next_power_of_two().min(STAGING_SIZE);
        // Holding the previous staging buffer keeps the pool from returning it while it is in use.
        let mut _previous = None;
        for (index, chunk) in bytes.chunks(staging_size).enumerate() {
            let staging = self.lease_buffer(staging_size as u64, UPLOAD)?;
            let size = chunk.len() as u64;
            let mapping = Mapping::request(self, staging.clone(), wgpu::MapMode::Write, size)?;
            mapping.wait(self, None)?;
            let view = staging.buffer().get_mapped_range_mut(..size);
            view.map_err(to_gpu_error)?.copy_from_slice(chunk);
            drop(mapping);
            let offset = region.offset + (index * staging_size) as u64;
            self.submit_commands(&[], None, |encoder| {
                encoder.copy_buffer_to_buffer(staging.buffer(), 0, region.buffer(), offset, size);
            })?;
            _previous = Some(staging);
        }
        Ok(())
    }
}
