//! The loop over the candidates, which keeps the iterate with the smallest true residual.

use std::cmp::Ordering;
use std::time::Instant;

use super::attempt::AttemptConfig;
use super::candidates::SolverCandidate;
use super::{Attempt, Solution, SolveOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::host::alloc;
use crate::scalar::Scalar;
use crate::solve::solver::get_default_rtol;
use crate::solve::{Report, Status};

/// Sets up an attempt, and improves the given iterate. It adds the time of its iterations, in
/// seconds, to the last argument.
type RunAttempt<'a, T> =
    &'a mut dyn FnMut(AttemptConfig<'_, T>, &mut Vec<T>, &mut f64) -> Result<Report>;

struct BestIterate<T> {
    attempt: Attempt,
    x: Vec<T>,
    /// The index of its description among those of all attempts.
    description_index: usize,
}

/// Whether another candidate may succeed where `error` occurred. The kind of an error on another
/// rank is that of its cause.
fn allows_fallback(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Numerical | ErrorKind::OutOfMemory)
}

/// Runs the candidates in order until one converges, each from the best iterate so far.
pub(crate) fn try_candidates<T: Scalar>(
    candidates: &[SolverCandidate],
    x: &mut [T],
    options: &SolveOptions<T>,
    run_attempt: RunAttempt<'_, T>,
) -> Result<Solution> {
    let start = Instant::now();
    let rtol = options.rtol.unwrap_or(get_default_rtol::<T>());
    let mut solve_seconds = 0.0;
    let mut descriptions = Vec::new();
    let mut best: Option<BestIterate<T>> = None;
    for (index, &candidate) in candidates.iter().enumerate() {
        let SolverCandidate { method, preconditioner, .. } = candidate;
        let is_last = index + 1 == candidates.len();
        let mut max_iterations = options.max_iterations;
        if !is_last {
            max_iterations = max_iterations.min(candidate.max_iterations);
        }
        let config = AttemptConfig { candidate, options, rtol, max_iterations };
        let initial_guess = best.as_ref().map_or(&*x, |best| &best.x);
        let mut iterate = alloc::copy_slice(initial_guess)?;
        let mut attempt = match run_attempt(config, &mut iterate, &mut solve_seconds) {
            Err(error) if allows_fallback(&error) && (!is_last || best.is_some()) => {
                descriptions
                    .push(format!("{method} with {preconditioner} could not be set up: {error}"));
                continue;
            }
            result => Attempt { method, preconditioner, report: result? },
        };
        let description_index = descriptions.len();
        descriptions.push(attempt.to_string());

        let report = &mut attempt.report;
        let initial_residual = report.history[0];
        let has_diverged =
            report.residual.partial_cmp(&initial_residual).is_none_or(Ordering::is_gt);
        if has_diverged && !report.converged() {
            iterate.copy_from_slice(initial_guess);
            report.residual = initial_residual;
        }
        let is_final = report.converged() || report.status == Status::Stopped;
        if is_final
            || best.as_ref().is_none_or(|best| report.residual < best.attempt.report.residual)
        {
            best = Some(BestIterate { attempt, x: iterate, description_index });
        }
        if is_final {
            break;
        }
    }
    let best = best.expect("the last candidate gives an iterate or an error");
    descriptions.remove(best.description_index);
    x.copy_from_slice(&best.x);
    Ok(Solution {
        best: best.attempt,
        failures: descriptions,
        setup_seconds: start.elapsed().as_secs_f64() - solve_seconds,
        solve_seconds,
    })
}
