//! Multiplies one block by interpreting its descriptors, with no bounds checks: `analysis` encodes
//! only columns of the pattern and rows of the block, and uses each of the block's values once.

#![expect(clippy::undocumented_unsafe_blocks, reason = "all rest on the invariant of the module")]

use super::SlicedEll;
use super::descriptors::{CONSECUTIVE_ROWS, GroupHeader, SliceKind};
use super::values::{EncodedValues, SingleDecoder, ValueDecoder};
use crate::cpu::runtime::partition::Tile;
use crate::cpu::runtime::simd::{
    Isa, LANES, Pack, Simd, load_packed_index, prefetch_address, vectorized,
};
use crate::cpu::tuning::STREAM_PREFETCH_BYTES;
use crate::scalar::Element;

/// Writes the sums of the rows of block `tile.index`, and returns that of its carry row.
pub(super) fn multiply_block<T: Element>(
    isa: Isa,
    a: &SlicedEll<T>,
    Tile { index, .. }: Tile,
    x: &[T],
    sums: &mut [T],
) -> Option<T> {
    let Tile { rows, entries, .. } = a.layout.blocks.tile(index);
    assert_eq!((sums.len(), x.len()), (rows.len(), a.layout.pattern.shape().1));
    let descriptors = &a.layout.descriptors[index];
    macro_rules! multiply_with {
        ($decoder:expr) => {
            vectorized!(isa, |simd| unsafe {
                let next_word = descriptors.as_ptr();
                SliceKernel { simd, decoder: $decoder, next_value: entries.start, next_word }
                    .multiply(descriptors.as_ptr_range().end, x, sums)
            })
        };
    }
    match &a.values {
        EncodedValues::Constant(value) => multiply_with!([*value]),
        EncodedValues::Dictionary(codes, table) => multiply_with!((&codes[..], &**table)),
        EncodedValues::Single(values) if const { EncodedValues::<T>::IS_DOUBLE } => {
            multiply_with!(SingleDecoder(values))
        }
        EncodedValues::Single(_) => unreachable!("only f64 is stored as f32"),
        EncodedValues::Plain(values) => multiply_with!(&values[..]),
    }
}

/// Each method requires the checks of [`multiply_block`]. A `kind` argument is the header's own, as
/// a constant, and `x` starts at the header's base column.
struct SliceKernel<S, D> {
    simd: S,
    decoder: D,
    next_value: usize,
    next_word: *const u32,
}

impl<S: Simd, D> SliceKernel<S, D> {
    #[inline(always)]
    unsafe fn multiply<T: Element>(mut self, end: *const u32, x: &[T], sums: &mut [T]) -> Option<T>
    where
        D: ValueDecoder<T>,
    {
        use SliceKind::*;
        let mut carry = None;
        while self.next_word < end {
            unsafe {
                let header = self.read_words(GroupHeader::WORD_COUNT).cast::<GroupHeader>().read();
                let x = x.get_unchecked(header.base_column as usize..);
                let mut store_row = |sum: T| match sums.get_mut(usize::from(header.row)) {
                    Some(output) => *output = sum,
                    None => carry = Some(sum),
                };
                match header.kind() {
                    Diagonals => self.multiply_masked(Diagonals, header, x, sums),
                    FullDiagonals => self.multiply_masked(FullDiagonals, header, x, sums),
                    Columns => self.multiply_masked(Columns, header, x, sums),
                    Rows16 => self.multiply_rows(Rows16, header, x, sums),
                    Rows32 => self.multiply_rows(Rows32, header, x, sums),
                    SingleRow16 => store_row(self.sum_steps(SingleRow16, header, x).sum()),
                    SingleRow32 => store_row(self.sum_steps(SingleRow32, header, x).sum()),
                }
            }
        }
        carry
    }

    /// The address of the next `count` words, which it skips.
    #[inline(always)]
    fn read_words(&mut self, count: usize) -> *const u32 {
        let words = self.next_word;
        self.next_word = words.wrapping_add(count);
        words
    }

