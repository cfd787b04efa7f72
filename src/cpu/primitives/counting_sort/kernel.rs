//! The two passes of a counting sort. Their parameters are the entries to visit, and the function
//! that maps a key to its counter.

use std::convert::identity;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::u32x8;

use super::{Entries, MinorIndices};
use crate::cpu::runtime::row_indices::{RowExpander, split_into_blocks};
use crate::cpu::runtime::simd::{Isa, LANES, Pack, Simd, SimdBase, SimdMask, vectorized};
use crate::cpu::tuning::{ENTRY_BLOCK_LEN, MAX_PREDICTED_ROWS};
use crate::scalar::Element;

/// A range of entries to visit, and the range of keys to select from it, unless all are selected.
pub(super) type Run = (Range<usize>, Option<Range<usize>>);

/// An array that several threads fill at once, at disjoint indices.
#[derive(Clone, Copy)]
pub(super) struct SharedSlice<'a, T>(*mut T, PhantomData<&'a mut [T]>);

// SAFETY: every access is unsafe, and requires that no other thread uses the same index.
unsafe impl<T: Send> Sync for SharedSlice<'_, T> {}

impl<'a, T> SharedSlice<'a, T> {
    pub(super) fn new(slots: &'a mut [MaybeUninit<T>]) -> Self {
        Self(slots.as_mut_ptr().cast(), PhantomData)
    }

    #[inline(always)]
    pub(super) fn address(self, index: usize) -> *mut T {
        self.0.wrapping_add(index)
    }
}

/// The sorted minor indices and values.
pub(super) type SharedOutput<'a, T> = (SharedSlice<'a, u32>, SharedSlice<'a, T>);

/// Sorts `entries`, whose keys start at `first_key`, into `output` from `first_index` on. Writes
/// the end of each key's entries to `ends`.
///
/// # Safety
/// `ends` must have a slot for each key, and this thread must own that part of `output`.
#[inline]
pub(super) unsafe fn sort_serially<T: Element>(
    isa: Isa,
    entries: Entries<'_, T>,
    (first_key, ends): (usize, &mut [MaybeUninit<usize>]),
    (first_index, output): (usize, SharedOutput<'_, T>),
) {
    let runs = [(0..entries.keys.len(), None)];
    // SAFETY: guaranteed by the caller. The cursors come from the count of the same entries.
    unsafe {
        let cursors = count(isa, entries.keys, runs.clone(), identity, (first_key, ends));
        convert_counts_to_offsets(cursors, first_index);
        scatter(isa, entries, runs, identity, (first_key, cursors), write_to(output));
    }
}

/// The function with which [`scatter`] writes to `output`.
///
/// # Safety
/// The thread that calls that function must own the index that it passes.
pub(super) unsafe fn write_to<T: Copy>(
    (indices, values): SharedOutput<'_, T>,
) -> impl Fn(usize, u32, u32, T) + Copy {
    // SAFETY: guaranteed by the caller.
    move |index, _, minor_index, value| unsafe {
        indices.address(index).write(minor_index);
        values.address(index).write(value);
    }
}

/// An exclusive prefix sum from `start`, in place.
#[inline]
pub(in crate::cpu) fn convert_counts_to_offsets(counts: &mut [usize], start: usize) {
    counts.iter_mut().fold(start, |offset, count| offset + std::mem::replace(count, offset));
}

/// The histogram of `digit(key)` over `runs`, in `counts`, which begin at `first_digit`.
///
/// # Safety
/// `counts` must cover the digit of each selected key.
#[inline]
pub(super) unsafe fn count<'a>(
    isa: Isa,
    keys: &[u32],
    runs: impl IntoIterator<Item = Run>,
    digit: impl Fn(usize) -> usize + Copy,
    (first_digit, counts): (usize, &'a mut [MaybeUninit<usize>]),
) -> &'a mut [usize] {
    counts.fill(MaybeUninit::new(0));
    // SAFETY: initialised above.
    let counts = unsafe { counts.assume_init_mut() };
    let counters = counts.as_mut_ptr().wrapping_sub(first_digit);
    // SAFETY: guaranteed by the caller.
    let increment = move |key, _, _| unsafe { *counters.wrapping_add(digit(key as usize)) += 1 };
    // Only the keys matter, so they stand in for the other arrays.
    let entries =
        Entries { key_count: 0, keys, minor_indices: MinorIndices::Explicit(keys), values: keys };
    for run in runs {
        match run {
            (range, None) => keys[range].iter().for_each(|&key| increment(key, 0, 0)),
            run => vectorized!(isa, |simd| entries.visit_by_block(simd, run, increment)),
        }
    }
    counts
}

