//! The methods and preconditioners to try on a matrix, from the fastest to the most robust.

use super::Preconditioner::{Amg, Ic0, Ilu0, Ilut, Jacobi};
use super::{MatrixProperties, Preconditioner, SolveOptions};
use crate::error::{Error, Result};
use crate::solve::Method::{Bicgstab, Cg, Gmres, Lsmr, Minres};
use crate::solve::{Breakdown, IluKind, Method};

/// Jacobi comes first if no row's off-diagonal sum reaches this fraction of its diagonal.
const DIAGONAL_DOMINANCE_RATIO: f64 = 0.95;
const SPARSE_ILUT: IluKind = IluKind::Ilut { drop_tolerance: 1e-4, max_fill: 20 };
const ACCURATE_ILUT: IluKind = IluKind::Ilut { drop_tolerance: 1e-9, max_fill: 300 };
const NO_LIMIT: usize = usize::MAX;

#[derive(Clone, Copy)]
pub(crate) struct SolverCandidate {
    pub(crate) method: Method,
    pub(super) preconditioner: Preconditioner,
    /// The parameters of the preconditioner, if it is threshold ILU.
    pub(super) ilut_kind: IluKind,
    /// The iteration limit of this candidate. The last candidate ignores it.
    pub(super) max_iterations: usize,
}

impl SolverCandidate {
    fn new(method: Method, preconditioner: Preconditioner, max_iterations: usize) -> Self {
        Self { method, preconditioner, ilut_kind: SPARSE_ILUT, max_iterations }
    }

    fn list_ilut_variants(method: Method) -> [Self; 2] {
        [SPARSE_ILUT, ACCURATE_ILUT]
            .map(|ilut_kind| Self { ilut_kind, ..Self::new(method, Ilut, 1000) })
    }
}

/// At least one candidate. Unless `options` name one, incomplete factorisations are listed only if
/// `is_on_host`, because they are applied on the host.
pub(crate) fn list_candidates<T>(
    properties: MatrixProperties,
    &SolveOptions { method, preconditioner, .. }: &SolveOptions<T>,
    is_on_host: bool,
) -> Result<Vec<SolverCandidate>> {
    if !properties.is_square || method == Some(Lsmr) {
        return Ok(vec![select_least_squares_candidate(method, preconditioner)?]);
    }
    if !properties.is_hermitian && matches!(method, Some(Cg | Minres)) {
        let cause = Breakdown::NotSymmetric;
        return Err(Error::InvalidArgument(format!("{cause}: use bicgstab or gmres")));
    }
    if let Some(preconditioner) = preconditioner {
        return Ok(list_with_preconditioner(properties, method, preconditioner));
    }
    let mut candidates = list_default_candidates(properties);
    candidates.retain(|candidate| {
        method.is_none_or(|method| method == candidate.method)
            && (is_on_host || !matches!(candidate.preconditioner, Ic0 | Ilu0 | Ilut))
    });
    if let Some(method) = method.filter(|_| candidates.is_empty()) {
        let preconditioner = if properties.may_be_definite() { Amg } else { Preconditioner::None };
        candidates.push(SolverCandidate::new(method, preconditioner, NO_LIMIT));
    }
    Ok(candidates)
}

fn select_least_squares_candidate(
    method: Option<Method>,
    preconditioner: Option<Preconditioner>,
) -> Result<SolverCandidate> {
    let message = match (method.unwrap_or(Lsmr), preconditioner.unwrap_or(Jacobi)) {
        (Lsmr, scaling @ (Jacobi | Preconditioner::None)) => {
            return Ok(SolverCandidate::new(Lsmr, scaling, NO_LIMIT));
        }
        (Lsmr, other) => format!("the preconditioner of lsmr must be jacobi or none, got {other}"),
        (method, _) => format!("{method} needs a square matrix: use lsmr"),
    };
    Err(Error::InvalidArgument(message))
}

fn list_with_preconditioner(
    properties: MatrixProperties,
    method: Option<Method>,
    preconditioner: Preconditioner,
) -> Vec<SolverCandidate> {
    if preconditioner == Ilut {
        return SolverCandidate::list_ilut_variants(method.unwrap_or(Gmres)).into();
    }
    let methods = match method {
        Some(method) => &[method][..],
        None if properties.may_be_definite() => &[Cg, Minres, Gmres],
        None if properties.is_hermitian => &[Minres, Gmres],
        None => &[Bicgstab, Gmres],
    };
    methods.iter().map(|&method| SolverCandidate::new(method, preconditioner, NO_LIMIT)).collect()
}

fn list_default_candidates(properties: MatrixProperties) -> Vec<SolverCandidate> {
    let new_candidate = SolverCandidate::new;
    let may_be_definite = properties.may_be_definite();
    let mut candidates = Vec::new();
    if properties.max_off_diagonal_ratio < DIAGONAL_DOMINANCE_RATIO {
        candidates.push(new_candidate(if may_be_definite { Cg } else { Bicgstab }, Jacobi, 300));
    }
    if may_be_definite {
        candidates.push(new_candidate(Cg, Amg, 300));
        candidates.push(new_candidate(Cg, Ic0, 3000));
        candidates.push(new_candidate(Cg, Jacobi, NO_LIMIT));
    }
    candidates.push(match (properties.is_hermitian, properties.has_positive_diagonal) {
        (true, true) => new_candidate(Minres, Jacobi, 2000),
        (true, false) => new_candidate(Minres, Preconditioner::None, 2000),
        (false, _) => new_candidate(Bicgstab, Ilu0, 1000),
    });
    candidates.extend(SolverCandidate::list_ilut_variants(Gmres));
    if !may_be_definite {
        candidates.push(new_candidate(Bicgstab, Jacobi, NO_LIMIT));
        candidates.push(new_candidate(Gmres, Preconditioner::None, NO_LIMIT));
    }
    candidates
}
