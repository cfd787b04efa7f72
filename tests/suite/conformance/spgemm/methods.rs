//! Each method of CPU SpGEMM runs on the structure that it serves, as the statistics show.

use segsparse::{Csr, SpgemmOptions, SpgemmStats, Strategy, gallery};

use crate::support::devices::list_cpus;
use crate::support::inputs::{build_from_rows, generate_pattern, randomize_values};
use crate::support::oracle::ExpectedMatrix;

/// The statistics of A·B, after checking its entries at each SIMD level.
fn compute_stats(
    a: &Csr<f64>,
    b: &Csr<f64>,
    mask: Option<&Csr<f64>>,
    strategy: Strategy,
) -> SpgemmStats {
    let a = randomize_values::<f64>(a, 1);
    let b = randomize_values::<f64>(b, 2);
    let mut expected = ExpectedMatrix::from_product(&a, &b);
    let mut options = SpgemmOptions::new().strategy(strategy);
    if let Some(mask) = mask {
        expected = expected.filter(|row, col| mask.get(row, col).is_some());
        options = options.mask(mask);
    }
    let all_stats = Vec::from_iter(list_cpus().map(|cpu| {
        let (product, stats) = cpu.spgemm_with_stats(&a, &b, &options).unwrap();
        expected.assert_matches(&product, &format!("{cpu}: {stats:?}"));
        stats
    }));
    assert!(all_stats.iter().all(|&stats| stats == all_stats[0]), "{all_stats:?}");
    all_stats[0]
}

fn compute_auto_stats(a: &Csr<f64>, b: &Csr<f64>) -> SpgemmStats {
    compute_stats(a, b, None, Strategy::Auto)
}

fn build_uniform(rows: usize, cols: usize, row_len: usize) -> Csr<f64> {
    gallery::uniform(rows, cols, row_len, 0).unwrap()
}

#[test]
fn short_rows_and_very_wide_rows_are_merged() {
    let scattered = build_uniform(20_000, 20_000, 6);
    assert_eq!(compute_auto_stats(&scattered, &scattered).merged_rows, 20_000);
    let stats = compute_auto_stats(&build_uniform(50, 400, 200), &build_uniform(400, 1 << 30, 40));
    assert_eq!(stats.merged_rows, 50);
}

#[test]
fn long_rows_use_dense_accumulator() {
    let stats = compute_auto_stats(&build_uniform(300, 2000, 30), &build_uniform(2000, 50_000, 30));
    assert_eq!((stats.dense_rows, stats.merged_rows), (300, 0));
}

#[test]
fn clustered_columns_use_blocked_accumulator() {
    let b = build_from_rows(9000, (0..900).map(|row| (row * 9..row * 9 + 30).collect()));
    assert_eq!(compute_auto_stats(&build_uniform(500, 900, 20), &b).blocked_rows, 500);
}

#[test]
fn stencil_rows_are_shifted() {
    let a = gallery::poisson2d(100).unwrap();
    let stats = compute_auto_stats(&a, &a);
    assert!(stats.shifted_rows > a.rows() * 3 / 4, "{stats:?}");
    assert_eq!(stats.shifted_rows + stats.merged_rows, a.rows());
}

#[test]
fn near_dense_factors_use_dense_multiplication() {
    let a = build_uniform(130, 130, 60);
    assert_eq!(compute_auto_stats(&a, &a).gemm_rows, 130);
}

#[test]
fn heavy_row_is_split() {
    let a = generate_pattern(60_000, &[3, 50_000, 0, 2], 0);
    for strategy in [Strategy::Auto, Strategy::Merge] {
        let stats = compute_stats(&a, &build_uniform(60_000, 200_000, 8), None, strategy);
        assert_eq!((stats.split_rows, stats.merged_rows), (1, 3));
    }
}

#[test]
fn copied_rows_are_not_counted_as_merged() {
    let a = build_from_rows(2, [vec![0], vec![0, 1], vec![1]]);
    let stats = compute_stats(&a, &build_uniform(2, 9000, 3000), None, Strategy::Merge);
    assert_eq!((stats.copied_rows, stats.merged_rows), (2, 1));
}

#[test]
fn merge_strategy_merges_every_row() {
    for name in ["rmat:10", "poisson2d:60", "elasticity:4", "uniform:100:60"] {
        let a = gallery::by_name(name).unwrap();
        assert_eq!(compute_stats(&a, &a, None, Strategy::Merge).merged_rows, a.rows(), "{name}");
        assert!(compute_auto_stats(&a, &a).merged_rows < a.rows(), "{name}");
    }
}

#[test]
fn merge_strategy_applies_under_mask() {
    let a = gallery::rmat(10, 8, 0).unwrap();
    assert_eq!(compute_stats(&a, &a, Some(&a), Strategy::Merge).merged_rows, a.rows());
    assert_eq!(compute_stats(&a, &a, Some(&a), Strategy::Auto).merged_rows, 0);
}

#[test]
fn mask_selects_accumulator_by_length_and_column_range() {
    let compute_masked_stats = |row_len, cols| {
        let b = build_uniform(200, cols, row_len);
        compute_stats(&build_uniform(200, 200, row_len), &b, Some(&b), Strategy::Auto)
    };
    assert_eq!(compute_masked_stats(5, 1 << 20).masked_vector_rows, 200);
    assert_eq!(compute_masked_stats(30, 5000).masked_dense_rows, 200);
    assert_eq!(compute_masked_stats(30, 1 << 20).masked_hash_rows, 200);
}

#[test]
fn columns_with_power_of_two_stride_stay_distinct() {
    for stride in [64, 512, 4096] {
        let b = build_from_rows(
            256 * stride as usize,
            vec![(0..256).map(|index| index * stride).collect(); 40],
        );
        let a = build_uniform(40, 40, 20);
        assert_eq!(compute_auto_stats(&a, &b).dense_rows, 40);
        let stats = compute_stats(&a, &b, Some(&b), Strategy::Auto);
        assert_eq!(if stride == 64 { stats.masked_dense_rows } else { stats.masked_hash_rows }, 40);
    }
}
