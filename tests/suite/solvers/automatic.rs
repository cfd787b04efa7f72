//! Solves that select their own method and preconditioner.

use segsparse::solve::{Amg, AmgOptions, Method, Preconditioner, SolveOptions, solve};
use segsparse::{Complex64, Csr, Device, ErrorKind, gallery, io};

use super::*;
use crate::support::devices::list_test_devices;
use crate::support::inputs::{build_matrix, generate_values};
use crate::support::{assert_error, find_data_directory};

#[test]
fn selection_depends_on_matrix_properties() {
    let saddle = build_matrix(2, 2, &[(0, 0, 1.0), (0, 1, 2.0), (1, 0, 2.0)]);
    for test_device in list_test_devices::<f64>() {
        for (a, method, preconditioner) in [
            (gallery::poisson2d::<f64>(20).unwrap(), Method::Cg, Preconditioner::Amg),
            (build_hermitian(12.0), Method::Cg, Preconditioner::Jacobi),
            (build_nonsymmetric(12.0), Method::Bicgstab, Preconditioner::Jacobi),
            (saddle.clone(), Method::Minres, Preconditioner::None),
            (
                randomize_values(&gallery::uniform(10, 30, 5, 0).unwrap(), 1),
                Method::Lsmr,
                Preconditioner::Jacobi,
            ),
        ] {
            let b = generate_values(a.rows(), 1);
            let mut x = vec![0.0; a.cols()];
            let best =
                solve(&test_device.device, &a, &b, &mut x, &SolveOptions::new()).unwrap().best;
            assert_eq!((best.method, best.preconditioner), (method, preconditioner));
            assert_solves(&a, &b, &(x, best.report), &test_device.name);
        }
    }
}

#[test]
fn zero_pivot_falls_back_to_next_candidate() {
    let a = build_nonsymmetric::<f64>(0.0);
    let b = generate_values(a.rows(), 1);
    let mut x = vec![0.0; a.cols()];
    let solution = solve(&Device::auto(), &a, &b, &mut x, &SolveOptions::new()).unwrap();
    assert!(solution.failures[0].contains("ilu0 could not be set up"), "{solution:?}");
    assert_solves(&a, &b, &(x, solution.best.report), "a zero diagonal");
}

#[test]
fn least_squares_handles_extreme_scales_and_nearly_consistent_systems() {
    for (triplets, b, expected) in [
        (&[(0, 0, 1e-25), (1, 0, 1e-25)][..], &[1.0, 1.0][..], &[1e25][..]),
        (&[(0, 0, 1e25), (1, 0, 1e25)], &[1.0, 3.0], &[2e-25]),
        (&[(0, 0, 1.0), (1, 0, 1.0)], &[1.0, 1.0001], &[1.00005]),
        (&[(0, 0, 1.0), (1, 1, 1e-6)], &[1.0, 1.0, 0.0], &[1.0, 1e6]),
        // The solution of minimum norm.
        (&[(0, 0, 3e-25), (0, 1, 4e-25)], &[25e-25], &[3.0, 4.0]),
        (&[(0, 0, 1e9), (1, 1, 1.0), (1, 2, 1.0)], &[1.0, 1.0], &[1e-9, 0.5, 0.5]),
    ] {
        let x = build_matrix::<f32>(b.len(), expected.len(), triplets).solve(b).unwrap();
        approx::assert_relative_eq!(x[..], expected, epsilon = 0.0, max_relative = 1e-5);
    }
}

#[test]
fn indefinite_matrix_with_positive_diagonal_is_solved() {
    let a = build_matrix::<f64>(2, 2, &[(0, 0, 1.0), (0, 1, 2.0), (1, 0, 2.0), (1, 1, 1.0)]);
    let options = SolveOptions::new;
    for options in [
        options(),
        options().method(Method::Minres),
        options().preconditioner(Preconditioner::None),
    ] {
        let mut x = vec![0.0; 2];
        let report = solve(&Device::auto(), &a, &[1.0, 0.0], &mut x, &options).unwrap().best.report;
        assert_solves(&a, &[1.0, 0.0], &(x, report), "indefinite");
    }
}

#[test]
fn dense_row_and_column_keep_setup_linear() {
    let mut a = gallery::arrow::<f64>(200_000).unwrap();
    a.update(|row, col, value| if row > 0 && col == 0 { -0.5 } else { value });
    let b = a.row_sums();
    let mut x = vec![0.0; a.cols()];
    let options = SolveOptions::new().preconditioner(Preconditioner::Ilu0);
    assert!(solve(&Device::auto(), &a, &b, &mut x, &options).unwrap().best.report.converged());

    let grid = gallery::poisson2d::<f64>(60).unwrap();
    let coupled = &grid + &(&gallery::arrow::<f64>(3600).unwrap() * 1e-3);
    let amg = Amg::with_options(&segsparse::Cpu::new(), &coupled, &AmgOptions::new().block_size(2))
        .unwrap();
    assert!(amg.level_sizes()[1].1 < 2 * coupled.nnz(), "{amg:?}");
}

