//! Counts of the rows that each method of SpGEMM computed.

use crate::cpu::runtime::builder::Counters;

/// How the rows of a product were computed, from
/// [`Cpu::spgemm_with_stats`](crate::Cpu::spgemm_with_stats).
///
/// Each row is counted once, except that a row whose mask is empty may be skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpgemmStats {
    /// The scalar multiplications of the product without a mask.
    pub products: u64,
    /// Rows that went through the segmented merge.
    pub merged_rows: usize,
    /// Long rows that are one scaled row of the right factor.
    pub copied_rows: usize,
    /// Rows summed in a dense accumulator, one product at a time.
    pub dense_rows: usize,
    /// Rows summed in a dense accumulator, eight columns at a time.
    pub blocked_rows: usize,
    /// Rows with the pattern of the previous row, shifted by one column.
    pub shifted_rows: usize,
    /// Rows with so many products that they were divided among threads.
    pub split_rows: usize,
    /// Rows of a near-dense product, computed by dense multiplication.
    pub gemm_rows: usize,
    /// Masked rows summed in one vector register.
    pub masked_vector_rows: usize,
    /// Masked rows summed in a dense accumulator.
    pub masked_dense_rows: usize,
    /// Masked rows summed in a hash table.
    pub masked_hash_rows: usize,
}

/// The index of each count in a chunk's [`Counters`].
#[derive(Clone, Copy)]
pub(super) enum Method {
    Merged,
    Copied,
    Dense,
    Blocked,
    Shifted,
    Split,
    Gemm,
    MaskedVector,
    MaskedDense,
    MaskedHash,
}

impl SpgemmStats {
    pub(super) fn new(products: u64, counters: Counters) -> Self {
        Self {
            products,
            merged_rows: counters[Method::Merged as usize],
            copied_rows: counters[Method::Copied as usize],
            dense_rows: counters[Method::Dense as usize],
            blocked_rows: counters[Method::Blocked as usize],
            shifted_rows: counters[Method::Shifted as usize],
            split_rows: counters[Method::Split as usize],
            gemm_rows: counters[Method::Gemm as usize],
            masked_vector_rows: counters[Method::MaskedVector as usize],
            masked_dense_rows: counters[Method::MaskedDense as usize],
            masked_hash_rows: counters[Method::MaskedHash as usize],
        }
    }
}
