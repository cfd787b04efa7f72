//! Encodes slices as descriptors. A slice joins the previous group if it fits that group's header.

use super::descriptors::{CONSECUTIVE_ROWS, GroupHeader, SliceKind};
use crate::cpu::runtime::simd::{LANES, hide_index};

#[derive(Default)]
pub(super) struct DescriptorWriter {
    pub(super) words: Vec<u32>,
    /// The last header, and its index in `words`.
    last_group: Option<(GroupHeader, usize)>,
}

impl DescriptorWriter {
    pub(super) fn clear(&mut self) {
        self.words.clear();
        self.last_group = None;
    }

    #[inline(always)]
    fn begin_group(&mut self, header: GroupHeader) -> GroupHeader {
        self.last_group = Some((header, self.words.len()));
        self.words.extend(header.to_words());
        header
    }

    /// Adds a slice to the last group, if that has this `kind` and `fits(header, words)`.
    #[inline(always)]
    fn extend_group(
        &mut self,
        kind: SliceKind,
        fits: impl FnOnce(GroupHeader, &[u32]) -> bool,
    ) -> Option<GroupHeader> {
        let (header, index) = self.last_group.as_mut()?;
        let (header_words, words) = self.words[*index..].split_at_mut(GroupHeader::WORD_COUNT);
        (header.kind() == kind && fits(*header, words)).then(|| {
            header.slice_count += 1;
            header_words.copy_from_slice(&header.to_words());
            *header
        })
    }

    /// Writes eight consecutive rows as masked steps.
    #[inline(always)]
    pub(super) fn write_masked(&mut self, kind: SliceKind, base: u32, row: usize, steps: &[u32]) {
        let is_full =
            kind == SliceKind::Diagonals && steps.iter().all(|&step| step as u8 == u8::MAX);
        let kind = if is_full { SliceKind::FullDiagonals } else { kind };
        let is_shifted_copy = |group: GroupHeader, group_steps: &[u32]| {
            let shift = usize::from(group.slice_count) * LANES;
            usize::from(group.row) + shift == row
                && group.base_column as usize + shift == base as usize
                && group_steps == steps
        };
        if self.extend_group(kind, is_shifted_copy).is_none() {
            self.begin_group(GroupHeader::new(kind, base, row as u16, steps.len()));
            self.words.extend_from_slice(steps);
        }
    }

    /// Writes one row across all lanes.
    #[inline(always)]
    pub(super) fn write_single_row(&mut self, row: u16, columns: &[u32]) {
        let base = columns[0];
        let is_narrow = fits_u16(base, columns[columns.len() - 1]);
        let kind = if is_narrow { SliceKind::SingleRow16 } else { SliceKind::SingleRow32 };
        let (steps, remainder) = columns.as_chunks::<LANES>();
        let mut header = GroupHeader::new(kind, base, row, steps.len());
        header.ragged_step_count = u8::from(!remainder.is_empty());
        self.begin_group(header);
        steps.iter().for_each(|&step| self.write_step(kind, base, step));
        if let Some(last_lane) = remainder.len().checked_sub(1) {
            self.words.push((1 << remainder.len()) - 1);
            let columns = std::array::from_fn(|lane| remainder[hide_index(lane).min(last_lane)]);
            self.write_step(kind, base, columns);
        }
    }

    /// Writes eight rows, one to a lane. `lanes` has their columns, longest first.
    #[inline(always)]
    pub(super) fn write_rows(&mut self, rows: [u16; LANES], lanes: [&[u32]; LANES]) {
        let min_column = *lanes.iter().filter_map(|lane| lane.first()).min().unwrap_or(&0);
        let max_column = *lanes.iter().filter_map(|lane| lane.last()).max().unwrap_or(&0);
        let max_len = lanes[0].len();
        let min_len = lanes[LANES - 1].len();
        let is_narrow = fits_u16(min_column, max_column);
        let kind = if is_narrow { SliceKind::Rows16 } else { SliceKind::Rows32 };
        // Centring the columns in the 16-bit range lets the next slices join the group.
        let slack = || u32::from(u16::MAX) - (max_column - min_column);
        let base = if is_narrow { min_column.saturating_sub(slack() / 2) } else { 0 };
        let is_consecutive = rows.array_windows().all(|&[row, next]| row + 1 == next);
        let mut header = GroupHeader::new(
            kind,
            base,
            if is_consecutive { CONSECUTIVE_ROWS } else { 0 },
            min_len,
        );
        header.ragged_step_count = (max_len - min_len) as u8;
        let fits = |group: GroupHeader, _: &[u32]| {
            (!is_narrow
                || group.base_column <= min_column && fits_u16(group.base_column, max_column))
                && group.row == header.row
                && group.step_count == header.step_count
                && group.ragged_step_count == header.ragged_step_count
        };
        let group = self.extend_group(kind, fits).unwrap_or_else(|| self.begin_group(header));
        self.words.extend(bytemuck::must_cast::<_, [u32; LANES / 2]>(rows));
        for step in 0..max_len {
            if step >= min_len {
                self.words.push((1 << lanes.iter().filter(|lane| step < lane.len()).count()) - 1);
            }
            let columns = lanes.map(|lane| *lane.get(step).unwrap_or(&min_column));
            self.write_step(kind, group.base_column, columns);
        }
    }

    #[inline(always)]
    fn write_step(&mut self, kind: SliceKind, base: u32, columns: [u32; LANES]) {
        let columns = columns.map(|column| column - base);
        if kind.words_per_step() == LANES {
            self.words.extend(columns);
        } else {
            let columns = columns.map(|column| column as u16);
            self.words.extend(bytemuck::must_cast::<_, [u32; LANES / 2]>(columns));
        }
    }
}

#[inline(always)]
fn fits_u16(base: u32, max_column: u32) -> bool {
    max_column - base <= u16::MAX.into()
}
