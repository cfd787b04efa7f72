//! What solvers and preconditioners need of a device.

use super::program::SolverProgram;
use super::{Axpby, Backend, Executor, Operator};
use crate::error::{Error, Result, check_length};
use crate::scalar::Scalar;

/// Where a [`Solver`](crate::solve::Solver) keeps its vectors: a [`VectorSpace`], or MPI ranks.
pub trait SolverSpace<T: Scalar>: Clone {
    /// A vector in this space.
    type Vector;
    #[doc(hidden)]
    type Executor: Executor<T, Vector = Self::Vector>;

    #[doc(hidden)]
    fn prepare(&self, program: SolverProgram<T>) -> Result<Self::Executor>;

    #[doc(hidden)]
    fn upload_vector(&self, _values: &[T]) -> Result<Self::Vector> {
        Err(Error::Unsupported("distributed vectors cannot be given as slices".into()))
    }

    #[doc(hidden)]
    fn download_vector(&self, _vector: &Self::Vector, _values: &mut [T]) -> Result<()> {
        Err(Error::Unsupported("distributed vectors cannot be given as slices".into()))
    }

    /// Fails if the `result` of any participating process is an error.
    #[doc(hidden)]
    fn agree<R>(&self, result: Result<R>) -> Result<R> {
        result
    }

    /// The sum over those processes.
    #[doc(hidden)]
    fn sum_over_ranks(&self, count: u64) -> u64 {
        count
    }

    /// Fails unless they all give the same values.
    #[doc(hidden)]
    fn check_equal_on_all_ranks(&self, _argument_name: &str, _values: &[u64]) -> Result<()> {
        Ok(())
    }
}

impl<D: VectorSpace, T: Scalar> SolverSpace<T> for D {
    type Vector = <D as Backend>::Vector<T>;
    type Executor = <D as VectorSpace>::Executor<T>;

    fn prepare(&self, program: SolverProgram<T>) -> Result<Self::Executor> {
        self.create_executor(program)
    }

    fn upload_vector(&self, values: &[T]) -> Result<Self::Vector> {
        self.upload(values)
    }

    fn download_vector(&self, vector: &Self::Vector, values: &mut [T]) -> Result<()> {
        let downloaded = self.download(vector)?;
        check_length("the array of values", values.len(), downloaded.len())?;
        values.copy_from_slice(&downloaded);
        Ok(())
    }
}

pub(crate) type HostOperation<'a, T> = &'a mut dyn FnMut(&[T], &mut [T]) -> Result<()>;

/// A device on which solvers and preconditioners run: [`Cpu`](crate::Cpu), `Gpu` or
/// [`Device`](crate::Device).
pub trait VectorSpace: Backend + 'static {
    /// A solver's vectors and scalars on this device.
    #[doc(hidden)]
    type Executor<T: Scalar>: Executor<T, Vector = Self::Vector<T>> + Send;

    #[doc(hidden)]
    fn create_executor<T: Scalar>(&self, program: SolverProgram<T>) -> Result<Self::Executor<T>>;

    /// Runs `operation` with this device's host [`Cpu`](crate::Cpu) installed, if it has one.
    #[doc(hidden)]
    fn install<R>(&self, operation: impl FnOnce() -> R) -> R {
        operation()
    }

    /// Calls `operation` on the host's copies of `x` and `y`, and writes `y` back.
    #[doc(hidden)]
    fn apply_on_host<T: Scalar>(
        &self,
        x: &Self::Vector<T>,
        y: &mut Self::Vector<T>,
        operation: HostOperation<'_, T>,
    ) -> Result<()> {
        let mut output = self.download(y)?;
        operation(&self.download(x)?, &mut output)?;
        self.overwrite(y, &output)
    }

    /// Runs `calls` so that no other thread's work on the device comes between them.
    #[doc(hidden)]
    fn submit_together(&self, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        calls()
    }

    /// Updates `y` in one pass, as `axpby` specifies.
    ///
    /// # Errors
    /// If the lengths differ, or the device fails.
    fn axpby<T: Scalar>(
        &self,
        axpby: Axpby<'_, T, Self::Vector<T>>,
        y: &mut Self::Vector<T>,
    ) -> Result<()>;

    /// `y = A·input`, and then [`axpby`](Self::axpby), in one pass where the device can.
    ///
    /// # Errors
    /// If a length is wrong, or the device fails.
    fn apply_axpby<T: Scalar>(
        &self,
        a: &Self::Plan<T>,
        input: &Self::Vector<T>,
        axpby: Axpby<'_, T, Self::Vector<T>>,
        y: &mut Self::Vector<T>,
    ) -> Result<()> {
        a.apply(T::ONE, input, T::ZERO, y)?;
        self.axpby(axpby, y)
    }
}
