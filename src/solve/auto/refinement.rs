//! Mixed-precision iterative refinement, for a device without double precision: the host computes
//! each residual in double precision, and the device solves for a correction in single.

use super::attempt::PreparedSolve;
use crate::backend::{Backend, Kernels};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{Csr, CsrView};
use crate::scalar::{Norm, Scalar};
use crate::solve::{Report, Status};

/// The relative tolerance of each correction.
pub(super) const INNER_RTOL: f64 = 1e-4;
/// Refinement ends unless a correction reduces the residual below this fraction.
const MIN_REDUCTION: f64 = 0.9;

/// `value / divisor` in another precision. It is NaN if that overflows.
pub(super) fn convert_quotient<T: Scalar, U: Scalar>(value: T, divisor: f64) -> U {
    let (re, im) = value.to_parts();
    U::from_parts(re / divisor, im / divisor).unwrap_or(U::from_f64(f64::NAN))
}

pub(super) struct MixedPrecisionMatrix<'a, T: Scalar> {
    cpu: Cpu,
    double: CsrView<'a, T>,
    /// `double / scale`, whose entries are at most 1.
    single: Csr<T::Single>,
    scale: f64,
}

impl<'a, T: Scalar> MixedPrecisionMatrix<'a, T> {
    pub(super) fn new(cpu: Cpu, a: CsrView<'a, T>) -> Result<Self> {
        let scale = a.norm(Norm::Max).max(f64::MIN_POSITIVE);
        let single = a.map(|value| convert_quotient(value, scale))?;
        Ok(Self { cpu, double: a, single, scale })
    }

    pub(super) fn single(&self) -> CsrView<'_, T::Single> {
        self.single.view()
    }

    /// Improves `x`. `solve_single` solves with [`single`](Self::single).
    pub(super) fn refine_solution(
        &self,
        b: &[T],
        x: &mut [T],
        rtol: f64,
        max_iterations: usize,
        solve_single: PreparedSolve<'_, T::Single>,
    ) -> Result<Report> {
        let b_norm = Norm::L2.compute(b);
        if b_norm == 0.0 {
            x.fill(T::ZERO);
        }
        let mut r = self.cpu.zeros(b.len())?;
        let mut history = Vec::new();
        let mut iterations = 0;
        let mut inner_status = Status::Converged;
        let mut previous_residual = f64::INFINITY;
        loop {
            r.copy_from_slice(b);
            self.cpu.spmv(-T::ONE, self.double, x, T::ONE, &mut r)?;
            let r_norm = Norm::L2.compute(&r);
            let residual = if r_norm == 0.0 { 0.0 } else { r_norm / b_norm };
            if history.is_empty() {
                history.push(residual);
            }
            let final_status = match inner_status {
                _ if residual <= rtol => Some(Status::Converged),
                Status::Stopped => Some(inner_status),
                _ if iterations >= max_iterations => Some(Status::IterationLimit),
                _ if residual < MIN_REDUCTION * previous_residual => None,
                Status::Breakdown(_) => Some(inner_status),
                // A least-squares solution in single precision does not meet `rtol`.
                _ => Some(Status::Stagnation),
            };
            if let Some(status) = final_status {
                return Ok(Report { status, iterations, residual, history });
            }

            let rhs = alloc::collect_exact(r.iter().map(|&value| convert_quotient(value, r_norm)))?;
            let mut correction = self.cpu.zeros(x.len())?;
            let inner_report = solve_single(&rhs, &mut correction, max_iterations - iterations)?;
            for (value, step) in x.iter_mut().zip(correction) {
                *value += convert_quotient(step, self.scale / r_norm);
            }
            history.extend(inner_report.history[1..].iter().map(|estimate| estimate * residual));
            iterations += inner_report.iterations;
            inner_status = inner_report.status;
            previous_residual = residual;
        }
    }
}
