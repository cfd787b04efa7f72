//! Chooses the slices of one block from its pattern, in O(entries + rows).

use super::Block;
use super::descriptors::{MASKED_COLUMN_BITS, SliceKind};
use super::writer::DescriptorWriter;
use crate::cpu::Cpu;
use crate::cpu::primitives::counting_sort::convert_counts_to_offsets;
use crate::cpu::primitives::segmerge::tile::Merger;
use crate::cpu::runtime::partition::Tile;
use crate::cpu::runtime::simd::{Isa, LANES, Simd, SimdBase, vectorized};
use crate::cpu::tuning::{MAX_SLICED_ROW_LEN, max_masked_steps};
use crate::error::Result;
use crate::host::scratch::{Reusable, ensure_bounded_len};
use crate::host::{Splittable, alloc};
use crate::matrix::SparsityPattern;

/// The size of a block bounds every buffer.
#[derive(Default)]
struct Workspace {
    writer: DescriptorWriter,
    merger: Merger<u32>,
    /// The kind of the last masked slice, which is tried first.
    preferred_kind: SliceKind,
    /// The steps of the preferred kind and of the other.
    candidate_steps: [Vec<u32>; 2],
    /// The rows in no masked slice, as `(length, row)`.
    unmasked_rows: Vec<(u32, u16)>,
    sorted_rows: Vec<(u32, u16)>,
}

impl Reusable for Workspace {
    fn heap_bytes(&self) -> usize {
        let buffer_bytes =
            2 * (self.candidate_steps[0].heap_bytes() + self.unmasked_rows.heap_bytes());
        self.writer.words.heap_bytes() + self.merger.heap_bytes() + buffer_bytes
    }
}

/// The descriptors of one block.
pub(super) fn describe_block(cpu: &Cpu, pattern: &SparsityPattern, tile: Tile) -> Result<Vec<u32>> {
    let block = &Block::new(pattern, tile);
    let columns = &pattern.indices()[block.entries.clone()];
    let workspace = &mut *cpu.take_scratch::<Workspace>();
    vectorized!(cpu.isa, |simd| {
        let result =
            workspace.write_masked_slices(simd, cpu.isa, block, columns, pattern.shape().1);
        workspace.write_unmasked_slices(block, columns);
        result
    })?;
    alloc::copy_slice(&workspace.writer.words)
}

impl Workspace {
    /// Starts the descriptors with the masked slices, and lists the remaining rows.
    #[inline(always)]
    fn write_masked_slices<S: Simd>(
        &mut self,
        _: S,
        isa: Isa,
        block: &Block<'_>,
        columns: &[u32],
        cols: usize,
    ) -> Result<()> {
        self.writer.clear();
        self.preferred_kind = SliceKind::Diagonals;
        self.unmasked_rows.clear();
        // Attempts back off, because a failed one predicts that the next will fail too.
        let mut failure_count = 0;
        let mut next_attempt = 0;
        for first_row in (0..block.row_count).step_by(LANES) {
            if (next_attempt..=block.row_count).contains(&(first_row + LANES)) {
                let bounds = std::array::from_fn(|lane| block.row_start(first_row + lane));
                if self.try_masked_slice::<S>(isa, first_row, bounds, columns, cols)? {
                    failure_count = 0;
                    continue;
                }
                failure_count += 1;
                next_attempt = first_row + LANES * (2 + (failure_count / 4).min(8));
            }
            let row_len = |row: usize| (block.row_start(row + 1) - block.row_start(row)) as u32;
            let rows = first_row..block.row_count.min(first_row + LANES);
            self.unmasked_rows.extend(rows.map(|row| (row_len(row), row as u16)));
        }
        Ok(())
    }

    /// Writes eight rows as masked steps if those are full enough, and returns whether it did.
    #[inline(always)]
    fn try_masked_slice<S: Simd>(
        &mut self,
        isa: Isa,
        first_row: usize,
        bounds: [usize; LANES + 1],
        columns: &[u32],
        cols: usize,
    ) -> Result<bool> {
        let nnz = bounds[LANES] - bounds[0];
        let kinds = match self.preferred_kind {
            SliceKind::Diagonals => [SliceKind::Diagonals, SliceKind::Columns],
            _ => [SliceKind::Columns, SliceKind::Diagonals],
        };
        let mut best = None;
        let mut max_steps = max_masked_steps(nnz, S::u8s::LEN == 64);
        for (kind, steps) in kinds.into_iter().zip(&mut self.candidate_steps) {
            // If the preferred kind fits, the other is tried only in every eighth slice.
            if best.is_some() && (max_steps * LANES < nnz || !first_row.is_multiple_of(8 * LANES)) {
                break;
            }
            let slope = u32::from(kind == SliceKind::Diagonals);
            let merger = (isa, &mut self.merger);
            let Some(base) = merge_lanes(merger, slope, bounds, columns, max_steps, steps)? else {
                continue;
            };
            // The load of a diagonal must end within `x`.
            let load_end = |step: &u32| (base + (step >> 8)) as usize + slope as usize * LANES;
            if steps.last().is_none_or(|step| load_end(step) <= cols) {
                max_steps = steps.len() * 7 / 8;
                best = Some((kind, base, &*steps));
            }
        }
        if let Some((kind, base, steps)) = best {
            self.writer.write_masked(kind, base, first_row, steps);
            self.preferred_kind = kind;
        }
        Ok(best.is_some())
    }

