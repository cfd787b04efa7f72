//! segsparse inside a wgpu application: the application's device, buffers, shader and encoder.
//!
//! Each frame, the application's shader writes the matrix's values, and an SpMV and a scan follow
//! in the same encoder. segsparse allocates, submits and awaits nothing per frame.

use std::error::Error;

use segsparse::wgpu::{self, util::DeviceExt};
use segsparse::{Backend, Gpu, Scan, gallery};

const DOUBLE_VALUES_SHADER: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<f32>;

    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        if id.x < arrayLength(&values) {
            values[id.x] *= 2.0;
        }
    }";

fn main() -> Result<(), Box<dyn Error>> {
    // The application's existing resources.
    let adapter = Gpu::adapters().into_iter().next().ok_or("there is no GPU adapter")?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let a = gallery::poisson2d::<f32>(32)?;
    let displacements = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: Some("displacements"),
        contents: bytemuck::cast_slice(&vec![1f32; a.cols()]),
        usage: wgpu::BufferUsages::STORAGE,
    });

    // One-time set-up.
    let gpu = Gpu::from_device(device.clone(), queue.clone());
    let matrix = gpu.upload_matrix(&a)?;
    let x = gpu.adopt(&displacements, 0, a.cols())?;
    let mut forces = gpu.zeros(a.rows())?;
    let mut prefix_sums = gpu.zeros(a.rows())?;
    let spmv = matrix.plan()?.prepare(1.0, &x, 0.0, &mut forces)?;
    let scan = gpu.prepare_scan(Scan::Inclusive, &forces, &mut prefix_sums)?;

    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some("double values"),
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(DOUBLE_VALUES_SHADER.into()),
        }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let values = matrix.values().next().ok_or("the matrix has no value buffer")?;
    let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry { binding: 0, resource: values.binding() }],
    });

    for _frame in 0..3 {
        let mut encoder = device.create_command_encoder(&Default::default());
        {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bind_group, &[]);
            pass.dispatch_workgroups(values.len().div_ceil(64) as u32, 1, 1);
        }
        spmv.record(&mut encoder);
        scan.record(&mut encoder);
        queue.submit([encoder.finish()]);
    }

    let total = gpu.download(&prefix_sums)?[a.rows() - 1];
    assert_eq!(total, 8.0 * a.values().iter().sum::<f32>());
    println!("after three frames on {gpu}, the forces sum to {total}");
    Ok(())
}
