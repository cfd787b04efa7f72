//! A distributed Poisson problem: `mpirun -n 4 target/debug/examples/many_ranks`.

use segsparse::dist::{DistCsr, Partition, Ranks};
use segsparse::solve::{Amg, Method, Solver};
use segsparse::{Cpu, Device, Result};

const NODES_PER_SIDE: u64 = 200;
const ORDER: u64 = NODES_PER_SIDE * NODES_PER_SIDE;

/// The triplets of the five-point stencil in `row`.
fn assemble_row(row: u64) -> impl Iterator<Item = (u64, u64, f64)> {
    let x = row % NODES_PER_SIDE;
    let y = row / NODES_PER_SIDE;
    [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)]
        .into_iter()
        .filter(|&(x, y)| x < NODES_PER_SIDE && y < NODES_PER_SIDE)
        .map(move |(x, y)| (row, y * NODES_PER_SIDE + x, -1.0))
        .chain([(row, row, 4.0)])
}

fn main() -> Result<()> {
    Ranks::with_world(|ranks| {
        let assembled_rows = Partition::even(ranks, ORDER).range(ranks.rank());
        let a = DistCsr::from_triplets(ranks, ORDER, ORDER, assembled_rows.flat_map(assemble_row))?;

        // Multigrid on each diagonal block. If that fails on one rank, all ranks return the error.
        let amg = ranks.agree(a.own_block().and_then(|block| Amg::new(&Cpu::new(), &block)))?;
        let plan = a.plan(&Device::auto())?;
        let local_row_count = a.own_shape().0;
        let b = a.mul_vec(&vec![1.0; local_row_count])?;
        let mut x = vec![0.0; local_row_count];
        let report = Solver::new(ranks, Method::Cg).solve_with(&plan, &amg, &b, &mut x)?;

        assert!(report.converged() && x.iter().all(|x| (x - 1.0).abs() < 1e-5));
        if ranks.rank() == 0 {
            println!("CG on {} ranks {report}", ranks.size());
        }
        Ok(())
    })
}
