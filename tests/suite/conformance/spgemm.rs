//! SpGEMM on every device and strategy, against the oracle.

mod callbacks;
mod methods;

use proptest::prelude::{Just, prop_oneof, proptest};
use segsparse::{Cpu, Csr, Csr5, Kernels, Scalar, SpgemmOptions, Strategy, gallery};

use crate::for_each_scalar;
use crate::support::devices::list_test_devices;
use crate::support::inputs::{
    self, arbitrary_lengths, build_from_rows, build_matrix, create_proptest_config,
    generate_pattern, list_tile_boundary_sizes, randomize_values,
};
use crate::support::oracle::{self, ExpectedMatrix};

/// Passes the result of every device and strategy to `check`.
fn for_each_result<T: Scalar>(
    a: &Csr<T>,
    b: &Csr<T>,
    options: &SpgemmOptions,
    check: impl Fn(&Csr<T>, &str),
) {
    for test_device in list_test_devices::<T>() {
        for strategy in [Strategy::Auto, Strategy::Merge] {
            let product = test_device.device.spgemm_with(a, b, &options.clone().strategy(strategy));
            check(&product.unwrap(), &format!("{strategy:?}, {}", test_device.name));
        }
    }
}

fn check_product<T: Scalar>(name: &str, a: &Csr<f64>, b: &Csr<f64>) {
    let a = randomize_values::<T>(a, 1);
    let b = randomize_values::<T>(b, 2);
    let expected = ExpectedMatrix::from_product(&a, &b);
    for_each_result(&a, &b, &SpgemmOptions::new(), |product, context| {
        expected.assert_matches(product, &format!("{name}, {context}"))
    });
}

proptest! {
    #![proptest_config(create_proptest_config(12))]

    #[test]
    fn random_factors_match_oracle(
        a_lengths in arbitrary_lengths(0..200, 300),
        b_lengths in arbitrary_lengths(1..300, 900),
        cols in prop_oneof![1..40usize, 1..3000usize, Just(1 << 23), Just(segsparse::MAX_DIMENSION)],
        seed in 0..1000u64,
    ) {
        let a = generate_pattern(b_lengths.len(), &a_lengths, seed);
        let b = generate_pattern(cols, &b_lengths, seed / 6);
        for_each_scalar!(check_product("random", &a, &b));
    }
}

#[test]
fn families_match_oracle() {
    for (name, a) in inputs::generate_gallery_matrices() {
        for_each_scalar!(check_product(name, &a, &a));
    }
}

#[test]
fn extreme_shapes_match_oracle() {
    for (name, a) in inputs::generate_extreme_matrices() {
        check_product::<f64>(name, &a, &gallery::uniform(a.cols(), 500, 2, 1).unwrap());
        check_product::<f32>(name, &gallery::uniform(9, a.rows(), 4, 2).unwrap(), &a);
    }
}

#[test]
fn sizes_around_tile_boundaries_match_oracle() {
    for len in list_tile_boundary_sizes(1 << 14) {
        let row = generate_pattern(len, &[len, 1, len], 0);
        check_product::<f64>(
            &format!("{len} runs"),
            &row,
            &gallery::uniform(len, 2 * len, 1, 1).unwrap(),
        );
        check_product::<f32>(
            &format!("runs of {len}"),
            &build_from_rows(3, [vec![0], vec![0, 1], vec![0, 1, 2]]),
            &row,
        );
    }
}

#[test]
fn csr5_and_transposed_factors_match_sprs() {
    let a = gallery::uniform::<f64>(300, 500, 9, 1).unwrap();
    let b = gallery::uniform(400, 500, 7, 2).unwrap();
    let transposes = [&a, &b].map(oracle::compute_transpose);
    let expected = ExpectedMatrix::from_sprs_product(&a, &transposes[1]);
    let tiled = [&a, &transposes[1]].map(|a| Csr5::from_csr(a).unwrap());
    for test_device in list_test_devices::<f64>() {
        expected.assert_matches(
            &test_device.device.spgemm(&tiled[0], &tiled[1]).unwrap(),
            &test_device.name,
        );
        expected.assert_matches(
            &test_device.device.spgemm(transposes[0].t(), b.h()).unwrap(),
            &test_device.name,
        );
    }
}

#[test]
fn nearly_shifted_rows_match_oracle() {
    // Each irregular row keeps what the heuristic compares: its length and its first column.
    let banded = |period: u32, empty: std::ops::Range<u32>| {
        let row = |row: u32| match () {
            () if empty.contains(&row) => vec![],
            () if row.is_multiple_of(period) => vec![row, row + 2, row + 9, row + 40],
            () => vec![row, row + 1, row + 9, row + 40],
        };
        build_from_rows(
            1040,
            (0..1040).map(|index| if index < 1000 { row(index) } else { vec![index] }),
        )
    };
    for (a_period, b_period) in [(1000, 1000), (97, 1000), (1000, 131), (13, 14), (5, 1000)] {
        for_each_scalar!(check_product(
            "banded",
            &banded(a_period, 0..0),
            &banded(b_period, 500..600)
        ));
    }
    let stencil = gallery::stencil27(20).unwrap();
    check_product::<f64>("long shifted rows", &stencil, &stencil);
}

