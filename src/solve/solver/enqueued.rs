//! The fixed schedule of a solve that reads nothing back, so that a GPU can capture it.
//!
//! The host cannot see when a cycle stops, so it schedules restart points at regular intervals. The
//! device skips each of them unless the cycle has stopped.

use super::workspace::BoundExecutor;
use crate::error::Result;
use crate::solve::krylov::{BlockIndex, ProgramBlocks};

/// Each restart point costs a few dispatches even if it is skipped.
const MAX_RESTART_POINTS: usize = 8;
const MIN_RESTART_PERIOD: usize = 4;

pub(super) fn enqueue_solve(
    executor: &mut dyn BoundExecutor,
    blocks: &ProgramBlocks,
    iteration_count: usize,
) -> Result<()> {
    let &ProgramBlocks { start_cycle, update_solution, suspend, resume, .. } = blocks;
    let mut restart_period = blocks.iterations.len();
    let mut restart_blocks = &[update_solution, start_cycle][..];
    let conditional_restart_blocks = [suspend, update_solution, start_cycle, resume];
    if !blocks.has_fixed_cycle_length {
        restart_period = (iteration_count / MAX_RESTART_POINTS)
            .max(MIN_RESTART_PERIOD)
            .next_multiple_of(blocks.iterations.len());
        restart_blocks = &conditional_restart_blocks;
    }

    let mut run_blocks =
        |blocks: &[BlockIndex]| blocks.iter().try_for_each(|&block| executor.run_block(block));
    run_blocks(&[blocks.initialize, start_cycle])?;
    for (index, &iteration) in blocks.iterations.iter().cycle().take(iteration_count).enumerate() {
        if index > 0 && index.is_multiple_of(restart_period) {
            run_blocks(restart_blocks)?;
        }
        run_blocks(&[iteration])?;
    }
    run_blocks(&[update_solution, start_cycle, blocks.latch_failure])?;
    executor.store_solution()
}
