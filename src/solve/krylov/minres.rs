//! Preconditioned MINRES (Paige and Saunders, 1975): the Lanczos process, and a QR factorisation of
//! its tridiagonal matrix by plane reflections. The scalars have that paper's symbols.
//!
//! The reflections give only the M⁻¹-norm of the residual, so `r` is updated too, for the stopping
//! test on its 2-norm. An iteration takes one SpMV.

use super::cycle::{MethodBlocks, RestartCycle};
use super::symbolic::{SymbolicScalar, SymbolicVector};
use crate::solve::Breakdown::{IndefinitePreconditioner, Singular};

pub(super) fn emit_cycle(cycle: RestartCycle<'_>) -> MethodBlocks {
    let RestartCycle { builder, config, a, mut x, r, .. } = cycle;
    let v = r.new_like();
    let a_times_v = r.new_like();
    // Both recurrences have three terms, so vector k + 1 overwrites vector k − 1. The Lanczos
    // vectors are stored as qₖ = βₖ·M·vₖ, and the search directions as w.
    let mut q = [r.new_like(), r.new_like()];
    let mut w = [r.new_like(), r.new_like()];
    // zₖ = M⁻¹·qₖ
    let z = if config.is_preconditioned { [r.new_like(); 2] } else { q };

    q[0].assign(r);
    let beta = builder.new_variable(compute_beta(cycle, q[0], z[0]));
    beta.stop_unless_above(0.0, IndefinitePreconditioner);
    let previous_beta = builder.new_variable(0.0);
    let previous_c = builder.new_variable(-1.0);
    let previous_s = builder.new_variable(0.0);
    let epsilon = builder.new_variable(0.0);
    let delta_bar = builder.new_variable(0.0);
    let phi_bar = builder.new_variable(beta);
    w[0].fill_zero();
    w[1].fill_zero();

    // Even and odd iterations exchange the roles of the two buffers.
    let iterations = [(0, 1), (1, 0)].map(|(current, next)| {
        let iteration = builder.start_block();
        // Lanczos step: qₖ₊₁ = A·vₖ − (αₖ / βₖ)·qₖ − (βₖ / βₖ₋₁)·qₖ₋₁
        v.assign(beta.recip() * z[current]);
        a_times_v.assign(a * v);
        q[next].assign(a_times_v - beta / previous_beta * q[next]);
        let alpha = v.dot(q[next]).re();
        q[next] -= alpha / beta * q[current];
        let next_beta = compute_beta(cycle, q[next], z[next]);

        // Apply the previous reflection to column k, and eliminate βₖ₊₁ with a new one.
        let delta = previous_c * delta_bar + previous_s * alpha;
        let gamma_bar = previous_s * delta_bar - previous_c * alpha;
        let gamma = gamma_bar.hypot(next_beta);
        cycle.check_finite(gamma);
        gamma.stop_unless_above(0.0, Singular);
        let c = gamma_bar / gamma;
        let s = next_beta / gamma;
        let phi = c * phi_bar;

        // wₖ = (vₖ − δₖ·wₖ₋₁ − εₖ·wₖ₋₂) / γₖ
        w[next].axpby(gamma.recip(), v, -(epsilon / gamma));
        w[next] -= delta / gamma * w[current];
        x += phi * w[next];
        // rₖ = sₖ²·rₖ₋₁ − (φₖ / γₖ)·qₖ₊₁
        r.axpby(-(phi / gamma), q[next], s * s);
        let r_norm = r.norm();

        epsilon.assign(previous_s * next_beta);
        delta_bar.assign(-(previous_c * next_beta));
        phi_bar.assign(s * phi_bar);
        previous_c.assign(c);
        previous_s.assign(s);
        previous_beta.assign(beta);
        beta.assign(next_beta);
        cycle.check_convergence(r_norm);
        beta.stop_unless_above(0.0, IndefinitePreconditioner);
        iteration
    });
    cycle.start_update_block(iterations.into())
}

/// Assigns z = M⁻¹·q, and returns β = √(q, z).
fn compute_beta<'a>(
    cycle: RestartCycle<'a>,
    q: SymbolicVector<'a>,
    z: SymbolicVector<'a>,
) -> SymbolicScalar<'a> {
    z.assign(cycle.m_inverse * q);
    let beta = q.dot(z).sqrt();
    cycle.check_finite(beta);
    beta
}
