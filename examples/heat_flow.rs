//! Time-dependent finite elements: a plate whose conductivity grows with its temperature is heated
//! at one edge and cooled at the other. After the first step nothing is sorted or analysed again.

use segsparse::solve::{Amg, AmgOptions, Method, Solver};
use segsparse::{AssemblyPlan, Coo, Cpu, Dirichlet, Result};

/// The domain is the unit square.
const NODES_PER_SIDE: usize = 60;
const NODE_COUNT: usize = NODES_PER_SIDE * NODES_PER_SIDE;
const TIME_STEP: f64 = 0.2;
/// A quarter of an element's area is lumped at each corner.
const CORNER_MASS: f64 = 0.25 / ((NODES_PER_SIDE - 1) * (NODES_PER_SIDE - 1)) as f64;

/// The corners of each square element, anticlockwise.
fn iter_elements() -> impl Iterator<Item = [usize; 4]> {
    let first_corners =
        (0..NODE_COUNT - NODES_PER_SIDE).filter(|node| node % NODES_PER_SIDE != NODES_PER_SIDE - 1);
    first_corners.map(|node| [node, node + 1, node + 1 + NODES_PER_SIDE, node + NODES_PER_SIDE])
}

/// The triplets of M + dt·K, always in the same order.
fn assemble_triplets(temperature: &[f64]) -> impl Iterator<Item = (usize, usize, f64)> {
    iter_elements().flat_map(|corners| {
        let conductivity = 1.0 + corners.iter().map(|&node| temperature[node]).sum::<f64>() / 4.0;
        (0..16).map(move |index| (index / 4, index % 4)).map(move |(i, j): (usize, usize)| {
            let stiffness = conductivity * [4.0, -1.0, -2.0, -1.0][i.abs_diff(j)] / 6.0;
            (corners[i], corners[j], TIME_STEP * stiffness + if i == j { CORNER_MASS } else { 0.0 })
        })
    })
}

fn main() -> Result<()> {
    let cpu = Cpu::new();
    let mut temperature = vec![0.0; NODE_COUNT];
    let boundary_nodes: Vec<_> =
        (0..NODES_PER_SIDE).chain(NODE_COUNT - NODES_PER_SIDE..NODE_COUNT).collect();
    let boundary = Dirichlet::new(NODE_COUNT, &boundary_nodes)?;
    let boundary_values = [[1.0; NODES_PER_SIDE], [0.0; NODES_PER_SIDE]].concat();

    let (assembly, mut a) = AssemblyPlan::new(&Coo::from_triplets(
        NODE_COUNT,
        NODE_COUNT,
        assemble_triplets(&temperature),
    )?)?;
    boundary.apply(&mut a, &mut vec![0.0; NODE_COUNT], &boundary_values)?;
    let mut amg = Amg::with_options(&cpu, &a, &AmgOptions::new().refreshable(true))?;
    let mut solver = Solver::new(&cpu, Method::Cg).rtol(1e-10);

    let mut values = Vec::new();
    let mut b = vec![0.0; NODE_COUNT];
    let mut iteration_count = 0;
    for _step in 0..20 {
        values.splice(.., assemble_triplets(&temperature).map(|triplet| triplet.2));
        assembly.refill(&mut a, &values)?;
        b.fill(0.0);
        iter_elements().flatten().for_each(|node| b[node] += CORNER_MASS * temperature[node]);
        boundary.apply(&mut a, &mut b, &boundary_values)?;
        amg.refresh(&a)?;
        let report = solver.solve_with(amg.matrix(), &amg, &b, &mut temperature)?;
        assert!(report.converged(), "{report}");
        iteration_count += report.iterations;
    }

    // In the steady state, T + T²/2 falls linearly from one edge to the other.
    for (node, value) in temperature.iter().enumerate() {
        let height = (node / NODES_PER_SIDE) as f64 / (NODES_PER_SIDE - 1) as f64;
        approx::assert_abs_diff_eq!(
            value + value * value / 2.0,
            1.5 * (1.0 - height),
            epsilon = 1e-6
        );
    }
    println!("20 steps reached the steady state in {iteration_count} iterations");
    Ok(())
}
