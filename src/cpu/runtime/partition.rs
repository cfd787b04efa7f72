//! The partitioner: it divides rows or array items into tiles, and runs a parallel loop over them.
//!
//! Tiles depend only on the data, never on the thread count, unless a kernel's result is
//! independent of them. Partitioning takes O(tiles · log rows). Every loop checks for cancellation
//! before each tile.

use std::ops::Range;
use std::sync::OnceLock;

use crate::cpu::Cpu;
use crate::cpu::tuning::{BUILDER_ROW_WEIGHT, TILE_ALIGNMENT};
use crate::error::Result;
use crate::host::{CancellationToken, Splittable, Team};

/// A boundary between tiles: the rows before `row` and the entries before `entry` precede it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MergeCoordinate {
    pub(crate) row: usize,
    pub(crate) entry: usize,
}

/// The work between two boundaries. In a partition of an array, `rows` equals `entries`.
#[derive(Clone, Debug)]
pub(crate) struct Tile {
    pub(crate) index: usize,
    /// The rows that end in this tile.
    pub(crate) rows: Range<usize>,
    pub(crate) entries: Range<usize>,
}

/// Consecutive tiles that cover a matrix or an array.
#[derive(Clone, Debug)]
pub(crate) struct Partition {
    tile_count: usize,
    /// The start of each tile. If empty, tile `i` starts at `i * tile_len`, with no allocation.
    starts: Vec<MergeCoordinate>,
    tile_len: usize,
    end: MergeCoordinate,
    max_workers: usize,
}

impl Cpu {
    #[inline]
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        self.cancellation.as_ref().map_or(Ok(()), CancellationToken::check)
    }
}

/// The number of tiles for `work`, if a tile of `min_tile_work` repays a second thread.
///
/// Tiles grow with the work, so that their overhead shrinks. Their number is even, because two
/// threads are the most common team.
#[inline]
pub(crate) fn choose_tile_count(work: usize, min_tile_work: usize) -> usize {
    match work / min_tile_work {
        0 | 1 => 1,
        units => units.isqrt().max((units / 8).min(256)).max(units / 64).next_multiple_of(2),
    }
}

impl Partition {
    /// Tiles of `tile_len` items of an array. The last may be shorter.
    #[inline]
    pub(crate) fn uniform(len: usize, tile_len: usize) -> Self {
        let tile_count = len.div_ceil(tile_len.max(1));
        let end = MergeCoordinate { row: len, entry: len };
        Self { tile_count, starts: Vec::new(), tile_len, end, max_workers: tile_count }
    }

    /// Equal tiles of an array, as many as [`choose_tile_count`] gives.
    #[inline]
    pub(crate) fn balanced(len: usize, min_tile_len: usize) -> Self {
        let tile_len = len.div_ceil(choose_tile_count(len, min_tile_len));
        Self::uniform(len, tile_len.next_multiple_of(TILE_ALIGNMENT))
    }

    /// At most `tile_count` tiles of equal work, by merge path (Merrill and Garland, 2016).
    ///
    /// An entry is one unit of work and a row `row_weight` units, so both a long row and a range of
    /// empty rows are divided. Rows shorter than half a tile stay whole. If `offsets` decrease, the
    /// tiles' entries are meaningless, but their rows are still consecutive.
    #[inline]
    pub(crate) fn merge_path(offsets: &[usize], tile_count: usize, row_weight: usize) -> Self {
        let row_count = offsets.len() - 1;
        let end = MergeCoordinate { row: row_count, entry: offsets[row_count] };
        let work_offset = |row: usize| offsets[row].saturating_add(row_weight * row);
        if tile_count <= 1 || row_count == 0 {
            return Self { tile_count: 1, starts: Vec::new(), tile_len: 0, end, max_workers: 1 };
        }
        let tile_work = work_offset(row_count).div_ceil(tile_count);
        let mut row = 0;
        let starts = (0..work_offset(row_count)).step_by(tile_work).map(|work| {
            let candidates = row..row_count.min(row + tile_work / row_weight + 2);
            row = find_last_row(candidates, |row| work_offset(row) <= work);
            let row_len = offsets[row + 1].saturating_sub(offsets[row]);
            let max_split = if row_len < tile_work / 2 { 0 } else { row_len };
            MergeCoordinate { row, entry: offsets[row] + max_split.min(work - work_offset(row)) }
        });
        Self::from_boundaries(starts.chain([end]).collect())
    }

    /// As [`Self::merge_path`] with rows of weight 1, but no row is divided. Tiles may be empty.
    #[inline]
    pub(crate) fn whole_rows(offsets: &[usize], tile_count: usize) -> Self {
        let mut partition = Self::merge_path(offsets, tile_count, 1);
        partition.starts.iter_mut().for_each(|start| start.entry = offsets[start.row]);
        partition
    }

    /// Tiles of whole rows with at most `max_work` each, or else a single row.
    ///
    /// `work_offset(row)` is the work of all earlier rows, and gives the tiles' `entries`.
    pub(crate) fn bounded_work(
        row_count: usize,
        work_offset: impl Fn(usize) -> u64,
        max_work: u64,
    ) -> Self {
        let cost = |row: usize| work_offset(row) + BUILDER_ROW_WEIGHT * row as u64;
        let max_tile_rows = (max_work / BUILDER_ROW_WEIGHT).min(row_count as u64) as usize;
        let rows = std::iter::successors(Some(0), |&start| {
            let candidates = start + 1..(row_count + 1).min(start + 2 + max_tile_rows);
            (start < row_count)
                .then(|| find_last_row(candidates, |end| cost(end) - cost(start) <= max_work))
        });
        let boundaries = rows.map(|row| MergeCoordinate { row, entry: work_offset(row) as usize });
        Self::from_boundaries(boundaries.collect())
    }

