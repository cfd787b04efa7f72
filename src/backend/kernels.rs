//! The calls that take and return host data.

#[cfg(doc)]
use super::Backend;
use super::{Runs, Scan, SpgemmOptions, Strategy};
use crate::error::Result;
use crate::matrix::{Csr, MatrixRef};
use crate::scalar::{Element, Scalar};

/// The primitives and the sparse kernels, with host data in and out.
///
/// [`Cpu`](crate::Cpu), `Gpu` and [`Device`](crate::Device) all implement it. On one device and
/// with the same options, every call gives the same bits on every run, at any thread count.
///
/// Beside the errors that each method lists, any call fails if its result would pass the
/// [memory limit](crate::memory), or if a GPU lacks the type, is too small or is lost.
pub trait Kernels {
    /// Writes the running sums of `input` to `output`. O(n).
    ///
    /// # Errors
    /// If the lengths differ.
    fn scan<T: Element>(&self, kind: Scan, input: &[T], output: &mut [T]) -> Result<()>;

    /// A scan that restarts in each segment `offsets[s]..offsets[s + 1]`. O(n + segments).
    ///
    /// # Errors
    /// If the lengths differ, or the offsets do not increase from 0 to that length.
    fn segmented_scan<T: Element>(
        &self,
        kind: Scan,
        offsets: &[usize],
        input: &[T],
        output: &mut [T],
    ) -> Result<()>;

    /// Writes the sum of `values[offsets[s]..offsets[s + 1]]` to `sums[s]`. O(n + segments),
    /// split evenly however uneven the segments are.
    ///
    /// # Errors
    /// If the offsets do not increase from 0 to `values.len()`, or there is not one sum per segment.
    fn segmented_sum<T: Element>(
        &self,
        offsets: &[usize],
        values: &[T],
        sums: &mut [T],
    ) -> Result<()>;

    /// Merges the sorted runs of each segment into one, in place. O(n log(runs per segment)).
    ///
    /// # Errors
    /// If the runs do not cover the keys, or one is not sorted. The keys are then unchanged.
    fn segmented_merge(&self, runs: Runs<'_>, keys: &mut [u32]) -> Result<()>;

    /// As [`segmented_merge`](Self::segmented_merge), moving a value with each key. Equal keys
    /// keep their order.
    ///
    /// # Errors
    /// As `segmented_merge`, and if there is not one value per key.
    fn segmented_merge_by_key<T: Element>(
        &self,
        runs: Runs<'_>,
        keys: &mut [u32],
        values: &mut [T],
    ) -> Result<()>;

    /// `y = alpha·A·x + beta·y`, in O(rows + entries). If `beta` is zero, `y` is not read.
    ///
    /// For Aᵀ·x or Aᴴ·x pass [`a.t()`](Csr::t) or [`a.h()`](Csr::h). For many products with one
    /// matrix, make a [plan](Backend::plan).
    ///
    /// # Errors
    /// If `x` or `y` has the wrong length.
    fn spmv<'a, T: Scalar>(
        &self,
        alpha: T,
        a: impl Into<MatrixRef<'a, T>>,
        x: &[T],
        beta: T,
        y: &mut [T],
    ) -> Result<()>;

    /// `Y = alpha·A·X + beta·Y` for dense blocks of `width` columns, stored row by row. It takes
    /// O((rows + entries) · width). If `beta` is zero, `y` is not read.
    ///
    /// # Errors
    /// If `x` or `y` has the wrong length.
    fn spmm<'a, T: Scalar>(
        &self,
        alpha: T,
        a: impl Into<MatrixRef<'a, T>>,
        x: &[T],
        width: usize,
        beta: T,
        y: &mut [T],
    ) -> Result<()>;

    /// The product A·B. Sums that cancel stay stored, so its pattern does not depend on values.
    ///
    /// # Errors
    /// If the inner dimensions differ.
    fn spgemm<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<Csr<T>> {
        self.spgemm_with(a, b, &SpgemmOptions::new())
    }

    /// [`spgemm`](Self::spgemm) with options.
    ///
    /// # Errors
    /// If the inner dimensions differ, or the mask has another shape than the product.
    fn spgemm_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
        options: &SpgemmOptions,
    ) -> Result<Csr<T>>;

    /// The transpose. Complex values are not conjugated.
    ///
    /// # Errors
    /// Only those of every call.
    fn transpose<'a, T: Scalar>(&self, a: impl Into<MatrixRef<'a, T>>) -> Result<Csr<T>> {
        self.transpose_with(a, Strategy::Auto)
    }

    /// [`transpose`](Self::transpose) by a given strategy. All strategies give the same result.
    ///
    /// # Errors
    /// Only those of every call.
    fn transpose_with<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        strategy: Strategy,
    ) -> Result<Csr<T>>;
}
