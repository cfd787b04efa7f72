//! One restart cycle: the system that a method is given, and the tests that end the cycle.

use super::builder::{BlockIndex, ProgramBuilder};
use super::symbolic::{SymbolicOperator, SymbolicScalar, SymbolicVector};
use super::{LAST_STOP_REASON, SolverConfig, StopReason};
use crate::solve::Breakdown;

/// A residual norm this many times the initial one counts as divergence.
const DIVERGENCE_FACTOR: f64 = 1e10;

/// The system `A·x = r`, which a method solves from `x = 0`. The outer iteration has scaled `r` so
/// that its largest entry is 1, and adds `x` to the solution afterwards.
///
/// A method emits its initialisation into the current block, then a block for each distinct
/// iteration, and then calls [`start_update_block`](Self::start_update_block).
#[derive(Clone, Copy)]
pub(super) struct RestartCycle<'a> {
    pub(super) builder: &'a ProgramBuilder,
    pub(super) config: SolverConfig,
    pub(super) a: SymbolicOperator,
    pub(super) a_adjoint: SymbolicOperator,
    /// The identity if there is no preconditioner.
    pub(super) m_inverse: SymbolicOperator,
    pub(super) x: SymbolicVector<'a>,
    /// The method may overwrite it.
    pub(super) r: SymbolicVector<'a>,
    /// ‖r‖ at the start of the cycle.
    pub(super) r0_norm: SymbolicScalar<'a>,
    /// The ‖r‖ at which the cycle stops.
    pub(super) target_norm: SymbolicScalar<'a>,
    /// Converts ‖r‖ to a relative residual of the original system.
    pub(super) relative_scale: SymbolicScalar<'a>,
}

/// The blocks that a method has emitted.
pub(super) struct MethodBlocks {
    /// They are executed cyclically, one per iteration.
    pub(super) iterations: Vec<BlockIndex>,
    /// Completes `x`. It is still the builder's current block.
    pub(super) update: BlockIndex,
}

impl<'a> RestartCycle<'a> {
    /// Storage for `M⁻¹·input`, which aliases `input` if there is no preconditioner.
    pub(super) fn new_preconditioned_vector(
        &self,
        input: SymbolicVector<'a>,
    ) -> SymbolicVector<'a> {
        if self.config.is_preconditioned { input.new_like() } else { input }
    }

    pub(super) fn check_finite(&self, value: SymbolicScalar<'a>) {
        value.abs().stop_unless_below(self.config.precision.max_value, Breakdown::NotFinite);
    }

    /// Counts an iteration, and stops the cycle if `r_norm` is small enough or diverges.
    pub(super) fn check_convergence(&self, r_norm: SymbolicScalar<'a>) {
        self.check_finite(r_norm);
        (r_norm * self.relative_scale).push_to_history();
        r_norm.stop_unless_above(self.target_norm, StopReason::EstimateConverged);
        r_norm.stop_unless_below(self.r0_norm * DIVERGENCE_FACTOR, Breakdown::Divergence);
    }

    /// Starts the block that runs when the cycle has ended.
    pub(super) fn start_update_block(&self, iterations: Vec<BlockIndex>) -> MethodBlocks {
        let update = self.builder.start_block();
        let last_stop_reason = self.builder.register(LAST_STOP_REASON);
        self.builder.emit_resume_from(StopReason::EstimateConverged, last_stop_reason);
        MethodBlocks { iterations, update }
    }
}

/// Divides `vector` by its largest entry, clamped to `min_positive..=1 / min_positive`, so that its
/// norm neither overflows nor underflows. Returns the divisor, and the norm after the division.
pub(super) fn rescale_vector(
    mut vector: SymbolicVector<'_>,
    min_positive: f64,
) -> (SymbolicScalar<'_>, SymbolicScalar<'_>) {
    let scale = vector.max_abs().max(min_positive).min(min_positive.recip());
    vector /= scale;
    (scale, vector.norm())
}
