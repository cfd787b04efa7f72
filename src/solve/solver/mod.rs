//! [`Solver`]: a Krylov method with its parameters and its workspace.
//!
//! Only this shell and `workspace` are generic over the device. The host's loops (`blocking` and
//! `enqueued`) and the methods themselves are compiled once.

mod blocking;
mod config;
mod enqueued;
mod snapshot;
mod vector;
mod workspace;

use std::fmt::{self, Debug};
use std::ops::ControlFlow;

use blocking::{BlockingSolve, IterationCallback};
pub(super) use config::{DEFAULT_MAX_ITERATIONS, get_default_rtol};
use snapshot::RegisterSnapshot;
pub use vector::{SolverInput, SolverOutput};
use workspace::{ExecutorBinding, Workspace, load_workspace};

use super::krylov::{Precision, SolverConfig};
use super::{Method, Report};
use crate::backend::{Executor, Operator, Operators, SolverSpace};
use crate::error::{Error, Result};
use crate::scalar::Scalar;

/// A Krylov method on a device or across MPI ranks, with its tolerances and its workspace.
///
/// The first solve allocates the workspace, and later solves of the same shape reuse it. The
/// operators are passed to each solve, so their values can change in between.
#[must_use]
pub struct Solver<'a, D: SolverSpace<T>, T: Scalar> {
    space: D,
    config: SolverConfig,
    pub(super) max_iterations: usize,
    callback: Option<IterationCallback<'a>>,
    /// There are two, so that a blocking solve cannot disturb a captured one.
    blocking_workspace: Option<Workspace<D::Executor>>,
    enqueued_workspace: Option<Workspace<D::Executor>>,
}

/// An operator on the vectors of `D`.
type DynOperator<'a, D, T> = &'a dyn Operator<T, Vector = <D as SolverSpace<T>>::Vector>;

impl<'a, D: SolverSpace<T>, T: Scalar> Solver<'a, D, T> {
    /// A solver with a relative tolerance of 1e-8 (1e-5 in single precision), and at most 10,000
    /// iterations.
    pub fn new(device: &D, method: Method) -> Self {
        let config = SolverConfig {
            method,
            precision: Precision::from_type::<T>(),
            local_shape: (0, 0),
            global_row_count: 0,
            is_preconditioned: false,
            rtol: get_default_rtol::<T>(),
            atol: 0.0,
            restart: config::DEFAULT_RESTART,
        };
        Self {
            space: device.clone(),
            config,
            max_iterations: DEFAULT_MAX_ITERATIONS,
            callback: None,
            blocking_workspace: None,
            enqueued_workspace: None,
        }
    }