#[test]
fn heavy_row_matches_oracle() {
    let a = generate_pattern(60_000, &[3, 50_000, 0, 2], 0);
    for cols in [700, 200_000, 1 << 30] {
        check_product::<f64>("a heavy row", &a, &gallery::uniform(60_000, cols, 8, 1).unwrap());
    }
}

#[test]
fn result_above_size_estimate_is_complete() {
    // All rows have equal products. Three in eight, which no sample includes, have more entries.
    let width = 4000;
    let run_count = 4;
    let b = build_from_rows(
        run_count * width,
        (0..2 * run_count).map(|row| {
            (0..width).map(|index| (index + width * row.saturating_sub(run_count)) as u32).collect()
        }),
    );
    let first_run = |row: usize| if row % 8 < 3 { run_count as u32 } else { 0 };
    check_product::<f32>(
        "uneven tiles",
        &build_from_rows(
            2 * run_count,
            (0..64).map(|row| (first_run(row)..).take(run_count).collect()),
        ),
        &b,
    );
}

#[test]
fn small_budget_gives_same_product() {
    let a = randomize_values::<f64>(&gallery::rmat(9, 8, 3).unwrap(), 1);
    let expected = ExpectedMatrix::from_product(&a, &a);
    for_each_result(&a, &a, &SpgemmOptions::new().memory_budget(1 << 19), |product, context| {
        expected.assert_matches(product, context)
    });
}

#[test]
fn near_dense_factors_match_oracle() {
    let a = gallery::uniform(150, 70, 30, 1).unwrap();
    let b = build_from_rows(131, (0..70).map(|row| (row % 3..130).step_by(3).collect()));
    for_each_scalar!(check_product("near dense", &a, &b));
}

#[test]
fn dense_square_is_exact() {
    let ones = build_from_rows(1024, vec![(0..1024).collect(); 1024]);
    assert!(Cpu::new().spgemm(&ones, &ones).unwrap().values() == vec![1024.0; 1 << 20]);
}

#[test]
fn infinity_affects_only_dependent_entries() {
    for (name, pattern) in inputs::generate_gallery_matrices()
        .into_iter()
        .chain([("near dense", gallery::uniform(90, 90, 60, 1).unwrap())])
    {
        let mut a = pattern.cast::<f32>().unwrap();
        a.values_mut().fill(1.0);
        [0, pattern.nnz() / 3, pattern.nnz() - 1]
            .into_iter()
            .for_each(|index| a.values_mut()[index] = f32::INFINITY);
        let sparse = oracle::to_sprs(&a, |value| value);
        let expected = &sparse * &sparse;
        for_each_result(&a, &a, &SpgemmOptions::new(), |product, context| {
            assert!(product.values() == expected.data(), "{name}, {context}")
        });
    }
}

#[test]
fn spgemm_matches_hand_computed_results() {
    let identity = build_matrix::<f32>(2, 2, &[(0, 0, 1.0), (1, 1, 1.0)]);
    let stored_zero = build_matrix(1, 2, &[(0, 0, 1.0), (0, 1, 0.0)]);
    let ones = build_matrix(1, 2, &[(0, 0, 1.0), (0, 1, 1.0)]);
    let single_entry = build_matrix(5, 5, &[(2, 2, 3.0)]);
    let tall = build_matrix(70_000, 2, &[(69_999, 1, 3.0)]);
    let cases = [
        ("a stored zero stays", stored_zero.clone(), identity, stored_zero),
        (
            "a cancelled sum stays",
            ones.clone(),
            build_matrix(2, 1, &[(0, 0, 4.0), (1, 0, -4.0)]),
            build_matrix(1, 1, &[(0, 0, 0.0)]),
        ),
        (
            "columns are sorted",
            ones,
            build_matrix(2, 2, &[(0, 1, 2.0), (1, 0, 3.0)]),
            build_matrix(1, 2, &[(0, 0, 3.0), (0, 1, 2.0)]),
        ),
        (
            "empty rows on both sides",
            single_entry.clone(),
            single_entry,
            build_matrix(5, 5, &[(2, 2, 9.0)]),
        ),
        (
            "an index above 16 bits",
            tall.transpose().unwrap(),
            tall,
            build_matrix(2, 2, &[(1, 1, 9.0)]),
        ),
        (
            "no rows",
            build_matrix(0, 3, &[]),
            build_matrix(3, 3, &[(1, 1, 1.0)]),
            build_matrix(0, 3, &[]),
        ),
        (
            "no inner dimension",
            build_matrix(3, 0, &[]),
            build_matrix(0, 3, &[]),
            build_matrix(3, 3, &[]),
        ),
    ];
    for (name, a, b, expected) in cases {
        for_each_result(&a, &b, &SpgemmOptions::new(), |product, context| {
            assert_eq!(*product, expected, "{name}, {context}")
        });
    }
}
