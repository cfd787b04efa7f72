//! Incomplete factorisations. They are computed and applied on one host thread.

mod factors;
mod threshold;
mod zero_fill;

use std::fmt::{self, Debug};

use factors::IluFactors;

use super::check_setup;
use crate::backend::{Axpby, Operator, VectorSpace};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::matrix::MatrixRef;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// Which incomplete factorisation [`Ilu::new`] computes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum IluKind {
    /// See [`Ilu::ilu0`].
    Ilu0,
    /// See [`Ilu::ic0`].
    Ic0,
    /// See [`Ilu::threshold`].
    Ilut {
        /// Entries below this fraction of their row's 2-norm are dropped.
        drop_tolerance: f64,
        /// The extra entries that a row of each factor may have.
        max_fill: usize,
    },
}

/// An incomplete LU or Cholesky factorisation.
///
/// The factors stay on the host. On a GPU each application transfers two vectors, and a solve that
/// uses it cannot be captured.
#[derive(Clone)]
pub struct Ilu<T: Scalar, D: VectorSpace = Cpu> {
    device: D,
    factors: IluFactors<T>,
}

impl<T: Scalar> Ilu<T> {
    /// ILU(0) on the current [`Cpu`]: the factors have the pattern of `a`.
    ///
    /// # Errors
    /// If `a` is not square, or a pivot is zero. [`threshold`](Self::threshold) handles zero pivots.
    pub fn ilu0<'a>(a: impl Into<MatrixRef<'a, T>>) -> Result<Self> {
        Self::new(&Cpu::new(), a, IluKind::Ilu0)
    }

    /// IC(0) on the current [`Cpu`], from the lower triangle of a symmetric (Hermitian) definite
    /// matrix. If a pivot changes sign, it restarts with a shifted diagonal (Manteuffel, 1980).
    ///
    /// # Errors
    /// If `a` is not square, or has a zero on its diagonal.
    pub fn ic0<'a>(a: impl Into<MatrixRef<'a, T>>) -> Result<Self> {
        Self::new(&Cpu::new(), a, IluKind::Ic0)
    }

    /// Threshold ILU with column pivoting (ILUTP) on the current [`Cpu`].
    ///
    /// It drops entries below `drop_tolerance` times their row's 2-norm. For a row of `a` with
    /// `len` entries, each factor keeps the largest `min(len, 200) + max_fill`. A pivot that is too
    /// small even after pivoting is enlarged.
    ///
    /// # Errors
    /// If `a` is not square or not finite, `drop_tolerance` is negative or not finite, or the
    /// factors would exceed the memory limit.
    pub fn threshold<'a>(
        a: impl Into<MatrixRef<'a, T>>,
        drop_tolerance: f64,
        max_fill: usize,
    ) -> Result<Self> {
        Self::new(&Cpu::new(), a, IluKind::Ilut { drop_tolerance, max_fill })
    }
}

impl<T: Scalar, D: VectorSpace> Ilu<T, D> {
    /// Factorises `a`, as a preconditioner for the vectors of `device`.
    ///
    /// # Errors
    /// As [`ilu0`](Ilu::ilu0), [`ic0`](Ilu::ic0) or [`threshold`](Ilu::threshold).
    pub fn new<'a>(device: &D, a: impl Into<MatrixRef<'a, T>>, kind: IluKind) -> Result<Self> {
        let cpu = device.install(Cpu::new);
        let factors = precompiled!(factorize::<T>(&cpu, a.into(), kind))?;
        Ok(Self { device: device.clone(), factors })
    }

    /// The number of entries in both factors.
    pub fn nnz(&self) -> usize {
        self.factors.nnz()
    }
}

fn factorize<T: Scalar>(cpu: &Cpu, a: MatrixRef<'_, T>, kind: IluKind) -> Result<IluFactors<T>> {
    let (operation, copy_count) = match kind {
        IluKind::Ilu0 => (zero_fill::ILU0, 2),
        IluKind::Ic0 => (zero_fill::IC0, 3),
        IluKind::Ilut { .. } => (threshold::ILUT, 1),
    };
    check_setup(cpu, operation, a, copy_count)?;
    let mut converted = None;
    let a = cpu.as_csr(a, &mut converted)?;
    cpu.install(|| match kind {
        IluKind::Ilu0 => zero_fill::factorize_ilu0(cpu, a),
        IluKind::Ic0 => zero_fill::factorize_ic0(cpu, a),
        IluKind::Ilut { drop_tolerance, max_fill } => {
            threshold::factorize_ilut(cpu, a, drop_tolerance, max_fill)
        }
    })
}

impl<T: Scalar, D: VectorSpace> Operator<T> for Ilu<T, D> {
    type Vector = D::Vector<T>;

    fn shape(&self) -> (usize, usize) {
        (self.factors.order(), self.factors.order())
    }

    fn apply(&self, alpha: T, x: &Self::Vector, beta: T, y: &mut Self::Vector) -> Result<()> {
        let solve = |z: &mut Self::Vector| {
            self.device.apply_on_host(x, z, &mut |x, z| {
                precompiled!(IluFactors::<T>::solve(&self.factors, x, z))
            })
        };
        if alpha == T::ONE && beta == T::ZERO {
            return solve(y);
        }
        let mut z = self.device.zeros(self.factors.order())?;
        solve(&mut z)?;
        self.device.axpby(Axpby::new(alpha, &z, beta), y)
    }
}

impl<T: Scalar, D: VectorSpace> Debug for Ilu<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ilu")
            .field("order", &self.factors.order())
            .field("nnz", &self.nnz())
            .finish_non_exhaustive()
    }
}
