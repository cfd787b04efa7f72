//! Near-dense products: the values by a dense multiplication, and the pattern by OR-ing bitmaps.
//!
//! Missing entries become zeros, which is harmless only because all values are finite. The pattern
//! comes from the bitmaps alone, so sums that cancel stay stored. Time is O(m · k · n).

use std::ops::Range;

use matrixmultiply::CGemmOption::Standard;

use super::factors::Factors;
use super::stats::Method;
use crate::cpu::Cpu;
use crate::cpu::runtime::builder::CsrChunk;
use crate::cpu::runtime::partition::Partition;
use crate::cpu::runtime::simd::{LANES, Pack, vectorized};
use crate::cpu::tuning::{
    GEMM_SPEEDUP, GEMM_TILE_ROWS, MAX_BUFFERED_CHUNKS_PER_WORKER, MIN_GEMM_DIMENSION,
};
use crate::error::Result;
use crate::host::alloc;
use crate::host::scratch::ensure_len;
use crate::matrix::CsrView;
use crate::scalar::{ElementType, Scalar};

/// Whether a product of `row_count` rows with a right factor of `b_shape` is faster dense.
pub(crate) fn is_near_dense(row_count: usize, b_shape: (usize, usize), flops: u64) -> bool {
    let b_len = b_shape.0 as u64 * b_shape.1.next_multiple_of(64) as u64;
    row_count.min(b_shape.0).min(b_shape.1) >= MIN_GEMM_DIMENSION
        && b_len.saturating_mul(row_count as u64) / GEMM_SPEEDUP <= flops
}

/// A product whose right factor is stored densely.
pub(super) struct DenseProduct<'a, T> {
    cpu: &'a Cpu,
    a: CsrView<'a, T>,
    /// The columns of B, rounded up to whole words of the bitmap.
    width: usize,
    b_values: Vec<T>,
    b_bitmap: Vec<u64>,
    /// The workers that the budget allows.
    pub(super) max_workers: usize,
}

impl<'a, T: Scalar> DenseProduct<'a, T> {
    /// `None` unless the product is near dense, all values are finite and it fits the budget.
    pub(super) fn new(
        cpu: &'a Cpu,
        factors: Factors<'a, T>,
        flops: u64,
        budget: u64,
    ) -> Result<Option<Self>> {
        let a = factors.a();
        let b = factors.b();
        if !is_near_dense(a.rows(), b.shape(), flops) {
            return Ok(None);
        }
        let width = b.cols().next_multiple_of(64);
        let b_len = b.rows() as u64 * width as u64;
        let available_bytes = budget.saturating_sub(alloc::size_of_array::<T>(b_len + b_len / 32));
        // A worker holds a tile of A, a tile of C, and chunks of up to twice that size.
        let count_workers = |chunk_count: usize| {
            let row_len = b.rows() + (1 + 2 * chunk_count) * width;
            (available_bytes / alloc::size_of_array::<T>((GEMM_TILE_ROWS * row_len) as u64))
                as usize
        };
        // A single worker buffers no chunks.
        let max_workers =
            count_workers(MAX_BUFFERED_CHUNKS_PER_WORKER).max(count_workers(1).min(1));
        if max_workers == 0 || !are_finite(cpu, a.values())? || !are_finite(cpu, b.values())? {
            return Ok(None);
        }

        let mut b_values = alloc::zeroed(b_len as usize)?;
        let mut b_bitmap = alloc::zeroed::<u64>(b_len as usize / 64)?;
        let mut rows =
            alloc::collect_exact(b_values.chunks_mut(width).zip(b_bitmap.chunks_mut(width / 64)))?;
        cpu.partition_rows(b.offsets()).with_rows(&mut rows[..], 1, |row_range, rows| {
            for (row, (values, bitmap)) in row_range.zip(rows) {
                scatter_row(b, row, values);
                for &column in b.row(row).0 {
                    bitmap[column as usize / 64] |= 1 << (column % 64);
                }
            }
        });
        Ok(Some(Self { cpu, a, width, b_values, b_bitmap, max_workers }))
    }

