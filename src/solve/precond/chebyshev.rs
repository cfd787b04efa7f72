//! The Chebyshev polynomial preconditioner.

use std::fmt::{self, Debug};

use super::check_setup;
use super::smoother::{ChebyshevParameters, InitialGuess, Smoother, compute_weights};
use super::workspace::WorkspacePool;
use crate::backend::{Operator, VectorSpace};
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::matrix::{Csr, CsrView, MatrixRef};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

const OPERATION: &str = "Chebyshev";
/// The product form amplifies rounding errors at higher degrees.
const MAX_DEGREE: usize = 16;

/// A polynomial in D⁻¹·A, for a symmetric (Hermitian) definite matrix. It needs only SpMVs, and
/// reduces the number of a solver's dot products.
pub struct Chebyshev<D: VectorSpace, T: Scalar> {
    device: D,
    smoother: Smoother<D, T>,
    workspaces: WorkspacePool<D::Vector<T>>,
}

impl<D: VectorSpace, T: Scalar> Chebyshev<D, T> {
    /// A preconditioner of `degree` steps, which take `degree − 1` SpMVs.
    ///
    /// # Errors
    /// If `a` is not square, a nonzero row has a zero on the diagonal, or `degree` is not in
    /// `1..=16`.
    pub fn new<'a>(device: &D, a: impl Into<MatrixRef<'a, T>>, degree: usize) -> Result<Self> {
        let cpu = device.install(Cpu::new);
        let mut converted = None;
        let (a, scaling) =
            precompiled!(set_up_on_host::<T>(&cpu, a.into(), &mut converted, degree))?;
        let smoother = Smoother {
            matrix: device.plan(a)?,
            scaling: device.upload(&scaling)?,
            weights: compute_weights(degree, (3 * degree * degree) as f64),
        };
        Ok(Self {
            device: device.clone(),
            smoother,
            workspaces: WorkspacePool::new(vec![a.rows()]),
        })
    }
}

/// `a` as CSR, and the smoother's scaling.
fn set_up_on_host<'a, T: Scalar>(
    cpu: &Cpu,
    a: MatrixRef<'a, T>,
    converted: &'a mut Option<Csr<T>>,
    degree: usize,
) -> Result<(CsrView<'a, T>, Vec<T>)> {
    if !(1..=MAX_DEGREE).contains(&degree) {
        return Err(Error::InvalidArgument(format!(
            "degree must be in 1..={MAX_DEGREE}, got {degree}"
        )));
    }
    check_setup(cpu, OPERATION, a, 0)?;
    let a = cpu.as_csr(a, converted)?;
    Ok((a, ChebyshevParameters::from_matrix(cpu, OPERATION, a, true)?.compute_scaling()?))
}

impl<D: VectorSpace, T: Scalar> Operator<T> for Chebyshev<D, T> {
    type Vector = D::Vector<T>;

    fn shape(&self) -> (usize, usize) {
        self.smoother.matrix.shape()
    }

    fn apply(&self, alpha: T, x: &Self::Vector, beta: T, y: &mut Self::Vector) -> Result<()> {
        self.workspaces.apply_operator(&self.device, alpha, beta, y, &|workspace, z| {
            // The last step must write `z`.
            let mut buffers = [z, &mut workspace[0]];
            buffers.swap(0, self.smoother.weights.len() % 2);
            self.smoother.smooth(&self.device, x, &mut buffers, InitialGuess::Zero)
        })
    }

    fn is_recordable(&self) -> bool {
        true
    }
}

impl<D: VectorSpace, T: Scalar> Debug for Chebyshev<D, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chebyshev").field("weights", &self.smoother.weights).finish_non_exhaustive()
    }
}
