//! faer: its sparse matrices both ways, and our plans as its matrix-free operator.

use faer::dyn_stack::{MemStack, StackReq};
use faer::matrix_free::LinOp;
use faer::sparse::{
    SparseColMat, SparseColMatRef, SparseRowMat, SparseRowMatRef, SymbolicSparseRowMat,
};
use faer::traits::ComplexField;
use faer::{Index, MatMut, MatRef, Par};

use crate::backend::Operator;
use crate::cpu::CpuPlan;
use crate::error::{Error, Result};
use crate::matrix::{Csr, check_size};
use crate::scalar::{Scalar, Value};

/// Copies the matrix.
impl<T: Scalar> From<&Csr<T>> for SparseRowMat<usize, T> {
    fn from(a: &Csr<T>) -> Self {
        let indices = a.indices().iter().map(|&col| col as usize).collect();
        Self::new(
            SymbolicSparseRowMat::new_checked(
                a.rows(),
                a.cols(),
                a.offsets().into(),
                None,
                indices,
            ),
            a.values().into(),
        )
    }
}

/// Copies the matrix by columns, as faer's factorisations take it. Fails past the memory limit.
impl<T: Scalar> TryFrom<&Csr<T>> for SparseColMat<usize, T> {
    type Error = Error;

    fn try_from(a: &Csr<T>) -> Result<Self> {
        Ok(SparseRowMat::from(&a.transpose()?).into_transpose())
    }
}

/// Copies the matrix, sorting its rows and summing duplicates. Fails if it is too large.
impl<I: Index, T: Scalar> TryFrom<SparseRowMatRef<'_, I, T>> for Csr<T> {
    type Error = Error;

    fn try_from(a: SparseRowMatRef<'_, I, T>) -> Result<Self> {
        check_size::<T>((a.nrows(), a.ncols()), a.compute_nnz() as u64)?;
        let mut offsets = vec![0];
        let mut indices = Vec::new();
        let mut values = Vec::new();
        for row in 0..a.nrows() {
            indices.extend(a.col_idx_of_row(row).map(|col| col as u32));
            values.extend_from_slice(a.val_of_row(row));
            offsets.push(indices.len());
        }
        Self::from_unsorted(a.nrows(), a.ncols(), offsets, indices, values)
    }
}

/// Copies the matrix, summing duplicates. Fails if it is too large.
impl<I: Index, T: Scalar> TryFrom<SparseColMatRef<'_, I, T>> for Csr<T> {
    type Error = Error;

    fn try_from(a: SparseColMatRef<'_, I, T>) -> Result<Self> {
        Self::try_from(a.transpose())?.transpose()
    }
}

/// The plan runs on its own threads, whatever `Par` says. Like faer's own operators, it panics if
/// the shapes do not match. It also panics if the plan's `Cpu` is cancelled.
impl<T: Scalar + ComplexField> LinOp<T> for CpuPlan<T> {
    fn apply_scratch(&self, _: usize, _: Par) -> StackReq {
        StackReq::EMPTY
    }

    fn nrows(&self) -> usize {
        self.shape().0
    }

    fn ncols(&self) -> usize {
        self.shape().1
    }

    fn apply(&self, out: MatMut<'_, T>, rhs: MatRef<'_, T>, _: Par, _: &mut MemStack) {
        apply_by_columns(self, out, rhs, false);
    }

    fn conj_apply(&self, out: MatMut<'_, T>, rhs: MatRef<'_, T>, _: Par, _: &mut MemStack) {
        apply_by_columns(self, out, rhs, <T as Value>::TYPE.is_complex());
    }
}

/// The conjugate of A times x is the conjugate of A times the conjugate of x.
fn apply_by_columns<T: Scalar>(
    plan: &CpuPlan<T>,
    mut out: MatMut<'_, T>,
    rhs: MatRef<'_, T>,
    conjugates: bool,
) {
    assert_eq!(out.ncols(), rhs.ncols());
    let apply = |x: &[T], y: &mut [T]| {
        plan.apply_slices(T::ONE, x, T::ZERO, y).unwrap_or_else(|error| panic!("{error}"))
    };
    let convert = |value: &T| if conjugates { value.conjugate() } else { *value };
    for col in 0..rhs.ncols() {
        match (rhs.col(col).try_as_col_major(), out.as_mut().col_mut(col).try_as_col_major_mut()) {
            (Some(x), Some(y)) if !conjugates => apply(x.as_slice(), y.as_slice_mut()),
            _ => {
                let mut y = vec![T::ZERO; out.nrows()];
                apply(&rhs.col(col).iter().map(convert).collect::<Vec<_>>(), &mut y);
                out.as_mut()
                    .col_mut(col)
                    .iter_mut()
                    .zip(&y)
                    .for_each(|(out, value)| *out = convert(value));
            }
        }
    }
}
