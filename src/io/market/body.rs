//! Parses the entries of a Matrix Market file into triplets, and assembles them into CSR.
//!
//! With a symmetry, only the stored triangle is assembled. The other is its transpose.

use num_traits::AsPrimitive;

use super::header::check_line_end;
use super::{Field, Header, Layout};
use crate::algebra::symmetry::from_triangle;
use crate::cpu::Cpu;
use crate::cpu::assemble::is_sorted;
use crate::error::{Error, Result};
use crate::io::ReadOptions;
use crate::io::overflow::assemble_checked;
use crate::io::text::number::{parse_real, parse_unsigned};
use crate::io::text::{Cursor, LineReader, parse_entries};
use crate::io::triplets::ParsedTriplets;
use crate::matrix::{Coo, Csr, Duplicates, Symmetry, check_size};
use crate::scalar::Scalar;

pub(in crate::io) fn read_matrix<T: Scalar>(
    options: &ReadOptions,
    header: &Header,
    lines: &mut LineReader<'_>,
) -> Result<Csr<T>> {
    let cpu = &options.cpu;
    check_size::<T>((header.rows, header.cols), 0)?;
    let ParsedTriplets { rows, cols, values } = read_triplets::<T>(cpu, header, lines)?;
    let coo = match header.layout {
        Layout::Coordinate => Coo::from_arrays(header.rows, header.cols, rows, cols, values)?,
        Layout::Array => {
            Coo::from_triplets(header.rows, header.cols, enumerate_nonzeros(header, values, 0))?
        }
    };
    if header.symmetry == Symmetry::General {
        return assemble_checked(cpu, coo, options.duplicates);
    }
    let (mut triangle, mut is_lower) =
        fold_into_triangle(cpu, coo, header.symmetry, options.duplicates)?;
    if header.symmetry == Symmetry::Symmetric && is_sorted(cpu, triangle.col_indices()) {
        // The public collections store a triangle in column order, which is the opposite triangle
        // in row order, and so needs no sort.
        triangle = triangle.transposed();
        is_lower = !is_lower;
    }
    let triangle = assemble_checked(cpu, triangle, options.duplicates)?;
    from_triangle(cpu, triangle, is_lower, header.symmetry)
}

/// The nonzeros among the `values` of an array file, which start at its entry `first_entry_index`.
pub(in crate::io) fn enumerate_nonzeros<T: Scalar>(
    header: &Header,
    values: Vec<T>,
    first_entry_index: usize,
) -> impl Iterator<Item = (usize, usize, T)> {
    let get_first_row = |col| match header.symmetry {
        Symmetry::General => 0,
        Symmetry::SkewSymmetric => col + 1,
        Symmetry::Symmetric | Symmetry::Hermitian => col,
    };
    let positions = (0..header.cols)
        .flat_map(move |col| (get_first_row(col)..header.rows).map(move |row| (row, col)));
    values
        .into_iter()
        .zip(positions.skip(first_entry_index))
        .filter_map(|(value, (row, col))| (value != T::ZERO).then_some((row, col, value)))
}

/// Moves all entries into one triangle. Returns them, and whether it is the lower triangle.
fn fold_into_triangle<T: Scalar>(
    cpu: &Cpu,
    coo: Coo<T>,
    symmetry: Symmetry,
    duplicates: Duplicates,
) -> Result<(Coo<T>, bool)> {
    let mut has_lower = false;
    let mut has_upper = false;
    for (row, col) in coo.row_indices().iter().zip(coo.col_indices()) {
        has_lower |= row > col;
        has_upper |= row < col;
    }
    if !(has_lower && has_upper) {
        return Ok((coo, has_lower));
    }
    // Duplicates are combined first, because negating them would exchange minimum and maximum.
    let a = assemble_checked(cpu, coo, duplicates)?;
    // Both (i, j) and (j, i) are ambiguous: they could be duplicates, or the full matrix.
    let conflict = a.entries().find(|&(row, col, _)| row > col && a.get(col, row).is_some());
    if let Some((row, col, _)) = conflict {
        return Err(Header::create_both_triangles_error(row as u64, col as u64));
    }
    let lower_entries = a.entries().map(|(row, col, value)| {
        if row < col { (col, row, symmetry.mirror(value)) } else { (row, col, value) }
    });
    Ok((Coo::from_triplets(a.rows(), a.cols(), lower_entries)?, true))
}

/// Reads exactly `header.entries` entries.
pub(in crate::io) fn read_triplets<T: Scalar>(
    cpu: &Cpu,
    header: &Header,
    lines: &mut LineReader<'_>,
) -> Result<ParsedTriplets<u32, T>> {
    let triplets = parse_entries(
        cpu,
        lines,
        Some(header.entries),
        #[inline(always)]
        |cursor, triplets| parse_entry(header, cursor, triplets),
    )?;
    if (triplets.len() as u64) < header.entries {
        let reason = format!(
            "the header declares {} entries, but the file ends after {}",
            header.entries,
            triplets.len()
        );
        return Err(Error::Parse { line: lines.line_number() - 1, reason });
    }
    Ok(triplets)
}

/// Pushes the entry of a line, if it has one. `I` must hold every index that `header` allows.
#[inline(always)]
pub(in crate::io) fn parse_entry<I: Copy + 'static, T: Scalar>(
    header: &Header,
    cursor: &mut Cursor<'_>,
    triplets: &mut ParsedTriplets<I, T>,
) -> Result<(), String>
where
    u64: AsPrimitive<I>,
{
    if cursor.is_at_line_end() {
        return Ok(());
    }
    let mut is_diagonal = false;
    if header.layout == Layout::Coordinate {
        let row = parse_index(cursor, "the row index", header.rows)?;
        let col = if header.is_vector {
            0
        } else {
            parse_index(cursor, "the column index", header.cols)?
        };
        triplets.rows.push(row.as_());
        triplets.cols.push(col.as_());
        is_diagonal = row == col;
    }
    let re = match header.field {
        Field::Pattern => 1.0,
        Field::Real | Field::Integer => parse_real::<T>(cursor, "the value")?,
        Field::Complex => parse_real::<T>(cursor, "the real part")?,
    };
    let im = match header.field {
        Field::Complex => parse_real::<T>(cursor, "the imaginary part")?,
        _ => 0.0,
    };
    check_line_end(cursor, "the entry")?;
    if is_diagonal && header.symmetry == Symmetry::SkewSymmetric && (re != 0.0 || im != 0.0) {
        return Err("the diagonal of a skew-symmetric matrix must be zero".into());
    }
    let value =
        T::from_parts(re, im).ok_or_else(|| format!("the value does not fit {}", T::TYPE))?;
    triplets.values.push(value);
    Ok(())
}

/// Parses a 1-based index of at most `dimension`, and returns it 0-based.
#[inline(always)]
fn parse_index(cursor: &mut Cursor<'_>, field_name: &str, dimension: usize) -> Result<u64, String> {
    let index = parse_unsigned(cursor, field_name)?;
    if index.wrapping_sub(1) < dimension as u64 {
        Ok(index - 1)
    } else {
        Err(format_index_error(index, field_name, dimension))
    }
}

#[cold]
fn format_index_error(index: u64, field_name: &str, dimension: usize) -> String {
    match index {
        0 => format!("{field_name} is 0, but Matrix Market indices are 1-based"),
        _ => format!("{field_name} is {index}, but the header declares a dimension of {dimension}"),
    }
}
