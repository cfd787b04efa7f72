//! Views, transposes, arrays and other value types go wherever a matrix or a vector does.

use std::sync::Arc;

use segsparse::{
    Backend, Complex64, Cpu, Csr, Csr5, CsrView32, Error, ErrorKind, Kernels, SpgemmOptions,
    SpgemmPlan, TransposePlan, gallery,
};

use crate::on_each_backend;
use crate::support::assert_error;
use crate::support::inputs::{generate_values, randomize_values};
use crate::support::oracle;

fn create_matrix(rows: usize, cols: usize, seed: u64) -> Csr<f64> {
    randomize_values(&gallery::uniform(rows, cols, 3, seed).unwrap(), seed)
}

#[test]
fn operators_take_views_and_transposes() {
    let a = create_matrix(20, 30, 0);
    let transpose = oracle::compute_transpose(&a);
    assert_eq!(&a * a.t(), &a * &transpose);
    assert_eq!(a.t() * &a, &transpose * &a);
    assert_eq!(a.t() * a.view(), &transpose * &a);
    assert_eq!(a.t() + &transpose, &transpose * 2.0);
    assert_eq!(a.view() - transpose.t(), a.map(|_| 0.0).unwrap());
    assert_eq!(-a.t(), -&transpose);
    assert_eq!(2.0 * a.t(), transpose.view() * 2.0);
    let mut sum = transpose.clone();
    sum += a.t();
    sum.add_in_place(1.0, a.t(), -0.5).unwrap();
    assert_eq!(sum, transpose.map(|_| 0.0).unwrap());
}

#[test]
fn methods_take_views_transposes_and_smart_pointers() {
    let a = create_matrix(20, 30, 0);
    let transpose = oracle::compute_transpose(&a);
    let x = generate_values::<f64>(60, 1);
    assert_eq!(a.t().mul_block(&x, 3).unwrap(), transpose.mul_block(&x, 3).unwrap());
    assert_eq!(a.view().mul_vec(&x[..30]).unwrap(), a.mul_vec(&x[..30]).unwrap());
    assert_eq!(a.view().row_sums(), a.row_sums());
    assert_eq!(a.view().kron(a.t()).unwrap(), a.kron(&transpose).unwrap());
    assert_eq!(transpose.mul_elementwise(a.t()).unwrap(), transpose.map(|x| x * x).unwrap());
    let stacked = Csr::vstack(&[a.t(), (&transpose).into()]).unwrap();
    assert_eq!(stacked, Csr::vstack(&[&transpose, &transpose]).unwrap());
    assert_eq!(a.mul_elementwise(&Arc::new(a.clone())).unwrap(), a.map(|x| x * x).unwrap());
}

#[test]
fn plans_and_masks_take_transposes() {
    let a = create_matrix(20, 20, 0).cast::<f32>().unwrap();
    let p = create_matrix(20, 6, 1).cast::<f32>().unwrap();
    let [a_transpose, p_transpose] = [&a, &p].map(oracle::compute_transpose);
    let doubled = &p * 2.0;
    let tiled = Csr5::from_csr(&a_transpose).unwrap();
    on_each_backend!(f32, |device| {
        let mut galerkin = device.plan_triple_product(p.t(), &a, &p).unwrap();
        let actual = galerkin.update(doubled.t(), &a, &p).unwrap();
        approx::assert_relative_eq!(*actual, 2.0 * (&p_transpose * (&a * &p)), epsilon = 1e-5);
        let mut gram = device.plan_spgemm(p.t(), &p).unwrap();
        let actual = gram.update(doubled.t(), &p).unwrap();
        approx::assert_relative_eq!(*actual, 2.0 * (&p_transpose * &p), epsilon = 1e-5);
        assert_eq!(device.plan_transpose(p.t()).unwrap().update(doubled.t()).unwrap(), &doubled);

        let multiply = |options: SpgemmOptions| device.spgemm_with(&a, &a, &options).unwrap();
        let options = SpgemmOptions::new;
        let masked = multiply(options().mask(&a_transpose));
        assert_ne!(masked, multiply(options().mask(&a)));
        assert_eq!(multiply(options().mask(a.t())), masked);
        assert_eq!(multiply(options().mask(&tiled)), masked);
        let complement = multiply(options().mask_complement(a.t()));
        assert_eq!(complement, multiply(options().mask_complement(&a_transpose)));
    });
}

