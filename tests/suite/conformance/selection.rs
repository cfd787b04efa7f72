//! Masks, thresholds and top-k, against the full product with entries removed afterwards.

use proptest::prelude::*;
use segsparse::{
    Complex32, Coo, Cpu, Csr, Device, Kernels, Scalar, SpgemmOptions, Strategy, gallery,
};

use crate::support::assert_error;
use crate::support::devices::{list_cpus, list_test_devices};
use crate::support::inputs::{
    arbitrary_lengths, build_from_rows, build_matrix, create_proptest_config, generate_pattern,
    randomize_values,
};
use crate::support::oracle::ExpectedMatrix;

fn check_masked<T: Scalar>(a: &Csr<f64>, b: &Csr<f64>, mask: &Csr<f64>) {
    let a = randomize_values::<T>(a, 1);
    let b = randomize_values::<T>(b, 2);
    for (options, is_kept) in [
        (SpgemmOptions::new().mask(mask), true),
        (SpgemmOptions::new().mask(mask).strategy(Strategy::Merge), true),
        (SpgemmOptions::new().mask_complement(mask), false),
    ] {
        let expected = ExpectedMatrix::from_product(&a, &b)
            .filter(|row, col| mask.get(row, col).is_some() == is_kept);
        let counts =
            Vec::from_iter(list_cpus().map(|cpu| cpu.spgemm_nnz(&a, &b, &options).unwrap()));
        for test_device in list_test_devices::<T>() {
            let product = test_device.device.spgemm_with(&a, &b, &options).unwrap();
            expected.assert_matches(&product, &format!("{is_kept} in {}", test_device.name));
            assert!(counts.iter().all(|&count| count == product.nnz() as u64));
        }
    }
}

/// The entries that sorting each row would keep.
fn prune_by_sorting(
    product: &Csr<f64>,
    k: usize,
    threshold: f64,
    rank: fn(f64) -> f64,
) -> Csr<f64> {
    let kept = product.iter_rows().enumerate().flat_map(|(row, (columns, values))| {
        let mut entries: Vec<_> =
            columns.iter().zip(values).map(|(&col, &value)| (row, col as usize, value)).collect();
        entries.sort_by(|left, right| rank(right.2).partial_cmp(&rank(left.2)).unwrap());
        entries.into_iter().filter(move |entry| rank(entry.2) >= threshold).take(k)
    });
    Coo::from_triplets(product.rows(), product.cols(), kept).unwrap().to_csr().unwrap()
}

/// The values must be small integers, so that every type and method gives the same sums.
fn check_pruned<T: Scalar>(a: &Csr<f64>, b: &Csr<f64>, k: usize, threshold: f64) {
    let product = a * b;
    let options = SpgemmOptions::new();
    let mask = product.filter(|_, col, _| col % 5 > 0).unwrap();
    let excluded = product.filter(|row, col, _| (row + col) % 3 == 0).unwrap();
    let masked = mask.filter(|row, col, _| (row + col) % 3 > 0).unwrap();
    let cases = [
        (options.clone().top_k(k), prune_by_sorting(&product, k, 0.0, f64::abs)),
        (
            options.clone().threshold(threshold),
            prune_by_sorting(&product, usize::MAX, threshold, f64::abs),
        ),
        (
            options.clone().top_k(k).threshold(threshold).signed(true),
            prune_by_sorting(&product, k, threshold, |value| value),
        ),
        (
            options
                .clone()
                .mask(&mask)
                .mask_complement(&excluded)
                .top_k(k)
                .strategy(Strategy::Merge),
            prune_by_sorting(&masked, k, 0.0, f64::abs),
        ),
        (
            options.mask(&mask).mask_complement(&excluded).top_k(k),
            prune_by_sorting(&masked, k, 0.0, f64::abs),
        ),
    ];
    let [a, b] = [a, b].map(|factor| factor.cast::<T>().unwrap());
    for test_device in list_test_devices::<T>() {
        for (index, (options, expected)) in cases.iter().enumerate() {
            let actual = test_device.device.spgemm_with(&a, &b, options).unwrap();
            assert!(actual == expected.cast().unwrap(), "case {index} in {}", test_device.name);
        }
    }
}

proptest! {
    #![proptest_config(create_proptest_config(16))]

    #[test]
    fn random_masks_match_oracle(
        a_lengths in arbitrary_lengths(0..200, 300),
        b_lengths in arbitrary_lengths(1..300, 900),
        cols in prop_oneof![1..40usize, 1..9000usize, 65_000..300_000usize],
        seed in 0..1000u64,
    ) {
        let a = generate_pattern(b_lengths.len(), &a_lengths, seed);
        let b = generate_pattern(cols, &b_lengths, seed / 6);
        let mask_lengths = Vec::from_iter(a_lengths.iter().rev().copied());
        let mask = generate_pattern(cols, &mask_lengths, seed + 1);
        check_masked::<f64>(&a, &b, &mask);
        check_masked::<Complex32>(&a, &b, &mask);
    }

    #[test]
    fn top_k_and_threshold_match_sorting(
        k in prop_oneof![0..4usize, 0..90usize],
        threshold in -3..6,
        row_len in 1..40usize,
        seed: u64,
    ) {
        // Small integers make many ties, and the same sums by any method.
        let [a, b] = [(150, 900, seed), (900, 700, 1)].map(|(rows, cols, seed)| {
            let factor = gallery::uniform::<f64>(rows, cols, row_len, seed).unwrap();
            factor.map(|value| (3.0 * value).round()).unwrap()
        });
        let threshold = f64::from(threshold);
        check_pruned::<f64>(&a, &b, k, threshold);
        check_pruned::<f32>(&a, &b, k, threshold);
        check_pruned::<Complex32>(&a, &b, k, threshold);
    }
}

