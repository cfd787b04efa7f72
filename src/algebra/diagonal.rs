//! Diagonal matrices, and the diagonal of any matrix. All of it takes O(rows + entries).

use super::reduce::map_rows;
use crate::cpu::Cpu;
use crate::cpu::runtime::builder::build_rows;
use crate::error::{Result, check_length};
use crate::host::alloc;
use crate::matrix::{Csr, CsrView, check_size};
use crate::precompiled::precompiled;
use crate::scalar::{Scalar, Value};

impl<T: Value> Csr<T> {
    /// The identity matrix.
    ///
    /// # Errors
    /// If it would be too large.
    pub fn identity(order: usize) -> Result<Self> {
        build_diagonal(std::iter::repeat_n(T::ONE, order))
    }

    /// The square matrix with this diagonal. Its zeros are stored.
    ///
    /// # Errors
    /// If it would be too large.
    pub fn from_diagonal(diagonal: &[T]) -> Result<Self> {
        build_diagonal(diagonal.iter().copied())
    }
}

impl<T: Scalar> Csr<T> {
    /// Replaces the main diagonal. The pattern changes only if it lacks a diagonal entry.
    ///
    /// # Errors
    /// If `diagonal` has the wrong length, or a new pattern would pass the memory limit.
    pub fn set_diagonal(&mut self, diagonal: &[T]) -> Result<()> {
        precompiled!(set_diagonal::<T>(self, diagonal))
    }
}

impl_for_csr_and_view!(impl<T: Scalar> {
    /// The main diagonal, with zero where nothing is stored.
    pub fn diagonal(&self) -> Vec<T> {
        precompiled!(extract_diagonal::<T>(self.view()))
    }
});

fn build_diagonal<T: Value>(values: impl ExactSizeIterator<Item = T>) -> Result<Csr<T>> {
    let order = values.len();
    check_size::<T>((order, order), order as u64)?;
    let offsets = alloc::collect_exact(0..order + 1)?;
    let indices = alloc::collect_exact(0..order as u32)?;
    // SAFETY: row `i` holds column `i` alone.
    Ok(unsafe { Csr::new_unchecked(order, offsets, indices, alloc::collect_exact(values)?) })
}

fn extract_diagonal<T: Scalar>(a: CsrView<'_, T>) -> Vec<T> {
    let mut diagonal = map_rows(a, |row, _, _| a.get(row, row).unwrap_or(T::ZERO));
    diagonal.truncate(a.cols());
    diagonal
}

fn set_diagonal<T: Scalar>(a: &mut Csr<T>, diagonal: &[T]) -> Result<()> {
    check_length("the diagonal", diagonal.len(), a.rows().min(a.cols()))?;
    let cpu = Cpu::new();
    let old = a.view();
    let is_missing = |&row: &usize| row < diagonal.len() && old.position(row, row).is_none();
    if cpu.partition_rows(old.offsets()).find(|mut rows| rows.find(is_missing)).is_none() {
        a.update(|row, col, value| if row == col { diagonal[row] } else { value });
        return Ok(());
    }
    *a = build_rows(&cpu, old.shape(), &|row| old.offsets()[row] + row, &|rows, chunk| {
        for row in rows {
            let entries = old.row_range(row);
            let [lower_end, upper_start] = [row, row + 1].map(|bound| {
                entries.start + old.row(row).0.partition_point(|&col| (col as usize) < bound)
            });
            chunk.copy_entries(old, entries.start..lower_end, 0)?;
            if let Some(&value) = diagonal.get(row) {
                chunk.reserve(1)?.push(row as u32, value);
            }
            chunk.copy_entries(old, upper_start..entries.end, 0)?;
            chunk.end_row();
        }
        Ok(())
    })?;
    Ok(())
}
