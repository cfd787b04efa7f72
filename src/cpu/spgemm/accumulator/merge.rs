//! Rows by merging: expand the runs, merge each row's runs, and sum the products of equal columns.
//!
//! Only a column and the slot of its product go through the segmented merge. The segmented sum then
//! gathers the products in merged order and scans them eight at a time, with no branch on the data.
//! Short rows go through each stage as a batch. A long row goes in steps, with its partial sums as
//! one more run.

use std::ops::Range;

use super::{Accumulator, accumulate, select_for_search};
use crate::cpu::primitives::segmerge::key::{
    MAX_SLOT_COUNT, PackedKey, WideKey, count_index_bits, fits_u32,
};
use crate::cpu::primitives::segmerge::tile::Merger;
use crate::cpu::runtime::builder::CsrChunk;
use crate::cpu::runtime::simd::{
    Isa, LANES, Pack, Simd, SimdBase, SimdMask, mask_first_lanes, vectorized,
};
use crate::cpu::spgemm::factors::{Run, RunSource};
use crate::cpu::tuning::{BATCH_FLOPS, MIN_MERGE_STEP_FLOPS};
use crate::error::{Error, Result};
use crate::host::scratch::{Reusable, ensure_len};
use crate::scalar::Element;

/// The maximum products of a batch of short rows, for a result with `cols` columns.
pub(in super::super) fn choose_batch_flops(cols: usize) -> usize {
    // A smaller batch is faster than wide keys, down to a quarter.
    let sizes = [BATCH_FLOPS, BATCH_FLOPS / 2, BATCH_FLOPS / 4];
    sizes.into_iter().find(|&flops| fits_u32(cols, flops)).unwrap_or(BATCH_FLOPS)
}

/// Rows to merge. The first continues the chunk's incomplete row.
pub(in super::super) struct Batch<'a> {
    /// The index of each row's first run in the source, and then the end of the last row.
    pub(in super::super) row_offsets: &'a [usize],
    /// The mask row of a batch of one row.
    pub(in super::super) mask: Option<&'a [u32]>,
    /// A bound on the products, with the sums of the incomplete row.
    pub(in super::super) max_flops: usize,
    pub(in super::super) cols: usize,
}

#[derive(Default)]
pub(in super::super) struct MergeWorkspace<T> {
    narrow_merger: Merger<u32>,
    wide_merger: Merger<WideKey>,
    buffers: Buffers<T>,
}

#[derive(Default)]
struct Buffers<T> {
    products: Vec<T>,
    /// The offsets of the runs among the products.
    runs: Vec<u32>,
    /// The offsets of the rows among the runs.
    segments: Vec<u32>,
    /// For each eight merged products, their slots.
    slots: Vec<[u32; LANES]>,
    /// For each eight merged products, the lanes that end a sum.
    tails: Vec<u8>,
    /// For each eight merged products, the number of sums that end before them.
    sum_offsets: Vec<u32>,
}

impl<T: Element> Reusable for MergeWorkspace<T> {
    fn heap_bytes(&self) -> usize {
        let Buffers { products, runs, segments, slots, tails, sum_offsets } = &self.buffers;
        let input_bytes = products.heap_bytes() + runs.heap_bytes() + segments.heap_bytes();
        let sum_bytes = slots.heap_bytes() + tails.heap_bytes() + sum_offsets.heap_bytes();
        self.narrow_merger.heap_bytes() + self.wide_merger.heap_bytes() + input_bytes + sum_bytes
    }
}

impl<T: Element> MergeWorkspace<T> {
    /// Appends the rows of `batch` to `chunk`, and ends each.
    pub(in super::super) fn merge_batch(
        &mut self,
        isa: Isa,
        source: impl RunSource<T>,
        batch: &Batch<'_>,
        chunk: &mut CsrChunk<T>,
    ) -> Result<()> {
        if fits_u32(batch.cols, batch.max_flops) {
            self.buffers.merge_batch(isa, &mut self.narrow_merger, source, batch, chunk)
        } else {
            self.buffers.merge_batch(isa, &mut self.wide_merger, source, batch, chunk)
        }
    }

