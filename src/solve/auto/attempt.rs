//! One attempt: a candidate's preconditioner and solver, set up and run on a device.

use std::ops::ControlFlow;
use std::time::Instant;

use super::candidates::SolverCandidate;
use super::scaling::compute_scale_factors;
use super::{Preconditioner, SolveOptions, refinement};
use crate::backend::{Backend, Operator, SolverSpace, VectorSpace};
use crate::cpu::Cpu;
use crate::device::Device;
use crate::error::Result;
use crate::matrix::{CsrView, MatrixRef};
use crate::scalar::{Norm, Scalar};
use crate::solve::{
    Amg, BlockJacobi, Chebyshev, Ilu, IluKind, Jacobi, Method, Report, Solver, WithAdjoint,
};

const GMRES_RESTART: usize = 50;
const CHEBYSHEV_DEGREE: usize = 4;
/// Progress is counted in these fractions of a decimal digit of the residual.
const PROGRESS_STEPS_PER_DIGIT: f64 = 100.0;

#[derive(Clone, Copy)]
pub(crate) struct AttemptConfig<'a, T> {
    pub(super) candidate: SolverCandidate,
    pub(super) options: &'a SolveOptions<T>,
    pub(super) rtol: f64,
    pub(super) max_iterations: usize,
}

/// `solve(b, x, max_iterations)` on host vectors, with a matrix that is already set up.
pub(super) type PreparedSolve<'a, U> = &'a mut dyn FnMut(&[U], &mut [U], usize) -> Result<Report>;

pub(crate) enum AnyPreconditioner<D: VectorSpace, U: Scalar> {
    None,
    /// It also holds a plan of the matrix.
    Amg(Amg<D, U>),
    Other(Box<dyn Operator<U, Vector = D::Vector<U>>>),
}

impl<D: VectorSpace, U: Scalar> AnyPreconditioner<D, U> {
    pub(crate) fn as_operator(&self) -> Option<&dyn Operator<U, Vector = D::Vector<U>>> {
        match self {
            Self::None => None,
            Self::Amg(amg) => Some(amg),
            Self::Other(operator) => Some(&**operator),
        }
    }
}

impl<'a, T: Scalar> AttemptConfig<'a, T> {
    /// Improves `x`, and adds the time of the iterations to `solve_seconds`.
    pub(super) fn run(
        self,
        device: &Device,
        a: CsrView<'_, T>,
        b: &[T],
        x: &mut [T],
        solve_seconds: &mut f64,
    ) -> Result<Report> {
        if device.supports::<T>() {
            return self.with_prepared_solve(device, a, solve_seconds, &mut |solve| {
                solve(b, x, self.max_iterations)
            });
        }
        let system = refinement::MixedPrecisionMatrix::new(device.install(Cpu::new), a)?;
        let inner_config = Self { rtol: refinement::INNER_RTOL, ..self };
        inner_config.with_prepared_solve(device, system.single(), solve_seconds, &mut |solve| {
            system.refine_solution(b, x, self.rtol, self.max_iterations, solve)
        })
    }

    pub(crate) fn build_preconditioner<D: VectorSpace, U: Scalar>(
        self,
        device: &D,
        a: CsrView<'_, U>,
    ) -> Result<AnyPreconditioner<D, U>> {
        Ok(AnyPreconditioner::Other(match self.candidate.preconditioner {
            Preconditioner::None => return Ok(AnyPreconditioner::None),
            Preconditioner::Amg => {
                let options = self.options.to_amg_options()?;
                return Amg::with_options(device, a, &options).map(AnyPreconditioner::Amg);
            }
            Preconditioner::Jacobi => Box::new(Jacobi::new(device, a)?),
            Preconditioner::BlockJacobi => {
                Box::new(BlockJacobi::new(device, a, self.options.block_size)?)
            }
            Preconditioner::Chebyshev => Box::new(Chebyshev::new(device, a, CHEBYSHEV_DEGREE)?),
            Preconditioner::Ilu0 => Box::new(Ilu::new(device, a, IluKind::Ilu0)?),
            Preconditioner::Ic0 => Box::new(Ilu::new(device, a, IluKind::Ic0)?),
            Preconditioner::Ilut => Box::new(Ilu::new(device, a, self.candidate.ilut_kind)?),
        }))
    }

    /// The preconditioner for least squares, which divides each column by its norm. If
    /// `uniform_norm` is given it divides all by that, which preserves the minimum-norm solution.
    pub(crate) fn build_column_scaling<D: VectorSpace, U: Scalar>(
        self,
        device: &D,
        column_norms: &[f64],
        uniform_norm: Option<f64>,
    ) -> Result<AnyPreconditioner<D, U>> {
        if self.candidate.preconditioner == Preconditioner::None {
            return Ok(AnyPreconditioner::None);
        }
        let norms = column_norms.iter().map(|&norm| uniform_norm.unwrap_or(norm));
        let factors = device.upload(&compute_scale_factors::<U>(norms)?)?;
        let scaling = Jacobi::from_inverses(device, column_norms.len(), factors);
        Ok(AnyPreconditioner::Other(Box::new(scaling)))
    }

    /// A solver that reports the digits of its residual as progress.
    pub(crate) fn build_solver<D: SolverSpace<U>, U: Scalar>(self, space: &D) -> Solver<'a, D, U> {
        let count_steps = |residual: f64| -PROGRESS_STEPS_PER_DIGIT * residual.log10();
        let target_steps = count_steps(self.rtol.max(1e-20));
        let callback = &self.options.progress_callback;
        let report_progress = move |_, residual: f64| {
            let steps = count_steps(residual).min(target_steps);
            match callback.report(steps as usize, target_steps.max(1.0) as usize) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            }
        };
        Solver::new(space, self.candidate.method)
            .rtol(self.rtol)
            .max_iterations(self.max_iterations)
            .restart(GMRES_RESTART)
            .on_iteration(report_progress)
    }

    /// Plans `a` and builds its preconditioner, and lets `driver` solve with them.
    fn with_prepared_solve<U: Scalar>(
        self,
        device: &Device,
        a: CsrView<'_, U>,
        solve_seconds: &mut f64,
        driver: &mut dyn FnMut(PreparedSolve<'_, U>) -> Result<Report>,
    ) -> Result<Report> {
        let preconditioner;
        let matrix: &dyn Operator<U, Vector = _> = if self.candidate.method == Method::Lsmr {
            let adjoint = device.install(Cpu::new).upload_matrix(MatrixRef::Adjoint(a))?;
            let column_norms = adjoint.row_norms(Norm::L2);
            let uniform_norm = (a.rows() < a.cols()).then(|| Norm::Max.compute(&column_norms));
            preconditioner = self.build_column_scaling(device, &column_norms, uniform_norm)?;
            &WithAdjoint(device.plan(a)?, device.plan(&adjoint)?)
        } else {
            preconditioner = self.build_preconditioner(device, a)?;
            match &preconditioner {
                AnyPreconditioner::Amg(amg) => amg.matrix(),
                _ => &device.plan(a)?,
            }
        };
        let mut solver = self.build_solver(device);
        driver(&mut |b, x, max_iterations| {
            let start = Instant::now();
            solver.max_iterations = max_iterations;
            let report =
                solver.solve_optionally_preconditioned(matrix, preconditioner.as_operator(), b, x);
            *solve_seconds += start.elapsed().as_secs_f64();
            report
        })
    }
}
