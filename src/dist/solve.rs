//! The automatic solve across ranks. All ranks select the same candidates from global properties of
//! the matrix, and each preconditions its diagonal block.

use std::time::Instant;

use super::DistCsr;
use crate::Norm;
use crate::backend::{Operator, VectorSpace};
use crate::cpu::Cpu;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::precompiled::precompiled;
use crate::scalar::{Scalar, epsilon};
use crate::solve::auto::{self, MatrixProperties};
use crate::solve::{Method, Solution, SolveOptions, WithAdjoint};

impl<T: Scalar> DistCsr<T> {
    /// As [`solve::solve`](crate::solve::solve), for the local parts of `b` and `x`. The products
    /// run on `device`. Each rank preconditions its [diagonal block](Self::own_block), on the CPU.
    /// Collective.
    ///
    /// # Errors
    /// As `solve::solve`; if `options` differs between ranks; or if it has a block size to which
    /// the rows are not [aligned](Self::aligned_to_blocks).
    pub fn solve(
        &self,
        device: &impl VectorSpace,
        b: &[T],
        x: &mut [T],
        options: &SolveOptions<T>,
    ) -> Result<Solution> {
        device
            .install(|| precompiled!(solve_system::<T>(self, &Device::from(device), b, x, options)))
    }
}

fn solve_system<T: Scalar>(
    a: &DistCsr<T>,
    device: &Device,
    b: &[T],
    x: &mut [T],
    options: &SolveOptions<T>,
) -> Result<Solution> {
    a.ranks.check_equal_on_all_ranks("options", &options.compute_fingerprint())?;
    a.ranks.agree(check_arguments(a, b, x, options))?;
    let (row_count, column_count) = a.shape();
    if row_count >= column_count || !options.allows_scaling() {
        return run_candidates(a, device, b, x, options);
    }
    let mut scaled_a = a.clone();
    let scaled_b = a.ranks.agree(auto::equilibrate_rows(&mut scaled_a.local, b))?;
    let scaled_solution = run_candidates(&{ scaled_a }, device, &scaled_b, x, options)?;
    Ok(scaled_solution.followed_by(run_candidates(a, device, b, x, options)?))
}

fn check_arguments<T: Scalar>(
    a: &DistCsr<T>,
    b: &[T],
    x: &[T],
    options: &SolveOptions<T>,
) -> Result<()> {
    let first_col = a.col_partition.range(a.ranks.rank()).start;
    auto::check_vectors(a.own_shape(), (a.first_row(), first_col), b, x, options)?;
    auto::check_finite_entries(a.local_entries())?;
    let block_size = options.block_size;
    (a.row_partition.align_to_blocks(block_size) == a.row_partition).ok_or_else(|| {
        Error::InvalidArgument(format!(
            "the row partition is not a multiple of block_size = {block_size}: call \
             DistCsr::aligned_to_blocks({block_size})"
        ))
    })
}

