//! Flexible GMRES(m) (Saad, 1993): Algorithm 9.6 in Saad, "Iterative Methods for Sparse Linear
//! Systems" (2nd edition), with the Givens rotations of its section 6.5.3.
//!
//! Arnoldi's process uses classical Gram–Schmidt with reorthogonalisation. That is as accurate as
//! the modified one, and takes three passes over the basis instead of two for each basis vector.
//! Each of the m iterations is a separate block, so the program has O(m²) instructions.

use super::cycle::{MethodBlocks, RestartCycle};
use super::symbolic::{SymbolicScalar, SymbolicVector};
use crate::solve::Breakdown;

pub(super) fn emit_cycle(cycle: RestartCycle<'_>) -> MethodBlocks {
    let RestartCycle { builder, config, a, m_inverse, mut x, r, r0_norm, .. } = cycle;
    let m = config.global_row_count.clamp(1, config.restart as u64) as usize;
    // g is β·e₁ after the rotations. Its entries stay zero beyond the last iteration that runs.
    let mut g: Vec<_> = (0..m).map(|_| builder.new_variable(0.0)).collect();
    // The last entry of the rotated β·e₁. Its magnitude is the residual norm.
    let mut gamma = r0_norm;
    let mut v = vec![r];
    let mut z = Vec::new();
    // The norm of the newest basis vector, which is normalised at the start of the next iteration.
    let mut h_subdiagonal = r0_norm;
    let mut rotations: Vec<(SymbolicScalar<'_>, SymbolicScalar<'_>)> = Vec::new();
    // The columns of the Hessenberg matrix after the rotations, which is upper triangular.
    let mut triangular_columns: Vec<Vec<_>> = Vec::new();
    let mut iterations = Vec::new();

    for j in 0..m {
        iterations.push(builder.start_block());
        v[j] /= h_subdiagonal;
        // zⱼ = M⁻¹·vⱼ, and w = A·zⱼ
        let w = r.new_like();
        z.push(cycle.new_preconditioned_vector(v[j]));
        z[j].assign(m_inverse * v[j]);
        w.assign(a * z[j]);
        // hᵢⱼ = (w, vᵢ), w = w − Σ hᵢⱼ·vᵢ, and hⱼ₊₁,ⱼ = ‖w‖
        let projections = orthogonalize_vector(w, &v);
        let corrections = orthogonalize_vector(w, &v);
        h_subdiagonal = w.norm();
        v.push(w);
        let mut h: Vec<_> = (0..=j).map(|i| projections[i] + corrections[i]).collect();

        // Apply the previous rotations to column j, and eliminate hⱼ₊₁,ⱼ with a new one.
        for (i, &(c, s)) in rotations.iter().enumerate() {
            let rotated = c.conj() * h[i] + s * h[i + 1];
            h[i + 1] = c * h[i + 1] - s * h[i];
            h[i] = rotated;
        }
        let diagonal = h[j].hypot(h_subdiagonal);
        cycle.check_finite(diagonal);
        diagonal.stop_unless_above(0.0, Breakdown::Singular);
        let c = h[j] / diagonal;
        let s = h_subdiagonal / diagonal;
        rotations.push((c, s));
        h[j] = diagonal;
        g[j].assign(c.conj() * gamma);
        gamma = -(s * gamma);
        // Only finite columns are stored, because a later, shorter cycle multiplies them by zero.
        triangular_columns.push(h.into_iter().map(|entry| builder.new_variable(entry)).collect());
        cycle.check_convergence(gamma.abs());
    }

    // x = Z·y, where y = argmin ‖β·e₁ − H·y‖ is computed by back substitution.
    let blocks = cycle.start_update_block(iterations);
    for (j, column) in triangular_columns.iter().enumerate().rev() {
        let y_j = g[j] / column[j];
        for i in 0..j {
            g[i] = g[i] - column[i] * y_j;
        }
        x += y_j * z[j];
    }
    blocks
}

/// One step of classical Gram–Schmidt. Returns the coefficients of `w` in `basis`.
fn orthogonalize_vector<'a>(
    mut w: SymbolicVector<'a>,
    basis: &[SymbolicVector<'a>],
) -> Vec<SymbolicScalar<'a>> {
    let coefficients: Vec<_> = basis.iter().map(|v| v.dot(w)).collect();
    for (&h, &v) in coefficients.iter().zip(basis) {
        w -= h * v;
    }
    coefficients
}
