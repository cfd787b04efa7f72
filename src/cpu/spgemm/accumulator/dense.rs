//! The dense accumulator (SPA): an array of sums over a row's column range, with a bitmap of the
//! columns that have one. Scanning the bitmap gives the row in order, in O(products + width / 512).

use std::ops::Range;

use super::{Accumulator, accumulate};
use crate::cpu::runtime::builder::CsrChunk;
use crate::cpu::runtime::simd::{LANES, Pack, Simd, SimdBase, SimdMask, push_set_bits};
use crate::cpu::spgemm::blocks::BlockPattern;
use crate::cpu::spgemm::factors::{Factors, Prefetch, Run};
use crate::error::Result;
use crate::host::scratch::{Reusable, ensure_len};
use crate::scalar::Element;

/// The columns that one vector of the bitmap covers. A column range is aligned to this.
const ALIGNMENT: usize = LANES * 64;

/// Skips one element after each 64, so that columns a power of two apart use different cache sets.
#[inline(always)]
fn pad_index(index: usize) -> usize {
    index + index / 64
}

/// Between rows, all sums and all bits are zero.
#[derive(Default)]
pub(in super::super) struct DenseWorkspace<T> {
    sums: Vec<T>,
    bitmap: Vec<u64>,
    nonzero_words: Vec<u32>,
}

impl<T: Element> Reusable for DenseWorkspace<T> {
    fn heap_bytes(&self) -> usize {
        self.sums.heap_bytes() + self.bitmap.heap_bytes() + self.nonzero_words.heap_bytes()
    }
}

/// Some entries of a row of A, with bounds on the sum of their runs.
pub(in super::super) struct DenseRow<'a, T> {
    factors: &'a Factors<'a, T>,
    entries: Range<usize>,
    /// A range that holds every column of the runs, on which unchecked indexing relies.
    columns: Range<usize>,
    max_nnz: usize,
}

impl<'a, T: Element> DenseRow<'a, T> {
    /// `None` if the runs span more than `max_width` columns.
    #[inline(always)]
    pub(in super::super) fn new(
        factors: &'a Factors<'a, T>,
        entries: Range<usize>,
        max_flops: usize,
        max_width: usize,
    ) -> Option<Self> {
        let range = factors.find_column_range(entries.clone(), &[], max_width)?;
        let start = *range.start() as usize / ALIGNMENT * ALIGNMENT;
        let columns = start..(*range.end() as usize + 1).next_multiple_of(ALIGNMENT);
        Some(Self { factors, entries, max_nnz: max_flops.min(columns.len()), columns })
    }
}

/// Covers the columns of the one [`DenseRow`] whose runs it is given.
struct DenseAccumulator<'a, T> {
    first_column: usize,
    sums: &'a mut [T],
    bitmap: &'a mut [u64],
}

impl<T: Element> Accumulator<T> for DenseAccumulator<'_, T> {
    #[inline(always)]
    fn add_run<S: Simd>(&mut self, _simd: S, _index: usize, run: Run<'_, T>) {
        for (column, product) in run.products() {
            let index = column as usize - self.first_column;
            // SAFETY: both arrays cover the run's columns.
            unsafe {
                let sum = self.sums.get_unchecked_mut(pad_index(index));
                *sum = sum.plus(product);
                *self.bitmap.get_unchecked_mut(index / 64) |= 1 << (index % 64);
            }
        }
    }
}

/// The same sums and bitmap, indexed by blocks of eight columns.
struct BlockedAccumulator<'a, T> {
    pattern: &'a BlockPattern,
    a_columns: &'a [u32],
    first_block: usize,
    sums: &'a mut [[T; LANES]],
    masks: &'a mut [u8],
}

impl<T: Element> Accumulator<T> for BlockedAccumulator<'_, T> {
    const PREFETCH: Prefetch = Prefetch::Nothing;

    #[inline(always)]
    fn add_run<S: Simd>(&mut self, simd: S, entry: usize, run: Run<'_, T>) {
        if !run.is_padded() {
            for (column, product) in run.products() {
                let block = column as usize / LANES - self.first_block;
                let sum = &mut self.sums[pad_index(block)][column as usize % LANES];
                *sum = sum.plus(product);
                self.masks[block] |= 1 << (column as usize % LANES);
            }
            return;
        }
        let mut index = 0;
        for &word in self.pattern.row(self.a_columns[entry] as usize) {
            let block = (word >> 8) as usize - self.first_block;
            let mask = word as u8;
            // SAFETY: both arrays cover the run's blocks, whose masks add up to its length.
            unsafe {
                // A masked sum would become a masked store, from which no later load can forward.
                let products = run.load_unchecked(simd, index).1.expand(mask).keep(mask);
                let sums = self.sums.get_unchecked_mut(pad_index(block));
                *sums = (Pack::from_array(simd, *sums) + products).to_array();
                *self.masks.get_unchecked_mut(block) |= mask;
            }
            index += mask.count_ones() as usize;
        }
    }
}

