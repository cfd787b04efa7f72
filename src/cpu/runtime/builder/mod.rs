//! Builds a matrix whose number of entries is not known beforehand, in parallel and in one pass.
//!
//! The rows are partitioned into tiles of equal work, and a kernel computes each tile into a
//! cache-sized `chunk`. A sample of the tiles predicts the size of the result, which is allocated
//! with a margin. The `writer` then computes the other tiles, and copies each chunk once.

mod chunk;
pub(crate) mod subset;
mod writer;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) use chunk::{Counters, CsrChunk, EntryWriter};

use super::partition::Partition;
use super::simd::{LANES, find_min_max, prefetch, vectorized};
use crate::cpu::Cpu;
use crate::cpu::sort::has_increasing_rows;
use crate::cpu::tuning::{BUILDER_TILE_NNZ, MAX_SMALL_MATRIX_SIZE, TILES_PER_REPORT};
use crate::error::Result;
use crate::host::progress::ProgressCallback;
use crate::host::scratch::{Reusable, Scratch};
use crate::host::{Team, alloc, memory};
use crate::matrix::{Csr, CsrView, check_size, csr_bytes};
use crate::scalar::Value;

/// Appends a range of rows to an empty chunk. It may be called twice for the same rows.
pub(crate) type TileKernel<'a, T> =
    &'a (dyn Fn(Range<usize>, &mut CsrChunk<T>) -> Result<()> + Sync);

/// The matrix whose rows `kernel` computes. `max_offset(row)` bounds the entries before `row`, and
/// is proportional to the work for them.
///
/// # Panics
/// If the columns of a row do not strictly increase, or are not below `shape.1`.
pub(crate) fn build_rows<T: Value>(
    cpu: &Cpu,
    shape: (usize, usize),
    max_offset: &dyn Fn(usize) -> usize,
    kernel: TileKernel<'_, T>,
) -> Result<Csr<T>> {
    let checked_kernel = |rows: Range<usize>, chunk: &mut CsrChunk<T>| {
        kernel(rows, chunk)?;
        let offsets = &chunk.offsets[..];
        let columns = chunk.columns();
        let is_canonical = vectorized!(cpu.isa, |_simd| {
            (offsets[0], offsets[offsets.len() - 1]) == (0, columns.len())
                && offsets.array_windows().fold(true, |all, [start, end]| all & (start <= end))
                && has_increasing_rows(offsets, columns)
                && (columns.is_empty() || (find_min_max(columns).1 as usize) < shape.1)
        });
        assert!(is_canonical, "a row's columns must strictly increase and be below {}", shape.1);
        Ok(())
    };
    // SAFETY: each chunk is checked above.
    unsafe { build_rows_unchecked(cpu, shape, max_offset, &checked_kernel) }
}

/// [`build_rows`] without its check.
///
/// # Safety
/// As for [`Builder::build`].
pub(in crate::cpu) unsafe fn build_rows_unchecked<T: Value>(
    cpu: &Cpu,
    shape: (usize, usize),
    max_offset: &dyn Fn(usize) -> usize,
    kernel: TileKernel<'_, T>,
) -> Result<Csr<T>> {
    cpu.check_cancelled()?;
    check_size::<T>(shape, 0)?;
    let max_nnz = max_offset(shape.0) as u64;
    if max_nnz + shape.0 as u64 <= MAX_SMALL_MATRIX_SIZE as u64 {
        let mut chunk = CsrChunk::with_capacity(shape.0, max_nnz as usize);
        kernel(0..shape.0, &mut chunk)?;
        assert_eq!(chunk.offsets.len(), shape.0 + 1, "a kernel must end each of its rows");
        let (offsets, columns, values) = chunk.into_arrays();
        // SAFETY: the caller guarantees it.
        return Ok(unsafe { Csr::new_unchecked(shape.1, offsets, columns, values) });
    }
    let partition =
        Partition::bounded_work(shape.0, |row| max_offset(row) as u64, BUILDER_TILE_NNZ);
    let tiles = Tile::from_partition(&partition)?;
    let team = cpu.create_team(tiles.len());
    let progress_callback = &ProgressCallback::default();
    let builder = Builder { cpu, team, shape, kernel, budget: u64::MAX, progress_callback };
    // SAFETY: the caller guarantees it.
    Ok(unsafe { builder.build(tiles, max_nnz) }?.0)
}

