//! A stable, parallel counting sort of matrix entries by key, in O(entries + keys).
//!
//! Transposition sorts by column, and assembly by row. `kernel` has the one counting pass and the
//! one scatter pass. `direct` runs them on a range of keys for each thread. Where that would write
//! all over memory, `bucketed` runs them twice, so that each scatter stays in cache.

mod bucketed;
mod direct;
mod kernel;

use direct::KeyPartition;
use kernel::SharedSlice;
pub(in crate::cpu) use kernel::convert_counts_to_offsets;

use crate::cpu::Cpu;
use crate::cpu::runtime::partition::{Partition, Tile};
use crate::cpu::tuning::{
    LOCALITY_SAMPLE_LEN, MAX_DIRECT_SORT_BYTES, MAX_READ_AMPLIFICATION, MIN_SORT_TILE_LEN,
};
use crate::error::Result;
use crate::host::alloc::{self, UninitVec};
use crate::matrix::{Coo, CsrView};
use crate::scalar::{Element, Scalar, Value};

/// Entries that each have a key below `key_count`, a minor index and a value.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Entries<'a, T> {
    key_count: usize,
    keys: &'a [u32],
    minor_indices: MinorIndices<'a>,
    values: &'a [T],
}

#[derive(Clone, Copy)]
enum MinorIndices<'a> {
    Explicit(&'a [u32]),
    /// An entry's minor index is its row, by these offsets.
    RowOffsets(&'a [usize]),
}

/// CSR arrays with one row for each key, in which entries keep their order.
pub(in crate::cpu) struct SortedEntries<T> {
    pub(in crate::cpu) offsets: Vec<usize>,
    pub(in crate::cpu) indices: Vec<u32>,
    pub(in crate::cpu) values: Vec<T>,
}

impl<'a, T: Element> Entries<'a, T> {
    /// The entries of `a` with these `values`, keyed by column.
    pub(in crate::cpu) fn by_column(a: CsrView<'a, impl Value>, values: &'a [T]) -> Self {
        let minor_indices = MinorIndices::RowOffsets(a.offsets());
        Self { key_count: a.cols(), keys: a.indices(), minor_indices, values }
    }

    /// The `triplets` with these `values`, keyed by row.
    pub(in crate::cpu) fn by_row(triplets: &'a Coo<impl Scalar>, values: &'a [T]) -> Self {
        let minor_indices = MinorIndices::Explicit(triplets.col_indices());
        Self { key_count: triplets.shape().0, keys: triplets.row_indices(), minor_indices, values }
    }

    pub(in crate::cpu) fn sort(self, cpu: &Cpu) -> Result<SortedEntries<T>> {
        cpu.check_cancelled()?;
        let len = self.keys.len();
        let mut offsets = UninitVec::new(self.key_count + 1)?;
        let mut indices = UninitVec::new(len)?;
        let mut values = UninitVec::new(len)?;
        offsets.slots()[0].write(0);
        let ends = &mut offsets.slots()[1..];
        let output = (SharedSlice::new(indices.slots()), SharedSlice::new(values.slots()));

        // The result is the same for any partition, so the partition may follow the thread count.
        let worker_count = cpu.create_team(len / MIN_SORT_TILE_LEN).size();
        let bytes = len * (size_of::<u32>() + size_of::<T>());
        let is_direct = (worker_count == 1 || !bucketed::has_bucket_per_key(self, worker_count))
            && (bytes <= MAX_DIRECT_SORT_BYTES * worker_count || !self.has_poor_locality());
        let key_partition = (is_direct && worker_count > 1)
            .then(|| KeyPartition::new(cpu, self, worker_count))
            .transpose()?;
        // SAFETY: the keys are below `key_count`, `ends` has a slot for each key and `output` for
        // each entry, and each method writes all of both unless it fails.
        unsafe {
            match key_partition {
                Some(partition) if partition.read_amplification() <= MAX_READ_AMPLIFICATION => {
                    direct::sort(cpu, self, &partition, ends, output)?;
                }
                None if is_direct => kernel::sort_serially(cpu.isa, self, (0, ends), (0, output)),
                _ => bucketed::sort(cpu, self, worker_count, ends, output)?,
            }
            let offsets = offsets.assume_init(self.key_count + 1);
            Ok(SortedEntries {
                offsets,
                indices: indices.assume_init(len),
                values: values.assume_init(len),
            })
        }
    }

    /// Whether a direct scatter would often write to cache lines that it has not used recently.
    fn has_poor_locality(self) -> bool {
        const SAMPLE_COUNT: usize = 4;
        let len = self.keys.len();
        // Keys whose entries share cache lines count as one.
        let shift = (32 * self.key_count as u64 / len as u64).max(1).ilog2().min(u32::BITS - 1);
        let line_counts = (0..SAMPLE_COUNT).map(|sample| {
            let start = len / (2 * SAMPLE_COUNT + 1) * (2 * sample + 1);
            estimate_distinct_keys(&self.keys[start..][..LOCALITY_SAMPLE_LEN], shift)
        });
        3 * line_counts.sum::<usize>() > SAMPLE_COUNT * LOCALITY_SAMPLE_LEN
    }
}

/// About the number of distinct values of `key >> shift`, for up to [`LOCALITY_SAMPLE_LEN`] keys.
pub(in crate::cpu) fn estimate_distinct_keys(keys: &[u32], shift: u32) -> usize {
    let mut is_seen = [false; 4 * LOCALITY_SAMPLE_LEN];
    let hashes = keys.iter().map(|key| ((key >> shift).wrapping_mul(0x9E37_79B1) >> 16) as usize);
    hashes.filter(|hash| !std::mem::replace(&mut is_seen[hash % is_seen.len()], true)).count()
}

/// The offsets of `keys` that are sorted already, and below `key_count`.
pub(in crate::cpu) fn compute_offsets(
    cpu: &Cpu,
    keys: &[u32],
    key_count: usize,
) -> Result<Vec<usize>> {
    let compute_ends = |Tile { rows: key_range, .. }, ends: &mut [usize]| {
        let find_start = |bound: usize| keys.partition_point(|&key| (key as usize) < bound);
        let mut previous_end = find_start(key_range.start);
        for index in previous_end..find_start(key_range.end) {
            ends[keys[index] as usize - key_range.start] = index + 1;
        }
        // A key with no entries ends where its predecessor does.
        for end in ends {
            previous_end = previous_end.max(*end);
            *end = previous_end;
        }
    };
    let mut offsets = alloc::zeroed(key_count + 1)?;
    Partition::uniform(key_count, MIN_SORT_TILE_LEN / 16)
        .with_max_workers((keys.len() + key_count) / MIN_SORT_TILE_LEN)
        .for_each(cpu, &mut offsets[1..], |boundary| boundary.row, compute_ends)?;
    Ok(offsets)
}
