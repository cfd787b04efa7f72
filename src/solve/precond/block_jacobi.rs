//! The block Jacobi preconditioner: the inverses of the diagonal blocks, applied as one SpMV.

use std::fmt::{self, Debug};
use std::ops::Range;

use super::{check_setup, dense};
use crate::backend::{Operator, VectorSpace};
use crate::cpu::Cpu;
use crate::error::{Error, Result, check_length};
use crate::host::alloc;
use crate::matrix::{Csr, MatrixRef, SparsityPattern, check_size};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

const OPERATION: &str = "block Jacobi";
const MAX_BLOCK_SIZE: usize = 1024;

/// Solves with square blocks along the diagonal, such as those of a node's three displacements.
pub struct BlockJacobi<D: VectorSpace, T: Scalar> {
    inverse: D::Plan<T>,
}

impl<D: VectorSpace, T: Scalar> BlockJacobi<D, T> {
    /// Inverts the blocks of `block_size` rows, in O(rows · block_size²). The last may be smaller.
    ///
    /// # Errors
    /// If `a` is not square, `block_size` is not in `1..=1024`, or a block is singular.
    pub fn new<'a>(device: &D, a: impl Into<MatrixRef<'a, T>>, block_size: usize) -> Result<Self> {
        let cpu = device.install(Cpu::new);
        let inverse = precompiled!(invert_blocks::<T>(&cpu, a.into(), block_size))?;
        Ok(Self { inverse: device.plan(&inverse)? })
    }

    /// Multiplies by given `inverses`: consecutive blocks of `block_size` rows, each in row-major
    /// order. They have `order` rows in all, so the last block may be smaller.
    ///
    /// # Errors
    /// If `block_size` is not in `1..=1024`, or `inverses` has the wrong length.
    pub fn from_inverses(
        device: &D,
        order: usize,
        block_size: usize,
        inverses: &[T],
    ) -> Result<Self> {
        let inverse = precompiled!(assemble_blocks::<T>(order, block_size, inverses))?;
        Ok(Self { inverse: device.plan(&inverse)? })
    }
}

/// The rows of each block.
fn partition_rows(order: usize, block_size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..order).step_by(block_size).map(move |start| start..order.min(start + block_size))
}

fn build_block_pattern<T: Scalar>(order: usize, block_size: usize) -> Result<SparsityPattern> {
    if !(1..=MAX_BLOCK_SIZE).contains(&block_size) {
        return Err(Error::InvalidArgument(format!(
            "block_size must be in 1..={MAX_BLOCK_SIZE}, got {block_size}"
        )));
    }
    check_size::<T>((order, order), (order as u64).saturating_mul(block_size as u64))?;
    let mut offsets = alloc::with_capacity(order + 1)?;
    let mut indices = alloc::with_capacity(order * block_size)?;
    offsets.push(0);
    for block in partition_rows(order, block_size) {
        for _ in block.clone() {
            indices.extend(block.start as u32..block.end as u32);
            offsets.push(indices.len());
        }
    }
    SparsityPattern::new(order, order, offsets, indices)
}

fn assemble_blocks<T: Scalar>(order: usize, block_size: usize, values: &[T]) -> Result<Csr<T>> {
    let pattern = build_block_pattern::<T>(order, block_size)?;
    check_length("inverses", values.len(), pattern.nnz())?;
    Csr::from_pattern(pattern, alloc::copy_slice(values)?)
}

fn invert_blocks<T: Scalar>(cpu: &Cpu, a: MatrixRef<'_, T>, block_size: usize) -> Result<Csr<T>> {
    check_setup(cpu, OPERATION, a, 0)?;
    let mut converted = None;
    let a = cpu.as_csr(a, &mut converted)?;
    let pattern = build_block_pattern::<T>(a.rows(), block_size)?;
    let mut values = alloc::with_capacity(pattern.nnz())?;
    for block in partition_rows(a.rows(), block_size) {
        cpu.check_cancelled()?;
        let start = values.len();
        for row in block.clone() {
            values.extend(block.clone().map(|col| a.get(row, col).unwrap_or(T::ZERO)));
        }
        dense::invert_general(&mut values[start..], block.len())
            .map_err(|index| Error::ZeroPivot { operation: OPERATION, row: block.start + index })?;
    }
    Csr::from_pattern(pattern, values)
}

impl<D: VectorSpace, T: Scalar> Operator<T> for BlockJacobi<D, T> {
    type Vector = D::Vector<T>;

    fn shape(&self) -> (usize, usize) {
        self.inverse.shape()
    }

    fn apply(&self, alpha: T, x: &Self::Vector, beta: T, y: &mut Self::Vector) -> Result<()> {
        self.inverse.apply(alpha, x, beta, y)
    }

    fn is_recordable(&self) -> bool {
        true
    }
}

impl<D: VectorSpace, T: Scalar> Debug for BlockJacobi<D, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockJacobi").field("shape", &self.shape()).finish_non_exhaustive()
    }
}
