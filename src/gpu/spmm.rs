//! A sparse matrix times a dense block. Long rows are split into chunks, whose sums further
//! dispatches add up, so no thread has much more to do than another.

use super::panel::{Panel, split_range, with_first_rows};
use super::primitives::segsum::{describe_output, describe_scaled_output};
use super::runtime::{
    Arguments, ProgramBuilder, Shader, arguments, check_distinct_buffers, kernels,
};
use super::{GpuCsr, GpuProgram, GpuVec};
use crate::backend::check_spmm;
use crate::error::Result;
use crate::scalar::Scalar;

impl<T: Scalar> GpuCsr<T> {
    /// Prepares [`Kernels::spmm`](crate::Kernels::spmm), to be recorded into an encoder or
    /// submitted. It sees what is later written to the matrix's [`values`](Self::values).
    ///
    /// # Errors
    /// If `x` or `y` has the wrong length, or they share a buffer.
    pub fn prepare_spmm(
        &self,
        alpha: T,
        x: &GpuVec<T>,
        width: usize,
        beta: T,
        y: &mut GpuVec<T>,
    ) -> Result<GpuProgram> {
        check_spmm(self.shape(), width, x.len(), y.len())?;
        check_distinct_buffers(x.region(), y.region())?;
        let mut builder = ProgramBuilder::new(&self.gpu);
        for (first_row, panel) in with_first_rows(&self.panels) {
            let output = describe_scaled_output(y, first_row * width, alpha, beta);
            add_panel(&mut builder, panel, x, width, &output)?;
        }
        builder.finish()
    }
}

fn add_panel<T: Scalar>(
    builder: &mut ProgramBuilder,
    a: &Panel<T>,
    x: &GpuVec<T>,
    width: usize,
    output: &Arguments,
) -> Result<()> {
    let gpu = builder.gpu.clone();
    let tuning = gpu.tuning();
    let mut add_level = |offsets: &[u32], partials: Option<&GpuVec<T>>, output: &Arguments| {
        let arguments = arguments![
            ..a.to_arguments(),
            ..output,
            offsets = &gpu.upload_vector(offsets)?,
            x = partials.unwrap_or(x),
            sums_partials = partials.is_some(),
            width = width,
        ];
        let work = u64::from(offsets[offsets.len() - 1]) * width as u64;
        let dispatch_count = work.div_ceil(tuning.max_dispatch_work) as usize;
        split_range(0..(offsets.len() - 1) * width, dispatch_count).try_for_each(|outputs| {
            let arguments =
                arguments![..arguments, index_start = outputs.start, index_end = outputs.end];
            builder.add_for_each(&Shader::new::<T>(&kernels::SPMM), outputs.len(), &arguments)
        })
    };
    let mut offsets = Vec::new();
    let mut partials = None;
    gpu.read_and_append(&a.offsets, &mut offsets)?;
    while offsets
        .array_windows()
        .any(|[start, end]| (end - start) as usize > tuning.spmm_chunk_length)
    {
        let mut chunk_offsets = Vec::new();
        let mut row_offsets = vec![0];
        for &[start, end] in offsets.array_windows() {
            chunk_offsets.extend((start..end).step_by(tuning.spmm_chunk_length));
            row_offsets.push(chunk_offsets.len() as u32);
        }
        let sums = gpu.create_vector(chunk_offsets.len() * width)?;
        chunk_offsets.extend(offsets.last());
        add_level(&chunk_offsets, partials.as_ref(), &describe_output(&sums, 0))?;
        (offsets, partials) = (row_offsets, Some(sums));
    }
    add_level(&offsets, partials.as_ref(), output)
}
