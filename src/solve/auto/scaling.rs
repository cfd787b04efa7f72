//! Row and column scaling for least squares.

use crate::error::Result;
use crate::host::alloc;
use crate::matrix::Csr;
use crate::scalar::{Norm, Scalar};

/// Scales each row of `a` to a 2-norm of 1, and returns `b` with the same scaling. That keeps the
/// solutions of an underdetermined system, and lifts its small rows above the rounding errors.
pub(crate) fn equilibrate_rows<T: Scalar>(a: &mut Csr<T>, b: &[T]) -> Result<Vec<T>> {
    let factors = compute_scale_factors::<T>(a.row_norms(Norm::L2).into_iter())?;
    a.scale_rows(&factors)?;
    alloc::collect_exact(b.iter().zip(factors).map(|(&value, factor)| factor * value))
}

/// The reciprocal of each norm, or 1 where that is not a normal number.
pub(super) fn compute_scale_factors<T: Scalar>(
    norms: impl ExactSizeIterator<Item = f64>,
) -> Result<Vec<T>> {
    alloc::collect_exact(norms.map(|norm| {
        let factor = T::from_f64(norm.recip());
        if factor.magnitude().is_normal() { factor } else { T::ONE }
    }))
}
