//! Tests for symmetry, and the whole matrix from one triangle.

use std::ops::Range;

use crate::backend::Kernels;
use crate::cpu::Cpu;
use crate::cpu::runtime::builder::build_rows;
use crate::error::Result;
use crate::matrix::{Csr, CsrView, Symmetry};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// The entries that are tested by binary search, before a transpose is computed for the others.
const MAX_SEARCHED_ENTRIES: usize = 1 << 10;

impl_for_csr_and_view!(impl<T: Scalar> {
    /// Whether the matrix equals its transpose exactly. See [`has_symmetry`](Self::has_symmetry).
    pub fn is_symmetric(&self) -> bool {
        self.has_symmetry(Symmetry::Symmetric)
    }

    /// Whether for each stored entry (i, j), the entry (j, i) has exactly the value that `symmetry`
    /// implies. Stored zeros count, and NaN matches NaN. O(entries · log(row length)) at worst.
    pub fn has_symmetry(&self, symmetry: Symmetry) -> bool {
        symmetry == Symmetry::General || precompiled!(test_symmetry::<T>(self.view(), symmetry))
    }

    /// Whether for each stored entry (i, j), the entry (j, i) is stored, whatever its value.
    pub fn has_symmetric_pattern(&self) -> bool {
        precompiled!(test_symmetry::<T>(self.view(), Symmetry::General))
    }
});

/// With `Symmetry::General`, only the pattern is tested.
fn test_symmetry<T: Scalar>(a: CsrView<'_, T>, symmetry: Symmetry) -> bool {
    let is_valid = |_, value, transposed: Option<T>| {
        transposed.is_some_and(|transposed| {
            symmetry == Symmetry::General || matches_transposed_entry(symmetry, value, transposed)
        })
    };
    a.rows() == a.cols() && find_asymmetric_entry(&Cpu::new(), a, is_valid).is_none()
}

/// Whether `transposed` is the entry (j, i) that `symmetry` implies for `value` at (i, j).
pub(crate) fn matches_transposed_entry<T: Scalar>(
    symmetry: Symmetry,
    value: T,
    transposed: T,
) -> bool {
    let expected = symmetry.mirror(value).to_parts();
    let actual = transposed.to_parts();
    let is_equal = |left: f64, right: f64| left == right || left.is_nan() && right.is_nan();
    is_equal(expected.0, actual.0) && is_equal(expected.1, actual.1)
}

/// The first position (i, j) of a square matrix where `is_valid((i, j), a[i, j], a[j, i])` fails.
pub(crate) fn find_asymmetric_entry<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    is_valid: impl Fn((usize, usize), T, Option<T>) -> bool + Sync,
) -> Option<(usize, usize)> {
    let search_rows = |mut rows: Range<usize>, transposed_values: Option<&[T]>| {
        rows.find_map(|row| {
            a.row_range(row).find_map(|index| {
                let col = a.indices()[index] as usize;
                let transposed =
                    transposed_values.map_or_else(|| a.get(col, row), |values| Some(values[index]));
                (!is_valid((row, col), a.values()[index], transposed)).then_some((row, col))
            })
        })
    };
    // Most matrices fail at once. For the others, a transpose is much faster than the searches.
    let searched_row_count = a.offsets()[1..].partition_point(|&end| end <= MAX_SEARCHED_ENTRIES);
    let position = search_rows(0..searched_row_count, None);
    if position.is_some() || searched_row_count == a.rows() {
        return position;
    }
    let has_same_pattern =
        |transpose: &Csr<T>| a.pattern_view().equals(&cpu.threads, transpose.pattern().view());
    let transpose = cpu.transpose(a).ok().filter(has_same_pattern);
    cpu.partition_rows(a.offsets())
        .find(|rows| search_rows(rows, transpose.as_ref().map(Csr::values)))
}

/// The matrix of which `triangle` is the lower triangle, or else the upper one.
pub(crate) fn from_triangle<T: Scalar>(
    cpu: &Cpu,
    triangle: Csr<T>,
    is_lower: bool,
    symmetry: Symmetry,
) -> Result<Csr<T>> {
    let mut transpose = cpu.transpose(&triangle)?;
    if symmetry != Symmetry::Symmetric {
        transpose.values_mut().iter_mut().for_each(|value| *value = symmetry.mirror(*value));
    }
    let triangle = triangle.view();
    let transpose = transpose.view();
    let max_offset = |row: usize| triangle.offsets()[row] + transpose.offsets()[row];
    build_rows(cpu, triangle.shape(), &max_offset, &|rows, chunk| {
        for row in rows {
            // The diagonal entry is taken from `triangle`, as it was listed.
            let Range { start, end } = transpose.row_range(row);
            let columns = transpose.row(row).0;
            let inner_col = if is_lower { columns.first() } else { columns.last() };
            let diagonal_count = usize::from(inner_col == Some(&(row as u32)));
            if is_lower {
                chunk.copy_entries(triangle, triangle.row_range(row), 0)?;
                chunk.copy_entries(transpose, start + diagonal_count..end, 0)?;
            } else {
                chunk.copy_entries(transpose, start..end - diagonal_count, 0)?;
                chunk.copy_entries(triangle, triangle.row_range(row), 0)?;
            }
            chunk.end_row();
        }
        Ok(())
    })
}
