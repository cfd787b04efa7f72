//! The matrix formats: their data, and the invariants that kernels rely on.

mod coo;
mod csr;
pub(crate) mod csr5;
mod operand;
mod pattern;
mod permutation;
mod symmetry;
mod view;
mod view32;

pub use coo::{Coo, Duplicates};
pub use csr::Csr;
pub use csr5::Csr5;
pub use operand::MatrixRef;
pub(crate) use pattern::PatternView;
pub use pattern::SparsityPattern;
pub use permutation::Permutation;
pub use symmetry::Symmetry;
pub use view::CsrView;
pub use view32::CsrView32;

use crate::error::{Error, Result};
use crate::host::alloc::size_of_array;
use crate::memory;

/// The largest number of rows or columns: 2³¹ − 1.
pub const MAX_DIMENSION: usize = i32::MAX as usize;

pub(crate) fn check_shape(rows: usize, cols: usize) -> Result<()> {
    if rows.max(cols) > MAX_DIMENSION {
        return Err(Error::DimensionTooLarge { rows, cols });
    }
    Ok(())
}

/// The memory that a CSR matrix takes.
pub(crate) fn csr_bytes<T>(rows: usize, nnz: u64) -> u64 {
    let entries = size_of_array::<u32>(nnz).saturating_add(size_of_array::<T>(nnz));
    size_of_array::<usize>(rows as u64 + 1).saturating_add(entries)
}

/// Refuses a CSR matrix whose dimensions or size are too large.
#[inline]
pub(crate) fn check_size<T>(shape: (usize, usize), nnz: u64) -> Result<()> {
    check_growth::<T>(shape, 0, nnz)
}

/// As [`check_size`], for a matrix with `allocated_nnz` of its entries already allocated.
#[inline]
pub(crate) fn check_growth<T>(
    (rows, cols): (usize, usize),
    allocated_nnz: u64,
    nnz: u64,
) -> Result<()> {
    check_shape(rows, cols)?;
    let allocation = format_args!("a {rows}x{cols} matrix with {nnz} or more entries");
    memory::check_growth(csr_bytes::<T>(0, allocated_nnz), csr_bytes::<T>(rows, nnz), allocation)
}

/// Checks that `offsets` increase from 0 to `total`, and returns the number of parts that they make.
pub(crate) fn check_offsets(
    argument_name: &'static str,
    offsets: &[usize],
    total: usize,
) -> Result<usize> {
    check_offset_ends(argument_name, offsets, total)?;
    // The first test has no early exit, so it compiles to vector code.
    let pairs = || offsets.iter().zip(&offsets[1..]);
    if pairs().fold(false, |decreases, (start, end)| decreases | (start > end)) {
        let index = pairs().take_while(|(start, end)| start <= end).count();
        let reason = format!(
            "offset {} is {}, below the {} before it",
            index + 1,
            offsets[index + 1],
            offsets[index]
        );
        return Err(Error::InvalidOffsets { argument_name, reason });
    }
    Ok(offsets.len() - 1)
}

fn check_offset_ends(argument_name: &'static str, offsets: &[usize], total: usize) -> Result<()> {
    let reason = match (offsets.first(), offsets.last()) {
        (Some(0), Some(&last)) if last == total => return Ok(()),
        (Some(0), Some(last)) => format!("the last is {last}, but must be {total}"),
        (Some(first), _) => format!("the first is {first}, but must be 0"),
        (None, _) => "the array is empty, but must start with 0".into(),
    };
    Err(Error::InvalidOffsets { argument_name, reason })
}
