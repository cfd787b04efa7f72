//! The `approx` traits: matrices are close if their patterns are equal and their values close.

use approx::{AbsDiffEq, RelativeEq};

use crate::matrix::Csr;
use crate::scalar::Scalar;

fn are_all_close<T: Scalar>(a: &Csr<T>, b: &Csr<T>, is_close: impl Fn(&T, &T) -> bool) -> bool {
    a.pattern() == b.pattern() && a.values().iter().zip(b.values()).all(|(a, b)| is_close(a, b))
}

impl<T: Scalar + AbsDiffEq<Epsilon: Copy>> AbsDiffEq for Csr<T> {
    type Epsilon = T::Epsilon;

    fn default_epsilon() -> T::Epsilon {
        T::default_epsilon()
    }

    fn abs_diff_eq(&self, other: &Self, epsilon: T::Epsilon) -> bool {
        are_all_close(self, other, |a, b| a.abs_diff_eq(b, epsilon))
    }
}

impl<T: Scalar + RelativeEq<Epsilon: Copy>> RelativeEq for Csr<T> {
    fn default_max_relative() -> T::Epsilon {
        T::default_max_relative()
    }

    fn relative_eq(&self, other: &Self, epsilon: T::Epsilon, max_relative: T::Epsilon) -> bool {
        are_all_close(self, other, |a, b| a.relative_eq(b, epsilon, max_relative))
    }
}
