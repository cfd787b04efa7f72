//! Multigrid on a matrix whose values are resident on a GPU, refreshed there with no read-back.
//!
//! The host computes the prolongators once. The smoother divides by the ℓ¹ norms of the rows, which
//! bounds the spectrum for any values, so a refresh needs no eigenvalue estimate.

use super::hierarchy::{HostLevel, build_hierarchy};
use super::{Amg, AmgOptions, GridTransfer, Level, compute_workspace_lengths};
use crate::backend::{Backend, VectorSpace};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::gpu::{Gpu, GpuCsr, GpuProgram};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;
use crate::solve::precond::dense::compute_pivot_tolerance;
use crate::solve::precond::diagonal::find_definite_sign;
use crate::solve::precond::workspace::WorkspacePool;

impl<T: Scalar> Amg<Gpu, T> {
    /// Sets up on the current values of `a`, and returns a program that refreshes all levels from
    /// the values that `a` holds when it runs.
    ///
    /// [`matrix`](Self::matrix) shares the values of `a`, so a solve always uses the current
    /// system. Run the program after the values change, to keep the iteration count low.
    ///
    /// # Errors
    /// As [`with_options`](Self::with_options).
    pub fn prepare(a: &GpuCsr<T>, options: &AmgOptions<T>) -> Result<(Self, GpuProgram)> {
        precompiled!(prepare_resident_amg::<T>(a, options))
    }
}

fn prepare_resident_amg<T: Scalar>(
    a: &GpuCsr<T>,
    options: &AmgOptions<T>,
) -> Result<(Amg<Gpu, T>, GpuProgram)> {
    let gpu = &a.gpu;
    let cpu = gpu.install(Cpu::new);
    let pivot_tolerance = T::from_f64(compute_pivot_tolerance::<T>());
    let mut levels = Vec::new();
    let mut programs = Vec::new();
    let mut coarse: Option<GpuCsr<T>> = None;
    let mut prepare_level = |host_level: &HostLevel<'_, T>| {
        let matrix = coarse.as_ref().unwrap_or(a);
        let sign = T::from_f64(find_definite_sign(host_level.scaling));
        let row_norms = gpu.zeros(matrix.shape().0)?;
        let scaling = gpu.zeros(matrix.shape().0)?;
        programs.push(matrix.prepare_row_norms(sign, &row_norms, &scaling)?);
        levels.push(Level::new(gpu, host_level, matrix.plan()?, scaling)?);
        let Some(GridTransfer { restriction, prolongation }) = host_level.transfer else {
            return Ok(());
        };

        let r = gpu.upload_matrix(restriction)?;
        let p = gpu.upload_matrix(prolongation)?;
        let (product, refill_product) = GpuCsr::prepare_triple_product(&r, matrix, &p)?;
        let squared_weights = gpu.plan(&restriction.map(|value| value * value.conjugate())?)?;
        let mut term_magnitudes = gpu.zeros(restriction.rows())?;
        programs.extend([
            refill_product,
            squared_weights.prepare(T::ONE, &row_norms, T::ZERO, &mut term_magnitudes)?,
            product.prepare_regularization(sign, pivot_tolerance, &term_magnitudes)?,
        ]);
        coarse = Some(product);
        Ok(())
    };
    let options = options.clone().refreshable(false);
    let host = build_hierarchy(&cpu, (&a.download()?).into(), &options, &mut prepare_level)?;

    let mut coarse_inverse = None;
    if let Some((matrix, host_inverse)) = coarse.zip(host.coarse_inverse) {
        let inverse = gpu.upload_matrix(&host_inverse)?;
        let values = inverse.values().next().expect("a matrix has a panel");
        programs.push(matrix.prepare_dense_inverse(pivot_tolerance, values)?);
        coarse_inverse = Some(inverse.plan()?);
    }
    let refresh = gpu.capture(|| programs.iter().try_for_each(GpuProgram::submit))?;
    refresh.submit()?;
    let amg = Amg {
        device: gpu.clone(),
        workspaces: WorkspacePool::new(compute_workspace_lengths(&host.level_sizes, levels.len())),
        levels,
        coarse_inverse,
        level_sizes: host.level_sizes,
        refresh_plan: None,
    };
    Ok((amg, refresh))
}
