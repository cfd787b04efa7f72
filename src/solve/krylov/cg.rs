//! Preconditioned conjugate gradients: Algorithm 9.1 in Saad, "Iterative Methods for Sparse Linear
//! Systems" (2nd edition), with its symbols and line numbers.
//!
//! The loop is entered at line 6, where β = 0 makes lines 6 to 8 the initialisation of line 1.
//! An iteration takes one SpMV and three passes over vectors. A preconditioner adds one pass.

use super::cycle::{MethodBlocks, RestartCycle};
use super::symbolic::SymbolicScalar;
use crate::solve::Breakdown::{self, IndefiniteMatrix, IndefinitePreconditioner};

pub(super) fn emit_cycle(cycle: RestartCycle<'_>) -> MethodBlocks {
    let RestartCycle { builder, config, a, m_inverse, mut x, mut r, r0_norm, .. } = cycle;
    let p = r.new_like();
    let a_times_p = r.new_like();
    let z = cycle.new_preconditioned_vector(r);
    let r_dot_r = builder.new_variable(r0_norm * r0_norm);
    let previous_r_dot_z = builder.new_variable(0.0);
    let previous_p_dot_ap = builder.new_variable(0.0);

    let iteration = builder.start_block();
    // 6. z = M⁻¹·r
    z.assign(m_inverse * r);
    // 7. β = (r, z) / (r, z) of the previous iteration
    let r_dot_z = if config.is_preconditioned { r.dot(z).re() } else { r_dot_r };
    check_definite(cycle, r_dot_z, previous_r_dot_z, IndefinitePreconditioner);
    let beta = r_dot_z / previous_r_dot_z;
    previous_r_dot_z.assign(r_dot_z);
    // 8. p = z + β·p
    p.assign(z + beta * p);
    // 3. α = (r, z) / (A·p, p)
    a_times_p.assign(a * p);
    let p_dot_ap = p.dot(a_times_p).re();
    check_definite(cycle, p_dot_ap, previous_p_dot_ap, IndefiniteMatrix);
    previous_p_dot_ap.assign(p_dot_ap);
    let alpha = r_dot_z / p_dot_ap;
    cycle.check_finite(alpha);
    // 4. x = x + α·p
    x += alpha * p;
    // 5. r = r − α·A·p
    r -= alpha * a_times_p;

    r_dot_r.assign(r.dot(r).re());
    cycle.check_convergence(r_dot_r.sqrt());
    cycle.start_update_block(vec![iteration])
}

/// Stops if a quadratic form is zero or has changed sign. A negative definite operator passes.
fn check_definite<'a>(
    cycle: RestartCycle<'a>,
    value: SymbolicScalar<'a>,
    previous_value: SymbolicScalar<'a>,
    cause: Breakdown,
) {
    cycle.check_finite(value);
    value.abs().stop_unless_above(0.0, cause);
    (value.signum() * previous_value.signum()).stop_unless_above(-0.5, cause);
}