/// Calls `write(cursor, key, minor_index, value)` on each entry of `runs`, and advances its cursor.
///
/// # Safety
/// `cursors`, which begin at `first_digit`, must cover the digit of each selected key.
#[inline]
pub(super) unsafe fn scatter<T: Element>(
    isa: Isa,
    entries: Entries<'_, T>,
    runs: impl IntoIterator<Item = Run>,
    digit: impl Fn(usize) -> usize + Copy,
    (first_digit, cursors): (usize, &mut [usize]),
    write: impl Fn(usize, u32, u32, T) + Copy,
) {
    let cursors = cursors.as_mut_ptr().wrapping_sub(first_digit);
    // SAFETY: guaranteed by the caller.
    let visit = move |key: u32, minor_index: u32, value: T| unsafe {
        let cursor = cursors.wrapping_add(digit(key as usize));
        write(cursor.replace(*cursor + 1), key, minor_index, value);
    };
    for run in runs {
        match (run, entries.minor_indices) {
            // A loop for each row is fastest, unless there are too many short rows to predict.
            ((range, None), MinorIndices::RowOffsets(offsets))
                if offsets.len() <= MAX_PREDICTED_ROWS.max(entries.keys.len() / 16) =>
            {
                entries.visit_by_row(offsets, range, visit);
            }
            (run, _) => vectorized!(isa, |simd| entries.visit_by_block(simd, run, visit)),
        }
    }
}

/// Both methods call `visit(key, minor_index, value)` on each selected entry, in order.
impl<T: Element> Entries<'_, T> {
    /// Not inlined, so that the loop has all the registers.
    #[inline(never)]
    fn visit_by_row(self, offsets: &[usize], range: Range<usize>, visit: impl Fn(u32, u32, T)) {
        let keys = &self.keys[..range.end];
        let values = &self.values[..range.end];
        let first_row = offsets[1..].partition_point(|&end| end <= range.start);
        let mut index = range.start;
        for (row, &end) in (first_row as u32..).zip(&offsets[first_row + 1..]) {
            while index < end.min(keys.len()) {
                visit(keys[index], row, values[index]);
                index += 1;
            }
            if index == keys.len() {
                break;
            }
        }
    }

    #[inline(always)]
    fn visit_by_block<S: Simd>(
        self,
        simd: S,
        (range, selected_keys): Run,
        visit: impl Fn(u32, u32, T),
    ) {
        let mut expander = None;
        let mut buffer = None;
        for block in split_into_blocks(range) {
            let keys = &self.keys[block.clone()];
            let values = &self.values[block.start..][..keys.len()];
            let minor_indices = &match self.minor_indices {
                MinorIndices::Explicit(indices) => &indices[block],
                MinorIndices::RowOffsets(offsets) => {
                    expander.get_or_insert_with(|| RowExpander::new(offsets)).expand(simd, block)
                }
            }[..keys.len()];
            let Some(selected_keys) = selected_keys.clone() else {
                for index in 0..keys.len() {
                    visit(keys[index], minor_indices[index], values[index]);
                }
                continue;
            };
            for &index in select_indices(simd, keys, selected_keys, buffer.get_or_insert([0; _])) {
                let index = index as usize;
                visit(keys[index], minor_indices[index], values[index]);
            }
        }
    }
}

/// The indices of those `keys` of one block that lie in `selected_keys`, found with no branch.
#[inline(always)]
fn select_indices<'a, S: Simd>(
    simd: S,
    keys: &[u32],
    selected_keys: Range<usize>,
    indices: &'a mut [u32; ENTRY_BLOCK_LEN + LANES],
) -> &'a [u32] {
    let packs = keys.as_chunks().0;
    let mut len = 0;
    let mut lane_indices = Pack::from_array(simd, std::array::from_fn(|lane| lane as u32));
    for &keys in packs {
        let relative_keys = u32x8::load_array(simd, keys) - selected_keys.start as u32;
        let mask = relative_keys.simd_lt(selected_keys.len() as u32).to_bitmask() as u8;
        lane_indices.compress(mask).store(indices, len % ENTRY_BLOCK_LEN);
        lane_indices = lane_indices + Pack::splat(simd, LANES as u32);
        len += mask.count_ones() as usize;
    }
    for (index, &key) in keys.iter().enumerate().skip(packs.len() * LANES) {
        indices[len] = index as u32;
        len += usize::from(selected_keys.contains(&(key as usize)));
    }
    &indices[..len]
}