    /// Appends `rows` of the product to `chunk`.
    pub(super) fn multiply(&self, rows: Range<usize>, chunk: &mut CsrChunk<T>) -> Result<()> {
        let &Self { cpu, a, width, .. } = self;
        let mut buffer = cpu.take_scratch::<Vec<T>>();
        let buffer = ensure_len(&mut buffer, rows.len() * (a.cols() + width))?;
        let (dense_a, dense_c) = buffer.split_at_mut(rows.len() * a.cols());
        dense_a.fill(T::ZERO);
        for (row, dense_row) in rows.clone().zip(dense_a.chunks_mut(a.cols())) {
            scatter_row(a, row, dense_row);
        }
        multiply_dense((rows.len(), a.cols(), width), dense_a, &self.b_values, dense_c);

        chunk.counters[Method::Gemm as usize] = rows.len();
        let mut bitmap = alloc::zeroed::<u64>(width / 64)?;
        let mut writer = chunk.reserve(rows.len() * width)?;
        vectorized!(cpu.isa, |simd| for (row, sums) in rows.zip(dense_c.chunks(width)) {
            for &b_row in a.row(row).0 {
                let b_words = &self.b_bitmap[b_row as usize * (width / 64)..];
                bitmap.iter_mut().zip(b_words).for_each(|(word, b_word)| *word |= b_word);
            }
            let mut columns = Pack::from_array(simd, std::array::from_fn(|lane| lane as u32));
            for (block, mask) in bitmap.iter().flat_map(|word| word.to_le_bytes()).enumerate() {
                writer.push_lanes(mask, columns, Pack::load(simd, sums, block * LANES));
                columns = columns + Pack::splat(simd, LANES as u32);
            }
            writer.end_row();
            bitmap.fill(0);
        });
        Ok(())
    }
}

fn scatter_row<T: Scalar>(matrix: CsrView<'_, T>, row: usize, dense_row: &mut [T]) {
    let (columns, values) = matrix.row(row);
    columns.iter().zip(values).for_each(|(&column, &value)| dense_row[column as usize] = value);
}

fn are_finite<T: Scalar>(cpu: &Cpu, values: &[T]) -> Result<bool> {
    let results = Partition::uniform(values.len(), 1 << 16).try_map(cpu, |tile| {
        let parts = values[tile.rows].iter().map(|value| value.to_parts());
        Ok(parts.fold(true, |all, (re, im)| all & re.is_finite() & im.is_finite()))
    })?;
    Ok(!results.contains(&false))
}

/// `c = a·b` for row-major matrices of `m` × `k` and `k` × `n`.
fn multiply_dense<T: Scalar>((m, k, n): (usize, usize, usize), a: &[T], b: &[T], c: &mut [T]) {
    assert_eq!((a.len(), b.len(), c.len()), (m * k, k * n, m * n));
    macro_rules! call_gemm {
        ($gemm:ident $(, $flag:ident)*; $one:expr, $zero:expr) => {
            // SAFETY: the lengths were checked above, and `T` has the layout of the routine's type.
            unsafe {
                matrixmultiply::$gemm(
                    $($flag,)* m, k, n, $one, a.as_ptr().cast(), k as isize, 1,
                    b.as_ptr().cast(), n as isize, 1, $zero, c.as_mut_ptr().cast(), n as isize, 1,
                )
            }
        };
    }
    match T::TYPE {
        ElementType::F32 => call_gemm!(sgemm; 1.0, 0.0),
        ElementType::F64 => call_gemm!(dgemm; 1.0, 0.0),
        ElementType::Complex32 => call_gemm!(cgemm, Standard, Standard; [1.0, 0.0], [0.0, 0.0]),
        ElementType::Complex64 => call_gemm!(zgemm, Standard, Standard; [1.0, 0.0], [0.0, 0.0]),
        _ => unreachable!("a scalar is a float"),
    }
}
