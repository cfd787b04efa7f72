//! Maps vertex ids to consecutive indices, in ascending order of id.
//!
//! Dense ids use a bitmap with rank queries, in O(edges). Sparse ids are sorted and then found by
//! binary search, in O(edges · log(edges)).

use std::ops::RangeInclusive;

use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::check_shape;

const CHUNK_LEN: usize = 1 << 16;

/// The source and the target of each edge.
type Endpoints<I> = [Vec<I>; 2];

/// Returns the sorted distinct ids, and each endpoint as an index into them.
pub(super) fn renumber_vertices(
    cpu: &Cpu,
    endpoints: Endpoints<u64>,
) -> Result<(Vec<u64>, Endpoints<u32>)> {
    let mut min_id = u64::MAX;
    let mut max_id = 0;
    for (&source, &target) in endpoints[0].iter().zip(&endpoints[1]) {
        min_id = min_id.min(source.min(target));
        max_id = max_id.max(source.max(target));
    }
    // The bitmap may take one word per edge.
    if max_id.saturating_sub(min_id) / 64 < endpoints[0].len() as u64 {
        renumber_by_bitmap(cpu, endpoints, min_id..=max_id)
    } else {
        renumber_by_sorting(cpu, endpoints)
    }
}

fn renumber_by_bitmap(
    cpu: &Cpu,
    endpoints: Endpoints<u64>,
    id_range: RangeInclusive<u64>,
) -> Result<(Vec<u64>, Endpoints<u32>)> {
    let (min_id, max_id) = id_range.into_inner();
    let get_word_index = |id: u64| ((id - min_id) / 64) as usize;
    let get_bit = |id: u64| 1u64 << ((id - min_id) % 64);
    let mut bitmap = alloc::zeroed::<u64>(get_word_index(max_id) + 1)?;
    // Sorted sources update one word repeatedly. Alternating with the targets hides that latency.
    for (&source, &target) in endpoints[0].iter().zip(&endpoints[1]) {
        bitmap[get_word_index(source)] |= get_bit(source);
        bitmap[get_word_index(target)] |= get_bit(target);
    }

    let mut ids = alloc::with_capacity(bitmap.iter().map(|word| word.count_ones() as usize).sum())?;
    let mut word_ranks = alloc::with_capacity(bitmap.len())?;
    for (word_index, mut word) in (0..).zip(bitmap.iter().copied()) {
        word_ranks.push(ids.len());
        while word != 0 {
            ids.push(min_id + 64 * word_index + u64::from(word.trailing_zeros()));
            word &= word - 1;
        }
    }
    let indices = map_endpoints(cpu, endpoints, ids.len(), |id| {
        let word_index = get_word_index(id);
        word_ranks[word_index] + (bitmap[word_index] & (get_bit(id) - 1)).count_ones() as usize
    })?;
    Ok((ids, indices))
}

fn renumber_by_sorting(cpu: &Cpu, endpoints: Endpoints<u64>) -> Result<(Vec<u64>, Endpoints<u32>)> {
    // Deduplicating each chunk in parallel shortens the serial sort.
    let chunks: Vec<_> = endpoints.iter().flat_map(|ids| ids.chunks(CHUNK_LEN)).collect();
    let chunk_ids = cpu
        .create_team(chunks.len() / 2)
        .map(chunks.len(), |index| alloc::copy_slice(chunks[index]).map(sort_and_deduplicate));
    let chunk_ids = chunk_ids.into_iter().collect::<Result<Vec<_>>>()?;
    let mut ids = alloc::with_capacity(chunk_ids.iter().map(Vec::len).sum())?;
    chunk_ids.into_iter().for_each(|chunk| ids.extend(chunk));
    let ids = sort_and_deduplicate(ids);
    let indices =
        map_endpoints(cpu, endpoints, ids.len(), |id| ids.partition_point(|&other| other < id))?;
    Ok((ids, indices))
}

fn sort_and_deduplicate(mut ids: Vec<u64>) -> Vec<u64> {
    // The stable sort would allocate its scratch infallibly.
    ids.sort_unstable();
    ids.dedup();
    ids.shrink_to_fit();
    ids
}

fn map_endpoints(
    cpu: &Cpu,
    [sources, targets]: Endpoints<u64>,
    vertex_count: usize,
    find_index: impl Fn(u64) -> usize + Sync,
) -> Result<Endpoints<u32>> {
    check_shape(vertex_count, vertex_count)?;
    let map_ids = |ids: Vec<u64>| -> Result<_> {
        let mut indices = alloc::zeroed(ids.len())?;
        let team = cpu.create_team(ids.len() / CHUNK_LEN);
        team.for_each_chunk(&mut indices[..], CHUNK_LEN, |start, chunk| {
            for (index, &id) in chunk.iter_mut().zip(&ids[start..]) {
                *index = find_index(id) as u32;
            }
        });
        Ok(indices)
    };
    Ok([map_ids(sources)?, map_ids(targets)?])
}
