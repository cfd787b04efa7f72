//! What all CPU kernels share: SIMD, the partitioning of work, and the building of results.

pub(crate) mod builder;
pub(crate) mod partition;
pub(super) mod row_indices;
pub(super) mod row_tiles;
pub(super) mod simd;
