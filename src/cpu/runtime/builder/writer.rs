//! Concatenates chunks in tile order while they are computed, by a chained scan of their lengths.
//!
//! A worker publishes its chunk and takes the next tile. Once all earlier chunks are published, the
//! chunk has an output range, and its worker copies it there while it is still in cache.
//!
//! No worker waits for another. If a slow tile holds back too many chunks, the workers return, and
//! the caller starts them again. So a kernel or a callback may panic, yield or start parallel work.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use super::chunk::{Counters, CsrArrays, CsrChunk};
use super::{Builder, Tile};
use crate::cpu::tuning::{
    MAX_BUFFERED_CHUNKS_PER_WORKER, OVERFLOW_NNZ_PER_CHECK, TILES_PER_REPORT,
};
use crate::error::Result;
use crate::host::alloc::{self, UninitVec};
use crate::host::scratch::Scratch;
use crate::host::{Splittable, lock};
use crate::matrix::check_growth;
use crate::scalar::Value;

type Chunk<T> = Scratch<CsrChunk<T>>;
type UninitEntries<'a, T> = (&'a mut [MaybeUninit<u32>], &'a mut [MaybeUninit<T>]);

/// Computes `tiles` into arrays that are allocated for `capacity` entries, and grow if they must.
pub(super) fn concatenate<T: Value>(
    builder: &Builder<'_, T>,
    tiles: Vec<Tile<T>>,
    capacity: usize,
) -> Result<(CsrArrays<T>, Counters)> {
    let row_count = builder.shape.0;
    let mut offsets = UninitVec::new(row_count + 1)?;
    let mut columns = UninitVec::new(capacity)?;
    let mut values = UninitVec::new(capacity)?;
    offsets.slots()[0].write(0);
    let state = Mutex::new(ScanState {
        tile_count: tiles.len(),
        tiles: tiles.into_iter(),
        unscanned: VecDeque::new(),
        copies: Vec::new(),
        is_stalled: false,
        result: Ok(()),
        free_offsets: &mut offsets.slots()[1..],
        free_entries: (columns.slots(), values.slots()),
        overflow_chunks: Vec::new(),
        nnz: 0,
        assigned_nnz: 0,
        counters: Counters::default(),
    });
    loop {
        builder.team.run(|worker| {
            if let Err(error) = run_worker(builder, &state, worker) {
                lock(&state).result = Err(error);
            }
        });
        if !std::mem::take(&mut lock(&state).is_stalled) {
            break;
        }
    }

    let state = state.into_inner().expect("a panic of a worker has ended the call");
    let ScanState { result, overflow_chunks, nnz, assigned_nnz: written, counters, .. } = state;
    result?;
    assert!(state.free_offsets.is_empty() && state.copies.is_empty());
    // SAFETY: every row and the first `written` entries were assigned to a chunk, and every copy
    // has run.
    let (offsets, mut columns, mut values) = unsafe {
        (
            offsets.assume_init(row_count + 1),
            columns.assume_init(written),
            values.assume_init(written),
        )
    };
    if nnz > written {
        check_growth::<T>(builder.shape, written as u64, nnz as u64)?;
        alloc::reserve(&mut columns, nnz - written)?;
        alloc::reserve(&mut values, nnz - written)?;
        for chunk in overflow_chunks {
            columns.extend_from_slice(chunk.columns());
            values.extend_from_slice(chunk.values());
        }
    } else if capacity > nnz + nnz / 4 {
        columns.shrink_to_fit();
        values.shrink_to_fit();
    }
    Ok(((offsets, columns, values), counters))
}

fn run_worker<T: Value>(
    builder: &Builder<'_, T>,
    state: &Mutex<ScanState<'_, T>>,
    worker: usize,
) -> Result<()> {
    let max_buffered = builder.team.size() * MAX_BUFFERED_CHUNKS_PER_WORKER;
    let tile_count = lock(state).tile_count;
    let mut next_report = 0;
    while let Some(task) = { lock(state).take_task(worker, max_buffered) } {
        match task {
            Task::Copy(copy) => copy.run(),
            Task::Compute(index, tile) => {
                let chunk = tile.chunk.map_or_else(|| builder.compute_chunk(tile.rows), Ok)?;
                lock(state).publish(builder.shape, index, worker, chunk)?;
                // Worker 0 is the calling thread.
                if worker == 0 && index >= next_report {
                    builder.progress_callback.report(index + 1, tile_count)?;
                    next_report = index + TILES_PER_REPORT;
                }
            }
        }
    }
    Ok(())
}

