//! Conversions to and from other crates, each checked against that crate's own arithmetic.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::matrix_free::{IdentityPrecond, LinOp, conjugate_gradient as cg};
use faer::sparse::{SparseColMat, SparseRowMat};
use faer::{Mat, Par};
use nalgebra_sparse::{CooMatrix, CscMatrix, CsrMatrix};
use ndarray::{Array1, Array2};
use segsparse::{Backend, Complex64, Coo, Cpu, Csr, Csr5, MatrixRef, Permutation, gallery};
use sprs::CsMatI;

fn create_matrix() -> Csr<f64> {
    gallery::uniform(7, 300, 4, 0).unwrap()
}

#[test]
fn sprs_is_borrowed_moved_or_copied() {
    let a = create_matrix();
    let csr = CsMatI::<f64, u32, usize>::from(a.clone());
    for sprs_matrix in [csr.to_csc(), csr.clone()] {
        assert_eq!(MatrixRef::try_from(sprs_matrix.view()).unwrap().to_csr().unwrap(), a);
        assert_eq!(Csr::try_from(sprs_matrix).unwrap(), a);
    }
    let MatrixRef::Csr(view) = csr.view().try_into().unwrap() else { panic!("it is CSR") };
    assert!(std::ptr::eq(view.values(), csr.data()));
    assert_eq!(Csr::try_from(csr.slice_outer(2..5)).unwrap(), a.submatrix(2..5, ..).unwrap());
    assert!(MatrixRef::try_from(csr.slice_outer(2..5)).is_err());
    assert!(CsMatI::<f64, u16>::try_from(&a).is_ok());
    assert!(CsMatI::<f64, u16>::try_from(&gallery::uniform(1, 1 << 20, 9, 0).unwrap()).is_err());
}

#[test]
fn faer_matrices_convert_both_ways() {
    let a = create_matrix();
    let csr = SparseRowMat::from(&a);
    let csc = SparseColMat::try_from(&a).unwrap();
    assert_eq!(csc.to_dense(), Mat::from_fn(7, 300, |row, col| a[(row, col)]));
    assert_eq!(Csr::try_from(csr.as_ref()).unwrap(), a);
    assert_eq!(Csr::try_from(csc.as_ref()).unwrap(), a);
}

#[test]
fn plan_is_operator_of_faer_solver() {
    let a = gallery::poisson2d::<f64>(12).unwrap();
    let plan = Cpu::new().plan(&a).unwrap();
    let identity = IdentityPrecond { dim: 144 };
    let b = Mat::from_fn(144, 2, |row, col| (row % (5 + col)) as f64);
    let mut x = Mat::zeros(144, 2);
    let mut scratch = MemBuffer::new(cg::conjugate_gradient_scratch(identity, &plan, 2, Par::Seq));
    cg::conjugate_gradient(
        x.as_mut(),
        identity,
        &plan,
        b.as_ref(),
        Default::default(),
        |_| (),
        Par::Seq,
        MemStack::new(&mut scratch),
    )
    .unwrap();
    assert!((SparseColMat::try_from(&a).unwrap().to_dense() * x - b).norm_max() < 1e-9);
}

#[test]
fn plan_conjugates_strided_blocks() {
    let a = create_matrix().map(|value| Complex64::new(value, 1.0 - value)).unwrap();
    let x = Mat::from_fn(3, 300, |row, col| Complex64::new(row as f64, col as f64));
    let mut y = Mat::zeros(7, 3);
    let mut scratch = MemBuffer::new(StackReq::EMPTY);
    Cpu::new().plan(&a).unwrap().conj_apply(
        y.as_mut(),
        x.transpose(),
        Par::Seq,
        MemStack::new(&mut scratch),
    );
    assert!(
        (SparseColMat::try_from(&a).unwrap().to_dense().conjugate() * x.transpose() - y).norm_max()
            < 1e-10
    );
}

#[test]
fn nalgebra_matrices_convert_both_ways() {
    let a = create_matrix();
    let csr = CsrMatrix::from(&a);
    let csc = CscMatrix::try_from(&a).unwrap();
    assert_eq!(CscMatrix::from(&csr), csc);
    assert_eq!(Csr::try_from(&csr).unwrap(), a);
    assert_eq!(Csr::try_from(&csc).unwrap(), a);
    assert_eq!(Coo::try_from(&CooMatrix::from(&csc)).unwrap().to_csr().unwrap(), a);
}

#[test]
fn ndarray_converts_and_multiplies_in_any_layout() {
    let a = create_matrix();
    let dense = Array2::try_from(&a).unwrap();
    assert_eq!(Csr::try_from(dense.t()).unwrap(), a.transpose().unwrap());
    let block = Array2::from_shape_fn((5, 300), |(row, col)| (row * col % 7) as f64);
    let vector = Array1::linspace(0.0, 1.0, 300);
    assert!(
        (a.mul_array(&block.t()).unwrap() - dense.dot(&block.t()))
            .iter()
            .all(|error| error.abs() < 1e-13)
    );
    assert!(
        (a.mul_array(&vector).unwrap() - dense.dot(&vector))
            .iter()
            .all(|error| error.abs() < 1e-13)
    );
    assert_eq!(&a * &vector, a.mul_array(&vector).unwrap());
    let left = Array1::linspace(0.0, 1.0, 7);
    assert!((a.t() * &left.view() - dense.t().dot(&left)).iter().all(|error| error.abs() < 1e-13));
    assert!(a.mul_array(&block).unwrap_err().to_string().contains("must have length 300"));
}

const STORED_CSR: &str = r#"{"version":1,"value_type":"f64","rows":2,"cols":3,"offsets":[0,2,3],"indices":[0,2,1],"values":[0.1,-2.0,3.0]}"#;
const STORED_COO: &str = r#"{"version":1,"value_type":"complex_f64","rows":2,"cols":3,"row_indices":[1],"col_indices":[2],"values":[[0.5,-1.0]]}"#;

/// Users have stored this format: a change needs a new version and a migration.
#[test]
fn serde_format_version_1_is_stable() {
    fn check<T: serde::Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug>(
        value: T,
        stored: &str,
    ) {
        assert_eq!(serde_json::to_string(&value).unwrap(), stored);
        assert_eq!(serde_json::from_str::<T>(stored).unwrap(), value);
    }
    let a = Csr::new(2, 3, vec![0, 2, 3], vec![0, 2, 1], vec![0.1, -2.0, 3.0]).unwrap();
    check(Csr5::from_csr(&a).unwrap(), STORED_CSR);
    check(a, STORED_CSR);
    check(Coo::from_triplets(2, 3, [(1, 2, Complex64::new(0.5, -1.0))]).unwrap(), STORED_COO);
    check(Permutation::new(vec![1, 0]).unwrap(), "[1,0]");
}

#[test]
fn deserialization_validates() {
    for (valid, invalid, expected) in [
        ("[0,2,1]", "[2,0,1]", "column 0 after column 2"),
        ("[0,2,1]", "[0,3,1]", "outside the 2x3 matrix"),
        ("[0,2,3]", "[0,4,3]", "invalid row offsets"),
        (",3.0]", "]", "values has length 2"),
        (r#""version":1"#, r#""version":2"#, "format version is 2"),
        ("f64", "f32", "value_type is f32"),
    ] {
        let error =
            serde_json::from_str::<Csr<f64>>(&STORED_CSR.replace(valid, invalid)).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert!(serde_json::from_str::<Coo<Complex64>>(&STORED_COO.replace("[2]", "[3]")).is_err());
    assert!(serde_json::from_str::<Permutation>("[1,1]").is_err());
}
