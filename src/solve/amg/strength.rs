//! Strength of connection, in O(entries).
//!
//! With sᵢⱼ = |aᵢⱼ| / √|aᵢᵢ·aⱼⱼ| and mᵢ = max sᵢₖ over k ≠ i, the connection of i and j is strong if
//! sᵢⱼ ≥ θ·√(mᵢ·mⱼ). The criterion is symmetric, and invariant under diagonal scaling.

use bytemuck::Zeroable;

use crate::cpu::Cpu;
use crate::cpu::runtime::builder::build_rows;
use crate::error::Result;
use crate::matrix::{Csr, CsrView};
use crate::scalar::Norm;
use crate::scalar::Scalar;
use crate::solve::rows::try_map_rows;

/// A node whose off-diagonal entries sum to less than this fraction of its diagonal has no strong
/// connection: the smoother alone solves for it. Identity rows and zero rows are such nodes.
const MIN_OFF_DIAGONAL_RATIO: f64 = 0.2;
/// Makes the comparison inclusive despite rounding to single precision.
const ROUNDING_MARGIN: f64 = 0.999;

pub(super) struct StrengthCriterion {
    nodes: Vec<NodeFactors>,
    /// One |1 / aᵢᵢ|. The scales are relative to it, which keeps them in the range of `f32`.
    reference_inverse: f64,
}

#[derive(Clone, Copy, Zeroable)]
struct NodeFactors {
    /// 1 / √|aᵢᵢ|
    scale: f32,
    /// √(θ·mᵢ)
    threshold: f32,
}

impl StrengthCriterion {
    pub(super) fn new<T: Scalar>(
        cpu: &Cpu,
        a: CsrView<'_, T>,
        inverse_diagonal: &[T],
        theta: f64,
    ) -> Result<Self> {
        let first_nonzero = inverse_diagonal.iter().find(|&&inverse| inverse != T::ZERO);
        let reference_inverse = first_nonzero.map_or(1.0, |inverse| inverse.magnitude());
        let scales = try_map_rows(cpu, a, |row, _, _| {
            (inverse_diagonal[row].magnitude() / reference_inverse).sqrt() as f32
        })?;
        let nodes = try_map_rows(cpu, a, |row, columns, values| {
            let mut max_scaled = 0.0;
            let mut off_diagonal_sum = 0.0;
            for (&col, value) in columns.iter().zip(values).filter(|(col, _)| **col as usize != row)
            {
                let scaled = value.magnitude() * f64::from(scales[col as usize]);
                max_scaled = if scaled > max_scaled { scaled } else { max_scaled };
                off_diagonal_sum += value.magnitude();
            }
            let scale = scales[row];
            if off_diagonal_sum * inverse_diagonal[row].magnitude() < MIN_OFF_DIAGONAL_RATIO {
                return NodeFactors { scale, threshold: f32::INFINITY };
            }
            let min_strength = theta * max_scaled * reference_inverse * f64::from(scale);
            NodeFactors { scale, threshold: (ROUNDING_MARGIN * min_strength).sqrt() as f32 }
        })?;
        Ok(Self { nodes, reference_inverse })
    }

    #[inline(always)]
    pub(super) fn is_strong<T: Scalar>(&self, row: usize, col: usize, value: T) -> bool {
        let row_factors = self.nodes[row];
        let col_factors = self.nodes[col];
        let scale = f64::from(row_factors.scale) * f64::from(col_factors.scale);
        let threshold = f64::from(row_factors.threshold * col_factors.threshold);
        (row != col) & (value.magnitude() * self.reference_inverse * scale > threshold)
    }
}

/// The matrix of the Frobenius norms of the blocks of `a`, relative to its largest diagonal entry.
pub(super) fn compute_block_norms<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    block_size: usize,
) -> Result<Csr<f64>> {
    let node_count = a.rows() / block_size;
    let diagonal = try_map_rows(cpu, a, |row, _, _| a.get(row, row).unwrap_or(T::ZERO))?;
    let scale = Norm::Max.compute(&diagonal).max(f64::MIN_POSITIVE).recip();
    let get_max_offset = |node: usize| a.offsets()[node * block_size];
    build_rows(cpu, (node_count, node_count), &get_max_offset, &|nodes, chunk| {
        // The entries of the node's rows that are not merged yet.
        let mut rows = Vec::with_capacity(block_size);
        for node in nodes {
            rows.splice(.., (node * block_size..(node + 1) * block_size).map(|row| a.row(row)));
            let mut writer = chunk.reserve(get_max_offset(node + 1) - get_max_offset(node))?;
            while let Some(&min_col) = rows.iter().filter_map(|row| row.0.first()).min() {
                let neighbor = min_col / block_size as u32;
                let end_col = (neighbor + 1) * block_size as u32;
                let mut sum_of_squares = 0.0;
                for (columns, values) in &mut rows {
                    let count = columns.iter().take_while(|&&col| col < end_col).count();
                    let squares =
                        values[..count].iter().map(|value| (value.magnitude() * scale).powi(2));
                    sum_of_squares += squares.sum::<f64>();
                    *columns = &columns[count..];
                    *values = &values[count..];
                }
                writer.push(neighbor, sum_of_squares.sqrt());
            }
            writer.end_row();
        }
        Ok(())
    })
}
