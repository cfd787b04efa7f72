//! Seeded cases that each sample an operation, a scalar type, a device, options and inputs, and
//! compare with the oracle. `SEGSPARSE_CASES=100000` runs more of them.

use fastrand::Rng;
use rayon::prelude::*;
use segsparse::{
    Complex32, Complex64, Csr, Csr5, Format, Kernels, Runs, Scalar, Scan, SpgemmOptions, Strategy,
    gallery,
};

use crate::support::devices::{SpmvOperands, TestDevice, list_test_devices};
use crate::support::inputs::{
    compute_offsets, generate_pattern, generate_values, randomize_values,
};
use crate::support::oracle::{self, ExpectedMatrix, ReferenceSum, assert_sums, to_complex64};

#[test]
fn random_cases_match_oracle() {
    let case_count = std::env::var("SEGSPARSE_CASES").map_or(400, |text| text.parse().unwrap());
    (0..case_count).into_par_iter().for_each(|seed| {
        [run_case::<f64>, run_case::<f32>, run_case::<Complex64>, run_case::<Complex32>]
            [seed as usize % 4](seed);
    });
}

/// A size up to `max_size`, with a log-uniform distribution.
fn sample_size(rng: &mut Rng, max_size: usize) -> usize {
    ((max_size + 1) as f64).powf(rng.f64()) as usize - usize::from(rng.u8(..8) == 0)
}

/// Scattered, blocked, banded or stencil-like rows, a few of them long.
fn sample_pattern(rng: &mut Rng, rows: usize, cols: usize) -> Csr<f64> {
    if rng.u8(..4) == 0 {
        let side = rows.max(cols).isqrt() + 1;
        return gallery::poisson2d(side).unwrap().submatrix(..rows, ..cols).unwrap();
    }
    let max_short_length = sample_size(rng, 24);
    let long_length = sample_size(rng, 1200);
    let lengths: Vec<_> = (0..rows)
        .map(|_| if rng.u8(..) < 3 { long_length } else { rng.usize(..=max_short_length) })
        .collect();
    generate_pattern(cols, &lengths, rng.u64(..1000))
}

fn run_case<T: Scalar>(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let devices = list_test_devices::<T>();
    let test_device = &devices[rng.usize(..devices.len())];
    let rows = sample_size(rng, 2000);
    let cols = sample_size(rng, 2000);
    let a = randomize_values::<T>(&sample_pattern(rng, rows, cols), seed);
    let context = format!("case {seed}, {}", test_device.name);
    let checks = [check_spmv, check_spgemm, check_spgemm, check_transposition, check_primitives];
    checks[rng.usize(..checks.len())](rng, test_device, &a, &context);
}

fn check_spmv<T: Scalar>(rng: &mut Rng, test_device: &TestDevice, a: &Csr<T>, context: &str) {
    let factors = generate_values::<T>(2, rng.u64(..));
    let (alpha, beta) = if rng.bool() { (T::ONE, T::ZERO) } else { (factors[0], factors[1]) };
    let operands = SpmvOperands {
        alpha,
        x: generate_values(a.cols(), 1),
        beta,
        y: generate_values(a.rows(), 2),
    };
    let device = &test_device.device;
    let x = &operands.x;
    let mut y = operands.y.clone();
    match rng.usize(..7) {
        0 => device.spmv(alpha, a, x, beta, &mut y).unwrap(),
        1 => device.spmv(alpha, &Csr5::from_csr(a).unwrap(), x, beta, &mut y).unwrap(),
        2 => device.spmv(alpha, oracle::compute_transpose(a).t(), x, beta, &mut y).unwrap(),
        3 => device.spmm(alpha, a, x, 1, beta, &mut y).unwrap(),
        variant => {
            y = test_device
                .run_planned_spmv(
                    a,
                    [Format::Auto, Format::Csr, Format::Csr5][variant - 4],
                    &operands,
                    &[],
                )
                .unwrap()
                .remove(0)
        }
    }
    assert_sums(&y, &oracle::compute_spmv(a, &operands), context);
}

fn check_spgemm<T: Scalar>(rng: &mut Rng, test_device: &TestDevice, a: &Csr<T>, context: &str) {
    let cols = sample_size(rng, 50_000);
    let b = randomize_values::<T>(&sample_pattern(rng, a.cols(), cols), 1);
    let options = SpgemmOptions::new().strategy(sample_strategy(rng));
    let expected = ExpectedMatrix::from_product(a, &b);
    expected.assert_matches(&test_device.device.spgemm_with(a, &b, &options).unwrap(), context);
    if rng.bool() {
        let mask = sample_pattern(rng, a.rows(), cols);
        let is_complement = rng.bool();
        let options =
            if is_complement { options.mask_complement(&mask) } else { options.mask(&mask) };
        let masked = test_device.device.spgemm_with(a, &b, &options).unwrap();
        expected
            .filter(|row, col| mask.get(row, col).is_some() != is_complement)
            .assert_matches(&masked, context);
    }
}

fn sample_strategy(rng: &mut Rng) -> Strategy {
    if rng.bool() { Strategy::Auto } else { Strategy::Merge }
}

fn check_transposition<T: Scalar>(
    rng: &mut Rng,
    test_device: &TestDevice,
    a: &Csr<T>,
    context: &str,
) {
    assert!(
        test_device.device.transpose_with(a, sample_strategy(rng)).unwrap()
            == oracle::compute_transpose(a),
        "{context}"
    );
}

/// The rows of `a` are the segments of a sum and of a scan, and the runs of a merge.
fn check_primitives<T: Scalar>(rng: &mut Rng, test_device: &TestDevice, a: &Csr<T>, context: &str) {
    let device = &test_device.device;
    let mut sums = vec![T::ONE; a.rows()];
    let mut scanned = vec![T::ONE; a.nnz()];
    let compute_prefix_sums = |values: &[T]| {
        values.iter().fold(vec![ReferenceSum::default()], |mut sums, &value| {
            sums.push(sums[sums.len() - 1].plus(to_complex64(value)));
            sums
        })
    };
    let row_prefix_sums: Vec<_> = a.iter_rows().map(|row| compute_prefix_sums(row.1)).collect();
    device.segmented_sum(a.offsets(), a.values(), &mut sums).unwrap();
    assert_sums(
        &sums,
        &Vec::from_iter(row_prefix_sums.iter().map(|row| row[row.len() - 1])),
        context,
    );
    device.segmented_scan(Scan::Inclusive, a.offsets(), a.values(), &mut scanned).unwrap();
    assert_sums(
        &scanned,
        &Vec::from_iter(row_prefix_sums.iter().flat_map(|row| row[1..].iter().copied())),
        context,
    );
    device.scan(Scan::Exclusive, a.values(), &mut scanned).unwrap();
    assert_sums(&scanned, &compute_prefix_sums(a.values())[..a.nnz()], context);

    let segments =
        compute_offsets(a.offsets()[1..].chunks(sample_size(rng, 300).max(1)).map(<[_]>::len));
    let mut expected: Vec<_> = a.entries().map(|(_, col, value)| (col as u32, value)).collect();
    segments.windows(2).for_each(|runs| {
        expected[a.offsets()[runs[0]]..a.offsets()[runs[1]]].sort_by_key(|pair| pair.0)
    });
    let mut keys = a.indices().to_vec();
    let mut payloads = a.values().to_vec();
    device
        .segmented_merge_by_key(
            Runs::new(&segments, a.offsets()).unwrap(),
            &mut keys,
            &mut payloads,
        )
        .unwrap();
    assert!(keys.into_iter().zip(payloads).eq(expected), "{context}");
}
