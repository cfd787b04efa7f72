//! The Jacobi preconditioner: the inverse of the diagonal.

use std::fmt::{self, Debug};

use super::check_setup;
use super::diagonal::{ZeroRows, invert_diagonal};
use crate::backend::{Axpby, Operator, VectorSpace};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::matrix::MatrixRef;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

const OPERATION: &str = "Jacobi";

/// Divides by the diagonal.
pub struct Jacobi<D: VectorSpace, T: Scalar> {
    device: D,
    order: usize,
    inverse_diagonal: D::Vector<T>,
}

impl<D: VectorSpace, T: Scalar> Jacobi<D, T> {
    /// Inverts the diagonal of `a`.
    ///
    /// # Errors
    /// If `a` is not square, or has a zero on its diagonal.
    pub fn new<'a>(device: &D, a: impl Into<MatrixRef<'a, T>>) -> Result<Self> {
        let cpu = device.install(Cpu::new);
        let inverses = precompiled!(compute_inverses::<T>(&cpu, a.into()))?;
        Ok(Self::from_inverses(device, inverses.len(), device.upload(&inverses)?))
    }

    /// Multiplies by `inverses`, which may be a buffer that the caller's shader updates.
    pub fn from_inverses(device: &D, order: usize, inverses: D::Vector<T>) -> Self {
        Self { device: device.clone(), order, inverse_diagonal: inverses }
    }
}

fn compute_inverses<T: Scalar>(cpu: &Cpu, a: MatrixRef<'_, T>) -> Result<Vec<T>> {
    check_setup(cpu, OPERATION, a, 0)?;
    invert_diagonal(cpu, OPERATION, cpu.as_csr(a, &mut None)?, ZeroRows::Reject)
}

impl<D: VectorSpace, T: Scalar> Operator<T> for Jacobi<D, T> {
    type Vector = D::Vector<T>;

    fn shape(&self) -> (usize, usize) {
        (self.order, self.order)
    }

    fn apply(&self, alpha: T, x: &Self::Vector, beta: T, y: &mut Self::Vector) -> Result<()> {
        let scaling = Axpby::new(alpha, x, T::ZERO).scaled_by(&self.inverse_diagonal);
        if beta == T::ZERO {
            return self.device.axpby(scaling, y);
        }
        let mut scaled_x = self.device.zeros(self.order)?;
        self.device.axpby(scaling, &mut scaled_x)?;
        self.device.axpby(Axpby::new(T::ONE, &scaled_x, beta), y)
    }

    fn is_recordable(&self) -> bool {
        true
    }

    fn as_diagonal(&self) -> Option<&Self::Vector> {
        Some(&self.inverse_diagonal)
    }
}

impl<D: VectorSpace, T: Scalar> Debug for Jacobi<D, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jacobi").field("order", &self.order).finish_non_exhaustive()
    }
}
