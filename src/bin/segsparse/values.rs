//! The enumerated and numeric values of options, and their parsers.

use std::num::NonZeroUsize;

use clap::ValueEnum;
use segsparse::solve::{Method, Preconditioner};
use segsparse::{Duplicates, Format, Strategy, Symmetry};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum DeviceArg {
    #[default]
    Auto,
    Cpu,
    Gpu,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Precision {
    F32,
    #[default]
    F64,
}

/// Calls a generic function with the real or complex scalar type of a [`Precision`].
macro_rules! dispatch_scalar {
    ($precision:expr, $is_complex:expr, $function:ident($($argument:expr),*)) => {{
        use $crate::values::Precision;
        match ($precision, $is_complex) {
            (Precision::F32, false) => $function::<f32>($($argument),*),
            (Precision::F64, false) => $function::<f64>($($argument),*),
            (Precision::F32, true) => $function::<segsparse::Complex32>($($argument),*),
            (Precision::F64, true) => $function::<segsparse::Complex64>($($argument),*),
        }
    }};
}
pub(crate) use dispatch_scalar;

/// Defines a clap enum that converts to a library enum. Its first variant is the default. For an
/// `Option`, the default is an extra variant `Auto`, which converts to `None`.
macro_rules! define_value_enum {
    ($name:ident for Option<$target:ident>: $($variant:ident),+) => {
        #[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
        pub enum $name {
            #[default]
            Auto,
            $($variant),+
        }

        impl $name {
            pub fn to_option(self) -> Option<$target> {
                match self {
                    Self::Auto => None,
                    $(Self::$variant => Some($target::$variant)),+
                }
            }
        }
    };
    ($name:ident for $target:ident: $default:ident, $($variant:ident),+) => {
        #[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
        pub enum $name {
            #[default]
            $default,
            $($variant),+
        }

        impl From<$name> for $target {
            fn from(value: $name) -> Self {
                match value {
                    $name::$default => Self::$default,
                    $($name::$variant => Self::$variant),+
                }
            }
        }
    };
}

define_value_enum!(FormatArg for Format: Auto, Csr, Csr5);
define_value_enum!(StrategyArg for Strategy: Auto, Merge);
define_value_enum!(DuplicatesArg for Duplicates: Sum, First, Last, Min, Max);
define_value_enum!(SymmetryArg for Symmetry: General, Symmetric, SkewSymmetric, Hermitian);
define_value_enum!(MethodArg for Option<Method>: Cg, Minres, Bicgstab, Gmres, Lsmr);
define_value_enum!(
    PreconditionerArg for Option<Preconditioner>:
    None, Jacobi, BlockJacobi, Chebyshev, Ilu0, Ic0, Ilut, Amg
);

pub fn parse_count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a positive integer")
}

pub fn parse_number(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| !number.is_nan()).ok_or("expected a number")
}

pub fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|tolerance| (0.0..1.0).contains(tolerance))
        .ok_or("expected a number of at least 0 and below 1")
}
