//! The ways in which the entry (i, j) can imply the entry (j, i).

use std::fmt::{self, Display};

use crate::scalar::Scalar;

/// What the entry (i, j) implies for the entry (j, i).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Symmetry {
    /// Nothing.
    #[default]
    General,
    /// The same value.
    Symmetric,
    /// Its negative.
    SkewSymmetric,
    /// Its conjugate.
    Hermitian,
}

impl Symmetry {
    #[inline]
    pub(crate) fn mirror<T: Scalar>(self, value: T) -> T {
        match self {
            Self::General | Self::Symmetric => value,
            Self::SkewSymmetric => -value,
            Self::Hermitian => value.conjugate(),
        }
    }
}

/// Its name in Matrix Market.
impl Display for Symmetry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::General => "general",
            Self::Symmetric => "symmetric",
            Self::SkewSymmetric => "skew-symmetric",
            Self::Hermitian => "hermitian",
        })
    }
}
