//! The everyday methods, against a map from positions to values.

use std::collections::BTreeMap;

use proptest::prelude::*;
use segsparse::{
    AssemblyPlan, Complex32, Complex64, Coo, Csr, Dirichlet, Norm, Permutation, Scalar, gallery,
};

use crate::support::assert_error;
use crate::support::inputs::{
    arbitrary_lengths, build_matrix, create_proptest_config, generate_pattern, generate_values,
    randomize_values,
};

type Entries<T> = BTreeMap<(usize, usize), T>;

fn collect_entries<T: Scalar>(a: &Csr<T>) -> Entries<T> {
    a.entries().map(|(row, col, value)| ((row, col), value)).collect()
}

/// `actual` must have the entries of `a` to which `map_position` gives a position.
#[track_caller]
fn assert_entries_mapped<T: Scalar>(
    actual: &Csr<T>,
    a: &Csr<T>,
    map_position: impl Fn(usize, usize, T) -> Option<(usize, usize)>,
) {
    assert!(
        collect_entries(actual)
            == a.entries()
                .filter_map(|(row, col, value)| Some((map_position(row, col, value)?, value)))
                .collect()
    );
}

fn check_combinations<T: Scalar>(a: &Csr<f64>, b: &Csr<f64>) {
    let a = randomize_values::<T>(a, 1);
    let b = randomize_values::<T>(b, 2);
    let factors = generate_values::<T>(2, 3);
    let mut sum: Entries<T> =
        a.entries().map(|(row, col, value)| ((row, col), factors[0] * value)).collect();
    b.entries().for_each(|(row, col, value)| {
        *sum.entry((row, col)).or_insert(T::ZERO) += factors[1] * value
    });
    let mut actual = Csr::linear_combination(factors[0], &a, factors[1], &b).unwrap();
    assert!(collect_entries(&actual) == sum);
    actual.add_in_place(factors[0], &a, T::ZERO).unwrap();
    actual.add_in_place(factors[1], &b, T::ONE).unwrap();
    assert!(collect_entries(&actual) == sum);
    let products =
        a.entries().filter_map(|(row, col, value)| Some(((row, col), value * b.get(row, col)?)));
    assert!(collect_entries(&a.mul_elementwise(&b).unwrap()) == products.collect());
}

