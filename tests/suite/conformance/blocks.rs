//! Products with a transpose, and with a dense block.

use segsparse::{Complex32, Csr, Kernels, MatrixRef, Scalar, gallery};

use crate::support::assert_error;
use crate::support::devices::{SpmvOperands, list_test_devices};
use crate::support::inputs::{self, build_matrix, generate_values, randomize_values, to_scalar};
use crate::support::oracle::{self, assert_sums};

/// Checks `operand`, which represents `a`, against one product of the oracle for each column.
pub fn check_block_product<T: Scalar>(
    device: &impl Kernels,
    operand: MatrixRef<'_, T>,
    a: &Csr<T>,
    width: usize,
) {
    let x = generate_values::<T>(a.cols() * width, 1);
    let factors = generate_values::<T>(2, 2);
    let extract_column = |block: &[T], col: usize| {
        block.iter().skip(col).step_by(width).copied().collect::<Vec<_>>()
    };
    for (alpha, beta, initial_y) in [
        (T::ONE, T::ZERO, vec![to_scalar(f64::NAN); a.rows() * width]),
        (factors[0], factors[1], generate_values(a.rows() * width, 3)),
    ] {
        let mut y = initial_y.clone();
        if width == 1 {
            device.spmv(alpha, operand, &x, beta, &mut y)
        } else {
            device.spmm(alpha, operand, &x, width, beta, &mut y)
        }
        .unwrap();
        for col in 0..width {
            let expected = oracle::compute_spmv(
                a,
                &SpmvOperands {
                    alpha,
                    x: extract_column(&x, col),
                    beta,
                    y: extract_column(&initial_y, col),
                },
            );
            assert_sums(&extract_column(&y, col), &expected, &format!("column {col} of {width}"));
        }
    }
}

fn check_transposed_and_block_products<T: Scalar>(pattern: &Csr<f64>) {
    let a = randomize_values::<T>(pattern, 1);
    let transpose = oracle::compute_transpose(&a);
    for test_device in list_test_devices::<T>() {
        check_block_product(&test_device.device, a.t(), &transpose, 1);
        check_block_product(&test_device.device, a.h(), &transpose.map(T::conjugate).unwrap(), 1);
        check_block_product(&test_device.device, (&a).into(), &a, 3);
    }
}

#[test]
fn transposed_and_block_products_match_oracle_on_all_structures() {
    for (_, pattern) in inputs::generate_all_structures() {
        check_transposed_and_block_products::<f64>(&pattern);
        check_transposed_and_block_products::<Complex32>(&pattern);
    }
}

#[test]
fn spmm_handles_any_width() {
    let a = randomize_values::<f32>(&gallery::rmat(8, 8, 0).unwrap(), 1);
    let adjoint = randomize_values::<Complex32>(&gallery::rmat(8, 8, 0).unwrap(), 1);
    for width in [0, 2, 4, 7, 8, 21, 64, 127] {
        list_test_devices::<f32>().iter().for_each(|test_device| {
            check_block_product(&test_device.device, (&a).into(), &a, width)
        });
        let stored = adjoint.adjoint().unwrap();
        list_test_devices::<Complex32>().iter().for_each(|test_device| {
            check_block_product(&test_device.device, stored.h(), &adjoint, width)
        });
    }
}

#[test]
fn products_keep_infinity_local_and_report_wrong_lengths() {
    let a = build_matrix::<f32>(2, 2, &[(0, 0, 1.0), (0, 1, 1.0), (1, 1, 2.0)]);
    for device in list_test_devices::<f32>().into_iter().map(|test_device| test_device.device) {
        let mut y = [f32::NAN; 4];
        device.spmm(1.0, &a, &[f32::INFINITY, 1.0, 1.0, 1.0], 2, 0.0, &mut y).unwrap();
        assert_eq!(y, [f32::INFINITY, 2.0, 2.0, 2.0]);
        device.spmv(1.0, a.t(), &[1.0, f32::INFINITY], 0.0, &mut y[..2]).unwrap();
        assert_eq!(y[..2], [1.0, f32::INFINITY]);
        assert_error(
            device.spmm(1.0, &a, &[0.0; 5], 2, 0.0, &mut y),
            "has length 5, but must have length 4",
        );
    }
}
