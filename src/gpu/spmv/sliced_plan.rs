//! A panel in sliced ELLPACK on the device, with its values in the fewest bytes that lose no bit.

use bytemuck::{bytes_of, cast_slice};

use super::sliced::{IndexFormat, SLICES_PER_WORKGROUP, build_layout};
use crate::backend::Backend;
use crate::error::Result;
use crate::gpu::primitives::segsum::SplitSegments;
use crate::gpu::runtime::{Arguments, ProgramBuilder, Shader, Tuning, arguments, kernels};
use crate::gpu::{Gpu, GpuVec};
use crate::host::{Threads, alloc};
use crate::memory;
use crate::scalar::{Element, ElementType, Scalar};

const PERMUTATION_CHUNK_LEN: usize = 1 << 14;

#[derive(Clone, Copy, Debug)]
enum ValueEncoding {
    Full,
    /// `f64` values as `f32`.
    F32,
    /// One value for all entries.
    Constant,
}

#[derive(Debug)]
pub(super) struct SlicedPlan<T> {
    row_count: usize,
    workgroup_count: usize,
    slices: GpuVec<u32>,
    index_words: GpuVec<u32>,
    /// It has capacity for the full encoding, so that new values never need another buffer.
    values: GpuVec<T>,
    encoding: ValueEncoding,
    /// The copy of `encoding` that recorded programs read.
    value_encoding: GpuVec<u32>,
    split_rows: SplitSegments<T>,
    slot_entries: Vec<u32>,
}

pub(in crate::gpu) fn build_shader<T: Scalar>(tuning: &Tuning) -> Shader {
    Shader::new::<T>(&kernels::SPMV_SLICED)
        .with_flag("MAY_BE_NARROW", T::TYPE == ElementType::F64)
        .with_constants(&[
            ("BATCH_SIZE", tuning.spmv_batch_size),
            ("FORMAT_U32", IndexFormat::U32 as usize),
            ("FORMAT_U16", IndexFormat::U16 as usize),
            ("FORMAT_DIAGONAL", IndexFormat::Diagonal as usize),
            ("ENCODING_F32", ValueEncoding::F32 as usize),
            ("ENCODING_CONSTANT", ValueEncoding::Constant as usize),
        ])
}

impl<T: Scalar> SlicedPlan<T> {
    /// `None` if the padded arrays do not fit a binding.
    pub(super) fn new(
        gpu: &Gpu,
        offsets: &[usize],
        indices: &[u32],
        values: &[T],
    ) -> Result<Option<Self>> {
        // The layout exists twice while its parts are joined.
        memory::check_allocation(
            alloc::size_of_array::<[u32; 5]>(indices.len() as u64),
            "a GPU plan's layout",
        )?;
        let layout = build_layout(gpu.tuning(), offsets, indices, size_of::<T>());
        let slices: &[u32] = cast_slice(&layout.slices);
        if layout.slot_entries.len() > gpu.capacity::<T>()
            || layout.index_words.len().max(slices.len()) > gpu.capacity::<u32>()
        {
            return Ok(None);
        }
        let partial_count = layout.split_rows.last().map_or(0, |&[_, _, end]| end as usize);
        let mut plan = Self {
            row_count: offsets.len() - 1,
            workgroup_count: layout.slices.len() / SLICES_PER_WORKGROUP,
            slices: gpu.upload_vector(slices)?,
            index_words: gpu.upload_vector(&layout.index_words)?,
            values: gpu.create_vector(layout.slot_entries.len())?,
            encoding: ValueEncoding::Full,
            value_encoding: gpu.create_vector(1)?,
            split_rows: SplitSegments {
                records: gpu.upload_vector(layout.split_rows.as_flattened())?,
                partials: gpu.create_vector(partial_count)?,
                output_map: None,
                listed_segment_count: 0,
            },
            slot_entries: layout.slot_entries,
        };
        plan.set_values(gpu, values)?;
        Ok(Some(plan))
    }

    /// `values` are in CSR order.
    pub(super) fn set_values(&mut self, gpu: &Gpu, values: &[T]) -> Result<()> {
        let encoding = select_encoding(values);
        let region = self.values.region();
        match encoding {
            ValueEncoding::Constant => gpu.write(region, bytes_of(&values[0]))?,
            ValueEncoding::Full => {
                gpu.write(region, cast_slice(&self.permute(values, |value| value)?))?
            }
            ValueEncoding::F32 => {
                gpu.write(
                    region,
                    cast_slice(&self.permute(values, |value| value.to_parts().0 as f32)?),
                )?;
            }
        }
        self.encoding = encoding;
        gpu.overwrite(&mut self.value_encoding, &[encoding as u32])
    }

    /// The converted values by slot, with zeros as padding.
    fn permute<E: Element>(&self, values: &[T], convert: impl Fn(T) -> E + Sync) -> Result<Vec<E>> {
        let mut slots = alloc::zeroed(self.slot_entries.len())?;
        let threads = Threads::default();
        let team = threads.create_team(slots.len() / PERMUTATION_CHUNK_LEN);
        team.for_each_chunk(&mut slots[..], PERMUTATION_CHUNK_LEN, |start, slots| {
            for (slot, &entry) in slots.iter_mut().zip(&self.slot_entries[start..]) {
                *slot = convert(*values.get(entry as usize).unwrap_or(&T::ZERO));
            }
        });
        Ok(slots)
    }

    /// The inverse of [`set_values`](Self::set_values).
    pub(super) fn read_values(&self, gpu: &Gpu, values: &mut [T]) -> Result<()> {
        let slots = gpu.download(&self.values)?;
        let narrow_slots: &[f32] = cast_slice(&slots);
        for (slot, &entry) in self.slot_entries.iter().enumerate() {
            if let Some(value) = values.get_mut(entry as usize) {
                *value = match self.encoding {
                    ValueEncoding::Full => slots[slot],
                    ValueEncoding::F32 => T::from_f64(narrow_slots[slot].into()),
                    ValueEncoding::Constant => slots[0],
                };
            }
        }
        Ok(())
    }

    pub(super) fn add_product(
        &self,
        builder: &mut ProgramBuilder,
        x: &GpuVec<T>,
        output: &Arguments,
    ) -> Result<()> {
        let arguments = arguments![
            ..output,
            row_count = self.row_count,
            slices = &self.slices,
            index_words = &self.index_words,
            value_encoding = &self.value_encoding,
            values = &self.values,
            narrow_values = &self.values,
            x = x,
            partials = &self.split_rows.partials,
        ];
        builder.add(&build_shader::<T>(builder.gpu.tuning()), self.workgroup_count, &arguments)?;
        self.split_rows.add_finish(builder, output)
    }
}

fn select_encoding<T: Scalar>(values: &[T]) -> ValueEncoding {
    // A GPU may flush a subnormal f32 before it widens it.
    let fits_f32 = |value: &T| {
        let wide = value.to_parts().0;
        let narrow = value.to_parts().0 as f32;
        f64::from(narrow).to_bits() == wide.to_bits() && !narrow.is_subnormal()
    };
    match values {
        [first, rest @ ..] if rest.iter().all(|value| bytes_of(value) == bytes_of(first)) => {
            ValueEncoding::Constant
        }
        _ if T::TYPE == ElementType::F64 && values.iter().all(fits_f32) => ValueEncoding::F32,
        _ => ValueEncoding::Full,
    }
}
