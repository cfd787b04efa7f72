//! The `std::ops` operators. They cannot return an error, so they panic with its message.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, DivAssign, Index, Mul, MulAssign, Neg, Sub, SubAssign};

use num_complex::{Complex, Complex32, Complex64};

use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::matrix::{Csr, CsrView, MatrixRef};
use crate::scalar::{Scalar, Value};

/// Cancellation is ignored, because it would be a panic too.
#[track_caller]
pub(crate) fn run_or_panic<R>(operation: impl FnOnce() -> Result<R>) -> R {
    match Cpu::run_uncancellable(operation) {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// A binary operator for every pair of matrix operands, and its assigning form.
macro_rules! impl_matrix_operator {
    ($operator:ident::$method:ident, $assign:ident::$assign_method:ident, $source:literal, $compute:expr) => {
        impl_matrix_operator!(@each_right Csr<T>, &Csr<T>, CsrView<'_, T>, MatrixRef<'_, T>;
            [$operator::$method, $source, $compute], $assign::$assign_method);
    };
    (@each_right $($right:ty),+; $definition:tt, $assign:ident::$assign_method:ident) => {$(
        impl_matrix_operator!(@pair Csr<T>, $right, $definition);
        impl_matrix_operator!(@pair &Csr<T>, $right, $definition);
        impl_matrix_operator!(@pair CsrView<'_, T>, $right, $definition);
        impl_matrix_operator!(@pair MatrixRef<'_, T>, $right, $definition);
        impl_matrix_operator!(@assign $right, $definition, $assign::$assign_method);
    )+};
    (@pair $left:ty, $right:ty, [$operator:ident::$method:ident, $source:literal, $compute:expr]) => {
        #[doc = concat!("Panics where [`Csr::", $source, "`] returns an error.")]
        impl<T: Scalar> $operator<$right> for $left {
            type Output = Csr<T>;

            #[track_caller]
            fn $method(self, other: $right) -> Csr<T> {
                run_or_panic(|| $compute(MatrixRef::from(&self), MatrixRef::from(&other)))
            }
        }
    };
    (@assign $right:ty, [$operator:ident::$method:ident, $source:literal, $compute:expr], $assign:ident::$assign_method:ident) => {
        #[doc = concat!("Panics where [`Csr::", $source, "`] returns an error.")]
        impl<T: Scalar> $assign<$right> for Csr<T> {
            #[track_caller]
            fn $assign_method(&mut self, other: $right) {
                *self = $operator::$method(&*self, other);
            }
        }
    };
}

impl_matrix_operator!(Add::add, AddAssign::add_assign, "linear_combination", |a, b| {
    Csr::linear_combination(T::ONE, a, T::ONE, b)
});
impl_matrix_operator!(Sub::sub, SubAssign::sub_assign, "linear_combination", |a, b| {
    Csr::linear_combination(T::ONE, a, -T::ONE, b)
});
impl_matrix_operator!(Mul::mul, MulAssign::mul_assign, "mul_mat", MatrixRef::mul_mat);

/// Adds pairwise, so that each entry is merged O(log(terms)) times. The sum of no matrices is 0 × 0.
/// Panics where [`Csr::linear_combination`] returns an error.
impl<T: Scalar> Sum for Csr<T> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        // Like a binary counter: partial sums of 2^k terms, with k decreasing.
        let mut partial_sums = Vec::new();
        for (index, term) in terms.enumerate() {
            let carries = partial_sums.drain(partial_sums.len() - index.trailing_ones() as usize..);
            let sum = carries.rfold(term, |sum, earlier: Self| earlier + sum);
            partial_sums.push(sum);
        }
        let sum = partial_sums.into_iter().rev().reduce(|sum, earlier| earlier + sum);
        sum.unwrap_or_else(|| run_or_panic(|| Self::zeros(0, 0)))
    }
}

/// As the sum of owned matrices.
impl<'a, T: Scalar> Sum<&'a Self> for Csr<T> {
    fn sum<I: Iterator<Item = &'a Self>>(terms: I) -> Self {
        terms.cloned().sum()
    }
}

/// `*` and `/` with a scalar on the right, which act on the stored values.
macro_rules! impl_scalar_operators {
    ([$($generics:tt)*] $value:ty, $scalar:ty) => {
        impl_scalar_operators!(@one [$($generics)*] $value, $scalar, Mul::mul, MulAssign::mul_assign);
        impl_scalar_operators!(@one [$($generics)*] $value, $scalar, Div::div, DivAssign::div_assign);
    };
    (@one [$($generics:tt)*] $value:ty, $scalar:ty, $operator:ident::$method:ident, $assign:ident::$assign_method:ident) => {
        impl<$($generics)*> $assign<$scalar> for Csr<$value> {
            fn $assign_method(&mut self, scalar: $scalar) {
                self.update(|_, _, value| value.$method(scalar));
            }
        }

        impl<$($generics)*> $operator<$scalar> for Csr<$value> {
            type Output = Self;

            fn $method(mut self, scalar: $scalar) -> Self {
                self.$assign_method(scalar);
                self
            }
        }

        /// Panics where [`Csr::map`] returns an error.
        impl<$($generics)*> $operator<$scalar> for CsrView<'_, $value> {
            type Output = Csr<$value>;

            #[track_caller]
            fn $method(self, scalar: $scalar) -> Csr<$value> {
                run_or_panic(|| self.map(|value| value.$method(scalar)))
            }
        }

        /// Panics where [`Csr::map`] returns an error.
        impl<$($generics)*> $operator<$scalar> for &Csr<$value> {
            type Output = Csr<$value>;

            #[track_caller]
            fn $method(self, scalar: $scalar) -> Csr<$value> {
                self.view().$method(scalar)
            }
        }

        /// Panics where [`MatrixRef::to_csr`] returns an error.
        impl<$($generics)*> $operator<$scalar> for MatrixRef<'_, $value> {
            type Output = Csr<$value>;

            #[track_caller]
            fn $method(self, scalar: $scalar) -> Csr<$value> {
                run_or_panic(|| self.to_csr()).$method(scalar)
            }
        }
    };
}

