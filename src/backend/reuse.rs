//! Products and transpositions that are analysed once, and then computed for new values.

use std::fmt::{self, Debug};

use crate::error::Result;
use crate::matrix::{Csr, MatrixRef};
use crate::scalar::Scalar;

/// A product with its pattern, made by [`Backend::plan_spgemm`](super::Backend::plan_spgemm).
///
/// ```
/// use segsparse::{Backend, Cpu, SpgemmPlan, gallery};
///
/// let mut a = gallery::poisson2d::<f64>(10)?;
/// let mut square = Cpu::new().plan_spgemm(&a, &a)?;
/// a *= 2.0;
/// assert_eq!(square.update(&a, &a)?, &(&a * &a));
/// # Ok::<(), segsparse::Error>(())
/// ```
pub trait SpgemmPlan<T: Scalar> {
    /// The product of the factors that were last given.
    fn product(&self) -> &Csr<T>;

    /// Computes the product's values from those of `a` and `b`, in O(products). A transposed
    /// factor is converted in each call.
    ///
    /// # Errors
    /// If either has another pattern than the plan was made for.
    fn update<'a>(
        &mut self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<&Csr<T>>;
}

/// A transpose with its pattern, made by [`Backend::plan_transpose`](super::Backend::plan_transpose).
pub trait TransposePlan<T: Scalar> {
    /// The transpose of the matrix that was last given.
    fn transpose(&self) -> &Csr<T>;

    /// Moves the values of `a` to their positions in the transpose, in O(entries).
    ///
    /// # Errors
    /// If it has another pattern than the plan was made for.
    fn update<'a>(&mut self, a: impl Into<MatrixRef<'a, T>>) -> Result<&Csr<T>>;
}

/// R·(A·P) with its pattern, made by
/// [`Backend::plan_triple_product`](super::Backend::plan_triple_product).
pub struct TripleProductPlan<T>(Box<dyn TripleProduct<T> + Send + Sync>);

/// What a device puts in a [`TripleProductPlan`].
pub(crate) trait TripleProduct<T> {
    fn product(&self) -> &Csr<T>;
    fn update(&mut self, factors: [MatrixRef<'_, T>; 3]) -> Result<&Csr<T>>;
}

impl<T: Scalar> TripleProductPlan<T> {
    pub(crate) fn new(plan: impl TripleProduct<T> + Send + Sync + 'static) -> Self {
        Self(Box::new(plan))
    }

    /// The product of the factors that were last given.
    pub fn product(&self) -> &Csr<T> {
        self.0.product()
    }

    /// Computes the product's values from those of the factors.
    ///
    /// # Errors
    /// If one has another pattern than the plan was made for.
    pub fn update<'a>(
        &mut self,
        r: impl Into<MatrixRef<'a, T>>,
        a: impl Into<MatrixRef<'a, T>>,
        p: impl Into<MatrixRef<'a, T>>,
    ) -> Result<&Csr<T>> {
        self.0.update([r.into(), a.into(), p.into()])
    }
}

impl<T> Debug for TripleProductPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TripleProductPlan").finish_non_exhaustive()
    }
}

/// The plans of A·P and of R times that, with A·P on the host.
pub(super) struct ChainedPlans<P> {
    pub(super) inner: P,
    pub(super) outer: P,
}

impl<T: Scalar, P: SpgemmPlan<T>> TripleProduct<T> for ChainedPlans<P> {
    fn product(&self) -> &Csr<T> {
        self.outer.product()
    }

    fn update(&mut self, [r, a, p]: [MatrixRef<'_, T>; 3]) -> Result<&Csr<T>> {
        self.outer.update(r, self.inner.update(a, p)?)
    }
}
