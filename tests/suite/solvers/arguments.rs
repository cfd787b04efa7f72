//! The types that solvers and preconditioners accept as devices, matrices, vectors and operators.

use segsparse::solve::{
    Amg, AmgOptions, BlockJacobi, Chebyshev, Ilu, IluKind, Jacobi, MatrixFree, Method,
    SolveOptions, Solver, solve,
};
use segsparse::{Complex64, Cpu, Csr5, CsrView, Device, Error, ErrorKind, MatrixRef, gallery};

use super::*;
use crate::on_each_backend;
use crate::support::assert_error;
use crate::support::inputs::generate_values;

fn check_device<D: VectorSpace>(device: &D) {
    let a = gallery::poisson2d::<f32>(14).unwrap();
    let b = generate_values(a.rows(), 1);
    let mut x = vec![0.0; a.rows()];
    let report = solve(device, &a, &b, &mut x, &SolveOptions::new()).unwrap().best.report;
    assert_solves(&a, &b, &(x, report), "solve");

    let plan = device.plan(&a).unwrap();
    let preconditioners: [DynOperator<'_, D, f32>; 5] = [
        &Jacobi::new(device, &a).unwrap(),
        &BlockJacobi::new(device, &a, 2).unwrap(),
        &Chebyshev::new(device, &a, 2).unwrap(),
        &Ilu::new(device, &a, IluKind::Ic0).unwrap(),
        &Amg::new(device, &a).unwrap(),
    ];
    let mut solver = Solver::new(device, Method::Cg);
    for (index, preconditioner) in preconditioners.into_iter().enumerate() {
        let mut x = vec![0.0; a.rows()];
        let report = solver.solve_with(&plan, preconditioner, &b[..], &mut x[..]).unwrap();
        assert_solves(&a, &b, &(x, report), &format!("preconditioner {index}"));
    }
}

#[test]
fn every_entry_point_takes_cpu_gpu_or_device() {
    check_device(&Device::auto());
    on_each_backend!(f32, |device| {
        check_device(device);
        check_device(&Device::from(device));
    });
}

#[test]
fn solver_takes_slices_arrays_and_vecs() {
    let a = build_matrix::<f64>(2, 2, &[(0, 0, 2.0), (1, 1, 4.0)]);
    let mut solver = Solver::new(&Cpu::new(), Method::Cg);
    let mut buffer = [7.0, 0.0, 0.0, 7.0];
    assert!(solver.solve(&a, &[2.0, 8.0], &mut buffer[1..3]).unwrap().converged());
    approx::assert_relative_eq!(buffer[..], [7.0, 1.0, 2.0, 7.0], max_relative = 1e-12);
    assert_error(solver.solve(&a, &buffer[..3], &mut [0.0; 2]), "b (one value per row)");

    let device = Device::auto();
    let plan = device.plan(&a).unwrap();
    let b = vec![2.0, 8.0];
    let mut x = vec![0.0; 2];
    assert!(Solver::new(&device, Method::Cg).solve(&plan, &b, &mut x).unwrap().converged());
    approx::assert_relative_eq!(x[..], [1.0, 2.0], max_relative = 1e-12);
}

#[cfg(feature = "ndarray")]
#[test]
fn solver_takes_strided_ndarray_views() {
    let a = build_matrix::<f64>(2, 2, &[(0, 0, 2.0), (1, 1, 4.0)]);
    let b = ndarray::array![[2.0, 9.0], [8.0, 9.0]];
    let mut x = ndarray::Array2::<f64>::zeros((2, 2));
    let mut solver = Solver::new(&Cpu::new(), Method::Cg);
    assert!(solver.solve(&a, &b.column(0), &mut x.column_mut(1)).unwrap().converged());
    let expected = [0.0, 1.0, 0.0, 2.0];
    approx::assert_relative_eq!(x.as_slice().unwrap(), &expected[..], max_relative = 1e-12);
}