#[test]
fn vector_products_take_arrays_and_complex_values() {
    let a = Csr::from_dense(2, 2, &[1.0, 2.0, 0.0, 3.0]).unwrap();
    assert_eq!(&a * &[1.0, 2.0], [5.0, 6.0]);
    assert_eq!(a.t() * &vec![1.0, 2.0], [1.0, 8.0]);
    let x = [Complex64::new(1.0, 1.0), Complex64::new(0.0, 2.0)];
    assert_eq!(&a * &x, [Complex64::new(1.0, 5.0), Complex64::new(0.0, 6.0)]);
    assert_eq!(a.t() * &x[..], [Complex64::new(1.0, 1.0), Complex64::new(2.0, 8.0)]);
    assert_error(a.mul_complex_vec(&x[..1]), "has length 1, but must have length 2");
}

#[test]
fn complex_matrix_is_scaled_by_real_number() {
    let a = Csr::from_diagonal(&[Complex64::new(f64::INFINITY, 3.0)]).unwrap();
    assert_eq!((&a * 2.0).values(), [Complex64::new(f64::INFINITY, 6.0)]);
    assert_eq!(0.5 * a.h(), a.adjoint().unwrap() / 2.0);
}

#[test]
fn sum_of_matrices_matches_dense_sum() {
    for term_count in [1, 2, 7, 8] {
        let terms = Vec::from_iter((0..term_count).map(|seed| create_matrix(9, 11, seed)));
        let sum: Csr<f64> = terms.iter().sum();
        for (index, actual) in sum.to_dense().unwrap().into_iter().enumerate() {
            let expected: f64 = terms.iter().map(|term| term[(index / 11, index % 11)]).sum();
            approx::assert_abs_diff_eq!(actual, expected, epsilon = 1e-14);
        }
    }
    assert_eq!(std::iter::empty::<Csr<f32>>().sum::<Csr<f32>>().shape(), (0, 0));
}

#[test]
fn kron_of_many_factors_matches_its_definition() {
    let factors = [0, 1, 2].map(|seed| create_matrix(2, 4, seed));
    let product = Csr::kron_all(&factors).unwrap();
    assert_eq!((product.shape(), product.nnz()), ((8, 64), factors.iter().map(Csr::nnz).product()));
    for (row, col, actual) in product.entries() {
        let get_factor =
            |index: usize| factors[index][((row >> (2 - index)) % 2, (col >> (4 - 2 * index)) % 4)];
        approx::assert_relative_eq!(actual, (0..3).map(get_factor).product(), max_relative = 1e-15);
    }
}

#[test]
fn column_access_matches_dense_matrix() {
    let a = create_matrix(40, 12, 0);
    for cols in [&[11, 0, 5][..], &[3, 3, 1], &[]] {
        let selected = a.select_cols(cols).unwrap();
        let expected = (0..40).flat_map(|row| cols.iter().map(move |&col| (row, col)));
        assert!(selected.to_dense().unwrap().into_iter().eq(expected.map(|position| a[position])));
    }
    let transpose = oracle::compute_transpose(&a);
    let (rows, values) = a.col(5).unwrap();
    assert_eq!((&rows[..], &values[..]), transpose.row(5));
    assert_error(a.col(12), "column 12 is out of range");
    assert_error(a.select_cols(&[1, 1, 12]), "column 12 is out of range");
}

#[test]
fn set_diagonal_inserts_only_missing_entries() {
    for (rows, cols) in [(9, 14), (14, 9)] {
        let original = create_matrix(rows, cols, 0);
        let mut a = original.clone();
        for seed in 0..2 {
            let pattern = a.pattern().clone();
            let diagonal = generate_values::<f64>(9, seed);
            a.set_diagonal(&diagonal).unwrap();
            assert_eq!(a.diagonal(), diagonal);
            let drop_diagonal = |a: &Csr<f64>| a.filter(|row, col, _| row != col).unwrap();
            assert_eq!(drop_diagonal(&a), drop_diagonal(&original));
            assert_eq!(a.pattern().is_shared_with(&pattern), seed == 1);
        }
        assert_error(a.set_diagonal(&[1.0]), "must have length 9");
    }
}

#[test]
fn statistics_count_implicit_zeros_and_do_not_cancel() {
    let a = Csr::from_dense(2, 4, &[1.0, 0.0, 3.0, 0.0, 1e9 + 1.0, 1e9 - 1.0, 1e9, 1e9]).unwrap();
    assert_eq!(a.row_counts(), [2, 4]);
    assert_eq!(a.col_counts().unwrap(), [2, 1, 2, 1]);
    assert_eq!(a.row_means(), [1.0, 1e9]);
    assert_eq!(a.row_variances(), [1.5, 0.5]);
    let transpose = oracle::compute_transpose(&a);
    assert_eq!(transpose.col_means().unwrap(), [1.0, 1e9]);
    assert_eq!(transpose.col_variances().unwrap(), [1.5, 0.5]);
    let complex = Csr::from_dense(1, 2, &[Complex64::new(2.0, 4.0), Complex64::ZERO]).unwrap();
    assert_eq!(complex.row_means(), [Complex64::new(1.0, 2.0)]);
    assert_eq!(complex.row_variances(), [5.0]);
}