fn run_candidates<T: Scalar>(
    a: &DistCsr<T>,
    device: &Device,
    b: &[T],
    x: &mut [T],
    options: &SolveOptions<T>,
) -> Result<Solution> {
    let start = Instant::now();
    let ranks = &a.ranks;
    let cpu = Cpu::new();
    let candidates = ranks.agree(auto::list_candidates(compute_properties(a)?, options, true))?;
    let plan = a.plan(device)?;
    let diagonal_block = ranks.agree(a.own_block())?;
    let b = ranks.agree(alloc::copy_slice(b))?;
    let mut column_scaling = None;
    let matrix: &dyn Operator<T, Vector = _> = if candidates[0].method == Method::Lsmr {
        let adjoint = a.adjoint()?;
        let column_norms = adjoint.local.row_norms(Norm::L2);
        let is_wide = a.shape().0 < a.shape().1;
        let uniform_norm = is_wide.then(|| compute_global_max(a, &column_norms)).transpose()?;
        column_scaling = Some((column_norms, uniform_norm));
        &WithAdjoint(plan, adjoint.plan(device)?)
    } else {
        &plan
    };
    let planning_seconds = start.elapsed().as_secs_f64();
    let mut solution =
        auto::try_candidates(&candidates, x, options, &mut |attempt, x, solve_seconds| {
            let preconditioner = match &column_scaling {
                Some((norms, uniform_norm)) => {
                    attempt.build_column_scaling(&cpu, norms, *uniform_norm)
                }
                None => attempt.build_preconditioner(&cpu, diagonal_block.view()),
            };
            let preconditioner =
                ranks.agree(preconditioner.map_err(|error| offset_row(a, error)))?;
            let start = Instant::now();
            let mut solver = attempt.build_solver(ranks);
            let report =
                solver.solve_optionally_preconditioned(matrix, preconditioner.as_operator(), &b, x);
            *solve_seconds += start.elapsed().as_secs_f64();
            report
        })?;
    solution.setup_seconds += planning_seconds;
    Ok(solution)
}

/// Converts the row that `error` names in the diagonal block to a global row.
fn offset_row<T: Scalar>(a: &DistCsr<T>, mut error: Error) -> Error {
    if let Error::ZeroPivot { row, .. } | Error::NonFinite { row, .. } = &mut error {
        *row += a.first_row() as usize;
    }
    error
}

/// Collective.
fn compute_global_max<T>(a: &DistCsr<T>, local_values: &[f64]) -> Result<f64> {
    Ok(Norm::Max.compute(&a.ranks.all_gather(&[Norm::Max.compute(local_values)])?))
}

/// Collective.
fn compute_properties<T: Scalar>(a: &DistCsr<T>) -> Result<MatrixProperties> {
    if a.row_partition != a.col_partition {
        return Ok(MatrixProperties::default());
    }
    let DistCsr { ranks, local, .. } = a;
    let is_locally_hermitian = probe_hermitian(a)?;
    let first_col = a.column_map.owned_range().start;
    let compute_local_properties = || {
        let get_diagonal_entry = |row| local.get(row, first_col + row).unwrap_or(T::ZERO);
        let diagonal = alloc::collect_exact((0..local.rows()).map(get_diagonal_entry))?;
        MatrixProperties::from_rows(&Cpu::new(), local.view(), &diagonal, is_locally_hermitian)
    };
    let local_properties = ranks.agree(compute_local_properties())?;
    let is_true_on_all_ranks = |flag: bool| ranks.is_true_on_any_rank(!flag).map(|any| !any);
    Ok(MatrixProperties {
        is_square: true,
        is_hermitian: is_true_on_all_ranks(is_locally_hermitian)?,
        has_positive_diagonal: is_true_on_all_ranks(local_properties.has_positive_diagonal)?,
        has_negative_diagonal: is_true_on_all_ranks(local_properties.has_negative_diagonal)?,
        max_off_diagonal_ratio: compute_global_max(a, &[local_properties.max_off_diagonal_ratio])?,
    })
}

/// Whether A·v equals Aᴴ·v in the local rows, for a random real v. That fails on some rank with
/// probability one unless A is Hermitian. Collective.
fn probe_hermitian<T: Scalar>(a: &DistCsr<T>) -> Result<bool> {
    let mut rng = fastrand::Rng::with_seed(a.ranks.rank() as u64);
    let v = alloc::collect_exact((0..a.local.rows()).map(|_| T::from_f64(rng.f64() - 0.5)));
    let v = a.ranks.agree(v)?;
    let products = a.mul_vec(&v)?.into_iter().zip(a.transposed_mul_vec(&v)?);
    let mut rows = products.zip(a.local.row_norms(Norm::L1));
    Ok(!rows.any(|((product, transposed_product), row_norm)| {
        (product - transposed_product.conjugate()).magnitude() > 100.0 * epsilon::<T>() * row_norm
    }))
}
