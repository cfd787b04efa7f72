//! The Galerkin product Pᴴ·A·P: a plan that repeats it, an estimate of its size, and a repair of its
//! diagonal.

use super::GridTransfer;
use crate::backend::{Backend, TripleProductPlan};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{Csr, CsrView};
use crate::scalar::Scalar;
use crate::solve::precond::dense::is_numerically_zero;
use crate::solve::precond::diagonal::find_definite_sign;

/// The rows of the product whose entries are counted to estimate its size.
const SAMPLE_ROW_COUNT: usize = 8;

/// Recomputes a coarse matrix from new values of the fine one.
pub(super) struct GalerkinPlan<T> {
    transfer: GridTransfer<Csr<T>>,
    product_plan: TripleProductPlan<T>,
    /// The product, with its diagonal regularised.
    pub(super) coarse: Csr<T>,
}

impl<T: Scalar> GalerkinPlan<T> {
    pub(super) fn new(
        cpu: &Cpu,
        a: CsrView<'_, T>,
        inverse_diagonal: &[T],
        transfer: GridTransfer<Csr<T>>,
    ) -> Result<Self> {
        let GridTransfer { restriction, prolongation } = &transfer;
        let product_plan = cpu.plan_triple_product(restriction, a, prolongation)?;
        let mut coarse = cpu.upload_matrix(product_plan.product())?;
        regularize_diagonal(&mut coarse, restriction, inverse_diagonal);
        Ok(Self { transfer, product_plan, coarse })
    }

    pub(super) fn update(&mut self, a: CsrView<'_, T>, inverse_diagonal: &[T]) -> Result<()> {
        let GridTransfer { restriction, prolongation } = &self.transfer;
        let product = self.product_plan.update(restriction, a, prolongation)?;
        self.coarse.values_mut().copy_from_slice(product.values());
        regularize_diagonal(&mut self.coarse, restriction, inverse_diagonal);
        Ok(())
    }
}

/// Extrapolates the number of entries of Pᴴ·A·P from a few evenly spaced rows.
pub(super) fn estimate_product_nnz<T: Scalar>(
    a: CsrView<'_, T>,
    GridTransfer { restriction, prolongation }: &GridTransfer<Csr<T>>,
) -> Result<usize> {
    // The distinct columns of the given rows of a matrix.
    let merge_rows = |matrix: CsrView<'_, T>, rows: &[u32]| -> Result<Vec<u32>> {
        let mut is_marked = alloc::zeroed::<bool>(matrix.cols())?;
        let mut columns = alloc::with_capacity(matrix.cols())?;
        for &row in rows {
            let row_columns = matrix.row(row as usize).0.iter();
            columns.extend(
                row_columns.filter(|&&col| !std::mem::replace(&mut is_marked[col as usize], true)),
            );
        }
        Ok(columns)
    };
    let coarse_order = restriction.rows();
    let mut sampled_nnz = 0;
    for sample in 0..SAMPLE_ROW_COUNT {
        let row = (2 * sample + 1) * coarse_order / (2 * SAMPLE_ROW_COUNT);
        let fine_columns = merge_rows(a, restriction.row(row).0)?;
        sampled_nnz += merge_rows(prolongation.view(), &fine_columns)?.len();
    }
    Ok(sampled_nnz.saturating_mul(coarse_order) / SAMPLE_ROW_COUNT)
}

/// A component with no Dirichlet condition can coarsen to one node, whose diagonal entry in
/// `coarse` is then numerically zero. It is replaced with the magnitude of its terms.
pub(super) fn regularize_diagonal<T: Scalar>(
    coarse: &mut Csr<T>,
    restriction: &Csr<T>,
    fine_inverse_diagonal: &[T],
) {
    let sign = find_definite_sign(fine_inverse_diagonal);
    let compute_term = |(&col, weight): (&u32, &T)| {
        let inverse = fine_inverse_diagonal[col as usize].magnitude();
        if inverse == 0.0 { 0.0 } else { weight.magnitude().powi(2) / inverse }
    };
    coarse.update_rows(|row, columns, values| {
        let (fine_columns, weights) = restriction.row(row);
        let term_magnitude: f64 = fine_columns.iter().zip(weights).map(compute_term).sum();
        if let Ok(index) = columns.binary_search(&(row as u32))
            && is_numerically_zero(values[index], term_magnitude)
        {
            let magnitude = if term_magnitude == 0.0 { 1.0 } else { term_magnitude };
            values[index] = T::from_f64(sign * magnitude);
        }
    });
}
