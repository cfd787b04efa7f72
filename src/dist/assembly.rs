//! Construction, transposition and repartitioning. Except in `from_rows`, triplets go to the owners
//! of their rows in one all-to-all exchange per array, and are assembled there.

use std::slice::IterMut;

use bytemuck::Pod;

use super::all_to_all::CommunicationPlan;
use super::column_map::{ColumnMap, sort_indices};
use super::matrix::partition_columns;
use super::{DistCsr, Partition, Ranks};
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::io::partition::Triplets;
use crate::matrix::{Coo, Csr, Duplicates, check_shape};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl<T: Scalar> DistCsr<T> {
    /// Stacks the rows that each rank gives as CSR arrays, in rank order, without moving them.
    /// Columns may be in any order, and duplicates are summed. Collective.
    ///
    /// # Errors
    /// If `cols` differs between ranks, the arrays are inconsistent, or a column is out of range.
    pub fn from_rows(
        ranks: &Ranks,
        cols: u64,
        offsets: Vec<usize>,
        columns: &[u64],
        values: Vec<T>,
    ) -> Result<Self> {
        precompiled!(stack_rows::<T>(ranks, cols, offsets, columns, values))
    }

    /// Assembles `(row, column, value)` triplets, which any rank may give for any row. Duplicates
    /// are summed in rank order. The rows are partitioned by their numbers of triplets. Collective.
    ///
    /// # Errors
    /// If the shape differs between ranks, a triplet is outside it, or a local part is too large.
    pub fn from_triplets(
        ranks: &Ranks,
        rows: u64,
        cols: u64,
        triplets: impl IntoIterator<Item = (u64, u64, T)>,
    ) -> Result<Self> {
        let shape = (rows, cols);
        ranks.check_equal_on_all_ranks("the shape", &[rows, cols])?;
        let checked_triplets = triplets.into_iter().map(|(row, col, value)| {
            (row < rows && col < cols).ok_or_else(|| create_bounds_error(row, col, shape))?;
            Ok((row, col, value))
        });
        let triplets = ranks.agree(Triplets::collect(checked_triplets))?;
        precompiled!(assemble_balanced::<T>(ranks, shape, triplets, Duplicates::Sum))
    }

    /// The transpose, whose rows are partitioned as this matrix's columns. Collective.
    ///
    /// # Errors
    /// If a local part is too large.
    pub fn transpose(&self) -> Result<Self> {
        precompiled!(transpose_matrix::<T>(self, false))
    }

    /// The conjugate transpose. Collective.
    ///
    /// # Errors
    /// As [`transpose`](Self::transpose).
    pub fn adjoint(&self) -> Result<Self> {
        precompiled!(transpose_matrix::<T>(self, true))
    }

    /// Repartitions so that each block of `block_size` rows, such as the unknowns of a node, is on
    /// one rank. Collective.
    ///
    /// # Errors
    /// If `block_size` differs between ranks, or a local part is too large.
    pub fn aligned_to_blocks(self, block_size: usize) -> Result<Self> {
        precompiled!(align_matrix::<T>(self, block_size))
    }
}

fn stack_rows<T: Scalar>(
    ranks: &Ranks,
    column_count: u64,
    offsets: Vec<usize>,
    columns: &[u64],
    values: Vec<T>,
) -> Result<DistCsr<T>> {
    ranks.check_equal_on_all_ranks("cols", &[column_count])?;
    let row_count = offsets.len().saturating_sub(1);
    let row_partition = Partition::try_from_count(ranks, row_count)?;
    let col_partition = partition_columns(ranks, &row_partition, column_count);
    let build_matrix = || {
        if let Some(index) = columns.iter().position(|&col| col >= column_count) {
            let local_row = offsets.partition_point(|&start| start <= index).saturating_sub(1);
            let row = row_partition.range(ranks.rank()).start + local_row as u64;
            let shape = (row_partition.total(), column_count);
            return Err(create_bounds_error(row, columns[index], shape));
        }
        let (column_map, indices) = ColumnMap::from_columns(&col_partition, ranks.rank(), columns)?;
        let local = Csr::from_unsorted(row_count, column_map.len(), offsets, indices, values)?;
        Ok(DistCsr { ranks: ranks.clone(), row_partition, col_partition, local, column_map })
    };
    ranks.agree(build_matrix())
}

fn transpose_matrix<T: Scalar>(a: &DistCsr<T>, conjugates: bool) -> Result<DistCsr<T>> {
    let transposed_entries = a.local_entries().map(|(row, col, value)| {
        Ok((col, row, if conjugates { value.conjugate() } else { value }))
    });
    let triplets = a.ranks.agree(Triplets::collect(transposed_entries))?;
    let row_partition = a.col_partition.clone();
    let col_partition = a.row_partition.clone();
    assemble_partitioned(&a.ranks, row_partition, col_partition, triplets, Duplicates::Sum)
}

