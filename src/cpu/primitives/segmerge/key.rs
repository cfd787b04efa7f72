//! A key packed with the slot of its value, which makes it unique and so the merge stable.

use fearless_simd::u32x8;

use crate::cpu::runtime::simd::network::Key;
use crate::cpu::runtime::simd::{LANES, Simd, SimdBase};

/// A key and a slot in one word, ordered by key and then by slot.
pub(in crate::cpu) trait PackedKey: Key + Default {
    /// `slot` has at most `slot_bits` bits, and `key` fits the rest.
    fn pack(key: u32, slot: u32, slot_bits: u32) -> Self;
    fn key(self, slot_bits: u32) -> u32;
    fn slot(self, slot_bits: u32) -> u32;

    /// Packs eight keys with the slots from `first_slot` on.
    #[inline(always)]
    fn pack_lanes<S: Simd>(
        _simd: S,
        keys: [u32; LANES],
        first_slot: u32,
        slot_bits: u32,
        packed: &mut [Self; LANES],
    ) {
        for lane in 0..LANES {
            packed[lane] = Self::pack(keys[lane], first_slot + lane as u32, slot_bits);
        }
    }

    #[inline(always)]
    fn key_lanes<S: Simd>(simd: S, packed: &[Self; LANES], slot_bits: u32) -> u32x8<S> {
        u32x8::from_fn(simd, |lane| packed[lane].key(slot_bits))
    }

    #[inline(always)]
    fn slot_lanes<S: Simd>(simd: S, packed: &[Self; LANES], slot_bits: u32) -> u32x8<S> {
        u32x8::from_fn(simd, |lane| packed[lane].slot(slot_bits))
    }
}

/// The bits of an index below `len`.
#[inline(always)]
pub(in crate::cpu) fn count_index_bits(len: usize) -> u32 {
    len.saturating_sub(1).bit_width()
}

/// Whether a key below `key_count` and its slot fit a `u32`, which is twice as fast as [`WideKey`].
#[inline(always)]
pub(in crate::cpu) fn fits_u32(key_count: usize, slot_count: usize) -> bool {
    count_index_bits(key_count) + count_index_bits(slot_count) <= u32::BITS
}

impl PackedKey for u32 {
    #[inline(always)]
    fn pack(key: u32, slot: u32, slot_bits: u32) -> Self {
        key << slot_bits | slot
    }

    #[inline(always)]
    fn key(self, slot_bits: u32) -> u32 {
        self >> slot_bits
    }

    #[inline(always)]
    fn slot(self, slot_bits: u32) -> u32 {
        self & ((1 << slot_bits) - 1)
    }

    #[inline(always)]
    fn pack_lanes<S: Simd>(
        simd: S,
        keys: [u32; LANES],
        first_slot: u32,
        slot_bits: u32,
        packed: &mut [Self; LANES],
    ) {
        let slots = u32x8::from_fn(simd, |lane| lane as u32) + first_slot;
        (u32x8::load_array(simd, keys) << slot_bits | slots).store_array(packed);
    }

    #[inline(always)]
    fn key_lanes<S: Simd>(simd: S, packed: &[Self; LANES], slot_bits: u32) -> u32x8<S> {
        u32x8::load_array_ref(simd, packed) >> slot_bits
    }
}

/// A key and a slot of 61 bits together, in a positive normal float. Those order like their bits.
pub(in crate::cpu) type WideKey = f64;

/// The slots that fit a [`WideKey`].
pub(in crate::cpu) const MAX_SLOT_COUNT: usize = 1 << 29;

impl PackedKey for WideKey {
    #[inline(always)]
    fn pack(key: u32, slot: u32, slot_bits: u32) -> Self {
        Self::from_bits(1 << 62 | u64::from(key) << slot_bits | u64::from(slot))
    }

    #[inline(always)]
    fn key(self, slot_bits: u32) -> u32 {
        (self.to_bits() >> slot_bits) as u32
    }

    #[inline(always)]
    fn slot(self, slot_bits: u32) -> u32 {
        self.to_bits() as u32 & ((1 << slot_bits) - 1)
    }
}
