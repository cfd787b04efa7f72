//! Algebraic multigrid.

use segsparse::solve::{Amg, AmgOptions, Method, rigid_body_modes};
use segsparse::{Complex64, Cpu, Csr, Scalar, VectorSpace, gallery};

use super::*;
use crate::on_each_backend;
use crate::support::assert_error;
use crate::support::inputs::generate_values;

fn count_iterations<D: VectorSpace, T: Scalar>(
    device: &D,
    amg: &Amg<D, T>,
    a: &Csr<T>,
    b: &[T],
) -> usize {
    let result = solve_from_zero(device, Method::Cg, a, Some(amg), b);
    assert_solves(a, b, &result, &format!("{amg:?}"));
    result.1.iterations
}

fn check_diffusion<T: Scalar>(device: &impl VectorSpace) {
    for name in ["poisson2d:40", "poisson3d:12", "mesh:30", "poisson2d:3"] {
        let a = gallery::by_name::<T>(name).unwrap();
        let amg = Amg::new(device, &a).unwrap();
        assert!(count_iterations(device, &amg, &a, &generate_values(a.rows(), 1)) <= 13, "{name}");
    }
}

#[test]
fn diffusion_converges_in_few_iterations_on_every_device() {
    on_each_backend!(f32, |device| check_diffusion::<f32>(device));
    on_each_backend!(Complex64, |device| check_diffusion::<Complex64>(device));
}

#[test]
fn iteration_count_is_bounded_for_any_size_scale_and_contrast() {
    let cpu = Cpu::new();
    let poisson = gallery::poisson2d::<f64>(60).unwrap();
    let large = ["poisson2d:400", "poisson3d:40", "checkerboard:30"]
        .map(|name| gallery::by_name(name).unwrap());
    for a in large
        .into_iter()
        .chain([-1.0, 1e-100, 1e100].map(|scale| &poisson * scale))
        .chain([build_hermitian(6.0), Csr::identity(500).unwrap()])
    {
        let amg = Amg::new(&cpu, &a).unwrap();
        assert!(count_iterations(&cpu, &amg, &a, &generate_values(a.rows(), 1)) <= 25, "{amg:?}");
        assert!(
            amg.level_sizes().iter().map(|size| size.1).sum::<usize>() <= 2 * a.nnz(),
            "{amg:?}"
        );
    }
}

fn check_elasticity(device: &impl VectorSpace) {
    let a = gallery::elasticity::<f64>(9).unwrap();
    let b = generate_values(3 * 729, 1);
    let positions: Vec<_> =
        (0..729).map(|node| [node % 9, node / 9 % 9, node / 81].map(f64::from)).collect();
    let blocks = AmgOptions::new().block_size(3);
    let [translations, rigid] =
        [blocks.clone(), blocks.near_null_space(rigid_body_modes(&positions))].map(|options| {
            count_iterations(device, &Amg::with_options(device, &a, &options).unwrap(), &a, &b)
        });
    assert!(rigid <= 16 && rigid < translations, "{rigid} and {translations}");
}

#[test]
fn rigid_body_modes_reduce_elasticity_iterations() {
    on_each_backend!(f64, |device| check_elasticity(device));
}

fn check_neumann<T: Scalar>(device: &impl VectorSpace) {
    let path = build_path_laplacian::<T>(3);
    count_iterations(
        device,
        &Amg::new(device, &path).unwrap(),
        &path,
        &[1.0, 0.0, -1.0].map(to_scalar),
    );

    let mut grid = gallery::poisson2d::<T>(30).unwrap();
    let degrees: Vec<_> =
        grid.offsets().windows(2).map(|row| (row[1] - row[0] - 1) as f64).collect();
    grid.update(|row, col, value| if row == col { to_scalar(degrees[row]) } else { value });
    // The second has 200 components, each with its own null vector.
    for a in [grid, Csr::identity(200).unwrap().kron(&path).unwrap()] {
        let b = a.mul_vec(&generate_values(a.rows(), 1)).unwrap();
        assert!(count_iterations(device, &Amg::new(device, &a).unwrap(), &a, &b) <= 15);
    }
}

#[test]
fn singular_neumann_problem_converges() {
    on_each_backend!(f32, |device| check_neumann::<f32>(device));
    on_each_backend!(f64, |device| check_neumann::<f64>(device));
}

