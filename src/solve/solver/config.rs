//! The defaults of a solver's parameters, and their validation.

use crate::error::{Error, Result, check_same_shape};
use crate::scalar::{Scalar, epsilon};
use crate::solve::Method;
use crate::solve::krylov::SolverConfig;

pub(in crate::solve) const DEFAULT_MAX_ITERATIONS: usize = 10_000;
pub(super) const DEFAULT_RESTART: usize = 30;
/// GMRES's program grows with the square of its restart length.
const MAX_RESTART: usize = 500;

pub(in crate::solve) fn get_default_rtol<T: Scalar>() -> f64 {
    if epsilon::<T>() < 1e-10 { 1e-8 } else { 1e-5 }
}

impl SolverConfig {
    /// Fails unless the parameters are in range, and the shapes suit the method.
    pub(super) fn validate(&self, preconditioner_shape: Option<(usize, usize)>) -> Result<()> {
        let &Self { method, local_shape: shape, rtol, atol, restart, .. } = self;
        if !(rtol >= 0.0 && atol >= 0.0) {
            return Err(Error::InvalidArgument(format!(
                "rtol and atol must be non-negative, got rtol = {rtol}, atol = {atol}"
            )));
        }
        if method == Method::Gmres && !(1..=MAX_RESTART).contains(&restart) {
            return Err(Error::InvalidArgument(format!(
                "restart must be in 1..={MAX_RESTART}, got {restart}"
            )));
        }
        if method != Method::Lsmr && shape.0 != shape.1 {
            let argument_name = "a matrix for any method but LSMR";
            return Err(Error::NotSquare { argument_name, shape });
        }
        preconditioner_shape.map_or(Ok(()), |actual| {
            check_same_shape("the preconditioner", actual, (shape.1, shape.1))
        })
    }

    /// The parameters that must be equal on all ranks.
    pub(super) fn compute_fingerprint(&self, max_iterations: usize) -> [u64; 6] {
        [
            self.method as u64,
            self.is_preconditioned.into(),
            self.rtol.to_bits(),
            self.atol.to_bits(),
            self.restart as u64,
            max_iterations as u64,
        ]
    }
}
