//! The Krylov methods across ranks.

use std::cell::Cell;
use std::ops::ControlFlow;

use segsparse::ErrorKind::{self, InvalidInput};
use segsparse::dist::Ranks;
use segsparse::solve::{Method, Preconditioner, SolveOptions, Solver, Status};
use segsparse::{Complex64, Cpu, Csr, Device, Error, Operator, Result, Scalar, gallery};

use crate::inputs::{generate_values, randomize_values};
use crate::support::{
    assert_close, assert_collective_error, distribute_matrix, extract_local_part, is_last_rank,
};

pub fn run_checks(ranks: &Ranks) -> Result<()> {
    let poisson = gallery::poisson2d::<f64>(20)?;
    check_solve_selects_method(ranks, &poisson)?;
    check_solve_handles_wide_matrix(ranks)?;
    check_solve_rejects_invalid_input(ranks, &poisson)?;
    check_cg_matches_serial(ranks, &poisson)?;
    check_cg_stops_on_all_ranks(ranks, &poisson)
}

fn check_solve_selects_method(ranks: &Ranks, poisson: &Csr<f64>) -> Result<()> {
    let amg_cg = (Method::Cg, Preconditioner::Amg);
    check_solution(ranks, poisson, SolveOptions::new(), amg_cg)?;
    // Some ranks own no row of this matrix.
    let options = SolveOptions::new().preconditioner(Preconditioner::Amg);
    check_solution(ranks, &gallery::poisson2d::<f64>(2)?, options, amg_cg)?;
    let options = SolveOptions::new().block_size(3);
    check_solution(ranks, &gallery::elasticity::<f64>(4)?, options, amg_cg)?;
    for (method, preconditioner) in [
        (Method::Minres, Preconditioner::Jacobi),
        (Method::Cg, Preconditioner::Ic0),
        (Method::Gmres, Preconditioner::Ilut),
    ] {
        let options = SolveOptions::new().method(method).preconditioner(preconditioner);
        check_solution(ranks, poisson, options, (method, preconditioner))?;
    }
    let mut unsymmetric = randomize_values::<Complex64>(&gallery::mesh(8, 0)?, 1);
    unsymmetric.update(|row, col, value| if row == col { Complex64::from(4.0) } else { value });
    let ilu_bicgstab = (Method::Bicgstab, Preconditioner::Ilu0);
    check_solution(ranks, &unsymmetric, SolveOptions::new(), ilu_bicgstab)?;
    // The local shape is square on some ranks only.
    let tall = randomize_values::<Complex64>(&gallery::uniform(25, 24, 12, 0)?, 1);
    check_solution(ranks, &tall, SolveOptions::new(), (Method::Lsmr, Preconditioner::Jacobi))
}

fn check_solution<T: Scalar>(
    ranks: &Ranks,
    global_a: &Csr<T>,
    options: SolveOptions<T>,
    expected_candidate: (Method, Preconditioner),
) -> Result<()> {
    let a = distribute_matrix(ranks, global_a)?.aligned_to_blocks(3)?;
    let expected_x = generate_values::<T>(global_a.cols(), 1);
    let b = extract_local_part(ranks, a.row_partition(), &global_a.mul_vec(&expected_x)?);
    let mut x = vec![T::ZERO; a.own_shape().1];
    let best = a.solve(&Device::auto(), &b, &mut x, &options.rtol(1e-11))?.best;
    assert!(best.report.converged(), "{best}");
    assert_eq!((best.method, best.preconditioner), expected_candidate);
    assert_close(&x, &extract_local_part(ranks, a.col_partition(), &expected_x), 1e-7);
    Ok(())
}

fn check_solve_handles_wide_matrix(ranks: &Ranks) -> Result<()> {
    let a = distribute_matrix(
        ranks,
        &randomize_values::<Complex64>(&gallery::uniform(9, 24, 12, 0)?, 1),
    )?;
    let b = vec![Complex64::ONE; a.own_shape().0];
    let mut x = vec![Complex64::ZERO; a.own_shape().1];
    let solution = a.solve(&Device::auto(), &b, &mut x, &SolveOptions::new())?;
    assert_eq!(solution.best.report.status, Status::Converged);
    assert_close(&a.mul_vec(&x)?, &b, 1e-7);
    Ok(())
}

