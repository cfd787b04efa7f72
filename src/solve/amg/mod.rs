//! Smoothed-aggregation algebraic multigrid (Vaněk, Mandel and Brezina, 1996).
//!
//! The set-up runs on the host (`hierarchy`). Each level finds the strong connections (`strength`),
//! aggregates the nodes (`aggregate`), fits the near null space on each aggregate (`tentative`),
//! smooths that basis into P (`prolongator`), and computes Pᴴ·A·P (`galerkin`). The V-cycle, in this
//! file, needs only planned SpMVs, and so runs on any device.

mod aggregate;
mod galerkin;
mod hierarchy;
mod options;
mod prolongator;
#[cfg(feature = "gpu")]
mod resident;
mod strength;
mod tentative;

use std::fmt::{self, Debug};

use hierarchy::{HostLevel, LevelUpdate, RefreshPlan};
pub(super) use options::check_near_null_space;
pub use options::{AmgOptions, rigid_body_modes};

use super::precond::smoother::{InitialGuess, Smoother, compute_weights};
use super::precond::workspace::WorkspacePool;
use crate::backend::{Axpby, Operator, Plan, VectorSpace};
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::matrix::MatrixRef;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// The steps of the pre-smoother, and of the post-smoother.
const SMOOTHER_DEGREE: usize = 2;
/// The smoother damps the eigenvalues from λmax divided by this up to λmax.
const SMOOTHER_EIGENVALUE_RATIO: f64 = 5.0;

/// Algebraic multigrid, as a preconditioner for a symmetric (Hermitian) matrix that is definite or
/// semidefinite. The set-up and each application take O(entries).
pub struct Amg<D: VectorSpace, T: Scalar> {
    device: D,
    /// At least one.
    levels: Vec<Level<D, T>>,
    /// The inverse of the coarsest matrix, unless coarsening ended while that was large.
    coarse_inverse: Option<D::Plan<T>>,
    level_sizes: Vec<(usize, usize)>,
    refresh_plan: Option<RefreshPlan<T>>,
    workspaces: WorkspacePool<D::Vector<T>>,
}

struct Level<D: VectorSpace, T: Scalar> {
    smoother: Smoother<D, T>,
    /// `None` if no level is coarser.
    transfer: Option<GridTransfer<D::Plan<T>>>,
}

/// Pᴴ and P, as host matrices or as plans.
struct GridTransfer<M> {
    restriction: M,
    prolongation: M,
}

impl<D: VectorSpace, T: Scalar> Level<D, T> {
    fn new(
        device: &D,
        host_level: &HostLevel<'_, T>,
        matrix: D::Plan<T>,
        scaling: D::Vector<T>,
    ) -> Result<Self> {
        let weights = compute_weights(SMOOTHER_DEGREE, SMOOTHER_EIGENVALUE_RATIO);
        let transfer = match host_level.transfer {
            Some(GridTransfer { restriction, prolongation }) => Some(GridTransfer {
                restriction: device.plan(restriction.view())?,
                prolongation: device.plan(prolongation.view())?,
            }),
            None => None,
        };
        Ok(Self { smoother: Smoother { matrix, scaling, weights }, transfer })
    }
}