impl_scalar_operators!([T: Scalar] T, T);
impl_scalar_operators!([] Complex32, f32);
impl_scalar_operators!([] Complex64, f64);

/// `*` with a scalar on the left.
macro_rules! impl_left_multiplication {
    ($($scalar:ty => $value:ty),+) => {$(
        impl_left_multiplication!(@each $scalar, $value:
            Csr<$value>, &Csr<$value>, CsrView<'_, $value>, MatrixRef<'_, $value>);
    )+};
    (@each $scalar:ty, $value:ty: $($matrix:ty),+) => {$(
        /// As `*` with the scalar on the right.
        impl Mul<$matrix> for $scalar {
            type Output = Csr<$value>;

            #[track_caller]
            fn mul(self, a: $matrix) -> Csr<$value> {
                a * self
            }
        }
    )+};
}

impl_left_multiplication!(
    f32 => f32, f32 => Complex32, Complex32 => Complex32,
    f64 => f64, f64 => Complex64, Complex64 => Complex64
);

impl<T: Scalar> Neg for Csr<T> {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.update(|_, _, value| -value);
        self
    }
}

/// Negation, and products with vectors, for each borrowed matrix.
macro_rules! impl_borrowed_operators {
    ($($matrix:ty),+) => {$(
        /// Panics where [`MatrixRef::to_csr`] returns an error.
        impl<T: Scalar> Neg for $matrix {
            type Output = Csr<T>;

            #[track_caller]
            fn neg(self) -> Csr<T> {
                -run_or_panic(|| MatrixRef::from(self).to_csr())
            }
        }

        impl_borrowed_operators!(@vectors $matrix, T, mul_vec);
        impl_borrowed_operators!(@vectors $matrix, Complex<T>, mul_complex_vec, Complex<T>: Scalar<Real = T>);
    )+};
    (@vectors $matrix:ty, $value:ty, $method:ident $(, $($bounds:tt)+)?) => {
        impl_borrowed_operators!(@vector [] $matrix, &[$value], $value, $method $(, $($bounds)+)?);
        impl_borrowed_operators!(@vector [] $matrix, &Vec<$value>, $value, $method $(, $($bounds)+)?);
        impl_borrowed_operators!(@vector [const N: usize] $matrix, &[$value; N], $value, $method $(, $($bounds)+)?);
    };
    (@vector [$($generics:tt)*] $matrix:ty, $vector:ty, $value:ty, $method:ident $(, $($bounds:tt)+)?) => {
        #[doc = concat!("Panics where [`Csr::", stringify!($method), "`] returns an error.")]
        impl<T: Scalar, $($generics)*> Mul<$vector> for $matrix $(where $($bounds)+)? {
            type Output = Vec<$value>;

            #[track_caller]
            fn mul(self, x: $vector) -> Vec<$value> {
                run_or_panic(|| self.$method(x))
            }
        }
    };
}

impl_borrowed_operators!(&Csr<T>, CsrView<'_, T>, MatrixRef<'_, T>);

macro_rules! impl_index {
    ($($matrix:ty),+) => {$(
        /// The value at a row and column, or zero if none is stored. Panics outside the matrix.
        impl<T: Value> Index<(usize, usize)> for $matrix {
            type Output = T;

            #[track_caller]
            fn index(&self, (row, col): (usize, usize)) -> &T {
                if row >= self.rows() || col >= self.cols() {
                    panic!("{}", Error::OutOfBounds { row, col, shape: self.shape() });
                }
                self.view().position(row, col).map_or(T::ZERO_REF, |index| &self.values()[index])
            }
        }
    )+};
}

impl_index!(Csr<T>, CsrView<'_, T>);
