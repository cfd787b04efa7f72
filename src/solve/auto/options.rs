//! The options of [`solve`](super::solve).

use std::fmt::{self, Display};
use std::ops::ControlFlow;

use super::refinement::convert_quotient;
use crate::error::Result;
use crate::host::alloc;
use crate::host::progress::{Progress, ProgressCallback};
use crate::scalar::{Norm, Scalar};
use crate::solve::solver::DEFAULT_MAX_ITERATIONS;
use crate::solve::{AmgOptions, Method};

/// A kind of preconditioner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preconditioner {
    /// No preconditioner.
    None,
    /// [`Jacobi`](crate::solve::Jacobi). For least squares, it scales the columns.
    Jacobi,
    /// [`BlockJacobi`](crate::solve::BlockJacobi), with the [block size](SolveOptions::block_size).
    BlockJacobi,
    /// [`Chebyshev`](crate::solve::Chebyshev) of degree 4.
    Chebyshev,
    /// [`Ilu::ilu0`](crate::solve::Ilu::ilu0).
    Ilu0,
    /// [`Ilu::ic0`](crate::solve::Ilu::ic0).
    Ic0,
    /// [`Ilu::threshold`](crate::solve::Ilu::threshold). If the solve fails, it is repeated with
    /// more fill.
    Ilut,
    /// [`Amg`](crate::solve::Amg).
    Amg,
}

impl Display for Preconditioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BlockJacobi => f.pad("block-jacobi"),
            _ => f.pad(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// Options of [`solve`](super::solve).
#[derive(Clone, Debug)]
#[must_use]
pub struct SolveOptions<T> {
    pub(super) method: Option<Method>,
    pub(super) preconditioner: Option<Preconditioner>,
    pub(super) rtol: Option<f64>,
    pub(super) max_iterations: usize,
    pub(crate) block_size: usize,
    pub(super) near_null_space: Vec<Vec<T>>,
    pub(super) progress_callback: ProgressCallback,
}

impl<T: Scalar> SolveOptions<T> {
    /// The method and the preconditioner are selected from the matrix, and the tolerance is that of a
    /// [`Solver`](crate::solve::Solver).
    pub fn new() -> Self {
        Self {
            method: None,
            preconditioner: None,
            rtol: None,
            max_iterations: DEFAULT_MAX_ITERATIONS,
            block_size: 1,
            near_null_space: Vec::new(),
            progress_callback: ProgressCallback::default(),
        }
    }

    /// Uses only this method.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Uses only this preconditioner.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { preconditioner: Some(preconditioner), ..self }
    }

    /// Stops once ‖b − A·x‖ is at most `rtol`·‖b‖.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol: Some(rtol), ..self }
    }

    /// Limits the iterations of each attempt, and not their sum. The default is 10,000.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// See [`AmgOptions::block_size`]. Block Jacobi uses it too.
    pub fn block_size(self, block_size: usize) -> Self {
        Self { block_size, ..self }
    }

    /// See [`AmgOptions::near_null_space`].
    pub fn near_null_space(self, near_null_space: Vec<Vec<T>>) -> Self {
        Self { near_null_space, ..self }
    }

    /// Reports the reduction of the residual, in digits, to `callback`, which can stop the solve. Its
    /// status is then [`Stopped`](crate::solve::Status::Stopped).
    pub fn on_progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { progress_callback: ProgressCallback::new(callback), ..self }
    }

    /// The options that must be equal on all ranks.
    #[cfg(feature = "mpi")]
    pub(crate) fn compute_fingerprint(&self) -> [u64; 5] {
        [
            self.method.map_or(u64::MAX, |method| method as u64),
            self.preconditioner.map_or(u64::MAX, |preconditioner| preconditioner as u64),
            self.rtol.map_or(u64::MAX, f64::to_bits),
            self.max_iterations as u64,
            self.block_size as u64,
        ]
    }

    /// Whether a least-squares problem may be scaled.
    pub(crate) fn allows_scaling(&self) -> bool {
        self.preconditioner != Some(Preconditioner::None)
    }

    /// The options of multigrid in the precision `U`.
    pub(super) fn to_amg_options<U: Scalar>(&self) -> Result<AmgOptions<U>> {
        let convert_vector = |vector: &Vec<T>| {
            // Only the direction matters, and normalising it avoids overflow in a narrower type.
            let max_abs = Norm::Max.compute(vector);
            let scale = if U::TYPE == T::TYPE || max_abs == 0.0 { 1.0 } else { max_abs };
            alloc::collect_exact(vector.iter().map(|&value| convert_quotient(value, scale)))
        };
        let vectors = self.near_null_space.iter().map(convert_vector).collect::<Result<_>>()?;
        Ok(AmgOptions::new().block_size(self.block_size).near_null_space(vectors))
    }
}

impl<T: Scalar> Default for SolveOptions<T> {
    fn default() -> Self {
        Self::new()
    }
}
