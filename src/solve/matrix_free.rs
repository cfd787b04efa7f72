//! Operators on host vectors that are given by a closure.

use std::cell::RefCell;
use std::fmt::{self, Debug};

use crate::backend::{Axpby, Operator, VectorSpace, check_spmv};
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::host::scratch::ensure_len;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// An operator on the CPU from a closure that overwrites `y` with A·x.
///
/// The closure may mutate its captures, so each thread needs its own `MatrixFree`. It returns `()`,
/// or a `Result` whose error ends the solve.
///
/// ```
/// use segsparse::Cpu;
/// use segsparse::solve::{MatrixFree, Method, Solver};
///
/// let mut product_count = 0;
/// let doubling = MatrixFree::new((3, 3), |x: &[f64], y: &mut [f64]| {
///     product_count += 1;
///     y.iter_mut().zip(x).for_each(|(y, x)| *y = 2.0 * x);
/// });
/// let mut x = [0.0; 3];
/// assert!(Solver::new(&Cpu::new(), Method::Cg).solve(&doubling, &[2.0; 3], &mut x)?.converged());
/// approx::assert_relative_eq!(x[..], [1.0; 3]);
/// assert_eq!(product_count, 3);
/// # Ok::<(), segsparse::Error>(())
/// ```
pub struct MatrixFree<F> {
    shape: (usize, usize),
    multiply: RefCell<F>,
}

impl<F> MatrixFree<F> {
    /// An operator with `shape.0` rows and `shape.1` columns.
    pub fn new<T: Scalar, R: ClosureOutput>(shape: (usize, usize), multiply: F) -> Self
    where
        F: FnMut(&[T], &mut [T]) -> R,
    {
        Self { shape, multiply: RefCell::new(multiply) }
    }
}

/// The return type of a [`MatrixFree`] closure: `()`, or `Result<(), E>` for any error type.
pub trait ClosureOutput {
    /// Converts it to this crate's `Result`.
    ///
    /// # Errors
    /// An [`Error`] of this crate as it is, and any other as [`Error::External`].
    fn into_result(self) -> Result<()>;
}

impl ClosureOutput for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> ClosureOutput for Result<(), E> {
    fn into_result(self) -> Result<()> {
        self.map_err(|error| error.into().downcast().map_or_else(Error::External, |error| *error))
    }
}

impl<T: Scalar, R: ClosureOutput, F: FnMut(&[T], &mut [T]) -> R> Operator<T> for MatrixFree<F> {
    type Vector = Vec<T>;

    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn apply(&self, alpha: T, x: &Vec<T>, beta: T, y: &mut Vec<T>) -> Result<()> {
        let mut multiply = self.multiply.try_borrow_mut().map_err(|_| {
            Error::InvalidArgument("a MatrixFree operator was applied by its own closure".into())
        })?;
        let multiply: Multiply<'_, T> = &mut |x, y| multiply(x, y).into_result();
        precompiled!(apply_closure::<T>(self.shape, multiply, alpha, &x[..], beta, y))
    }
}

impl<F> Debug for MatrixFree<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MatrixFree").field("shape", &self.shape).finish_non_exhaustive()
    }
}

/// Overwrites its second argument with the product of an operator and its first.
type Multiply<'a, T> = &'a mut dyn FnMut(&[T], &mut [T]) -> Result<()>;

/// `y = alpha·A·x + beta·y`.
fn apply_closure<T: Scalar>(
    shape: (usize, usize),
    multiply: Multiply<'_, T>,
    alpha: T,
    x: &[T],
    beta: T,
    y: &mut Vec<T>,
) -> Result<()> {
    check_spmv(shape, x.len(), y.len())?;
    if alpha == T::ONE && beta == T::ZERO {
        return multiply(x, y);
    }
    let cpu = Cpu::new();
    let mut product = cpu.take_scratch::<Vec<T>>();
    multiply(x, ensure_len(&mut product, y.len())?)?;
    product.truncate(y.len());
    cpu.axpby(Axpby::new(alpha, &*product, beta), y)
}