struct ScanState<'a, T: Value> {
    tile_count: usize,
    /// The tiles that no worker has taken.
    tiles: std::vec::IntoIter<Tile<T>>,
    /// The taken tiles from the first unpublished one on: each one's worker and chunk, if any.
    unscanned: VecDeque<Option<(usize, Chunk<T>)>>,
    copies: Vec<CopyTask<'a, T>>,
    is_stalled: bool,
    result: Result<()>,
    free_offsets: &'a mut [MaybeUninit<usize>],
    free_entries: UninitEntries<'a, T>,
    /// The first chunk that does not fit `free_entries`, and all after it.
    overflow_chunks: Vec<Chunk<T>>,
    /// The entries of all scanned chunks.
    nnz: usize,
    /// Those of them that have an output range.
    assigned_nnz: usize,
    counters: Counters,
}

enum Task<'a, T: Value> {
    Compute(usize, Tile<T>),
    Copy(CopyTask<'a, T>),
}

impl<'a, T: Value> ScanState<'a, T> {
    /// A copy of the worker's own chunk, or else a new tile, or else a copy of any chunk.
    fn take_task(&mut self, worker: usize, max_buffered: usize) -> Option<Task<'a, T>> {
        if self.is_stalled || self.result.is_err() {
            return None;
        }
        let buffered_count = self.unscanned.len() + self.copies.len();
        let can_compute = self.tiles.len() > 0 && buffered_count < max_buffered;
        let is_eligible = |copy: &CopyTask<'_, T>| copy.worker == worker || !can_compute;
        if let Some(index) = self.copies.iter().position(is_eligible) {
            return Some(Task::Copy(self.copies.swap_remove(index)));
        }
        if !can_compute {
            self.is_stalled = self.tiles.len() > 0;
            return None;
        }
        self.unscanned.push_back(None);
        Some(Task::Compute(self.tile_count - self.tiles.len(), self.tiles.next()?))
    }

    /// Stores the chunk of tile `index`, and scans every chunk whose predecessors are all known.
    fn publish(
        &mut self,
        shape: (usize, usize),
        index: usize,
        worker: usize,
        chunk: Chunk<T>,
    ) -> Result<()> {
        let scanned_count = self.tile_count - self.tiles.len() - self.unscanned.len();
        self.unscanned[index - scanned_count] = Some((worker, chunk));
        while let Some(Some((worker, chunk))) = self.unscanned.pop_front_if(|tile| tile.is_some()) {
            let start = self.nnz;
            let offsets = self.free_offsets.take_front(chunk.offsets.len() - 1);
            self.nnz += chunk.len();
            self.counters.iter_mut().zip(chunk.counters).for_each(|(sum, count)| *sum += count);
            if self.overflow_chunks.is_empty() && chunk.len() <= self.free_entries.len() {
                let entries = self.free_entries.take_front(chunk.len());
                self.assigned_nnz = self.nnz;
                self.copies.push(CopyTask { worker, chunk, start, offsets, entries });
                continue;
            }
            write_offsets(&chunk, start, offsets);
            self.overflow_chunks.push(chunk);
            if start / OVERFLOW_NNZ_PER_CHECK != self.nnz / OVERFLOW_NNZ_PER_CHECK {
                check_growth::<T>(shape, self.assigned_nnz as u64, self.nnz as u64)?;
            }
        }
        Ok(())
    }
}

/// A chunk with its output range, which begins at entry `start`.
struct CopyTask<'a, T: Value> {
    worker: usize,
    chunk: Chunk<T>,
    start: usize,
    offsets: &'a mut [MaybeUninit<usize>],
    entries: UninitEntries<'a, T>,
}

impl<T: Value> CopyTask<'_, T> {
    fn run(self) {
        write_offsets(&self.chunk, self.start, self.offsets);
        self.entries.0.write_copy_of_slice(self.chunk.columns());
        self.entries.1.write_copy_of_slice(self.chunk.values());
    }
}

fn write_offsets<T: Value>(chunk: &CsrChunk<T>, start: usize, offsets: &mut [MaybeUninit<usize>]) {
    for (offset, end) in offsets.iter_mut().zip(&chunk.offsets[1..]) {
        offset.write(start + end);
    }
}
