//! Accumulators that keep only the columns of a mask row, in O(products + mask entries).

use std::ops::Range;

use fearless_simd::u32x8;

use super::{Accumulator, accumulate};
use crate::cpu::runtime::builder::EntryWriter;
use crate::cpu::runtime::simd::{
    LANES, Pack, Simd, SimdBase, SimdMask, load_padded, mask_first_lanes,
};
use crate::cpu::spgemm::factors::{Factors, Run};
use crate::cpu::spgemm::stats::Method;
use crate::cpu::tuning::{
    HASH_BUCKETS_PER_COLUMN, MAX_HASH_CANDIDATES, MAX_VECTOR_MASK_FLOPS, MIN_HASH_BUCKETS,
};
use crate::error::Result;
use crate::host::scratch::{Reusable, ensure_len};
use crate::matrix::PatternView;
use crate::scalar::Element;

/// The columns of the dense accumulator. It stays in the L2 cache, and a `u16` indexes it.
const DENSE_WIDTH: usize = 1 << u16::BITS;

/// Between rows, `buckets` is zero. A row clears the other elements that it will read.
#[derive(Default)]
pub(in super::super) struct MaskedWorkspace<T> {
    sums: Vec<T>,
    has_sum: Vec<bool>,
    buckets: Vec<u32>,
    links: Vec<u32>,
    candidate_columns: Vec<u32>,
    candidate_products: Vec<T>,
}

impl<T: Element> Reusable for MaskedWorkspace<T> {
    fn heap_bytes(&self) -> usize {
        self.sums.heap_bytes()
            + self.has_sum.heap_bytes()
            + self.buckets.heap_bytes()
            + self.links.heap_bytes()
    }
}

impl<T: Element> MaskedWorkspace<T> {
    /// Appends the entries of `row`, which has so many `flops`, in the columns of `mask`.
    #[inline(always)]
    pub(in super::super) fn sum_row<S: Simd>(
        &mut self,
        simd: S,
        factors: &Factors<'_, T>,
        mask: PatternView<'_>,
        row: usize,
        flops: u64,
        writer: &mut EntryWriter<'_, T>,
    ) -> Result<Method> {
        let entries = factors.a().row_range(row);
        let mask_columns = mask.row(row);
        if mask_columns.len() <= LANES && flops <= MAX_VECTOR_MASK_FLOPS {
            let columns = load_padded(mask.indices, mask.offsets[row]);
            let mut accumulator = VectorAccumulator { columns, sums: [T::ZERO; LANES], has_sum: 0 };
            accumulate(simd, factors, entries, None, &mut accumulator);
            let lanes = accumulator.has_sum & mask_first_lanes(mask_columns.len());
            let sums = Pack::from_array(simd, accumulator.sums);
            writer.push_lanes(lanes, Pack::from_array(simd, columns), sums);
            Ok(Method::MaskedVector)
        } else if factors.b().cols() <= DENSE_WIDTH
            || factors.find_column_range(entries.clone(), mask_columns, DENSE_WIDTH).is_some()
        {
            self.sum_dense(simd, factors, entries, mask_columns, writer)?;
            Ok(Method::MaskedDense)
        } else {
            self.sum_hashed(simd, factors, entries, mask_columns, writer)?;
            Ok(Method::MaskedHash)
        }
    }

    #[inline(always)]
    fn sum_dense<S: Simd>(
        &mut self,
        simd: S,
        factors: &Factors<'_, T>,
        entries: Range<usize>,
        mask_columns: &[u32],
        writer: &mut EntryWriter<'_, T>,
    ) -> Result<()> {
        let sums = ensure_len(&mut self.sums, DENSE_WIDTH)?;
        let has_sum = ensure_len(&mut self.has_sum, DENSE_WIDTH)?;
        for &column in mask_columns {
            sums[wrap_column(column)] = T::ZERO;
            has_sum[wrap_column(column)] = false;
        }
        let mut accumulator = MaskedDenseAccumulator { sums, has_sum };
        accumulate(simd, factors, entries, Some(mask_columns), &mut accumulator);
        for &column in mask_columns {
            writer.push_if(has_sum[wrap_column(column)], column, sums[wrap_column(column)]);
        }
        Ok(())
    }

