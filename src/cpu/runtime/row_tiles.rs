//! Infallible loops over tiles of whole rows, for the methods of `Csr` that return no `Result`.
//! They ignore cancellation.

use std::ops::Range;

use super::partition::{Partition, choose_tile_count};
use crate::cpu::Cpu;
use crate::cpu::tuning::MIN_ROW_TILE_WORK;
use crate::host::{Splittable, Team};

pub(crate) struct RowTiles<'a> {
    team: Team<'a>,
    partition: Partition,
}

impl Cpu {
    #[inline]
    pub(crate) fn partition_rows(&self, offsets: &[usize]) -> RowTiles<'_> {
        let work = offsets[offsets.len() - 1] + offsets.len();
        let partition = Partition::whole_rows(offsets, choose_tile_count(work, MIN_ROW_TILE_WORK));
        RowTiles { team: partition.create_team(self), partition }
    }
}

impl RowTiles<'_> {
    /// The result of each tile, in order.
    pub(crate) fn map<R: Send>(&self, body: impl Fn(Range<usize>) -> R + Sync) -> Vec<R> {
        self.team.map(self.partition.tile_count(), |index| body(self.partition.tile(index).rows))
    }

    /// The result of the first tile that has one.
    pub(crate) fn find<R: Send>(
        &self,
        body: impl Fn(Range<usize>) -> Option<R> + Sync,
    ) -> Option<R> {
        self.team.find(self.partition.tile_count(), |index| body(self.partition.tile(index).rows))
    }

    /// Gives each tile its part of `output`, which has `width` items for each row.
    #[inline]
    pub(crate) fn with_rows<D: Splittable>(
        &self,
        output: D,
        width: usize,
        body: impl Fn(Range<usize>, D) + Sync,
    ) {
        let part_start = |index| width * self.partition.boundary(index).row;
        let body = |index, part| body(self.partition.tile(index).rows, part);
        self.team.for_each_part(self.partition.tile_count(), output, part_start, body);
    }

    /// Gives each tile its part of `output`, which has an item for each entry.
    #[inline]
    pub(crate) fn with_entries<D: Splittable>(
        &self,
        output: D,
        body: impl Fn(Range<usize>, D) + Sync,
    ) {
        let part_start = |index| self.partition.boundary(index).entry;
        let body = |index, part| body(self.partition.tile(index).rows, part);
        self.team.for_each_part(self.partition.tile_count(), output, part_start, body);
    }
}
