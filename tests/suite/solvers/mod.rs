//! Solvers and preconditioners on every device. Residuals are recomputed in double precision,
//! without the library's kernels.

mod arguments;
mod automatic;
#[cfg(feature = "gpu")]
mod gpu;
mod host_cpu;
mod methods;
mod multigrid;
mod preconditioners;
mod termination;

use segsparse::solve::{Method, Report, Solver, WithAdjoint};
use segsparse::{Backend, Complex64, Csr, ElementType, Operator, Scalar, VectorSpace, gallery};

use crate::support::inputs::{build_matrix, randomize_values, to_scalar};
use crate::support::oracle::to_complex64;

pub const SQUARE_METHODS: [Method; 4] =
    [Method::Cg, Method::Minres, Method::Bicgstab, Method::Gmres];

type DynOperator<'a, D, T> = &'a dyn Operator<T, Vector = <D as Backend>::Vector<T>>;

fn get_default_rtol<T: Scalar>() -> f64 {
    if matches!(T::TYPE, ElementType::F32 | ElementType::Complex32) { 1e-5 } else { 1e-8 }
}

fn compute_norm(values: impl IntoIterator<Item = Complex64>) -> f64 {
    values.into_iter().fold(0.0, |norm, value| norm.hypot(value.norm()))
}

fn compute_residual<T: Scalar>(a: &Csr<T>, b: &[T], x: &[T]) -> Vec<Complex64> {
    let mut residual: Vec<_> = b.iter().copied().map(to_complex64).collect();
    a.entries()
        .for_each(|(row, col, value)| residual[row] -= to_complex64(value) * to_complex64(x[col]));
    residual
}

pub fn relative_residual<T: Scalar>(a: &Csr<T>, b: &[T], x: &[T]) -> f64 {
    compute_norm(compute_residual(a, b, x)) / compute_norm(b.iter().copied().map(to_complex64))
}

/// Asserts that `x` meets the default tolerance, and that `report` gives its true residual.
#[track_caller]
pub fn assert_solves<T: Scalar>(
    a: &Csr<T>,
    b: &[T],
    (x, report): &(Vec<T>, Report),
    context: &str,
) {
    let actual = relative_residual(a, b, x);
    let rtol = get_default_rtol::<T>();
    assert!(
        report.converged() && actual <= 1.1 * rtol && (report.residual - actual).abs() < 0.1 * rtol,
        "{context} in {}: {report}, true residual {actual:e}",
        T::TYPE
    );
}

/// A matrix of order 144 with random values on a mesh, and `diagonal` on its diagonal.
fn build_nonsymmetric<T: Scalar>(diagonal: f64) -> Csr<T> {
    let mut a = randomize_values::<T>(&gallery::mesh(12, 0).unwrap(), 1);
    a.update(|row, col, value| if row == col { to_scalar(diagonal) } else { value });
    a
}

/// The Hermitian part of that. It is positive definite if `diagonal` is at least 5.
fn build_hermitian<T: Scalar>(diagonal: f64) -> Csr<T> {
    let a = build_nonsymmetric::<T>(diagonal);
    Csr::linear_combination(to_scalar(0.5), &a, to_scalar(0.5), &a.adjoint().unwrap()).unwrap()
}

/// The Laplacian of an undirected graph with weighted `edges`. An isolated vertex has an empty row.
fn build_graph_laplacian<T: Scalar>(
    order: usize,
    edges: impl IntoIterator<Item = (usize, usize, f64)>,
) -> Csr<T> {
    let triplets = edges.into_iter().flat_map(|(i, j, weight)| {
        [(i, i, weight), (i, j, -weight), (j, i, -weight), (j, j, weight)]
    });
    build_matrix(order, order, &Vec::from_iter(triplets))
}

fn build_path_laplacian<T: Scalar>(order: usize) -> Csr<T> {
    build_graph_laplacian(order, (1..order).map(|vertex| (vertex - 1, vertex, 1.0)))
}

/// Solves from `initial_guess`, with plans of `a` and of its adjoint.
fn run_solver<D: VectorSpace, T: Scalar>(
    device: &D,
    solver: &mut Solver<'_, D, T>,
    a: &Csr<T>,
    preconditioner: Option<DynOperator<'_, D, T>>,
    b: &[T],
    initial_guess: &[T],
) -> (Vec<T>, Report) {
    let a = WithAdjoint(device.plan(a).unwrap(), device.plan(a.h()).unwrap());
    let b = device.upload(b).unwrap();
    let mut x = device.upload(initial_guess).unwrap();
    let report = match preconditioner {
        Some(preconditioner) => solver.solve_with(&a, preconditioner, &b, &mut x),
        None => solver.solve(&a, &b, &mut x),
    };
    (device.download(&x).unwrap(), report.unwrap())
}

/// Solves from zero with default parameters.
fn solve_from_zero<D: VectorSpace, T: Scalar>(
    device: &D,
    method: Method,
    a: &Csr<T>,
    preconditioner: Option<DynOperator<'_, D, T>>,
    b: &[T],
) -> (Vec<T>, Report) {
    let mut solver = Solver::new(device, method);
    run_solver(device, &mut solver, a, preconditioner, b, &vec![T::ZERO; a.cols()])
}
