//! Linear finite elements on a randomly perturbed and triangulated grid, assembled from triplets.

use fastrand::Rng;

use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{Coo, Csr, check_size};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// The vertices along each side of a patch, within which the numbering is random.
const PATCH_SIZE: usize = 16;
/// The width, in cells, of the interval within which a coordinate is perturbed.
const JITTER: f64 = 0.4;
/// The peak memory per vertex, as a number of CSR entries: 19 triplets and the vertex arrays.
const PEAK_ENTRIES_PER_VERTEX: u64 = 24;

/// Linear finite elements for `u − Δu` on an irregular triangle mesh of `n` × `n` vertices.
///
/// The vertices are those of a randomly perturbed grid, and each cell is split along a random
/// diagonal, so rows have 5 to 9 entries. Vertices are numbered patch by patch, and randomly
/// within a patch, like the output of a mesh generator. The matrix is symmetric positive definite.
///
/// # Errors
/// If the matrix would be too large.
pub fn mesh<T: Scalar>(n: usize, seed: u64) -> Result<Csr<T>> {
    precompiled!(generate_mesh::<T>(n, seed))
}

fn generate_mesh<T: Scalar>(n: usize, seed: u64) -> Result<Csr<T>> {
    let order = n.saturating_mul(n);
    check_size::<T>((order, order), PEAK_ENTRIES_PER_VERTEX.saturating_mul(order as u64))?;
    let mut rng = Rng::with_seed(seed);
    let mut perturb = |coordinate: usize| coordinate as f64 + JITTER * (rng.f64() - 0.5);
    let positions =
        alloc::collect_exact((0..order).map(|vertex| [perturb(vertex % n), perturb(vertex / n)]))?;
    let vertex_rows = number_by_patches(n, &mut rng)?;

    let identity = (0..order).map(|row| (row, row, T::ONE));
    let mut triplets = Coo::from_triplets(order, order, identity)?;
    for corner in (0..order.saturating_sub(n)).filter(|corner| corner % n + 1 < n) {
        let mut cell = [corner, corner + 1, corner + n + 1, corner + n];
        cell.rotate_left(usize::from(rng.bool()));
        for triangle in [[cell[0], cell[1], cell[2]], [cell[2], cell[3], cell[0]]] {
            let rows = triangle.map(|vertex| vertex_rows[vertex]);
            let stiffness = compute_element_stiffness(triangle.map(|vertex| positions[vertex]));
            triplets.push_block(&rows, &rows, &stiffness.map(T::from_f64))?;
        }
    }
    triplets.to_csr()
}

/// The matrix row of each vertex of the grid.
fn number_by_patches(n: usize, rng: &mut Rng) -> Result<Vec<usize>> {
    let mut sort_keys =
        alloc::collect_exact((0..n * n).map(|vertex| {
            (vertex / n / PATCH_SIZE, vertex % n / PATCH_SIZE, rng.u32(..), vertex)
        }))?;
    sort_keys.sort_unstable();
    let mut vertex_rows = alloc::zeroed(n * n)?;
    for (row, (.., vertex)) in sort_keys.into_iter().enumerate() {
        vertex_rows[vertex] = row;
    }
    Ok(vertex_rows)
}

/// ∫ ∇φ_i · ∇φ_j = e_i · e_j / (4 · area) in row-major order, where edge e_i is opposite vertex i.
#[inline]
fn compute_element_stiffness(vertices: [[f64; 2]; 3]) -> [f64; 9] {
    let edges = [0, 1, 2].map(|i| {
        let start = vertices[(i + 1) % 3];
        let end = vertices[(i + 2) % 3];
        [end[0] - start[0], end[1] - start[1]]
    });
    let twice_area = edges[0][0] * edges[1][1] - edges[0][1] * edges[1][0];
    std::array::from_fn(|index| {
        let [edge_i, edge_j] = [index / 3, index % 3].map(|vertex| edges[vertex]);
        (edge_i[0] * edge_j[0] + edge_i[1] * edge_j[1]) / (2.0 * twice_area)
    })
}