/// Consecutive rows of the result, with their chunk if it is already computed.
pub(in crate::cpu) struct Tile<T: Value> {
    pub(in crate::cpu) rows: Range<usize>,
    pub(in crate::cpu) chunk: Option<Scratch<CsrChunk<T>>>,
}

impl<T: Value> Tile<T> {
    pub(in crate::cpu) fn new(rows: Range<usize>) -> Self {
        Self { rows, chunk: None }
    }

    pub(in crate::cpu) fn from_partition(partition: &Partition) -> Result<Vec<Self>> {
        alloc::collect_exact(partition.tiles().map(|tile| Self::new(tile.rows)))
    }

    pub(in crate::cpu) fn computed_nnz(&self) -> Option<u64> {
        self.chunk.as_ref().map(|chunk| chunk.len() as u64)
    }
}

pub(in crate::cpu) struct Builder<'a, T> {
    pub(in crate::cpu) cpu: &'a Cpu,
    pub(in crate::cpu) team: Team<'a>,
    pub(in crate::cpu) shape: (usize, usize),
    pub(in crate::cpu) kernel: TileKernel<'a, T>,
    /// The scratch memory limit, in bytes.
    pub(in crate::cpu) budget: u64,
    pub(in crate::cpu) progress_callback: &'a ProgressCallback,
}

