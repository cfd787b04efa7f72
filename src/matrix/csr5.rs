//! CSR5 (Liu and Vinter, 2015): CSR whose entries are partitioned into equal tiles, whatever the rows.
//!
//! A tile has [`LANES`] lanes of [`STEPS`] consecutive entries, stored step by step so that the
//! lanes load side by side. The last tile, if it is not full, keeps row order. A descriptor per
//! lane says where rows end, which lets a tile run a segmented sum on its own. The paper flags row
//! starts; flagging ends lets a lane finish a row without looking at the next entry.
//!
//! Conversion either way is one parallel pass. Descriptors add an eighth of a byte per entry.

use std::mem::MaybeUninit;

use super::{Csr, CsrView, check_size};
use crate::error::Result;
use crate::host::alloc::{self, UninitVec};
use crate::host::{Team, Threads};
use crate::precompiled::precompiled;
use crate::scalar::Value;

/// ω: one GPU warp, or four CPU vectors.
pub(crate) const LANES: usize = 32;
/// σ: the entries of one lane.
pub(crate) const STEPS: usize = 16;
pub(crate) const TILE: usize = LANES * STEPS;

const TILES_PER_TASK: usize = 32;

/// A matrix in CSR5: tiles of equal work, for SpMV on rows of very uneven length.
///
/// One layout of 32 lanes by 16 steps serves every device.
///
/// ```
/// use segsparse::{Cpu, Csr5, Kernels, gallery};
///
/// let a = gallery::arrow::<f64>(1000)?;
/// let tiled = Csr5::from_csr(&a)?;
/// let mut y = vec![0.0; 1000];
/// Cpu::new().spmv(1.0, &tiled, &[1.0; 1000], 0.0, &mut y)?;
/// assert_eq!(y, a.mul_vec(&[1.0; 1000])?);
/// assert_eq!(tiled.to_csr()?, a);
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Csr5<T> {
    cols: usize,
    offsets: Vec<usize>,
    tiles: Vec<Tile>,
    indices: Vec<u32>,
    values: Vec<T>,
}

/// What a tile needs to know about the rows that cross it.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Tile {
    /// The row of the tile's first entry.
    pub(crate) first_row: u32,
    /// For each lane, bit `s` is set if its entry `s` is the last of a row.
    pub(crate) end_flags: [u16; LANES],
}

impl<T: Value> Csr5<T> {
    /// Converts from CSR in O(rows + entries), on the current rayon pool.
    ///
    /// # Errors
    /// If the copy would pass the memory limit.
    pub fn from_csr<'a>(a: impl Into<CsrView<'a, T>>) -> Result<Self> {
        precompiled!(for Value: Csr5::<T>::from_csr_on(&Threads::default(), a.into()))
    }

    pub(crate) fn from_csr_on(threads: &Threads, a: CsrView<'_, T>) -> Result<Self> {
        check_size::<T>(a.shape(), a.nnz() as u64)?;
        let team = create_team(threads, a.nnz());
        Ok(Self {
            cols: a.cols(),
            offsets: alloc::copy_slice(a.offsets())?,
            tiles: build_descriptors(team, a.offsets())?,
            indices: in_tile_order(threads, a.indices())?,
            values: in_tile_order(threads, a.values())?,
        })
    }

    /// Converts back to exactly the CSR matrix that this was made from, in O(rows + entries).
    ///
    /// # Errors
    /// If the copy would pass the memory limit.
    pub fn to_csr(&self) -> Result<Csr<T>> {
        precompiled!(for Value: Csr5::<T>::to_csr_on(self, &Threads::default()))
    }

    pub(crate) fn to_csr_on(&self, threads: &Threads) -> Result<Csr<T>> {
        check_size::<T>(self.shape(), self.nnz() as u64)?;
        let offsets = alloc::copy_slice(&self.offsets)?;
        let indices = in_row_order(threads, &self.indices)?;
        let values = in_row_order(threads, &self.values)?;
        // SAFETY: these are the arrays of the matrix that `self` was made from.
        Ok(unsafe { Csr::new_unchecked(self.cols, offsets, indices, values) })
    }

    /// Replaces the values with as many others, given in CSR order.
    pub(crate) fn set_values(&mut self, threads: &Threads, values: &[T]) {
        assert_eq!(values.len(), self.nnz());
        let team = create_team(threads, values.len());
        transpose_tiles_into::<_, _, LANES, STEPS>(team, values, &mut self.values, |value| value);
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows(), self.cols)
    }

    /// The number of stored entries, stored zeros included.
    pub fn nnz(&self) -> usize {
        self.indices.len()
    }

    pub(crate) fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    pub(crate) fn tiles(&self) -> &[Tile] {
        &self.tiles
    }

    /// The columns in tile order.
    pub(crate) fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// The values in tile order.
    pub(crate) fn values(&self) -> &[T] {
        &self.values
    }
}

