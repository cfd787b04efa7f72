//! A complete multigrid solve inside an application's wgpu frame, on the application's buffers.
//!
//! The refresh of the preconditioner and the solve are captured once. Each frame records them, on
//! the matrix's current values, and nothing is read back or awaited.

use std::error::Error;

use segsparse::solve::{Amg, AmgOptions, Method, Solver};
use segsparse::{Backend, Gpu, gallery, wgpu};

fn main() -> Result<(), Box<dyn Error>> {
    // The application's existing resources.
    let adapter = Gpu::adapters().into_iter().next().ok_or("there is no GPU adapter")?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let a = gallery::poisson2d::<f32>(32)?;
    let [sources, pressures] = ["sources", "pressures"].map(|label| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(label),
            size: 4 * a.rows() as u64,
            usage: wgpu::BufferUsages::STORAGE
                | wgpu::BufferUsages::COPY_DST
                | wgpu::BufferUsages::COPY_SRC,
            mapped_at_creation: false,
        })
    });

    // One-time set-up.
    let gpu = Gpu::from_device(device.clone(), queue.clone());
    let b = gpu.adopt(&sources, 0, a.rows())?;
    let mut x = gpu.adopt(&pressures, 0, a.rows())?;
    let mut matrix = gpu.upload_matrix(&a)?;
    let (amg, refresh) = Amg::prepare(&matrix, &AmgOptions::new())?;
    let mut solver = Solver::new(&gpu, Method::Cg).max_iterations(16);
    let program = gpu.capture(|| {
        refresh.submit()?;
        solver.enqueue(amg.matrix(), Some(&amg), &b, &mut x)
    })?;

    // The first frame has b = 0. Each later one starts from the previous frame's solution.
    for (expected_pressure, stiffness) in [(0.0, 1.0), (1.0, 4.5), (2.0, 0.1)] {
        // The application's shader could write `matrix.values()` instead, as in `embedding.rs`.
        matrix.set_values((&a * stiffness).values())?;
        let frame_sources = (&a * (expected_pressure * stiffness)).row_sums();
        queue.write_buffer(&sources, 0, bytemuck::cast_slice(&frame_sources));
        let mut encoder = device.create_command_encoder(&Default::default());
        program.record(&mut encoder);
        queue.submit([encoder.finish()]);

        // Only this example's check waits. An application would call `poll_report`.
        let report = solver.report()?;
        assert!(
            report.converged()
                && gpu
                    .download(&x)?
                    .iter()
                    .all(|pressure: &f32| (pressure - expected_pressure).abs() < 1e-3)
        );
        println!("pressure {expected_pressure}: {report}");
    }
    Ok(())
}
