//! The loops over one cache-sized block of a vector. Callers compile them for a SIMD level.

use crate::scalar::Scalar;

/// The independent accumulators of a dot product, which hide the latency of an addition.
pub(super) const ACCUMULATOR_COUNT: usize = 32;

/// `y = alpha·x + beta·y`. A vector whose factor is zero is not read.
#[inline(always)]
pub(super) fn axpby<T: Scalar>(alpha: T, x: &[T], beta: T, y: &mut [T]) {
    match (alpha == T::ZERO, beta == T::ZERO) {
        (true, true) => y.fill(T::ZERO),
        (true, false) => y.iter_mut().for_each(|y| *y *= beta),
        (false, true) => y.iter_mut().zip(x).for_each(|(y, &x)| *y = alpha * x),
        (false, false) => y.iter_mut().zip(x).for_each(|(y, &x)| *y = alpha * x + beta * *y),
    }
}

/// `xᴴ·y`.
#[inline(always)]
pub(super) fn dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    let (x_chunks, x_remainder) = x.as_chunks::<ACCUMULATOR_COUNT>();
    let (y_chunks, y_remainder) = y.as_chunks::<ACCUMULATOR_COUNT>();
    let mut sums = [T::ZERO; ACCUMULATOR_COUNT];
    for (x, y) in x_chunks.iter().zip(y_chunks) {
        for lane in 0..ACCUMULATOR_COUNT {
            sums[lane] += x[lane].conjugate() * y[lane];
        }
    }
    for width in [ACCUMULATOR_COUNT / 2, ACCUMULATOR_COUNT / 4, ACCUMULATOR_COUNT / 8] {
        (0..width).for_each(|lane| sums[lane] += sums[lane + width]);
    }
    let remainder = x_remainder.iter().zip(y_remainder).map(|(&x, &y)| x.conjugate() * y);
    let terms = sums[..ACCUMULATOR_COUNT / 8].iter().copied().chain(remainder);
    terms.fold(T::ZERO, |sum, term| sum + term)
}

/// The maximum of `initial` and the magnitudes of the real and imaginary parts of `x`.
#[inline(always)]
pub(super) fn max_abs<T: Scalar>(initial: T, x: &[T]) -> T {
    let max_part = |value: &T| value.to_parts().0.abs().max(value.to_parts().1.abs());
    T::from_f64(x.iter().map(max_part).fold(max_part(&initial), f64::max))
}
