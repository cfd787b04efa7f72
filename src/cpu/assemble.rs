//! Triplets to CSR: a counting sort by row, a sort of each row, and a pass that combines duplicates.
//!
//! Owned triplets in row order skip the first step. Those in row or column order skip the others.

use std::borrow::Cow;
use std::ops::Range;

use super::Cpu;
use super::primitives::counting_sort::{Entries, SortedEntries, compute_offsets};
pub(crate) use super::primitives::gather_map::GatherMap;
use super::runtime::builder::{CsrChunk, build_rows_unchecked};
use super::runtime::partition::Partition;
use super::sort::sort_rows;
use crate::cpu::tuning::MIN_SORT_TILE_LEN;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{Coo, Csr, Duplicates, check_growth, check_size};
use crate::scalar::Scalar;

/// Owned `triplets` are freed early, and their arrays are reused if they are in row order.
pub(crate) fn assemble<T: Scalar>(
    cpu: &Cpu,
    triplets: Cow<'_, Coo<T>>,
    duplicates: Duplicates,
) -> Result<Csr<T>> {
    let (rows, cols) = triplets.shape();
    let len = triplets.len() as u64;
    let is_reused = matches!(&triplets, Cow::Owned(owned) if is_sorted(cpu, owned.row_indices()));
    check_growth::<T>((rows, cols), if is_reused { len } else { 0 }, len)?;
    let SortedEntries { offsets, indices, values } = match triplets {
        Cow::Owned(triplets) if is_reused => {
            let (row_indices, indices, values) = triplets.into_arrays();
            SortedEntries { offsets: compute_offsets(cpu, &row_indices, rows)?, indices, values }
        }
        triplets => Entries::by_row(&triplets, triplets.values()).sort(cpu)?,
    };
    // SAFETY: the offsets are those of the sorted rows, and a `Coo`'s columns are below `cols`.
    unsafe { canonicalize(cpu, cols, (offsets, indices, values), duplicates) }
}

pub(crate) fn is_sorted(cpu: &Cpu, keys: &[u32]) -> bool {
    let pair_count = keys.len().saturating_sub(1);
    let partition = Partition::uniform(pair_count, MIN_SORT_TILE_LEN / 2)
        .with_max_workers(pair_count / (2 * MIN_SORT_TILE_LEN));
    let find_descent = |index: usize| {
        let Range { start, end } = partition.tile(index).entries;
        let pairs = keys[start..=end].array_windows();
        pairs.fold(false, |any, [left, right]| any | (left > right)).then_some(())
    };
    partition.create_team(cpu).find(partition.tile_count(), find_descent).is_none()
}

/// Sorts the rows of CSR arrays, and combines duplicates.
///
/// # Safety
/// The arrays must pass the checks of [`Csr::new`], except for the order of columns in a row.
pub(crate) unsafe fn canonicalize<T: Scalar>(
    cpu: &Cpu,
    cols: usize,
    (offsets, mut columns, mut values): (Vec<usize>, Vec<u32>, Vec<T>),
    duplicates: Duplicates,
) -> Result<Csr<T>> {
    let has_duplicates = sort_rows(cpu, &offsets, &mut columns, &mut values)?;
    if !has_duplicates {
        // SAFETY: each row now strictly increases. The caller guarantees the rest.
        return Ok(unsafe { Csr::new_unchecked(cols, offsets, columns, values) });
    }
    let combine_rows = |rows: Range<usize>, chunk: &mut CsrChunk<T>| {
        for &[start, end] in offsets[rows.start..=rows.end].array_windows() {
            let mut writer = chunk.reserve(end - start)?;
            let mut previous_column = u32::MAX;
            let mut sum = T::ZERO;
            for (&column, &value) in columns[start..end].iter().zip(&values[start..end]) {
                let is_new = column != previous_column;
                sum =
                    std::hint::select_unpredictable(is_new, value, duplicates.combine(sum, value));
                writer.len -= usize::from(!is_new);
                writer.push(column, sum);
                previous_column = column;
            }
            writer.end_row();
        }
        Ok(())
    };
    // SAFETY: each row keeps one entry for each of its sorted columns.
    unsafe {
        build_rows_unchecked(cpu, (offsets.len() - 1, cols), &|row| offsets[row], &combine_rows)
    }
}

/// The matrix of `triplets` with duplicates summed, and the map that computes its values.
pub(crate) fn plan_assembly<T: Scalar>(
    cpu: &Cpu,
    triplets: &Coo<T>,
) -> Result<(GatherMap, Csr<T>)> {
    let len = triplets.len();
    check_size::<(T, u64)>(triplets.shape(), len as u64)?;
    let SortedEntries { mut offsets, indices: mut columns, values: mut permutation } =
        Entries::by_row(triplets, &GatherMap::list_indices(len)?).sort(cpu)?;
    let mut segment_offsets = None;
    if sort_rows(cpu, &offsets, &mut columns, &mut permutation)? {
        let heads = segment_offsets.insert(alloc::with_capacity(len + 1)?);
        let mut start = 0;
        for end in &mut offsets[1..] {
            let is_head = |&index: &usize| index == start || columns[index] != columns[index - 1];
            heads.extend((start..*end).filter(is_head));
            start = std::mem::replace(end, heads.len());
        }
        columns = alloc::collect_exact(heads.iter().map(|&head| columns[head]))?;
        heads.push(len);
        heads.shrink_to_fit();
    }
    let gather_map = GatherMap::new(permutation, segment_offsets);
    let mut values = alloc::zeroed(columns.len())?;
    gather_map.gather(cpu, triplets.values(), &mut values)?;
    // SAFETY: each row keeps one entry for each of its sorted columns, which are in bounds.
    Ok((gather_map, unsafe { Csr::new_unchecked(triplets.shape().1, offsets, columns, values) }))
}
