//! Collects dispatches into a program.

use std::ops::Range;
use std::sync::Arc;

use super::pipeline::Pipeline;
use super::pool::{SIZE_ALIGNMENT, STORAGE};
use super::program::{Dispatch, Gate, GatedDispatch, Params};
use super::shader::MAX_PARAMS_SIZE;
use super::{
    Argument, Arguments, Gpu, GpuProgram, GpuVec, PendingRead, Region, Shader, arguments, kernels,
};
use crate::error::{Error, Result};
use crate::scalar::Element;

/// Without immediates, parameters go in pooled pages of this many bytes, each written once.
const PARAMS_PAGE_SIZE: usize = 8192;

#[derive(Debug)]
pub(in crate::gpu) struct ProgramBuilder {
    pub(in crate::gpu) gpu: Gpu,
    dispatches: Vec<GatedDispatch>,
    /// The arrays that the program fills before its other dispatches, each with its word.
    fills: Vec<(Region, u32)>,
    /// The page of parameters that is being filled, and its contents.
    params_page: Option<(Region, Vec<u8>)>,
}

impl ProgramBuilder {
    pub(in crate::gpu) fn new(gpu: &Gpu) -> Self {
        Self { gpu: gpu.clone(), dispatches: Vec::new(), fills: Vec::new(), params_page: None }
    }

    /// An array whose 32-bit words are all `word` at the start of each run of the program.
    pub(in crate::gpu) fn create_filled<T: Element>(
        &mut self,
        len: usize,
        word: u32,
    ) -> Result<GpuVec<T>> {
        let vector = self.gpu.create_vector(len)?;
        self.fills.push((vector.region().clone(), word));
        Ok(vector)
    }

    /// An array of `len` words, of which at least the first `zero_count` are zero at the start of
    /// each run of the program.
    pub(in crate::gpu) fn create_with_zero_prefix(
        &mut self,
        len: usize,
        zero_count: usize,
    ) -> Result<GpuVec<u32>> {
        let vector = self.gpu.create_vector(len)?;
        let mut prefix = vector.region().clone();
        prefix.size = (4 * zero_count as u64).next_multiple_of(SIZE_ALIGNMENT);
        self.fills.push((prefix, 0));
        Ok(vector)
    }

    /// Adds a dispatch of `workgroup_count` workgroups, unless that is zero.
    pub(in crate::gpu) fn add(
        &mut self,
        shader: &Shader,
        workgroup_count: usize,
        arguments: &Arguments,
    ) -> Result<()> {
        if workgroup_count > 0 {
            let dispatch = self.create_dispatch(shader, workgroup_count, arguments)?;
            self.dispatches.push(dispatch);
        }
        Ok(())
    }

    /// Adds a dispatch with a thread for each of `item_count` items.
    pub(in crate::gpu) fn add_for_each(
        &mut self,
        shader: &Shader,
        item_count: usize,
        arguments: &Arguments,
    ) -> Result<()> {
        self.add(shader, item_count.div_ceil(shader.workgroup_size()), arguments)
    }

    /// Adds the dispatches of `program`. With a `gate`, it applies to those that have none.
    pub(in crate::gpu) fn append(&mut self, program: &GpuProgram, gate: Option<&Gate>) {
        self.dispatches.extend(program.dispatches.iter().map(|gated| GatedDispatch {
            dispatch: gated.dispatch.clone(),
            gate: gated.gate.as_ref().or(gate).cloned(),
        }));
    }

    pub(in crate::gpu) fn dispatch_count(&self) -> usize {
        self.dispatches.len()
    }

    pub(in crate::gpu) fn finish(mut self) -> Result<GpuProgram> {
        let shader = Shader::new::<u32>(&kernels::FILL);
        for fills in std::mem::take(&mut self.fills).chunks(4) {
            let get_region = |index: usize| fills.get(index).map(|fill| &fill.0);
            let lengths = [0, 1, 2, 3].map(|index| {
                get_region(index).map_or(0, |region| region.size / SIZE_ALIGNMENT) as u32
            });
            let arguments = arguments![
                lengths = lengths,
                words = [0, 1, 2, 3].map(|index| fills.get(index).map_or(0, |fill| fill.1)),
                first = get_region(0),
                second = get_region(1),
                third = get_region(2),
                fourth = get_region(3),
            ];
            let max_length = lengths.into_iter().fold(0, u32::max) as usize;
            let workgroup_count = max_length.div_ceil(shader.workgroup_size());
            let dispatch = self.create_dispatch(&shader, workgroup_count, &arguments)?;
            self.dispatches.insert(0, dispatch);
        }
        self.write_params_page()?;
        Ok(GpuProgram { gpu: self.gpu, dispatches: self.dispatches })
    }

    /// Submits the work, or adds it to the capture that this thread is in.
    pub(in crate::gpu) fn submit(self) -> Result<()> {
        self.finish()?.submit()
    }

