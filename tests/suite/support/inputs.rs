//! Seeded inputs, with the structures that are edge cases for sparse kernels.

use std::collections::BTreeSet;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use segsparse::{Coo, Csr, Scalar, gallery};

/// Property tests see the same cases on every run. `PROPTEST_CASES` overrides `case_count`.
pub fn create_proptest_config(case_count: u32) -> Config {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() {
        Config::default().cases
    } else {
        case_count
    };
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0x5E65),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::default()
    }
}

pub fn to_scalar<T: Scalar>(value: f64) -> T {
    T::from_parts(value, 0.0).unwrap()
}

pub fn generate_values<T: Scalar>(len: usize, seed: u64) -> Vec<T> {
    let mut rng = Rng::with_seed(seed);
    let mut sample_part = || 2.0 * rng.f64() - 1.0;
    (0..len)
        .map(|_| {
            T::from_parts(sample_part(), if T::TYPE.is_complex() { sample_part() } else { 0.0 })
                .unwrap()
        })
        .collect()
}

pub fn build_matrix<T: Scalar>(
    rows: usize,
    cols: usize,
    triplets: &[(usize, usize, f64)],
) -> Csr<T> {
    let triplets = triplets.iter().map(|&(row, col, value)| (row, col, to_scalar(value)));
    Coo::from_triplets(rows, cols, triplets).unwrap().to_csr().unwrap()
}

pub fn compute_offsets(lengths: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut offsets = vec![0];
    lengths.into_iter().for_each(|len| offsets.push(offsets[offsets.len() - 1] + len));
    offsets
}

/// The pattern of `a`, with random values.
pub fn randomize_values<T: Scalar>(a: &Csr<f64>, seed: u64) -> Csr<T> {
    Csr::new(
        a.rows(),
        a.cols(),
        a.offsets().to_vec(),
        a.indices().to_vec(),
        generate_values(a.nnz(), seed),
    )
    .unwrap()
}

pub fn build_from_rows(cols: usize, rows: impl IntoIterator<Item = Vec<u32>>) -> Csr<f64> {
    let rows: Vec<_> = rows.into_iter().collect();
    let indices = rows.concat();
    Csr::new(
        rows.len(),
        cols,
        compute_offsets(rows.iter().map(Vec::len)),
        indices.clone(),
        vec![1.0; indices.len()],
    )
    .unwrap()
}

/// Rows of about these lengths, whose columns are scattered, in blocks, or near the diagonal.
pub fn generate_pattern(cols: usize, lengths: &[usize], seed: u64) -> Csr<f64> {
    let mut rng = Rng::with_seed(seed);
    let block_width = 1 + 5 * (seed % 2) as usize;
    let is_banded = seed % 3 == 1;
    let generate_row = |(row, &len): (usize, &usize)| {
        let len = len.min(cols);
        let mut columns = BTreeSet::new();
        let column_span = if is_banded { len + 2 } else { cols };
        if 2 * len > cols {
            return (0..len as u32).collect();
        }
        while columns.len() < len {
            let start = if is_banded { row } else { 0 } + rng.usize(..column_span);
            columns.extend(
                (start..start + block_width.min(len - columns.len()))
                    .map(|col| (col % cols) as u32),
            );
        }
        columns.into_iter().collect()
    };
    build_from_rows(cols, lengths.iter().enumerate().map(generate_row))
}

/// Lengths that are mostly short, often zero, and rarely up to `max_length`.
pub fn arbitrary_lengths(
    count: impl Into<prop::collection::SizeRange>,
    max_length: usize,
) -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(
        prop_oneof![6 => Just(0), 20 => 0..10usize, 5 => 0..40usize, 1 => 0..max_length],
        count,
    )
}

/// Sizes just below, at and above each power of two from 8 to `max_size`: every tile boundary.
pub fn list_tile_boundary_sizes(max_size: usize) -> impl Iterator<Item = usize> {
    [0, 1, 2].into_iter().chain(
        (3..=max_size.ilog2())
            .flat_map(|exponent| [(1 << exponent) - 1, 1 << exponent, (1 << exponent) + 1]),
    )
}

pub fn build_identity(order: usize) -> Csr<f64> {
    build_from_rows(order, (0..order as u32).map(|row| vec![row]))
}

/// One matrix of each gallery family, large enough for several tiles and threads.
pub fn generate_gallery_matrices() -> Vec<(&'static str, Csr<f64>)> {
    let names = [
        "poisson2d:70",
        "poisson3d:14",
        "stencil27:8",
        "elasticity:4",
        "mesh:60",
        "rmat:10",
        "uniform:3000",
        "arrow:300",
    ];
    names.into_iter().map(|name| (name, gallery::by_name(name).unwrap())).collect()
}

/// Shapes whose rows or columns are maximally uneven.
pub fn generate_extreme_matrices() -> Vec<(&'static str, Csr<f64>)> {
    let gapped_lengths =
        [vec![0; 700], vec![3; 400], vec![0; 5000], vec![600, 0, 0, 1], vec![0; 40_000]].concat();
    vec![
        ("no rows", Csr::zeros(0, 3).unwrap()),
        ("no columns", Csr::zeros(3, 0).unwrap()),
        ("no rows or columns", Csr::zeros(0, 0).unwrap()),
        ("no entries", Csr::zeros(20_000, 7).unwrap()),
        ("runs of empty rows", generate_pattern(900, &gapped_lengths, 2)),
        ("very long rows", generate_pattern(150_000, &[2, 0, 140_000, 0, 1, 70_001, 9], 0)),
        ("one column", build_from_rows(1, vec![vec![0]; 70_000])),
        ("scattered columns", generate_pattern(400_000, &[11; 3000], 6)),
        ("dense", generate_pattern(130, &[130; 300], 0)),
    ]
}

/// The gallery matrices and the extreme shapes.
pub fn generate_all_structures() -> impl Iterator<Item = (&'static str, Csr<f64>)> {
    generate_gallery_matrices().into_iter().chain(generate_extreme_matrices())
}

/// Many short rows and a few long ones, that end around every tile boundary.
pub fn generate_tile_boundary_matrices() -> impl Iterator<Item = (String, Csr<f64>)> {
    list_tile_boundary_sizes(1 << 15).flat_map(|len| {
        let long_rows = generate_pattern(len, &[len, 0, len, 1], 0);
        [(format!("identity {len}"), build_identity(len)), (format!("rows of {len}"), long_rows)]
    })
}
