//! The set-up on the host: the loop that builds the levels, and the loop that refreshes them.
//!
//! Both hand each level to a consumer as soon as it is complete. So they are compiled once for all
//! devices, and the host never holds all levels.

use super::galerkin::{GalerkinPlan, estimate_product_nnz, regularize_diagonal};
use super::prolongator::smooth_prolongator;
use super::strength::{StrengthCriterion, compute_block_norms};
use super::tentative::{NearNullSpace, build_tentative_prolongator};
use super::{AmgOptions, GridTransfer, aggregate};
use crate::backend::{Backend, Kernels};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::matrix::{Csr, CsrView, MatrixRef, SparsityPattern};
use crate::scalar::Scalar;
use crate::solve::precond::smoother::ChebyshevParameters;
use crate::solve::precond::{check_setup, dense};
use crate::solve::rows::try_map_rows;

const OPERATION: &str = "multigrid";
/// A matrix of at most this order is inverted.
const MAX_COARSE_ORDER: usize = 150;
/// Coarsening stops if it would keep more than this fraction of the rows.
const MAX_COARSENING_RATIO: f64 = 0.9;
/// A prolongator stays unsmoothed if the coarse matrix would otherwise have more than this many
/// times the entries of the fine one. That happens on graphs whose neighbourhoods grow exponentially.
const MAX_FILL_RATIO: usize = 2;

pub(super) struct HostLevel<'a, T> {
    pub(super) matrix: CsrView<'a, T>,
    /// The smoother's diagonal scaling.
    pub(super) scaling: &'a [T],
    pub(super) transfer: Option<&'a GridTransfer<Csr<T>>>,
}

pub(super) struct LevelUpdate<'a, T> {
    pub(super) level_index: usize,
    pub(super) values: &'a [T],
    pub(super) scaling: &'a [T],
}

