//! SpMV on CSR5: the same work in every tile, and no branch on the length of a row.
//!
//! Each lane keeps a running sum of its entries, and restarts after a row's end. A segmented scan
//! across the lanes then gives the carry into each lane's first row. Every row that ends in the tile
//! gathers its sum from those two tables.

use std::ops::Range;

use fearless_simd::{i32x8, u32x8};

use super::csr::Products;
use crate::cpu::Cpu;
use crate::cpu::primitives::segsum::{ReduceInput, Update, sum_tiles};
use crate::cpu::runtime::partition::{MergeCoordinate, Partition, choose_tile_count};
use crate::cpu::runtime::simd::{
    self, Pack, Select, Simd, SimdBase, SimdMask, load_packed_index, load_padded, unrolled,
    vectorized,
};
use crate::cpu::tuning::MIN_CSR5_TILES_PER_TASK;
use crate::error::Result;
use crate::matrix::Csr5;
use crate::matrix::csr5::{LANES, STEPS, TILE, Tile};
use crate::scalar::{Element, Scalar};

pub(super) fn spmv<T: Scalar>(
    cpu: &Cpu,
    a: &Csr5<T>,
    x: &[T],
    update: Update<T>,
    y: &mut [T],
) -> Result<()> {
    assert_eq!((y.len(), x.len()), a.shape());
    let tiles = a.tiles();
    if tiles.is_empty() {
        y.iter_mut().for_each(|output| update.apply(T::ZERO, output));
        return cpu.check_cancelled();
    }
    let task_len = tiles.len().div_ceil(choose_tile_count(tiles.len(), MIN_CSR5_TILES_PER_TASK));
    // The first task also takes the empty rows before the first entry.
    let starts = (0..tiles.len()).step_by(task_len).map(|index| MergeCoordinate {
        row: if index == 0 { 0 } else { tiles[index].first_row as usize },
        entry: index * TILE,
    });
    let end = MergeCoordinate { row: a.rows(), entry: a.nnz() };
    let partition = Partition::from_boundaries(starts.chain([end]).collect());
    // SAFETY: a `Csr5`'s columns are below `x.len()`.
    let products = unsafe { Products::new(a.indices(), a.values(), x) };
    sum_tiles(cpu, &partition, update, y, &|task, y| {
        let has_carry = a.offsets()[task.rows.end] < task.entries.end;
        let carry = vectorized!(cpu.isa, |simd| sum_task(
            simd,
            a,
            products,
            task.rows.start,
            task.entries,
            y
        ));
        has_carry.then_some(carry)
    })
}

#[repr(align(64))]
struct TileSums<T> {
    /// For each entry, in tile order, the running sum of its row within its lane.
    running_sums: [T; TILE],
    /// The carry into each lane, then the carry out of the tile, and then zeros.
    carries: [T; 2 * LANES],
}

/// Writes the sums of the rows that end within `entries`, and returns the carry.
#[inline(always)]
fn sum_task<T: Scalar, S: Simd>(
    simd: S,
    a: &Csr5<T>,
    products: Products<'_, T>,
    first_row: usize,
    entries: Range<usize>,
    y: &mut [T],
) -> T {
    let mut sums = TileSums { running_sums: [T::ZERO; TILE], carries: [T::ZERO; 2 * LANES] };
    let mut start_row = first_row;
    for start in entries.step_by(TILE) {
        let index = start / TILE;
        sums.carries[0] = sums.carries[LANES];
        if start + TILE <= a.nnz() {
            sum_tile(simd, &a.tiles()[index], products, start, &mut sums);
        } else {
            // A partial tile is stored in row order.
            let mut terms = [T::ZERO; TILE];
            for entry in 0..a.nnz() - start {
                // SAFETY: `start + entry < a.nnz()`.
                terms[entry % STEPS * LANES + entry / STEPS] =
                    unsafe { products.term(start + entry) };
            }
            sum_tile(simd, &a.tiles()[index], &terms[..], 0, &mut sums);
        }
        let end_row = a.tiles().get(index + 1).map_or(a.rows(), |next| next.first_row as usize);
        // The lanes past `end_row` are stored too, and a later tile overwrites them.
        for row in (start_row..end_row).step_by(simd::LANES) {
            gather_row_sums(simd, &sums, start, &a.offsets()[row..])
                .store_truncated(&mut y[row - first_row..]);
        }
        start_row = end_row;
    }
    sums.carries[LANES]
}

