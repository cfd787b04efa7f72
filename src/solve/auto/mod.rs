//! Solves with host data that select their own method and preconditioner.
//!
//! The matrix's `properties` give a list of `candidates`. Each `attempt` sets one up and runs it, and
//! `fallback` continues with the next until the true residual meets the tolerance.

mod attempt;
mod candidates;
mod fallback;
mod options;
mod properties;
mod refinement;
mod scaling;
mod solution;
mod validation;

pub(crate) use candidates::list_candidates;
pub(crate) use fallback::try_candidates;
pub use options::{Preconditioner, SolveOptions};
pub(crate) use properties::MatrixProperties;
pub(crate) use scaling::equilibrate_rows;
pub use solution::{Attempt, Solution};
pub(crate) use validation::{check_finite_entries, check_vectors};

use crate::backend::{Backend, VectorSpace};
use crate::cpu::Cpu;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::matrix::{Csr, CsrView, MatrixRef};
use crate::memory;
use crate::precompiled::precompiled;
use crate::scalar::{Norm, Scalar};

impl<T: Scalar> Csr<T> {
    /// The `x` with `A·x = b`, to a relative residual of 1e-8 (1e-5 in single precision), or the
    /// least-squares solution if the matrix is not square. See [`solve`] for options.
    ///
    /// ```
    /// let a = segsparse::gallery::poisson2d::<f64>(50)?;
    /// let x = a.solve(&a.row_sums())?;
    /// approx::assert_abs_diff_eq!(x[..], [1.0; 2500], epsilon = 1e-6);
    /// # Ok::<(), segsparse::Error>(())
    /// ```
    ///
    /// # Errors
    /// If no method converges, `b` has the wrong length, or a value is not finite.
    pub fn solve(&self, b: &[T]) -> Result<Vec<T>> {
        MatrixRef::from(self).solve(b)
    }
}

impl<T: Scalar> CsrView<'_, T> {
    /// See [`Csr::solve`].
    ///
    /// # Errors
    /// As that.
    pub fn solve(self, b: &[T]) -> Result<Vec<T>> {
        MatrixRef::from(self).solve(b)
    }
}

impl<T: Scalar> MatrixRef<'_, T> {
    /// See [`Csr::solve`]. `a.t().solve(&b)` solves `Aᵀ·x = b`.
    ///
    /// # Errors
    /// As that.
    pub fn solve(self, b: &[T]) -> Result<Vec<T>> {
        precompiled!(solve_with_defaults::<T>(self, b))
    }
}

fn solve_with_defaults<T: Scalar>(a: MatrixRef<'_, T>, b: &[T]) -> Result<Vec<T>> {
    let cpu = Cpu::new();
    let mut x = cpu.zeros(a.shape().1)?;
    let best = solve_on_device(&cpu.into(), a, b, &mut x, &SolveOptions::new())?.best;
    if !best.report.converged() {
        return Err(Error::NotConverged(format!(
            "at best, {best}. If the matrix is singular, LSMR minimises the residual"
        )));
    }
    Ok(x)
}

/// Solves `A·x = b` with `x` as the initial guess, and overwrites it with the best iterate.
///
/// The method and the preconditioner are selected from the matrix, unless `options` sets them. A
/// candidate that fails is followed by a more robust one. A GPU without double precision reaches
/// it by iterative refinement.
///
/// # Errors
/// If a length or an option is invalid, a value is not finite, no candidate can be set up, or the
/// device's token is cancelled.
pub fn solve<'a, T: Scalar>(
    device: &impl VectorSpace,
    a: impl Into<MatrixRef<'a, T>>,
    b: &[T],
    x: &mut [T],
    options: &SolveOptions<T>,
) -> Result<Solution> {
    precompiled!(solve_on_device::<T>(&Device::from(device), a.into(), b, x, options))
}

fn solve_on_device<T: Scalar>(
    device: &Device,
    a: MatrixRef<'_, T>,
    b: &[T],
    x: &mut [T],
    options: &SolveOptions<T>,
) -> Result<Solution> {
    let (rows, cols) = a.shape();
    check_vectors((rows, cols), (0, 0), b, x, options)?;
    memory::check_allocation(alloc::size_of_array::<[T; 6]>(rows.max(cols) as u64), "a solve")?;
    let solver_cpu = device.select_solver_cpu();
    let device = &solver_cpu.map_or_else(|| device.clone(), Device::from);
    device.install(|| {
        let cpu = Cpu::new();
        let mut converted = None;
        let a = cpu.as_csr(a, &mut converted)?;
        if !a.norm(Norm::L1).is_finite() {
            check_finite_entries(
                a.entries().map(|(row, col, value)| (row as u64, col as u64, value)),
            )?;
        }
        let properties = MatrixProperties::from_matrix(&cpu, a)?;
        let candidates = list_candidates(properties, options, solver_cpu.is_some())?;
        let mut solve_system = |a: CsrView<'_, T>, b: &[T]| {
            try_candidates(&candidates, x, options, &mut |attempt, x, solve_seconds| {
                attempt.run(device, a, b, x, solve_seconds)
            })
        };
        if rows >= cols || !options.allows_scaling() {
            return solve_system(a, b);
        }
        let mut scaled_a = cpu.upload_matrix(a)?;
        let scaled_b = equilibrate_rows(&mut scaled_a, b)?;
        let scaled_solution = solve_system(scaled_a.view(), &scaled_b)?;
        drop(scaled_a);
        Ok(scaled_solution.followed_by(solve_system(a, b)?))
    })
}
