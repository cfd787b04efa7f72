//! Compares scan and segmented sum with a copy on the device that moves as many bytes.

use segsparse::{Backend, Gpu, GpuProgram, Result, Scalar, Scan, wgpu};

use crate::harness::SEGSPARSE;
use crate::table::Cell::{Seconds, Speedup, Text};
use crate::table::Tables;
use crate::timing::{profile_stages, run_comparison, wrap_batches, wrap_program};

const COPY: &str = "copy";
const COPY_WORKGROUP_SIZE: usize = 256;
const COPY_GRID_WIDTH: usize = 1024;
const COPY_SHADER: &str = "
    @group(0) @binding(0) var<storage> input: array<vec4<u32>>;
    @group(0) @binding(1) var<storage, read_write> output: array<vec4<u32>>;

    @compute @workgroup_size(256)
    fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        let index = id.y * 256u * 1024u + id.x;
        if index < arrayLength(&output) {
            output[index] = input[index];
        }
    }";

pub fn run_benchmarks(gpu: &Gpu, tables: &mut Tables, len: usize) -> Result<()> {
    let values = Vec::from_iter((0..len as u32).map(|index| index % 9));
    let input = gpu.upload(&values)?;
    let mut output = gpu.zeros(len)?;
    let program = gpu.prepare_scan(Scan::Inclusive, &input, &mut output)?;
    compare_with_copy(gpu, tables, "scan of u32".into(), &program, 8 * len)?;
    let expected = values.iter().scan(0, |sum, value| {
        *sum += value;
        Some(*sum)
    });
    assert!(gpu.download(&output)?.into_iter().eq(expected), "the scan is wrong");

    for max_length in [8, 64, 4096] {
        time_segmented_sum::<f32>(gpu, tables, len, max_length)?;
        if gpu.supports::<f64>() {
            time_segmented_sum::<f64>(gpu, tables, len / 2, max_length)?;
        }
    }
    Ok(())
}

fn time_segmented_sum<T: Scalar>(
    gpu: &Gpu,
    tables: &mut Tables,
    len: usize,
    max_length: usize,
) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let next_end = |&end: &usize| (end < len).then(|| len.min(end + rng.usize(..=max_length)));
    let offsets = Vec::from_iter(std::iter::successors(Some(0), next_end));
    let values = gpu.upload(&vec![T::ONE; len])?;
    let mut sums = gpu.zeros(offsets.len() - 1)?;
    let program = gpu.prepare_segmented_sum(&offsets, &values, &mut sums)?;
    let byte_count = size_of::<T>() * (len + offsets.len()) + 4 * offsets.len();
    compare_with_copy(
        gpu,
        tables,
        format!("sums of 0 to {max_length} {}", T::TYPE),
        &program,
        byte_count,
    )?;
    let expected = offsets.array_windows().map(|[start, end]| T::from_f64((end - start) as f64));
    assert!(gpu.download(&sums)?.into_iter().eq(expected), "the segmented sum is wrong");
    Ok(())
}

/// The baseline is the faster of the driver's copy and a shader's.
fn compare_with_copy(
    gpu: &Gpu,
    tables: &mut Tables,
    case: String,
    program: &GpuProgram,
    byte_count: usize,
) -> Result<()> {
    let device = gpu.device();
    let vector_count = byte_count / 32;
    let vectors = [gpu.zeros::<u32>(4 * vector_count)?, gpu.zeros(4 * vector_count)?];
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(COPY_SHADER.into()),
        }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[0, 1].map(|binding| wgpu::BindGroupEntry {
            binding,
            resource: vectors[binding as usize].binding(),
        }),
    });
    let grid = [COPY_GRID_WIDTH, vector_count.div_ceil(COPY_WORKGROUP_SIZE * COPY_GRID_WIDTH), 1];
    let shader_copy =
        GpuProgram::custom(gpu, &pipeline, &[bind_group], grid.map(|extent| extent as u32));
    let driver_copy = wrap_batches(COPY, |call_count| {
        let mut encoder = device.create_command_encoder(&Default::default());
        for _ in 0..call_count {
            encoder.copy_buffer_to_buffer(
                vectors[0].buffer(),
                0,
                vectors[1].buffer(),
                0,
                16 * vector_count as u64,
            );
        }
        gpu.queue().submit([encoder.finish()]);
        gpu.synchronize().unwrap();
    });

    let timings = run_comparison(vec![
        wrap_program(SEGSPARSE, gpu, program),
        wrap_program(COPY, gpu, &shader_copy),
        driver_copy,
    ]);
    let seconds = timings.get_seconds(SEGSPARSE);
    let copy_seconds = timings.get_seconds(COPY);
    let row = vec![
        ("case", Text(case)),
        (SEGSPARSE, Seconds(seconds)),
        (COPY, Seconds(copy_seconds)),
        ("copy bandwidth", Text(format!("{:.0} GB/s", byte_count as f64 / copy_seconds / 1e9))),
        ("ratio", Speedup(Some(copy_seconds / seconds))),
        ("stages", profile_stages(gpu, || program.submit())?),
    ];
    tables.push("Scan and segmented sum", row);
    Ok(())
}
