//! SpMV on CSR: a segmented sum, by rows, of the products of the entries with `x`.

use crate::cpu::Cpu;
use crate::cpu::primitives::segsum::{ReduceInput, Update, sum_segments};
use crate::cpu::runtime::simd::{
    Pack, Simd, get_lanes_unchecked, load_packed_index, prefetch_stream,
};
use crate::cpu::tuning::MAX_SCALAR_SPMV_NNZ;
use crate::error::Result;
use crate::matrix::CsrView;
use crate::scalar::Element;

#[inline]
pub(super) fn spmv<T: Element>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    x: &[T],
    update: Update<T>,
    y: &mut [T],
) -> Result<()> {
    assert_eq!((y.len(), x.len()), a.shape());
    // SAFETY: a view's columns are below `x.len()`, and its offsets are sorted and end at its nnz.
    unsafe {
        let products = Products::new(a.indices(), a.values(), x);
        if a.nnz() > MAX_SCALAR_SPMV_NNZ {
            return sum_segments(cpu, a.offsets(), products, update, y);
        }
        for (&[start, end], output) in a.offsets().array_windows().zip(y) {
            let sum = (start..end).fold(T::ZERO, |sum, entry| sum.plus(products.term(entry)));
            update.apply(sum, output);
        }
    }
    cpu.check_cancelled()
}

/// The terms `values[i] * x[indices[i]]`.
#[derive(Clone, Copy)]
pub(super) struct Products<'a, T> {
    indices: &'a [u32],
    values: &'a [T],
    x: &'a [T],
}

impl<'a, T> Products<'a, T> {
    /// # Safety
    /// Each of `indices` must be below `x.len()`.
    #[inline(always)]
    pub(super) unsafe fn new(indices: &'a [u32], values: &'a [T], x: &'a [T]) -> Self {
        Self { indices, values: &values[..indices.len()], x }
    }
}

impl<T: Element> ReduceInput<T> for Products<'_, T> {
    const IS_EXPENSIVE: bool = true;

    #[inline(always)]
    fn len(self) -> usize {
        self.indices.len()
    }

    #[inline(always)]
    unsafe fn term(self, index: usize) -> T {
        // SAFETY: the caller guarantees `index`, and the caller of `new` the column.
        unsafe {
            let column = *self.indices.get_unchecked(index) as usize;
            self.values.get_unchecked(index).times(*self.x.get_unchecked(column))
        }
    }

    #[inline(always)]
    unsafe fn pack<S: Simd>(self, simd: S, index: usize) -> Pack<T, S> {
        prefetch_stream(self.values, index);
        prefetch_stream(self.indices, index);
        // SAFETY: as above.
        unsafe {
            let columns = get_lanes_unchecked(self.indices, index).as_ptr();
            Pack::load_unchecked(simd, self.values, index)
                * Pack::gather(simd, self.x, |lane| load_packed_index(columns, lane))
        }
    }
}
