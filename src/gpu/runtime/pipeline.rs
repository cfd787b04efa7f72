//! Compiles each shader once, with explicit layouts.
//!
//! Group 0 has the storage bindings and group 1 the gate. The parameters are immediates, or on a
//! device without those, a uniform buffer with a dynamic offset in group 2.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use wgpu::BufferBindingType;

use super::Gpu;
use super::shader::{Binding, MAX_PARAMS_SIZE, Parameter, Shader, Target};
use crate::error::Result;
use crate::host::lock;

#[derive(Debug)]
pub(super) struct Pipeline {
    pub(super) inner: wgpu::ComputePipeline,
    pub(super) storage_layout: wgpu::BindGroupLayout,
    pub(super) bindings: Vec<Binding>,
    pub(super) parameters: Vec<Parameter>,
    pub(super) params_size: usize,
}

#[derive(Debug)]
pub(super) struct PipelineCache {
    pipelines: Mutex<HashMap<Shader, Arc<Pipeline>>>,
    pub(super) gate_layout: wgpu::BindGroupLayout,
    /// `None` if the parameters are immediates.
    pub(super) params_layout: Option<wgpu::BindGroupLayout>,
    has_runtime_checks: bool,
}

fn create_layout(
    device: &wgpu::Device,
    types: impl IntoIterator<Item = BufferBindingType>,
    has_dynamic_offset: bool,
) -> wgpu::BindGroupLayout {
    let create_entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None },
        count: None,
    };
    let entries: Vec<_> = (0..).zip(types).map(create_entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    })
}

impl PipelineCache {
    pub(super) fn new(device: &wgpu::Device, info: &wgpu::AdapterInfo) -> Self {
        // On GL, immediates are emulated with one call for each field.
        let has_immediates = device.features().contains(wgpu::Features::IMMEDIATES)
            && device.limits().max_immediate_size as usize >= MAX_PARAMS_SIZE
            && info.backend != wgpu::Backend::Gl;
        Self {
            pipelines: Mutex::default(),
            gate_layout: create_layout(device, [BufferBindingType::Uniform], false),
            params_layout: (!has_immediates)
                .then(|| create_layout(device, [BufferBindingType::Uniform], true)),
            has_runtime_checks: std::env::var_os("SEGSPARSE_GPU_CHECKS").is_some(),
        }
    }
}

impl Gpu {
    /// The workgroups in a full row of a dispatch.
    pub(super) fn grid_width(&self) -> usize {
        self.limits().max_compute_workgroups_per_dimension.min(1 << 15) as usize
    }

    pub(super) fn get_pipeline(&self, shader: &Shader) -> Result<Arc<Pipeline>> {
        let mut pipelines = lock(&self.0.pipelines.pipelines);
        if let Some(pipeline) = pipelines.get(shader) {
            return Ok(pipeline.clone());
        }
        self.check_element_type(shader.element)?;
        let pipeline = Arc::new(self.catch_errors(|| self.create_pipeline(shader))?);
        pipelines.insert(shader.clone(), pipeline.clone());
        Ok(pipeline)
    }

    fn create_pipeline(&self, shader: &Shader) -> Pipeline {
        let device = self.device();
        let cache = &self.0.pipelines;
        let label = format!("segsparse {} {}", shader.kernel.name, shader.element);
        let target = Target {
            subgroup_size: self.subgroup_size(),
            has_immediates: cache.params_layout.is_none(),
            grid_width: self.grid_width(),
        };
        let source = wgpu::ShaderModuleDescriptor {
            label: Some(&label),
            source: wgpu::ShaderSource::Wgsl(shader.build_source(target).into()),
        };
        let checks = wgpu::ShaderRuntimeChecks::all(cache.has_runtime_checks);
        // SAFETY: every index and loop bound in our shaders follows from lengths that the host has
        // checked, and from offsets and column indices that were validated at construction or
        // written by these kernels. The caller can write only values and merge keys, and no access
        // or loop depends on those for its bounds.
        let module = unsafe { device.create_shader_module_trusted(source, checks) };

        let bindings = shader.list_bindings();
        let parameters = shader.list_parameters();
        let alignment = parameters.iter().map(|parameter| parameter.size).max().unwrap_or(4);
        let params_size =
            parameters.last().map_or(0, |last| last.offset + last.size).next_multiple_of(alignment);
        let to_type =
            |binding: &Binding| BufferBindingType::Storage { read_only: !binding.is_writable };
        let storage_layout = create_layout(device, bindings.iter().map(to_type), false);
        let layouts = [&storage_layout, &cache.gate_layout].into_iter().chain(&cache.params_layout);
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &layouts.map(Some).collect::<Vec<_>>(),
            immediate_size: if target.has_immediates { params_size as u32 } else { 0 },
        });
        let inner = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&label),
            layout: Some(&layout),
            module: &module,
            entry_point: None,
            // Every kernel writes its workgroup memory before it uses what it reads there.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Pipeline { inner, storage_layout, bindings, parameters, params_size }
    }
}
