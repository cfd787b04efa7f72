//! Matrices as operators with no plan, and the pair of operators that least squares needs.

use std::borrow::Cow;

use crate::backend::{Backend, Kernels, Operator};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{Csr, CsrView, MatrixRef};
use crate::precompiled::precompiled;
use crate::scalar::{Norm, Scalar};

/// Implements [`Operator`] for a type whose reference `$a` converts to a `MatrixRef` by `$operand`.
macro_rules! impl_matrix_operator {
    ($matrix:ty, |$a:ident| $operand:expr, $to_matrix:expr) => {
        /// The matrix with no plan, on the solver's [`Cpu`] or else the current one. A
        /// [plan](crate::Backend::plan) is faster.
        impl<T: Scalar> Operator<T> for $matrix {
            type Vector = Vec<T>;

            fn shape(&self) -> (usize, usize) {
                let $a = self;
                MatrixRef::shape($operand)
            }

            fn apply(&self, alpha: T, x: &Vec<T>, beta: T, y: &mut Vec<T>) -> Result<()> {
                let $a = self;
                Cpu::new().spmv(alpha, $operand, x, beta, y)
            }

            fn apply_adjoint(&self, alpha: T, x: &Vec<T>, beta: T, y: &mut Vec<T>) -> Result<()> {
                let $a = self;
                precompiled!(multiply_adjoint::<T>(alpha, $operand, &x[..], beta, &mut y[..]))
            }

            fn to_matrix(&self) -> Result<Option<Cow<'_, Csr<T>>>> {
                let $a = self;
                Ok(Some($to_matrix))
            }
        }
    };
}

impl_matrix_operator!(Csr<T>, |a| MatrixRef::from(a), Cow::Borrowed(a));
impl_matrix_operator!(
    CsrView<'_, T>,
    |a| MatrixRef::from(*a),
    Cow::Owned(Cpu::new().upload_matrix(*a)?)
);
impl_matrix_operator!(MatrixRef<'_, T>, |a| *a, Cow::Owned(Cpu::new().upload_matrix(*a)?));

/// `y = alpha·Aᴴ·x + beta·y`.
fn multiply_adjoint<T: Scalar>(
    alpha: T,
    a: MatrixRef<'_, T>,
    x: &[T],
    beta: T,
    y: &mut [T],
) -> Result<()> {
    let cpu = Cpu::new();
    match a {
        MatrixRef::Adjoint(stored) => cpu.spmv(alpha, stored, x, beta, y),
        MatrixRef::Transposed(stored) if !T::TYPE.is_complex() => {
            cpu.spmv(alpha, stored, x, beta, y)
        }
        MatrixRef::Transposed(stored) => {
            // The adjoint is conj(S) for the stored matrix S, and conj(S)·x = conj(S·conj(x)).
            let conjugate = |y: &mut [T]| y.iter_mut().for_each(|value| *value = value.conjugate());
            let conjugate_x = alloc::collect_exact(x.iter().map(|value| value.conjugate()))?;
            conjugate(y);
            let result = cpu.spmv(alpha.conjugate(), stored, &conjugate_x, beta.conjugate(), y);
            conjugate(y);
            result
        }
        _ => cpu.spmv(alpha, MatrixRef::Adjoint(cpu.as_csr(a, &mut None)?), x, beta, y),
    }
}

/// An operator and its adjoint, as LSMR needs them:
/// `WithAdjoint(device.plan(&a)?, device.plan(a.h())?)`.
#[derive(Clone, Debug)]
pub struct WithAdjoint<A, B>(pub A, pub B);

impl<T: Scalar, A: Operator<T>, B: Operator<T, Vector = A::Vector>> Operator<T>
    for WithAdjoint<A, B>
{
    type Vector = A::Vector;

    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn apply(&self, alpha: T, x: &A::Vector, beta: T, y: &mut A::Vector) -> Result<()> {
        self.0.apply(alpha, x, beta, y)
    }

    fn apply_block(&self, alpha: T, x: &[A::Vector], beta: T, y: &mut [A::Vector]) -> Result<()> {
        self.0.apply_block(alpha, x, beta, y)
    }

    fn apply_adjoint(&self, alpha: T, x: &A::Vector, beta: T, y: &mut A::Vector) -> Result<()> {
        self.1.apply(alpha, x, beta, y)
    }

    fn to_matrix(&self) -> Result<Option<Cow<'_, Csr<T>>>> {
        self.0.to_matrix()
    }

    fn diagonal(&self) -> Result<Option<Vec<T>>> {
        self.0.diagonal()
    }

    fn row_norms(&self, norm: Norm) -> Result<Option<Vec<f64>>> {
        self.0.row_norms(norm)
    }

    fn col_norms(&self, norm: Norm) -> Result<Option<Vec<f64>>> {
        self.0.col_norms(norm)
    }

    fn is_recordable(&self) -> bool {
        self.0.is_recordable() && self.1.is_recordable()
    }
}
