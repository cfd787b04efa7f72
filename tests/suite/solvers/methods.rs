//! Each method on the systems that it applies to.

use segsparse::solve::{Jacobi, MatrixFree, Method, Solver, Status};
use segsparse::{Complex64, Cpu, Csr, Scalar, VectorSpace, gallery};

use super::*;
use crate::support::assert_error;
use crate::support::inputs::generate_values;
use crate::{for_each_scalar, on_each_backend};

fn check_square_systems<T: Scalar>(device: &impl VectorSpace) {
    let definite = build_hermitian::<T>(5.0);
    let general = build_nonsymmetric::<T>(5.0);
    let mut indefinite = definite.clone();
    indefinite.update(|row, col, value| if row == col && row % 3 == 0 { -value } else { value });
    let b = generate_values::<T>(definite.rows(), 2);
    let jacobi = Jacobi::new(device, &definite).unwrap();
    for (method, a) in [
        (Method::Cg, &definite),
        (Method::Cg, &-&definite),
        (Method::Minres, &indefinite),
        (Method::Bicgstab, &general),
        (Method::Gmres, &general),
        (Method::Gmres, &indefinite),
        (Method::Lsmr, &general),
    ] {
        let mut solver = Solver::new(device, method).restart(7);
        // The workspace is reused for the second right-hand side.
        for b in [&b, &generate_values(b.len(), 3)] {
            let result = run_solver(device, &mut solver, a, None, b, &generate_values(b.len(), 4));
            assert_solves(a, b, &result, &method.to_string());
            assert_eq!(result.1.history.len(), result.1.iterations + 1);
            assert!(result.1.iterations < 100, "{method}: {}", result.1);
        }
        let result = solve_from_zero(device, method, a, Some(&jacobi), &b);
        assert_solves(a, &b, &result, &format!("preconditioned {method}"));
    }
}

#[test]
fn each_method_solves_square_systems() {
    fn check<T: Scalar>() {
        on_each_backend!(T, |device| check_square_systems::<T>(device));
    }
    for_each_scalar!(check());
}

fn check_least_squares<T: Scalar>(device: &impl VectorSpace) {
    let tall = randomize_values::<T>(&gallery::uniform(300, 40, 5, 0).unwrap(), 1);
    let b = generate_values::<T>(300, 2);
    let (x, report) = solve_from_zero(device, Method::Lsmr, &tall, None, &b);
    assert_eq!(report.status, Status::LeastSquares);
    let residual = compute_residual(&tall, &b, &x);
    let mut gradient = vec![Complex64::ZERO; 40];
    tall.entries()
        .for_each(|(row, col, value)| gradient[col] += to_complex64(value).conj() * residual[row]);
    assert!(compute_norm(gradient) < 10.0 * get_default_rtol::<T>() * compute_norm(residual));

    let wide_matrix = tall.adjoint().unwrap();
    assert_solves(
        &wide_matrix,
        &b[..40],
        &solve_from_zero(device, Method::Lsmr, &wide_matrix, None, &b[..40]),
        "underdetermined",
    );
}

#[test]
fn lsmr_solves_least_squares_problems() {
    on_each_backend!(f32, |device| check_least_squares::<f32>(device));
    on_each_backend!(Complex64, |device| check_least_squares::<Complex64>(device));
}

#[test]
fn flexible_gmres_accepts_matrix_free_and_varying_operators() {
    let cpu = Cpu::new();
    let a = build_nonsymmetric::<f64>(4.0);
    let b = generate_values(a.rows(), 2);
    let mut x = vec![0.0; a.rows()];
    let operator = MatrixFree::new(a.shape(), |x: &[f64], y: &mut [f64]| {
        y.copy_from_slice(&a.mul_vec(x).unwrap())
    });
    // Flexible GMRES allows a preconditioner that changes at each application.
    let call_count = std::cell::Cell::new(0);
    let varying = MatrixFree::new(a.shape(), |x: &[f64], y: &mut [f64]| {
        let call = call_count.replace(call_count.get() + 1);
        (0..x.len()).for_each(|row| y[row] = x[row] * (1.0 + ((row + call) % 5) as f64 / 20.0));
    });
    let report =
        Solver::new(&cpu, Method::Gmres).solve_with(&operator, &varying, &b, &mut x).unwrap();
    assert_eq!(call_count.get(), report.iterations);
    assert_solves(&a, &b, &(x.clone(), report), "matrix-free");
    assert_error(
        Solver::new(&cpu, Method::Lsmr).solve(&operator, &b, &mut vec![0.0; b.len()]),
        "no adjoint",
    );
}

fn check_invalid_arguments(device: &impl VectorSpace) {
    let [square, tall] =
        [2, 3].map(|rows| device.plan(&Csr::<f32>::zeros(rows, 2).unwrap()).unwrap());
    let [mut two, mut three] = [2, 3].map(|len| device.zeros::<f32>(len).unwrap());
    let b = device.zeros::<f32>(2).unwrap();
    let cg = || Solver::new(device, Method::Cg);
    assert_error(cg().solve(&square, &three, &mut two), "b (one value per row)");
    assert_error(cg().solve(&square, &b, &mut three), "x (one value per column)");
    assert_error(cg().solve(&tall, &three, &mut two), "square");
    assert_error(cg().solve_with(&square, &tall, &b, &mut two), "the preconditioner");
    assert_error(cg().rtol(f64::NAN).solve(&square, &b, &mut two), "rtol = NaN");
    assert_error(
        Solver::new(device, Method::Gmres).restart(0).solve(&square, &b, &mut two),
        "restart",
    );
}

#[test]
fn invalid_argument_error_names_the_parameter() {
    on_each_backend!(f32, |device| check_invalid_arguments(device));
}