    #[inline(always)]
    fn sum_hashed<S: Simd>(
        &mut self,
        simd: S,
        factors: &Factors<'_, T>,
        entries: Range<usize>,
        mask_columns: &[u32],
        writer: &mut EntryWriter<'_, T>,
    ) -> Result<()> {
        let min_bucket_count = HASH_BUCKETS_PER_COLUMN * mask_columns.len();
        let bucket_count =
            min_bucket_count.min(factors.b().cols()).max(MIN_HASH_BUCKETS).next_power_of_two();
        let mut table = HashAccumulator {
            mask_columns,
            hash_shift: u32::BITS - bucket_count.ilog2(),
            buckets: ensure_len(&mut self.buckets, bucket_count)?,
            links: ensure_len(&mut self.links, mask_columns.len())?,
            sums: ensure_len(&mut self.sums, mask_columns.len())?,
            has_sum: ensure_len(&mut self.has_sum, mask_columns.len())?,
            candidate_columns: ensure_len(
                &mut self.candidate_columns,
                MAX_HASH_CANDIDATES + LANES,
            )?,
            candidate_products: ensure_len(
                &mut self.candidate_products,
                MAX_HASH_CANDIDATES + LANES,
            )?,
            candidate_count: 0,
        };
        for (slot, &column) in mask_columns.iter().enumerate() {
            let bucket = &mut table.buckets[hash_column(column, table.hash_shift)];
            table.links[slot] = std::mem::replace(bucket, slot as u32 + 1);
            table.sums[slot] = T::ZERO;
            table.has_sum[slot] = false;
        }
        accumulate(simd, factors, entries, Some(mask_columns), &mut table);
        table.add_candidates();
        for (slot, &column) in mask_columns.iter().enumerate() {
            table.buckets[hash_column(column, table.hash_shift)] = 0;
            writer.push_if(table.has_sum[slot], column, table.sums[slot]);
        }
        Ok(())
    }
}

/// Compares each product's column with a mask row that fits one vector.
struct VectorAccumulator<T> {
    columns: [u32; LANES],
    sums: [T; LANES],
    has_sum: u8,
}

impl<T: Element> Accumulator<T> for VectorAccumulator<T> {
    #[inline(always)]
    fn add_run<S: Simd>(&mut self, simd: S, _index: usize, run: Run<'_, T>) {
        let mut sums = Pack::from_array(simd, self.sums);
        for (column, product) in run.products() {
            let lane = u32x8::load_array(simd, self.columns).simd_eq(column).to_bitmask() as u8;
            sums = (sums + Pack::splat(simd, product)).select(lane, sums);
            self.has_sum |= lane;
        }
        self.sums = sums.to_array();
    }
}

/// Adds every product, which costs less than testing it against the mask first.
struct MaskedDenseAccumulator<'a, T> {
    sums: &'a mut [T],
    has_sum: &'a mut [bool],
}

/// An index that is distinct for any [`DENSE_WIDTH`] consecutive columns.
#[inline(always)]
fn wrap_column(column: u32) -> usize {
    usize::from(column as u16)
}

impl<T: Element> Accumulator<T> for MaskedDenseAccumulator<'_, T> {
    #[inline(always)]
    fn add_run<S: Simd>(&mut self, _simd: S, _index: usize, run: Run<'_, T>) {
        for (column, product) in run.products() {
            let index = wrap_column(column);
            self.sums[index] = self.sums[index].plus(product);
            self.has_sum[index] = true;
        }
    }
}

