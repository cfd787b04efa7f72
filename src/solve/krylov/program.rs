//! The outer iteration that all methods share, as basic blocks of a solver program.
//!
//! It computes the true residual, scales it so that no square overflows or underflows, and lets the
//! method solve for a correction. That is one restart cycle. Another follows if the method's
//! recursively updated residual was too small, after a breakdown, or when GMRES's basis is full.

use num_traits::Float;

use super::builder::{BlockIndex, Dimension, ProgramBuilder};
use super::cycle::{MethodBlocks, RestartCycle, rescale_vector};
use super::lsmr::LeastSquaresNorms;
use super::symbolic::{SymbolicOperator, SymbolicScalar, SymbolicVector};
use super::{Method, StopReason, bicgstab, cg, gmres, lsmr, minres};
use crate::backend::program::{COUNT, OperatorRole, Register, SolverProgram, VectorId};
use crate::scalar::{Scalar, epsilon};
use crate::solve::Breakdown;

/// The register of the true relative residual at the start of the current cycle.
pub(in crate::solve) const RELATIVE_RESIDUAL: Register = 2;
/// The register of the [`StopReason`] of the previous cycle.
pub(in crate::solve) const LAST_STOP_REASON: Register = 3;
pub(in crate::solve) const RHS_VECTOR: VectorId = 0;
pub(in crate::solve) const SOLUTION_VECTOR: VectorId = 1;

/// The limits of a floating-point type, so that building a program needs no type parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::solve) struct Precision {
    pub(super) epsilon: f64,
    pub(super) min_positive: f64,
    pub(super) max_value: f64,
}

impl Precision {
    pub(in crate::solve) fn from_type<T: Scalar>() -> Self {
        Self {
            epsilon: epsilon::<T>(),
            min_positive: T::Real::min_positive_value().to_parts().0,
            max_value: T::Real::max_value().to_parts().0,
        }
    }
}

/// All parameters that a program depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::solve) struct SolverConfig {
    pub(in crate::solve) method: Method,
    pub(in crate::solve) precision: Precision,
    /// The rows and columns on this rank.
    pub(in crate::solve) local_shape: (usize, usize),
    pub(in crate::solve) global_row_count: u64,
    pub(in crate::solve) is_preconditioned: bool,
    pub(in crate::solve) rtol: f64,
    pub(in crate::solve) atol: f64,
    pub(in crate::solve) restart: usize,
}

/// The basic blocks of a program, which the host schedules.
#[derive(Clone, Debug)]
pub(in crate::solve) struct ProgramBlocks {
    /// Resets the registers and computes ‖b‖.
    pub(in crate::solve) initialize: BlockIndex,
    /// Computes the true residual, and starts a cycle unless that meets the tolerance.
    pub(in crate::solve) start_cycle: BlockIndex,
    /// They are executed cyclically, one per iteration.
    pub(in crate::solve) iterations: Vec<BlockIndex>,
    /// Whether a cycle ends after the last of `iterations`, as in GMRES(m).
    pub(in crate::solve) has_fixed_cycle_length: bool,
    /// Adds the cycle's correction to the solution.
    pub(in crate::solve) update_solution: BlockIndex,
    /// Stops with [`Breakdown::NotSymmetric`] if that is why the solve failed, or with
    /// [`StopReason::LeastSquares`] if the gradient is at the level of rounding errors.
    pub(in crate::solve) diagnose_failure: BlockIndex,
    /// Blocks between these two take effect only if the cycle had already stopped.
    pub(in crate::solve) suspend: BlockIndex,
    pub(in crate::solve) resume: BlockIndex,
    /// Keeps the summary of a failed solve until the host reads it.
    pub(in crate::solve) latch_failure: BlockIndex,
}

/// The program of `config.method`, with registers of type `T`.
pub(in crate::solve) fn build_program<T: Scalar>(
    config: SolverConfig,
) -> (SolverProgram<T>, ProgramBlocks) {
    let (SolverProgram { lengths, registers, blocks }, block_indices) = emit_program(config);
    let registers = registers.into_iter().map(T::from_f64).collect();
    (SolverProgram { lengths, registers, blocks }, block_indices)
}

