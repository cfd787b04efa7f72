//! The map between global 64-bit columns and a rank's local 32-bit columns.
//!
//! The local columns are those that the rank owns and its *ghosts*, the others that its rows use.
//! The map is increasing, so sorted rows stay sorted. Building it costs O(n + g log g) for n entries
//! of which g are in ghost columns.

use std::ops::Range;

use super::Partition;
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::matrix::check_shape;

#[derive(Clone)]
pub(super) struct ColumnMap {
    /// The global ghost columns, in increasing order.
    ghosts: Vec<u64>,
    /// The global index of the first owned column.
    first_owned: u64,
    /// The local indices of the owned columns.
    owned_range: Range<usize>,
}

impl ColumnMap {
    /// The map for the global `columns` of the entries of `rank`, and their local indices.
    pub(super) fn from_columns(
        partition: &Partition,
        rank: usize,
        columns: &[u64],
    ) -> Result<(Self, Vec<u32>)> {
        let owned = partition.range(rank);
        let ghost_entries = columns.iter().filter(|col| !owned.contains(col));
        let mut ghosts = alloc::with_capacity::<u64>(ghost_entries.clone().count())?;
        ghosts.extend(ghost_entries);
        sort_indices(&mut ghosts);
        ghosts.dedup();
        ghosts.shrink_to_fit();
        if let Some(col) = ghosts.last().filter(|&&col| col >= partition.total()) {
            return Err(Error::InvalidArgument(format!(
                "received column {col}, but the matrix has {} columns: all ranks must pass the \
                 same distributed matrix",
                partition.total()
            )));
        }
        let owned_count = partition.count_owned(rank);
        check_shape(0, owned_count.saturating_add(ghosts.len()))?;
        let lower_ghost_count = ghosts.partition_point(|&ghost| ghost < owned.start);
        let local_columns = alloc::collect_exact(columns.iter().map(|&col| {
            if owned.contains(&col) {
                return (lower_ghost_count + (col - owned.start) as usize) as u32;
            }
            let ghost_index = ghosts.partition_point(|&ghost| ghost < col);
            (ghost_index + if col < owned.start { 0 } else { owned_count }) as u32
        }))?;
        let owned_range = lower_ghost_count..lower_ghost_count + owned_count;
        Ok((Self { ghosts, first_owned: owned.start, owned_range }, local_columns))
    }

    /// The number of local columns.
    pub(super) fn len(&self) -> usize {
        self.ghosts.len() + self.owned_range.len()
    }

    pub(super) fn ghosts(&self) -> &[u64] {
        &self.ghosts
    }

    #[inline]
    pub(super) fn owned_range(&self) -> Range<usize> {
        self.owned_range.clone()
    }

    /// The index of `local_col` in `ghosts()`, unless this rank owns it.
    #[inline]
    pub(super) fn find_ghost_index(&self, local_col: usize) -> Option<usize> {
        if local_col < self.owned_range.start {
            return Some(local_col);
        }
        (local_col >= self.owned_range.end).then(|| local_col - self.owned_range.len())
    }

    #[inline]
    pub(super) fn to_global(&self, local_col: usize) -> u64 {
        match self.find_ghost_index(local_col) {
            Some(ghost_index) => self.ghosts[ghost_index],
            None => self.first_owned + (local_col - self.owned_range.start) as u64,
        }
    }
}

/// Sorts on the installed `Cpu`: selection splits `indices` into one chunk per thread.
pub(super) fn sort_indices(indices: &mut [u64]) {
    /// Sorting fewer indices takes about as long as waking a thread.
    const MIN_CHUNK_LEN: usize = 1 << 12;
    if indices.is_sorted() {
        return;
    }
    let cpu = Cpu::new();
    let team = cpu.create_team(indices.len() / MIN_CHUNK_LEN);
    let chunk_len = indices.len().div_ceil(team.size());
    select_chunks(indices, chunk_len);
    team.for_each_chunk(indices, chunk_len, |_, chunk| chunk.sort_unstable());
}

/// Moves each index into the chunk that contains its sorted position.
fn select_chunks(indices: &mut [u64], chunk_len: usize) {
    let middle = indices.len().div_ceil(chunk_len) / 2 * chunk_len;
    if middle > 0 {
        indices.select_nth_unstable(middle);
        select_chunks(&mut indices[..middle], chunk_len);
        select_chunks(&mut indices[middle..], chunk_len);
    }
}
