//! The number types: [`Value`] for matrices, [`Element`] for the primitives, and [`Scalar`] for solvers.

mod norm;

use std::fmt::{self, Debug, Display};
use std::ops::{Add, BitAnd, BitOr, Mul, Neg};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{
    Simd, SimdBase, SimdElement, SimdFloat, f32x8, f64x8, i32x8, i64x8, u32x8, u64x8,
};
pub use norm::Norm;
pub(crate) use norm::sum_terms;
use num_complex::{Complex, Complex32, Complex64};
use num_traits::{Float, NumAssign};

/// Names a [`Value`] type at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// `bool`
    Bool,
    /// `u32`
    U32,
    /// `i32`
    I32,
    /// `u64`
    U64,
    /// `i64`
    I64,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// [`Complex32`]
    Complex32,
    /// [`Complex64`]
    Complex64,
}

impl ElementType {
    /// Whether values have an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::Complex32 | Self::Complex64)
    }
}

impl Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bool => "bool",
            Self::U32 => "u32",
            Self::I32 => "i32",
            Self::U64 => "u64",
            Self::I64 => "i64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Complex32 => "complex f32",
            Self::Complex64 => "complex f64",
        })
    }
}

/// A value that a matrix can store: `bool`, a 32- or 64-bit integer, or a [`Scalar`].
///
/// It has what a product needs: a sum and a product with their identities. For `bool` they are
/// "or" and "and". The trait is sealed.
pub trait Value:
    Copy + Send + Sync + Debug + Display + Default + PartialEq + Zeroable + Sealed
{
    /// This type's name.
    const TYPE: ElementType;
    /// The additive identity.
    const ZERO: Self;
    /// The multiplicative identity.
    const ONE: Self;
}

/// A [`Value`] that the primitives can scan, sum and move: any but `bool`.
///
/// Integer sums wrap on overflow, on every device.
pub trait Element: Value + Pod + Packed {}

/// A [`Value`] with what a solver needs: `f32`, `f64`, [`Complex32`] or [`Complex64`].
pub trait Scalar: Element + NumAssign + Neg<Output = Self> {
    /// The type of the real and imaginary parts.
    type Real: Scalar<Real = Self::Real> + Float;
    /// This type in single precision.
    type Single: Scalar<Single = Self::Single>;

    /// The value `re + i·im`, rounded to this type.
    ///
    /// Returns `None` if a finite part overflows, or if this type is real and `im` is not zero.
    fn from_parts(re: f64, im: f64) -> Option<Self>;

    /// A real value, rounded to this type. One that is too large becomes infinite.
    fn from_f64(value: f64) -> Self;

    /// `self / divisor`, with no intermediate overflow or underflow if they are complex.
    #[inline]
    fn divide_robustly(self, divisor: Self) -> Self {
        self / divisor
    }

    /// The real and imaginary parts, exactly.
    fn to_parts(self) -> (f64, f64);

    /// The complex conjugate.
    fn conjugate(self) -> Self;

    /// The absolute value.
    fn magnitude(self) -> f64 {
        let (re, im) = self.to_parts();
        if Self::TYPE.is_complex() { re.hypot(im) } else { re.abs() }
    }
}

/// The distance from 1 to the next number of this type.
pub(crate) fn epsilon<T: Scalar>() -> f64 {
    T::Real::epsilon().to_parts().0
}

/// Whether a sum of squares computed in `T` has neither overflowed nor lost terms to underflow.
pub(crate) fn is_accurate_square<T: Scalar>(square: f64) -> bool {
    square.is_finite() && square > T::Real::min_positive_value().to_parts().0.sqrt()
}

/// `factor · value`. A real factor scales each part alone, so an infinity does not become NaN.
#[inline(always)]
pub(crate) fn scaled<T: Scalar>(factor: T, mut value: T) -> T {
    let (re, im) = factor.to_parts();
    if !T::TYPE.is_complex() || im != 0.0 {
        return factor * value;
    }
    let parts: &mut [T::Real] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut value));
    parts.iter_mut().for_each(|part| *part *= T::Real::from_f64(re));
    value
}

/// What kernels need of a [`Value`]. Users cannot name it, which seals the public traits.
pub trait Sealed: Sized + 'static {
    /// The position of this type in the lists of `precompiled!`.
    const TYPE_INDEX: usize;
    /// A zero that can be borrowed.
    const ZERO_REF: &'static Self;
    /// Addition that wraps for integers.
    fn plus(self, other: Self) -> Self;
    /// Multiplication that wraps for integers.
    fn times(self, other: Self) -> Self;
}