fn emit_program(config: SolverConfig) -> (SolverProgram<f64>, ProgramBlocks) {
    let builder = ProgramBuilder::new();
    let is_least_squares = config.method == Method::Lsmr;
    let b = builder.new_vector(Dimension::Rows);
    let mut solution =
        builder.new_vector(if is_least_squares { Dimension::Columns } else { Dimension::Rows });
    debug_assert_eq!([b.id, solution.id], [RHS_VECTOR, SOLUTION_VECTOR]);
    let r = b.new_like();

    let initialize = builder.start_block();
    let b_norm = emit_initialization(config, b, solution, r);
    let atol = builder.new_register(config.atol.min(config.precision.max_value));
    let tolerance = b_norm.divide(atol).max(config.rtol);
    let norms = LeastSquaresNorms::new(&builder);

    let start_cycle = builder.start_block();
    let a = SymbolicOperator(Some(OperatorRole::Matrix));
    let correction = solution.new_like();
    r.assign(a * solution);
    r.axpby(1.0, b, -1.0);
    correction.fill_zero();
    let r_norm = ScaledNorm::from_vector(r, config.precision);
    let relative_scale = b_norm.divide(r_norm.scale);
    let relative_residual = builder.register(RELATIVE_RESIDUAL);
    relative_residual.assign((r_norm.norm * relative_scale).re());
    relative_residual.stop_unless_above(-1.0, StopReason::NonFiniteInput);
    relative_residual.stop_unless_above(tolerance, StopReason::Converged);
    // A cycle must at least halve the residual, or rounding errors could hide its progress. It
    // cannot reduce it by more than the machine epsilon.
    let target_norm = (tolerance / relative_scale * 0.98)
        .min(r_norm.norm * 0.5)
        .max(r_norm.norm * config.precision.epsilon);
    let cycle = RestartCycle {
        builder: &builder,
        config,
        a,
        a_adjoint: SymbolicOperator(Some(OperatorRole::Adjoint)),
        m_inverse: SymbolicOperator(
            config.is_preconditioned.then_some(OperatorRole::Preconditioner),
        ),
        x: correction,
        r,
        r0_norm: r_norm.norm,
        target_norm,
        relative_scale,
    };
    let MethodBlocks { iterations, update: update_solution } = match config.method {
        Method::Cg => cg::emit_cycle(cycle),
        Method::Minres => minres::emit_cycle(cycle),
        Method::Bicgstab => bicgstab::emit_cycle(cycle),
        Method::Gmres => gmres::emit_cycle(cycle),
        Method::Lsmr => lsmr::emit_cycle(cycle, norms),
    };
    solution += r_norm.scale * correction;

    let diagnose_failure = builder.start_block();
    builder.emit_resume_from(StopReason::EstimateConverged, builder.new_register(0.0));
    match config.method {
        Method::Cg | Method::Minres => emit_symmetry_test(cycle, b),
        Method::Lsmr => lsmr::emit_rounding_test(cycle, norms, relative_residual),
        Method::Bicgstab | Method::Gmres => {}
    }
    let suspend = builder.start_block();
    builder.new_register(1.0).stop_unless_below(0.0, StopReason::Suspended);
    let resume = builder.start_block();
    builder.emit_resume_only(StopReason::Suspended);
    let latch_failure = builder.start_block();
    builder.emit_latch_failure();

    let blocks = ProgramBlocks {
        initialize,
        start_cycle,
        iterations,
        has_fixed_cycle_length: config.method == Method::Gmres,
        update_solution,
        diagnose_failure,
        suspend,
        resume,
        latch_failure,
    };
    (builder.finish(config.local_shape), blocks)
}

/// A 2-norm as the product `scale·norm`, which may itself overflow or underflow.
#[derive(Clone, Copy)]
struct ScaledNorm<'a> {
    scale: SymbolicScalar<'a>,
    norm: SymbolicScalar<'a>,
}

impl<'a> ScaledNorm<'a> {
    /// Divides `vector` by `scale`, and stops the program if it is not finite.
    fn from_vector(vector: SymbolicVector<'a>, precision: Precision) -> Self {
        let (scale, norm) = rescale_vector(vector, precision.min_positive);
        (norm + scale / 2.0).stop_unless_below(precision.max_value, StopReason::NonFiniteInput);
        Self { scale, norm }
    }

    /// `dividend / self`. A complex quotient that overflows has a NaN imaginary part, which is
    /// discarded.
    fn divide(self, dividend: SymbolicScalar<'a>) -> SymbolicScalar<'a> {
        ((dividend / self.scale).re() / self.norm).re()
    }
}

/// Resets the summary registers, and returns ‖b‖.
fn emit_initialization<'a>(
    config: SolverConfig,
    b: SymbolicVector<'a>,
    mut solution: SymbolicVector<'a>,
    scratch: SymbolicVector<'a>,
) -> ScaledNorm<'a> {
    let builder = b.builder;
    builder.emit_resume_from(StopReason::Converged, builder.new_register(0.0));
    builder.register(COUNT).assign(0.0);
    builder.register(LAST_STOP_REASON).assign(0.0);
    builder.register(RELATIVE_RESIDUAL).assign(f64::NAN);
    scratch.assign(b);
    let b_norm = ScaledNorm::from_vector(scratch, config.precision);
    // The solution for b = 0 is zero, whatever the initial guess.
    solution *= b_norm.norm.signum();
    b_norm
}

/// Tests the identity (A·r, A·r) = (r, A²·r), which holds if A is Hermitian.
fn emit_symmetry_test<'a>(cycle: RestartCycle<'a>, scratch: SymbolicVector<'a>) {
    let RestartCycle { a, r, x: a_times_r, .. } = cycle;
    let a_squared_times_r = scratch;
    a_times_r.assign(a * r);
    a_squared_times_r.assign(a * a_times_r);
    let difference = a_times_r.dot(a_times_r) - r.dot(a_squared_times_r);
    let bound = r.norm() * a_squared_times_r.norm();
    cycle.check_finite(bound);
    (difference.abs() / bound)
        .stop_unless_below(cycle.config.precision.epsilon.sqrt(), Breakdown::NotSymmetric);
}
