//! The programs that refresh multigrid's levels from values on the device.

use super::panel::with_first_rows;
use super::primitives::segsum::describe_output;
use super::runtime::{Argument, ProgramBuilder, Shader, WORKGROUP_SIZE, arguments, kernels};
use super::{GpuCsr, GpuProgram, GpuVec};
use crate::error::Result;
use crate::scalar::Scalar;

impl<T: Scalar> GpuCsr<T> {
    /// A program that writes the ℓ¹ norm of each row to `norms`, and `sign` over that to `inverses`.
    pub(crate) fn prepare_row_norms(
        &self,
        sign: T,
        norms: &GpuVec<T>,
        inverses: &GpuVec<T>,
    ) -> Result<GpuProgram> {
        assert!(norms.len() == self.shape().0 && inverses.len() == norms.len());
        let mut setup = ProgramBuilder::new(&self.gpu);
        let mut builder = ProgramBuilder::new(&self.gpu);
        for (first_row, panel) in with_first_rows(&self.panels) {
            let terms = panel.to_arguments();
            let output = describe_output(norms, first_row);
            let sums = panel.add_row_sum_analysis(&mut setup)?;
            sums.add_sums(&mut builder, &kernels::SEGSUM_MAGNITUDES, false, &terms, &output)?;
        }
        setup.submit_now()?;
        builder.add_for_each(
            &Shader::new::<T>(&kernels::MULTIGRID_RECIPROCALS),
            norms.len(),
            &arguments![
                sign = Argument::from_value(sign),
                len = norms.len(),
                input = norms,
                output = inverses
            ],
        )?;
        builder.finish()
    }

    /// A program that replaces each diagonal entry of at most `tolerance` times its row's term size
    /// with `sign` times that size.
    pub(crate) fn prepare_regularization(
        &self,
        sign: T,
        tolerance: T,
        term_sizes: &GpuVec<T>,
    ) -> Result<GpuProgram> {
        assert_eq!(term_sizes.len(), self.shape().0);
        let mut builder = ProgramBuilder::new(&self.gpu);
        for (first_row, panel) in with_first_rows(&self.panels) {
            let arguments = arguments![
                ..panel.to_arguments(),
                sign = Argument::from_value(sign),
                tolerance = Argument::from_value(tolerance),
                first_row = first_row,
                term_sizes = term_sizes,
            ];
            builder.add_for_each(
                &Shader::new::<T>(&kernels::MULTIGRID_REGULARIZE),
                panel.row_count(),
                &arguments,
            )?;
        }
        builder.finish()
    }

    /// A program that writes the inverse of this small semidefinite matrix to `dense`, row by row.
    /// A pivot of at most `tolerance` times its diagonal entry is replaced with that entry.
    pub(crate) fn prepare_dense_inverse(
        &self,
        tolerance: T,
        dense: &GpuVec<T>,
    ) -> Result<GpuProgram> {
        let order = self.cols;
        assert!(order <= WORKGROUP_SIZE && self.shape().0 == order && dense.len() == order * order);
        let output =
            arguments![tolerance = Argument::from_value(tolerance), order = order, dense = dense];
        let mut builder = ProgramBuilder::new(&self.gpu);
        for (first_row, panel) in with_first_rows(&self.panels) {
            let arguments = arguments![..panel.to_arguments(), ..output, first_row = first_row];
            builder.add(
                &Shader::new::<T>(&kernels::MULTIGRID_DENSIFY),
                panel.row_count(),
                &arguments,
            )?;
        }
        builder.add(&Shader::new::<T>(&kernels::MULTIGRID_INVERT), 1, &output)?;
        builder.finish()
    }
}