#[test]
fn view_transpose_and_adjoint_are_solved_as_their_copies() {
    let cpu = Cpu::new();
    let a = build_nonsymmetric::<Complex64>(4.0);
    let b = generate_values(a.rows(), 1);
    let view = CsrView::new(144, 144, a.offsets(), a.indices(), a.values()).unwrap();
    let tiled = Csr5::from_csr(&a).unwrap();
    assert_eq!(view.solve(&b).unwrap(), a.solve(&b).unwrap());
    assert!(
        Solver::new(&cpu, Method::Gmres)
            .solve(&view, &b, &mut [Complex64::ZERO; 144])
            .unwrap()
            .converged()
    );
    for operand in [MatrixRef::from(view), a.t(), a.h(), MatrixRef::from(&tiled)] {
        let copy = operand.to_csr().unwrap();
        assert_eq!(operand.solve(&b).unwrap(), copy.solve(&b).unwrap());
        // LSMR applies the operand and its adjoint.
        let mut x = vec![Complex64::ZERO; 144];
        let report = Solver::new(&cpu, Method::Lsmr).solve(&operand, &b, &mut x).unwrap();
        assert_solves(&copy, &b, &(x, report), "LSMR");

        let apply_preconditioners = |a: MatrixRef<'_, Complex64>| {
            let preconditioners: [DynOperator<'_, Cpu, Complex64>; 6] = [
                &Jacobi::new(&cpu, a).unwrap(),
                &BlockJacobi::new(&cpu, a, 3).unwrap(),
                &Chebyshev::new(&cpu, a, 2).unwrap(),
                &Ilu::ilu0(a).unwrap(),
                &Ilu::threshold(a, 1e-2, 2).unwrap(),
                &Amg::new(&cpu, a).unwrap(),
            ];
            preconditioners.map(|preconditioner| {
                let mut y = vec![Complex64::ZERO; 144];
                preconditioner.apply(Complex64::ONE, &b, Complex64::ZERO, &mut y).unwrap();
                y
            })
        };
        assert!(apply_preconditioners(operand) == apply_preconditioners((&copy).into()));
    }
}

#[test]
fn amg_refresh_takes_a_view_and_shares_the_pattern() {
    let cpu = Cpu::new();
    let a = gallery::poisson2d::<f64>(20).unwrap();
    let mut amg = Amg::with_options(&cpu, &a, &AmgOptions::new().refreshable(true)).unwrap();
    let doubled = &a * 2.0;
    amg.refresh(CsrView::new(400, 400, a.offsets(), a.indices(), doubled.values()).unwrap())
        .unwrap();
    let b = generate_values(400, 1);
    let mut x = vec![0.0; 400];
    let report = Solver::new(&cpu, Method::Cg).solve_with(amg.matrix(), &amg, &b, &mut x).unwrap();
    assert_solves(&doubled, &b, &(x, report), "refreshed");

    // `into_parts` copies the arrays only while another handle shares them.
    drop(doubled);
    let indices_address = a.indices().as_ptr();
    assert_ne!(a.into_parts().1.as_ptr(), indices_address);
}

#[test]
fn matrix_free_closure_may_mutate_its_captures() {
    let a = build_hermitian::<f64>(5.0);
    let b = generate_values(a.rows(), 1);
    let mut x = vec![0.0; a.rows()];
    let mut product_count = 0;
    let operator = MatrixFree::new(a.shape(), |x: &[f64], y: &mut [f64]| {
        product_count += 1;
        segsparse::Kernels::spmv(&Cpu::new(), 1.0, &a, x, 0.0, y)
    });
    let report = Solver::new(&Cpu::new(), Method::Cg).solve(&operator, &b, &mut x).unwrap();
    // The true residual is computed before and after the iterations.
    assert_eq!(product_count, report.iterations + 2);
    assert_solves(&a, &b, &(x, report), "matrix-free");
}

#[test]
fn matrix_free_error_ends_the_solve_and_keeps_its_type() {
    let mut solver = Solver::new(&Cpu::new(), Method::Cg);
    let mut x = [3.0; 2];
    let failing = MatrixFree::new((2, 2), |_: &[f64], _: &mut [f64]| Err(std::fmt::Error));
    let error = solver.solve(&failing, &[1.0; 2], &mut x).unwrap_err();
    assert!(matches!(&error, Error::External(cause) if cause.is::<std::fmt::Error>()), "{error:?}");
    let cancelling = MatrixFree::new((2, 2), |_: &[f64], _: &mut [f64]| Err(Error::Cancelled));
    let error = solver.solve(&cancelling, &[1.0; 2], &mut x).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert_eq!(x, [3.0; 2]);
}
