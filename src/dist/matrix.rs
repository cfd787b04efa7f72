//! The distributed matrix: each rank stores a range of rows as a `Csr` with local column indices.

use std::fmt::{self, Debug};

use super::column_map::ColumnMap;
use super::{Partition, Ranks};
use crate::error::Result;
use crate::matrix::Csr;
use crate::scalar::Scalar;

/// A matrix with 64-bit indices, whose rows are distributed over ranks.
///
/// A rank also owns a range of the columns, which is its part of `x` in A·x. In a square matrix
/// that is the range of its rows. Each rank must own fewer than 2³¹ rows, and own or use fewer than
/// 2³¹ columns.
#[derive(Clone)]
pub struct DistCsr<T> {
    pub(super) ranks: Ranks,
    pub(super) row_partition: Partition,
    pub(super) col_partition: Partition,
    pub(super) local: Csr<T>,
    pub(super) column_map: ColumnMap,
}

impl<T: Scalar> DistCsr<T> {
    /// The communicator.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// The global numbers of rows and columns.
    pub fn shape(&self) -> (u64, u64) {
        (self.row_partition.total(), self.col_partition.total())
    }

    /// The global number of stored entries. Collective.
    pub fn nnz(&self) -> u64 {
        self.ranks.sum(self.local.nnz() as u64)
    }

    /// The partition of the rows, and so of A·x.
    pub fn row_partition(&self) -> &Partition {
        &self.row_partition
    }

    /// The partition of the columns, and so of `x`.
    pub fn col_partition(&self) -> &Partition {
        &self.col_partition
    }

    /// The local shape: the lengths of this rank's parts of A·x and of `x`.
    pub fn own_shape(&self) -> (usize, usize) {
        (self.local.rows(), self.column_map.owned_range().len())
    }

    /// This rank's entries in row-major order, with global indices.
    pub fn local_entries(&self) -> impl Iterator<Item = (u64, u64, T)> + '_ {
        let first_row = self.first_row();
        self.local.entries().map(move |(row, col, value)| {
            (first_row + row as u64, self.column_map.to_global(col), value)
        })
    }

    /// The values of [`local_entries`](Self::local_entries).
    pub fn local_values(&self) -> &[T] {
        self.local.values()
    }

    /// The same values, mutably.
    pub fn local_values_mut(&mut self) -> &mut [T] {
        self.local.values_mut()
    }

    /// The diagonal block: this rank's rows in the columns that it owns. Preconditioners of these
    /// blocks together are a block-Jacobi preconditioner of the matrix.
    ///
    /// # Errors
    /// If it would exceed the memory limit. This call is not collective.
    pub fn own_block(&self) -> Result<Csr<T>> {
        self.local.submatrix(.., self.column_map.owned_range())
    }

    /// The global index of this rank's first row.
    pub(super) fn first_row(&self) -> u64 {
        self.row_partition.range(self.ranks.rank()).start
    }
}

/// The columns of a square matrix are partitioned as its rows, and others evenly.
pub(super) fn partition_columns(
    ranks: &Ranks,
    row_partition: &Partition,
    column_count: u64,
) -> Partition {
    if column_count == row_partition.total() {
        row_partition.clone()
    } else {
        Partition::even(ranks, column_count)
    }
}

impl<T: Scalar> Debug for DistCsr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistCsr")
            .field("shape", &self.shape())
            .field("local_rows", &self.row_partition.range(self.ranks.rank()))
            .finish_non_exhaustive()
    }
}