impl<D: VectorSpace, T: Scalar> Amg<D, T> {
    /// Sets up for a problem with one unknown per node, such as diffusion.
    ///
    /// # Errors
    /// If `a` is not square or not finite, a nonzero row has a zero on the diagonal, or the levels
    /// would exceed the memory limit.
    pub fn new<'a>(device: &D, a: impl Into<MatrixRef<'a, T>>) -> Result<Self> {
        Self::with_options(device, a, &AmgOptions::new())
    }

    /// As [`new`](Self::new), with options.
    ///
    /// # Errors
    /// As `new`, and if an option is invalid for `a`.
    pub fn with_options<'a>(
        device: &D,
        a: impl Into<MatrixRef<'a, T>>,
        options: &AmgOptions<T>,
    ) -> Result<Self> {
        let cpu = device.install(Cpu::new);
        let mut levels = Vec::new();
        let upload_level: hierarchy::LevelConsumer<'_, T> = &mut |level| {
            let matrix = device.plan(level.matrix)?;
            levels.push(Level::new(device, level, matrix, device.upload(level.scaling)?)?);
            Ok(())
        };
        let host =
            precompiled!(hierarchy::build_hierarchy::<T>(&cpu, a.into(), options, upload_level))?;
        let coarse_inverse = match &host.coarse_inverse {
            Some(inverse) => Some(device.plan(inverse.view())?),
            None => None,
        };
        Ok(Self {
            device: device.clone(),
            workspaces: WorkspacePool::new(compute_workspace_lengths(
                &host.level_sizes,
                levels.len(),
            )),
            levels,
            coarse_inverse,
            level_sizes: host.level_sizes,
            refresh_plan: host.refresh_plan,
        })
    }

    /// Updates the values, on the same pattern. The aggregates and prolongators are kept, and the
    /// coarse matrices and smoothers are recomputed with no symbolic work. Repeat the set-up
    /// instead if the values have changed so much that the iteration count grows.
    ///
    /// A solve that a GPU has captured with this preconditioner uses the new values.
    ///
    /// # Errors
    /// Unless it was set up as [`refreshable`](AmgOptions::refreshable); if `a` has another
    /// pattern; and as [`new`](Self::new).
    pub fn refresh<'a>(&mut self, a: impl Into<MatrixRef<'a, T>>) -> Result<()> {
        let Some(plan) = &mut self.refresh_plan else {
            let message = "Amg::refresh requires AmgOptions::refreshable(true) at set-up";
            return Err(Error::InvalidArgument(message.into()));
        };
        let cpu = self.device.install(Cpu::new);
        let update_level: hierarchy::UpdateConsumer<'_, T> = &mut |update| {
            let LevelUpdate { level_index, values, scaling } = update;
            let smoother = &mut self.levels[level_index].smoother;
            smoother.matrix.set_values(values)?;
            self.device.overwrite(&mut smoother.scaling, scaling)
        };
        let new_inverse =
            precompiled!(RefreshPlan::<T>::update(plan, &cpu, a.into(), update_level))?;
        match (&mut self.coarse_inverse, new_inverse) {
            (Some(plan), Some(inverse)) => plan.set_values(inverse.values()),
            _ => Ok(()),
        }
    }

    /// The plan of the finest matrix, which a solver can use as its operator.
    pub fn matrix(&self) -> &D::Plan<T> {
        &self.levels[0].smoother.matrix
    }

    /// The number of rows and of entries of each level's matrix, finest first.
    pub fn level_sizes(&self) -> &[(usize, usize)] {
        &self.level_sizes
    }

    /// Overwrites `x` with an approximate solution for the matrix of `levels[0]`.
    fn apply_v_cycle(
        &self,
        levels: &[Level<D, T>],
        b: &D::Vector<T>,
        x: &mut D::Vector<T>,
        workspace: &mut [D::Vector<T>],
    ) -> Result<()> {
        let ([level, coarser_levels @ ..], [scratch, coarse_b, coarse_x, coarser_workspace @ ..]) =
            (levels, workspace)
        else {
            let inverse = self.coarse_inverse.as_ref().expect("the last level has a transfer");
            return inverse.apply(T::ONE, b, T::ZERO, x);
        };
        let Level { smoother, transfer } = level;
        // Both smoothers together swap the buffers an even number of times.
        let mut buffers = [x, scratch];
        smoother.smooth(&self.device, b, &mut buffers, InitialGuess::Zero)?;
        if let Some(GridTransfer { restriction, prolongation }) = transfer {
            let [x, residual] = &mut buffers;
            self.device.apply_axpby(
                &smoother.matrix,
                x,
                Axpby::new(T::ONE, b, -T::ONE),
                residual,
            )?;
            restriction.apply(T::ONE, residual, T::ZERO, coarse_b)?;
            self.apply_v_cycle(coarser_levels, coarse_b, coarse_x, coarser_workspace)?;
            prolongation.apply(T::ONE, coarse_x, T::ONE, x)?;
        }
        smoother.smooth(&self.device, b, &mut buffers, InitialGuess::Given)
    }
}

/// Each level takes one vector of its own length, and two of the next level's.
fn compute_workspace_lengths(level_sizes: &[(usize, usize)], level_count: usize) -> Vec<usize> {
    let get_order = |level: usize| level_sizes.get(level).map_or(0, |size| size.0);
    (0..level_count).flat_map(|level| [level, level + 1, level + 1].map(get_order)).collect()
}

impl<D: VectorSpace, T: Scalar> Operator<T> for Amg<D, T> {
    type Vector = D::Vector<T>;

    fn shape(&self) -> (usize, usize) {
        self.matrix().shape()
    }

    /// One V-cycle.
    fn apply(&self, alpha: T, x: &Self::Vector, beta: T, y: &mut Self::Vector) -> Result<()> {
        self.workspaces.apply_operator(&self.device, alpha, beta, y, &|workspace, z| {
            self.apply_v_cycle(&self.levels, x, z, workspace)
        })
    }

    fn is_recordable(&self) -> bool {
        true
    }
}

impl<D: VectorSpace, T: Scalar> Debug for Amg<D, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Amg").field("level_sizes", &self.level_sizes).finish_non_exhaustive()
    }
}