fn check_solve_rejects_invalid_input(ranks: &Ranks, poisson: &Csr<f64>) -> Result<()> {
    let solve_system = |global_a: &Csr<f64>, last_rank_b: f64, options| {
        let a = distribute_matrix(ranks, global_a)?;
        let b = vec![if is_last_rank(ranks) { last_rank_b } else { 1.0 }; a.own_shape().0];
        a.solve(&Device::auto(), &b, &mut vec![0.0; b.len()], &options)
    };
    assert_collective_error(
        solve_system(poisson, f64::NAN, SolveOptions::new()),
        InvalidInput,
        "NaN",
    );
    let singular_diagonal = poisson.filter(|row, col, _| (row, col) != (399, 399))?;
    let jacobi = SolveOptions::new().preconditioner(Preconditioner::Jacobi);
    let result = solve_system(&singular_diagonal, 1.0, jacobi);
    assert_collective_error(result, ErrorKind::Numerical, "zero pivot in row 399");
    if ranks.size() > 1 {
        let result = solve_system(poisson, 1.0, SolveOptions::new().block_size(400));
        assert_collective_error(result, InvalidInput, "aligned_to_blocks(400)");
    }
    Ok(())
}

fn check_cg_matches_serial(ranks: &Ranks, global_a: &Csr<f64>) -> Result<()> {
    let global_b = generate_values(global_a.rows(), 1);
    let mut global_x = vec![0.0; global_b.len()];
    let expected =
        Solver::new(&Cpu::new(), Method::Cg).solve(global_a, &global_b, &mut global_x)?;

    let a = distribute_matrix(ranks, global_a)?;
    let plan = a.plan(&Device::auto())?;
    let b = extract_local_part(ranks, a.row_partition(), &global_b);
    let actual = Solver::new(ranks, Method::Cg).solve(&plan, &b, &mut vec![0.0; b.len()])?;
    assert_close(&actual.history, &expected.history, 1e-9);
    let mut x = vec![0.0; b.len()];
    assert_eq!(actual, Solver::new(ranks, Method::Cg).solve(&plan, &b[..], &mut x[..])?);
    Ok(())
}

/// The identity, which fails when `remaining_calls` is zero.
struct FailingOperator {
    order: usize,
    remaining_calls: Cell<usize>,
}

impl Operator<f64> for FailingOperator {
    type Vector = Vec<f64>;

    fn shape(&self) -> (usize, usize) {
        (self.order, self.order)
    }

    fn apply(&self, _: f64, x: &Vec<f64>, _: f64, y: &mut Vec<f64>) -> Result<()> {
        let remaining_calls = self.remaining_calls.get().checked_sub(1);
        self.remaining_calls
            .set(remaining_calls.ok_or_else(|| Error::external("no calls remain"))?);
        y.clone_from(x);
        Ok(())
    }
}

/// In each case, only the last rank has a reason to stop.
fn check_cg_stops_on_all_ranks(ranks: &Ranks, global_a: &Csr<f64>) -> Result<()> {
    let a = distribute_matrix(ranks, global_a)?;
    let plan = a.plan(&Device::auto())?;
    let order = a.own_shape().0;
    let b = vec![1.0; order];
    let create_solver = || Solver::new(ranks, Method::Cg);

    let mut solver = create_solver();
    if is_last_rank(ranks) {
        solver = solver.on_iteration(|iteration, _| match iteration {
            3 => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        });
    }
    let report = solver.solve(&plan, &b, &mut vec![0.0; order])?;
    assert_eq!((report.status, report.iterations), (Status::Stopped, 3));

    let remaining_calls = Cell::new(if is_last_rank(ranks) { 2 } else { usize::MAX });
    let preconditioner = FailingOperator { order, remaining_calls };
    let result = create_solver().solve_with(&plan, &preconditioner, &b, &mut vec![0.0; order]);
    assert_collective_error(result, ErrorKind::External, "no calls remain");

    let excess = usize::from(is_last_rank(ranks));
    let result = create_solver().solve(&plan, &b, &mut vec![0.0; order + excess]);
    assert_collective_error(result, InvalidInput, "x (one value per column)");
    if ranks.size() > 1 {
        let result = create_solver().max_iterations(excess).solve(&plan, &b, &mut vec![0.0; order]);
        assert_collective_error(result, InvalidInput, "the same on all ranks");
    }
    Ok(())
}
