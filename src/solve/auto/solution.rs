//! The result of [`solve`](super::solve).

use std::fmt::{self, Display};

use super::Preconditioner;
use crate::solve::{Method, Report, Status};

/// The attempts of [`solve`](super::solve), and the report of the best one.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a solve may end without converging"]
pub struct Solution {
    /// The attempt whose iterate was kept.
    pub best: Attempt,
    /// The other attempts, in order, each as a sentence that says why it failed.
    pub failures: Vec<String>,
    /// The time of all attempts for plans and preconditioners.
    pub setup_seconds: f64,
    /// The time of all attempts for iterations.
    pub solve_seconds: f64,
}

/// A method with a preconditioner, and its report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// The method.
    pub method: Method,
    /// The preconditioner.
    pub preconditioner: Preconditioner,
    /// Its status, iteration count and residual.
    pub report: Report,
}

impl Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {} {}", self.method, self.preconditioner, self.report)
    }
}

impl Solution {
    /// Merges the solve of a row-equilibrated system with `continuation`, which started from its
    /// result on the original system.
    pub(crate) fn followed_by(self, mut continuation: Self) -> Self {
        let scaled_report = self.best.report;
        let report = &mut continuation.best.report;
        if scaled_report.status == Status::Converged && report.status == Status::LeastSquares {
            // The system is consistent, so a residual above the tolerance is a failure.
            report.status = Status::Stagnation;
        }
        report
            .history
            .splice(..0, scaled_report.history.into_iter().take(scaled_report.iterations));
        report.iterations += scaled_report.iterations;
        continuation.setup_seconds += self.setup_seconds;
        continuation.solve_seconds += self.solve_seconds;
        continuation
    }
}