/// The sums of the first eight rows of `offsets`, in the tile that starts at entry `tile_start`.
/// The lane of a row that ends after that tile is arbitrary.
#[inline(always)]
fn gather_row_sums<T: Element, S: Simd>(
    simd: S,
    sums: &TileSums<T>,
    tile_start: usize,
    offsets: &[usize],
) -> Pack<T, S> {
    // Offsets relative to the tile fit an `i32`, because a row has fewer than 2^31 entries.
    let mut starts = [0; simd::LANES];
    let mut ends = [0; simd::LANES];
    let bounds: [usize; simd::LANES + 1] = load_padded(offsets, 0);
    for row in 0..simd::LANES {
        starts[row] = bounds[row] as i32;
        ends[row] = bounds[row + 1] as i32;
    }
    let starts = i32x8::load_array(simd, starts) - tile_start as i32;
    let ends = i32x8::load_array(simd, ends) - tile_start as i32;

    let last_entry = (ends - 1) & (TILE as i32 - 1);
    let lane = last_entry >> STEPS.ilog2();
    let step = last_entry & (STEPS as i32 - 1);
    let starts_in_lane = starts.simd_gt(last_entry - step);
    let carry_indices =
        starts_in_lane.select(i32x8::splat(simd, LANES as i32 + 1), lane).to_array();
    let sum_indices = (step << LANES.ilog2() | lane).to_array();
    // SAFETY: `last_entry < TILE`, so its lane and its index in tile order are in bounds.
    let row_sums = unsafe {
        Pack::gather(simd, &sums.carries, |row| load_packed_index(carry_indices.as_ptr(), row))
            + Pack::gather(simd, &sums.running_sums, |row| {
                load_packed_index(sum_indices.as_ptr(), row)
            })
    };
    row_sums.keep(starts.simd_ne(ends).to_bitmask() as u8)
}

#[inline(always)]
fn sum_tile<T: Element, S: Simd>(
    simd: S,
    tile: &Tile,
    terms: impl ReduceInput<T>,
    start: usize,
    sums: &mut TileSums<T>,
) {
    const PACK_COUNT: usize = LANES / simd::LANES;
    assert!(start + TILE <= terms.len());
    let mut end_flags = [u32x8::splat(simd, 0); PACK_COUNT];
    for (lane, &flags) in tile.end_flags.iter().enumerate() {
        end_flags[lane / simd::LANES][lane % simd::LANES] = flags.into();
    }
    let mut partial_sums = [Pack::zero(simd); PACK_COUNT];
    for step in 0..STEPS {
        unrolled!(pack < PACK_COUNT => {
            let index = step * LANES + pack * simd::LANES;
            // SAFETY: the whole tile lies within the terms.
            let running_sums = partial_sums[pack] + unsafe { terms.pack(simd, start + index) };
            running_sums.store(&mut sums.running_sums, index);
            let continues = (end_flags[pack] & (1 << step)).simd_eq(0).to_bitmask() as u8;
            partial_sums[pack] = running_sums.keep(continues);
        });
    }
    let mut carry = Pack::splat(simd, sums.carries[0]);
    for pack in 0..PACK_COUNT {
        let heads = end_flags[pack].simd_ne(0).to_bitmask() as u8;
        let carries = partial_sums[pack].segmented_scan(heads, carry);
        carries.store(&mut sums.carries, 1 + pack * simd::LANES);
        carry = carries.broadcast_last();
    }
}
