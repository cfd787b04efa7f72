//! The tentative prolongator: the Q of a QR factorisation of the near null space on each aggregate.
//! The R factors are the near null space of the next level. It takes O(rows · dimension²).

use super::AmgOptions;
use super::aggregate::{Aggregates, UNAGGREGATED};
use crate::backend::{Backend, Kernels};
use crate::cpu::Cpu;
use crate::cpu::runtime::builder::build_rows;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::Csr;
use crate::scalar::Norm;
use crate::scalar::{Scalar, epsilon};

/// The fewest aggregates that are worth a thread.
const MIN_AGGREGATES_PER_WORKER: usize = 64;

/// The near-null-space vectors of a level, as the columns of a row-major matrix.
pub(super) struct NearNullSpace<T> {
    pub(super) dimension: usize,
    values: Vec<T>,
}

impl<T: Scalar> NearNullSpace<T> {
    /// The vectors of `options`, or else one constant vector for each unknown of a node.
    pub(super) fn from_options(cpu: &Cpu, order: usize, options: &AmgOptions<T>) -> Result<Self> {
        let vectors = &options.near_null_space;
        let dimension = if vectors.is_empty() { options.block_size } else { vectors.len() };
        let mut values = cpu.zeros(order.saturating_mul(dimension))?;
        for (row, row_values) in values.chunks_mut(dimension).enumerate() {
            match &vectors[..] {
                [] if dimension == 1 => row_values[0] = T::ONE,
                [] => row_values[row % dimension] = T::ONE,
                _ => row_values
                    .iter_mut()
                    .zip(vectors)
                    .for_each(|(value, vector)| *value = vector[row]),
            }
        }
        Ok(Self { dimension, values })
    }
}

/// The prolongator has `dimension` columns per aggregate. A column is zero if its vector depends on
/// the earlier ones there. `near_null_space` is replaced with the coarse one.
pub(super) fn build_tentative_prolongator<T: Scalar>(
    cpu: &Cpu,
    aggregates: &Aggregates,
    block_size: usize,
    near_null_space: &mut NearNullSpace<T>,
) -> Result<Csr<T>> {
    let dimension = near_null_space.dimension;
    let shape = (aggregates.indices.len() * block_size, aggregates.count * dimension);
    let fine_values = std::mem::take(&mut near_null_space.values);
    let mut prolongator = build_rows(cpu, shape, &|row| row * dimension, &|rows, chunk| {
        let mut writer = chunk.reserve(rows.len() * dimension)?;
        for row in rows {
            let aggregate =
                aggregates.indices[if block_size == 1 { row } else { row / block_size }];
            if aggregate != UNAGGREGATED {
                let columns = aggregate * dimension as u32..;
                for (&value, col) in fine_values[row * dimension..][..dimension].iter().zip(columns)
                {
                    writer.push(col, value);
                }
            }
            writer.end_row();
        }
        Ok(())
    })?;
    drop(fine_values);
    if dimension == 1 {
        near_null_space.values = normalize_columns(cpu, &mut prolongator)?;
        return Ok(prolongator);
    }

    // In the transpose, the columns of an aggregate form a dense column-major block.
    let mut transpose = cpu.transpose(&prolongator)?;
    drop(prolongator);
    let (offsets, _, values) = transpose.parts_mut();
    let r_factors = cpu.create_team(aggregates.count / MIN_AGGREGATES_PER_WORKER).map_parts(
        aggregates.count,
        values,
        |aggregate| offsets[aggregate * dimension],
        |_, block| orthonormalize_columns(block, dimension),
    );
    near_null_space.values = cpu.zeros(shape.1 * dimension)?;
    for (rows, r) in near_null_space.values.chunks_mut(dimension * dimension).zip(r_factors) {
        rows.copy_from_slice(&r);
    }
    cpu.transpose(&transpose)
}

/// Divides each column by its 2-norm, and returns the norms.
fn normalize_columns<T: Scalar>(cpu: &Cpu, a: &mut Csr<T>) -> Result<Vec<T>> {
    let mut sums_of_squares = cpu.zeros::<f64>(a.cols())?;
    for (&col, value) in a.indices().iter().zip(a.values()) {
        sums_of_squares[col as usize] += value.magnitude().powi(2);
    }
    let norms = alloc::collect_exact(sums_of_squares.iter().map(|sum| T::from_f64(sum.sqrt())))?;
    a.update(|_, col, value| if value == T::ZERO { value } else { value / norms[col] });
    Ok(norms)
}

/// Modified Gram–Schmidt on a column-major `block`, in place. Returns R in row-major order.
fn orthonormalize_columns<T: Scalar>(block: &mut [T], column_count: usize) -> Vec<T> {
    let row_count = block.len() / column_count;
    let mut r = vec![T::ZERO; column_count * column_count];
    for j in 0..column_count {
        let (q, column) = block[..(j + 1) * row_count].split_at_mut(j * row_count);
        let initial_norm = Norm::L2.compute(column);
        for (i, q_i) in q.chunks(row_count).enumerate() {
            let products = q_i.iter().zip(&*column).map(|(q, &value)| q.conjugate() * value);
            let r_ij = products.fold(T::ZERO, T::add);
            column.iter_mut().zip(q_i).for_each(|(value, &q)| *value -= r_ij * q);
            r[i * column_count + j] = r_ij;
        }
        let norm = Norm::L2.compute(column);
        if norm > 100.0 * epsilon::<T>() * initial_norm {
            column.iter_mut().for_each(|value| *value *= T::from_f64(norm.recip()));
            r[j * column_count + j] = T::from_f64(norm);
        } else {
            column.fill(T::ZERO);
        }
    }
    r
}
