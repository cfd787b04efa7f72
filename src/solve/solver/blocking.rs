//! The host's loop of a blocking solve: restart cycles, until the true residual meets the tolerance
//! or stops decreasing. It is generic over neither the device nor the scalar type.

use std::ops::ControlFlow;

use super::snapshot::RegisterSnapshot;
use super::workspace::BoundExecutor;
use crate::error::Result;
use crate::solve::krylov::{ProgramBlocks, StopReason};
use crate::solve::{Breakdown, Method, Report, Status};

/// A cycle counts as stalled unless it reduces the true residual below this fraction. Restarted
/// GMRES can converge that slowly.
const MIN_FULL_CYCLE_REDUCTION: f64 = 1.0 - 1e-4;
/// The same for a cycle that stopped early, on its own estimate or a breakdown.
const MIN_STOPPED_CYCLE_REDUCTION: f64 = 0.9;

pub(super) type IterationCallback<'a> = Box<dyn FnMut(usize, f64) -> ControlFlow<()> + Send + 'a>;

pub(super) struct BlockingSolve<'a, 'c> {
    pub(super) executor: &'a mut dyn BoundExecutor,
    pub(super) blocks: &'a ProgramBlocks,
    pub(super) method: Method,
    pub(super) max_iterations: usize,
    pub(super) callback: Option<&'a mut IterationCallback<'c>>,
}

struct SolveState {
    registers: RegisterSnapshot,
    history: Vec<f64>,
    /// Whether any rank has a callback, so that all must agree on `is_stopped`.
    has_callback: bool,
    is_stopped: bool,
}

impl BlockingSolve<'_, '_> {
    pub(super) fn run(mut self) -> Result<Report> {
        self.executor.run_block(self.blocks.initialize)?;
        self.executor.run_block(self.blocks.start_cycle)?;
        let registers = self.executor.read_registers()?;
        let mut state = SolveState {
            history: vec![registers.residual()],
            registers,
            has_callback: self.executor.is_true_on_any_rank(self.callback.is_some()),
            is_stopped: false,
        };
        let mut status = self.run_cycles(&mut state)?;

        let SolveState { registers, history, is_stopped, .. } = state;
        let is_finite = registers.stop_reason() != Some(StopReason::NonFiniteInput);
        if is_finite {
            self.executor.store_solution()?;
        }
        if registers.final_status().is_none() && !is_stopped {
            status = self.diagnose_failure(status)?;
        }
        let residual = if is_finite { registers.residual() } else { history[0] };
        Ok(Report { status, iterations: registers.iteration_count(), residual, history })
    }

    fn run_cycles(&mut self, state: &mut SolveState) -> Result<Status> {
        // LSMR's residual is minimal one cycle before its gradient test passes.
        let max_stalled_restarts = usize::from(self.method == Method::Lsmr);
        let mut stalled_restarts = 0;
        loop {
            if let Some(status) = state.registers.final_status() {
                return Ok(status);
            } else if state.is_stopped {
                return Ok(Status::Stopped);
            } else if state.registers.iteration_count() >= self.max_iterations {
                return Ok(Status::IterationLimit);
            } else if stalled_restarts > max_stalled_restarts {
                let reason = state.registers.last_stop_reason();
                return Ok(reason.map_or(Status::Stagnation, StopReason::to_status));
            }

            let initial_residual = state.registers.residual();
            self.run_iterations(state)?;
            let min_reduction = match state.registers.stop_reason() {
                None => MIN_FULL_CYCLE_REDUCTION,
                Some(_) => MIN_STOPPED_CYCLE_REDUCTION,
            };
            self.executor.run_block(self.blocks.update_solution)?;
            self.executor.run_block(self.blocks.start_cycle)?;
            state.registers = self.executor.read_registers()?;
            let has_progressed = state.registers.residual() < min_reduction * initial_residual;
            stalled_restarts = if has_progressed { 0 } else { stalled_restarts + 1 };
        }
    }

    /// Iterates until the cycle stops or reaches its maximum length.
    fn run_iterations(&mut self, state: &mut SolveState) -> Result<()> {
        let mut max_count = self.max_iterations - state.registers.iteration_count();
        if self.blocks.has_fixed_cycle_length {
            max_count = max_count.min(self.blocks.iterations.len());
        }
        let mut blocks = self.blocks.iterations.iter().cycle().take(max_count).peekable();
        while state.registers.stop_reason().is_none()
            && !state.is_stopped
            && blocks.peek().is_some()
        {
            for &block in blocks.by_ref().take(self.executor.iterations_per_check()) {
                self.executor.run_block(block)?;
            }
            state.registers = self.executor.read_registers()?;
            for iteration in state.history.len()..=state.registers.iteration_count() {
                let estimate = state.registers.estimated_residual(iteration);
                state.history.push(estimate);
                if let Some(callback) = self.callback.as_mut().filter(|_| !state.is_stopped) {
                    state.is_stopped = callback(iteration, estimate).is_break();
                }
            }
            state.is_stopped =
                state.has_callback && self.executor.is_true_on_any_rank(state.is_stopped);
        }
        Ok(())
    }

    /// Replaces `status` with a more specific one, if the program finds one.
    fn diagnose_failure(&mut self, status: Status) -> Result<Status> {
        self.executor.run_block(self.blocks.diagnose_failure)?;
        Ok(match self.executor.read_registers()?.stop_reason() {
            Some(reason @ StopReason::Breakdown(Breakdown::NotSymmetric)) => reason.to_status(),
            Some(StopReason::LeastSquares) if status == Status::Stagnation => Status::LeastSquares,
            _ => status,
        })
    }
}
