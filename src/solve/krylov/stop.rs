//! The values of a solver program's status register.

use crate::solve::{Breakdown, Status};

/// Why a program stopped. The first three end the solve, and the others only a restart cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::solve) enum StopReason {
    Converged,
    LeastSquares,
    NonFiniteInput,
    /// The cycle continues after the blocks that are being skipped.
    Suspended,
    /// The recursively updated residual meets the tolerance. The true one may not.
    EstimateConverged,
    Breakdown(Breakdown),
}

impl StopReason {
    /// In the order of their codes, which start at 1.
    const ALL: [Self; 12] = [
        Self::Converged,
        Self::LeastSquares,
        Self::NonFiniteInput,
        Self::Suspended,
        Self::EstimateConverged,
        Self::Breakdown(Breakdown::NotFinite),
        Self::Breakdown(Breakdown::NotSymmetric),
        Self::Breakdown(Breakdown::IndefiniteMatrix),
        Self::Breakdown(Breakdown::IndefinitePreconditioner),
        Self::Breakdown(Breakdown::Orthogonality),
        Self::Breakdown(Breakdown::Singular),
        Self::Breakdown(Breakdown::Divergence),
    ];

    pub(super) const MAX_CODE: f64 = Self::ALL.len() as f64;

    pub(super) fn to_code(self) -> f64 {
        (1 + Self::ALL.iter().take_while(|&&reason| reason != self).count()) as f64
    }

    /// `None` for code 0, which means that the program is running.
    pub(in crate::solve) fn from_code(code: f64) -> Option<Self> {
        Self::ALL.get((code as usize).checked_sub(1)?).copied()
    }

    pub(in crate::solve) fn is_final(self) -> bool {
        matches!(self, Self::Converged | Self::LeastSquares | Self::NonFiniteInput)
    }

    /// The status of a solve whose last cycle stopped for this reason.
    pub(in crate::solve) fn to_status(self) -> Status {
        match self {
            Self::Converged => Status::Converged,
            Self::LeastSquares => Status::LeastSquares,
            Self::NonFiniteInput => Status::Breakdown(Breakdown::NotFinite),
            Self::Suspended => Status::IterationLimit,
            Self::EstimateConverged => Status::Stagnation,
            Self::Breakdown(cause) => Status::Breakdown(cause),
        }
    }
}

impl From<Breakdown> for StopReason {
    fn from(cause: Breakdown) -> Self {
        Self::Breakdown(cause)
    }
}
