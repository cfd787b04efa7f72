//! Runs a row-sum kernel on each tile, and adds up the carries of rows that span tiles.
//!
//! Kernels only overwrite their sums. Scaling is an epilogue on each tile while it is in cache, so
//! that `alpha` and `beta` stay out of inner loops, and apply only to whole rows.

use std::sync::Mutex;

use crate::cpu::Cpu;
use crate::cpu::runtime::partition::{Partition, Tile};
use crate::cpu::runtime::simd::vectorized;
use crate::error::Result;
use crate::host::lock;
use crate::host::scratch::{Scratch, ensure_len};
use crate::scalar::Element;

/// Writes the sums of the rows that end in a tile. Returns the tile's carry: the sum of its entries
/// in the next row, if it has any.
type TileKernel<'a, T> = &'a (dyn Fn(Tile, &mut [T]) -> Option<T> + Sync);

/// `epilogue(first_row, sums, output)` stores the sums of consecutive rows.
pub(in crate::cpu) type Epilogue<'a, T> = &'a (dyn Fn(usize, &[T], &mut [T]) + Sync);

/// `output = alpha·sum + beta·output`.
///
/// A factor of one is `None`, because a complex multiplication would turn an infinity into NaN.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Update<T> {
    alpha: Option<T>,
    beta: Option<T>,
    /// Whether `beta` is nonzero.
    reads_output: bool,
}

impl<T: Element> Update<T> {
    pub(in crate::cpu) const OVERWRITE: Self =
        Self { alpha: None, beta: None, reads_output: false };

    #[inline]
    pub(in crate::cpu) fn new(alpha: T, beta: T) -> Self {
        let unless_one = |factor| (factor != T::ONE).then_some(factor);
        Self { alpha: unless_one(alpha), beta: unless_one(beta), reads_output: beta != T::ZERO }
    }

    #[inline(always)]
    pub(in crate::cpu) fn is_overwrite(self) -> bool {
        self.alpha.is_none() && !self.reads_output
    }

    #[inline(always)]
    pub(in crate::cpu) fn apply(self, sum: T, output: &mut T) {
        let scale = |factor: Option<T>, value| factor.map_or(value, |factor| factor.times(value));
        let sum = scale(self.alpha, sum);
        *output = if self.reads_output { sum.plus(scale(self.beta, *output)) } else { sum };
    }

    /// `self` is a copy that `output` cannot alias, so that the loop is vectorised.
    #[inline(always)]
    fn apply_to_slice(self, sums: &[T], output: &mut [T]) {
        for (&sum, output) in sums.iter().zip(output) {
            self.apply(sum, output);
        }
    }
}

/// Updates `output` with the row sums that `kernel` computes.
#[inline]
pub(in crate::cpu) fn sum_tiles<T: Element>(
    cpu: &Cpu,
    partition: &Partition,
    update: Update<T>,
    output: &mut [T],
    kernel: TileKernel<'_, T>,
) -> Result<()> {
    if update.is_overwrite() && partition.tile_count() == 1 {
        kernel(partition.tile(0), output);
        return cpu.check_cancelled();
    }
    let apply_update = |_, sums: &[T], output: &mut [T]| {
        vectorized!(cpu.isa, |_simd| update.apply_to_slice(sums, output));
    };
    let epilogue = (!update.is_overwrite()).then_some(&apply_update as Epilogue<'_, T>);
    sum_tiles_with_epilogue(cpu, partition, epilogue, output, kernel)
}

/// As [`sum_tiles`]. The sums overwrite `output`, unless there is an `epilogue`.
pub(in crate::cpu) fn sum_tiles_with_epilogue<T: Element>(
    cpu: &Cpu,
    partition: &Partition,
    epilogue: Option<Epilogue<'_, T>>,
    output: &mut [T],
    kernel: TileKernel<'_, T>,
) -> Result<()> {
    let carries = Mutex::new(Vec::new());
    let run_tile = |buffer: &mut Option<Scratch<Vec<T>>>, tile: Tile, output: &mut [T]| {
        let Tile { index, rows, .. } = tile.clone();
        let push_carry = |row: usize, sum: T| lock(&carries).push((row, index, sum));
        let carry = if let Some(epilogue) = epilogue {
            let sums = ensure_len(buffer.get_or_insert_with(|| cpu.take_scratch()), output.len())?;
            let carry = kernel(tile, sums);
            // The first row may have begun in an earlier tile, so its epilogue is deferred.
            let deferred_len = usize::from(index > 0 && !sums.is_empty());
            sums[..deferred_len].iter().for_each(|&sum| push_carry(rows.start, sum));
            epilogue(rows.start + deferred_len, &sums[deferred_len..], &mut output[deferred_len..]);
            carry
        } else {
            kernel(tile, output)
        };
        carry.into_iter().for_each(|sum| push_carry(rows.end, sum));
        Ok(())
    };
    partition.try_for_each_with(cpu, &mut *output, |boundary| boundary.row, || None, run_tile)?;

    let carries = &mut *lock(&carries);
    carries.sort_unstable_by_key(|&(row, tile_index, _)| (row, tile_index));
    for row_carries in carries.chunk_by(|left, right| left.0 == right.0) {
        let row = row_carries[0].0;
        let sum = row_carries.iter().fold(T::ZERO, |sum, &(.., carry)| sum.plus(carry));
        match epilogue {
            Some(epilogue) => epilogue(row, &[sum], &mut output[row..=row]),
            None => output[row] = sum.plus(output[row]),
        }
    }
    Ok(())
}
