//! Upper estimates of the largest eigenvalue of D⁻¹·A, where D is the diagonal of A: Gershgorin's
//! bound, and a few Lanczos steps that tighten it. Each takes O(entries).

use super::diagonal::find_definite_sign;
use crate::backend::{Axpby, Backend, Kernels, VectorSpace};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::matrix::CsrView;
use crate::scalar::Norm;
use crate::scalar::Scalar;
use crate::solve::rows::try_map_rows;

const LANCZOS_STEPS: usize = 8;
/// The largest Ritz value is below λmax, and after those steps nearly always within this factor.
const SAFETY_FACTOR: f64 = 1.1;
/// A smaller β means that the Krylov subspace is invariant.
const MIN_BETA: f64 = 1e-4;
const BISECTION_STEPS: usize = 60;

/// ‖D⁻¹·A‖∞.
#[derive(Clone, Copy)]
pub(super) struct GershgorinBound(pub(super) f64);

impl GershgorinBound {
    pub(super) fn from_matrix<T: Scalar>(
        cpu: &Cpu,
        a: CsrView<'_, T>,
        inverse_diagonal: &[T],
    ) -> Result<Self> {
        let row_bounds = try_map_rows(cpu, a, |row, _, values| {
            Norm::L1.compute(values) * inverse_diagonal[row].magnitude()
        })?;
        Ok(Self(Norm::Max.compute(&row_bounds)))
    }

    pub(super) fn is_diagonally_dominant(self) -> bool {
        self.0 < 2.001
    }
}

/// One row of the Lanczos matrix: α on the diagonal, and β to its left.
struct TridiagonalRow {
    alpha: f64,
    beta: f64,
}

pub(super) fn estimate_lambda_max<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    inverse_diagonal: &Vec<T>,
    GershgorinBound(bound): GershgorinBound,
) -> Result<f64> {
    let tridiagonal = run_lanczos(cpu, a, inverse_diagonal)?;
    if tridiagonal.is_empty() || !bound.is_finite() {
        return Ok(bound);
    }
    // Sturm's test: a shift is above all eigenvalues if the shifted matrix has only negative pivots.
    let is_upper_bound = |shift: f64| {
        let compute_pivot = |previous_pivot: f64, row: &TridiagonalRow| {
            let pivot = row.alpha - shift - row.beta * row.beta / previous_pivot;
            (pivot < 0.0).then_some(pivot)
        };
        tridiagonal.iter().try_fold(-1.0, compute_pivot).is_some()
    };
    let mut lower = 1.0;
    let mut upper = bound;
    for _ in 0..BISECTION_STEPS {
        let middle = f64::sqrt(lower * upper);
        if is_upper_bound(middle) { upper = middle } else { lower = middle }
    }
    Ok(bound.min(SAFETY_FACTOR * upper))
}

/// The Lanczos process for D^-½·A·D^-½. It stores q = β·D^½·v for each Lanczos vector v, and
/// z = D⁻¹·q, so the iteration needs no square root of D.
fn run_lanczos<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    inverse_diagonal: &Vec<T>,
) -> Result<Vec<TridiagonalRow>> {
    let sign = find_definite_sign(inverse_diagonal);
    let mut q = cpu.zeros::<T>(a.rows())?;
    let mut previous_q = cpu.zeros(a.rows())?;
    let mut z = cpu.zeros(a.rows())?;
    let mut rng = fastrand::Rng::with_seed(0);
    for (value, &inverse) in q.iter_mut().zip(inverse_diagonal) {
        if inverse != T::ZERO {
            *value = T::from_f64((rng.f64() - 0.5) / inverse.magnitude().sqrt());
        }
    }

    let mut tridiagonal = Vec::new();
    let mut previous_beta = f64::INFINITY;
    for step in 0..LANCZOS_STEPS {
        cpu.check_cancelled()?;
        cpu.axpby(Axpby::new(T::from_f64(sign), &q, T::ZERO).scaled_by(inverse_diagonal), &mut z)?;
        let beta = Backend::dot(cpu, &q, &z)?.to_parts().0.sqrt();
        if beta.is_nan() || beta < MIN_BETA {
            break;
        }
        let mut next_q = previous_q;
        cpu.spmv(T::from_f64(sign / beta), a, &z, T::from_f64(-beta / previous_beta), &mut next_q)?;
        let alpha = Backend::dot(cpu, &z, &next_q)?.to_parts().0 / beta;
        cpu.axpby(Axpby::new(T::from_f64(-alpha / beta), &q, T::ONE), &mut next_q)?;
        tridiagonal.push(TridiagonalRow { alpha, beta: if step == 0 { 0.0 } else { beta } });
        previous_q = std::mem::replace(&mut q, next_q);
        previous_beta = beta;
    }
    Ok(tridiagonal)
}
