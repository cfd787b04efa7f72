//! The options of a product of two sparse matrices.

use std::ops::ControlFlow;

use super::mask::Mask;
use super::{Strategy, product_shape};
use crate::error::{Error, Result};
use crate::host::progress::{Progress, ProgressCallback};
use crate::matrix::{MatrixRef, PatternView};
use crate::memory;
use crate::scalar::{Scalar, Value};

/// Options of [`Kernels::spgemm_with`](super::Kernels::spgemm_with).
///
/// A mask, a threshold and top-k act in that order, on each row as it is computed, so the whole
/// product never exists.
///
/// ```
/// use segsparse::{Cpu, Csr, Kernels, SpgemmOptions, gallery};
///
/// // For each row, the two most similar other rows.
/// let a = gallery::poisson2d::<f64>(10)?;
/// let diagonal = Csr::<f64>::identity(100)?;
/// let options = SpgemmOptions::new().mask_complement(&diagonal).top_k(2);
/// assert_eq!(Cpu::new().spgemm_with(&a, a.t(), &options)?.row(0).0, [1, 10]);
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SpgemmOptions<'a> {
    pub(crate) strategy: Strategy,
    /// The only positions to compute.
    mask: Option<Mask<'a>>,
    complement: Option<Mask<'a>>,
    /// Without `excluded`, which borrows `complement`.
    pruning: Pruning<'static>,
    memory_budget: Option<u64>,
    pub(crate) progress_callback: ProgressCallback,
}

/// What is dropped from a row once it is computed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pruning<'a> {
    pub(crate) excluded: Option<PatternView<'a>>,
    pub(crate) threshold: Option<f64>,
    pub(crate) top_k: Option<usize>,
    pub(crate) signed: bool,
}

impl Pruning<'_> {
    /// The threshold in the precision of `T`, so that an entry written with the same digits
    /// reaches it.
    ///
    /// One outside the range of `T` stays exact: rounded to zero or to infinity, it would tie with
    /// entries that are below it.
    pub(crate) fn round_threshold<T: Scalar>(&self) -> Option<f64> {
        let rounded = T::from_f64(self.threshold?).to_parts().0;
        if rounded.is_finite() && rounded != 0.0 { Some(rounded) } else { self.threshold }
    }

    pub(crate) fn drops_any(&self) -> bool {
        self.excluded.is_some() || self.threshold.is_some() || self.top_k.is_some()
    }
}

impl<'a> SpgemmOptions<'a> {
    /// The defaults: all of A·B, by [`Strategy::Auto`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how rows are brought into order.
    pub fn strategy(mut self, strategy: Strategy) -> Self {
        self.strategy = strategy;
        self
    }

    /// Computes the product only where `mask` has a stored entry, whatever its value.
    pub fn mask<M: Value>(mut self, mask: impl Into<MatrixRef<'a, M>>) -> Self {
        self.mask = Some(Mask::new(mask.into()));
        self
    }

    /// Keeps the product only where `mask` has no stored entry.
    pub fn mask_complement<M: Value>(mut self, mask: impl Into<MatrixRef<'a, M>>) -> Self {
        self.complement = Some(Mask::new(mask.into()));
        self
    }

    /// Drops the entries whose magnitude is below `threshold`, which is first rounded to the
    /// matrix's precision. NaN is kept.
    pub fn threshold(mut self, threshold: f64) -> Self {
        self.pruning.threshold = Some(threshold);
        self
    }

    /// Keeps the `k` entries of largest magnitude in each row. Of equal ones the lower column is
    /// kept, and NaN counts as the largest.
    pub fn top_k(mut self, k: usize) -> Self {
        self.pruning.top_k = Some(k);
        self
    }

    /// Makes the threshold and top-k compare the signed real part instead of the magnitude.
    pub fn signed(mut self, signed: bool) -> Self {
        self.pruning.signed = signed;
        self
    }

    /// Bounds the scratch memory, in bytes. The default is 1 GiB, or a quarter of the
    /// [memory limit](crate::memory) if that is less.
    pub fn memory_budget(mut self, bytes: u64) -> Self {
        self.memory_budget = Some(bytes);
        self
    }

    /// Reports [`Progress`] to `callback`, which can cancel the product.
    pub fn on_progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.progress_callback = ProgressCallback::new(callback);
        self
    }

    /// The mask, once [`product_shape`](Self::product_shape) has accepted it.
    #[inline]
    pub(crate) fn mask_pattern(&self) -> Option<PatternView<'_>> {
        self.mask.as_ref()?.pattern().ok()
    }

    #[inline]
    pub(crate) fn pruning(&self) -> Pruning<'_> {
        let excluded = self.complement.as_ref().and_then(|mask| mask.pattern().ok());
        Pruning { excluded, ..self.pruning }
    }

    pub(crate) fn budget(&self) -> u64 {
        self.memory_budget.unwrap_or_else(memory::default_budget)
    }

    /// Whether the result is only a part of the product.
    pub(crate) fn selects(&self) -> bool {
        self.mask.is_some() || self.pruning().drops_any()
    }

    /// The shape of the product of factors with these shapes, if the options suit it.
    #[inline]
    pub(crate) fn product_shape(
        &self,
        left: (usize, usize),
        right: (usize, usize),
    ) -> Result<(usize, usize)> {
        let shape = product_shape(left, right)?;
        for mask in [&self.mask, &self.complement].into_iter().flatten() {
            mask.check_shape(shape)?;
        }
        if self.pruning.threshold.is_some_and(f64::is_nan) {
            return Err(Error::InvalidArgument("the threshold is NaN".into()));
        }
        Ok(shape)
    }
}
