//! SpMV on every device, in every format, planned and unplanned.

use proptest::prelude::*;
use segsparse::{
    Backend, Complex32, Cpu, Csr, Csr5, Format, Kernels, MatrixRef, Plan, Scalar, gallery,
};

use crate::for_each_scalar;
use crate::support::devices::{SpmvOperands, list_cpus, list_test_devices};
use crate::support::inputs::{
    self, arbitrary_lengths, build_matrix, create_proptest_config, generate_values,
    randomize_values, to_scalar,
};
use crate::support::oracle::{self, assert_sums};

const FORMATS: [Format; 3] = [Format::Auto, Format::Csr, Format::Csr5];

/// Passes the result of every method of computing the product to `check`.
fn check_each_method<T: Scalar>(
    a: &Csr<T>,
    operands: &SpmvOperands<T>,
    check: impl Fn(&[T], &str),
) {
    let csr5 = Csr5::from_csr(a).unwrap();
    for test_device in list_test_devices::<T>() {
        for (format, matrix) in [("CSR", MatrixRef::from(a)), ("CSR5", MatrixRef::from(&csr5))] {
            let mut y = operands.y.clone();
            test_device
                .device
                .spmv(operands.alpha, matrix, &operands.x, operands.beta, &mut y)
                .unwrap();
            check(&y, &format!("{format}, {}", test_device.name));
        }
        for format in FORMATS {
            check(
                &test_device.run_planned_spmv(a, format, operands, &[]).unwrap()[0],
                &format!("planned {format:?}, {}", test_device.name),
            );
        }
    }
}

fn make_overwrite_operands<T: Scalar>(x: Vec<T>, rows: usize) -> SpmvOperands<T> {
    SpmvOperands { alpha: T::ONE, x, beta: T::ZERO, y: vec![to_scalar(f64::NAN); rows] }
}

fn check_spmv<T: Scalar>(name: &str, pattern: &Csr<f64>) {
    let a = randomize_values::<T>(pattern, 1);
    let factors = generate_values::<T>(2, 2);
    let update_operands = SpmvOperands {
        alpha: factors[0],
        x: generate_values(a.cols(), 3),
        beta: factors[1],
        y: generate_values(a.rows(), 4),
    };
    for operands in
        [make_overwrite_operands(generate_values(a.cols(), 5), a.rows()), update_operands]
    {
        let expected = oracle::compute_spmv(&a, &operands);
        check_each_method(&a, &operands, |y, method| {
            assert_sums(y, &expected, &format!("{name}, {method}"))
        });
    }
}

proptest! {
    #![proptest_config(create_proptest_config(16))]

    #[test]
    fn spmv_matches_oracle_on_random_matrices(
        lengths in arbitrary_lengths(0..900, 3000),
        cols in prop_oneof![1..40usize, 1..5000usize, Just(100_000)],
        seed in 0..1000u64,
    ) {
        for_each_scalar!(check_spmv("random", &inputs::generate_pattern(cols, &lengths, seed)));
    }
}

#[test]
fn spmv_matches_oracle_on_all_structures() {
    for (name, pattern) in inputs::generate_all_structures() {
        for_each_scalar!(check_spmv(name, &pattern));
    }
}

#[test]
fn spmv_matches_oracle_at_tile_boundaries() {
    inputs::generate_tile_boundary_matrices()
        .for_each(|(name, pattern)| check_spmv::<f32>(&name, &pattern));
}

#[test]
fn spmv_matches_sprs() {
    let a = gallery::mesh::<f64>(40, 1).unwrap();
    let operands = make_overwrite_operands(generate_values(a.cols(), 1), a.rows());
    let mut expected = vec![0.0; a.rows()];
    sprs::prod::mul_acc_mat_vec_csr(
        oracle::to_sprs(&a, |value| value).view(),
        &operands.x[..],
        &mut expected[..],
    );
    check_each_method(&a, &operands, |y, method| {
        assert!(approx::abs_diff_eq!(y, &expected[..], epsilon = 1e-13), "{method}")
    });
}