proptest! {
    #![proptest_config(create_proptest_config(40))]

    #[test]
    fn combinations_match_entry_map(lengths in prop_oneof![arbitrary_lengths(0..12, 9), arbitrary_lengths(0..2000, 600)], cols in prop_oneof![1..40usize, 1..3000usize], seed in 0..1000u64) {
        let reversed: Vec<_> = lengths.iter().rev().copied().collect();
        let a = generate_pattern(cols, &lengths, seed);
let b = generate_pattern(cols, &reversed, seed / 3);
        check_combinations::<f64>(&a, &b);
        check_combinations::<Complex32>(&b, &a);
        check_combinations::<f32>(&a, &a);
    }

    #[test]
    fn selections_and_permutations_match_entry_map(lengths in prop_oneof![arbitrary_lengths(0..12, 9), arbitrary_lengths(0..3000, 900)], cols in prop_oneof![1..40usize, 1..3000usize], seed in 0..1000u64) {
        let a = randomize_values::<f64>(&generate_pattern(cols, &lengths, seed), 1);
let mut rng = fastrand::Rng::with_seed(seed);
        let [p, q] = [a.rows(), cols].map(|len| Permutation::sorting(len, |_| rng.u32(..)));
        let inverse_rows = p.inverse();
let inverse_cols = q.inverse();
        let permute_position = |row: usize, col: usize| (inverse_rows.order()[row], inverse_cols.order()[col]);
        assert_entries_mapped(&a.permute(&p, &q).unwrap(), &a, |row, col, _| Some(permute_position(row, col)));
        let height = a.rows() / 2;
let width = cols / 3;
        let selected = a.select(&p.order()[..height], &q.order()[..width]).unwrap();
        assert_entries_mapped(&selected, &a, |row, col, _| Some(permute_position(row, col)).filter(|&(row, col)| row < height && col < width));
        assert_entries_mapped(&a.select_rows(p.order()).unwrap(), &a, |row, col, _| Some((permute_position(row, col).0, col)));
        assert_entries_mapped(&a.submatrix(height.., width..=2 * width).unwrap(), &a, |row, col, _| {
            Some((row.checked_sub(height)?, col.checked_sub(width).filter(|&col| col <= width)?))
        });
        assert_entries_mapped(&a.lower_triangle(-1).unwrap(), &a, |row, col, _| (col < row).then_some((row, col)));
        assert_entries_mapped(&a.upper_triangle(2).unwrap(), &a, |row, col, _| (col >= row + 2).then_some((row, col)));
        assert_entries_mapped(&a.prune(0.5).unwrap(), &a, |row, col, value| (value.abs() > 0.5).then_some((row, col)));

        let block = |rows: std::ops::Range<usize>| [0..width, width..cols].map(|cols| a.submatrix(rows.clone(), cols).unwrap());
        let top = block(0..height);
let bottom = block(height..a.rows());
        prop_assert_eq!(Csr::hstack(&top.each_ref()).unwrap(), a.submatrix(..height, ..).unwrap());
        prop_assert_eq!(&Csr::from_blocks(&[&top.each_ref(), &bottom.each_ref()]).unwrap(), &a);
        prop_assert_eq!(Csr::vstack(&[&top[0], &bottom[0]]).unwrap(), a.submatrix(.., ..width).unwrap());
    }

    #[test]
    fn assembly_plan_refill_matches_assembly(order in 1..3000usize, len in 0..60_000usize, seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let positions: Vec<_> = (0..len).map(|_| (rng.usize(..order), rng.usize(..order.min(1 << (seed % 14))))).collect();
        let triplets = |values: &[f64]| Coo::from_triplets(order, order, positions.iter().zip(values).map(|(&(row, col), &value)| (row, col, value))).unwrap();
        let (plan, mut a) = AssemblyPlan::new(&triplets(&generate_values(len, 1))).unwrap();
let new_values = generate_values(len, 2);
        plan.refill(&mut a, &new_values).unwrap();
        approx::assert_abs_diff_eq!(a, triplets(&new_values).to_csr().unwrap(), epsilon = 1e-11);
    }
}

#[test]
fn reductions_and_scalings_match_dense_matrix() {
    let a =
        randomize_values::<Complex64>(&generate_pattern(150, &[[0, 3, 140]; 200].concat(), 0), 1);
    let dense = a.to_dense().unwrap();
    assert_eq!(Csr::from_dense(600, 150, &dense).unwrap(), a);
    let rows: Vec<Vec<_>> = dense.chunks(150).map(Vec::from).collect();
    let cols: Vec<Vec<_>> = (0..150).map(|col| rows.iter().map(|row| row[col]).collect()).collect();
    let assert_close = |actual: f64, expected: f64| {
        assert!(
            (actual - expected).abs() <= 1e-12 * (1.0 + expected.abs()),
            "{actual} is not {expected}"
        )
    };
    let l1 = |vector: &Vec<Complex64>| vector.iter().map(|value| value.norm()).sum::<f64>();
    for (sums, vectors) in [(a.row_sums(), &rows), (a.col_sums().unwrap(), &cols)] {
        assert_eq!(sums.len(), vectors.len());
        sums.iter().zip(vectors).for_each(|(sum, vector)| {
            assert_close((sum - vector.iter().sum::<Complex64>()).norm(), 0.0)
        });
    }
    assert_close(a.sum().im, dense.iter().map(|value| value.im).sum());
    assert_close(a.norm(Norm::L1), l1(&dense));
    assert_close(a.norm(Norm::L2), dense.iter().map(|value| value.norm_sqr()).sum::<f64>().sqrt());
    assert_close(a.norm(Norm::Max), dense.iter().map(|value| value.norm()).fold(0.0, f64::max));
    assert_close(a.norm_infinity(), rows.iter().map(l1).fold(0.0, f64::max));
    assert_close(a.norm_one().unwrap(), cols.iter().map(l1).fold(0.0, f64::max));
    assert!(a.diagonal().into_iter().eq((0..150).map(|index| rows[index][index])));

    let mut scaled = a.clone();
    let left = generate_values(600, 2);
    let right = generate_values(150, 3);
    scaled.scale_rows(&left).unwrap();
    scaled.scale_cols(&right).unwrap();
    assert!(
        scaled.entries().all(|(row, col, value)| value == left[row] * rows[row][col] * right[col])
    );
    scaled.normalize_rows(Norm::L2);
    scaled
        .row_norms(Norm::L2)
        .into_iter()
        .enumerate()
        .for_each(|(row, norm)| assert_close(norm, f64::from(row % 3 > 0)));
}