    /// Stops once ‖b − A·x‖ is at most `rtol`·‖b‖.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.config.rtol = rtol;
        self
    }

    /// Also stops once ‖b − A·x‖ is at most `atol`.
    pub fn atol(mut self, atol: f64) -> Self {
        self.config.atol = atol;
        self
    }

    /// Stops after `max_iterations` iterations, counted over all restarts.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Sets the restart length of GMRES: from 1 to 500, and by default 30. Each iteration of a cycle
    /// stores one vector, or two with a preconditioner.
    pub fn restart(mut self, restart: usize) -> Self {
        self.config.restart = restart;
        self
    }

    /// Calls `callback(iteration, estimated relative residual)`, which can stop the solve. A GPU
    /// reports eight iterations at a time.
    pub fn on_iteration(
        self,
        callback: impl FnMut(usize, f64) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        Self { callback: Some(Box::new(callback)), ..self }
    }

    /// Solves `A·x = b`, with `x` as the initial guess. `b` and `x` are vectors of the device, or
    /// [host data](SolverInput) such as slices.
    ///
    /// Failing to converge is not an error: see the [`Report`]. `x` is then the last iterate, or
    /// unchanged if the input is not finite.
    ///
    /// # Errors
    /// If a shape, length or parameter is invalid, an operator fails, the workspace would exceed
    /// the memory limit, or the device's token is cancelled.
    pub fn solve<const COPIES_B: bool, const COPIES_X: bool>(
        &mut self,
        a: DynOperator<'_, D, T>,
        b: &(impl SolverInput<D::Vector, T, COPIES_B> + ?Sized),
        x: &mut (impl SolverOutput<D::Vector, T, COPIES_X> + ?Sized),
    ) -> Result<Report> {
        self.solve_optionally_preconditioned(a, None, b, x)
    }

    /// As [`solve`](Self::solve), with a `preconditioner` that approximates the inverse of A.
    ///
    /// # Errors
    /// As `solve`.
    pub fn solve_with<const COPIES_B: bool, const COPIES_X: bool>(
        &mut self,
        a: DynOperator<'_, D, T>,
        preconditioner: DynOperator<'_, D, T>,
        b: &(impl SolverInput<D::Vector, T, COPIES_B> + ?Sized),
        x: &mut (impl SolverOutput<D::Vector, T, COPIES_X> + ?Sized),
    ) -> Result<Report> {
        self.solve_optionally_preconditioned(a, Some(preconditioner), b, x)
    }

    pub(crate) fn solve_optionally_preconditioned<const COPIES_B: bool, const COPIES_X: bool>(
        &mut self,
        a: DynOperator<'_, D, T>,
        preconditioner: Option<DynOperator<'_, D, T>>,
        b: &(impl SolverInput<D::Vector, T, COPIES_B> + ?Sized),
        x: &mut (impl SolverOutput<D::Vector, T, COPIES_X> + ?Sized),
    ) -> Result<Report> {
        let space = self.space.clone();
        let mut b_copy = None;
        let b = b.make_resident(&space, &mut b_copy)?;
        x.update_resident(&space, |x| {
            self.run_blocking(Operators { matrix: a, preconditioner }, b, x)
        })
    }

    fn run_blocking(
        &mut self,
        operators: Operators<'_, T, D::Vector>,
        b: &D::Vector,
        x: &mut D::Vector,
    ) -> Result<Report> {
        let config = self.configure_for(operators)?;
        let space = &self.space;
        let Workspace { executor, blocks, .. } =
            space.agree(load_workspace(&mut self.blocking_workspace, space, config, b, x))?;
        BlockingSolve {
            executor: &mut ExecutorBinding { space, executor, operators, x },
            blocks,
            method: config.method,
            max_iterations: self.max_iterations,
            callback: self.callback.as_mut(),
        }
        .run()
    }

    /// Enqueues a solve of at most [`max_iterations`](Self::max_iterations) iterations. It reads
    /// nothing back, so a GPU can capture it. The device skips the steps after convergence, and
    /// restarts the method if it stops while the true residual is too large.
    ///
    /// # Errors
    /// As [`solve`](Self::solve).
    pub fn enqueue(
        &mut self,
        a: DynOperator<'_, D, T>,
        preconditioner: Option<DynOperator<'_, D, T>>,
        b: &D::Vector,
        x: &mut D::Vector,
    ) -> Result<()> {
        let operators = Operators { matrix: a, preconditioner };
        let config = self.configure_for(operators)?;
        let space = &self.space;
        let Workspace { executor, blocks, .. } =
            space.agree(load_workspace(&mut self.enqueued_workspace, space, config, b, x))?;
        let binding = &mut ExecutorBinding { space, executor, operators, x };
        enqueued::enqueue_solve(binding, blocks, self.max_iterations)
    }

    /// Waits for the solve that was last [enqueued](Self::enqueue), or last run from its capture,
    /// and returns its report, which has no history.
    ///
    /// If an enqueued solve has failed since the previous report, this reports that failure instead.
    /// Captures with other shapes, tolerances or preconditioning need a solver each.
    ///
    /// # Errors
    /// If no solve has been enqueued, or the device failed.
    pub fn report(&self) -> Result<Report> {
        let Workspace { executor, reported_failure_count, .. } = self.get_enqueued_workspace()?;
        Ok(RegisterSnapshot(executor.read()?).into_enqueued_report(reported_failure_count))
    }

    /// As [`report`](Self::report), but it never waits. It returns `None` until the solves that
    /// were submitted before the first such call have finished, and then reports on those.
    ///
    /// # Errors
    /// As `report`.
    pub fn poll_report(&self) -> Result<Option<Report>> {
        let Workspace { executor, reported_failure_count, .. } = self.get_enqueued_workspace()?;
        let snapshot = executor.try_read()?.map(RegisterSnapshot);
        Ok(snapshot.map(|snapshot| snapshot.into_enqueued_report(reported_failure_count)))
    }

    fn get_enqueued_workspace(&self) -> Result<&Workspace<D::Executor>> {
        let workspace = self.enqueued_workspace.as_ref();
        workspace.ok_or_else(|| Error::InvalidArgument("no solve has been enqueued".into()))
    }

    /// The configuration for `operators`, validated on all ranks.
    fn configure_for(&self, operators: Operators<'_, T, D::Vector>) -> Result<SolverConfig> {
        let local_shape = operators.matrix.shape();
        let config = SolverConfig {
            local_shape,
            global_row_count: self.space.sum_over_ranks(local_shape.0 as u64),
            is_preconditioned: operators.preconditioner.is_some(),
            ..self.config
        };
        let fingerprint = config.compute_fingerprint(self.max_iterations);
        self.space.check_equal_on_all_ranks("a solver's options", &fingerprint)?;
        self.space.agree(config.validate(operators.preconditioner.map(Operator::shape)))?;
        Ok(config)
    }
}

impl<D: SolverSpace<T>, T: Scalar> Debug for Solver<'_, D, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver").field("method", &self.config.method).finish_non_exhaustive()
    }
}