impl<T: Element> DenseWorkspace<T> {
    /// Appends the sum of the runs of `row` to `chunk`.
    #[inline(always)]
    pub(in super::super) fn sum_row<S: Simd>(
        &mut self,
        simd: S,
        row: &DenseRow<'_, T>,
        chunk: &mut CsrChunk<T>,
    ) -> Result<()> {
        // Everything is allocated first, because an error must leave the workspace zero.
        let word_count = row.columns.len() / 64;
        let mut writer = chunk.reserve(row.max_nnz + 64)?;
        let nonzero_words = ensure_len(&mut self.nonzero_words, word_count + 64)?;
        let bitmap = ensure_len(&mut self.bitmap, word_count)?;
        let sums = ensure_len(&mut self.sums, pad_index(row.columns.len()))?;
        let first_column = row.columns.start;
        let mut accumulator = DenseAccumulator { first_column, sums, bitmap };
        accumulate(simd, row.factors, row.entries.clone(), None, &mut accumulator);

        let mut nonzero_count = 0;
        for (first_word, words) in (0..).step_by(64).zip(bitmap.chunks(64)) {
            // The first arm is unrolled.
            let bits = match words.first_chunk::<64>() {
                Some(words) => find_nonzero::<S, S::u64s>(simd, words),
                None => find_nonzero::<S, S::u64s>(simd, words),
            };
            push_positions(simd, bits, first_word, nonzero_words, &mut nonzero_count);
        }
        for &word in &nonzero_words[..nonzero_count] {
            let bits = std::mem::take(&mut bitmap[word as usize]);
            push_positions(
                simd,
                bits,
                first_column as u32 + word * 64,
                writer.columns,
                &mut writer.len,
            );
        }
        for (value, &column) in writer.values.iter_mut().zip(&writer.columns[..writer.len]) {
            *value =
                std::mem::replace(&mut sums[pad_index(column as usize - first_column)], T::ZERO);
        }
        Ok(())
    }

    /// As [`sum_row`](Self::sum_row), by the blocks of B, which `pattern` describes.
    ///
    /// # Safety
    /// `pattern` must have been made from the right factor of `row`.
    #[inline(always)]
    pub(in super::super) unsafe fn sum_blocked_row<S: Simd>(
        &mut self,
        simd: S,
        row: &DenseRow<'_, T>,
        pattern: &BlockPattern,
        chunk: &mut CsrChunk<T>,
    ) -> Result<()> {
        let mut writer = chunk.reserve(row.max_nnz)?;
        let sums =
            ensure_aligned_len(&mut self.sums, pad_index(row.columns.len()))?.as_chunks_mut().0;
        let masks =
            bytemuck::must_cast_slice_mut(ensure_len(&mut self.bitmap, row.columns.len() / 64)?);
        let a_columns = row.factors.a().indices();
        let first_block = row.columns.start / LANES;
        let mut accumulator = BlockedAccumulator { pattern, a_columns, first_block, sums, masks };
        accumulate(simd, row.factors, row.entries.clone(), None, &mut accumulator);

        let lanes = Pack::from_array(simd, std::array::from_fn(|lane| lane as u32));
        let groups = masks.as_chunks_mut::<64>().0.iter_mut().zip(sums.as_chunks_mut::<65>().0);
        for (group, (masks, sums)) in groups.enumerate() {
            let mut bits = find_nonzero::<S, S::u8s>(simd, masks);
            while bits != 0 {
                let block = bits.trailing_zeros() as usize;
                let first_column = row.columns.start + group * ALIGNMENT + block * LANES;
                writer.push_lanes(
                    std::mem::take(&mut masks[block]),
                    lanes + Pack::splat(simd, first_column as u32),
                    Pack::from_array(simd, std::mem::replace(&mut sums[block], [T::ZERO; LANES])),
                );
                bits &= bits - 1;
            }
        }
        Ok(())
    }
}

/// `len` values of `buffer` that start on a cache line, if the size of `T` allows.
#[inline(always)]
pub(in super::super) fn ensure_aligned_len<T: Element>(
    buffer: &mut Vec<T>,
    len: usize,
) -> Result<&mut [T]> {
    let values = ensure_len(buffer, len + 2 * LANES)?;
    let start = values.as_ptr().addr().wrapping_neg() % 64 / size_of::<T>();
    Ok(&mut values[start..][..len])
}

/// A bit for each of up to 64 `values` that is not zero. Their length is a multiple of `V::LEN`.
#[inline(always)]
fn find_nonzero<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element]) -> u64 {
    let zero = V::splat(simd, Default::default());
    let mut bits = 0;
    for (index, vector) in values.chunks_exact(V::LEN).enumerate() {
        bits |= V::from_slice(simd, vector).simd_ne(zero).to_bitmask() << (index * V::LEN);
    }
    bits
}

/// Appends `base` plus the position of each set bit to `output[..len]`, which has 64 more elements.
#[inline(always)]
fn push_positions<S: Simd>(simd: S, bits: u64, base: u32, output: &mut [u32], len: &mut usize) {
    push_set_bits(simd, bits, base, output[*len..].first_chunk_mut().expect("64 were reserved"));
    *len += bits.count_ones() as usize;
}
