//! Moves values between CSR order and the order of the descriptors, in O(entries).

use std::mem::MaybeUninit;

use super::descriptors::{GroupHeader, SliceKind};
use super::{Block, SliceLayout};
use crate::cpu::Cpu;
use crate::cpu::runtime::partition::Tile;
use crate::cpu::runtime::simd::{LANES, vectorized};
use crate::error::Result;
use crate::host::Splittable;
use crate::host::alloc::{self, UninitVec};
use crate::scalar::Element;

impl SliceLayout {
    /// A new array of the encoded `values` in descriptor order, padded with [`LANES`] zeros.
    pub(super) fn reorder<T: Element, E: bytemuck::Pod + Send>(
        &self,
        cpu: &Cpu,
        values: &[T],
        encode: impl Fn(T) -> E + Sync,
    ) -> Result<Vec<E>> {
        let nnz = self.pattern.nnz();
        let mut output = UninitVec::new(nnz + LANES)?;
        output.slots()[nnz..].fill(MaybeUninit::zeroed());
        self.reorder_into(cpu, values, output.slots(), |value| MaybeUninit::new(encode(value)))?;
        // SAFETY: the blocks cover the entries, and `reorder_block` asserts that it fills each.
        Ok(unsafe { output.assume_init(nnz + LANES) })
    }

    pub(super) fn reorder_into<T: Element, E: Send>(
        &self,
        cpu: &Cpu,
        values: &[T],
        output: &mut [E],
        encode: impl Fn(T) -> E + Sync,
    ) -> Result<()> {
        let reorder_tile = |tile: Tile, output: &mut [E]| {
            let values = &values[tile.entries.clone()];
            vectorized!(cpu.isa, |_simd| self.reorder_block(tile, values, output, &encode));
        };
        self.blocks.for_each(cpu, output, |boundary| boundary.entry, reorder_tile)
    }

    /// The values in CSR order, where `decode(index)` reads them in descriptor order.
    pub(super) fn restore_csr_order<T: Element>(
        &self,
        cpu: &Cpu,
        decode: impl Fn(usize) -> T + Sync,
    ) -> Result<Vec<T>> {
        let restore_tile = |tile: Tile, values: &mut [T]| {
            let identity = Vec::from_iter(0..values.len() as u32);
            let mut permutation = identity.clone();
            self.reorder_block(tile.clone(), &identity, &mut permutation, std::convert::identity);
            for (index, csr_index) in tile.entries.zip(permutation) {
                values[csr_index as usize] = decode(index);
            }
        };
        let mut values = alloc::zeroed(self.pattern.nnz())?;
        self.blocks.for_each(cpu, &mut values[..], |boundary| boundary.entry, restore_tile)?;
        Ok(values)
    }

    #[inline(always)]
    fn reorder_block<T: Copy, E: Send>(
        &self,
        tile: Tile,
        values: &[T],
        mut output: &mut [E],
        encode: impl Fn(T) -> E,
    ) {
        let mut words = &self.descriptors[tile.index][..];
        let block = Block::new(&self.pattern, tile);
        while let Some(header) = GroupHeader::read(&mut words) {
            let kind = header.kind();
            let row = usize::from(header.row);
            let steps_len = usize::from(header.step_count) * kind.words_per_step();
            let ragged_len = usize::from(header.ragged_step_count) * (1 + kind.words_per_step());
            let mut slice_words = &words[..kind.row_list_len() + steps_len + ragged_len];
            for slice in 0..usize::from(header.slice_count) {
                if slice == 0 || !kind.is_masked() {
                    slice_words = words.split_off(..slice_words.len()).expect("a whole slice");
                }
                let (row_list, steps) = slice_words.split_at(kind.row_list_len());
                let mut cursors: [usize; LANES] = match kind {
                    SliceKind::Rows16 | SliceKind::Rows32 => {
                        let rows: [u16; LANES] = bytemuck::cast_slice(row_list)[0];
                        rows.map(|row| block.row_start(row.into()))
                    }
                    SliceKind::SingleRow16 | SliceKind::SingleRow32 => {
                        let row = &values[block.row_start(row)..block.row_start(row + 1)];
                        let slots = output.take_front(row.len()).iter_mut();
                        slots.zip(row).for_each(|(slot, &value)| *slot = encode(value));
                        continue;
                    }
                    _ => std::array::from_fn(|lane| block.row_start(row + slice * LANES + lane)),
                };
                for step in steps[..steps_len].chunks_exact(kind.words_per_step()) {
                    let mask = if kind.is_masked() { step[0] as u8 } else { u8::MAX };
                    reorder_step(mask, &mut cursors, values, &mut output, &encode);
                }
                for step in steps[steps_len..].chunks_exact(1 + kind.words_per_step()) {
                    reorder_step(step[0] as u8, &mut cursors, values, &mut output, &encode);
                }
            }
        }
        assert!(output.is_empty());
    }
}

/// Appends the next value of each lane of `mask` to `output`.
#[inline(always)]
fn reorder_step<T: Copy, E: Send>(
    mut mask: u8,
    cursors: &mut [usize; LANES],
    values: &[T],
    output: &mut &mut [E],
    encode: impl Fn(T) -> E,
) {
    let slots = output.take_front(mask.count_ones() as usize);
    if let Some(slots) = slots.as_mut_array::<LANES>() {
        for lane in 0..LANES {
            slots[lane] = encode(values[cursors[lane]]);
            cursors[lane] += 1;
        }
        return;
    }
    for slot in slots {
        let cursor = &mut cursors[mask.trailing_zeros() as usize % LANES];
        *slot = encode(values[*cursor]);
        *cursor += 1;
        mask &= mask - 1;
    }
}
