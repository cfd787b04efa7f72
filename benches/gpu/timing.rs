//! Timings asynchronous GPU work.

use std::time::{Duration, Instant};

use segsparse::{Backend, Gpu, GpuProgram, Result};

use crate::harness::{Implementation, Role, SEGSPARSE, Timings, run_interleaved_for};
use crate::table::Cell;

const ROUND_COUNT: usize = 3;

pub fn run_comparison(implementations: Vec<Implementation<'_>>) -> Timings {
    run_interleaved_for(Duration::ZERO, ROUND_COUNT, implementations)
}

/// `run_batch(call_count)` must make that many calls, and wait for them.
pub fn wrap_batches<'a>(
    name: &'static str,
    mut run_batch: impl FnMut(usize) + 'a,
) -> Implementation<'a> {
    let time_calls = move |call_count| {
        let start = Instant::now();
        run_batch(call_count);
        start.elapsed().as_secs_f64()
    };
    let role = if name == SEGSPARSE { Role::Segsparse } else { Role::Baseline };
    Implementation { name, role, time_calls: Box::new(time_calls) }
}

/// A batch of runs of `program` is one submission, as in a solver. Encoding it is timed too.
pub fn wrap_program<'a>(
    name: &'static str,
    gpu: &'a Gpu,
    program: &'a GpuProgram,
) -> Implementation<'a> {
    wrap_batches(name, move |call_count| {
        let batch = gpu.capture(|| (0..call_count).try_for_each(|_| program.submit()));
        batch.and_then(|batch| batch.submit()).and_then(|()| gpu.synchronize()).unwrap();
    })
}

/// The device's time for each stage of `call`.
pub fn profile_stages<R>(gpu: &Gpu, call: impl FnOnce() -> Result<R>) -> Result<Cell> {
    let (result, stages) = gpu.profile(call);
    let descriptions = stages.iter().map(|stage| {
        format!("{} ×{} {}", stage.name, stage.dispatches, Cell::Seconds(stage.time.as_secs_f64()))
    });
    result.map(|_| Cell::Text(Vec::from_iter(descriptions).join(", ")))
}
