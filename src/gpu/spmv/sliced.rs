//! Builds the sliced ELLPACK layout (SELL-C-σ: Kreutzer et al., 2014) on the host, in parallel.
//!
//! A slice is one warp wide and is stored step by step. A row takes 1, 2, 4 … 32 of its lanes, and
//! a long row a whole workgroup. Within a window the rows are sorted by length, unless they are
//! nearly equal already. Each slice stores its columns in the fewest bytes: as one word for each
//! diagonal, as 16-bit offsets, or in full. SpMV is bound by those bytes.

use std::cmp::Reverse;
use std::ops::Range;

use crate::gpu::runtime::{Tuning, WARP_SIZE, WORKGROUP_SIZE};
use crate::host::Threads;

/// Marks padding.
pub(super) const SENTINEL: u32 = u32::MAX;
pub(super) const SLICES_PER_WORKGROUP: usize = WORKGROUP_SIZE / WARP_SIZE;

#[derive(Clone, Copy)]
pub(super) enum IndexFormat {
    U32,
    U16,
    Diagonal,
}

/// It mirrors `Slice` in `shaders/spmv/sliced.wgsl`.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Slice {
    first_step: u32,
    step_count: u32,
    first_index_word: u32,
    base_column: u32,
    /// With `has_row_map`, the index of the row map among the index words.
    first_row: u32,
    format: u8,
    has_row_map: u8,
    log2_lanes: u8,
    workgroup_log2_lanes: u8,
}

#[derive(Default)]
pub(super) struct SlicedLayout {
    pub(super) slices: Vec<Slice>,
    pub(super) index_words: Vec<u32>,
    /// For each slot of the values, its entry in CSR order, or `SENTINEL`.
    pub(super) slot_entries: Vec<u32>,
    /// For each row that takes several workgroups: the row, and the range of its partial sums.
    pub(super) split_rows: Vec<[u32; 3]>,
}

/// A row or a part of one.
#[derive(Clone)]
struct Segment {
    entries: Range<usize>,
    /// The row, or the row count plus the index of a partial sum.
    output: u32,
}

struct Builder<'a> {
    offsets: &'a [usize],
    indices: &'a [u32],
    value_size: usize,
    /// The most entries of one lane.
    max_steps: usize,
}

/// `offsets` may start above zero. `indices` are those of its rows alone.
pub(super) fn build_layout(
    tuning: &Tuning,
    offsets: &[usize],
    indices: &[u32],
    value_size: usize,
) -> SlicedLayout {
    let max_steps = (indices.len() / tuning.spmv_target_threads)
        .clamp(tuning.spmv_min_steps, tuning.spmv_max_steps);
    let builder = Builder { offsets, indices, value_size, max_steps };
    let row_count = offsets.len() - 1;
    let (long_segments, split_rows) = builder.split_long_rows();
    let part_count = long_segments.len() + row_count.div_ceil(tuning.spmv_sort_window);
    let parts = Threads::default().create_team(part_count).map(part_count, |part| {
        if let Some(segment) = long_segments.get(part) {
            return builder.build_workgroup(segment);
        }
        let start = (part - long_segments.len()) * tuning.spmv_sort_window;
        builder.build_window(start..row_count.min(start + tuning.spmv_sort_window))
    });

    let mut layout = SlicedLayout { split_rows, ..Default::default() };
    layout.index_words.reserve(parts.iter().map(|part| part.index_words.len()).sum());
    layout.slot_entries.reserve(parts.iter().map(|part| part.slot_entries.len()).sum());
    parts.into_iter().for_each(|part| layout.append(part));
    let padding = Slice { first_row: row_count as u32, ..Default::default() };
    layout.slices.resize(layout.slices.len().next_multiple_of(SLICES_PER_WORKGROUP), padding);
    for slices in layout.slices.chunks_mut(SLICES_PER_WORKGROUP) {
        let max_log2_lanes = slices.iter().map(|slice| slice.log2_lanes).fold(0, u8::max);
        slices.iter_mut().for_each(|slice| slice.workgroup_log2_lanes = max_log2_lanes);
    }
    layout
}

impl SlicedLayout {
    /// The offsets wrap if the layout is too large for a binding, in which case it is not used.
    fn append(&mut self, part: Self) {
        let first_step = (self.slot_entries.len() / WARP_SIZE) as u32;
        let first_word = self.index_words.len() as u32;
        self.slices.extend(part.slices.into_iter().map(|slice| Slice {
            first_step: slice.first_step.wrapping_add(first_step),
            first_index_word: slice.first_index_word.wrapping_add(first_word),
            first_row: slice.first_row.wrapping_add(u32::from(slice.has_row_map) * first_word),
            ..slice
        }));
        self.index_words.extend(part.index_words);
        self.slot_entries.extend(part.slot_entries);
    }
}

