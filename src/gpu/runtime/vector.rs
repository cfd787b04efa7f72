//! Typed arrays in GPU memory.

use std::marker::PhantomData;

use wgpu::BufferUsages;

use super::pool::{SIZE_ALIGNMENT, STORAGE};
use super::{Gpu, ProgramBuilder, Region};
use crate::error::{Error, Result};
use crate::host::alloc::size_of_array;
use crate::scalar::Element;

/// A dense vector in a GPU's memory, made by [`Backend::upload`](crate::Backend::upload),
/// [`Backend::zeros`](crate::Backend::zeros) or [`Gpu::adopt`].
#[derive(Debug)]
pub struct GpuVec<T> {
    region: Region,
    len: usize,
    element: PhantomData<T>,
}

/// wgpu lets no dispatch read a buffer that it also writes, even in another range.
pub(in crate::gpu) fn check_distinct_buffers(input: &Region, output: &Region) -> Result<()> {
    if input.buffer() == output.buffer() {
        return Err(Error::InvalidArgument("an input and an output share one GPU buffer".into()));
    }
    Ok(())
}

impl<T: Element> GpuVec<T> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The storage buffer that holds the values, from [`offset`](Self::offset) on. It may be longer
    /// than they are.
    pub fn buffer(&self) -> &wgpu::Buffer {
        self.region.disable_reuse();
        self.region.buffer()
    }

    /// Where the values start in the buffer, in bytes. It is 0 unless the buffer was adopted.
    pub fn offset(&self) -> u64 {
        self.region.offset
    }

    /// The values as an entry of a bind group, for a shader's `array<T>`. An empty vector is bound
    /// with one arbitrary value.
    pub fn binding(&self) -> wgpu::BindingResource<'_> {
        self.region.disable_reuse();
        self.region.bind(size_of_array::<T>(self.len.max(1) as u64))
    }

    pub(in crate::gpu) fn region(&self) -> &Region {
        &self.region
    }

    /// Whether a kernel may access the last values as part of a whole 16-byte vector.
    pub(in crate::gpu) fn is_padded(&self) -> bool {
        self.region.size.is_multiple_of(SIZE_ALIGNMENT)
    }

    pub(in crate::gpu) fn is_same_memory(&self, other: &Self) -> bool {
        self.region.buffer() == other.region.buffer() && self.region.offset == other.region.offset
    }

    /// Another handle to the same memory.
    pub(crate) fn share(&self) -> Self {
        Self { region: self.region.clone(), ..*self }
    }
}

impl Gpu {
    /// Wraps `len` values of the caller's buffer, from the byte `offset` on, as a vector.
    ///
    /// The buffer needs the usage `STORAGE`, and `COPY_SRC` if it is to be downloaded.
    ///
    /// # Errors
    /// If the buffer is too short or not for storage, the offset is not a multiple of the device's
    /// storage alignment, or the values are more than one binding holds.
    pub fn adopt<T: Element>(
        &self,
        buffer: &wgpu::Buffer,
        offset: u64,
        len: usize,
    ) -> Result<GpuVec<T>> {
        let size = self.compute_checked_size::<T>(len)?;
        let alignment = self.limits().min_storage_buffer_offset_alignment;
        let reason = if !buffer.usage().contains(BufferUsages::STORAGE) {
            "it lacks the usage STORAGE".into()
        } else if !offset.is_multiple_of(alignment.into()) {
            format!("the offset {offset} is not a multiple of {alignment}")
        } else if offset.saturating_add(size) > buffer.size() {
            format!("it has {} bytes, and not {offset} + {size}", buffer.size())
        } else if len == 0 {
            return self.create_vector(0);
        } else {
            let region = self.wrap_buffer(buffer, offset, size);
            return Ok(GpuVec { region, len, element: PhantomData });
        };
        Err(Error::InvalidArgument(format!("the buffer cannot be adopted: {reason}")))
    }

    /// The most bytes in one binding. The cap keeps the sum of two indices within `u32`.
    pub(in crate::gpu) fn max_binding_size(&self) -> u64 {
        let limits = self.limits();
        let size = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 32);
        size - size % SIZE_ALIGNMENT
    }

    /// The most values of `T` in one array.
    pub(crate) fn capacity<T>(&self) -> usize {
        (self.max_binding_size() / size_of::<T>() as u64) as usize
    }

    fn compute_checked_size<T: Element>(&self, len: usize) -> Result<u64> {
        self.check_element_type(T::TYPE)?;
        let required = size_of_array::<T>(len as u64);
        let limit = self.max_binding_size();
        if required > limit {
            let allocation = format!("an array of {len} values of {}", T::TYPE);
            return Err(Error::GpuLimit { allocation, required, limit });
        }
        Ok(required)
    }

    /// An array of `len` arbitrary values.
    pub(in crate::gpu) fn create_vector<T: Element>(&self, len: usize) -> Result<GpuVec<T>> {
        let region = self.lease_buffer(self.compute_checked_size::<T>(len)?, STORAGE)?;
        Ok(GpuVec { region, len, element: PhantomData })
    }

    /// An array of `len` zeros.
    pub(in crate::gpu) fn create_zeros<T: Element>(&self, len: usize) -> Result<GpuVec<T>> {
        let mut builder = ProgramBuilder::new(self);
        let zeros = builder.create_filled(len, 0)?;
        builder.submit_now()?;
        Ok(zeros)
    }
}
