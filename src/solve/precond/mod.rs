//! Preconditioners: operators that approximate the inverse of a matrix, and are cheap to apply.
//!
//! Each is set up on the host by a function that is compiled once, and then uploaded to its device.

mod block_jacobi;
mod chebyshev;
pub(super) mod dense;
pub(super) mod diagonal;
mod ilu;
mod jacobi;
pub(super) mod smoother;
mod spectrum;
mod triangular;
pub(super) mod workspace;

pub use block_jacobi::BlockJacobi;
pub use chebyshev::Chebyshev;
pub use ilu::{Ilu, IluKind};
pub use jacobi::Jacobi;

use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::matrix::{MatrixRef, csr_bytes};
use crate::memory;
use crate::scalar::Scalar;

/// Fails if `cpu` is cancelled, `a` is not square, or `copy_count` copies of it and a few vectors
/// would exceed the memory limit.
pub(super) fn check_setup<T: Scalar>(
    cpu: &Cpu,
    operation: &'static str,
    a: MatrixRef<'_, T>,
    copy_count: u64,
) -> Result<()> {
    cpu.check_cancelled()?;
    let shape @ (rows, cols) = a.shape();
    if rows != cols {
        return Err(Error::NotSquare { argument_name: "a matrix to precondition", shape });
    }
    let matrix_bytes = copy_count * csr_bytes::<T>(rows, a.nnz() as u64);
    let vector_bytes = alloc::size_of_array::<[T; 4]>(rows as u64);
    memory::check_allocation(matrix_bytes + vector_bytes, format_args!("setting up {operation}"))
}

/// The error for a `pivot` that cannot be inverted. Its kind is always `Numerical`.
fn build_pivot_error<T: Scalar>(operation: &'static str, row: usize, pivot: T) -> Error {
    if pivot.magnitude().is_finite() {
        Error::ZeroPivot { operation, row }
    } else {
        Error::NonFinite { operation, row, value: pivot.to_string() }
    }
}