#[test]
fn stencil_combinations_match_entry_map() {
    let poisson2d = gallery::poisson2d(64).unwrap();
    let poisson3d = gallery::poisson3d(16).unwrap();
    check_combinations::<f64>(&poisson2d, &poisson3d);
    check_combinations::<Complex32>(&poisson3d, &poisson2d);
}

#[test]
fn symmetry_test_detects_single_entry() {
    let a = gallery::mesh::<f64>(60, 0).unwrap();
    assert!(a.is_symmetric());
    for row in [0, 1800, 3598] {
        let mut changed = a.clone();
        let col = *a.row(row).0.iter().rfind(|&&col| col as usize != row).unwrap() as usize;
        *changed.get_mut(row, col).unwrap() += 1.0;
        assert!(!changed.is_symmetric() && changed.has_symmetric_pattern());
        assert!(
            !a.filter(|entry_row, other, _| (entry_row, other) != (row, col))
                .unwrap()
                .has_symmetric_pattern()
        );
    }
}

#[test]
fn norms_avoid_overflow_and_propagate_nan() {
    approx::assert_relative_eq!(Norm::L2.compute(&[3e200, 4e200]), 5e200);
    approx::assert_relative_eq!(Norm::L2.compute(&[3e-200, -4e-200]) * 1e200, 5.0);
    assert!(
        [Norm::L1, Norm::L2, Norm::Max]
            .iter()
            .all(|norm| norm.compute(&[1.0, f32::NAN, 2.0]).is_nan())
    );
    assert_eq!(
        build_matrix::<f64>(1, 2, &[(0, 0, f64::NAN), (0, 1, 0.0)]).prune(0.0).unwrap().indices(),
        [0]
    );
}

#[test]
fn kronecker_sum_equals_laplacian() {
    let vector = &gallery::poisson2d::<f64>(90).unwrap().submatrix(..90, ..90).unwrap();
    let identity = &Csr::identity(90).unwrap();
    let sum = vector.kron(identity).unwrap() + identity.kron(vector).unwrap()
        - 4.0 * &Csr::<f64>::identity(8100).unwrap();
    assert_eq!(sum, gallery::poisson2d(90).unwrap());
    let a = gallery::uniform::<f64>(3, 4, 2, 0).unwrap();
    let b = gallery::uniform(5, 2, 1, 1).unwrap();
    let product = a.kron(&b).unwrap();
    assert!(
        product.nnz() == 30
            && product
                .entries()
                .all(|(row, col, value)| value == a[(row / 5, col / 2)] * b[(row % 5, col % 2)])
    );
    assert_eq!(a.kron(&Csr::zeros(0, 2).unwrap()).unwrap().shape(), (0, 8));
}

#[test]
fn reverse_cuthill_mckee_restores_grid_bandwidth() {
    let grids = Csr::identity(3).unwrap().kron(&gallery::poisson2d::<f64>(30).unwrap()).unwrap();
    let mut rng = fastrand::Rng::with_seed(0);
    let shuffle = Permutation::sorting(2700, |_| rng.u32(..));
    for a in [grids.upper_triangle(1).unwrap(), grids] {
        let shuffled = a.permute(&shuffle, &shuffle).unwrap();
        let order = shuffled.reverse_cuthill_mckee().unwrap();
        let structure = shuffled.permute(&order, &order).unwrap().structure();
        assert!(structure.lower_bandwidth.max(structure.upper_bandwidth) <= 31, "{structure:?}");
    }
}

