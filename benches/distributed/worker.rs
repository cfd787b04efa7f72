//! The code that each rank runs. Rank 0 prints the response as JSON.

use std::time::Instant;

use segsparse::dist::mpi::collective::SystemOperation;
use segsparse::dist::mpi::topology::SimpleCommunicator;
use segsparse::dist::mpi::traits::{AsRaw, Equivalence};
use segsparse::dist::{DistCsr, LogGp, Partition, Ranks, ReduceScatter, Split, mpi};
use segsparse::{Backend, Cpu, Device, Operator, Result, io};
use serde_json::{Value, json};

use crate::harness::compute_median;

pub fn handle_request(ranks: &Ranks, request: &Value) -> Result<()> {
    let response = if let Some(byte_count) = request["byte_count"].as_u64() {
        json!(time_reduce_scatter(ranks, byte_count / 8)?)
    } else if let Some(path) = request["path"].as_str() {
        json!(time_spmv(ranks, path, request)?)
    } else {
        json!(format!("{:?}", LogGp::calibrate(ranks)))
    };
    if ranks.rank() == 0 {
        println!("{response}");
    }
    Ok(())
}

/// The median of each of `N` implementations over `rounds`.
pub fn compute_medians<const N: usize>(rounds: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|index| {
        compute_median(&mut Vec::from_iter(rounds.iter().map(|round| round[index])))
    })
}

/// The seconds until the slowest rank has made `call_count` calls, after a warm-up.
fn time_calls(ranks: &Ranks, call_count: u64, mut call: impl FnMut()) -> f64 {
    let wait_for_all_ranks = || ranks.sum(0);
    (0..3).for_each(|_| call());
    wait_for_all_ranks();
    let start = Instant::now();
    (0..call_count).for_each(|_| call());
    wait_for_all_ranks();
    start.elapsed().as_secs_f64()
}

/// The seconds per call on `len` values, for segsparse and for MPI.
fn time_reduce_scatter(ranks: &Ranks, len: u64) -> Result<[f64; 2]> {
    let partition = Partition::even(ranks, len);
    let counts = Vec::from_iter((0..ranks.size()).map(|rank| partition.range(rank).count()));
    let mpi_counts = Vec::from_iter(counts.iter().map(|&count| count as i32));
    let blocks = Vec::from_iter((0..len).map(|index| (index + ranks.rank() as u64) as f64));
    let mut plan = ReduceScatter::commutative(ranks, &counts)?;
    let mut result = vec![0.0; counts[ranks.rank()]];
    let mut mpi_result = result.clone();
    let call_count = ((1 << 22) / len).clamp(1, 5000);
    let world = SimpleCommunicator::world();
    let rounds = [(); 5].map(|()| {
        let run_segsparse = || plan.run(&blocks, &mut result, |left, right| left + right).unwrap();
        // SAFETY: the lengths of `blocks` and `mpi_result` match `mpi_counts`.
        let run_mpi = || unsafe {
            mpi::ffi::MPI_Reduce_scatter(
                blocks.as_ptr().cast(),
                mpi_result.as_mut_ptr().cast(),
                mpi_counts.as_ptr(),
                f64::equivalent_datatype().as_raw(),
                SystemOperation::sum().as_raw(),
                world.as_raw(),
            );
        };
        [time_calls(ranks, call_count, run_segsparse), time_calls(ranks, call_count, run_mpi)]
    });
    assert!(result == mpi_result, "the sums differ from MPI's");
    Ok(compute_medians(&rounds).map(|seconds| seconds / call_count as f64))
}

fn time_spmv(ranks: &Ranks, path: &str, request: &Value) -> Result<f64> {
    let global_a = io::read::<f64>(path)?;
    let order = global_a.rows() as u64;
    let triplets = global_a
        .entries()
        .filter(|(row, _, _)| row % ranks.size() == ranks.rank())
        .map(|(row, col, value)| (row as u64, col as u64, value));
    let a = DistCsr::from_triplets(ranks, order, order, triplets)?;
    let split = match request["split"].as_str() {
        Some("rows") => Split::Rows,
        Some("columns") => Split::Columns,
        _ => Split::Auto,
    };
    let plan = a.plan_with(&Device::auto(), split)?;
    let local_rows = a.row_partition().range(ranks.rank());
    let local_rows = local_rows.start as usize..local_rows.end as usize;
    let global_x = Vec::from_iter((0..order).map(|index| 1.0 + (index % 7) as f64));
    let x = Cpu::new().upload(&global_x[local_rows.clone()])?;
    let mut y = Cpu::new().zeros(local_rows.len())?;
    let call_count = request["call_count"].as_u64().unwrap();
    let seconds = time_calls(ranks, call_count, || plan.apply(1.0, &x, 0.0, &mut y).unwrap());
    let expected = global_a.mul_vec(&global_x)?;
    approx::assert_relative_eq!(y[..], expected[local_rows], epsilon = 1e-9, max_relative = 1e-9);
    Ok(seconds)
}
