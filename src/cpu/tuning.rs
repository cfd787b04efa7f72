//! Every tuning constant of the CPU kernels, with its reason.
//!
//! Work is counted in entries. A constant that sets a tile size also fixes an order of additions,
//! so a change to it can change the last bits of results.

// Partitioning

/// The work of a row in a result, even an empty one: its offset, and the set-up of its loop.
pub(super) const BUILDER_ROW_WEIGHT: u64 = 4;
/// Tiles of dense vectors are multiples of this, so that only the last has a scalar remainder.
pub(super) const TILE_ALIGNMENT: usize = 32;
/// The minimum work of a pass over a matrix that amortises a thread.
pub(super) const MIN_ROW_TILE_WORK: usize = 1 << 13;

// Memory and branches

/// The prefetch distance of a sequential stream, in bytes: about the latency of memory times the
/// bandwidth of one core.
pub(super) const STREAM_PREFETCH_BYTES: usize = 2048;
/// Up to about this many rows, the branch predictor learns where the loop over each one ends.
pub(super) const MAX_PREDICTED_ROWS: usize = 1 << 14;

// Scan and segmented sum

/// A tile stays in the L2 cache between its sum and its scan.
pub(super) const SCAN_TILE_LEN: usize = 1 << 14;
/// A longer output cannot stay in cache, so it is written with non-temporal stores.
pub(super) const MAX_CACHED_SCAN_BYTES: usize = 32 << 20;
/// The minimum work of a segmented sum that amortises a thread.
pub(super) const MIN_SEGSUM_TILE_WORK: usize = 1 << 12;
/// The work of a segment, even an empty one: its offset and its store.
pub(super) const SEGMENT_WEIGHT: usize = 2;
/// As [`MAX_PREDICTED_ROWS`], but for loops that branch once per vector and not per entry.
pub(super) const MAX_PREDICTED_SEGMENTS: usize = 2 * MAX_PREDICTED_ROWS;
/// The segments that share one choice of method: enough to amortise the choice.
pub(super) const SEGMENT_GROUP_LEN: usize = 128;
/// The computed terms that are staged before their segments are summed. They stay in the L1 cache.
pub(super) const STAGING_BUFFER_LEN: usize = 1536;
/// From this mean length on, a horizontal sum for each segment is amortised.
pub(super) const MIN_LONG_SEGMENT_LEN: usize = 40;
/// The minimum values of a permutation or a copy that amortise a thread.
pub(super) const MIN_GATHER_TILE_LEN: usize = 1 << 14;

// Counting sort and transposition

/// The entries whose row indices are expanded at once. All their arrays stay in the L1 cache.
pub(super) const ENTRY_BLOCK_LEN: usize = 1 << 9;
/// The minimum entries of a counting sort that amortise a thread, given its extra pass over the keys.
pub(super) const MIN_SORT_TILE_LEN: usize = 1 << 16;
/// Above this much output for each thread, a scatter with poor locality misses the last cache level.
pub(super) const MAX_DIRECT_SORT_BYTES: usize = 12 << 20;
/// If more threads than this would read each entry, two scatters are cheaper than one.
pub(super) const MAX_READ_AMPLIFICATION: usize = 4;
/// The consecutive keys of one sample of locality: about the lines of the L1 cache.
pub(super) const LOCALITY_SAMPLE_LEN: usize = 1024;
/// Keys are first counted in up to 2^this bins, whose counters fit the L1 cache.
pub(super) const SORT_BIN_BITS: u32 = 12;
/// A bucket of this many entries and its copy stay in the L2 cache.
pub(super) const MIN_BUCKET_LEN: usize = 1 << 14;
/// Each bucket is three write streams, whose current lines must all stay in the L1 cache.
pub(super) const MAX_BUCKET_COUNT: usize = 256;
/// The entries of one cache line of indices, so that each stream fetches its next line.
pub(super) const BUCKET_PREFETCH_DISTANCE: usize = 16;
/// Below this, the test for a symmetric pattern costs more than it can save.
pub(super) const MIN_SYMMETRIC_NNZ: usize = 1 << 11;
/// The minimum entries of a symmetric transposition that amortise a thread.
pub(super) const MIN_SYMMETRIC_TILE_NNZ: usize = 1 << 12;
/// A binary search for a cursor costs as much as reading this many entries backwards, not forwards.
pub(super) const CURSOR_SEARCH_COST: usize = 256;
/// A larger matrix is read from memory, so software prefetching amortises its instructions.
pub(super) const MAX_CACHED_NNZ: usize = 1 << 21;

