//! Segmented sum: the total of each segment of a sequence of terms, in O(terms + segments).
//!
//! The terms are an array, or are computed on demand, as SpMV's products are. Merge path divides
//! them into tiles, `kernel` sums each tile, and `reduce` adds up the segments that span tiles.

mod kernel;
mod reduce;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(in crate::cpu) use kernel::sum_range;
pub(in crate::cpu) use reduce::{Epilogue, Update, sum_tiles, sum_tiles_with_epilogue};

use crate::backend::check_segmented_sum;
use crate::cpu::Cpu;
use crate::cpu::runtime::partition::{Partition, Tile, choose_tile_count};
use crate::cpu::runtime::simd::{Pack, Simd, prefetch_stream, vectorized};
use crate::cpu::tuning::{MIN_SEGSUM_TILE_WORK, SEGMENT_WEIGHT};
use crate::error::Result;
use crate::scalar::Element;

/// A sequence of terms to sum.
pub(in crate::cpu) trait ReduceInput<T: Element>: Copy + Sync {
    /// Whether a term is too expensive to compute only to mask it away.
    const IS_EXPENSIVE: bool;

    fn len(self) -> usize;

    /// # Safety
    /// `index < self.len()`.
    unsafe fn term(self, index: usize) -> T;

    /// The eight terms from `index` on.
    ///
    /// # Safety
    /// `index + 8 <= self.len()`.
    unsafe fn pack<S: Simd>(self, simd: S, index: usize) -> Pack<T, S>;
}

impl<T: Element> ReduceInput<T> for &[T] {
    const IS_EXPENSIVE: bool = false;

    #[inline(always)]
    fn len(self) -> usize {
        <[T]>::len(self)
    }

    #[inline(always)]
    unsafe fn term(self, index: usize) -> T {
        // SAFETY: guaranteed by the caller.
        unsafe { *self.get_unchecked(index) }
    }

    #[inline(always)]
    unsafe fn pack<S: Simd>(self, simd: S, index: usize) -> Pack<T, S> {
        prefetch_stream(self, index);
        // SAFETY: guaranteed by the caller.
        unsafe { Pack::load_unchecked(simd, self, index) }
    }
}

/// Updates `output[s]` with the sum of the terms `offsets[s]..offsets[s + 1]`.
///
/// # Safety
/// `offsets` must not decrease, and must end at `terms.len()`.
pub(in crate::cpu) unsafe fn sum_segments<T: Element>(
    cpu: &Cpu,
    offsets: &[usize],
    terms: impl ReduceInput<T>,
    update: Update<T>,
    output: &mut [T],
) -> Result<()> {
    // SAFETY: guaranteed by the caller.
    sum_tiles(cpu, &partition_segments(offsets), update, output, &|tile, sums| unsafe {
        kernel::sum_tile(cpu.isa, offsets, terms, tile, sums)
    })
}

/// Sums the segments of `values`. Each tile validates its own offsets, to save a pass over memory.
pub(in crate::cpu) fn sum_segments_checked<T: Element>(
    cpu: &Cpu,
    offsets: &[usize],
    values: &[T],
    sums: &mut [T],
) -> Result<()> {
    if offsets.len() != sums.len() + 1 || offsets[0] != 0 || offsets[sums.len()] != values.len() {
        return check_segmented_sum(offsets, values.len(), sums.len());
    }
    let is_valid = AtomicBool::new(true);
    let sum_tile = |tile: Tile, sums: &mut [T]| {
        let bounds = &offsets[tile.rows.start..offsets.len().min(tile.rows.end + 2)];
        let is_sorted = vectorized!(cpu.isa, |_simd| {
            bounds.iter().zip(&bounds[1..]).fold(true, |all, (start, end)| all & (start <= end))
        });
        if !is_sorted || bounds[bounds.len() - 1].max(tile.entries.end) > values.len() {
            is_valid.store(false, Relaxed);
            return None;
        }
        // SAFETY: all offsets that this tile reads are checked above.
        unsafe { kernel::sum_tile(cpu.isa, offsets, values, tile, sums) }
    };
    sum_tiles(cpu, &partition_segments(offsets), Update::OVERWRITE, sums, &sum_tile)?;
    if is_valid.into_inner() {
        Ok(())
    } else {
        check_segmented_sum(offsets, values.len(), sums.len())
    }
}

#[inline]
fn partition_segments(offsets: &[usize]) -> Partition {
    let work = offsets[offsets.len() - 1] + SEGMENT_WEIGHT * (offsets.len() - 1);
    Partition::merge_path(offsets, choose_tile_count(work, MIN_SEGSUM_TILE_WORK), SEGMENT_WEIGHT)
}
