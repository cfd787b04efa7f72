//! SpMV, `y = αAx + βy`, in O(rows + entries): on CSR, on CSR5, and on a plan's sliced ELLPACK.

mod csr;
mod csr5;
mod sliced_ell;
mod transposed;

use std::borrow::Cow;
use std::fmt::{self, Debug};

use sliced_ell::SlicedEll;

use crate::backend::{Format, Operator, Plan, check_spmv};
use crate::cpu::Cpu;
use crate::cpu::primitives::segsum::{Epilogue, Update};
use crate::cpu::tuning::MAX_SCALAR_SPMV_NNZ;
use crate::error::{Result, check_length};
use crate::host::alloc;
use crate::matrix::{Csr, Csr5, CsrView, MatrixRef, SparsityPattern, check_size};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

pub(super) fn spmv<T: Scalar>(
    cpu: &Cpu,
    a: MatrixRef<'_, T>,
    x: &[T],
    update: Update<T>,
    y: &mut [T],
) -> Result<()> {
    match a {
        MatrixRef::Csr(a) => csr::spmv(cpu, a, x, update, y),
        MatrixRef::Csr5(a) => csr5::spmv(cpu, a, x, update, y),
        MatrixRef::Adjoint(a) if const { T::TYPE.is_complex() } => {
            transposed::spmv(cpu, a, T::conjugate, x, update, y)
        }
        MatrixRef::Transposed(a) | MatrixRef::Adjoint(a) => {
            transposed::spmv(cpu, a, std::convert::identity, x, update, y)
        }
    }
}

/// A matrix prepared for repeated SpMV on the CPU, made by [`Backend::plan`](crate::Backend::plan).
#[derive(Clone)]
pub struct CpuPlan<T> {
    cpu: Cpu,
    shape: (usize, usize),
    nnz: usize,
    layout: Layout<T>,
}

#[derive(Clone)]
enum Layout<T> {
    Csr(Csr<T>),
    Csr5(Csr5<T>),
    SlicedEll(SlicedEll<T>),
}

impl<T: Scalar> CpuPlan<T> {
    pub(super) fn new(cpu: &Cpu, a: CsrView<'_, T>, format: Format) -> Result<Self> {
        check_size::<T>(a.shape(), a.nnz() as u64)?;
        let layout = match format {
            Format::Auto if a.nnz() > MAX_SCALAR_SPMV_NNZ => {
                Layout::SlicedEll(SlicedEll::new(cpu, a)?)
            }
            Format::Auto | Format::Csr => Layout::Csr(copy_values(a)?),
            Format::Csr5 => Layout::Csr5(Csr5::from_csr_on(&cpu.threads, a)?),
        };
        Ok(Self { cpu: cpu.clone(), shape: a.shape(), nnz: a.nnz(), layout })
    }

    /// [`Operator::apply`] on any slices.
    ///
    /// # Errors
    /// If `x` or `y` has the wrong length.
    #[inline]
    pub fn apply_slices(&self, alpha: T, x: &[T], beta: T, y: &mut [T]) -> Result<()> {
        check_spmv(self.shape, x.len(), y.len())?;
        precompiled!(CpuPlan::<T>::multiply(self, x, Update::new(alpha, beta), y))
    }

    /// The planned matrix with its current values, decoded in O(rows + entries).
    ///
    /// # Errors
    /// If the copy would pass the memory limit.
    pub fn to_csr(&self) -> Result<Csr<T>> {
        precompiled!(CpuPlan::<T>::decode(self))
    }

    /// Passes the sums of A·x to `epilogue` while they are in cache, and returns `true`. If the
    /// layout has no such path, the sums overwrite `y`.
    pub(super) fn apply_with_epilogue(
        &self,
        x: &[T],
        epilogue: Epilogue<'_, T>,
        y: &mut [T],
    ) -> Result<bool> {
        check_spmv(self.shape, x.len(), y.len())?;
        match &self.layout {
            Layout::SlicedEll(a) => a.spmv_with_epilogue(&self.cpu, x, epilogue, y).map(|()| true),
            _ => self.multiply(x, Update::OVERWRITE, y).map(|()| false),
        }
    }

    fn multiply(&self, x: &[T], update: Update<T>, y: &mut [T]) -> Result<()> {
        match &self.layout {
            Layout::Csr(a) => csr::spmv(&self.cpu, a.view(), x, update, y),
            Layout::Csr5(a) => csr5::spmv(&self.cpu, a, x, update, y),
            Layout::SlicedEll(a) => a.spmv(&self.cpu, x, update, y),
        }
    }

    fn decode(&self) -> Result<Csr<T>> {
        check_size::<T>(self.shape, self.nnz as u64)?;
        match &self.layout {
            Layout::Csr(a) => copy_values(a.view()),
            Layout::Csr5(a) => a.to_csr_on(&self.cpu.threads),
            Layout::SlicedEll(a) => a.to_csr(&self.cpu),
        }
    }

    fn encode(&mut self, values: &[T]) -> Result<()> {
        match &mut self.layout {
            Layout::Csr(a) => a.values_mut().copy_from_slice(values),
            Layout::Csr5(a) => a.set_values(&self.cpu.threads, values),
            Layout::SlicedEll(a) => a.set_values(&self.cpu, values)?,
        }
        Ok(())
    }
}

/// A matrix with the pattern of `a`, shared if possible, and a copy of its values.
fn copy_values<T: Scalar>(a: CsrView<'_, T>) -> Result<Csr<T>> {
    Csr::from_pattern(SparsityPattern::from_view(a)?, alloc::copy_slice(a.values())?)
}

impl<T: Scalar> Operator<T> for CpuPlan<T> {
    type Vector = Vec<T>;

    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    #[inline]
    fn apply(&self, alpha: T, x: &Vec<T>, beta: T, y: &mut Vec<T>) -> Result<()> {
        self.apply_slices(alpha, x, beta, y)
    }

    fn to_matrix(&self) -> Result<Option<Cow<'_, Csr<T>>>> {
        match &self.layout {
            Layout::Csr(a) => Ok(Some(Cow::Borrowed(a))),
            _ => Ok(Some(Cow::Owned(self.to_csr()?))),
        }
    }
}

impl<T: Scalar> Plan<T> for CpuPlan<T> {
    fn set_values(&mut self, values: &[T]) -> Result<()> {
        check_length("the array of values", values.len(), self.nnz)?;
        precompiled!(CpuPlan::<T>::encode(self, values))
    }
}

impl<T> Debug for CpuPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CpuPlan")
            .field("shape", &self.shape)
            .field("nnz", &self.nnz)
            .finish_non_exhaustive()
    }
}
