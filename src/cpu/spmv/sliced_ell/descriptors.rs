//! The encoding of a block's slices as 32-bit words.
//!
//! The words are a list of groups, each a [`GroupHeader`] followed by slices of one kind and size.
//! A step of a slice has one entry for each active lane. The values of those entries are
//! consecutive in the plan's values.

use bytemuck::{Pod, Zeroable};

use crate::cpu::runtime::simd::LANES;

/// How the steps of a slice index `x`, and where its sums go.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum SliceKind {
    /// Eight consecutive rows. A step is `column << 8 | mask`, and lane `l` reads `x[column + l]`.
    #[default]
    Diagonals,
    /// As `Diagonals`, with every lane active in every step.
    FullDiagonals,
    /// Eight consecutive rows. A step is `column << 8 | mask`, and every lane reads `x[column]`.
    Columns,
    /// Any eight rows, listed as `u16` before the steps. A step is eight `u16` columns.
    Rows16,
    /// As `Rows16`, with `u32` columns.
    Rows32,
    /// One row, of which lane `l` takes the entries `l`, `l + 8` and so on, with `u16` columns.
    SingleRow16,
    /// As `SingleRow16`, with `u32` columns.
    SingleRow32,
}

impl SliceKind {
    #[inline(always)]
    pub(super) const fn words_per_step(self) -> usize {
        match self {
            Self::Diagonals | Self::FullDiagonals | Self::Columns => 1,
            Self::Rows16 | Self::SingleRow16 => LANES / 2,
            Self::Rows32 | Self::SingleRow32 => LANES,
        }
    }

    /// Whether each step holds its mask. The slices of such a group share one list of steps, each
    /// shifted by eight rows and eight columns from the previous one.
    #[inline(always)]
    pub(super) const fn is_masked(self) -> bool {
        self.words_per_step() == 1
    }

    /// The words before a slice's steps.
    #[inline(always)]
    pub(super) const fn row_list_len(self) -> usize {
        if matches!(self, Self::Rows16 | Self::Rows32) { LANES / 2 } else { 0 }
    }
}

/// The [`GroupHeader::row`] of slices that each list eight consecutive rows, and so need one store.
pub(super) const CONSECUTIVE_ROWS: u16 = 1;

/// The width of the column in a masked step.
pub(super) const MASKED_COLUMN_BITS: u32 = 24;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct GroupHeader {
    /// The columns of the steps are relative to this one.
    pub(super) base_column: u32,
    /// The first row. If the slices list their rows, it is [`CONSECUTIVE_ROWS`] or 0.
    pub(super) row: u16,
    pub(super) slice_count: u16,
    pub(super) step_count: u16,
    /// Further steps in which only the first lanes are active. A word with the mask precedes each.
    pub(super) ragged_step_count: u8,
    kind: u8,
}

impl GroupHeader {
    pub(super) const WORD_COUNT: usize = size_of::<Self>() / size_of::<u32>();

    /// A group of one slice, with no ragged steps.
    #[inline(always)]
    pub(super) fn new(kind: SliceKind, base_column: u32, row: u16, step_count: usize) -> Self {
        let step_count = step_count as u16;
        Self {
            base_column,
            row,
            slice_count: 1,
            step_count,
            ragged_step_count: 0,
            kind: kind as u8,
        }
    }

    #[inline(always)]
    pub(super) fn kind(self) -> SliceKind {
        use SliceKind::*;
        [Diagonals, FullDiagonals, Columns, Rows16, Rows32, SingleRow16, SingleRow32, SingleRow32]
            [usize::from(self.kind) % 8]
    }

    /// Removes the header at the start of `words`.
    #[inline(always)]
    pub(super) fn read(words: &mut &[u32]) -> Option<Self> {
        let (header, rest) = words.split_first_chunk::<{ Self::WORD_COUNT }>()?;
        *words = rest;
        Some(bytemuck::must_cast(*header))
    }

    #[inline(always)]
    pub(super) fn to_words(self) -> [u32; Self::WORD_COUNT] {
        bytemuck::must_cast(self)
    }
}
