//! A solve converges on the true residual, or its status gives the cause.

use std::ops::ControlFlow;

use segsparse::solve::{Breakdown, Method, Solver, Status};
use segsparse::{Csr, VectorSpace, gallery};

use super::*;
use crate::on_each_backend;
use crate::support::inputs::{build_matrix, generate_values};

fn check_trivial_systems(device: &impl VectorSpace) {
    let a = build_matrix::<f32>(2, 2, &[(0, 0, 2.0), (1, 1, 2.0)]);
    for method in SQUARE_METHODS.into_iter().chain([Method::Lsmr]) {
        let mut solver = Solver::new(device, method);
        for (b, initial_guess, expected, iterations) in [
            ([0.0, 0.0], [3.0, 1.0], [0.0, 0.0], 0),
            ([2.0, 4.0], [1.0, 2.0], [1.0, 2.0], 0),
            ([2.0, 4.0], [0.0, 0.0], [1.0, 2.0], 1),
            ([2e-30, 4e-30], [0.0, 0.0], [1e-30, 2e-30], 1),
            ([1e38, 2e38], [0.0, 0.0], [5e37, 1e38], 1),
        ] {
            let (x, report) = run_solver(device, &mut solver, &a, None, &b, &initial_guess);
            assert_eq!(
                (report.status, report.iterations),
                (Status::Converged, iterations),
                "{method} {b:?}"
            );
            approx::assert_relative_eq!(x[..], expected[..], epsilon = 0.0, max_relative = 1e-6);
        }
        assert!(
            solve_from_zero(device, method, &Csr::<f32>::zeros(0, 0).unwrap(), None, &[])
                .1
                .converged()
        );
    }
}

#[test]
fn extreme_right_hand_sides_and_exact_guesses_converge() {
    on_each_backend!(f32, |device| check_trivial_systems(device));
}

fn check_true_residual(device: &impl VectorSpace) {
    let shift =
        build_matrix::<f32>(8, 8, &(0..8).map(|row| ((row + 1) % 8, row, 1.0)).collect::<Vec<_>>());
    let unit_vector: Vec<_> = (0..8).map(|row| f32::from(row == 0)).collect();
    let mut solver = Solver::new(device, Method::Gmres).restart(2).max_iterations(3);
    let report = run_solver(device, &mut solver, &shift, None, &unit_vector, &[0.0; 8]).1;
    assert!(!report.converged() && report.residual == 1.0 && report.iterations <= 3, "{report}");

    // The relative residual of this guess overflows, and the norms of this matrix underflow.
    let identity = Csr::<segsparse::Complex32>::identity(1).unwrap();
    let [tiny, large_guess] = [1e-30, 1e10].map(|value| [to_scalar(value)]);
    let (x, report) = run_solver(
        device,
        &mut Solver::new(device, Method::Cg),
        &identity,
        None,
        &tiny,
        &large_guess,
    );
    assert!(!report.converged() || relative_residual(&identity, &tiny, &x) < 1e-5, "{report}");
    let tiny_column = build_matrix::<f32>(2, 1, &[(0, 0, 1e-25), (1, 0, 1e-25)]);
    let (x, report) = solve_from_zero(device, Method::Lsmr, &tiny_column, None, &[1.0; 2]);
    assert!(
        !report.converged() || relative_residual(&tiny_column, &[1.0; 2], &x) < 1e-5,
        "{report}"
    );

    let a = gallery::poisson2d::<f32>(12).unwrap();
    let b = generate_values(144, 1);
    let (x, report) = run_solver(
        device,
        &mut Solver::new(device, Method::Cg).rtol(1e-10),
        &a,
        None,
        &b,
        &[0.0; 144],
    );
    assert_eq!(report.status, Status::Stagnation);
    assert!(report.residual > 1e-10 && relative_residual(&a, &b, &x) < 1e-5);

    for method in SQUARE_METHODS {
        let (x, report) = run_solver(
            device,
            &mut Solver::new(device, method).max_iterations(5),
            &a,
            None,
            &b,
            &[0.0; 144],
        );
        assert_eq!((report.status, report.iterations), (Status::IterationLimit, 5));
        approx::assert_relative_eq!(
            report.residual,
            relative_residual(&a, &b, &x),
            max_relative = 1e-4
        );
        approx::assert_relative_eq!(report.residual, report.history[5], max_relative = 1e-3);
        let report = run_solver(
            device,
            &mut Solver::new(device, method).atol(0.5),
            &a,
            None,
            &b,
            &[0.0; 144],
        )
        .1;
        assert!(report.converged() && (0.01..0.1).contains(&report.residual), "{method} {report}");
    }
}

#[test]
fn convergence_is_tested_on_the_true_residual() {
    on_each_backend!(f32, |device| check_true_residual(device));
}

fn check_breakdowns(device: &impl VectorSpace) {
    let get_status = |method, a: &Csr<f32>, b: &[f32]| {
        let (x, report) = solve_from_zero(device, method, a, None, b);
        assert!(x.iter().all(|value| value.is_finite()), "{method}");
        report.status
    };
    let swap = build_matrix(2, 2, &[(0, 1, 1.0), (1, 0, 1.0)]);
    assert_eq!(
        get_status(Method::Bicgstab, &swap, &[1.0, 0.0]),
        Status::Breakdown(Breakdown::Orthogonality)
    );
    assert_eq!(
        get_status(Method::Cg, &swap, &[1.0, 0.0]),
        Status::Breakdown(Breakdown::IndefiniteMatrix)
    );
    assert_eq!(
        get_status(Method::Gmres, &build_matrix(2, 2, &[(0, 0, 1.0)]), &[0.0, 1.0]),
        Status::Breakdown(Breakdown::Singular)
    );
    let general = build_nonsymmetric::<f32>(1.0);
    let b = generate_values(144, 1);
    for method in [Method::Cg, Method::Minres] {
        let mut solver = Solver::new(device, method).max_iterations(40);
        let report = run_solver(device, &mut solver, &general, None, &b, &[0.0; 144]).1;
        assert_eq!(report.status, Status::Breakdown(Breakdown::NotSymmetric));
    }
    let not_finite = Status::Breakdown(Breakdown::NotFinite);
    for method in SQUARE_METHODS.into_iter().chain([Method::Lsmr]) {
        assert_eq!(get_status(method, &swap, &[1.0, f32::NAN]), not_finite);
        assert_eq!(get_status(method, &swap, &[f32::INFINITY, 1.0]), not_finite);
        assert_eq!(
            get_status(method, &build_matrix(2, 2, &[(0, 0, f64::NAN), (1, 1, 1.0)]), &[1.0, 1.0]),
            not_finite
        );
    }
}

#[test]
fn breakdown_reports_its_cause_and_keeps_x_finite() {
    on_each_backend!(f32, |device| check_breakdowns(device));
}

fn check_callback(device: &impl VectorSpace) {
    let a = gallery::poisson2d::<f32>(20).unwrap();
    let b = generate_values(400, 1);
    let mut estimates = Vec::new();
    let mut solver = Solver::new(device, Method::Cg).on_iteration(|iteration, residual| {
        estimates.push(residual);
        if iteration == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let (x, report) = run_solver(device, &mut solver, &a, None, &b, &[0.0; 400]);
    drop(solver);
    assert_eq!((report.status, &estimates[..]), (Status::Stopped, &report.history[1..4]));
    assert!(report.iterations <= 8 && relative_residual(&a, &b, &x) < 0.5);
}

#[test]
fn callback_stops_the_solve() {
    on_each_backend!(f32, |device| check_callback(device));
}
