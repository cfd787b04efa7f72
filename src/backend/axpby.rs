//! The fused vector update from which preconditioners are built.

use crate::error::{Result, check_length};

/// `y = scale∘(alpha·x + beta·y) + addend`, element by element. A vector whose factor is zero is
/// not read.
#[derive(Debug)]
#[must_use]
pub struct Axpby<'a, T, V> {
    pub(crate) alpha: T,
    pub(crate) x: &'a V,
    pub(crate) beta: T,
    pub(crate) scale: Option<&'a V>,
    pub(crate) addend: Option<&'a V>,
}

impl<'a, T, V> Axpby<'a, T, V> {
    /// `y = alpha·x + beta·y`.
    pub fn new(alpha: T, x: &'a V, beta: T) -> Self {
        Self { alpha, x, beta, scale: None, addend: None }
    }

    /// Multiplies each element of that by its factor.
    pub fn scaled_by(self, scale: &'a V) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Adds a vector last.
    pub fn plus(self, addend: &'a V) -> Self {
        Self { addend: Some(addend), ..self }
    }

    pub(crate) fn check_lengths(&self, get_len: impl Fn(&V) -> usize, len: usize) -> Result<()> {
        let mut vectors = [Some(self.x), self.scale, self.addend].into_iter().flatten();
        vectors.try_for_each(|vector| check_length("a vector", get_len(vector), len))
    }

    /// The same update on the vectors that `convert` gives.
    pub(crate) fn try_map<W>(
        self,
        convert: impl Fn(&'a V) -> Result<&'a W>,
    ) -> Result<Axpby<'a, T, W>> {
        Ok(Axpby {
            alpha: self.alpha,
            x: convert(self.x)?,
            beta: self.beta,
            scale: self.scale.map(&convert).transpose()?,
            addend: self.addend.map(&convert).transpose()?,
        })
    }
}