/// A chained hash table of a mask row. A slot is an index in that row, and a link is a slot plus
/// one, or zero. Products are tested eight at a time, and those in empty buckets are dropped.
struct HashAccumulator<'a, T> {
    mask_columns: &'a [u32],
    /// There are 2^(32 − `hash_shift`) buckets.
    hash_shift: u32,
    buckets: &'a mut [u32],
    links: &'a mut [u32],
    sums: &'a mut [T],
    has_sum: &'a mut [bool],
    candidate_columns: &'a mut [u32],
    candidate_products: &'a mut [T],
    candidate_count: usize,
}

/// 2³² divided by the golden ratio.
const HASH_MULTIPLIER: u32 = 0x9E37_79B1;

/// Fibonacci hashing, after an xorshift so that no stride of columns keeps to a few buckets.
#[inline(always)]
fn hash_column(column: u32, shift: u32) -> usize {
    ((column ^ column >> 15).wrapping_mul(HASH_MULTIPLIER) >> shift) as usize
}

impl<T: Element> Accumulator<T> for HashAccumulator<'_, T> {
    #[inline(always)]
    fn add_run<S: Simd>(&mut self, simd: S, _index: usize, run: Run<'_, T>) {
        for index in (0..run.len()).step_by(LANES) {
            let (columns, products) = run.load(simd, index);
            let columns = u32x8::load_array(simd, columns);
            // `hash_column` of each lane.
            let hashes =
                (((columns ^ columns >> 15) * HASH_MULTIPLIER) >> self.hash_shift).to_array();
            // SAFETY: a hash has 32 − `hash_shift` bits, so it is the index of a bucket.
            let links = unsafe { Pack::gather(simd, self.buckets, |lane| hashes[lane] as usize) };
            let is_occupied = u32x8::load_array(simd, links.to_array()).simd_ne(0);
            let lanes = is_occupied.to_bitmask() as u8 & mask_first_lanes(run.len() - index);
            let columns = Pack::from_array(simd, columns.to_array()).compress(lanes);
            columns.store(self.candidate_columns, self.candidate_count);
            products.compress(lanes).store(self.candidate_products, self.candidate_count);
            self.candidate_count += lanes.count_ones() as usize;
            if self.candidate_count >= MAX_HASH_CANDIDATES {
                self.add_candidates();
            }
        }
    }
}

impl<T: Element> HashAccumulator<'_, T> {
    /// Adds the candidates whose columns are in the mask. The others only share a bucket with one.
    #[inline(always)]
    fn add_candidates(&mut self) {
        let columns = &self.candidate_columns[..std::mem::take(&mut self.candidate_count)];
        for (&column, &product) in columns.iter().zip(&*self.candidate_products) {
            let mut slot =
                (self.buckets[hash_column(column, self.hash_shift)] as usize).wrapping_sub(1);
            while let Some(&mask_column) = self.mask_columns.get(slot) {
                if mask_column == column {
                    self.sums[slot] = self.sums[slot].plus(product);
                    self.has_sum[slot] = true;
                    break;
                }
                slot = (self.links[slot] as usize).wrapping_sub(1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hash_spreads_columns_of_any_stride() {
        let powers_of_two = (0..23).map(|bits| 1 << bits);
        let fibonacci_numbers = [987, 2584, 4181, 46_368, 832_040, 2_178_309];
        for stride in powers_of_two.chain(fibonacci_numbers).chain((1..3000).map(|n| 257 * n)) {
            let mut chain_lengths = [0; MIN_HASH_BUCKETS];
            let shift = u32::BITS - MIN_HASH_BUCKETS.ilog2();
            (0..256).for_each(|index| chain_lengths[hash_column(index * stride, shift)] += 1);
            let mean_chain_len = chain_lengths.iter().map(|len| len * len).sum::<u32>() / 256;
            assert!(mean_chain_len <= 2, "stride {stride}: chains of {mean_chain_len}");
        }
    }
}