    /// Writes the remaining rows from longest to shortest, and then the carry row.
    #[inline(always)]
    fn write_unmasked_slices(&mut self, block: &Block<'_>, columns: &[u32]) {
        // Rows above `MAX_SLICED_ROW_LEN` tie, because each has a slice to itself.
        let rank = |len: u32| (MAX_SLICED_ROW_LEN + 1).saturating_sub(len as usize);
        let mut cursors = [0; MAX_SLICED_ROW_LEN + 2];
        self.unmasked_rows.iter().for_each(|&(len, _)| cursors[rank(len)] += 1);
        convert_counts_to_offsets(&mut cursors, 0);
        let sorted_rows = ensure_bounded_len(&mut self.sorted_rows, self.unmasked_rows.len());
        for &(len, row) in &self.unmasked_rows {
            sorted_rows[cursors[rank(len)]] = (len, row);
            cursors[rank(len)] += 1;
        }

        let row_columns =
            |&(len, row): &(u32, u16)| &columns[block.row_start(row.into())..][..len as usize];
        let mut remaining = &*sorted_rows;
        while let Some(longest @ &(max_len, row)) = remaining.first() {
            let slice = &remaining[..remaining.len().min(LANES)];
            let nnz: u32 = slice.iter().map(|&(len, _)| len).sum();
            // A single row wastes half a step, and ends in a horizontal sum.
            if max_len as usize > MAX_SLICED_ROW_LEN || max_len > nnz / 6 + 6 {
                self.writer.write_single_row(row, row_columns(longest));
                remaining = &remaining[1..];
            } else {
                // Unused lanes repeat the last row, and have no entries.
                let rows = std::array::from_fn(|lane| slice[lane.min(slice.len() - 1)].1);
                let lanes =
                    std::array::from_fn(|lane| slice.get(lane).map_or(&[][..], row_columns));
                self.writer.write_rows(rows, lanes);
                remaining = &remaining[slice.len()..];
            }
        }
        let carry_columns = &columns[block.row_start(block.row_count)..];
        if !carry_columns.is_empty() {
            self.writer.write_single_row(block.row_count as u16, carry_columns);
        }
    }
}

/// Merges eight rows by `column - slope * lane` into at most `max_steps` masked `steps`, and
/// returns their base column.
#[inline(always)]
fn merge_lanes(
    (isa, merger): (Isa, &mut Merger<u32>),
    slope: u32,
    bounds: [usize; LANES + 1],
    columns: &[u32],
    max_steps: usize,
    steps: &mut Vec<u32>,
) -> Result<Option<u32>> {
    steps.clear();
    let slice_columns = &columns[bounds[0]..bounds[LANES]];
    let (first_row, later_rows) = slice_columns.split_at(bounds[1] - bounds[0]);
    let pairs = slice_columns.iter().zip(later_rows);
    if bounds.array_windows().all(|[start, end]| end - start == first_row.len())
        && pairs.fold(true, |all, (above, below)| all & (above + slope == *below))
    {
        let base = first_row.first().map_or(0, |&column| column);
        steps.extend(first_row.iter().map(|column| (column - base) << 8 | 0xFF));
        let fits = first_row.last().is_none_or(|last| last - base < 1 << MASKED_COLUMN_BITS);
        return Ok(fits.then_some(base));
    }

    let lanes: [_; LANES] = std::array::from_fn(|lane| &columns[bounds[lane]..bounds[lane + 1]]);
    let mut base = u32::MAX;
    let mut max_column = 0;
    for (lane, columns) in (0..).zip(lanes).filter(|(_, columns)| !columns.is_empty()) {
        // The load of a diagonal must start within `x`.
        if columns[0] < slope * lane || columns.len() > max_steps {
            return Ok(None);
        }
        base = base.min(columns[0] - slope * lane);
        max_column = max_column.max(columns[columns.len() - 1] - slope * lane);
    }
    if max_column - base >= 1 << MASKED_COLUMN_BITS {
        return Ok(None);
    }

    let nnz = slice_columns.len();
    let mut keys = &mut merger.reserve(nnz)?[..];
    for (lane, columns) in (0..).zip(lanes) {
        for (key, column) in keys.take_front(columns.len()).iter_mut().zip(columns) {
            *key = (column - slope * lane - base) << 8 | 1 << lane;
        }
    }
    let runs = bounds.map(|bound| (bound - bounds[0]) as u32);
    let merged = &merger.merge(isa, &[0, LANES as u32], &runs)[..nnz];
    let mut step = merged[0];
    let mut step_index = 0;
    steps.resize(nnz, step);
    for &[previous, key] in merged.array_windows() {
        let is_new = previous ^ key > 0xFF;
        step_index += usize::from(is_new);
        step = key | std::hint::select_unpredictable(is_new, 0, step);
        steps[step_index] = step;
    }
    steps.truncate(step_index + 1);
    Ok((steps.len() <= max_steps).then_some(base))
}
