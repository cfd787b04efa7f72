//! The source index of each value of a result, so that new values need no sorting: O(values).

use super::segsum::{ReduceInput, Update, sum_segments};
use crate::cpu::Cpu;
use crate::cpu::runtime::partition::{Partition, Tile};
use crate::cpu::runtime::simd::{Pack, Simd, get_lanes_unchecked, load_packed_index};
use crate::cpu::tuning::MIN_GATHER_TILE_LEN;
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::scalar::Element;

#[derive(Clone, Debug)]
pub(crate) struct GatherMap {
    permutation: Vec<u32>,
    /// The segment of `permutation` that each output sums, unless each has one source.
    offsets: Option<Vec<usize>>,
}

impl GatherMap {
    /// The indices `0..len`, to be sorted in place of `len` values.
    pub(in crate::cpu) fn list_indices(len: usize) -> Result<Vec<u32>> {
        let len = u32::try_from(len).map_err(|_| {
            Error::InvalidArgument(format!("a plan takes fewer than 2^32 entries, got {len}"))
        })?;
        alloc::collect_exact(0..len)
    }

    pub(in crate::cpu) fn new(permutation: Vec<u32>, offsets: Option<Vec<usize>>) -> Self {
        let len = permutation.len();
        assert!(permutation.iter().fold(true, |all, &index| all & ((index as usize) < len)));
        assert!(offsets.iter().all(|offsets| offsets.is_sorted() && offsets.last() == Some(&len)));
        Self { permutation, offsets }
    }

    pub(crate) fn input_len(&self) -> usize {
        self.permutation.len()
    }

    /// Overwrites `output` with `values`, permuted and summed.
    pub(crate) fn gather<T: Element>(
        &self,
        cpu: &Cpu,
        values: &[T],
        output: &mut [T],
    ) -> Result<()> {
        assert_eq!(values.len(), self.input_len());
        let terms = PermutedValues { permutation: &self.permutation, values };
        if let Some(offsets) = &self.offsets {
            // SAFETY: `new` has checked the offsets.
            return unsafe { sum_segments(cpu, offsets, terms, Update::OVERWRITE, output) };
        }
        let gather_tile = |tile: Tile, output: &mut [T]| {
            for (index, value) in tile.entries.zip(output) {
                // SAFETY: the tile lies within the terms.
                *value = unsafe { terms.term(index) };
            }
        };
        let partition = Partition::balanced(values.len(), MIN_GATHER_TILE_LEN);
        partition.for_each(cpu, output, |boundary| boundary.entry, gather_tile)
    }
}

/// Every index in `permutation` is below `values.len()`.
#[derive(Clone, Copy)]
struct PermutedValues<'a, T> {
    permutation: &'a [u32],
    values: &'a [T],
}

impl<T: Element> ReduceInput<T> for PermutedValues<'_, T> {
    const IS_EXPENSIVE: bool = true;

    #[inline(always)]
    fn len(self) -> usize {
        self.permutation.len()
    }

    #[inline(always)]
    unsafe fn term(self, index: usize) -> T {
        // SAFETY: the caller guarantees `index`, and `GatherMap::new` the source index.
        unsafe { *self.values.get_unchecked(*self.permutation.get_unchecked(index) as usize) }
    }

    #[inline(always)]
    unsafe fn pack<S: Simd>(self, simd: S, index: usize) -> Pack<T, S> {
        // SAFETY: as above.
        unsafe {
            let sources = get_lanes_unchecked(self.permutation, index).as_ptr();
            Pack::gather(simd, self.values, |lane| load_packed_index(sources, lane))
        }
    }
}
