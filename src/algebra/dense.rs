//! Conversion to and from dense row-major arrays, in O(rows · columns).

use crate::cpu::Cpu;
use crate::cpu::runtime::builder::build_rows;
use crate::error::{Result, check_length};
use crate::host::{alloc, memory};
use crate::matrix::{Csr, CsrView, check_shape};
use crate::precompiled::precompiled;
use crate::scalar::Value;

impl<T: Value> Csr<T> {
    /// The nonzero values of a dense matrix that is stored row by row.
    ///
    /// # Errors
    /// If there are not `rows · cols` values, or the matrix would be too large.
    pub fn from_dense(rows: usize, cols: usize, values: &[T]) -> Result<Self> {
        precompiled!(for Value: compress::<T>(rows, cols, values))
    }
}

impl_for_csr_and_view!(impl<T: Value> {
    /// All `rows · cols` values, row by row.
    ///
    /// # Errors
    /// If they would pass the memory limit.
    pub fn to_dense(&self) -> Result<Vec<T>> {
        precompiled!(for Value: expand::<T>(self.view()))
    }
});

fn compress<T: Value>(row_count: usize, col_count: usize, values: &[T]) -> Result<Csr<T>> {
    check_shape(row_count, col_count)?;
    check_length("the dense array", values.len(), row_count.saturating_mul(col_count))?;
    let columns = alloc::collect_exact(0..col_count.min(values.len()) as u32)?;
    build_rows(&Cpu::new(), (row_count, col_count), &|row| row * col_count, &|mut rows, chunk| {
        rows.try_for_each(|row| {
            let row_values = &values[row * col_count..][..col_count];
            chunk.push_filtered_row((&columns, row_values), |col, value| (value != T::ZERO, col))
        })
    })
}

fn expand<T: Value>(a: CsrView<'_, T>) -> Result<Vec<T>> {
    let len = a.rows().saturating_mul(a.cols());
    memory::check_vector::<T>(len)?;
    let mut dense = alloc::zeroed(len)?;
    Cpu::new().partition_rows(a.offsets()).with_rows(&mut dense[..], a.cols(), |rows, dense| {
        for (row, dense_row) in rows.zip(dense.chunks_mut(a.cols().max(1))) {
            let (columns, values) = a.row(row);
            columns.iter().zip(values).for_each(|(&col, &value)| dense_row[col as usize] = value);
        }
    });
    Ok(dense)
}
