//! Construction, assembly and conversion of the matrix types.

use std::collections::BTreeMap;

use proptest::prelude::*;
use segsparse::{Complex64, Coo, Csr, CsrView, Duplicates, MAX_DIMENSION};

use crate::support::inputs::{build_matrix, create_proptest_config};
use crate::support::{assert_error, devices};

#[test]
fn malformed_arrays_are_rejected() {
    let new = |offsets: &[usize], indices: &[u32]| {
        Csr::new(2, 2, offsets.into(), indices.into(), vec![1.0; indices.len()])
    };
    assert_error(new(&[0, 1], &[0]), "row offsets has length 2, but must have length 3");
    assert_error(new(&[1, 1, 1], &[0]), "the first is 1");
    assert_error(new(&[0, 2, 1], &[0]), "offset 2 is 1, below the 2");
    assert_error(new(&[0, 1, 2], &[0]), "the last is 2, but must be 1");
    assert_error(new(&[0, 0, 2], &[1, 0]), "row 1 has column 0 after column 1");
    assert_error(new(&[0, 2, 2], &[1, 1]), "row 0 has column 1 after column 1");
    assert_error(new(&[0, 1, 1], &[5]), "row 0, column 5 lies outside the 2x2 matrix");
    assert_error(CsrView::<f32>::new(1, 1, &[0, 1], &[0], &[]), "values has length 0");
    assert_error(Csr::<f32>::zeros(1, MAX_DIMENSION + 1), "below 2^31");
    assert_error(Coo::from_triplets(2, 2, [(0, 5, 1.0)]), "row 0, column 5");
    assert_error(Coo::from_arrays(2, 2, vec![2], vec![0], vec![1.0]), "row 2, column 0");
    assert_error(Coo::from_arrays(2, 2, vec![0], vec![], vec![1.0]), "column indices has length 0");
}

#[test]
fn duplicates_are_summed_and_empty_rows_kept() {
    assert_eq!(build_matrix::<f64>(1, 1, &[(0, 0, 2.0), (0, 0, 3.0), (0, 0, 4.0)]).values(), [9.0]);
    assert_eq!(build_matrix::<f64>(5, 5, &[(2, 2, 3.0)]).offsets(), [0, 0, 0, 1, 1, 1]);
}

proptest! {
    #![proptest_config(create_proptest_config(24))]

    #[test]
    fn assembly_combines_duplicates_in_input_order(
        rows in prop_oneof![1..9usize, 1..3000usize, Just(200_000)],
        cols in prop_oneof![1..9usize, 1..3000usize, Just(MAX_DIMENSION)],
        len in prop_oneof![0..50usize, 0..150_000usize],
        seed: u64,
    ) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let triplets = (0..len).map(|_| (rng.usize(..rows), rng.usize(..cols), rng.f64()));
        let coo = Coo::from_triplets(rows, cols, triplets).unwrap();
        type Combine = fn(f64, f64) -> f64;
        let rules: [(_, Combine); 5] = [
            (Duplicates::Sum, |old, new| old + new),
            (Duplicates::First, |old, _| old),
            (Duplicates::Last, |_, new| new),
            (Duplicates::Min, f64::min),
            (Duplicates::Max, f64::max),
        ];
        for (rule, combine) in [rules[0], rules[1 + seed as usize % 4]] {
            let mut expected = BTreeMap::new();
            for (row, col, new) in coo.triplets() {
                expected.entry((row, col)).and_modify(|old| *old = combine(*old, new)).or_insert(new);
            }
            for cpu in devices::list_cpus() {
                let expected = expected.iter().map(|(&(row, col), &value)| (row, col, value));
                prop_assert!(cpu.assemble(&coo, rule).unwrap().entries().eq(expected));
            }
        }
    }
}

#[test]
fn cast_rejects_unrepresentable_values() {
    let a = build_matrix::<f64>(2, 3, &[(0, 0, 0.1), (1, 1, f64::INFINITY)]);
    assert_eq!(a.cast::<f32>().unwrap().values(), [0.1, f32::INFINITY]);
    assert_error(
        build_matrix::<f64>(2, 3, &[(1, 2, 1e39)]).cast::<f32>(),
        "1e39 at row 1, column 2 does not fit f32",
    );
    assert_error(
        Csr::new(1, 1, vec![0, 1], vec![0], vec![Complex64::I]).unwrap().cast::<f64>(),
        "does not fit f64",
    );
}

#[test]
fn approximate_equality_needs_equal_patterns() {
    let a = build_matrix::<f64>(1, 2, &[(0, 0, 1.0)]);
    approx::assert_relative_eq!(a, build_matrix(1, 2, &[(0, 0, 1.0 + 1e-12)]), max_relative = 1e-9);
    approx::assert_abs_diff_ne!(a, build_matrix(1, 2, &[(0, 0, 1.1)]));
    approx::assert_abs_diff_ne!(a, build_matrix(1, 2, &[(0, 1, 1.0)]));
}

#[test]
#[should_panic(expected = "a 1x2 matrix by a 1x2 matrix")]
fn product_operator_panics_with_error_message() {
    let a = build_matrix::<f64>(1, 2, &[]);
    _ = &a * &a;
}

#[test]
#[cfg(feature = "sprs")]
fn sprs_matrices_convert_both_ways() {
    let a = segsparse::gallery::uniform::<f64>(30, 20, 4, 0).unwrap();
    let borrowed = sprs::CsMatViewI::from(a.view());
    assert!(std::ptr::eq(borrowed.data(), a.values()));
    assert_eq!(Csr::try_from(borrowed.to_csc().view()).unwrap(), a);
    assert_eq!(
        Csr::try_from(sprs::CsMatI::from(a.clone()).slice_outer(4..)).unwrap().row(0),
        a.row(4)
    );
}