#[test]
fn dirichlet_conditions_keep_the_solution_and_the_symmetry() {
    let mut a = gallery::mesh::<f64>(70, 0).unwrap();
    let x = generate_values::<f64>(4900, 1);
    let mut b = &a * &x;
    let fixed = [4000, 3, 77];
    fixed.iter().for_each(|&row| b[row] = f64::NAN);
    let conditions = Dirichlet::new(4900, &fixed).unwrap();
    conditions.apply(&mut a, &mut b, &fixed.map(|row| x[row])).unwrap();
    approx::assert_abs_diff_eq!((&a * &x)[..], b[..], epsilon = 1e-12);
    assert!(
        a.is_symmetric()
            && a.select(&fixed, &conditions.free_indices()).unwrap().norm(Norm::Max) == 0.0
    );
}

#[test]
fn operators_and_display_match_expected_values() {
    let a = build_matrix::<f64>(2, 3, &[(0, 0, 1.5), (1, 2, -2.0)]);
    assert_eq!((-(&a * 4.0) / 2.0 + &a - &a).values(), [-3.0, 4.0]);
    assert_eq!(((&a - &a).nnz(), a[(0, 1)], a[(1, 2)]), (2, 0.0, -2.0));
    assert_eq!(format!("{a:.1}"), "2x3 with 2 entries\n  1.5    ·    ·\n    ·    · -2.0");
    assert_eq!(gallery::arrow::<f32>(1000).unwrap().to_string().lines().count(), 12);
    let infinite = Csr::from_diagonal(&[Complex32::new(f32::INFINITY, 1.0)]).unwrap();
    assert_eq!(Csr::zeros(1, 1).unwrap() - &infinite, -infinite);
    let mut triplets = Coo::new(3, 3).unwrap();
    triplets.push_block(&[2, 0], &[1], &[5.0, 6.0]).unwrap();
    triplets.append(&triplets.clone()).unwrap();
    assert_eq!(
        triplets.to_csr().unwrap(),
        build_matrix::<f64>(3, 3, &[(0, 1, 12.0), (2, 1, 10.0)])
    );
}

#[test]
fn errors_name_invalid_arguments() {
    let mut a = gallery::arrow::<f64>(3).unwrap();
    let other = gallery::arrow(4).unwrap();
    assert_error(
        Csr::linear_combination(1.0, &a, 1.0, &other),
        "the second matrix is 4x4, but must be 3x3",
    );
    assert_error(
        a.add_in_place(1.0, &build_matrix(3, 3, &[(1, 2, 1.0)]), 0.0),
        "row 1, column 2 is not in the pattern",
    );
    assert_error(Permutation::new(vec![0, 2, 2]), "2, at position 2, is repeated");
    assert_error(Permutation::new(vec![0, 2]), "2, at position 1, is out of range");
    let swap = Permutation::new(vec![1, 0]).unwrap();
    assert_error(a.permute(&swap, &swap), "has length 2, but must have length 3");
    assert_error(a.submatrix(1..4, ..), "1..4 is not a range of the 3 rows");
    assert_error(a.select(&[3], &[0]), "row 3 is out of range");
    assert_error(a.select(&[0], &[1, 1]), "column 1 is selected twice");
    assert_error(Csr::hstack(&[&a, &other]), "a block is 4x4, but must be 3x4");
    assert_error(Csr::vstack(&[&a, &other]), "a row of blocks is 4x4, but must be 4x3");
    assert_error(Csr::<f64>::zeros(1, 1 << 30).unwrap().kron(&a), "too large");
    assert_error(Dirichlet::new(3, &[1, 1]), "fixed twice");
    assert_error(
        Dirichlet::new(3, &[1]).unwrap().apply(
            &mut Csr::zeros(3, 3).unwrap(),
            &mut [0.0; 3],
            &[1.0],
        ),
        "no diagonal entry",
    );
    let plan = AssemblyPlan::new(&Coo::from_triplets(3, 3, [(0, 0, 1.0)]).unwrap()).unwrap().0;
    assert_error(plan.refill(&mut a, &[1.0]), "another pattern");
    assert_eq!(a, gallery::arrow(3).unwrap());
}
