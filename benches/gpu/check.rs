//! Compares each timed result with the CPU's, which the test suite checks against other oracles.

use segsparse::{Csr, Scalar};

/// The terms of all these sums are positive, so a relative bound is a sharp one.
#[track_caller]
pub fn assert_close<T: Scalar>(actual: &[T], expected: &[T], label: &str) {
    let tolerance = if size_of::<T>() == 4 { 1e-4 } else { 1e-12 };
    assert_eq!(actual.len(), expected.len(), "{label} has the wrong length");
    for (index, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
        let is_close = (actual - expected).magnitude() <= tolerance * expected.magnitude();
        assert!(is_close, "value {index} of {label} is {actual}, expected {expected}");
    }
}

#[track_caller]
pub fn assert_matrix_close<T: Scalar>(actual: &Csr<T>, expected: &Csr<T>, label: &str) {
    let has_pattern =
        actual.offsets() == expected.offsets() && actual.indices() == expected.indices();
    assert!(has_pattern, "the pattern of {label} is wrong");
    assert_close(actual.values(), expected.values(), label);
}

pub fn generate_positive_values<T: Scalar>(len: usize) -> Vec<T> {
    (0..len).map(|index| T::from_f64(1.0 + (index % 1009) as f64 / 1009.0)).collect()
}
