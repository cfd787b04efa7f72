//! Captured solves, and iterative refinement on a GPU without double precision.

use segsparse::solve::{Amg, SolveOptions, Solver, Status, solve};
use segsparse::{Axpby, Backend, Complex64, VectorSpace, gallery};

use super::*;
use crate::support::assert_error;
use crate::support::devices::{get_shared_gpu, open_gpu_with_limits};
use crate::support::inputs::generate_values;

#[test]
fn captured_solve_is_reusable_and_stops_at_convergence() {
    let Some(gpu) = get_shared_gpu() else { return };
    let a = gallery::poisson2d::<f32>(20).unwrap();
    let amg = Amg::new(gpu, &a).unwrap();
    for method in SQUARE_METHODS {
        let mut b = gpu.zeros::<f32>(400).unwrap();
        let mut x = gpu.zeros(400).unwrap();
        let mut solver = Solver::new(gpu, method).restart(4).max_iterations(20);
        let program = gpu.capture(|| solver.enqueue(amg.matrix(), Some(&amg), &b, &mut x)).unwrap();
        program.submit().unwrap();
        assert_eq!(
            (gpu.download(&x).unwrap(), solver.report().unwrap().status),
            (vec![0.0; 400], Status::Converged)
        );
        for seed in [1, 2] {
            let new_b = generate_values(400, seed);
            gpu.axpby(Axpby::new(1.0, &gpu.upload(&new_b).unwrap(), 0.0), &mut b).unwrap();
            program.submit().unwrap();
            let result = (gpu.download(&x).unwrap(), solver.report().unwrap());
            assert_solves(&a, &new_b, &result, &method.to_string());
            assert!(result.1.iterations < 12, "{method} {}", result.1);
        }
        assert_error(gpu.capture(|| solver.solve(amg.matrix(), &b, &mut x).map(drop)), "captur");
    }
}

#[test]
fn refinement_reaches_double_precision_on_single_precision_gpu() {
    fn check<T: Scalar>(a: Csr<T>) {
        let device = open_gpu_with_limits(Default::default());
        assert!(!device.supports::<T>());
        let b = generate_values(a.rows(), 1);
        let mut x = vec![T::ZERO; a.rows()];
        let solution = solve(&device, &a, &b, &mut x, &SolveOptions::new().rtol(1e-12)).unwrap();
        assert!(
            solution.best.report.converged() && relative_residual(&a, &b, &x) < 1.1e-12,
            "{solution:?}"
        );
    }
    if get_shared_gpu().is_some() {
        check(&gallery::poisson2d::<f64>(20).unwrap() * 1e50);
        check(build_nonsymmetric::<Complex64>(5.0));
    }
}