/// A plan stores constant, few, single-precision and arbitrary values each in its own encoding.
fn check_new_values<T: Scalar>(pattern: &Csr<f64>) {
    let a = randomize_values::<T>(pattern, 1);
    let random = generate_values::<T>(pattern.nnz(), 2);
    let repeat_values = |distinct_count: usize| {
        (0..a.nnz()).map(|index| random[index * 7 % distinct_count]).collect::<Vec<_>>()
    };
    let single_precision =
        random.iter().map(|value| to_scalar(f64::from(value.to_parts().0 as f32))).collect();
    let value_sets = [
        repeat_values(1),
        repeat_values(16),
        repeat_values(17),
        repeat_values(2),
        single_precision,
        random.clone(),
        generate_values(a.nnz(), 3),
    ];
    let operands = make_overwrite_operands(generate_values(a.cols(), 4), a.rows());
    let expected: Vec<_> = (value_sets.iter())
        .map(|set| {
            oracle::compute_spmv(
                &Csr::new(a.rows(), a.cols(), a.offsets().into(), a.indices().into(), set.clone())
                    .unwrap(),
                &operands,
            )
        })
        .collect();
    for cpu in list_cpus() {
        for format in FORMATS {
            let mut plan = cpu.plan_with(&a, format).unwrap();
            for value_set in &value_sets {
                plan.set_values(value_set).unwrap();
                assert!(plan.to_csr().unwrap().values() == value_set, "{format:?} on {cpu}");
            }
        }
    }
    let formats = if a.nnz() < 100_000 { &FORMATS[..] } else { &FORMATS[..1] };
    for test_device in list_test_devices::<T>() {
        for &format in formats {
            let results = test_device
                .run_planned_spmv(&a, format, &operands, &value_sets.each_ref().map(Vec::as_slice))
                .unwrap();
            for (set, (y, expected)) in results[1..].iter().zip(&expected).enumerate() {
                assert_sums(y, expected, &format!("set {set}, {format:?}, {}", test_device.name));
            }
        }
    }
}

#[test]
fn plan_takes_new_values_in_each_encoding() {
    for name in ["elasticity:4", "rmat:10"] {
        for_each_scalar!(check_new_values(&gallery::by_name(name).unwrap()));
    }
    check_new_values::<f64>(&gallery::stencil27(20).unwrap());
}

#[test]
fn cpu_plan_decodes_to_the_planned_matrix() {
    for (name, pattern) in inputs::generate_all_structures() {
        let a = randomize_values::<f64>(&pattern, 1);
        for format in FORMATS {
            let decoded = Cpu::new().plan_with(&a, format).unwrap().to_csr().unwrap();
            assert!(decoded == a, "{name}, {format:?}");
            assert!(format == Format::Csr5 || decoded.pattern().is_shared_with(a.pattern()));
        }
    }
}

#[test]
fn zero_beta_overwrites_nan_and_infinity() {
    let operands =
        SpmvOperands { alpha: 1.0, x: vec![1.0, 1.0], beta: 0.0, y: vec![f32::NAN, f32::INFINITY] };
    check_each_method(&build_matrix(2, 2, &[(0, 0, 2.0), (1, 1, 3.0)]), &operands, |y, method| {
        assert_eq!(y, [2.0, 3.0], "{method}")
    });
}

#[test]
fn alpha_scales_only_complete_row_sums() {
    let mut a = inputs::generate_pattern(1 << 16, &[1 << 16], 0).cast::<f32>().unwrap();
    a.values_mut()[1 << 15..].fill(-1.0);
    let operands = SpmvOperands { alpha: 1e36, x: vec![1.0; 1 << 16], beta: 1.0, y: vec![5.0] };
    check_each_method(&a, &operands, |y, method| assert_eq!(y, [5.0], "{method}"));
}

#[test]
fn complex_beta_of_one_preserves_infinity() {
    let one = Complex32::ONE;
    let y = vec![Complex32::new(f32::INFINITY, 2.0)];
    let operands = SpmvOperands { alpha: one, x: vec![one], beta: one, y };
    check_each_method(&build_matrix(1, 1, &[(0, 0, 1.0)]), &operands, |y, method| {
        assert_eq!(y, operands.y, "{method}")
    });
}

#[test]
fn padding_does_not_multiply_the_first_column() {
    let a = build_matrix(2, 2, &[(0, 0, 1.0), (0, 1, 1.0), (1, 1, 2.0)]);
    check_each_method(&a, &make_overwrite_operands(vec![f32::INFINITY, 1.0], 2), |y, method| {
        assert_eq!(y, [f32::INFINITY, 2.0], "{method}")
    });
}

#[test]
fn infinity_reaches_only_rows_that_use_it() {
    for (name, pattern) in inputs::generate_gallery_matrices() {
        let mut a = pattern.cast::<f32>().unwrap();
        let mut x = vec![1.0; pattern.cols()];
        let infinite_cols = [0, 17, a.cols() - 1];
        let infinite_entry = a.nnz() / 2;
        a.values_mut().fill(1.0);
        a.values_mut()[infinite_entry] = f32::INFINITY;
        infinite_cols.iter().for_each(|&col| x[col] = f32::INFINITY);
        let mut expected = vec![0.0; a.rows()];
        a.entries().for_each(|(row, col, value)| expected[row] += value * x[col]);
        check_each_method(&a, &make_overwrite_operands(x, a.rows()), |y, method| {
            assert!(y == expected, "{name}, {method}")
        });
    }
}