impl Builder<'_> {
    fn get_row(&self, row: usize) -> Segment {
        let entries = self.offsets[row] - self.offsets[0]..self.offsets[row + 1] - self.offsets[0];
        Segment { entries, output: row as u32 }
    }

    fn is_long(&self, row: &Segment) -> bool {
        row.entries.len() > WARP_SIZE * self.max_steps
    }

    fn count_lanes(&self, row_length: usize) -> usize {
        row_length.div_ceil(self.max_steps).next_power_of_two()
    }

    /// The parts of the long rows, one for each workgroup, and the rows that have several.
    fn split_long_rows(&self) -> (Vec<Segment>, Vec<[u32; 3]>) {
        let row_count = self.offsets.len() - 1;
        let mut segments = Vec::new();
        let mut split_rows = Vec::new();
        let mut partial_count = 0;
        for row in (0..row_count).map(|row| self.get_row(row)).filter(|row| self.is_long(row)) {
            let part_count = row.entries.len().div_ceil(WORKGROUP_SIZE * self.max_steps);
            if part_count == 1 {
                segments.push(row);
                continue;
            }
            split_rows.push([row.output, partial_count, partial_count + part_count as u32]);
            for entries in split_entries(row.entries, part_count) {
                segments.push(Segment { entries, output: row_count as u32 + partial_count });
                partial_count += 1;
            }
        }
        (segments, split_rows)
    }

    fn build_workgroup(&self, segment: &Segment) -> SlicedLayout {
        let mut layout = SlicedLayout::default();
        for entries in split_entries(segment.entries.clone(), SLICES_PER_WORKGROUP) {
            self.add_slice(&mut layout, &[Segment { entries, ..*segment }], WARP_SIZE, true);
        }
        layout.slices.iter_mut().for_each(|slice| slice.log2_lanes = WORKGROUP_SIZE.ilog2() as u8);
        layout
    }

    fn build_window(&self, rows: Range<usize>) -> SlicedLayout {
        let mut layout = SlicedLayout::default();
        let mut rows: Vec<_> = rows.map(|row| self.get_row(row)).collect();
        let get_max_length =
            |rows: &[Segment]| rows.iter().map(|row| row.entries.len()).fold(0, usize::max);
        let lanes = self.count_lanes(get_max_length(&rows));
        if lanes <= WARP_SIZE {
            let slices = rows.chunks(WARP_SIZE / lanes);
            let step_count: usize =
                slices.clone().map(|rows| get_max_length(rows).div_ceil(lanes)).sum();
            let nnz = rows[rows.len() - 1].entries.end - rows[0].entries.start;
            // Sorting costs a word for each row, and scatters the accesses to `x` and `y`.
            if step_count * WARP_SIZE <= nnz + nnz / 8 + rows.len() {
                slices.for_each(|rows| self.add_slice(&mut layout, rows, lanes, false));
                return layout;
            }
        }
        rows.retain(|row| !self.is_long(row));
        rows.sort_by_key(|row| Reverse(row.entries.len()));
        let mut remaining = &rows[..];
        while let Some(longest) = remaining.first() {
            let lanes = self.count_lanes(longest.entries.len());
            let (slice_rows, rest) = remaining.split_at(remaining.len().min(WARP_SIZE / lanes));
            self.add_slice(&mut layout, slice_rows, lanes, true);
            remaining = rest;
        }
        layout
    }

    fn add_slice(
        &self,
        layout: &mut SlicedLayout,
        rows: &[Segment],
        lanes: usize,
        has_row_map: bool,
    ) {
        let SlicedLayout { slices, index_words, slot_entries, .. } = layout;
        let mut first_row = rows[0].output;
        if has_row_map {
            first_row = index_words.len() as u32;
            let outputs = rows.iter().map(|row| row.output).chain(std::iter::repeat(SENTINEL));
            index_words.extend(outputs.take(WARP_SIZE / lanes));
        }
        let nonempty_rows = rows.iter().filter(|row| !row.entries.is_empty());
        let base_column =
            nonempty_rows.clone().map(|row| self.indices[row.entries.start]).min().unwrap_or(0);
        let max_column =
            nonempty_rows.map(|row| self.indices[row.entries.end - 1]).fold(0, u32::max);
        let is_narrow = max_column - base_column < u16::MAX.into();
        let step_count =
            rows.iter().map(|row| row.entries.len().div_ceil(lanes)).fold(0, usize::max);

        let first_slot = slot_entries.len();
        let first_word = index_words.len();
        let byte_count = step_count * WARP_SIZE * (self.value_size + if is_narrow { 2 } else { 4 });
        let max_diagonals = byte_count / (WARP_SIZE * self.value_size + 8);
        let format =
            if lanes == 1 && self.add_diagonals(rows, max_diagonals, index_words, slot_entries) {
                IndexFormat::Diagonal
            } else {
                index_words.truncate(first_word);
                slot_entries.truncate(first_slot);
                slot_entries.resize(first_slot + step_count * WARP_SIZE, SENTINEL);
                let slots = &mut slot_entries[first_slot..];
                for (index, row) in rows.iter().enumerate() {
                    for (rank, entry) in row.entries.clone().enumerate() {
                        slots[(rank >> lanes.ilog2()) * WARP_SIZE
                            + index * lanes
                            + (rank & (lanes - 1))] = entry as u32;
                    }
                }
                self.add_columns(slots, is_narrow.then_some(base_column), index_words)
            };
        slices.push(Slice {
            first_step: (first_slot / WARP_SIZE) as u32,
            step_count: ((slot_entries.len() - first_slot) / WARP_SIZE) as u32,
            first_index_word: first_word as u32,
            base_column,
            first_row,
            format: format as u8,
            has_row_map: has_row_map.into(),
            log2_lanes: lanes.ilog2() as u8,
            workgroup_log2_lanes: 0,
        });
    }

    /// Adds a step for each occupied diagonal: its column in lane 0, and a mask of its lanes.
    /// Returns false as soon as there are more than `max_diagonals`.
    fn add_diagonals(
        &self,
        rows: &[Segment],
        max_diagonals: usize,
        index_words: &mut Vec<u32>,
        slot_entries: &mut Vec<u32>,
    ) -> bool {
        let mut cursors: [_; WARP_SIZE] =
            std::array::from_fn(|lane| rows.get(lane).map_or(0..0, |row| row.entries.clone()));
        for _ in 0..=max_diagonals {
            let diagonals: [_; WARP_SIZE] = std::array::from_fn(|lane| {
                self.indices[cursors[lane].clone()]
                    .first()
                    .map_or(i32::MAX, |&column| column as i32 - lane as i32)
            });
            let diagonal = diagonals.into_iter().fold(i32::MAX, i32::min);
            if diagonal == i32::MAX {
                return true;
            }
            let mut lane_mask = 0;
            slot_entries.extend((0..WARP_SIZE).map(|lane| {
                let entry = (diagonals[lane] == diagonal).then(|| cursors[lane].next()).flatten();
                lane_mask |= u32::from(entry.is_some()) << lane;
                entry.map_or(SENTINEL, |entry| entry as u32)
            }));
            index_words.extend([diagonal as u32, lane_mask]);
        }
        false
    }

    /// Adds the columns of `slots`: with a `base_column` as 16-bit offsets, two steps to a word.
    fn add_columns(
        &self,
        slots: &[u32],
        base_column: Option<u32>,
        index_words: &mut Vec<u32>,
    ) -> IndexFormat {
        let get_column = |entry: &u32| self.indices.get(*entry as usize);
        let Some(base_column) = base_column else {
            index_words.extend(slots.iter().map(|entry| *get_column(entry).unwrap_or(&SENTINEL)));
            return IndexFormat::U32;
        };
        for steps in slots.chunks(2 * WARP_SIZE) {
            let get_offset = |slot: usize| {
                steps.get(slot).and_then(get_column).map_or(0xFFFF, |column| column - base_column)
            };
            index_words.extend(
                (0..WARP_SIZE).map(|lane| get_offset(lane) | get_offset(lane + WARP_SIZE) << 16),
            );
        }
        IndexFormat::U16
    }
}

/// Splits `entries` into `part_count` ranges, which are whole steps but for the last non-empty one.
fn split_entries(entries: Range<usize>, part_count: usize) -> impl Iterator<Item = Range<usize>> {
    let part_length = entries.len().div_ceil(part_count).next_multiple_of(WARP_SIZE);
    let get_bound = move |part: usize| entries.end.min(entries.start + part * part_length);
    (0..part_count).map(move |part| get_bound(part)..get_bound(part + 1))
}
