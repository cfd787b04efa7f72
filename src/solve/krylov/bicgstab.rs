//! BiCGStab (van der Vorst, 1992): Algorithm 7.7 in Saad, "Iterative Methods for Sparse Linear
//! Systems" (2nd edition), with its symbols.
//!
//! It is preconditioned from the right, with p̂ = M⁻¹·p and ŝ = M⁻¹·s, so `r` is the residual of the
//! original system. If s = 0, then ω = 0 / 0, which evaluates to zero. An iteration takes two SpMVs.

use super::cycle::{MethodBlocks, RestartCycle};
use crate::solve::Breakdown::Orthogonality;

pub(super) fn emit_cycle(cycle: RestartCycle<'_>) -> MethodBlocks {
    let RestartCycle { builder, config, a, m_inverse, mut x, mut r, r0_norm, .. } = cycle;
    let r0_star = r.new_like();
    let mut p = r.new_like();
    let a_times_p = r.new_like();
    let a_times_s = r.new_like();
    // s overwrites r, and ŝ overwrites p̂.
    let mut s = r;
    let p_hat = cycle.new_preconditioned_vector(p);
    let s_hat = if config.is_preconditioned { p_hat } else { s };

    r0_star.assign(r);
    p.assign(r);
    let rho = builder.new_variable(r0_norm * r0_norm);

    let iteration = builder.start_block();
    // α = (r, r₀*) / (A·p̂, r₀*)
    p_hat.assign(m_inverse * p);
    a_times_p.assign(a * p_hat);
    let r0_star_dot_ap = r0_star.dot(a_times_p);
    cycle.check_finite(r0_star_dot_ap);
    r0_star_dot_ap.abs().stop_unless_above(0.0, Orthogonality);
    let alpha = rho / r0_star_dot_ap;
    cycle.check_finite(alpha);
    // x = x + α·p̂, and s = r − α·A·p̂
    x += alpha * p_hat;
    s -= alpha * a_times_p;

    // ω = (A·ŝ, s) / (A·ŝ, A·ŝ)
    s_hat.assign(m_inverse * s);
    a_times_s.assign(a * s_hat);
    let omega = a_times_s.dot(s) / a_times_s.dot(a_times_s);
    cycle.check_finite(omega);
    // x = x + ω·ŝ, and r = s − ω·A·ŝ
    x += omega * s_hat;
    r -= omega * a_times_s;
    let next_rho = r0_star.dot(r);
    cycle.check_convergence(r.norm());

    // β = (r, r₀*) / (r, r₀*) of the previous iteration · α / ω
    omega.abs().min(next_rho.abs()).stop_unless_above(0.0, Orthogonality);
    let beta = next_rho / rho * (alpha / omega);
    rho.assign(next_rho);
    // p = r + β·(p − ω·A·p̂)
    p -= omega * a_times_p;
    p.assign(r + beta * p);
    cycle.start_update_block(vec![iteration])
}
