//! The interface between a solver's program and the device that runs it.

use super::Operator;
use super::program::{OperatorCall, OperatorRole, READABLE_REGISTER_COUNT, VectorId};
use crate::error::{Error, Result};
use crate::scalar::Scalar;

/// Runs a solver's program. Users cannot name it, which seals `VectorSpace`.
pub trait Executor<T: Scalar> {
    type Vector;

    /// The iterations to run before the host reads the registers.
    fn iterations_per_check(&self) -> usize {
        1
    }

    /// Fails unless the vector has the length of the program's vector `id`.
    fn load(
        &mut self,
        id: VectorId,
        argument_name: &'static str,
        vector: &Self::Vector,
    ) -> Result<()>;
    fn store(&self, id: VectorId, vector: &mut Self::Vector) -> Result<()>;
    /// Drops what was recorded from the operators, because the next blocks may get others.
    fn invalidate_operators(&mut self) {}
    fn run(&mut self, block: usize, operators: Operators<'_, T, Self::Vector>) -> Result<()>;
    /// Waits for the blocks, and gives the real parts of the first registers.
    fn read(&self) -> Result<[f64; READABLE_REGISTER_COUNT]>;
    /// As `read`, but gives `None` where that would wait. A later call returns the registers as
    /// they were at that point.
    fn try_read(&self) -> Result<Option<[f64; READABLE_REGISTER_COUNT]>> {
        self.read().map(Some)
    }
}

/// What a program's operator calls refer to.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Operators<'a, T, V> {
    pub(crate) matrix: &'a dyn Operator<T, Vector = V>,
    pub(crate) preconditioner: Option<&'a dyn Operator<T, Vector = V>>,
}

impl<T, V> Clone for Operators<'_, T, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, V> Copy for Operators<'_, T, V> {}

impl<'a, T: Scalar, V> Operators<'a, T, V> {
    pub(crate) fn select(self, role: OperatorRole) -> &'a dyn Operator<T, Vector = V> {
        self.preconditioner.filter(|_| role == OperatorRole::Preconditioner).unwrap_or(self.matrix)
    }

    pub(crate) fn apply(
        self,
        OperatorCall { role, input, output }: OperatorCall,
        vectors: &mut [V],
    ) -> Result<()> {
        let [x, y] = vectors
            .get_disjoint_mut([input, output])
            .map_err(|error| Error::InvalidArgument(error.to_string()))?;
        match role {
            OperatorRole::Adjoint => self.matrix.apply_adjoint(T::ONE, x, T::ZERO, y),
            _ => self.select(role).apply(T::ONE, x, T::ZERO, y),
        }
    }
}
