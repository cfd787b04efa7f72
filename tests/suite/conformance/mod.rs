//! One suite for every device, SIMD level, scalar type, format and strategy.

mod bad_input;
pub mod blocks;
mod primitives;
pub mod reuse;
mod selection;
mod spgemm;
mod spmv;
mod transpose;
mod vectors;
