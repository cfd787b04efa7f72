//! The vectors, matrices and plans of a [`Device`]: each holds the CPU's type or the GPU's.

use std::borrow::Cow;

#[cfg(doc)]
use super::Device;
use crate::backend::{Operator, Plan, SpgemmPlan, TransposePlan};
use crate::cpu::{CpuPlan, CpuSpgemmPlan, CpuTransposePlan};
use crate::error::{Error, Result};
#[cfg(feature = "gpu")]
use crate::gpu::{GpuCsr, GpuPlan, GpuSpgemmPlan, GpuTransposePlan, GpuVec};
use crate::matrix::{Csr, MatrixRef};
use crate::scalar::Scalar;

macro_rules! define_resident {
    ($(#[$documentation:meta])* $name:ident<T $(: $bound:ident)?>, $cpu:ident, $gpu:ident) => {
        $(#[$documentation])*
        #[derive(Debug)]
        #[non_exhaustive]
        pub enum $name<T $(: $bound)?> {
            /// In host memory.
            Cpu($cpu<T>),
            /// In a GPU's memory.
            #[cfg(feature = "gpu")]
            Gpu($gpu<T>),
        }

        impl<T $(: $bound)?> From<$cpu<T>> for $name<T> {
            fn from(resident: $cpu<T>) -> Self {
                Self::Cpu(resident)
            }
        }

        #[cfg(feature = "gpu")]
        impl<T $(: $bound)?> From<$gpu<T>> for $name<T> {
            fn from(resident: $gpu<T>) -> Self {
                Self::Gpu(resident)
            }
        }

        impl<T $(: $bound)?> Downcast<$cpu<T>> for $name<T> {
            define_resident!(@downcast Cpu, $cpu<T>);
        }

        #[cfg(feature = "gpu")]
        impl<T $(: $bound)?> Downcast<$gpu<T>> for $name<T> {
            define_resident!(@downcast Gpu, $gpu<T>);
        }
    };
    (@downcast $variant:ident, $inner:ty) => {
        #[inline]
        fn downcast(&self) -> Result<&$inner> {
            match self {
                Self::$variant(inner) => Ok(inner),
                #[cfg(feature = "gpu")]
                _ => Err(create_device_mismatch()),
            }
        }

        #[inline]
        fn downcast_mut(&mut self) -> Result<&mut $inner> {
            match self {
                Self::$variant(inner) => Ok(inner),
                #[cfg(feature = "gpu")]
                _ => Err(create_device_mismatch()),
            }
        }
    };
}

/// Access to the variant that a call on the CPU or on the GPU needs.
pub(super) trait Downcast<Inner> {
    fn downcast(&self) -> Result<&Inner>;
    fn downcast_mut(&mut self) -> Result<&mut Inner>;
}

#[cfg_attr(not(feature = "gpu"), expect(dead_code))]
pub(super) fn create_device_mismatch() -> Error {
    Error::InvalidArgument(
        "one argument is on the CPU and another on a GPU: make all with the same Device".into(),
    )
}

define_resident! {
    /// A dense vector on a [`Device`].
    DeviceVec<T>, Vec, GpuVec
}
define_resident! {
    /// A CSR matrix on a [`Device`].
    DeviceCsr<T>, Csr, GpuCsr
}
define_resident! {
    /// A matrix prepared for repeated SpMV on a [`Device`].
    DevicePlan<T>, CpuPlan, GpuPlan
}
define_resident! {
    /// A product whose pattern is known on a [`Device`].
    DeviceSpgemmPlan<T: Scalar>, CpuSpgemmPlan, GpuSpgemmPlan
}
define_resident! {
    /// A transposition whose pattern is known on a [`Device`].
    DeviceTransposePlan<T: Scalar>, CpuTransposePlan, GpuTransposePlan
}

impl<T: Scalar> Operator<T> for DevicePlan<T> {
    type Vector = DeviceVec<T>;

    fn shape(&self) -> (usize, usize) {
        dispatch!(Self, self, |plan| plan.shape())
    }

    fn apply(&self, alpha: T, x: &DeviceVec<T>, beta: T, y: &mut DeviceVec<T>) -> Result<()> {
        dispatch!(Self, self, |plan| plan.apply(alpha, x.downcast()?, beta, y.downcast_mut()?))
    }

    fn to_matrix(&self) -> Result<Option<Cow<'_, Csr<T>>>> {
        dispatch!(Self, self, |plan| plan.to_matrix())
    }

    fn is_recordable(&self) -> bool {
        dispatch!(Self, self, |plan| plan.is_recordable())
    }
}

impl<T: Scalar> Plan<T> for DevicePlan<T> {
    fn set_values(&mut self, values: &[T]) -> Result<()> {
        dispatch!(Self, self, |plan| plan.set_values(values))
    }
}

impl<T: Scalar> SpgemmPlan<T> for DeviceSpgemmPlan<T> {
    fn product(&self) -> &Csr<T> {
        dispatch!(Self, self, |plan| plan.product())
    }

    fn update<'a>(
        &mut self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<&Csr<T>> {
        dispatch!(Self, self, |plan| plan.update(a, b))
    }
}

impl<T: Scalar> TransposePlan<T> for DeviceTransposePlan<T> {
    fn transpose(&self) -> &Csr<T> {
        dispatch!(Self, self, |plan| plan.transpose())
    }

    fn update<'a>(&mut self, a: impl Into<MatrixRef<'a, T>>) -> Result<&Csr<T>> {
        dispatch!(Self, self, |plan| plan.update(a))
    }
}
