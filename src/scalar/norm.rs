//! Norms of arrays of scalars, computed in `f64` without overflow or underflow.

use super::Scalar;

/// The independent accumulators of a sum, which hide the latency of an addition.
const ACCUMULATOR_COUNT: usize = 16;
/// A smaller sum of squares may have lost terms to underflow.
const MIN_ACCURATE_SQUARE: f64 = 1e-280;

/// A vector norm. It is NaN if any value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Norm {
    /// The sum of the magnitudes.
    L1,
    /// The root of the sum of the squared magnitudes. Of a matrix, it is the Frobenius norm.
    L2,
    /// The maximum magnitude.
    Max,
}

impl Norm {
    /// This norm of `values`. They are scaled first if their squares would overflow or underflow.
    pub fn compute<T: Scalar>(self, values: &[T]) -> f64 {
        match self {
            Self::L1 => sum_terms(values, T::magnitude),
            Self::Max => values.iter().map(|value| value.magnitude()).fold(0.0, max_or_nan),
            Self::L2 => match sum_squares(values, |part| part) {
                sum @ MIN_ACCURATE_SQUARE..f64::INFINITY => sum.sqrt(),
                _ => match Self::Max.compute(values) {
                    max if max > 0.0 && max.is_finite() => {
                        max * sum_squares(values, |part| part / max).sqrt()
                    }
                    max => max,
                },
            },
        }
    }
}

fn max_or_nan(left: f64, right: f64) -> f64 {
    if right > left || right.is_nan() { right } else { left }
}

fn sum_squares<T: Scalar>(values: &[T], scale: impl Fn(f64) -> f64) -> f64 {
    sum_terms(values, |value| {
        let (re, im) = value.to_parts();
        if T::TYPE.is_complex() { scale(re).powi(2) + scale(im).powi(2) } else { scale(re).powi(2) }
    })
}

/// The sum of `term(value)` over `values`.
#[inline]
pub(crate) fn sum_terms<T: Scalar, S: Scalar>(values: &[T], term: impl Fn(T) -> S) -> S {
    let (chunks, remainder) = values.as_chunks::<ACCUMULATOR_COUNT>();
    let remainder_sum = remainder.iter().fold(S::ZERO, |sum, &value| sum + term(value));
    if chunks.is_empty() {
        return remainder_sum;
    }
    let mut sums = [S::ZERO; ACCUMULATOR_COUNT];
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, &value)| *sum += term(value));
    }
    sums.into_iter().fold(remainder_sum, S::add)
}