/// An array of a matrix's entries, moved from row order to tile order.
pub(crate) fn in_tile_order<E: Copy + Send + Sync>(
    threads: &Threads,
    entries: &[E],
) -> Result<Vec<E>> {
    transpose_tiles::<_, LANES, STEPS>(create_team(threads, entries.len()), entries)
}

/// The inverse of [`in_tile_order`].
pub(crate) fn in_row_order<E: Copy + Send + Sync>(
    threads: &Threads,
    entries: &[E],
) -> Result<Vec<E>> {
    transpose_tiles::<_, STEPS, LANES>(create_team(threads, entries.len()), entries)
}

fn create_team(threads: &Threads, nnz: usize) -> Team<'_> {
    threads.create_team(nnz / (TILE * TILES_PER_TASK))
}

/// Copies `source`, transposing each full tile as a `ROWS` × `COLS` array.
fn transpose_tiles<E: Copy + Send + Sync, const ROWS: usize, const COLS: usize>(
    team: Team<'_>,
    source: &[E],
) -> Result<Vec<E>> {
    let mut target = UninitVec::new(source.len())?;
    transpose_tiles_into::<_, _, ROWS, COLS>(team, source, target.slots(), MaybeUninit::new);
    // SAFETY: `transpose_tiles_into` writes every element.
    Ok(unsafe { target.assume_init(source.len()) })
}

fn transpose_tiles_into<E: Copy + Sync, Slot: Send, const ROWS: usize, const COLS: usize>(
    team: Team<'_>,
    source: &[E],
    target: &mut [Slot],
    wrap: impl Fn(E) -> Slot + Sync,
) {
    team.for_each_chunk(target, TILE * TILES_PER_TASK, |start, target| {
        let (tiles, remainder) = source[start..][..target.len()].as_chunks::<TILE>();
        let (target_tiles, target_remainder) = target.as_chunks_mut::<TILE>();
        for (tile, target) in tiles.iter().zip(target_tiles) {
            for col in 0..COLS {
                for row in 0..ROWS {
                    target[col * ROWS + row] = wrap(tile[row * COLS + col]);
                }
            }
        }
        remainder.iter().zip(target_remainder).for_each(|(&value, target)| *target = wrap(value));
    });
}

/// The tiles over rows with these `offsets`.
fn build_descriptors(team: Team<'_>, offsets: &[usize]) -> Result<Vec<Tile>> {
    let mut tiles = alloc::zeroed::<Tile>(offsets[offsets.len() - 1].div_ceil(TILE))?;
    team.for_each_chunk(&mut tiles[..], TILES_PER_TASK, |first_tile, tiles| {
        let mut row = offsets[1..].partition_point(|&end| end <= first_tile * TILE);
        for (start, tile) in (first_tile * TILE..).step_by(TILE).zip(tiles) {
            tile.first_row = row as u32;
            for &end in offsets[row + 1..].iter().take_while(|&&end| end <= start + TILE) {
                // An empty row sets the flag of the row before it once more.
                let last = end - 1 - start;
                tile.end_flags[last / STEPS] |= 1 << (last % STEPS);
                row += 1;
            }
        }
    });
    Ok(tiles)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_match_hand_computed_layout() {
        // Rows of 0, 3, 0, 47 and 550 entries.
        let offsets = vec![0, 0, 3, 3, 50, 600];
        let indices = (0..3).chain(0..47).chain(0..550).collect();
        let a = Csr::new(5, 550, offsets, indices, (0..600).map(f64::from).collect()).unwrap();
        let tiled = Csr5::from_csr(&a).unwrap();

        assert_eq!(tiled.values()[..3], [0.0, 16.0, 32.0]);
        assert_eq!(tiled.values()[LANES], 1.0);
        assert_eq!(tiled.values()[TILE..][..2], [512.0, 513.0]);
        let [first, last] = tiled.tiles() else { panic!("600 entries make two tiles") };
        assert_eq!(first.end_flags[..5], [0b100, 0, 0, 0b10, 0]);
        assert_eq!((first.first_row, last.first_row), (1, 4));
    }
}
