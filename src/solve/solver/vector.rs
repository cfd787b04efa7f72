//! The types that a solver accepts as `b` and `x`.

use crate::backend::SolverSpace;
use crate::device::DeviceVec;
use crate::error::Result;
use crate::scalar::Scalar;

/// A right-hand side for a [`Solver`](super::Solver) whose device has vectors of type `V`.
///
/// A `V` is used in place. Host data (a slice, an array, a `Vec` or an ndarray) is copied to the
/// device for each solve. `IS_COPIED` distinguishes the two, and is inferred.
#[diagnostic::on_unimplemented(note = "pass a reference to a `{V}`, or to a slice of `{T}`")]
pub trait SolverInput<V, T: Scalar, const IS_COPIED: bool> {
    /// This vector, or a copy of it in `space`, which `copy` then owns.
    #[doc(hidden)]
    fn make_resident<'a>(
        &'a self,
        space: &impl SolverSpace<T, Vector = V>,
        copy: &'a mut Option<V>,
    ) -> Result<&'a V>;
}

/// A [`SolverInput`] that can receive the solution.
#[diagnostic::on_unimplemented(
    note = "pass a mutable reference to a `{V}`, or to a slice of `{T}`"
)]
pub trait SolverOutput<V, T: Scalar, const IS_COPIED: bool> {
    /// Calls `operation` on this vector, or on a copy in `space` that is written back on success.
    #[doc(hidden)]
    fn update_resident<R>(
        &mut self,
        space: &impl SolverSpace<T, Vector = V>,
        operation: impl FnOnce(&mut V) -> Result<R>,
    ) -> Result<R>;
}

impl<V, T: Scalar> SolverInput<V, T, false> for V {
    fn make_resident<'a>(
        &'a self,
        _: &impl SolverSpace<T, Vector = V>,
        _: &'a mut Option<V>,
    ) -> Result<&'a V> {
        Ok(self)
    }
}

impl<V, T: Scalar> SolverOutput<V, T, false> for V {
    fn update_resident<R>(
        &mut self,
        _: &impl SolverSpace<T, Vector = V>,
        operation: impl FnOnce(&mut V) -> Result<R>,
    ) -> Result<R> {
        operation(self)
    }
}

/// Implements both traits for host data that can be indexed by `..`.
macro_rules! impl_host_vector {
    ([$($parameter:tt)*] $host:ty => $resident:ty) => {
        impl<T: Scalar, $($parameter)*> SolverInput<$resident, T, true> for $host {
            fn make_resident<'a>(
                &'a self,
                space: &impl SolverSpace<T, Vector = $resident>,
                copy: &'a mut Option<$resident>,
            ) -> Result<&'a $resident> {
                Ok(copy.insert(space.upload_vector(&self[..])?))
            }
        }

        impl<T: Scalar, $($parameter)*> SolverOutput<$resident, T, true> for $host {
            fn update_resident<R>(
                &mut self,
                space: &impl SolverSpace<T, Vector = $resident>,
                operation: impl FnOnce(&mut $resident) -> Result<R>,
            ) -> Result<R> {
                let mut copy = space.upload_vector(&self[..])?;
                let result = operation(&mut copy)?;
                space.download_vector(&copy, &mut self[..])?;
                Ok(result)
            }
        }
    };
}

impl_host_vector!([V] [T] => V);
impl_host_vector!([V, const N: usize] [T; N] => V);
// A `Vec` is the CPU's resident vector, so it is copied only for the other devices.
impl_host_vector!([] Vec<T> => DeviceVec<T>);
#[cfg(feature = "gpu")]
impl_host_vector!([] Vec<T> => crate::gpu::GpuVec<T>);

#[cfg(feature = "ndarray")]
mod ndarray_vectors {
    use ndarray::{ArrayBase, Data, DataMut, Ix1};

    use super::{Result, Scalar, SolverInput, SolverOutput, SolverSpace};
    use crate::host::alloc;

    impl<V, T: Scalar, S: Data<Elem = T>> SolverInput<V, T, true> for ArrayBase<S, Ix1> {
        fn make_resident<'a>(
            &'a self,
            space: &impl SolverSpace<T, Vector = V>,
            copy: &'a mut Option<V>,
        ) -> Result<&'a V> {
            Ok(copy.insert(space.upload_vector(&alloc::collect_exact(self.iter().copied())?)?))
        }
    }

    impl<V, T: Scalar, S: DataMut<Elem = T>> SolverOutput<V, T, true> for ArrayBase<S, Ix1> {
        fn update_resident<R>(
            &mut self,
            space: &impl SolverSpace<T, Vector = V>,
            operation: impl FnOnce(&mut V) -> Result<R>,
        ) -> Result<R> {
            let mut values = alloc::collect_exact(self.iter().copied())?;
            let result = values[..].update_resident(space, operation)?;
            self.iter_mut().zip(values).for_each(|(target, value)| *target = value);
            Ok(result)
        }
    }
}
