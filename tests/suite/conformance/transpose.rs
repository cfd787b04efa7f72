//! Transposition on every device, by each strategy.

use proptest::prelude::{Just, prop_oneof, proptest};
use segsparse::{Cpu, Csr, Csr5, Kernels, Scalar, Strategy, gallery};

use crate::for_each_scalar;
use crate::support::devices::list_test_devices;
use crate::support::inputs::{self, arbitrary_lengths, create_proptest_config, randomize_values};
use crate::support::oracle;

fn check_transpose<T: Scalar>(name: &str, pattern: &Csr<f64>) {
    let a = randomize_values::<T>(pattern, 1);
    let expected = oracle::compute_transpose(&a);
    let csr5 = Csr5::from_csr(&a).unwrap();
    assert_eq!(csr5.to_csr().unwrap(), a, "{name} through CSR5");
    for test_device in list_test_devices::<T>() {
        assert_eq!(
            test_device.device.transpose(&a).unwrap(),
            expected,
            "{name}, {}",
            test_device.name
        );
        assert_eq!(
            test_device.device.transpose_with(&csr5, Strategy::Merge).unwrap(),
            expected,
            "{name} by merging, {}",
            test_device.name
        );
    }
}

proptest! {
    #![proptest_config(create_proptest_config(16))]

    #[test]
    fn transpose_matches_oracle_on_random_matrices(
        lengths in arbitrary_lengths(0..2000, 4000),
        cols in prop_oneof![1..40usize, 1..5000usize, Just(300_000)],
        seed in 0..1000u64,
    ) {
        for_each_scalar!(check_transpose("random", &inputs::generate_pattern(cols, &lengths, seed)));
    }
}

#[test]
fn transpose_matches_oracle_on_all_structures() {
    for (name, pattern) in inputs::generate_all_structures() {
        for_each_scalar!(check_transpose(name, &pattern));
    }
}

#[test]
fn transpose_matches_oracle_at_tile_boundaries() {
    inputs::generate_tile_boundary_matrices()
        .for_each(|(name, pattern)| check_transpose::<f32>(&name, &pattern));
}

#[test]
fn transpose_handles_matrices_larger_than_cache() {
    for name in ["poisson2d:300", "rmat:15", "uniform:50000", "arrow:150000"] {
        check_transpose::<f64>(name, &gallery::by_name(name).unwrap());
    }
    check_transpose::<f64>("very wide", &gallery::uniform(3000, 3 << 20, 60, 1).unwrap());
}

#[test]
fn transpose_detects_nearly_symmetric_patterns() {
    let mesh = gallery::mesh::<f64>(100, 0).unwrap();
    // The second set keeps each row's and each column's count, and the sum of column minus row.
    for extra_entries in
        [&[(17, 5000)][..], &[(100, 4000), (4000, 9000), (9000, 100)], &[(9999, 9000), (3, 1002)]]
    {
        let triplets =
            mesh.entries().chain(extra_entries.iter().map(|&(row, col)| (row, col, 1.0)));
        check_transpose::<f64>(
            "nearly symmetric",
            &inputs::build_matrix(10_000, 10_000, &triplets.collect::<Vec<_>>()),
        );
    }
}

#[test]
fn transpose_is_independent_of_thread_count() {
    for name in ["poisson2d:300", "mesh:200", "rmat:14", "arrow:50000", "uniform:150000"] {
        let a = gallery::by_name::<f64>(name).unwrap();
        let shifted = Csr::new(
            a.rows(),
            a.cols() + 1,
            a.offsets().into(),
            a.indices().iter().map(|col| col + 1).collect(),
            a.values().into(),
        );
        for a in [randomize_values::<f64>(&a, 1), randomize_values(&shifted.unwrap(), 2)] {
            let expected = oracle::compute_transpose(&a);
            for thread_count in [1, 3, 16] {
                assert_eq!(
                    Cpu::new().with_threads(thread_count).unwrap().transpose(&a).unwrap(),
                    expected,
                    "{name} on {thread_count} threads"
                );
            }
        }
    }
}

#[test]
fn transpose_handles_few_and_empty_columns() {
    let rows =
        (0..40_000).map(|row| (1..60).filter(|col| col % 7 != 0 && (row * col) % 11 < 2).collect());
    check_transpose::<f64>("few columns", &inputs::build_from_rows(64, rows));
}

#[test]
fn transpose_of_symmetric_pattern_shares_it() {
    let a = randomize_values::<f64>(&gallery::mesh(100, 0).unwrap(), 1);
    let transpose = Cpu::new().with_threads(2).unwrap().transpose(&a).unwrap();
    assert!(transpose.pattern().is_shared_with(a.pattern()));
    assert_eq!(transpose, oracle::compute_transpose(&a));
}