    /// Appends the sum of the runs with these `indices` to `chunk`, and does not end the row.
    pub(in super::super) fn merge_long_row(
        &mut self,
        isa: Isa,
        source: impl RunSource<T>,
        mut indices: Range<usize>,
        mask: Option<&[u32]>,
        cols: usize,
        chunk: &mut CsrChunk<T>,
    ) -> Result<()> {
        while !indices.is_empty() {
            // A step far above the partial sums keeps the cost of merging those again small.
            let mut max_flops = chunk.incomplete_row().len();
            let limit = (4 * max_flops).clamp(MIN_MERGE_STEP_FLOPS, MAX_SLOT_COUNT);
            let first = indices.start;
            while !indices.is_empty() && indices.start - first < limit {
                let run_len = source.run(indices.start).len();
                let flops = select_for_search(mask, run_len).map_or(run_len, <[u32]>::len);
                if indices.start > first && max_flops + flops > limit {
                    break;
                }
                max_flops += flops;
                indices.start += 1;
            }
            if max_flops > MAX_SLOT_COUNT {
                return Err(Error::Unsupported(format!(
                    "a row of the product has {max_flops} terms to merge in one step, above the \
                     limit of {MAX_SLOT_COUNT}"
                )));
            }
            let batch = Batch { row_offsets: &[first, indices.start], mask, max_flops, cols };
            self.merge_batch(isa, source, &batch, chunk)?;
            chunk.offsets.pop();
        }
        Ok(())
    }
}

/// Writes each product to the next slot, with a key of its column and that slot.
struct Expansion<'a, T, K> {
    keys: &'a mut [K],
    products: &'a mut [T],
    slot_bits: u32,
    len: usize,
    runs: &'a mut [u32],
    run_count: usize,
}

impl<T: Element, K: PackedKey> Accumulator<T> for Expansion<'_, T, K> {
    #[inline(always)]
    fn add_run<S: Simd>(&mut self, simd: S, _index: usize, run: Run<'_, T>) {
        assert!(self.len + run.len() + LANES <= self.keys.len().min(self.products.len()));
        if run.is_padded() {
            // At least one vector, so that short runs take no branch on their length.
            let mut index = 0;
            loop {
                let slot = self.len + index;
                // SAFETY: the run is padded, and so are both buffers, by the assertion.
                unsafe {
                    let (columns, products) = run.load_unchecked(simd, index);
                    let keys = &mut *self.keys.as_mut_ptr().add(slot).cast();
                    K::pack_lanes(simd, columns, slot as u32, self.slot_bits, keys);
                    products.store_unchecked(self.products, slot);
                }
                index += LANES;
                if index >= run.len() {
                    break;
                }
            }
        } else {
            for (slot, (column, product)) in (self.len..).zip(run.products()) {
                self.keys[slot] = K::pack(column, slot as u32, self.slot_bits);
                self.products[slot] = product;
            }
        }
        self.len += run.len();
        self.run_count += 1;
        self.runs[self.run_count] = self.len as u32;
    }
}

impl<T: Element> Buffers<T> {
    fn merge_batch<K: PackedKey>(
        &mut self,
        isa: Isa,
        merger: &mut Merger<K>,
        source: impl RunSource<T>,
        &Batch { row_offsets, mask, max_flops, .. }: &Batch<'_>,
        chunk: &mut CsrChunk<T>,
    ) -> Result<()> {
        let indices = row_offsets[0]..row_offsets[row_offsets.len() - 1];
        // A search makes a run of each product.
        let max_run_count = 1 + indices.len() + mask.map_or(0, |_| max_flops);
        let slot_bits = count_index_bits(max_flops);
        let keys = &mut merger.reserve(max_flops)?[..max_flops + LANES];
        let products = &mut ensure_len(&mut self.products, (1 << slot_bits) + LANES)?[..keys.len()];
        let runs = ensure_len(&mut self.runs, max_run_count + 1)?;
        let partial_sums = chunk.incomplete_row();
        let run_count = vectorized!(isa, |simd| {
            let mut expansion = Expansion { keys, products, slot_bits, len: 0, runs, run_count: 0 };
            if !partial_sums.is_empty() {
                let run = Run::from_sums(chunk.columns(), chunk.values(), partial_sums.clone());
                expansion.add_run(simd, 0, run);
            }
            accumulate(simd, &source, indices.clone(), mask, &mut expansion);
            expansion.run_count
        });
        chunk.truncate(partial_sums.start);

        self.segments.clear();
        self.segments.extend(row_offsets.iter().map(|&offset| (offset - indices.start) as u32));
        self.segments[row_offsets.len() - 1] = run_count as u32;
        let merged = merger.merge(isa, &self.segments, &self.runs[..=run_count]);
        self.sum_equal_columns(isa, merged, slot_bits, chunk)
    }

