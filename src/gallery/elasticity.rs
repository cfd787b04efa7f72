//! Linear elasticity on a grid of trilinear hexahedra. The shape functions are tensor products, so
//! each stiffness integral is a product of three one-dimensional integrals.

use super::grid::Grid;
use super::rows::build_by_rows;
use crate::error::Result;
use crate::matrix::Csr;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

const POISSON_RATIO: f64 = 0.3;
/// The Lamé parameters for a Young's modulus of 1.
const MU: f64 = 0.5 / (1.0 + POISSON_RATIO);
const LAMBDA: f64 = 2.0 * MU * POISSON_RATIO / (1.0 - 2.0 * POISSON_RATIO);

/// The stiffness matrix of an elastic cube with `n` × `n` × `n` free nodes, clamped at one face.
///
/// Node `i` lies at `[i % n, i / n % n, i / n / n]`, and has three consecutive unknowns. So the
/// matrix has order 3n³ and dense 3 × 3 blocks, with up to 81 entries in a row.
/// For `n` ≥ 2 it is symmetric positive definite.
///
/// # Errors
/// If the matrix would be too large.
pub fn elasticity<T: Scalar>(n: usize) -> Result<Csr<T>> {
    precompiled!(generate_elasticity::<T>(n))
}

fn generate_elasticity<T: Scalar>(n: usize) -> Result<Csr<T>> {
    let grid = Grid { n, depth: n };
    let order = grid.point_count().saturating_mul(3);
    build_by_rows((order, order), 81, |row, entries| {
        let row_node = grid.compute_coordinates(row / 3);
        let row_component = row % 3;
        for (node, col_node) in grid.iter_neighbours(row_node) {
            // ∫ ∂φ_row/∂x_a · ∂φ_col/∂x_b
            let integrate = |a: usize, b: usize| -> f64 {
                let integrate_axis = |axis: usize| {
                    let nodes = (row_node[axis], col_node[axis]);
                    integrate_1d(n, axis == 0, nodes, (axis == a, axis == b))
                };
                (0..3).map(integrate_axis).product()
            };
            let laplacian: f64 = (0..3).map(|axis| integrate(axis, axis)).sum();
            for col_component in 0..3 {
                let dilatation = integrate(row_component, col_component);
                let shear = integrate(col_component, row_component)
                    + if row_component == col_component { laplacian } else { 0.0 };
                entries.push(3 * node + col_component, LAMBDA * dilatation + MU * shear);
            }
        }
    })
}

/// The integral of the product of the hat functions of nodes `i` and `j`, on a line of `n` nodes.
/// Either may be differentiated. A clamped line has one more element, before its first node.
#[inline]
fn integrate_1d(
    n: usize,
    is_clamped: bool,
    (i, j): (usize, usize),
    is_differentiated: (bool, bool),
) -> f64 {
    // The slopes of both hat functions on each element in their common support.
    let relative_sign = if i == j { 1.0 } else { -1.0 };
    let left_slopes = (j <= i && (i > 0 || is_clamped)).then_some((1.0, relative_sign));
    let right_slopes = (j >= i && i + 1 < n).then_some((-1.0, -relative_sign));
    let integrate_element = |(slope_i, slope_j): (f64, f64)| match is_differentiated {
        (true, true) => slope_i * slope_j,
        (true, false) => slope_i / 2.0,
        (false, true) => slope_j / 2.0,
        (false, false) if i == j => 1.0 / 3.0,
        (false, false) => 1.0 / 6.0,
    };
    // `sum` would start from −0.0.
    left_slopes
        .into_iter()
        .chain(right_slopes)
        .map(integrate_element)
        .fold(0.0, |sum, term| sum + term)
}
