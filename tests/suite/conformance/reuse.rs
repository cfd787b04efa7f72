//! Products and transpositions for new values on a known pattern.

use proptest::prelude::*;
use segsparse::{Backend, Complex32, Csr, Scalar, SpgemmPlan, TransposePlan, gallery};

use crate::on_each_backend;
use crate::support::assert_error;
use crate::support::inputs::{
    self, arbitrary_lengths, build_matrix, create_proptest_config, generate_pattern,
    randomize_values,
};
use crate::support::oracle::{self, ExpectedMatrix};

pub fn check_plans<T: Scalar>(device: &impl Backend, a: &Csr<f64>, b: &Csr<f64>) {
    let [old_a, old_b, new_a, new_b] = [(a, 1), (b, 2), (a, 3), (b, 4)]
        .map(|(pattern, seed)| randomize_values::<T>(pattern, seed));
    let mut product = device.plan_spgemm(&old_a, &old_b).unwrap();
    ExpectedMatrix::from_product(&old_a, &old_b).assert_matches(product.product(), "as planned");
    ExpectedMatrix::from_product(&new_a, &new_b)
        .assert_matches(product.update(&new_a, &new_b).unwrap(), "updated");
    let mut transpose = device.plan_transpose(&old_a).unwrap();
    assert_eq!(transpose.transpose(), &oracle::compute_transpose(&old_a));
    assert_eq!(transpose.update(&new_a).unwrap(), &oracle::compute_transpose(&new_a));
}

proptest! {
    #![proptest_config(create_proptest_config(8))]

    #[test]
    fn random_factors_match_oracle(
        a_lengths in arbitrary_lengths(0..200, 300),
        b_lengths in arbitrary_lengths(1..300, 900),
        cols in prop_oneof![1..3000usize, Just(1 << 23)],
        seed in 0..1000u64,
    ) {
        let a = generate_pattern(b_lengths.len(), &a_lengths, seed);
        let b = generate_pattern(cols, &b_lengths, seed / 6);
        on_each_backend!(f64, |device| check_plans::<f64>(device, &a, &b));
        on_each_backend!(Complex32, |device| check_plans::<Complex32>(device, &a, &b));
    }
}

#[test]
fn families_and_extreme_shapes_match_oracle() {
    for (_, a) in inputs::generate_gallery_matrices() {
        on_each_backend!(f32, |device| check_plans::<f32>(device, &a, &a));
    }
    for (_, a) in inputs::generate_extreme_matrices() {
        on_each_backend!(f32, |device| check_plans::<f32>(
            device,
            &a,
            &inputs::build_identity(a.cols())
        ));
    }
}

fn check_hand_computed_results(device: &impl Backend) {
    let row = |second| build_matrix::<f32>(1, 2, &[(0, 0, 1.0), (0, 1, second)]);
    let identity = Csr::identity(2).unwrap();
    let mut plan = device.plan_spgemm(&row(0.0), &identity).unwrap();
    assert_eq!(plan.product(), &row(0.0));
    assert_eq!(plan.update(&row(4.0), &identity).unwrap(), &row(4.0));
    assert_error(
        plan.update(&row(4.0), &build_matrix(2, 2, &[(0, 0, 1.0), (1, 0, 1.0)])),
        "the right factor has another pattern than the plan was made for, first in row 1",
    );
    assert_error(plan.update(&identity, &identity), "the left factor is 2x2, but must be 1x2");
    assert_error(device.plan_spgemm(&row(1.0), &row(1.0)), "inner dimensions");
    assert_error(
        device.plan_transpose(&row(1.0)).unwrap().update(&build_matrix(1, 2, &[])),
        "another pattern",
    );

    let ones = build_matrix(2, 1, &[(0, 0, 1.0), (1, 0, 1.0)]);
    let mut cancelling = device.plan_spgemm(&row(-1.0), &ones).unwrap();
    assert_eq!(cancelling.update(&row(2.0), &ones).unwrap().values(), [3.0]);

    let a = gallery::poisson2d::<f32>(2).unwrap();
    let p = build_matrix(4, 1, &[(0, 0, 1.0), (1, 0, 2.0)]);
    let r = p.transpose().unwrap();
    assert_eq!(Csr::triple_product(p.t(), &a, &p).unwrap().values(), [16.0]);
    let mut triple = device.plan_triple_product(&r, &a, &p).unwrap();
    assert_eq!(triple.update(&r, &(&a * 0.5), &p).unwrap().values(), [8.0]);
}

#[test]
fn plans_match_hand_computed_results() {
    on_each_backend!(f32, |device| check_hand_computed_results(device));
}
