//! Each preconditioner is exact where theory requires it, and otherwise reduces the iteration count.

use segsparse::solve::{BlockJacobi, Chebyshev, Ilu, IluKind, Jacobi, Method};
use segsparse::{Complex64, Cpu, Csr, ErrorKind, Operator, Scalar, VectorSpace, gallery};

use super::*;
use crate::on_each_backend;
use crate::support::assert_error;
use crate::support::inputs::{build_matrix, generate_values};

/// Asserts that `inverse` is that of `a`, with nontrivial `alpha` and `beta`.
fn assert_inverts<D: VectorSpace, T: Scalar>(
    device: &D,
    inverse: DynOperator<'_, D, T>,
    a: &Csr<T>,
) {
    let b = generate_values::<T>(a.rows(), 1);
    let initial_y = generate_values::<T>(a.rows(), 2);
    let mut y = device.upload(&initial_y).unwrap();
    inverse.apply(to_scalar(2.0), &device.upload(&b).unwrap(), T::ONE, &mut y).unwrap();
    let x: Vec<T> = device
        .download(&y)
        .unwrap()
        .into_iter()
        .zip(initial_y)
        .map(|(y, initial_y)| (y - initial_y) * to_scalar(0.5))
        .collect();
    assert!(relative_residual(a, &b, &x) < get_default_rtol::<T>());
}

fn check_jacobi_and_chebyshev<T: Scalar>(device: &impl VectorSpace) {
    let general = build_nonsymmetric::<T>(3.0);
    let extract_blocks =
        |size: usize| general.filter(|row, col, _| row / size == col / size).unwrap();
    assert_inverts(device, &Jacobi::new(device, &general).unwrap(), &extract_blocks(1));
    assert_inverts(device, &BlockJacobi::new(device, &general, 5).unwrap(), &extract_blocks(5));

    let a = gallery::poisson2d::<T>(12).unwrap();
    let b = generate_values(144, 1);
    let unpreconditioned_count = solve_from_zero(device, Method::Cg, &a, None, &b).1.iterations;
    for degree in [3, 4] {
        let result = solve_from_zero(
            device,
            Method::Cg,
            &a,
            Some(&Chebyshev::new(device, &a, degree).unwrap()),
            &b,
        );
        assert_solves(&a, &b, &result, "Chebyshev");
        assert!(2 * result.1.iterations < unpreconditioned_count);
    }
}

#[test]
fn jacobi_and_chebyshev_work_on_every_device() {
    on_each_backend!(f32, |device| check_jacobi_and_chebyshev::<f32>(device));
    on_each_backend!(Complex64, |device| check_jacobi_and_chebyshev::<Complex64>(device));
}

#[test]
fn incomplete_factorizations_are_exact_without_dropping_and_reduce_iterations() {
    let cpu = Cpu::new();
    let general = build_nonsymmetric::<Complex64>(3.0);
    let definite = build_hermitian::<Complex64>(5.0);
    // A tridiagonal matrix has no fill.
    let extract_tridiagonal =
        |a: &Csr<Complex64>| a.filter(|row, col, _| row.abs_diff(col) < 2).unwrap();
    assert_inverts(
        &cpu,
        &Ilu::ilu0(&extract_tridiagonal(&general)).unwrap(),
        &extract_tridiagonal(&general),
    );
    assert_inverts(
        &cpu,
        &Ilu::ic0(&extract_tridiagonal(&definite)).unwrap(),
        &extract_tridiagonal(&definite),
    );
    assert_inverts(&cpu, &Ilu::threshold(&general, 0.0, usize::MAX).unwrap(), &general);

    let b = generate_values(general.rows(), 1);
    for (method, a, factors) in [
        (Method::Cg, &definite, Ilu::ic0(&definite)),
        (Method::Bicgstab, &general, Ilu::ilu0(&general)),
        (Method::Gmres, &general, Ilu::threshold(&general, 1e-2, 3)),
    ] {
        let result = solve_from_zero(&cpu, method, a, Some(&factors.unwrap()), &b);
        assert_solves(a, &b, &result, &method.to_string());
        assert!(2 * result.1.iterations <= solve_from_zero(&cpu, method, a, None, &b).1.iterations);
    }
}

#[test]
fn triangular_solves_ignore_the_other_triangle() {
    let a = build_nonsymmetric::<Complex64>(3.0);
    let b = generate_values(a.rows(), 1);
    let mut forward = b.clone();
    let mut backward = b.clone();
    a.solve_lower_triangular(&mut forward).unwrap();
    a.solve_upper_triangular(&mut backward).unwrap();
    assert!(relative_residual(&a.lower_triangle(0).unwrap(), &b, &forward) < 1e-14);
    assert!(relative_residual(&a.upper_triangle(0).unwrap(), &b, &backward) < 1e-14);
}

