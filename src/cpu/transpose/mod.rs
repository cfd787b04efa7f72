//! Transposition, by a counting sort in O(entries + columns). A symmetric pattern needs no sort.
//!
//! Under `Strategy::Merge` it is a segmented merge, in O(entries · log rows): the rows are runs
//! sorted by column, so their stable merge lists the entries column by column.

mod symmetric;

use crate::backend::{Runs, Strategy, TransposePlan};
use crate::cpu::Cpu;
use crate::cpu::primitives::counting_sort::{Entries, SortedEntries, compute_offsets};
use crate::cpu::primitives::gather_map::GatherMap;
use crate::cpu::primitives::segmerge;
use crate::cpu::runtime::partition::{MergeCoordinate, Partition};
use crate::cpu::tuning::MIN_GATHER_TILE_LEN;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{Csr, CsrView, MatrixRef, SparsityPattern, check_size};
use crate::memory;
use crate::precompiled::precompiled;
use crate::scalar::{Element, Scalar};

pub(super) fn transpose<T: Element>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    strategy: Strategy,
) -> Result<Csr<T>> {
    check_size::<T>((a.cols(), a.rows()), a.nnz() as u64)?;
    let SortedEntries { offsets, indices, values } = match strategy {
        Strategy::Auto => match symmetric::transpose_values(cpu, a)? {
            Some(values) => return Csr::from_pattern(SparsityPattern::from_view(a)?, values),
            None => Entries::by_column(a, a.values()).sort(cpu)?,
        },
        Strategy::Merge => merge_rows(cpu, a)?,
    };
    // SAFETY: a stable sort by column lists each column's rows once, in increasing order.
    Ok(unsafe { Csr::new_unchecked(a.rows(), offsets, indices, values) })
}

/// The payload of a column key in [`merge_rows`].
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed)]
struct RowAndValue<T> {
    row: u32,
    value: T,
}

fn merge_rows<T: Element>(cpu: &Cpu, a: CsrView<'_, T>) -> Result<SortedEntries<T>> {
    let nnz = a.nnz();
    let required = alloc::size_of_array::<[RowAndValue<T>; 3]>(nnz as u64);
    memory::check_allocation(required, "a transposition by merging")?;
    let partition = Partition::balanced(nnz, MIN_GATHER_TILE_LEN);
    let first_entry = |boundary: MergeCoordinate| boundary.entry;

    let mut columns = alloc::zeroed::<u32>(nnz)?;
    let mut payloads = alloc::zeroed::<RowAndValue<T>>(nnz)?;
    let output = (&mut columns[..], &mut payloads[..]);
    partition.for_each(cpu, output, first_entry, |tile, (columns, payloads)| {
        columns.copy_from_slice(&a.indices()[tile.entries.clone()]);
        let mut row = a.offsets()[1..].partition_point(|&end| end <= tile.entries.start);
        for (entry, payload) in tile.entries.zip(payloads) {
            while a.offsets()[row + 1] <= entry {
                row += 1;
            }
            *payload = RowAndValue { row: row as u32, value: a.values()[entry] };
        }
    })?;
    let runs = Runs { segments: &[0, a.rows()], runs: a.offsets() };
    segmerge::merge(cpu, runs, &mut columns, &mut payloads)?;

    let offsets = compute_offsets(cpu, &columns, a.cols())?;
    // The columns are no longer needed, so their array takes the rows.
    let mut indices = columns;
    let mut values = alloc::zeroed(nnz)?;
    let output = (&mut indices[..], &mut values[..]);
    partition.for_each(cpu, output, first_entry, |tile, (rows, values)| {
        for ((row, value), payload) in rows.iter_mut().zip(values).zip(&payloads[tile.entries]) {
            *row = payload.row;
            *value = payload.value;
        }
    })?;
    Ok(SortedEntries { offsets, indices, values })
}

/// A transposition prepared on the CPU, made by
/// [`Backend::plan_transpose`](crate::Backend::plan_transpose).
#[derive(Clone, Debug)]
pub struct CpuTransposePlan<T> {
    cpu: Cpu,
    pattern: SparsityPattern,
    gather_map: GatherMap,
    transpose: Csr<T>,
}

impl<T: Element> CpuTransposePlan<T> {
    pub(super) fn new(cpu: &Cpu, a: CsrView<'_, T>) -> Result<Self> {
        check_size::<(T, u64)>((a.cols(), a.rows()), a.nnz() as u64)?;
        let SortedEntries { offsets, indices, values: permutation } =
            Entries::by_column(a, &GatherMap::list_indices(a.nnz())?).sort(cpu)?;
        let gather_map = GatherMap::new(permutation, None);
        let mut values = alloc::zeroed(a.nnz())?;
        gather_map.gather(cpu, a.values(), &mut values)?;
        // SAFETY: as in `transpose`.
        let transpose = unsafe { Csr::new_unchecked(a.rows(), offsets, indices, values) };
        Ok(Self {
            cpu: cpu.clone(),
            pattern: SparsityPattern::from_view(a)?,
            gather_map,
            transpose,
        })
    }
}

impl<T: Scalar> TransposePlan<T> for CpuTransposePlan<T> {
    fn transpose(&self) -> &Csr<T> {
        &self.transpose
    }

    fn update<'a>(&mut self, a: impl Into<MatrixRef<'a, T>>) -> Result<&Csr<T>> {
        let mut converted = None;
        let a = self.cpu.as_csr(a.into(), &mut converted)?;
        self.pattern.check_matches(&self.cpu.threads, "the matrix", a)?;
        let output = self.transpose.values_mut();
        precompiled!(GatherMap::gather::<T>(&self.gather_map, &self.cpu, a.values(), output))?;
        Ok(&self.transpose)
    }
}
