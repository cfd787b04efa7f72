//! The pool, the SIMD level and the cancellation token of the caller's `Cpu` reach every call.

use std::ops::ControlFlow;
use std::time::Duration;

use segsparse::solve::{
    Amg, AmgOptions, BlockJacobi, Chebyshev, Ilu, IluKind, Jacobi, MatrixFree, Method,
    Preconditioner, SolveOptions, Solver, solve,
};
use segsparse::{CancellationToken, Cpu, Device, ErrorKind, Result, gallery};

use super::*;
use crate::support::devices::list_cpus;
use crate::support::inputs::generate_values;

fn create_cancelled_cpu() -> Cpu {
    let token = CancellationToken::new();
    token.cancel();
    Cpu::new().with_cancellation(token)
}

/// The result of each set-up, and of a solve with each preconditioner.
fn run_all_entry_points(device: &impl VectorSpace, a: &Csr<f64>, b: &[f64]) -> Vec<Result<()>> {
    let refreshable = AmgOptions::new().block_size(2).refreshable(true);
    let mut results = vec![
        Jacobi::new(device, a.t()).map(drop),
        BlockJacobi::new(device, a, 2).map(drop),
        Chebyshev::new(device, a, 2).map(drop),
        Ilu::new(device, a, IluKind::Ilu0).map(drop),
        Amg::with_options(device, a, &refreshable).and_then(|mut amg| amg.refresh(a)),
    ];
    for preconditioner in [Preconditioner::Amg, Preconditioner::Ic0, Preconditioner::Ilut] {
        let options = SolveOptions::new().preconditioner(preconditioner).max_iterations(2);
        results.push(solve(device, a, b, &mut vec![0.0; b.len()], &options).map(drop));
    }
    results
}

#[test]
fn cancelled_device_fails_every_entry_point() {
    let a = gallery::poisson2d::<f64>(20).unwrap();
    let b = generate_values(a.rows(), 1);
    let cpu = create_cancelled_cpu();
    let mut results = run_all_entry_points(&cpu, &a, &b);
    results.extend(run_all_entry_points(&Device::auto_with(cpu.clone()), &a, &b));
    results.push(cpu.install(|| a.solve(&b).map(drop)));
    results.push(cpu.install(|| Ilu::ic0(&a).map(drop)));
    for (index, result) in results.into_iter().enumerate() {
        assert_eq!(result.map_err(|error| error.kind()), Err(ErrorKind::Cancelled), "call {index}");
    }
}

/// A call that used the current `Cpu` instead of the given one would be cancelled.
#[test]
fn entry_points_use_only_the_given_device() {
    let a = gallery::poisson2d::<f64>(40).unwrap();
    let b = generate_values(a.rows(), 1);
    let cpu = Cpu::new();
    let device = Device::auto();
    create_cancelled_cpu().install(|| {
        run_all_entry_points(&cpu, &a, &b).into_iter().for_each(Result::unwrap);
        run_all_entry_points(&device, &a, &b).into_iter().for_each(Result::unwrap);
    });
}

#[test]
fn operators_run_with_the_pool_and_simd_level_of_the_solver() {
    for cpu in list_cpus().map(|cpu| cpu.with_threads(5).unwrap()) {
        let mut observed = None;
        let identity = MatrixFree::new((2, 2), |x: &[f64], y: &mut [f64]| {
            observed = Some((Cpu::new().threads(), Cpu::new().simd()));
            y.copy_from_slice(x);
        });
        let report = Solver::new(&cpu, Method::Cg).solve(&identity, &[1.0; 2], &mut [0.0; 2]);
        assert!(report.unwrap().converged());
        assert_eq!(observed, Some((5, cpu.simd())));
    }
}

#[test]
fn amg_gives_the_same_bits_on_pools_of_any_size() {
    let diffusion = gallery::checkerboard::<f64>(32).unwrap();
    let elasticity = gallery::elasticity::<f64>(14).unwrap();
    for (a, block_size) in [(diffusion, 1), (elasticity, 3)] {
        let b = generate_values(a.rows(), 1);
        let [serial, parallel @ ..] = [1, 2, 3, 8].map(|thread_count| {
            let cpu = Cpu::new().with_threads(thread_count).unwrap();
            assert_eq!(cpu.threads(), thread_count);
            let mut y = vec![0.0; a.rows()];
            // The token fails the set-up if it runs on any other pool.
            create_cancelled_cpu().install(|| {
                let options = AmgOptions::new().block_size(block_size);
                let amg = Amg::with_options(&cpu, &a, &options).unwrap();
                assert!(amg.level_sizes().len() > 2, "{amg:?}");
                amg.apply(1.0, &b, 0.0, &mut y).unwrap();
            });
            Vec::from_iter(y.into_iter().map(f64::to_bits))
        });
        assert!(parallel.iter().all(|bits| *bits == serial), "block_size = {block_size}");
    }
}

#[test]
fn cancellation_ends_the_iterations() {
    let a = gallery::poisson2d::<f64>(30).unwrap();
    let token = CancellationToken::new();
    let cpu = Cpu::new().with_cancellation(token.clone());
    let mut last_iteration = 0;
    let result = Solver::new(&cpu, Method::Cg)
        .on_iteration(|iteration, _| {
            last_iteration = iteration;
            if iteration == 3 {
                token.cancel();
            }
            ControlFlow::Continue(())
        })
        .solve(&a, &generate_values(900, 1), &mut [0.0; 900]);
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(last_iteration, 3);
}

#[test]
fn cancellation_ends_a_running_factorization() {
    // The complete factorisation takes more than 10¹⁰ operations.
    let a = gallery::poisson3d::<f64>(30).unwrap();
    let token = CancellationToken::new();
    let cpu = Cpu::new().with_cancellation(token.clone());
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(50));
        token.cancel();
    });
    let result = Ilu::new(&cpu, &a, IluKind::Ilut { drop_tolerance: 0.0, max_fill: a.rows() });
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
}
