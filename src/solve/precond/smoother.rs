//! Chebyshev iteration in product form: damped Jacobi steps `x = x + ωₖ·D⁻¹·(b − A·x) / λmax`, whose
//! weights ωₖ are the reciprocals of the polynomial's roots. Each step is one fused SpMV, and needs
//! no vector of search directions.

use std::f64::consts::PI;

use super::diagonal::{ZeroRows, invert_diagonal};
use super::spectrum::{GershgorinBound, estimate_lambda_max};
use crate::backend::{Axpby, VectorSpace};
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::matrix::CsrView;
use crate::scalar::Scalar;

/// All that a smoother needs of a matrix's values, on the host.
pub(in crate::solve) struct ChebyshevParameters<T> {
    /// D⁻¹. It is zero for a zero row.
    pub(in crate::solve) inverse_diagonal: Vec<T>,
    /// An estimate from above of the largest eigenvalue of D⁻¹·A.
    pub(in crate::solve) lambda_max: f64,
}

impl<T: Scalar> ChebyshevParameters<T> {
    pub(in crate::solve) fn from_matrix(
        cpu: &Cpu,
        operation: &'static str,
        a: CsrView<'_, T>,
        is_finest_level: bool,
    ) -> Result<Self> {
        let inverse_diagonal = invert_diagonal(cpu, operation, a, ZeroRows::Skip)?;
        let bound = GershgorinBound::from_matrix(cpu, a, &inverse_diagonal)?;
        // The bound is nearly exact for a discrete Laplacian, but not for its coarse levels.
        let lambda_max = if is_finest_level && bound.is_diagonally_dominant() {
            bound.0
        } else {
            estimate_lambda_max(cpu, a, &inverse_diagonal, bound)?
        };
        if !lambda_max.is_finite() {
            return Err(Error::Breakdown(format!(
                "{operation}: the largest eigenvalue of the Jacobi-scaled matrix is {lambda_max}"
            )));
        }
        // A zero matrix has no eigenvalue to scale by.
        Ok(Self { inverse_diagonal, lambda_max: if lambda_max == 0.0 { 1.0 } else { lambda_max } })
    }

    /// D⁻¹ / λmax. No other part of a smoother depends on the values, so a recorded program stays
    /// valid when this vector is overwritten.
    pub(in crate::solve) fn compute_scaling(&self) -> Result<Vec<T>> {
        let factor = T::from_f64(self.lambda_max.recip());
        alloc::collect_exact(self.inverse_diagonal.iter().map(|&inverse| factor * inverse))
    }
}

/// The weights of the polynomial that is smallest on the interval `[1 / eigenvalue_ratio, 1]`.
pub(in crate::solve) fn compute_weights(degree: usize, eigenvalue_ratio: f64) -> Vec<f64> {
    let center = (1.0 + 1.0 / eigenvalue_ratio) / 2.0;
    let half_width = (1.0 - 1.0 / eigenvalue_ratio) / 2.0;
    let compute_weight = |step: usize| {
        // Large and small roots alternate, which keeps the iterates bounded.
        let root_index = if step.is_multiple_of(2) { step / 2 } else { degree - 1 - step / 2 };
        (center + half_width * (PI * (root_index as f64 + 0.5) / degree as f64).cos()).recip()
    };
    (0..degree).map(compute_weight).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::solve) enum InitialGuess {
    Zero,
    Given,
}

/// A matrix with its Chebyshev iteration, on a device.
pub(in crate::solve) struct Smoother<D: VectorSpace, T: Scalar> {
    pub(in crate::solve) matrix: D::Plan<T>,
    /// A diagonal matrix whose product with `matrix` has no eigenvalue above 1.
    pub(in crate::solve) scaling: D::Vector<T>,
    pub(in crate::solve) weights: Vec<f64>,
}

impl<D: VectorSpace, T: Scalar> Smoother<D, T> {
    /// Improves the solution of `A·x = b` in `buffers[0]`. Each step writes the other buffer, and
    /// swaps the two references.
    pub(in crate::solve) fn smooth(
        &self,
        device: &D,
        b: &D::Vector<T>,
        buffers: &mut [&mut D::Vector<T>; 2],
        initial_guess: InitialGuess,
    ) -> Result<()> {
        for (step, &weight) in self.weights.iter().enumerate() {
            let weight = T::from_f64(weight);
            let [x, next_x] = buffers;
            if step == 0 && initial_guess == InitialGuess::Zero {
                device.axpby(Axpby::new(weight, b, T::ZERO).scaled_by(&self.scaling), next_x)?;
            } else {
                let update = Axpby::new(weight, b, -weight).scaled_by(&self.scaling).plus(x);
                device.apply_axpby(&self.matrix, x, update, next_x)?;
            }
            buffers.swap(0, 1);
        }
        Ok(())
    }
}