fn align_matrix<T: Scalar>(a: DistCsr<T>, block_size: usize) -> Result<DistCsr<T>> {
    let ranks = a.ranks.clone();
    ranks.check_equal_on_all_ranks("block_size", &[block_size as u64])?;
    let row_partition = a.row_partition.align_to_blocks(block_size);
    if row_partition == a.row_partition {
        return Ok(a);
    }
    let col_partition = partition_columns(&ranks, &row_partition, a.col_partition.total());
    let triplets = ranks.agree(Triplets::collect(a.local_entries().map(Ok)))?;
    drop(a);
    assemble_partitioned(&ranks, row_partition, col_partition, triplets, Duplicates::Sum)
}

/// Assembles `triplets` on a row partition that balances them. Collective.
pub(super) fn assemble_balanced<T: Scalar>(
    ranks: &Ranks,
    (row_count, column_count): (u64, u64),
    triplets: Triplets<T>,
    duplicates: Duplicates,
) -> Result<DistCsr<T>> {
    let mut sorted_rows = ranks.agree(alloc::copy_slice(&triplets.rows))?;
    sort_indices(&mut sorted_rows);
    let row_partition = Partition::from_weights(ranks, row_count, &sorted_rows)?;
    drop(sorted_rows);
    let col_partition = partition_columns(ranks, &row_partition, column_count);
    assemble_partitioned(ranks, row_partition, col_partition, triplets, duplicates)
}

fn assemble_partitioned<T: Scalar>(
    ranks: &Ranks,
    row_partition: Partition,
    col_partition: Partition,
    triplets: Triplets<T>,
    duplicates: Duplicates,
) -> Result<DistCsr<T>> {
    let received = send_to_row_owners(ranks, &row_partition, triplets)?;
    let build_matrix = || {
        let rank = ranks.rank();
        let row_count = row_partition.count_owned(rank);
        check_shape(row_count, 0)?;
        // The braces free each 64-bit array as soon as it is converted.
        let (column_map, cols) = ColumnMap::from_columns(&col_partition, rank, &{ received.cols })?;
        let rows = row_partition.convert_to_local(rank, &{ received.rows })?;
        let coo = Coo::from_arrays(row_count, column_map.len(), rows, cols, received.values)?;
        let local = coo.to_csr_with(duplicates)?;
        Ok(DistCsr { ranks: ranks.clone(), row_partition, col_partition, local, column_map })
    };
    ranks.agree(build_matrix())
}

/// Returns the triplets of this rank's rows, by source rank and then in input order. Collective.
pub(super) fn send_to_row_owners<T: Scalar>(
    ranks: &Ranks,
    row_partition: &Partition,
    triplets: Triplets<T>,
) -> Result<Triplets<T>> {
    let owners = triplets.rows.iter().map(|&row| row_partition.owner(row) as u32);
    let owners = ranks.agree(alloc::collect_exact(owners))?;
    let mut send_counts = vec![0; ranks.size()];
    owners.iter().for_each(|&owner| send_counts[owner as usize] += 1);
    let plan = CommunicationPlan::new(ranks, &send_counts)?;
    // One array at a time, so that at most one is stored twice.
    Ok(Triplets {
        rows: send_to_owners(ranks, &plan, &owners, triplets.rows)?,
        cols: send_to_owners(ranks, &plan, &owners, triplets.cols)?,
        values: send_to_owners(ranks, &plan, &owners, triplets.values)?,
    })
}

/// Sends `values[i]` to rank `owners[i]`, keeping the order for each rank.
fn send_to_owners<E: Pod>(
    ranks: &Ranks,
    plan: &CommunicationPlan,
    owners: &[u32],
    values: Vec<E>,
) -> Result<Vec<E>> {
    let mut send_buffer = ranks.agree(alloc::zeroed(values.len()))?;
    let mut cursors = Vec::from_iter((0..ranks.size()).map(|_| IterMut::default()));
    for (rank, slice) in plan.sends.split_mut(&mut send_buffer) {
        cursors[rank] = slice.iter_mut();
    }
    for (value, &owner) in values.into_iter().zip(owners) {
        *cursors[owner as usize].next().expect("plan counts the owners") = value;
    }
    ranks.all_to_all_v(plan, &send_buffer)
}

fn create_bounds_error(row: u64, col: u64, (rows, cols): (u64, u64)) -> Error {
    let shape = (rows as usize, cols as usize);
    Error::OutOfBounds { row: row as usize, col: col as usize, shape }
}
