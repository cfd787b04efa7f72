//! Scan, segmented sum and segmented merge on every device.

use fastrand::Rng;
use proptest::prelude::*;
use segsparse::{Element, Kernels, Runs, Scalar, Scan};

use crate::for_each_scalar;
use crate::support::devices::{list_cpus, list_test_devices};
use crate::support::inputs::{
    self, arbitrary_lengths, compute_offsets, create_proptest_config, list_tile_boundary_sizes,
};
use crate::support::oracle::{ReferenceSum, assert_sums, to_complex64};

/// Runs scan, segmented scan and segmented sum, and passes each result to `check` with its expected
/// fold.
fn check_folds<T: Element, A: Copy>(
    offsets: &[usize],
    values: &[T],
    zero: A,
    add: impl Fn(A, T) -> A,
    check: impl Fn(&[T], &[A], &str),
) {
    let fold_prefixes = |offsets: &[usize], kind| {
        let mut sums = Vec::new();
        for segment in offsets.windows(2) {
            values[segment[0]..segment[1]].iter().fold(zero, |prefix, &value| {
                sums.push(if kind == Scan::Inclusive { add(prefix, value) } else { prefix });
                add(prefix, value)
            });
        }
        sums
    };
    let totals: Vec<_> = offsets
        .windows(2)
        .map(|bounds| values[bounds[0]..bounds[1]].iter().fold(zero, |sum, &value| add(sum, value)))
        .collect();
    let make_stale_output =
        |len| vec![bytemuck::pod_read_unaligned(&[0xFF; 16][..size_of::<T>()]); len];
    for test_device in list_test_devices::<T>() {
        let context =
            |operation| format!("{operation} of {} values, {}", values.len(), test_device.name);
        for kind in [Scan::Inclusive, Scan::Exclusive] {
            let mut output = make_stale_output(values.len());
            test_device.device.scan(kind, values, &mut output).unwrap();
            check(&output, &fold_prefixes(&[0, values.len()], kind), &context("scan"));
            test_device.device.segmented_scan(kind, offsets, values, &mut output).unwrap();
            check(&output, &fold_prefixes(offsets, kind), &context("segmented scan"));
        }
        let mut sums = make_stale_output(totals.len());
        test_device.device.segmented_sum(offsets, values, &mut sums).unwrap();
        check(&sums, &totals, &context("segmented sum"));
    }
}

fn check_floats<T: Scalar>(offsets: &[usize]) {
    let values = inputs::generate_values::<T>(offsets[offsets.len() - 1], 1);
    check_folds(
        offsets,
        &values,
        ReferenceSum::default(),
        |sum, value| sum.plus(to_complex64(value)),
        assert_sums,
    );
}

macro_rules! check_integers {
    ($offsets:expr, $($integer:ident),*) => {$({
        let mut rng = Rng::with_seed(2);
        let values: Vec<_> = (0..$offsets[$offsets.len() - 1]).map(|_| rng.$integer(..)).collect();
        check_folds($offsets, &values, 0, $integer::wrapping_add, |actual, expected, context| {
            assert!(actual == expected, "{context}");
        });
    })*};
}

/// Runs of these lengths, in segments of so many runs, with keys below `key_range`.
fn check_merge(runs_per_segment: &[usize], run_lengths: &[usize], key_range: u64) {
    let mut segments = compute_offsets(runs_per_segment.iter().copied());
    segments.retain(|&first| first < run_lengths.len());
    segments.push(run_lengths.len());
    let run_offsets = compute_offsets(run_lengths.iter().copied());
    let mut rng = Rng::with_seed(key_range);
    // The largest keys could be confused with the padding of a sorting network.
    let mut keys: Vec<_> = (0..run_offsets[run_lengths.len()])
        .map(|_| u32::MAX - rng.u64(..key_range) as u32)
        .collect();
    run_offsets.windows(2).for_each(|run| keys[run[0]..run[1]].sort_unstable());
    let values: Vec<_> = (0..keys.len()).map(|index| index as f32 + 0.5).collect();

    let mut pairs: Vec<_> = keys.iter().copied().zip(values.iter().copied()).collect();
    segments.windows(2).for_each(|segment| {
        pairs[run_offsets[segment[0]]..run_offsets[segment[1]]].sort_by_key(|pair| pair.0)
    });
    let expected: (Vec<_>, Vec<_>) = pairs.into_iter().unzip();

    let runs = Runs::new(&segments, &run_offsets).unwrap();
    for test_device in list_test_devices::<f32>() {
        let mut merged_keys = keys.clone();
        let mut merged = (keys.clone(), values.clone());
        test_device.device.segmented_merge(runs, &mut merged_keys).unwrap();
        test_device.device.segmented_merge_by_key(runs, &mut merged.0, &mut merged.1).unwrap();
        assert!(merged_keys == expected.0, "{} keys alone, {}", keys.len(), test_device.name);
        assert!(merged == expected, "{} keys with values, {}", keys.len(), test_device.name);
    }
}

