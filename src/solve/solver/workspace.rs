//! A solver's program loaded into an executor, and the adapter through which the host's loops,
//! which are not generic, drive it.

use std::cell::Cell;

use super::snapshot::RegisterSnapshot;
use crate::backend::{Executor, Operators, SolverSpace};
use crate::error::Result;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;
use crate::solve::krylov::{
    BlockIndex, ProgramBlocks, RHS_VECTOR, SOLUTION_VECTOR, SolverConfig, build_program,
};

pub(super) struct Workspace<E> {
    pub(super) config: SolverConfig,
    pub(super) executor: E,
    pub(super) blocks: ProgramBlocks,
    /// The device's failure count at the latest report.
    pub(super) reported_failure_count: Cell<f64>,
}

/// Loads `b` and `x` into the workspace in `cache`, which is replaced unless it suits `config`.
pub(super) fn load_workspace<'w, D: SolverSpace<T>, T: Scalar>(
    cache: &'w mut Option<Workspace<D::Executor>>,
    space: &D,
    config: SolverConfig,
    b: &D::Vector,
    x: &D::Vector,
) -> Result<&'w mut Workspace<D::Executor>> {
    // The old vectors are freed before the new ones are allocated.
    cache.take_if(|workspace| workspace.config != config);
    let workspace = match cache {
        Some(workspace) => workspace,
        None => {
            let (program, blocks) = precompiled!(build_program::<T>(config));
            let executor = space.prepare(program)?;
            cache.insert(Workspace { config, executor, blocks, reported_failure_count: 0.0.into() })
        }
    };
    workspace.executor.invalidate_operators();
    workspace.executor.load(RHS_VECTOR, "b (one value per row)", b)?;
    workspace.executor.load(SOLUTION_VECTOR, "x (one value per column)", x)?;
    Ok(workspace)
}

/// An executor together with the arguments of one solve.
pub(super) trait BoundExecutor {
    fn run_block(&mut self, block: BlockIndex) -> Result<()>;
    /// Waits for the blocks that have been run.
    fn read_registers(&self) -> Result<RegisterSnapshot>;
    /// The iterations that are worth running between two reads.
    fn iterations_per_check(&self) -> usize;
    fn store_solution(&mut self) -> Result<()>;
    fn is_true_on_any_rank(&self, condition: bool) -> bool;
}

pub(super) struct ExecutorBinding<'a, D: SolverSpace<T>, T: Scalar> {
    pub(super) space: &'a D,
    pub(super) executor: &'a mut D::Executor,
    pub(super) operators: Operators<'a, T, D::Vector>,
    pub(super) x: &'a mut D::Vector,
}

impl<D: SolverSpace<T>, T: Scalar> BoundExecutor for ExecutorBinding<'_, D, T> {
    fn run_block(&mut self, block: BlockIndex) -> Result<()> {
        self.executor.run(block, self.operators)
    }

    fn read_registers(&self) -> Result<RegisterSnapshot> {
        Ok(RegisterSnapshot(self.executor.read()?))
    }

    fn iterations_per_check(&self) -> usize {
        self.executor.iterations_per_check()
    }

    fn store_solution(&mut self) -> Result<()> {
        self.executor.store(SOLUTION_VECTOR, self.x)
    }

    fn is_true_on_any_rank(&self, condition: bool) -> bool {
        self.space.sum_over_ranks(condition.into()) > 0
    }
}
