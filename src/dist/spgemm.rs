//! SpGEMM by rows. A rank fetches the rows of B that the columns of its part of A select, and then
//! multiplies locally. It receives each such row once, in four all-to-all exchanges.

use super::all_to_all::CommunicationPlan;
use super::column_map::ColumnMap;
use super::halo::Halo;
use super::matrix::partition_columns;
use super::{DistCsr, Partition};
use crate::backend::{Kernels, SpgemmOptions, VectorSpace};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::matrix::Csr;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl<T: Scalar> DistCsr<T> {
    /// The product A·B, whose rows are partitioned as this matrix's. Collective.
    ///
    /// # Errors
    /// If the inner dimensions differ, or a local part is too large.
    pub fn mul_mat(&self, b: &Self) -> Result<Self> {
        self.mul_mat_with(b, &Device::auto(), &SpgemmOptions::new())
    }

    /// [`mul_mat`](Self::mul_mat) on each rank's `device`, with options. Collective.
    ///
    /// # Errors
    /// As `mul_mat`, and if `options` has a mask.
    pub fn mul_mat_with(
        &self,
        b: &Self,
        device: &impl VectorSpace,
        options: &SpgemmOptions,
    ) -> Result<Self> {
        device.install(|| {
            precompiled!(multiply_matrices::<T>(self, b, &Device::from(device), options))
        })
    }
}

fn multiply_matrices<T: Scalar>(
    a: &DistCsr<T>,
    b: &DistCsr<T>,
    device: &Device,
    options: &SpgemmOptions,
) -> Result<DistCsr<T>> {
    let ranks = &a.ranks;
    let (is_used, used_columns) =
        ranks.agree(check_arguments(a, b, options).and_then(|()| find_used_columns(a)))?;
    let fetched_rows = FetchedRows::fetch(b, &{ used_columns })?;
    let row_partition = a.row_partition.clone();
    let col_partition = partition_columns(ranks, &row_partition, b.col_partition.total());
    let multiply_locally = || {
        let (column_map, local_b) =
            fetched_rows.into_csr(&is_used, &col_partition, ranks.rank())?;
        let local = device.spgemm_with(&a.local, &local_b, options)?;
        Ok(DistCsr { ranks: ranks.clone(), row_partition, col_partition, local, column_map })
    };
    ranks.agree(multiply_locally())
}

fn check_arguments<T: Scalar>(
    a: &DistCsr<T>,
    b: &DistCsr<T>,
    options: &SpgemmOptions,
) -> Result<()> {
    if a.col_partition.total() != b.row_partition.total() {
        let [left, right] = [a, b].map(|m| (m.shape().0 as usize, m.shape().1 as usize));
        return Err(Error::ShapeMismatch { left, right });
    }
    if options.mask_pattern().is_some() || options.pruning().excluded.is_some() {
        return Err(Error::Unsupported("a distributed product supports no mask".into()));
    }
    if (a.ranks.rank(), a.ranks.size()) != (b.ranks.rank(), b.ranks.size()) {
        return Err(Error::InvalidArgument(format!(
            "the factors must have the same communicator, got {:?} and {:?}",
            a.ranks, b.ranks
        )));
    }
    Ok(())
}

/// Whether each local column of `a` has an entry, and the global indices of those that do.
fn find_used_columns<T: Scalar>(a: &DistCsr<T>) -> Result<(Vec<bool>, Vec<u64>)> {
    let mut is_used = alloc::zeroed::<bool>(a.local.cols())?;
    a.local.indices().iter().for_each(|&col| is_used[col as usize] = true);
    let local_columns = (0..is_used.len()).filter(|&col| is_used[col]);
    let mut global_columns = alloc::with_capacity(local_columns.clone().count())?;
    global_columns.extend(local_columns.map(|col| a.column_map.to_global(col)));
    Ok((is_used, global_columns))
}

/// Rows of B as they were received, with global columns and not yet validated.
struct FetchedRows<T> {
    lengths: Vec<u32>,
    columns: Vec<u64>,
    values: Vec<T>,
}

impl<T: Scalar> FetchedRows<T> {
    /// Fetches the sorted global `rows` of `b`. Collective.
    fn fetch(b: &DistCsr<T>, rows: &[u64]) -> Result<Self> {
        let ranks = &b.ranks;
        let halo = Halo::new(ranks, &b.row_partition, rows)?;
        let sent_rows = halo.send_indices.iter().map(|&row| b.local.row(row as usize));

        let lengths = sent_rows.clone().map(|(columns, _)| columns.len() as u32);
        let lengths = ranks.agree(alloc::collect_exact(lengths))?;
        let mut entry_counts = vec![0; ranks.size()];
        for (rank, lengths) in halo.plan.sends.split(&lengths) {
            entry_counts[rank] = lengths.iter().map(|&length| length as usize).sum();
        }
        let entry_plan = CommunicationPlan::new(ranks, &entry_counts)?;
        let lengths = ranks.all_to_all_v(&halo.plan, &{ lengths })?;

        // The braces free each send buffer before the next one is allocated.
        let mut columns = ranks.agree(alloc::with_capacity(entry_plan.sends.total()))?;
        for (local_columns, _) in sent_rows.clone() {
            columns.extend(local_columns.iter().map(|&col| b.column_map.to_global(col as usize)));
        }
        let columns = ranks.all_to_all_v(&entry_plan, &{ columns })?;

        let mut values = ranks.agree(alloc::with_capacity(entry_plan.sends.total()))?;
        sent_rows.for_each(|(_, row_values)| values.extend_from_slice(row_values));
        Ok(Self { lengths, columns, values: ranks.all_to_all_v(&entry_plan, &values)? })
    }

    /// The local right factor, with an empty row where `is_used` is false. The kernels index
    /// without bounds checks, so the received arrays go through the checks of [`Csr::new`].
    fn into_csr(
        self,
        is_used: &[bool],
        col_partition: &Partition,
        rank: usize,
    ) -> Result<(ColumnMap, Csr<T>)> {
        let (column_map, indices) =
            ColumnMap::from_columns(col_partition, rank, &{ self.columns })?;
        let mut lengths = self.lengths.into_iter();
        let mut offsets = alloc::with_capacity(is_used.len() + 1)?;
        offsets.push(0);
        for (row, &is_used) in is_used.iter().enumerate() {
            let length = if is_used { lengths.next().unwrap_or(0) } else { 0 };
            offsets.push(offsets[row] + length as usize);
        }
        let local_b = Csr::new(is_used.len(), column_map.len(), offsets, indices, self.values)?;
        Ok((column_map, local_b))
    }
}
