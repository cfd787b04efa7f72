//! SpGEMM, in batches of rows that fit the budget and a storage binding.
//!
//! A batch takes three submissions, with a read-back of a few counters after the first two:
//!
//! 1. Row analysis assigns each row of C to a bin, by its products and its range of columns.
//! 2. The symbolic phase counts the entries of each row, and a scan gives the offsets.
//! 3. The numeric phase writes the columns and values directly into C.
//!
//! A batch that turns out too large is split by rows and starts again.

mod batch;
pub(super) mod bins;
pub(super) mod global;
pub(super) mod prune;
pub(super) mod workspace;

use batch::{Attempt, Batch, Product};

use super::panel::{Panel, split_range, with_first_rows};
use super::runtime::ProgramBuilder;
use super::{GpuCsr, GpuProgram};
use crate::backend::SpgemmOptions;
use crate::error::{Error, Result};
use crate::matrix::check_growth;
use crate::scalar::Scalar;

impl<T: Scalar> GpuCsr<T> {
    /// The product with `other`, which stays on the device. See
    /// [`Kernels::spgemm_with`](crate::Kernels::spgemm_with). A mask is uploaded by each call.
    ///
    /// # Errors
    /// If the shapes do not agree, or one row's products do not fit the budget.
    pub fn multiply(&self, other: &Self, options: &SpgemmOptions) -> Result<Self> {
        let product = self.collect_batches(other, options, |_| ())?;
        // A right factor of several panels can only be multiplied through global memory.
        Ok(Self { panels: Panel::try_concatenate(&self.gpu, product.panels)?, ..product })
    }

    /// The product with `other`, and a program that computes its values again from those that the
    /// factors hold when it runs. The program is the numeric phase, with its scratch.
    ///
    /// # Errors
    /// As [`multiply`](Self::multiply), and if the device cannot hold the program.
    pub fn prepare_multiply(&self, other: &Self) -> Result<(Self, GpuProgram)> {
        let mut builder = ProgramBuilder::new(&self.gpu);
        let product = self.collect_batches(other, &SpgemmOptions::new(), |program| {
            builder.append(program, None);
        })?;
        Ok((product, builder.finish()?))
    }

    fn collect_batches(
        &self,
        other: &Self,
        options: &SpgemmOptions,
        mut inspect_values_program: impl FnMut(&GpuProgram),
    ) -> Result<Self> {
        let shape = options.product_shape(self.shape(), other.shape())?;
        let mut panels = Vec::new();
        let mut nnz = 0;
        self.for_each_batch(other, options, false, |panel, values_program| {
            inspect_values_program(values_program);
            let previous_nnz = nnz;
            nnz += panel.nnz() as u64;
            panels.push(panel);
            check_growth::<T>(shape, previous_nnz, nnz)
        })?;
        Ok(Self { gpu: self.gpu.clone(), cols: shape.1, panels })
    }

    /// Passes the product's rows to `consume` a batch at a time, with the program that computed
    /// their values. With `is_streamed`, a batch's result counts as scratch.
    pub(super) fn for_each_batch(
        &self,
        b: &Self,
        options: &SpgemmOptions,
        is_streamed: bool,
        mut consume: impl FnMut(Panel<T>, &GpuProgram) -> Result<()>,
    ) -> Result<()> {
        let shape = options.product_shape(self.shape(), b.shape())?;
        if u32::try_from(b.nnz()).is_err() {
            // A row's products, which are at most the entries of B, are counted in 32 bits.
            let [required, limit] = [b.nnz() as u64, u32::MAX.into()].map(|nnz| 4 * nnz);
            return Err(Error::GpuLimit {
                allocation: "indexing the right factor".into(),
                required,
                limit,
            });
        }
        let product = Product { b, options, shape, is_streamed };
        let max_rows = workspace::get_max_rows(&self.gpu, options.budget());
        for (panel_first_row, a) in with_first_rows(&self.panels) {
            let part_count = a.row_count().div_ceil(max_rows);
            let mut pending: Vec<_> = split_range(0..a.row_count(), part_count).rev().collect();
            while let Some(rows) = pending.pop() {
                let first_row = panel_first_row + rows.start;
                options.progress_callback.report(first_row, shape.0)?;
                match (Batch { product: &product, a, rows: rows.clone(), first_row }).multiply()? {
                    Attempt::Done(panel, values_program) => consume(panel, &values_program)?,
                    Attempt::Split(part_count) => {
                        pending.extend(split_range(rows, part_count).rev())
                    }
                }
            }
        }
        Ok(())
    }
}