impl<T: Value> Builder<'_, T> {
    /// The concatenation of `tiles`, with at most `max_nnz` entries, and the sum of their counters.
    ///
    /// # Safety
    /// The concatenated chunks must be canonical CSR: offsets that do not decrease and end at the
    /// last entry, and in each row columns that strictly increase and are below `shape.1`.
    pub(in crate::cpu) unsafe fn build(
        &self,
        mut tiles: Vec<Tile<T>>,
        max_nnz: u64,
    ) -> Result<(Csr<T>, Counters)> {
        self.progress_callback.report(0, tiles.len().max(1))?;
        let ((offsets, columns, values), counters) = if let [Tile { chunk: None, .. }] = tiles[..] {
            let chunk = self.compute_chunk(0..self.shape.0)?;
            check_size::<T>(self.shape, chunk.len() as u64)?;
            let offsets = alloc::copy_slice(&chunk.offsets)?;
            let columns = alloc::copy_slice(chunk.columns())?;
            ((offsets, columns, alloc::copy_slice(chunk.values())?), chunk.counters)
        } else {
            let mut capacity = self.estimate_entries(&mut tiles)?.min(max_nnz);
            if check_size::<T>(self.shape, capacity).is_err() {
                capacity = self.count_entries(&tiles, memory::limit())?;
                check_size::<T>(self.shape, capacity)?;
            }
            writer::concatenate(self, tiles, usize::try_from(capacity).unwrap_or(usize::MAX))?
        };
        // SAFETY: the caller guarantees it.
        Ok((unsafe { Csr::new_unchecked(self.shape.1, offsets, columns, values) }, counters))
    }

    /// The number of entries. Counting stops once a matrix of them would exceed `max_bytes`.
    pub(in crate::cpu) fn count_entries(&self, tiles: &[Tile<T>], max_bytes: u64) -> Result<u64> {
        let nnz = AtomicU64::new(0);
        let count_tile = |tile: &Tile<T>| {
            if csr_bytes::<T>(self.shape.0, nnz.load(Relaxed)) <= max_bytes {
                let tile_nnz = match tile.computed_nnz() {
                    Some(tile_nnz) => tile_nnz,
                    None => self.compute_chunk(tile.rows.clone())?.len() as u64,
                };
                nnz.fetch_add(tile_nnz, Relaxed);
            }
            Ok(())
        };
        let batch_len = TILES_PER_REPORT * self.team.size();
        for (index, batch) in tiles.chunks(batch_len).enumerate() {
            self.progress_callback.report(index * batch_len, tiles.len())?;
            let results = self.team.map(batch.len(), |task| count_tile(&batch[task]));
            results.into_iter().collect::<Result<()>>()?;
        }
        Ok(nnz.into_inner())
    }

    /// Computes evenly spaced tiles, and extrapolates their entries with a margin of one eighth.
    fn estimate_entries(&self, tiles: &mut [Tile<T>]) -> Result<u64> {
        let computed_nnz: u64 = tiles.iter().filter_map(Tile::computed_nnz).sum();
        let mut pending: Vec<_> = tiles.iter_mut().filter(|tile| tile.chunk.is_none()).collect();
        let pending_count = pending.len();
        let sample_count = (pending_count / 32).clamp(8, 64).min(pending_count);
        let tile_index = |sample: usize| (2 * sample + 1) * pending_count / (2 * sample_count);
        let sampled_nnz = AtomicU64::new(0);
        let sampled_bytes = AtomicU64::new(0);
        let chunks = self.team.map(sample_count, |sample| -> Result<_> {
            let chunk = self.compute_chunk(pending[tile_index(sample)].rows.clone())?;
            sampled_nnz.fetch_add(chunk.len() as u64, Relaxed);
            let bytes = sampled_bytes.fetch_add(chunk.heap_bytes() as u64, Relaxed);
            // A sample that does not fit the budget is computed again later.
            Ok((bytes + chunk.heap_bytes() as u64 <= self.budget / 4).then_some(chunk))
        });
        for (sample, chunk) in chunks.into_iter().enumerate() {
            pending[tile_index(sample)].chunk = chunk?;
        }
        let sampled_nnz = sampled_nnz.into_inner();
        let unsampled_count = (pending_count - sample_count) as u64;
        let extrapolated_nnz = sampled_nnz * unsampled_count * 9 / (8 * sample_count.max(1) as u64);
        Ok(computed_nnz + sampled_nnz + extrapolated_nnz)
    }

    fn compute_chunk(&self, rows: Range<usize>) -> Result<Scratch<CsrChunk<T>>> {
        self.cpu.check_cancelled()?;
        let mut chunk = CsrChunk::take(self.cpu);
        (self.kernel)(rows.clone(), &mut chunk)?;
        assert_eq!(chunk.offsets.len(), rows.len() + 1, "a kernel must end each of its rows");
        Ok(chunk)
    }
}

/// Prefetches the entries of `near_row`, and the offsets of `far_row`.
#[inline(always)]
pub(crate) fn prefetch_rows<T: Value>(a: CsrView<'_, T>, near_row: usize, far_row: usize) {
    let start = a.offsets()[near_row];
    prefetch(a.offsets(), far_row);
    prefetch(a.indices(), start);
    prefetch(a.values(), start);
    prefetch(a.values(), start + LANES - 1);
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    fn build_with_four_columns(rows: &[&[u32]]) -> Csr<f32> {
        let kernel = |range: Range<usize>, chunk: &mut CsrChunk<f32>| {
            let keep = |column, _| (true, column);
            range
                .into_iter()
                .try_for_each(|row| chunk.push_filtered_row((rows[row], &[1.0; 4]), keep))
        };
        build_rows(&Cpu::new(), (rows.len(), 4), &|row| 4 * row, &kernel).unwrap()
    }

    #[test]
    fn build_rows_panics_on_invalid_columns() {
        assert_eq!(build_with_four_columns(&[&[1, 3], &[], &[3], &[0, 2]]).nnz(), 5);
        for invalid_row in [[2, 1], [2, 2], [3, 4]] {
            assert!(catch_unwind(|| build_with_four_columns(&[&[0], &[], &invalid_row])).is_err());
        }
    }
}
