//! Changes values on a fixed pattern, in O(rows + entries).

use std::ops::Range;

use crate::cpu::Cpu;
use crate::error::{Error, Result, check_length};
use crate::host::{alloc, with_user_closure};
use crate::matrix::{Csr, SparsityPattern, check_size};
use crate::precompiled::precompiled;
use crate::scalar::{Norm, Scalar, Value};

type TileUpdate<'a, T> = &'a (dyn Fn(Range<usize>, &mut [T]) + Sync);

/// Calls `update(rows, values)` on tiles of rows in parallel. Only `update` is compiled by callers.
fn update_tiles<T: Value>(offsets: &[usize], values: &mut [T], update: TileUpdate<'_, T>) {
    fn run_tiles<T: Value>(offsets: &[usize], values: &mut [T], update: TileUpdate<'_, T>) {
        with_user_closure(|| Cpu::new().partition_rows(offsets).with_entries(values, update));
    }
    precompiled!(for Value: run_tiles::<T>(offsets, values, update));
}

impl_for_csr_and_view!(impl<T: Value> {
    /// A matrix with this pattern, and `function` of each stored value.
    ///
    /// # Errors
    /// If it would pass the memory limit.
    pub fn map<U: Value>(&self, function: impl Fn(T) -> U + Sync) -> Result<Csr<U>> {
        check_size::<U>(self.shape(), self.nnz() as u64)?;
        let mut values = alloc::zeroed(self.nnz())?;
        update_tiles(self.offsets(), &mut values, &|rows, values| {
            let old_values = &self.values()[self.offsets()[rows.start]..];
            values.iter_mut().zip(old_values).for_each(|(new, &old)| *new = function(old));
        });
        Csr::from_pattern(SparsityPattern::from_view(self.view())?, values)
    }
});

impl_for_csr_and_view!(impl<T: Scalar> {
    /// A copy in another scalar type, each value rounded to nearest.
    ///
    /// # Errors
    /// If a finite value overflows `U`, or has an imaginary part and `U` is real.
    pub fn cast<U: Scalar>(&self) -> Result<Csr<U>> {
        let convert = |value: T| U::from_parts(value.to_parts().0, value.to_parts().1);
        let result = self.map(|value| convert(value).unwrap_or(U::from_f64(f64::NAN)))?;
        // A failed conversion leaves a NaN, so a finite sum makes the search unnecessary.
        if !result.sum().magnitude().is_finite()
            && let Some((row, col, value)) = self.entries().find(|entry| convert(entry.2).is_none())
        {
            let value = format!("{value:?}");
            return Err(Error::Unrepresentable { row, col, value, target: U::TYPE });
        }
        Ok(result)
    }
});

impl<T: Value> Csr<T> {
    /// Replaces each stored value with `function(row, column, value)`.
    pub fn update(&mut self, function: impl Fn(usize, usize, T) -> T + Sync) {
        self.update_rows(|row, columns, values| {
            for (value, &col) in values.iter_mut().zip(columns) {
                *value = function(row, col as usize, *value);
            }
        });
    }

    /// Calls `function(row, columns, values)` on each row, which may change its values.
    pub fn update_rows(&mut self, function: impl Fn(usize, &[u32], &mut [T]) + Sync) {
        let (offsets, indices, values) = self.parts_mut();
        update_tiles(offsets, values, &|rows, mut values| {
            for row in rows {
                let columns = &indices[offsets[row]..offsets[row + 1]];
                function(row, columns, values.split_off_mut(..columns.len()).unwrap_or_default());
            }
        });
    }
}

impl<T: Scalar> Csr<T> {
    /// Multiplies each row by its factor.
    ///
    /// # Errors
    /// If there is not one factor per row.
    pub fn scale_rows(&mut self, factors: &[T]) -> Result<()> {
        check_length("the array of factors (one per row)", factors.len(), self.rows())?;
        self.update(|row, _, value| factors[row] * value);
        Ok(())
    }

    /// Multiplies each column by its factor.
    ///
    /// # Errors
    /// If there is not one factor per column.
    pub fn scale_cols(&mut self, factors: &[T]) -> Result<()> {
        check_length("the array of factors (one per column)", factors.len(), self.cols())?;
        self.update(|_, col, value| value * factors[col]);
        Ok(())
    }

    /// Divides each row by its norm. Rows that are empty or all zero stay as they are.
    pub fn normalize_rows(&mut self, norm: Norm) {
        precompiled!(normalize_rows::<T>(self, norm));
    }
}

fn normalize_rows<T: Scalar>(a: &mut Csr<T>, norm: Norm) {
    a.update_rows(|_, _, values| {
        let row_norm = norm.compute(values);
        if row_norm == 0.0 {
            return;
        }
        for value in values {
            let (re, im) = value.to_parts();
            let im = if T::TYPE.is_complex() { im / row_norm } else { 0.0 };
            *value = T::from_parts(re / row_norm, im).expect("no part exceeds the norm");
        }
    });
}