pub(super) type LevelConsumer<'a, T> = &'a mut dyn FnMut(&HostLevel<'_, T>) -> Result<()>;
pub(super) type UpdateConsumer<'a, T> = &'a mut dyn FnMut(LevelUpdate<'_, T>) -> Result<()>;

/// What remains of a set-up once its levels have been consumed.
pub(super) struct HostHierarchy<T> {
    pub(super) level_sizes: Vec<(usize, usize)>,
    pub(super) coarse_inverse: Option<Csr<T>>,
    pub(super) refresh_plan: Option<RefreshPlan<T>>,
}

pub(super) fn build_hierarchy<T: Scalar>(
    cpu: &Cpu,
    a: MatrixRef<'_, T>,
    options: &AmgOptions<T>,
    consume_level: LevelConsumer<'_, T>,
) -> Result<HostHierarchy<T>> {
    check_setup(cpu, OPERATION, a, 3)?;
    options.validate(a.shape().0)?;
    let mut converted = None;
    let finest = cpu.as_csr(a, &mut converted)?;
    cpu.install(|| build_levels(cpu, finest, options, consume_level))
}

fn build_levels<T: Scalar>(
    cpu: &Cpu,
    finest: CsrView<'_, T>,
    options: &AmgOptions<T>,
    consume_level: LevelConsumer<'_, T>,
) -> Result<HostHierarchy<T>> {
    let mut level_sizes = Vec::new();
    let mut galerkin_plans = Vec::new();
    let mut near_null_space = NearNullSpace::from_options(cpu, finest.rows(), options)?;
    let mut coarse: Option<Csr<T>> = None;
    let coarse_inverse = loop {
        let is_finest = coarse.is_none();
        let a = coarse.as_ref().map_or(finest, Csr::view);
        level_sizes.push((a.rows(), a.nnz()));
        if !is_finest && a.rows() <= MAX_COARSE_ORDER {
            break Some(invert_coarsest(a)?);
        }
        let parameters = ChebyshevParameters::from_matrix(cpu, OPERATION, a, is_finest)?;
        let block_size = if is_finest { options.block_size } else { near_null_space.dimension };
        let threshold = options.strength_threshold;
        let transfer =
            build_transfer(cpu, a, &parameters, threshold, block_size, &mut near_null_space)?;
        let scaling = &parameters.compute_scaling()?;
        consume_level(&HostLevel { matrix: a, scaling, transfer: transfer.as_ref() })?;
        let Some(transfer) = transfer else { break None };

        let inverse_diagonal = &parameters.inverse_diagonal;
        coarse = Some(if options.is_refreshable {
            let plan = GalerkinPlan::new(cpu, a, inverse_diagonal, transfer)?;
            cpu.upload_matrix(&galerkin_plans.push_mut(plan).coarse)?
        } else {
            let a_times_p = cpu.spgemm(a, &transfer.prolongation)?;
            let mut product = cpu.spgemm(&transfer.restriction, &a_times_p)?;
            regularize_diagonal(&mut product, &transfer.restriction, inverse_diagonal);
            product
        });
    };
    let mut refresh_plan = None;
    if options.is_refreshable {
        let pattern = SparsityPattern::from_view(finest)?;
        let has_coarse_inverse = coarse_inverse.is_some();
        refresh_plan = Some(RefreshPlan { pattern, galerkin_plans, has_coarse_inverse });
    }
    Ok(HostHierarchy { level_sizes, coarse_inverse, refresh_plan })
}

/// Pᴴ and P, or `None` if `a` cannot be coarsened. `near_null_space` becomes that of the next level.
fn build_transfer<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    parameters: &ChebyshevParameters<T>,
    strength_threshold: f64,
    block_size: usize,
    near_null_space: &mut NearNullSpace<T>,
) -> Result<Option<GridTransfer<Csr<T>>>> {
    let pair_with_adjoint = |prolongation: Csr<T>| -> Result<_> {
        Ok(GridTransfer { restriction: cpu.upload_matrix(prolongation.h())?, prolongation })
    };
    if a.rows() <= MAX_COARSE_ORDER {
        return pair_with_adjoint(Csr::identity(a.rows())?).map(Some);
    }
    let mut strength = None;
    let aggregates = if block_size == 1 {
        let criterion =
            StrengthCriterion::new(cpu, a, &parameters.inverse_diagonal, strength_threshold)?;
        aggregate::aggregate_nodes(cpu, a, strength.insert(criterion))?
    } else {
        let block_norms = compute_block_norms(cpu, a, block_size)?;
        let nodes = block_norms.view();
        let inverse_diagonal = try_map_rows(cpu, nodes, |node, _, _| {
            nodes.get(node, node).filter(|&norm| norm > 0.0).map_or(0.0, f64::recip)
        })?;
        // The norms of blocks vary more than the entries of a scalar problem do.
        let criterion =
            StrengthCriterion::new(cpu, nodes, &inverse_diagonal, strength_threshold / 2.0)?;
        aggregate::aggregate_nodes(cpu, nodes, &criterion)?
    };
    let coarse_order = aggregates.count * near_null_space.dimension;
    if coarse_order == 0 || coarse_order as f64 > MAX_COARSENING_RATIO * a.rows() as f64 {
        return Ok(None);
    }

    let tentative = build_tentative_prolongator(cpu, &aggregates, block_size, near_null_space)?;
    let dimension = near_null_space.dimension;
    let smoothed =
        smooth_prolongator(cpu, a, parameters, strength.as_ref(), &tentative, dimension)?;
    let transfer = pair_with_adjoint(smoothed)?;
    let max_coarse_nnz = MAX_FILL_RATIO * a.nnz();
    let may_fill_in = coarse_order.saturating_pow(2) > max_coarse_nnz;
    if may_fill_in && estimate_product_nnz(a, &transfer)? > max_coarse_nnz {
        drop(transfer);
        return pair_with_adjoint(tentative).map(Some);
    }
    Ok(Some(transfer))
}

/// The inverse, with every position stored so that its pattern does not depend on the values.
fn invert_coarsest<T: Scalar>(a: CsrView<'_, T>) -> Result<Csr<T>> {
    let order = a.rows();
    let mut values = vec![T::ZERO; order * order];
    a.entries().for_each(|(row, col, value)| values[row * order + col] = value);
    dense::invert_semidefinite(&mut values, order);
    let offsets = (0..=order).map(|row| row * order).collect();
    let indices = (0..order).flat_map(|_| 0..order as u32).collect();
    Csr::new(order, order, offsets, indices, values)
}

/// The symbolic part of a set-up, from which new values give new levels.
pub(super) struct RefreshPlan<T> {
    pattern: SparsityPattern,
    galerkin_plans: Vec<GalerkinPlan<T>>,
    has_coarse_inverse: bool,
}

impl<T: Scalar> RefreshPlan<T> {
    /// Returns the new inverse of the coarsest matrix, if the hierarchy has one.
    pub(super) fn update(
        &mut self,
        cpu: &Cpu,
        a: MatrixRef<'_, T>,
        consume_update: UpdateConsumer<'_, T>,
    ) -> Result<Option<Csr<T>>> {
        let mut converted = None;
        let mut a = cpu.as_csr(a, &mut converted)?;
        self.pattern.check_matches(&cpu.threads, "the matrix", a)?;
        let level_count = self.galerkin_plans.len() + usize::from(!self.has_coarse_inverse);
        let mut galerkin_plans = self.galerkin_plans.iter_mut();
        for level_index in 0..level_count {
            let parameters = ChebyshevParameters::from_matrix(cpu, OPERATION, a, level_index == 0)?;
            let scaling = &parameters.compute_scaling()?;
            consume_update(LevelUpdate { level_index, values: a.values(), scaling })?;
            if let Some(plan) = galerkin_plans.next() {
                cpu.install(|| plan.update(a, &parameters.inverse_diagonal))?;
                a = plan.coarse.view();
            }
        }
        self.has_coarse_inverse.then(|| invert_coarsest(a)).transpose()
    }
}
