//! SpGEMM, C = A·B, by rows (Gustavson). An entry (i, k) of A scales row k of B into a *run*, and
//! row i of C is the sum of its runs. A *flop* is one scalar product.
//!
//! 1. `flops` counts each row's products, by which the rows are partitioned into equal tiles.
//! 2. `kernel` chooses an `accumulator` for each row, and sums its runs under the mask.
//! 3. `prune` drops the entries that the options exclude, while the tile is in cache.
//! 4. The builder concatenates the tiles as they come, so there is no symbolic pass.
//!
//! Three structures have a method of their own: `shifted` rows of stencils, rows that are `split`
//! among threads, and near-dense factors (`gemm`). A `plan` stores each product's `slots`.
//!
//! Time is O(products) in a dense accumulator, and O(products · log(runs of a row)) by merging.

mod accumulator;
mod blocks;
mod factors;
mod flops;
mod gemm;
mod kernel;
mod plan;
mod prune;
mod shifted;
mod slots;
mod split;
mod stats;

use std::ops::Range;

use factors::Factors;
use flops::RowFlops;
use gemm::DenseProduct;
#[cfg(feature = "gpu")]
pub(crate) use gemm::is_near_dense;
use kernel::RowKernel;
pub use plan::CpuSpgemmPlan;
pub use stats::SpgemmStats;

use crate::backend::{SpgemmOptions, Strategy, min_product_nnz};
use crate::cpu::runtime::builder::{Builder, CsrChunk, Tile, TileKernel};
use crate::cpu::runtime::partition::Partition;
use crate::cpu::{Cpu, tuning};
use crate::error::Result;
use crate::matrix::{Csr, CsrView, check_size};
use crate::scalar::Scalar;

pub(super) fn spgemm<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    b: CsrView<'_, T>,
    options: &SpgemmOptions,
) -> Result<(Csr<T>, SpgemmStats)> {
    let factors = Factors::new(a, b);
    let flops = RowFlops::count(cpu, factors)?;
    let shape = factors.product_shape();
    let max_row_len = options.pruning().top_k.map_or(shape.1, |k| k.min(shape.1));
    let mask_nnz = options.mask_pattern().map_or(u64::MAX, |mask| mask.indices.len() as u64);
    let max_nnz = flops.total().min(shape.0 as u64 * max_row_len as u64).min(mask_nnz);
    if !options.selects() && check_size::<T>(shape, max_nnz).is_err() {
        check_size::<T>(shape, min_product_nnz(a.offsets(), |row| flops.in_row(row)))?;
    }
    let (product, counters) = with_builder(cpu, factors, &flops, options, |builder, tiles| {
        // SAFETY: every method appends a row's distinct columns, which are B's, in increasing order.
        unsafe { builder.build(tiles, max_nnz) }
    })?;
    Ok((product, SpgemmStats::new(flops.total(), counters)))
}

pub(super) fn count_entries<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    b: CsrView<'_, T>,
    options: &SpgemmOptions,
) -> Result<u64> {
    let factors = Factors::new(a, b);
    with_builder(cpu, factors, &RowFlops::count(cpu, factors)?, options, |builder, tiles| {
        builder.count_entries(&tiles, u64::MAX)
    })
}

pub(super) fn count_products<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    b: CsrView<'_, T>,
) -> Result<u64> {
    Ok(RowFlops::count(cpu, Factors::new(a, b))?.total())
}

/// Chooses the tiles and the kernel of a product, and passes them to `consume`.
fn with_builder<T: Scalar, R>(
    cpu: &Cpu,
    factors: Factors<'_, T>,
    flops: &RowFlops,
    options: &SpgemmOptions,
    consume: impl FnOnce(&Builder<'_, T>, Vec<Tile<T>>) -> Result<R>,
) -> Result<R> {
    // One tile fits any budget, and the default budget costs system calls.
    let budget = if flops.total() <= tuning::TILE_FLOPS { u64::MAX } else { options.budget() };
    let run = |tiles: Vec<Tile<T>>, max_workers: usize, multiply: TileKernel<'_, T>| {
        let kernel = &|rows: Range<usize>, chunk: &mut CsrChunk<T>| {
            multiply(rows.clone(), chunk)?;
            prune::prune_rows(cpu, options, rows.start, chunk)
        };
        let team = cpu.create_team(max_workers.min(tiles.len()));
        let shape = factors.product_shape();
        let progress_callback = &options.progress_callback;
        consume(&Builder { cpu, team, shape, kernel, budget, progress_callback }, tiles)
    };
    if options.strategy == Strategy::Auto
        && options.mask_pattern().is_none()
        && let Some(dense) = DenseProduct::new(cpu, factors, flops.total(), budget)?
    {
        let partition = Partition::uniform(factors.a().rows(), tuning::GEMM_TILE_ROWS);
        let tiles = Tile::from_partition(&partition)?;
        return run(tiles, dense.max_workers, &|rows, chunk| dense.multiply(rows, chunk));
    }
    let kernel = RowKernel::new(cpu, factors, flops, options, budget)?;
    let tiles = split::create_tiles(&kernel, options, budget)?;
    run(tiles, kernel.max_workers, &|rows, chunk| kernel.multiply(rows, chunk))
}