#[test]
fn failed_solve_does_not_increase_the_residual() {
    let singular = build_path_laplacian::<f64>(30);
    let b = generate_values(30, 1);
    for options in [SolveOptions::new(), SolveOptions::new().method(Method::Minres)] {
        let mut x = vec![0.0; 30];
        let report = solve(&Device::auto(), &singular, &b, &mut x, &options.max_iterations(200))
            .unwrap()
            .best
            .report;
        assert!(!report.converged() && report.residual <= 1.0, "{report}");
        approx::assert_relative_eq!(
            report.residual,
            relative_residual(&singular, &b, &x),
            max_relative = 0.1
        );
    }
}

#[test]
fn invalid_or_singular_system_error_names_the_cause() {
    let a = build_nonsymmetric::<f64>(5.0);
    let cg = SolveOptions::new().method(Method::Cg);
    assert_error(solve(&Device::auto(), &a, &[1.0; 144], &mut [0.0; 144], &cg), "not symmetric");
    assert_error(a.solve(&[1.0]), "b (one value per row)");
    assert_error(a.solve(&[f64::NAN; 144]), "b holds NaN in row 0");
    assert_error(
        build_matrix(2, 2, &[(1, 0, f64::INFINITY)]).solve(&[1.0; 2]),
        "inf at row 1, column 0",
    );
    assert_error(build_matrix(2, 2, &[(0, 0, 1.0)]).solve(&[1.0; 2]), "no solution was found");
}

#[test]
fn real_matrices_are_solved_with_default_options() {
    fn check<T: Scalar>(a: Csr<T>, name: &str) {
        let b = a.mul_vec(&vec![T::ONE; a.cols()]).unwrap();
        assert!(relative_residual(&a, &b, &a.solve(&b).expect(name)) <= 1.01e-8, "{name}");
    }
    let Some(directory) = find_data_directory("matrices") else { return };
    let extra_names = ["cage11", "af23560", "memplus", "add32", "sherman5", "jpwh_991", "young1c"];
    let manifest = std::fs::read_to_string(directory.join("MANIFEST.tsv")).unwrap();
    let rows = manifest.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    for row in rows.filter(|row| row[9] == "yes" || extra_names.contains(&row[0])) {
        let path = directory.join(format!("{}.mtx.gz", row[0]));
        match row[4] {
            "complex" => check(io::read::<Complex64>(path).unwrap(), row[0]),
            _ => check(io::read::<f64>(path).unwrap(), row[0]),
        }
    }
}

#[test]
fn invalid_option_is_an_error_and_causes_no_fallback() {
    let a = gallery::poisson2d::<f64>(20).unwrap();
    let mut vector_with_nan = vec![1.0; 400];
    vector_with_nan[7] = f64::NAN;
    let new_options = SolveOptions::new;
    for (options, phrase) in [
        (
            new_options().near_null_space(vec![vec![1.0; 400], vector_with_nan]),
            "near_null_space[1] holds NaN in row 7",
        ),
        (new_options().near_null_space(vec![vec![1.0; 399]]), "near_null_space has length 399"),
        (new_options().block_size(3), "block_size = 3"),
        (new_options().rtol(-1.0), "rtol = -1"),
    ] {
        let mut x = [0.5; 400];
        let error = solve(&Device::auto(), &a, &[1.0; 400], &mut x, &options).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
        assert!(error.to_string().contains(phrase), "{error}");
        assert_eq!(x, [0.5; 400]);
    }
}

#[test]
fn permuted_rows_are_solved_with_default_options() {
    let poisson = gallery::poisson2d::<f64>(30).unwrap();
    let mut rows = Vec::from_iter(0..900);
    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    let shuffled =
        Vec::from_iter(poisson.entries().map(|(row, col, value)| (rows[row], col, value)));
    let cyclic_shift = Vec::from_iter((0..900).map(|row| (row, (row + 1) % 900, 1.0)));
    let b = generate_values::<f64>(900, 1);
    for triplets in [shuffled, cyclic_shift] {
        let a = build_matrix(900, 900, &triplets);
        assert!(relative_residual(&a, &b, &a.solve(&b).unwrap()) <= 1.01e-8);
    }
}
