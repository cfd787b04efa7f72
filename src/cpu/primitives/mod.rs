//! The load-balanced primitives on which the CPU kernels run.

pub(super) mod counting_sort;
pub(super) mod gather_map;
pub(super) mod scan;
pub(super) mod segmerge;
pub(super) mod segsum;