#[test]
fn scipy_arrays_are_viewed_without_copying_entries() {
    let indices = [0i32, 2, 1];
    let values = [1.0, 2.0, 3.0];
    let a = CsrView32::new(2, 3, &[0, 2, 3], &indices, &values).unwrap();
    assert_eq!(a.view().indices().as_ptr().cast(), indices.as_ptr());
    assert_eq!(a.view().values().as_ptr(), values.as_ptr());
    assert_eq!(Cpu::new().spgemm(&a, a.view().t()).unwrap().values(), [5.0, 9.0]);
    assert_error(CsrView32::new(2, 3, &[0, -1, 3], &indices, &values), "got -1 at position 1");
    assert_error(CsrView32::new(2, 3, &[0, 2, 3], &[0, 2, -7], &values), "got -7 at position 2");
    assert_error(CsrView32::new(2, 3, &[0u32, 2, 3], &[2, 0, 1], &values), "after column 2");
}

#[test]
fn clones_and_maps_share_the_pattern() {
    let a = create_matrix(5, 6, 0);
    let resident = Cpu::new().upload_matrix(&a).unwrap();
    for other in [a.clone(), &a * 2.0, a.view().to_csr(), resident] {
        assert!(other.pattern().is_shared_with(a.pattern()));
        let (offsets, indices, _) = other.into_parts();
        assert_eq!((&offsets[..], &indices[..]), (a.offsets(), a.indices()));
    }
    assert_error(Csr::from_pattern(a.pattern().clone(), vec![1.0]), "must have length 15");
}

#[test]
fn integer_and_boolean_matrices_store_values_and_serve_as_masks() {
    let large = (1 << 53) + 1;
    let counts = Csr::from_dense(2, 2, &[large, 0, -3, 4i64]).unwrap();
    assert_eq!(counts.to_dense().unwrap(), [large, 0, -3, 4]);
    let mask = counts.map(|count| count > 0).unwrap().filter(|_, _, value| value).unwrap();
    assert_eq!(mask, Csr::<bool>::identity(2).unwrap());
    let a = Csr::from_dense(2, 2, &[1.0, 2.0, 3.0, 4.0]).unwrap();
    let product = Cpu::new().spgemm_with(&a, &a, &SpgemmOptions::new().mask(&mask)).unwrap();
    assert_eq!(product.values(), [7.0, 22.0]);
}

#[test]
fn operators_ignore_cancellation() {
    let a = gallery::poisson2d::<f64>(100).unwrap();
    let x = vec![1.0; a.cols()];
    let evaluate = || (&a * &x, &a * a.t() - &a, a.row_sums());
    let token = segsparse::CancellationToken::new();
    token.cancel();
    let cpu = Cpu::new().with_cancellation(token);
    assert_eq!(cpu.install(evaluate), evaluate());
    assert_eq!(cpu.install(|| a.mul_vec(&x)).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn error_kind_follows_the_cause() {
    let a = create_matrix(5, 6, 0);
    assert_eq!(a.mul_mat(&a).unwrap_err().kind(), ErrorKind::InvalidInput);
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.mtx");
    let read = || segsparse::io::read::<f64>(&path).unwrap_err().kind();
    assert_eq!(read(), ErrorKind::Io);
    std::fs::write(&path, "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 x\n").unwrap();
    assert_eq!(read(), ErrorKind::InvalidData);
    let external = Error::external("the mesh is inverted");
    assert_eq!(external.kind(), ErrorKind::External);
    assert_eq!(external.to_string(), "the mesh is inverted");
}

/// Each type must reach its own precompiled instance.
#[test]
fn every_value_type_round_trips_through_dense_form() {
    fn check<T: segsparse::Value>(value: T) {
        let dense = [T::ZERO, value, T::ONE, T::ZERO];
        let a = Csr::from_dense(2, 2, &dense).unwrap();
        assert_eq!((a.indices(), a.values()), (&[1, 0][..], &dense[1..3]));
        assert_eq!(a.to_dense().unwrap(), dense);
    }
    check(true);
    check(1u32 << 31);
    check(i32::MIN);
    check(1u64 << 63);
    check(i64::MIN);
    check(usize::MAX);
    check(0.5f32);
    check(0.5f64);
    check(segsparse::Complex32::I);
    check(Complex64::I);
}