fn check_refresh(device: &impl VectorSpace) {
    let first = gallery::poisson2d::<f32>(40).unwrap();
    let b = generate_values(1600, 1);
    let mut amg = Amg::with_options(device, &first, &AmgOptions::new().refreshable(true)).unwrap();
    let mut second = first.clone();
    second
        .update(|row, col, value| 100.0 * value + if row == col { (row % 40) as f32 } else { 0.0 });
    amg.refresh(&second).unwrap();
    assert!(count_iterations(device, &amg, &second, &b) <= 8);
    assert_error(amg.refresh(&gallery::mesh(40, 0).unwrap()), "another pattern");
    assert_error(Amg::new(device, &first).unwrap().refresh(&second), "refreshable");
    assert_error(
        Amg::with_options(device, &first, &AmgOptions::new().block_size(3)),
        "does not divide",
    );
    second.values_mut()[1] = f32::NAN;
    assert_error(Amg::new(device, &second), "NaN");
}

#[test]
fn refresh_updates_all_levels() {
    on_each_backend!(f32, |device| check_refresh(device));
}

/// The Laplacian of a 40 × 40 grid with random weights, without the edges of `isolated_vertices`.
fn build_weighted_grid<T: Scalar>(isolated_vertices: &[usize]) -> Csr<T> {
    let grid = gallery::poisson2d::<f64>(40).unwrap();
    let edges = grid.entries().zip(generate_values::<f64>(grid.nnz(), 1));
    let edges = edges.map(|((row, col, _), random)| (row, col, 2.0 + random));
    let is_connected = |vertex| !isolated_vertices.contains(&vertex);
    build_graph_laplacian(
        1600,
        edges.filter(|&(i, j, _)| i < j && is_connected(i) && is_connected(j)),
    )
}

fn check_isolated_vertices(device: &impl VectorSpace) {
    let count_iterations_on = |a: &Csr<f32>, options: &AmgOptions<f32>| {
        let b = a.mul_vec(&generate_values(a.rows(), 2)).unwrap();
        let mut amg = Amg::with_options(device, a, &options.clone().refreshable(true)).unwrap();
        amg.refresh(a).unwrap();
        count_iterations(device, &amg, a, &b)
    };
    let with_empty_rows = build_weighted_grid::<f32>(&[0, 820, 1599]);
    let with_stored_zeros = &with_empty_rows + &(&Csr::<f32>::identity(1600).unwrap() * 0.0);
    for options in [AmgOptions::new(), AmgOptions::new().block_size(2)] {
        let connected_count = count_iterations_on(&build_weighted_grid(&[]), &options);
        for a in [&with_empty_rows, &with_stored_zeros, &-&with_empty_rows] {
            let count = count_iterations_on(a, &options);
            assert!(count <= connected_count + 2, "{count} against {connected_count} iterations");
        }
    }
    let small = build_graph_laplacian(4, [(1, 2, 1.0), (2, 3, 1.0)]);
    assert_eq!(count_iterations_on(&small, &AmgOptions::new()), 1);
}

#[test]
fn isolated_vertices_do_not_increase_iterations() {
    on_each_backend!(f32, |device| check_isolated_vertices(device));
}

#[test]
fn identity_rows_do_not_increase_iterations() {
    let cpu = Cpu::new();
    let is_boundary = |node: usize| [node % 60, node / 60].iter().any(|&i| i == 0 || i == 59);
    for scale in [1.0, 1e-12, 1e12, 1e-50, -1.0] {
        // The columns of the boundary nodes are zeroed too for CG, and kept for GMRES.
        for method in [Method::Cg, Method::Gmres] {
            let mut a = gallery::poisson2d::<f64>(60).unwrap();
            a.update(|row, col, value| match is_boundary(row) {
                true => f64::from(row == col),
                false if method == Method::Cg && is_boundary(col) => 0.0,
                false => scale * value,
            });
            let mut b = generate_values::<f64>(3600, 1);
            (0..3600).filter(|&node| is_boundary(node)).for_each(|node| b[node] = 0.0);
            let amg = Amg::new(&cpu, &a).unwrap();
            let result = solve_from_zero(&cpu, method, &a, Some(&amg), &b);
            let context = format!("{method} at scale {scale:e} with {amg:?}");
            assert_solves(&a, &b, &result, &context);
            assert!(result.1.iterations <= 15, "{context}: {}", result.1);
        }
    }
}

#[test]
fn coarse_levels_stay_sparse_on_a_random_graph() {
    const ORDER: usize = 40_000;
    let cpu = Cpu::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let edges = (0..5 * ORDER).map(|edge| (edge / 5, rng.usize(..ORDER), 1.0));
    let a = &build_graph_laplacian::<f64>(ORDER, edges)
        + &(&Csr::<f64>::identity(ORDER).unwrap() * 1e-3);
    let amg = Amg::new(&cpu, &a).unwrap();
    assert!(amg.level_sizes().iter().map(|size| size.1).sum::<usize>() <= 3 * a.nnz(), "{amg:?}");
    assert!(count_iterations(&cpu, &amg, &a, &generate_values(ORDER, 1)) <= 15);
}