// SpMV and SpMM

/// Up to this many entries, a scalar loop ends before the vector kernel has started.
pub(super) const MAX_SCALAR_SPMV_NNZ: usize = 256;
/// The minimum CSR5 tiles, of 512 entries each, that amortise a thread.
pub(super) const MIN_CSR5_TILES_PER_TASK: usize = 8;
/// Each tile of Aᵀ·x has a vector of partial sums, so this bounds the scratch.
pub(super) const MAX_TRANSPOSED_TILE_COUNT: usize = 64;
/// The work of a block of a plan: the most whose rows and steps can be counted in 16 bits.
pub(super) const SLICED_BLOCK_WORK: usize = 1 << 15;
/// The work of a row in a plan: its index in the slice, and its scattered store.
pub(super) const SLICED_ROW_WEIGHT: usize = 3;
/// Below this work, a second thread costs a planned SpMV more than it saves.
pub(super) const MIN_PARALLEL_SLICED_WORK: usize = 12_000;
/// A longer row amortises a horizontal sum, and so has a slice to itself.
pub(super) const MAX_SLICED_ROW_LEN: usize = 96;
/// The most masked steps that are faster than gathering `nnz` entries. Only AVX-512 expands values
/// over a mask in one instruction.
#[inline(always)]
pub(super) fn max_masked_steps(nnz: usize, is_avx512: bool) -> usize {
    if is_avx512 { nnz * 2 / 9 } else { nnz / 7 }
}
/// A larger dense block misses the L2 cache, so SpMM prefetches its scattered rows.
pub(super) const MAX_CACHED_BLOCK_BYTES: usize = 1 << 20;
/// The distance of that prefetch in entries, which covers the latency of the L3 cache.
pub(super) const SPMM_PREFETCH_DISTANCE: usize = 16;

// Dense vectors

/// The blocks of all operands of a pass fit the L1 cache together.
pub(super) const VECTOR_BLOCK_LEN: usize = 1 << 9;
/// The minimum number of values that amortises a thread.
pub(super) const MIN_VECTOR_TILE_LEN: usize = 1 << 12;

// SpGEMM

/// The products of a tile. Its chunk, at up to 12 bytes for each, stays in the L2 cache.
pub(super) const TILE_FLOPS: u64 = 1 << 14;
/// Fewer products do not amortise waking a thread.
pub(super) const MIN_TILE_FLOPS: u64 = 1 << 12;
/// A worker's scratch apart from its dense accumulator: merge buffers, and buffered chunks.
pub(super) const WORKER_BYTES: u64 = 4 << 20;
/// A right factor with more entries does not stay in cache, so its rows are prefetched.
pub(super) const MAX_CACHED_FACTOR_NNZ: usize = 1 << 18;
/// The rows by which a prefetch leads: enough short ones to cover a cache miss.
pub(crate) const ROW_PREFETCH_DISTANCE: usize = 8;

/// Rows with more products are faster in a dense accumulator than merged.
pub(super) const MAX_MERGED_FLOPS: u64 = 256;
/// The same for the blocked accumulator, which adds up to eight products in one step.
pub(super) const MAX_MERGED_FLOPS_IF_BLOCKED: u64 = 128;
/// The products of a batch of short rows. With their keys, they stay in the L1 cache.
pub(super) const BATCH_FLOPS: usize = 1 << 10;
/// The minimum products of one merge of a long row. With their keys, they stay in the L2 cache.
pub(super) const MIN_MERGE_STEP_FLOPS: usize = 1 << 12;

