//! LSMR (Fong and Saunders, 2011), with that paper's symbols: Golub–Kahan bidiagonalisation, and two
//! sequences of rotations that minimise ‖Aᴴ·r‖ over the Krylov subspace.
//!
//! With a preconditioner it solves min ‖A·M⁻¹·y − r‖ and returns x = M⁻¹·y. An iteration takes one
//! SpMV with A and one with Aᴴ.

use super::StopReason;
use super::builder::ProgramBuilder;
use super::cycle::{MethodBlocks, RestartCycle, rescale_vector};
use super::symbolic::{SymbolicScalar, SymbolicVector};
use crate::solve::Breakdown;

/// The norms of the least-squares stopping test, which persist across restart cycles.
#[derive(Clone, Copy)]
pub(super) struct LeastSquaresNorms<'a> {
    /// A lower bound on ‖A‖.
    a_norm: SymbolicScalar<'a>,
    /// The true ‖Aᴴ·r‖ / ‖r‖ at the start of the cycle.
    gradient_norm: SymbolicScalar<'a>,
}

impl<'a> LeastSquaresNorms<'a> {
    pub(super) fn new(builder: &'a ProgramBuilder) -> Self {
        Self { a_norm: builder.new_variable(0.0), gradient_norm: builder.new_variable(0.0) }
    }
}

pub(super) fn emit_cycle<'a>(
    cycle: RestartCycle<'a>,
    LeastSquaresNorms { a_norm, gradient_norm }: LeastSquaresNorms<'a>,
) -> MethodBlocks {
    let RestartCycle { builder, config, a, a_adjoint, m_inverse, mut x, r0_norm, .. } = cycle;
    let mut u = cycle.r;
    let mut v = x.new_like();
    let a_times_v = u.new_like();
    let a_adjoint_times_u = v.new_like();
    let h = v.new_like();
    let h_bar = v.new_like();
    // The intermediate vector of A·M⁻¹·v and of M⁻¹·Aᴴ·u.
    let scratch = config.is_preconditioned.then(|| v.new_like());
    let apply_adjoint = |input: SymbolicVector<'a>, output: SymbolicVector<'a>| {
        let intermediate = scratch.unwrap_or(output);
        intermediate.assign(a_adjoint * input);
        output.assign(m_inverse * intermediate);
    };

    // β₁·u₁ = r, α₁·v₁ = Aᴴ·u₁, and h₁ = v₁
    u /= r0_norm;
    apply_adjoint(u, v);
    let (v_scale, v_norm) = rescale_vector(v, config.precision.min_positive);
    gradient_norm.assign(v_scale * v_norm);
    let alpha = builder.new_variable(gradient_norm);
    cycle.check_finite(alpha);
    alpha.stop_unless_above(a_norm * config.rtol, StopReason::LeastSquares);
    v /= v_norm;
    h.assign(v);
    let alpha_bar = builder.new_variable(alpha);
    let zeta_bar = builder.new_variable(alpha * r0_norm);
    let previous_rho = builder.new_variable(1.0);
    let previous_rho_bar = builder.new_variable(1.0);
    let c_bar = builder.new_variable(1.0);
    let s_bar = builder.new_variable(0.0);
    // These serve only the estimate of ‖r‖.
    let beta_ddot = builder.new_variable(r0_norm);
    let beta_dot = builder.new_variable(0.0);
    let rho_dot = builder.new_variable(1.0);
    let tau_tilde = builder.new_variable(0.0);
    let theta_tilde = builder.new_variable(0.0);
    let previous_zeta = builder.new_variable(0.0);

    let iteration = builder.start_block();
    // Continue the bidiagonalisation: β·u = A·v − α·u, and α·v = Aᴴ·u − β·v
    let preconditioned_v = scratch.unwrap_or(v);
    preconditioned_v.assign(m_inverse * v);
    a_times_v.assign(a * preconditioned_v);
    u.assign(a_times_v - alpha * u);
    let beta = u.norm();
    u /= beta;
    apply_adjoint(u, a_adjoint_times_u);
    v.assign(a_adjoint_times_u - beta * v);
    let next_alpha = v.norm();
    cycle.check_finite(next_alpha + beta);
    a_norm.assign(a_norm.max(alpha.hypot(beta)));
    alpha.assign(next_alpha);

    // Construct and apply the rotation Pₖ.
    let rho = alpha_bar.hypot(beta);
    let c = alpha_bar / rho;
    let s = beta / rho;
    let theta = s * alpha;
    alpha_bar.assign(c * alpha);

    // Construct and apply the rotation P̄ₖ.
    let theta_bar = s_bar * rho;
    let rho_bar = (c_bar * rho).hypot(theta);
    c_bar.assign(c_bar * rho / rho_bar);
    s_bar.assign(theta / rho_bar);
    let zeta = c_bar * zeta_bar;
    zeta_bar.assign(-(s_bar * zeta_bar));

    // Update h̄, x and h. v is normalised in the same pass.
    v /= alpha;
    h_bar.assign(h - theta_bar / previous_rho * (rho / previous_rho_bar) * h_bar);
    x += zeta / rho / rho_bar * h_bar;
    h.assign(v - theta / rho * h);

    // Estimate ‖r‖ with a third rotation, P̃ₖ₋₁.
    let rho_tilde = rho_dot.hypot(theta_bar);
    let c_tilde = rho_dot / rho_tilde;
    let s_tilde = theta_bar / rho_tilde;
    tau_tilde.assign((previous_zeta - theta_tilde * tau_tilde) / rho_tilde);
    theta_tilde.assign(s_tilde * rho_bar);
    rho_dot.assign(c_tilde * rho_bar);
    beta_dot.assign(c_tilde * c * beta_ddot - s_tilde * beta_dot);
    beta_ddot.assign(-(s * beta_ddot));
    let tau_dot = (zeta - theta_tilde * tau_tilde) / rho_dot;
    let r_norm = (beta_dot - tau_dot).hypot(beta_ddot);

    previous_rho.assign(rho);
    previous_rho_bar.assign(rho_bar);
    previous_zeta.assign(zeta);
    cycle.check_convergence(r_norm);
    // |ζ̄| is ‖Aᴴ·r‖.
    let gradient_tolerance = a_norm * r_norm * (0.5 * config.rtol);
    zeta_bar.abs().stop_unless_above(gradient_tolerance, StopReason::EstimateConverged);

    let blocks = cycle.start_update_block(vec![iteration]);
    if let Some(scratch) = scratch {
        scratch.assign(m_inverse * x);
        x.assign(scratch);
    }
    blocks
}

/// Stops with [`StopReason::LeastSquares`] if ‖Aᴴ·r‖ is about ε·‖A‖·‖b‖, which rounding `x` alone
/// causes. That can exceed `rtol`·‖A‖·‖r‖ if the residual is small.
pub(super) fn emit_rounding_test<'a>(
    cycle: RestartCycle<'a>,
    LeastSquaresNorms { a_norm, gradient_norm }: LeastSquaresNorms<'a>,
    relative_residual: SymbolicScalar<'a>,
) {
    let precision = cycle.config.precision;
    let rounding_error = cycle.builder.new_register(8.0 * precision.epsilon);
    let tolerance = (rounding_error / relative_residual).min(0.05);
    gradient_norm.stop_unless_below(precision.max_value, Breakdown::NotFinite);
    gradient_norm.stop_unless_above(a_norm * tolerance, StopReason::LeastSquares);
}
