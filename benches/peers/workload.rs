//! One kernel with its operands, and the check that every implementation's result must pass.

use std::cell::OnceCell;

use segsparse::{Complex64, Csr, Scalar};

use crate::checksum::{
    Checksum, compute_column_weight, compute_row_weight, get_tolerance, to_complex64,
};
use crate::harness::{Implementation, Role};

/// A scalar type that every baseline supports.
pub trait BaselineScalar: Scalar + sprs::MulAcc + Default + faer::traits::ComplexField {}
impl<T: Scalar + sprs::MulAcc + Default + faer::traits::ComplexField> BaselineScalar for T {}

#[derive(Clone, Copy, PartialEq)]
pub enum Kernel {
    Spmv,
    Spgemm,
    Transpose,
}

pub struct Workload<'a, T = f64> {
    pub kernel: Kernel,
    pub a: &'a Csr<T>,
    /// The right factor of SpGEMM.
    pub b: &'a Csr<T>,
    /// The input of SpMV.
    pub x: Vec<T>,
    expected_sum: Complex64,
    error_bound: f64,
    /// Set by the first implementation that is checked.
    expected_nnz: OnceCell<usize>,
}

impl<'a, T: Scalar> Workload<'a, T> {
    pub fn new(kernel: Kernel, a: &'a Csr<T>, b: &'a Csr<T>) -> Self {
        let x_len = if kernel == Kernel::Spmv { a.cols() } else { 0 };
        let x = (0..x_len).map(|col| T::from_parts(compute_column_weight(col), 0.0).unwrap());
        let magnitude_sum = compute_weighted_sum(kernel, a, b, |value| value.magnitude().into());
        Self {
            kernel,
            a,
            b,
            x: x.collect(),
            expected_sum: compute_weighted_sum(kernel, a, b, to_complex64),
            error_bound: get_tolerance::<T>() * magnitude_sum.re,
            expected_nnz: OnceCell::new(),
        }
    }

    /// `b`, unless it is the same matrix as `a`.
    pub fn distinct_b(&self) -> Option<&'a Csr<T>> {
        (!std::ptr::eq(self.a, self.b)).then_some(self.b)
    }

    pub fn check_result(&self, name: &str, actual: Checksum) {
        let nnz = *self.expected_nnz.get_or_init(|| actual.nnz);
        let expected = Checksum { nnz, is_sorted: true, weighted_sum: self.expected_sum };
        actual.assert_within(self.error_bound, &expected, name);
    }

    /// Checks the matrix that `call` returns, and wraps `call` for timing.
    pub fn wrap_matrix_call<R>(
        &self,
        name: &'static str,
        role: Role,
        mut call: impl FnMut() -> R + 'a,
        compute_checksum: fn(&R) -> Checksum,
    ) -> Implementation<'a> {
        self.check_result(name, compute_checksum(&call()));
        Implementation::new(name, role, call)
    }

    /// Checks the `y` that `call` overwrites, and wraps `call` for timing.
    pub fn wrap_spmv_call(
        &self,
        name: &'static str,
        role: Role,
        mut call: impl FnMut(&mut [T]) + 'a,
    ) -> Implementation<'a> {
        let mut y = vec![T::from_parts(f64::NAN, 0.0).unwrap(); self.a.rows()];
        call(&mut y);
        self.check_result(name, Checksum::from_vector(&y));
        Implementation::new(name, role, move || call(std::hint::black_box(&mut y)))
    }
}

/// The weighted sum of the kernel's result, with `convert` applied to the operands' values. For
/// A·B it is uᵀ·A·(B·v), which does not need the product itself.
fn compute_weighted_sum<T: Scalar>(
    kernel: Kernel,
    a: &Csr<T>,
    b: &Csr<T>,
    convert: fn(T) -> Complex64,
) -> Complex64 {
    let mut b_times_v = Vec::new();
    if kernel == Kernel::Spgemm {
        b_times_v.resize(b.rows(), Complex64::ZERO);
        for (row, col, value) in b.entries() {
            b_times_v[row] += convert(value) * compute_column_weight(col);
        }
    }
    let terms = a.entries().map(|(row, col, value)| match kernel {
        Kernel::Spmv => compute_row_weight(row) * convert(value) * compute_column_weight(col),
        Kernel::Spgemm => compute_row_weight(row) * convert(value) * b_times_v[col],
        Kernel::Transpose => compute_row_weight(col) * convert(value) * compute_column_weight(row),
    });
    terms.sum()
}
