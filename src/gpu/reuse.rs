//! Products and transpositions for new values on known patterns, with host matrices in and out.
//!
//! An update uploads the operands' values, submits one program and downloads the result's values.

use super::runtime::ProgramBuilder;
use super::{Gpu, GpuCsr, GpuProgram};
use crate::backend::{SpgemmPlan, TransposePlan, TripleProduct, TripleProductPlan};
use crate::error::Result;
use crate::host::Threads;
use crate::matrix::{Csr, MatrixRef, SparsityPattern};
use crate::scalar::Scalar;

/// A program with its `N` operands and its result on the device, and that result on the host.
#[derive(Debug)]
struct ResidentProgram<T, const N: usize> {
    operands: Vec<(SparsityPattern, GpuCsr<T>)>,
    program: GpuProgram,
    result: GpuCsr<T>,
    host_result: Csr<T>,
}

impl<T: Scalar, const N: usize> ResidentProgram<T, N> {
    fn new(
        gpu: &Gpu,
        operands: [MatrixRef<'_, T>; N],
        prepare: impl FnOnce([&GpuCsr<T>; N]) -> Result<(GpuCsr<T>, GpuProgram)>,
    ) -> Result<Self> {
        let upload = |&a: &MatrixRef<'_, T>| {
            let mut converted = None;
            let a = gpu.as_csr(a, &mut converted)?;
            Ok((SparsityPattern::from_view(a)?, gpu.upload_matrix(a)?))
        };
        let operands = operands.iter().map(upload).collect::<Result<Vec<_>>>()?;
        let (result, program) = prepare(std::array::from_fn(|index| &operands[index].1))?;
        Ok(Self { operands, program, host_result: result.download()?, result })
    }

    fn update(&mut self, operands: [(&'static str, MatrixRef<'_, T>); N]) -> Result<&Csr<T>> {
        for ((pattern, resident), (name, a)) in self.operands.iter_mut().zip(operands) {
            let mut converted = None;
            let a = resident.gpu.as_csr(a, &mut converted)?;
            pattern.check_matches(&Threads::default(), name, a)?;
            resident.set_values(a.values())?;
        }
        self.program.submit()?;
        self.result.read_values(self.host_result.values_mut())?;
        Ok(&self.host_result)
    }
}

/// A product prepared on a GPU, made by [`Backend::plan_spgemm`](crate::Backend::plan_spgemm). For
/// values that stay on the device, see [`GpuCsr::prepare_multiply`].
#[derive(Debug)]
pub struct GpuSpgemmPlan<T>(ResidentProgram<T, 2>);

impl<T: Scalar> GpuSpgemmPlan<T> {
    pub(super) fn new(gpu: &Gpu, factors: [MatrixRef<'_, T>; 2]) -> Result<Self> {
        ResidentProgram::new(gpu, factors, |[a, b]| a.prepare_multiply(b)).map(Self)
    }
}

impl<T: Scalar> SpgemmPlan<T> for GpuSpgemmPlan<T> {
    fn product(&self) -> &Csr<T> {
        &self.0.host_result
    }

    fn update<'a>(
        &mut self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<&Csr<T>> {
        self.0.update([("the left factor", a.into()), ("the right factor", b.into())])
    }
}

impl<T: Scalar> GpuCsr<T> {
    /// R·(A·P), and a program that computes its values again from those that the factors hold when
    /// it runs.
    ///
    /// # Errors
    /// As [`prepare_multiply`](Self::prepare_multiply).
    pub fn prepare_triple_product(r: &Self, a: &Self, p: &Self) -> Result<(Self, GpuProgram)> {
        let (inner_product, inner_program) = a.prepare_multiply(p)?;
        let (product, outer_program) = r.prepare_multiply(&inner_product)?;
        let mut builder = ProgramBuilder::new(&a.gpu);
        builder.append(&inner_program, None);
        builder.append(&outer_program, None);
        Ok((product, builder.finish()?))
    }
}

pub(super) fn plan_triple_product<T: Scalar>(
    gpu: &Gpu,
    factors: [MatrixRef<'_, T>; 3],
) -> Result<TripleProductPlan<T>> {
    ResidentProgram::new(gpu, factors, |[r, a, p]| GpuCsr::prepare_triple_product(r, a, p))
        .map(TripleProductPlan::new)
}

impl<T: Scalar> TripleProduct<T> for ResidentProgram<T, 3> {
    fn product(&self) -> &Csr<T> {
        &self.host_result
    }

    fn update(&mut self, [r, a, p]: [MatrixRef<'_, T>; 3]) -> Result<&Csr<T>> {
        self.update([("the left factor", r), ("the middle factor", a), ("the right factor", p)])
    }
}

/// A transposition prepared on a GPU, made by
/// [`Backend::plan_transpose`](crate::Backend::plan_transpose). For values that stay on the device,
/// see [`GpuCsr::prepare_transpose`].
#[derive(Debug)]
pub struct GpuTransposePlan<T>(ResidentProgram<T, 1>);

impl<T: Scalar> GpuTransposePlan<T> {
    pub(super) fn new(gpu: &Gpu, a: MatrixRef<'_, T>) -> Result<Self> {
        ResidentProgram::new(gpu, [a], |[a]| a.prepare_transpose()).map(Self)
    }
}

impl<T: Scalar> TransposePlan<T> for GpuTransposePlan<T> {
    fn transpose(&self) -> &Csr<T> {
        &self.0.host_result
    }

    fn update<'a>(&mut self, a: impl Into<MatrixRef<'a, T>>) -> Result<&Csr<T>> {
        self.0.update([("the matrix", a.into())])
    }
}