/// The widest dense accumulator or slot table, so that scratch does not grow with the columns.
pub(super) const MAX_DENSE_WIDTH: usize = 1 << 21;
/// With more columns for each product, scanning the bitmap costs more than merging.
pub(super) const MAX_DENSE_WIDTH_PER_FLOP: usize = 1 << 11;
/// Adding a block of eight columns costs as much as adding this many single products.
pub(super) const BLOCK_COST: f64 = 1.6;
/// With fewer products for each entry of B, its block pattern does not amortise its construction.
pub(super) const MIN_BLOCKED_FLOPS_PER_ENTRY: u64 = 8;

/// A binary search in a row of B costs as much as reading this many of its entries.
pub(super) const SEARCH_COST: usize = 48;
/// Up to this many products, comparing each with a short mask row is faster than filling a table.
pub(super) const MAX_VECTOR_MASK_FLOPS: u64 = 64;
/// At this load, one product in 16 outside the mask passes the hash table's vector test.
pub(super) const HASH_BUCKETS_PER_COLUMN: usize = 16;
/// A smaller hash table gains nothing, as this one stays in the L1 cache.
pub(super) const MIN_HASH_BUCKETS: usize = 1 << 12;
/// The products that are buffered between the vector test and the lookup, within the L1 cache.
pub(super) const MAX_HASH_CANDIDATES: usize = 512;

/// Fewer shifted rows do not amortise the analysis of their template row.
pub(super) const MIN_SHIFTED_ROWS: usize = 12;
/// Shifted rows are verified this many at a time, which bounds the comparisons that are wasted.
pub(super) const SHIFT_TEST_ROWS: usize = 64;

/// One thread would delay the others on a row with over this fraction of all products.
pub(super) const SPLIT_FRACTION_DENOMINATOR: u64 = 32;
/// Fewer products in one part of a split row do not amortise merging the parts.
pub(super) const MIN_SPLIT_PART_FLOPS: usize = 1 << 17;
/// More parts would suit more threads, but each doubling adds a round of merging.
pub(super) const MAX_SPLIT_PARTS: usize = 16;
/// The entries of all parts in one column range of a split row. They stay in the L2 cache.
pub(super) const SPLIT_RANGE_NNZ: usize = 1 << 15;

/// A dense multiplication is this many times faster for each product than an accumulator.
pub(super) const GEMM_SPEEDUP: u64 = 12;
/// With a smaller dimension, packing the operands dominates a dense multiplication.
pub(super) const MIN_GEMM_DIMENSION: usize = 48;
/// Each tile of a dense multiplication packs B again, which this many rows amortise.
pub(super) const GEMM_TILE_ROWS: usize = 128;

/// The rows of a plan that share their slots: the unknowns of a 3D node, in one AVX2 vector.
pub(super) const MAX_SUPERNODE_ROWS: usize = 4;
/// With fewer products, interleaving the rows of a supernode costs more than it saves.
pub(super) const MIN_SUPERNODE_FLOPS: u64 = 32;

// Segmented merge, row sorting and the row builder

/// Up to this many rows and entries, a matrix is built before a scratch buffer could be leased, or
/// its rows sampled.
pub(super) const MAX_SMALL_MATRIX_SIZE: usize = 200;
/// The keys of a tile of the segmented merge. Its buffers and values stay in the L2 cache.
pub(super) const SEGMERGE_TILE_LEN: usize = 1 << 13;
/// The entries of a tile of a row sort. It and its copy stay in the L2 cache.
pub(super) const SORT_TILE_NNZ: usize = 1 << 13;
/// The entries of a tile of `build_rows`. At 12 bytes each, its chunk stays in the L2 cache.
pub(super) const BUILDER_TILE_NNZ: u64 = 1 << 14;
/// This many tiles take about a millisecond, the interval between progress reports.
pub(super) const TILES_PER_REPORT: usize = 64;
/// The chunks for each worker that may await their output range: a few megabytes, and enough that
/// a slow tile seldom stops the workers.
pub(super) const MAX_BUFFERED_CHUNKS_PER_WORKER: usize = 8;
/// The entries past the allocation between two checks of the memory limit, which reads system files.
pub(super) const OVERFLOW_NNZ_PER_CHECK: usize = 1 << 20;