#[test]
fn zero_pivot_error_names_the_row() {
    let cpu = Cpu::new();
    let missing_diagonal = build_matrix::<f64>(2, 2, &[(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0)]);
    let singular = build_matrix::<f64>(2, 2, &[(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 1.0)]);
    assert_error(Jacobi::new(&cpu, &missing_diagonal), "row 1");
    assert_error(Chebyshev::new(&cpu, &missing_diagonal, 2), "row 1");
    assert_error(segsparse::solve::Amg::new(&cpu, &missing_diagonal), "row 1");
    assert_error(Ilu::ic0(&missing_diagonal), "row 1");
    assert_error(Ilu::ilu0(&singular), "row 1");
    assert_error(BlockJacobi::new(&cpu, &singular, 2), "row 1");
    assert_error(missing_diagonal.solve_lower_triangular(&mut [1.0; 2]), "row 1");
    assert_error(Ilu::ilu0(&build_matrix::<f64>(1, 1, &[(0, 0, f64::NAN)])), "NaN");
    assert_error(Ilu::ilu0(&missing_diagonal.map(|_| 0.0).unwrap()), "row 0");
    assert_error(
        Jacobi::new(&cpu, &singular).unwrap().apply(1.0, &vec![1.0], 0.0, &mut vec![0.0; 2]),
        "2",
    );
}

#[test]
fn setup_failure_has_a_kind_that_distinguishes_values_from_arguments() {
    let cpu = Cpu::new();
    let identity = Csr::<f64>::identity(2).unwrap();
    let with_nan = build_matrix::<f64>(2, 2, &[(0, 0, 1.0), (1, 0, f64::NAN), (1, 1, f64::NAN)]);
    for error in [
        Jacobi::new(&cpu, &with_nan).unwrap_err(),
        Ilu::ilu0(&with_nan).unwrap_err(),
        Ilu::ic0(&with_nan).unwrap_err(),
        Ilu::threshold(&with_nan, 0.0, 1).unwrap_err(),
        Chebyshev::new(&cpu, &with_nan, 2).unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Numerical, "{error}");
    }
    for error in [
        Jacobi::new(&cpu, &Csr::<f64>::zeros(2, 3).unwrap()).unwrap_err(),
        BlockJacobi::new(&cpu, &identity, 0).unwrap_err(),
        Ilu::threshold(&identity, f64::NAN, 1).unwrap_err(),
        Chebyshev::new(&cpu, &identity, 17).unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    }
}

fn check_ilu(device: &impl VectorSpace) {
    let a = build_nonsymmetric::<f32>(4.0);
    let b = generate_values(a.rows(), 1);
    let exact = IluKind::Ilut { drop_tolerance: 0.0, max_fill: a.rows() };
    assert_inverts(device, &Ilu::new(device, &a, exact).unwrap(), &a);
    let ilu0 = Ilu::new(device, &a, IluKind::Ilu0).unwrap();
    let result = solve_from_zero(device, Method::Gmres, &a, Some(&ilu0), &b);
    assert_solves(&a, &b, &result, "ILU(0)");
    assert!(result.1.iterations <= 5, "{}", result.1);
}

#[test]
fn ilu_works_on_every_device() {
    on_each_backend!(f32, |device| check_ilu(device));
}

fn check_block_jacobi_from_inverses(device: &impl VectorSpace) {
    let inverses = [1.0f32, 2.0, 3.0, 4.0, 5.0];
    let preconditioner = BlockJacobi::from_inverses(device, 3, 2, &inverses).unwrap();
    let mut y = device.zeros(3).unwrap();
    preconditioner.apply(1.0, &device.upload(&[1.0, 10.0, 100.0]).unwrap(), 0.0, &mut y).unwrap();
    assert_eq!(device.download(&y).unwrap(), [21.0, 43.0, 500.0]);
    assert_error(BlockJacobi::from_inverses(device, 4, 2, &inverses), "inverses has length 5");
}

#[test]
fn block_jacobi_applies_given_inverses() {
    on_each_backend!(f32, |device| check_block_jacobi_from_inverses(device));
}

#[test]
fn ilut_without_dropping_is_exact_despite_zero_and_tiny_pivots() {
    let cpu = Cpu::new();
    for diagonal in [0.0, 1e-14] {
        let a = build_nonsymmetric::<Complex64>(diagonal);
        assert_inverts(&cpu, &Ilu::threshold(&a, 0.0, a.rows()).unwrap(), &a);
    }
    let exchange = build_matrix::<f64>(2, 2, &[(0, 1, 2.0), (1, 0, 4.0)]);
    let mut x = vec![f64::NAN; 2];
    Ilu::threshold(&exchange, 0.0, 0).unwrap().apply(1.0, &vec![6.0, 4.0], 0.0, &mut x).unwrap();
    assert_eq!(x, [1.0, 3.0]);
}

/// The fill-in of each row spans half of the columns and does not decay. Eliminating all of it
/// would take 2·10¹⁰ steps.
#[test]
fn ilut_setup_is_linear_for_a_wide_band() {
    const ORDER: usize = 400_000;
    let bidiagonal = (0..ORDER).flat_map(|row| [(row, row, 1.0), (row, row + 1, -1.0)]);
    let outer_band = (ORDER / 2..ORDER).map(|row| (row, row - ORDER / 2, 1e-2));
    let triplets = bidiagonal.chain(outer_band).filter(|&(_, col, _)| col < ORDER);
    let a = build_matrix::<f64>(ORDER, ORDER, &Vec::from_iter(triplets));
    let token = segsparse::CancellationToken::new();
    let cpu = Cpu::new().with_cancellation(token.clone());
    let (sender, receiver) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || {
        _ = receiver.recv_timeout(std::time::Duration::from_secs(30));
        token.cancel();
    });
    let result = Ilu::new(&cpu, &a, IluKind::Ilut { drop_tolerance: 1e-4, max_fill: 2 });
    drop(sender);
    assert!(result.expect("the set-up ends before the timeout").nnz() < 3 * a.nnz());
}
