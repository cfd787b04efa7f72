//! Work vectors that a preconditioner keeps between applications.

use std::sync::Mutex;

use crate::backend::{Axpby, VectorSpace};
use crate::error::Result;
use crate::host::lock;
use crate::scalar::Scalar;

/// Sets of work vectors. Concurrent applications each take their own set.
pub(in crate::solve) struct WorkspacePool<V> {
    /// The length of each vector of a set. The first is that of the operator's result.
    lengths: Vec<usize>,
    idle_sets: Mutex<Vec<Vec<V>>>,
}

impl<V> WorkspacePool<V> {
    pub(in crate::solve) fn new(lengths: Vec<usize>) -> Self {
        Self { lengths, idle_sets: Mutex::default() }
    }

    /// `y = alpha·z + beta·y`, where `compute(workspace, z)` overwrites `z`.
    pub(in crate::solve) fn apply_operator<D: VectorSpace<Vector<T> = V>, T: Scalar>(
        &self,
        device: &D,
        alpha: T,
        beta: T,
        y: &mut V,
        compute: &dyn Fn(&mut [V], &mut V) -> Result<()>,
    ) -> Result<()> {
        let mut workspace = lock(&self.idle_sets).pop().unwrap_or_default();
        for &len in &self.lengths[workspace.len()..] {
            workspace.push(device.zeros::<T>(len)?);
        }
        // A recorded program may use the same vectors, and another thread may submit it.
        device.submit_together(|| {
            if alpha == T::ONE && beta == T::ZERO {
                return compute(&mut workspace, y);
            }
            let mut z = device.zeros::<T>(self.lengths[0])?;
            compute(&mut workspace, &mut z)?;
            device.axpby(Axpby::new(alpha, &z, beta), y)
        })?;
        lock(&self.idle_sets).push(workspace);
        Ok(())
    }
}