    #[inline(always)]
    unsafe fn multiply_masked<T: Element>(
        &mut self,
        kind: SliceKind,
        header: GroupHeader,
        x: &[T],
        sums: &mut [T],
    ) where
        D: ValueDecoder<T>,
    {
        let simd = self.simd;
        let step_count = usize::from(header.step_count);
        let steps = unsafe { std::slice::from_raw_parts(self.read_words(step_count), step_count) };
        prefetch_address(steps.as_ptr().wrapping_byte_add(STREAM_PREFETCH_BYTES / 4));
        let is_full = kind == SliceKind::FullDiagonals;
        for shift in (0..usize::from(header.slice_count)).map(|slice| slice * LANES) {
            // Two accumulators alternate, so that a step does not depend on the previous one.
            let mut accumulators = [Pack::zero(simd); 2];
            for &step in steps {
                let column = (step >> 8) as usize + shift;
                let mask = if is_full { u8::MAX } else { step as u8 };
                let x = match kind {
                    SliceKind::Columns => Pack::splat(simd, unsafe { *x.get_unchecked(column) }),
                    _ => unsafe { Pack::load_unchecked(simd, x, column) },
                };
                let values = unsafe { self.decoder.load(simd, self.next_value) };
                let values = if is_full || D::IS_CONSTANT { values } else { values.expand(mask) };
                let [current, other] = accumulators;
                accumulators = [other, values.mul_add(x, current).select(mask, current)];
                self.next_value += mask.count_ones() as usize;
            }
            let row = usize::from(header.row) + shift;
            unsafe { (accumulators[0] + accumulators[1]).store_unchecked(sums, row) };
        }
    }

    #[inline(always)]
    unsafe fn multiply_rows<T: Element>(
        &mut self,
        kind: SliceKind,
        header: GroupHeader,
        x: &[T],
        sums: &mut [T],
    ) where
        D: ValueDecoder<T>,
    {
        for _ in 0..header.slice_count {
            let rows = unsafe { &*self.read_words(kind.row_list_len()).cast::<[u16; LANES]>() };
            prefetch_address(self.next_word.wrapping_byte_add(STREAM_PREFETCH_BYTES / 2));
            let row_sums = unsafe { self.sum_steps(kind, header, x) };
            if header.row == CONSECUTIVE_ROWS {
                unsafe { row_sums.store_unchecked(sums, rows[0].into()) };
                continue;
            }
            // In reverse, so that a row overwrites the unused lanes that repeat it.
            let row_sums = row_sums.to_array();
            for lane in (0..LANES).rev() {
                unsafe { *sums.get_unchecked_mut(usize::from(rows[lane])) = row_sums[lane] };
            }
        }
    }

    /// The sum of each lane over the steps of one unmasked slice.
    #[inline(always)]
    unsafe fn sum_steps<T: Element>(
        &mut self,
        kind: SliceKind,
        header: GroupHeader,
        x: &[T],
    ) -> Pack<T, S>
    where
        D: ValueDecoder<T>,
    {
        let mut sums = Pack::zero(self.simd);
        unsafe {
            for _ in 0..header.step_count {
                let values = self.decoder.load(self.simd, self.next_value);
                sums = values.mul_add(self.gather_step(kind, x), sums);
                self.next_value += LANES;
            }
            for _ in 0..header.ragged_step_count {
                let mask = self.read_words(1).read() as u8;
                let values = self.decoder.load(self.simd, self.next_value);
                sums = values.mul_add(self.gather_step(kind, x), sums).select(mask, sums);
                self.next_value += mask.count_ones() as usize;
            }
        }
        sums
    }

    /// Gathers `x` at the columns of the next step.
    #[inline(always)]
    unsafe fn gather_step<T: Element>(&mut self, kind: SliceKind, x: &[T]) -> Pack<T, S> {
        let columns = self.read_words(kind.words_per_step());
        if kind.words_per_step() == LANES {
            prefetch_address(columns.wrapping_byte_add(STREAM_PREFETCH_BYTES / 2));
            return unsafe { Pack::gather(self.simd, x, |lane| load_packed_index(columns, lane)) };
        }
        unsafe { Pack::gather(self.simd, x, |lane| load_packed_index(columns.cast::<u16>(), lane)) }
    }
}