    /// Submits the work even during a capture. It serves set-up, which later work depends on.
    pub(in crate::gpu) fn submit_now(self) -> Result<()> {
        self.finish()?.submit_now()
    }

    /// Submits the work with a small read-back, and waits for that.
    pub(in crate::gpu) fn submit_and_read<T: Element>(
        self,
        vector: &GpuVec<T>,
        range: Range<usize>,
    ) -> Result<Vec<T>> {
        let gpu = self.gpu.clone();
        self.submit_and_start_read(vector, range)?.finish(&gpu, <[T]>::to_vec)
    }

    pub(in crate::gpu) fn submit_and_start_read<T: Element>(
        self,
        vector: &GpuVec<T>,
        range: Range<usize>,
    ) -> Result<PendingRead> {
        let GpuProgram { gpu, dispatches } = self.finish()?;
        gpu.start_read_after(&dispatches, vector, range)
    }

    fn create_dispatch(
        &mut self,
        shader: &Shader,
        workgroup_count: usize,
        arguments: &Arguments,
    ) -> Result<GatedDispatch> {
        let name = shader.kernel.name;
        let pipeline = self.gpu.get_pipeline(shader)?;
        let mut regions = Vec::with_capacity(pipeline.bindings.len() + 1);
        for binding in &pipeline.bindings {
            regions.push(match arguments.find(binding.name) {
                Some(Argument::Buffer(Some(region))) => region.clone(),
                Some(Argument::Buffer(None)) => self.gpu.get_placeholder(binding.is_writable)?,
                _ => panic!("kernel {name} has no argument for binding {}", binding.name),
            });
        }
        let bind_groups = vec![self.gpu.get_bind_group(&pipeline.storage_layout, &regions)?];
        let bytes = encode_params(name, &pipeline, workgroup_count, arguments)?;
        let params = self.store_params(bytes, &mut regions)?;
        let grid_width = self.gpu.grid_width();
        let grid = [workgroup_count.min(grid_width), workgroup_count.div_ceil(grid_width), 1];
        let dispatch = Dispatch {
            name,
            pipeline: pipeline.inner.clone(),
            bind_groups,
            params,
            open_gate: Some(self.gpu.get_open_gate()?),
            grid: grid.map(|extent| extent as u32),
            leases: regions,
        };
        Ok(GatedDispatch { dispatch: Arc::new(dispatch), gate: None })
    }

    fn store_params(&mut self, bytes: Vec<u8>, leases: &mut Vec<Region>) -> Result<Params> {
        let gpu = self.gpu.clone();
        let Some(layout) = &gpu.0.pipelines.params_layout else {
            return Ok(Params::Immediates(bytes));
        };
        if self.params_page.as_ref().is_some_and(|page| page.1.len() >= PARAMS_PAGE_SIZE) {
            self.write_params_page()?;
        }
        let (page, contents) = match &mut self.params_page {
            Some(page) => page,
            empty => {
                empty.insert((gpu.lease_buffer(PARAMS_PAGE_SIZE as u64, STORAGE)?, Vec::new()))
            }
        };
        let offset = contents.len();
        let alignment = gpu.limits().min_uniform_buffer_offset_alignment as usize;
        contents.extend(bytes);
        contents.resize(offset + alignment.max(MAX_PARAMS_SIZE), 0);
        let mut window = page.clone();
        window.size = MAX_PARAMS_SIZE as u64;
        let bind_group = gpu.get_bind_group(layout, std::slice::from_ref(&window))?;
        leases.push(window);
        Ok(Params::Uniform(bind_group, offset as u32))
    }

    fn write_params_page(&mut self) -> Result<()> {
        self.params_page.take().map_or(Ok(()), |(page, contents)| self.gpu.write(&page, &contents))
    }
}

fn encode_params(
    kernel: &str,
    pipeline: &Pipeline,
    workgroup_count: usize,
    arguments: &Arguments,
) -> Result<Vec<u8>> {
    let mut bytes = vec![0; pipeline.params_size];
    let workgroup_count = Argument::Count(workgroup_count);
    for parameter in &pipeline.parameters {
        let name = parameter.name;
        let field = &mut bytes[parameter.offset..][..parameter.size];
        match if name == "workgroup_count" { Some(&workgroup_count) } else { arguments.find(name) }
        {
            Some(&Argument::Count(count)) => {
                let word = u32::try_from(count).map_err(|_| {
                    Error::Gpu(format!(
                        "parameter {name} of kernel {kernel} is {count}, which exceeds u32::MAX"
                    ))
                })?;
                field.copy_from_slice(&word.to_ne_bytes());
            }
            Some(Argument::Bytes(value)) => field.copy_from_slice(&value[..parameter.size]),
            _ => panic!("kernel {kernel} has no argument for parameter {name}"),
        }
    }
    Ok(bytes)
}