proptest! {
    #![proptest_config(create_proptest_config(12))]

    #[test]
    fn sums_match_folds_on_random_segments(lengths in arbitrary_lengths(0..600, 9000)) {
        let offsets = compute_offsets(lengths);
        for_each_scalar!(check_floats(&offsets));
        check_integers!(&offsets, u32, i32, u64, i64, usize);
    }

    #[test]
    fn merge_matches_stable_sort_on_random_runs(
        segments in arbitrary_lengths(0..40, 600),
        runs in arbitrary_lengths(0..1500, 6000),
        key_range in prop_oneof![Just(3), Just(1000), Just(1 << 32)],
    ) {
        check_merge(&segments, &runs, key_range);
    }
}

#[test]
fn sums_match_folds_at_tile_boundaries() {
    for len in list_tile_boundary_sizes(1 << 16) {
        for offsets in [
            compute_offsets([len]),
            compute_offsets(vec![1; len]),
            compute_offsets([0, len, 0, len, 1, 0]),
        ] {
            check_integers!(&offsets, u32);
            check_floats::<f64>(&offsets);
        }
    }
}

#[test]
fn sums_handle_long_ranges_of_empty_segments() {
    let offsets = compute_offsets(
        [vec![0; 70_000], vec![5], vec![0; 70_000], vec![200_000], vec![0; 9]].concat(),
    );
    check_floats::<f64>(&offsets);
}

#[test]
fn sums_handle_three_levels_of_tiles() {
    check_integers!(&compute_offsets([3, 2048 * 2048, 0, 5]), u32);
}

#[test]
fn scan_is_correct_with_non_temporal_stores() {
    let len = (32 << 20) / size_of::<u64>() + 21;
    let mut rng = Rng::with_seed(3);
    let offsets = compute_offsets([5, 100_001, len - 100_006]);
    let values = Vec::from_iter((0..len).map(|_| rng.u64(..1 << 30)));
    let mut expected = values.clone();
    for segment in offsets.windows(2) {
        (segment[0] + 1..segment[1]).for_each(|index| expected[index] += expected[index - 1]);
    }
    // Only one of the two starts is aligned for vector stores.
    for (cpu, start) in list_cpus().flat_map(|cpu| [(cpu.clone(), 0), (cpu, 1)]) {
        let output = &mut vec![0; len + 1][start..][..len];
        cpu.segmented_scan(Scan::Inclusive, &offsets, &values, output).unwrap();
        assert!(*output == expected, "from {start} on {cpu}");
    }
}

#[test]
fn infinity_stays_in_its_segment() {
    let offsets = compute_offsets((0..3000).map(|segment| 1 + segment % 23));
    let mut values = vec![1.0; offsets[3000]];
    (values[offsets[7]], values[offsets[1500]]) = (f32::INFINITY, f32::NAN);
    for test_device in list_test_devices::<f32>() {
        let mut sums = vec![0.0; 3000];
        let mut prefix_sums = vec![0.0; values.len()];
        test_device.device.segmented_sum(&offsets, &values, &mut sums).unwrap();
        test_device
            .device
            .segmented_scan(Scan::Inclusive, &offsets, &values, &mut prefix_sums)
            .unwrap();
        let non_finite: Vec<_> = (0..3000).filter(|&segment| !sums[segment].is_finite()).collect();
        assert_eq!(non_finite, [7, 1500], "{}", test_device.name);
        assert_eq!(
            prefix_sums.iter().filter(|sum| !sum.is_finite()).count(),
            8 + 6,
            "{}",
            test_device.name
        );
    }
}

#[test]
fn merge_matches_stable_sort_at_tile_boundaries() {
    for len in list_tile_boundary_sizes(1 << 14) {
        check_merge(&[], &[len, len], 1 << 32);
        check_merge(&[0, 2, 0], &[len, 1, 0, len, 3], 5);
        check_merge(&[], &vec![1; len], 1 << 20);
    }
}

#[test]
fn merge_handles_very_uneven_runs() {
    let runs = [vec![1; 500], vec![200_000], vec![0; 9000], vec![7; 3000], vec![90_000, 2, 30_000]]
        .concat();
    check_merge(&[], &runs, 1 << 32);
    check_merge(&[3, 600, 0, 10_000, 1898], &runs, 100);
}

#[test]
fn segmented_sum_rejects_decreasing_offsets_in_any_tile() {
    let values = vec![1u32; 90_000];
    for (index, offset) in [(1, usize::MAX), (15_000, 3), (15_000, 89_999), (29_999, 90_001)] {
        let mut offsets = compute_offsets(vec![3; 30_000]);
        offsets[index] = offset;
        for cpu in list_cpus() {
            let error = cpu.segmented_sum(&offsets, &values, &mut vec![0; 30_000]).unwrap_err();
            assert_eq!(error.kind(), segsparse::ErrorKind::InvalidInput, "{error}");
        }
    }
}
