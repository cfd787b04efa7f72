//! The result of a solve: its status, iteration count and residual.

use std::fmt::{self, Display};

/// The status and the convergence history of a solve.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use = "a solve may end without converging"]
pub struct Report {
    /// Why the solve ended.
    pub status: Status,
    /// The number of iterations, over all restarts.
    pub iterations: usize,
    /// The true relative residual ‖b − A·x‖ / ‖b‖, recomputed from `x`. It is 0 if `b` is zero.
    pub residual: f64,
    /// The relative residual of the initial guess, then the method's estimate after each iteration.
    pub history: Vec<f64>,
}

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The true residual meets the tolerance.
    Converged,
    /// The true residual `r` is nearly orthogonal to the columns: ‖Aᴴ·r‖ is at most `rtol`·‖A‖·‖r‖,
    /// or at the level of rounding errors. With a preconditioner M, this holds for A·M.
    LeastSquares,
    /// `max_iterations` was reached.
    IterationLimit,
    /// The true residual no longer decreases. The tolerance may be below the attainable accuracy.
    Stagnation,
    /// The callback returned `ControlFlow::Break`.
    Stopped,
    /// The method cannot continue.
    Breakdown(Breakdown),
}

/// Why a method cannot continue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Breakdown {
    /// The matrix, a vector or a result of the preconditioner holds NaN or infinity, or overflows.
    NotFinite,
    /// CG or MINRES was given a matrix that is not symmetric, or in complex not Hermitian.
    NotSymmetric,
    /// CG was given a matrix that is not definite.
    IndefiniteMatrix,
    /// CG or MINRES was given a preconditioner that is not definite.
    IndefinitePreconditioner,
    /// A dot product that BiCGStab divides by is zero.
    Orthogonality,
    /// The matrix is singular on the Krylov subspace.
    Singular,
    /// The residual grew by a factor of 10¹⁰.
    Divergence,
}

impl Report {
    /// Whether the status is [`Converged`](Status::Converged) or [`LeastSquares`](Status::LeastSquares).
    pub fn converged(&self) -> bool {
        matches!(self.status, Status::Converged | Status::LeastSquares)
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, at a relative residual of {:.2e} after {} iterations",
            self.status, self.residual, self.iterations
        )
    }
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Converged => "converged",
            Self::LeastSquares => "converged in the least-squares sense",
            Self::IterationLimit => "reached the iteration limit",
            Self::Stagnation => "stagnated",
            Self::Stopped => "was stopped",
            Self::Breakdown(breakdown) => return write!(f, "broke down because {breakdown}"),
        })
    }
}

impl Display for Breakdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotFinite => "a value is NaN or infinite",
            Self::NotSymmetric => "the matrix is not symmetric (Hermitian)",
            Self::IndefiniteMatrix => "the matrix is not definite",
            Self::IndefinitePreconditioner => "the preconditioner is not definite",
            Self::Orthogonality => "two vectors are orthogonal",
            Self::Singular => "the matrix is singular",
            Self::Divergence => "the residual diverges",
        })
    }
}