/// How an [`Element`] is laid out in SIMD registers.
pub trait Packed {
    /// The machine number that makes up the value: one of them, or two if it is complex.
    type Part: Part;
}

/// A machine number that has a SIMD vector of eight lanes.
pub trait Part: Pod + SimdElement {
    /// Eight of these numbers.
    type Lanes<S: Simd>: SimdBase<S, Element = Self, Array = [Self; 8]>;

    /// `a * b + c`, fused where the hardware can.
    #[inline(always)]
    fn mul_add<S: Simd>(a: Self::Lanes<S>, b: Self::Lanes<S>, c: Self::Lanes<S>) -> Self::Lanes<S> {
        a * b + c
    }
}

macro_rules! impl_value {
    ($value:ty, $name:ident, $index:literal, $zero:expr, $one:expr, $plus:path, $times:path) => {
        impl Value for $value {
            const TYPE: ElementType = ElementType::$name;
            const ZERO: Self = $zero;
            const ONE: Self = $one;
        }

        impl Sealed for $value {
            const TYPE_INDEX: usize = $index;
            const ZERO_REF: &'static Self = &$zero;
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    };
}

macro_rules! impl_element {
    ($element:ty, $part:ty) => {
        impl Element for $element {}

        impl Packed for $element {
            type Part = $part;
        }
    };
}

macro_rules! impl_integer {
    ($integer:ty, $name:ident, $index:literal, $part:ty $(, $lanes:ident)?) => {
        impl_value!($integer, $name, $index, 0, 1, Self::wrapping_add, Self::wrapping_mul);
        impl_element!($integer, $part);

        $(impl Part for $integer {
            type Lanes<S: Simd> = $lanes<S>;
        })?
    };
}

impl_integer!(u32, U32, 4, u32, u32x8);
impl_integer!(i32, I32, 5, i32, i32x8);
impl_integer!(u64, U64, 6, u64, u64x8);
impl_integer!(i64, I64, 7, i64, i64x8);
#[cfg(target_pointer_width = "64")]
impl_integer!(usize, U64, 8, u64);
#[cfg(target_pointer_width = "32")]
impl_integer!(usize, U32, 8, u32);
impl_value!(bool, Bool, 9, false, true, BitOr::bitor, BitAnd::bitand);

macro_rules! impl_scalars {
    ($real:ty, $real_name:ident, $index:literal, $complex:ident, $complex_index:literal, $lanes:ident) => {
        impl_value!($real, $real_name, $index, 0.0, 1.0, Add::add, Mul::mul);
        impl_value!(
            $complex,
            $complex,
            $complex_index,
            Complex::new(0.0, 0.0),
            Complex::new(1.0, 0.0),
            Add::add,
            Mul::mul
        );
        impl_element!($real, $real);
        impl_element!($complex, $real);

        impl Part for $real {
            type Lanes<S: Simd> = $lanes<S>;
            #[inline(always)]
            fn mul_add<S: Simd>(a: $lanes<S>, b: $lanes<S>, c: $lanes<S>) -> $lanes<S> {
                a.mul_add(b, c)
            }
        }

        impl Scalar for $real {
            type Real = $real;
            type Single = f32;
            #[inline]
            fn from_f64(value: f64) -> Self {
                value as $real
            }
            #[inline]
            fn from_parts(re: f64, im: f64) -> Option<Self> {
                let rounded = re as $real;
                (im == 0.0 && rounded.is_finite() == re.is_finite()).then_some(rounded)
            }
            #[inline]
            fn to_parts(self) -> (f64, f64) {
                (self.into(), 0.0)
            }
            #[inline]
            fn conjugate(self) -> Self {
                self
            }
        }

        impl Scalar for $complex {
            type Real = $real;
            type Single = Complex32;
            #[inline]
            fn from_f64(value: f64) -> Self {
                Complex::new(value as $real, 0.0)
            }
            #[inline]
            fn divide_robustly(self, divisor: Self) -> Self {
                self.fdiv(divisor)
            }
            #[inline]
            fn from_parts(re: f64, im: f64) -> Option<Self> {
                Some(Complex::new(<$real>::from_parts(re, 0.0)?, <$real>::from_parts(im, 0.0)?))
            }
            #[inline]
            fn to_parts(self) -> (f64, f64) {
                (self.re.into(), self.im.into())
            }
            #[inline]
            fn conjugate(self) -> Self {
                self.conj()
            }
        }
    };
}

impl_scalars!(f32, F32, 0, Complex32, 2, f32x8);
impl_scalars!(f64, F64, 1, Complex64, 3, f64x8);
