//! Sums and elementwise products of two matrices, in O(rows + entries).

use std::ops::Range;

use crate::cpu::Cpu;
use crate::cpu::combine::{Combination, combine};
use crate::error::{Error, Result, check_same_shape};
use crate::matrix::{Csr, MatrixRef, PatternView};
use crate::precompiled::precompiled;
use crate::scalar::{Scalar, scaled};

impl<T: Scalar> Csr<T> {
    /// `alpha·A + beta·B`, on the union of their patterns. Sums that cancel stay stored.
    ///
    /// # Errors
    /// If the shapes differ, or the sum would pass the memory limit.
    pub fn linear_combination<'a>(
        alpha: T,
        a: impl Into<MatrixRef<'a, T>>,
        beta: T,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<Self> {
        precompiled!(convert_and_combine::<T>(a.into(), b.into(), Combination::Sum(alpha, beta)))
    }

    /// `self = alpha·other + beta·self`, in place. If `beta` is zero, the old values are not read.
    /// It allocates only to convert a transpose or a `Csr5`.
    ///
    /// # Errors
    /// If the shapes differ, or `other` has an entry that `self` lacks. It is then unchanged.
    pub fn add_in_place<'a>(
        &mut self,
        alpha: T,
        other: impl Into<MatrixRef<'a, T>>,
        beta: T,
    ) -> Result<()> {
        precompiled!(add_in_place::<T>(self, alpha, other.into(), beta))
    }
}

impl_for_csr_and_view!(impl<T: Scalar> {
    /// The products of the entries that both matrices store.
    ///
    /// # Errors
    /// If the shapes differ, or the product would pass the memory limit.
    pub fn mul_elementwise<'a>(&'a self, other: impl Into<MatrixRef<'a, T>>) -> Result<Csr<T>> {
        precompiled!(convert_and_combine::<T>(self.into(), other.into(), Combination::Product))
    }
});

fn convert_and_combine<T: Scalar>(
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    combination: Combination<T>,
) -> Result<Csr<T>> {
    let cpu = Cpu::new();
    combine(&cpu, cpu.as_csr(a, &mut None)?, cpu.as_csr(b, &mut None)?, combination)
}

fn add_in_place<T: Scalar>(a: &mut Csr<T>, alpha: T, b: MatrixRef<'_, T>, beta: T) -> Result<()> {
    check_same_shape("the second matrix", b.shape(), a.shape())?;
    let cpu = Cpu::new();
    let mut converted = None;
    let b = cpu.as_csr(b, &mut converted)?;
    let (offsets, indices, values) = a.parts_mut();
    let pattern = PatternView { shape: b.shape(), offsets, indices };
    let tiles = cpu.partition_rows(offsets);
    let has_b_pattern =
        |rows: &Range<usize>| pattern.has_equal_rows(b.pattern_view(), rows.clone());

    let find_missing_entry = |row: usize| {
        let mut columns = pattern.row(row).iter();
        b.row(row).0.iter().find(|&b_col| !columns.any(|col| col == b_col)).map(|col| (row, col))
    };
    let missing_entry =
        tiles.find(
            |mut rows| if has_b_pattern(&rows) { None } else { rows.find_map(find_missing_entry) },
        );
    if let Some((row, col)) = missing_entry {
        return Err(Error::InvalidArgument(format!(
            "the entry at row {row}, column {col} is not in the pattern of the matrix that it is added to"
        )));
    }

    tiles.with_entries(values, |rows, values| {
        for value in &mut *values {
            *value = if beta == T::ZERO { T::ZERO } else { scaled(beta, *value) };
        }
        if has_b_pattern(&rows) {
            let b_values = &b.values()[b.offsets()[rows.start]..];
            values
                .iter_mut()
                .zip(b_values)
                .for_each(|(value, &term)| *value += scaled(alpha, term));
            return;
        }
        for row in rows.clone() {
            let row_values = &mut values[offsets[row] - offsets[rows.start]..];
            let mut entries = pattern.row(row).iter().zip(row_values);
            let (b_columns, b_values) = b.row(row);
            for (b_col, &term) in b_columns.iter().zip(b_values) {
                let (_, value) = entries
                    .find(|(col, _)| *col == b_col)
                    .expect("the pattern of a has each column of b");
                *value += scaled(alpha, term);
            }
        }
    });
    Ok(())
}
