//! The Krylov methods, one in each file.
//!
//! A method computes nothing itself. Its expressions (`symbolic`) emit instructions (`builder`) for
//! one restart cycle (`cycle`), which `program` embeds in the outer iteration on the true residual.
//! Any device can execute the result, and keeps the scalars in its own memory.

mod bicgstab;
mod builder;
mod cg;
mod cycle;
mod gmres;
mod lsmr;
mod minres;
mod program;
mod stop;
mod symbolic;

use std::fmt::{self, Display};

pub(super) use builder::BlockIndex;
pub(super) use program::{
    LAST_STOP_REASON, Precision, ProgramBlocks, RELATIVE_RESIDUAL, RHS_VECTOR, SOLUTION_VECTOR,
    SolverConfig, build_program,
};
pub(super) use stop::StopReason;

/// A Krylov method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Conjugate gradients, for a symmetric (Hermitian) definite matrix and preconditioner.
    Cg,
    /// For a symmetric (Hermitian) matrix, and a positive definite preconditioner.
    Minres,
    /// For any square matrix. It takes two SpMVs per iteration, and little memory.
    Bicgstab,
    /// Restarted flexible GMRES, for any square matrix. The preconditioner may vary.
    Gmres,
    /// Least squares, for any shape. It needs the adjoint. A preconditioner M is applied from the
    /// right, as A·M, and must be symmetric (Hermitian) with as many rows as A has columns.
    Lsmr,
}

impl Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
