//! Finite-difference stencils, and the arrow matrix. All are symmetric positive definite.

use super::grid::Grid;
use super::rows::build_by_rows;
use crate::error::Result;
use crate::matrix::Csr;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// The 5-point Laplacian on an `n` × `n` grid with Dirichlet boundaries: 4 and −1.
///
/// # Errors
/// If the matrix would be too large.
pub fn poisson2d<T: Scalar>(n: usize) -> Result<Csr<T>> {
    precompiled!(generate_laplacian::<T>(Grid { n, depth: 1 }, 1, 5))
}

/// The 7-point Laplacian on an `n` × `n` × `n` grid with Dirichlet boundaries: 6 and −1.
///
/// # Errors
/// If the matrix would be too large.
pub fn poisson3d<T: Scalar>(n: usize) -> Result<Csr<T>> {
    precompiled!(generate_laplacian::<T>(Grid { n, depth: n }, 1, 7))
}

/// The 27-point stencil on an `n` × `n` × `n` grid: 26 and −1.
///
/// # Errors
/// If the matrix would be too large.
pub fn stencil27<T: Scalar>(n: usize) -> Result<Csr<T>> {
    precompiled!(generate_laplacian::<T>(Grid { n, depth: n }, 3, 27))
}

/// Diffusion on an `n` × `n` × `n` grid with Dirichlet boundaries, by the 7-point stencil. The
/// coefficient jumps between 1 and 10⁴ on a checkerboard of 5 × 5 × 5 cubes.
///
/// # Errors
/// If the matrix would be too large.
pub fn checkerboard<T: Scalar>(n: usize) -> Result<Csr<T>> {
    precompiled!(generate_checkerboard::<T>(n))
}

/// A matrix of order `n` with a full first row, first column and diagonal: the worst case for
/// kernels that partition by rows. The diagonal is (`n`, 2, …, 2), and all other entries are −1.
///
/// # Errors
/// If the matrix would be too large.
pub fn arrow<T: Scalar>(n: usize) -> Result<Csr<T>> {
    precompiled!(generate_arrow::<T>(n))
}

/// The stencil of `stencil_size` points: those within Manhattan distance `max_distance`.
fn generate_laplacian<T: Scalar>(
    grid: Grid,
    max_distance: usize,
    stencil_size: usize,
) -> Result<Csr<T>> {
    let order = grid.point_count();
    build_by_rows((order, order), stencil_size, |row, entries| {
        let center = grid.compute_coordinates(row);
        grid.iter_neighbours(center).for_each(|(col, neighbour)| {
            let distance = (0..3).filter(|&axis| center[axis] != neighbour[axis]).count();
            if distance <= max_distance {
                entries.push(col, if col == row { (stencil_size - 1) as f64 } else { -1.0 });
            }
        });
    })
}

fn generate_checkerboard<T: Scalar>(n: usize) -> Result<Csr<T>> {
    let grid = Grid { n, depth: n };
    let get_coefficient = |point: usize| {
        let cube_coordinates = grid.compute_coordinates(point).map(|coordinate| 5 * coordinate / n);
        [1.0, 1e4][cube_coordinates.iter().sum::<usize>() % 2]
    };
    let mut a = poisson3d::<T>(n)?;
    a.update_rows(|row, columns, values| {
        let coefficient: f64 = get_coefficient(row);
        let compute_harmonic_mean =
            |&col: &u32| 2.0 / (1.0 / coefficient + 1.0 / get_coefficient(col as usize));
        let neighbours = columns.iter().filter(|&&col| col as usize != row);
        let boundary_face_count = 7 - columns.len();
        let diagonal = neighbours.map(compute_harmonic_mean).sum::<f64>()
            + boundary_face_count as f64 * coefficient;
        for (col, value) in columns.iter().zip(values) {
            let is_diagonal = *col as usize == row;
            *value = T::from_f64(if is_diagonal { diagonal } else { -compute_harmonic_mean(col) });
        }
    });
    Ok(a)
}

fn generate_arrow<T: Scalar>(n: usize) -> Result<Csr<T>> {
    build_by_rows((n, n), 3, |row, entries| {
        if row == 0 {
            entries.push(0, n as f64);
            (1..n).for_each(|col| entries.push(col, -1.0));
        } else {
            entries.push(0, -1.0);
            entries.push(row, 2.0);
        }
    })
}
