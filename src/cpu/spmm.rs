//! A sparse matrix times a dense block, `Y = αAX + βY`, with both blocks in row-major order, in
//! O(entries · width).
//!
//! Up to 64 sums of a row of Y stay in registers while the rows of X that A selects are added in.

use std::ops::Range;

use super::Cpu;
use super::primitives::counting_sort::estimate_distinct_keys;
use super::primitives::segsum::Update;
use super::runtime::partition::{Partition, Tile, choose_tile_count};
use super::runtime::simd::{LANES, Pack, prefetch, vectorized};
use crate::cpu::tuning::{MAX_CACHED_BLOCK_BYTES, MIN_ROW_TILE_WORK, SPMM_PREFETCH_DISTANCE};
use crate::error::Result;
use crate::matrix::CsrView;
use crate::scalar::Element;

pub(super) fn spmm<T: Element>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    x: &[T],
    width: usize,
    update: Update<T>,
    y: &mut [T],
) -> Result<()> {
    assert_eq!(a.cols().checked_mul(width), Some(x.len()));
    let multiply_tile = |Tile { rows, entries, .. }, y: &mut [T]| {
        // The hardware does not prefetch rows of X that are mostly far apart.
        let sample = &a.indices()[entries.start..entries.end.min(entries.start + 256)];
        let prefetches = size_of_val(x) > MAX_CACHED_BLOCK_BYTES
            && 2 * estimate_distinct_keys(sample, 3) > sample.len();
        let kernel = SpmmKernel { a, rows, x, width, update, prefetches };
        let mut column = 0;
        while column < width {
            column += vectorized!(cpu.isa, |simd| match width - column {
                64.. if Pack::<T, _>::fit_in_registers(simd, 8) => kernel.multiply::<64>(column, y),
                32.. => kernel.multiply::<32>(column, y),
                16.. => kernel.multiply::<16>(column, y),
                8.. => kernel.multiply::<8>(column, y),
                4.. => kernel.multiply::<4>(column, y),
                3 => kernel.multiply::<3>(column, y),
                2 => kernel.multiply::<2>(column, y),
                _ => kernel.multiply::<1>(column, y),
            });
        }
    };
    let work = (a.nnz() + a.rows()).saturating_mul(1 + width / LANES);
    let tile_count = choose_tile_count(work, MIN_ROW_TILE_WORK).min(a.rows());
    let partition = Partition::whole_rows(a.offsets(), tile_count);
    partition.for_each(cpu, y, |boundary| width * boundary.row, multiply_tile)
}

/// `x` has `width` values for each column of `a`.
struct SpmmKernel<'a, T> {
    a: CsrView<'a, T>,
    rows: Range<usize>,
    x: &'a [T],
    width: usize,
    update: Update<T>,
    prefetches: bool,
}

impl<T: Element> SpmmKernel<'_, T> {
    /// Computes `COUNT` columns of `y` from `first_column` on, and returns `COUNT`.
    #[inline(always)]
    fn multiply<const COUNT: usize>(&self, first_column: usize, y: &mut [T]) -> usize {
        let &Self { a, ref rows, x, width, update, prefetches } = self;
        assert!(first_column + COUNT <= width);
        let indices = a.indices();
        let values = a.values();
        let bounds = a.offsets()[rows.start..=rows.end].array_windows();
        for (&[start, end], y) in bounds.zip(y.chunks_exact_mut(width)) {
            let mut sums = [T::ZERO; COUNT];
            for entry in start..end {
                if prefetches && let Some(&row) = indices.get(entry + SPMM_PREFETCH_DISTANCE) {
                    let lines = (0..COUNT).step_by(64 / size_of::<T>()).chain([COUNT - 1]);
                    lines.for_each(|lane| prefetch(x, row as usize * width + first_column + lane));
                }
                // SAFETY: a view's offsets lie within its entries, X has a row for each of its
                // columns, and the assertion keeps the lanes within that row.
                let (factor, terms) = unsafe {
                    let index = *indices.get_unchecked(entry) as usize * width + first_column;
                    (*values.get_unchecked(entry), &*x.as_ptr().add(index).cast::<[T; COUNT]>())
                };
                // Were `sums` never borrowed, rustc would pass its own address to `apply_update`.
                for (sum, &term) in sums.iter_mut().zip(terms) {
                    *sum = sum.plus(factor.times(term));
                }
            }
            let output = y[first_column..].first_chunk_mut().expect("the columns are within width");
            if update.is_overwrite() { *output = sums } else { apply_update(update, sums, output) }
        }
        COUNT
    }
}

/// Not inlined, so that the sums need no address where they only overwrite.
#[inline(never)]
fn apply_update<T: Element, const COUNT: usize>(
    update: Update<T>,
    sums: [T; COUNT],
    output: &mut [T; COUNT],
) {
    sums.into_iter().zip(output).for_each(|(sum, output)| update.apply(sum, output));
}
