//! The traits that every device implements.

mod axpby;
mod checks;
mod executor;
mod kernels;
mod mask;
mod operator;
mod options;
pub(crate) mod program;
mod resident;
mod reuse;
mod runs;
mod space;
mod spgemm_options;

pub use axpby::Axpby;
pub(crate) use checks::{
    check_segmented_scan, check_segmented_sum, check_spmm, check_spmv, min_product_nnz,
    product_shape,
};
pub(crate) use executor::{Executor, Operators};
pub use kernels::Kernels;
pub use operator::{Operator, Plan};
pub use options::{Format, Scan, Strategy};
pub use resident::Backend;
#[cfg(feature = "gpu")]
pub(crate) use reuse::TripleProduct;
pub use reuse::{SpgemmPlan, TransposePlan, TripleProductPlan};
pub use runs::Runs;
pub(crate) use space::HostOperation;
pub use space::{SolverSpace, VectorSpace};
pub(crate) use spgemm_options::Pruning;
pub use spgemm_options::SpgemmOptions;