    /// The segmented sum of the products in the order of `merged`. Appends the rows to `chunk`.
    fn sum_equal_columns<K: PackedKey>(
        &mut self,
        isa: Isa,
        merged: &[K],
        slot_bits: u32,
        chunk: &mut CsrChunk<T>,
    ) -> Result<()> {
        let runs = &self.runs[..];
        let row_ends = self.segments[1..].iter().map(move |&run| runs[run as usize] as usize);
        let flops = row_ends.clone().next_back().unwrap_or(0);
        let products = &self.products[..1 << slot_bits];
        vectorized!(isa, |simd| {
            let vector_count = flops / LANES + 1;
            let slots = ensure_len(&mut self.slots, vector_count)?;
            let tails = ensure_len(&mut self.tails, vector_count)?;
            let sum_offsets = ensure_len(&mut self.sum_offsets, vector_count)?;
            let mut writer = chunk.reserve(flops)?;
            // A sum ends with its row, even if the next row starts with the same column.
            tails.fill(0);
            for last in row_ends.clone().filter_map(|end| end.checked_sub(1)) {
                tails[last / LANES] |= 1 << (last % LANES);
            }

            // Columns and slots are unpacked first, so that the gather loads its slots from memory.
            let keys = &merged.as_chunks::<LANES>().0[..vector_count];
            let next_keys = &merged[1..].as_chunks::<LANES>().0[..vector_count];
            let mut sum_count = 0;
            for index in 0..vector_count {
                let columns = K::key_lanes(simd, &keys[index], slot_bits);
                let next_columns = K::key_lanes(simd, &next_keys[index], slot_bits);
                let tail = tails[index] | columns.simd_ne(next_columns).to_bitmask() as u8;
                tails[index] = tail;
                slots[index] = K::slot_lanes(simd, &keys[index], slot_bits).to_array();
                sum_offsets[index] = sum_count as u32;
                let columns = Pack::from_array(simd, columns.to_array()).compress(tail);
                // SAFETY: no more sums have ended than products, for which `writer` has space.
                unsafe { columns.store_unchecked(writer.columns, sum_count) };
                sum_count += tail.count_ones() as usize;
            }

            let mut carry = Pack::zero(simd);
            let mut previous_tail = 0;
            for ((&tail, &offset), slots) in tails.iter().zip(&*sum_offsets).zip(&*slots) {
                // SAFETY: a slot has `slot_bits` bits, so it is an index of `products`.
                let terms = unsafe { Pack::gather(simd, products, |lane| slots[lane] as usize) };
                let sums = terms.segmented_scan(tail << 1 | previous_tail >> 7, carry);
                // SAFETY: as for the columns.
                unsafe { sums.compress(tail).store_unchecked(writer.values, offset as usize) };
                carry = sums.broadcast_last();
                previous_tail = tail;
            }

            let count_sums = |end: usize| {
                let earlier_tails = tails[end / LANES] & mask_first_lanes(end % LANES);
                (sum_offsets[end / LANES] + earlier_tails.count_ones()) as usize
            };
            writer.len = count_sums(flops);
            drop(writer);
            // `extend` would not be inlined, and so would count bits without the instruction for it.
            let first_row = chunk.offsets.len();
            let start = chunk.offsets[first_row - 1];
            chunk.offsets.resize(first_row + row_ends.len(), 0);
            for (offset, end) in chunk.offsets[first_row..].iter_mut().zip(row_ends) {
                *offset = start + count_sums(end);
            }
            Ok(())
        })
    }
}