#[test]
fn hashed_columns_stay_distinct() {
    let spaced =
        |step: u32| build_from_rows(1 << 30, vec![(0..40).map(|index| index * step).collect(); 20]);
    check_masked::<f64>(
        &gallery::uniform(20, 20, 5, 0).unwrap(),
        &spaced(1 << 20),
        &spaced(3 << 19),
    );
}

#[test]
fn columns_at_dense_width_limit_stay_distinct() {
    for last in (1 << 16) - 2..(1 << 16) + 2 {
        let row = |ends: &[u32]| Vec::from_iter((7..30).chain(ends.iter().map(|end| 7 + end)));
        let rows = |ends| build_from_rows(1 << 17, vec![row(ends); 20]);
        let a = gallery::uniform(20, 20, 5, 0).unwrap();
        let far = [last];
        for (b, mask) in [(&far[..], &[][..]), (&[], &far), (&far, &far)] {
            check_masked::<f64>(&a, &rows(b), &rows(mask));
        }
    }
}

#[test]
fn masked_square_of_star_skips_unmasked_products() {
    let star = gallery::arrow::<f32>(1_000_001).unwrap().filter(|row, col, _| row != col).unwrap();
    assert!(Cpu::new().spgemm_products(&star, &star).unwrap() > 1_000_000_000_000);
    for device in list_test_devices::<f32>()
        .into_iter()
        .map(|test_device| test_device.device)
        .chain([Device::auto()])
    {
        assert_eq!(
            device.spgemm_with(&star, &star, &SpgemmOptions::new().mask(&star)).unwrap().nnz(),
            0
        );
    }
    let options = SpgemmOptions::new().mask(&star).strategy(Strategy::Merge);
    assert_eq!(Cpu::new().spgemm_with(&star, &star, &options).unwrap().nnz(), 0);
}

#[test]
fn sparse_mask_over_long_runs_matches_oracle() {
    let b = gallery::uniform(30, 40_000, 9000, 0).unwrap();
    let mask = generate_pattern(40_000, &[0, 1, 2, 50, 300, 1500, 5000], 1);
    check_masked::<f32>(&gallery::uniform(7, 30, 12, 0).unwrap(), &b, &mask);
}

#[test]
fn pruning_keeps_nan_and_accepts_large_k() {
    let identity = Csr::<f64>::identity(100_000).unwrap();
    let row = build_matrix::<f64>(1, 3, &[(0, 0, 9.0), (0, 1, f64::NAN), (0, 2, f64::INFINITY)]);
    for device in list_test_devices::<f64>().into_iter().map(|test_device| test_device.device) {
        assert_eq!(
            device.spgemm_with(&identity, &identity, &SpgemmOptions::new().top_k(100_000)).unwrap(),
            identity
        );
        let options = SpgemmOptions::new().top_k(1).threshold(1.0);
        assert_eq!(
            device.spgemm_with(&row, &Csr::identity(3).unwrap(), &options).unwrap().indices(),
            [1]
        );
    }
}

#[test]
fn top_k_of_real_values_matches_sorting_the_same_product() {
    for (order, row_length, k) in [(200, 150, 3), (900, 5, 7), (3000, 40, 500)] {
        let a = gallery::uniform::<f64>(200, order, row_length, 0).unwrap();
        let b = gallery::uniform::<f64>(order, order, row_length, 1).unwrap();
        for test_device in list_test_devices::<f64>() {
            let expected =
                prune_by_sorting(&test_device.device.spgemm(&a, &b).unwrap(), k, 0.0, f64::abs);
            let pruned =
                test_device.device.spgemm_with(&a, &b, &SpgemmOptions::new().top_k(k)).unwrap();
            assert!(pruned == expected, "order {order} in {}", test_device.name);
        }
    }
}

#[test]
fn threshold_is_rounded_to_the_scalar_type() {
    let row = [
        f32::NEG_INFINITY,
        f32::MIN,
        -0.1f32.next_up(),
        -0.1,
        0.0,
        0.7f32.next_down(),
        0.7,
        f32::MAX,
        f32::INFINITY,
    ];
    let b = Csr::new(1, row.len(), vec![0, row.len()], (0..row.len() as u32).collect(), row.into())
        .unwrap();
    for test_device in list_test_devices::<f32>() {
        for (threshold, first_kept_index) in
            [(-1e300, 1), (-0.1, 3), (-0.0, 4), (1e-300, 5), (0.7, 6), (1e300, 8)]
        {
            let options = SpgemmOptions::new().threshold(threshold).signed(true);
            let product =
                test_device.device.spgemm_with(&Csr::identity(1).unwrap(), &b, &options).unwrap();
            assert_eq!(
                product.values(),
                &row[first_kept_index..],
                "{threshold:e} in {}",
                test_device.name
            );
        }
    }
}

#[test]
fn mask_of_another_shape_is_refused() {
    let a = gallery::arrow::<f32>(3).unwrap();
    let mask = gallery::arrow::<f64>(4).unwrap();
    for test_device in list_test_devices::<f32>() {
        assert_error(
            test_device.device.spgemm_with(&a, &a, &SpgemmOptions::new().mask(&mask)),
            "the mask is 4x4, but must be 3x3",
        );
    }
}