    /// The tiles between consecutive `boundaries`, of which there must be at least one.
    pub(crate) fn from_boundaries(mut boundaries: Vec<MergeCoordinate>) -> Self {
        let end = boundaries.pop().expect("boundaries is not empty");
        let tile_count = boundaries.len();
        Self { tile_count, starts: boundaries, tile_len: 0, end, max_workers: tile_count }
    }

    /// Limits the team, for tiles that are too small to repay a thread each.
    #[inline]
    pub(crate) fn with_max_workers(self, max_workers: usize) -> Self {
        Self { max_workers: max_workers.min(self.tile_count), ..self }
    }

    #[inline]
    pub(crate) fn tile_count(&self) -> usize {
        self.tile_count
    }

    /// The start of tile `index`, or the end of the last tile.
    #[inline]
    pub(crate) fn boundary(&self, index: usize) -> MergeCoordinate {
        match self.starts.get(index) {
            Some(&start) => start,
            None if index >= self.tile_count => self.end,
            None => MergeCoordinate { row: index * self.tile_len, entry: index * self.tile_len },
        }
    }

    #[inline]
    pub(crate) fn tile(&self, index: usize) -> Tile {
        let start = self.boundary(index);
        let end = self.boundary(index + 1);
        Tile { index, rows: start.row..end.row, entries: start.entry..end.entry }
    }

    pub(crate) fn tiles(&self) -> impl ExactSizeIterator<Item = Tile> {
        (0..self.tile_count).map(|index| self.tile(index))
    }

    #[inline]
    pub(crate) fn create_team<'a>(&self, cpu: &'a Cpu) -> Team<'a> {
        cpu.create_team(self.max_workers)
    }

    /// Calls `body(tile, part)` for each tile. `output_index` maps a boundary into `output`.
    #[inline]
    pub(crate) fn for_each<D: Splittable>(
        &self,
        cpu: &Cpu,
        output: D,
        output_index: impl Fn(MergeCoordinate) -> usize + Sync,
        body: impl Fn(Tile, D) + Sync,
    ) -> Result<()> {
        let body = |_: &mut (), tile, part| {
            body(tile, part);
            Ok(())
        };
        self.try_for_each_with(cpu, output, output_index, || (), body)
    }

    /// As [`Self::for_each`], with state that each worker makes once. No tile starts after an error.
    #[inline]
    pub(crate) fn try_for_each_with<D: Splittable, W>(
        &self,
        cpu: &Cpu,
        output: D,
        output_index: impl Fn(MergeCoordinate) -> usize + Sync,
        make_state: impl Fn() -> W + Sync,
        body: impl Fn(&mut W, Tile, D) -> Result<()> + Sync,
    ) -> Result<()> {
        let first_error = OnceLock::new();
        let part_start = |index: usize| output_index(self.boundary(index));
        let run_tile = |state: &mut W, index: usize, part: D| {
            if first_error.get().is_none()
                && let Err(error) =
                    cpu.check_cancelled().and_then(|()| body(state, self.tile(index), part))
            {
                _ = first_error.set(error);
            }
        };
        let team = self.create_team(cpu);
        team.for_each_part_with(self.tile_count, output, part_start, make_state, run_tile);
        first_error.into_inner().map_or(Ok(()), Err)
    }

    /// The result of each tile in order, or the error of the first tile that has one.
    pub(crate) fn try_map<R: Send>(
        &self,
        cpu: &Cpu,
        body: impl Fn(Tile) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.try_map_parts(cpu, (), |_| 0, |tile, ()| body(tile))
    }

    /// As [`Self::try_map`], with a part of `output` for each tile.
    pub(crate) fn try_map_parts<D: Splittable, R: Send>(
        &self,
        cpu: &Cpu,
        output: D,
        output_index: impl Fn(MergeCoordinate) -> usize + Sync,
        body: impl Fn(Tile, D) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let part_start = |index: usize| output_index(self.boundary(index));
        let run_tile =
            |index, part| cpu.check_cancelled().and_then(|()| body(self.tile(index), part));
        let results =
            self.create_team(cpu).map_parts(self.tile_count, output, part_start, run_tile);
        results.into_iter().collect()
    }
}

/// The last of `candidates` that satisfies a monotone `predicate`, or else the first.
#[inline]
fn find_last_row(mut candidates: Range<usize>, predicate: impl Fn(usize) -> bool) -> usize {
    while candidates.len() > 1 {
        let middle = candidates.start.midpoint(candidates.end);
        if predicate(middle) { candidates.start = middle } else { candidates.end = middle }
    }
    candidates.start
}

#[cfg(test)]
mod tests {
    use super::*;

    const OFFSETS: [usize; 7] = [0, 1, 2, 42, 42, 43, 44];

    fn list_tiles(partition: &Partition) -> Vec<(Range<usize>, Range<usize>)> {
        partition.tiles().map(|tile| (tile.rows, tile.entries)).collect()
    }

    #[test]
    fn only_merge_path_divides_long_rows() {
        let merge_path = Partition::merge_path(&OFFSETS, 2, 1);
        assert_eq!(list_tiles(&merge_path), [(0..2, 0..23), (2..6, 23..44)]);
        assert_eq!(list_tiles(&Partition::whole_rows(&OFFSETS, 2)), [(0..2, 0..2), (2..6, 2..44)]);
        let bounded = Partition::bounded_work(6, |row| OFFSETS[row] as u64, 14);
        assert_eq!(list_tiles(&bounded), [(0..2, 0..2), (2..3, 2..42), (3..6, 42..44)]);
    }
}
