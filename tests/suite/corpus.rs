//! The command against sprs, on every real matrix in `$SEGSPARSE_DATA/matrices`, on each device.

use std::path::Path;

use segsparse::{Complex64, Coo, Csr, Scalar, io};

use crate::cli::{create_command, list_device_names};
use crate::support::oracle::{self, ExpectedMatrix};
use crate::support::{find_data_directory, inputs};

/// SpGEMM is skipped for matrices whose product needs more multiplications.
const MAX_PRODUCT_COUNT: usize = 60_000_000;

#[test]
#[ignore = "takes minutes"]
fn command_matches_sprs_on_real_matrices() {
    let Some(directory) = find_data_directory("matrices") else { return };
    let manifest = std::fs::read_to_string(directory.join("MANIFEST.tsv")).unwrap();
    for row in manifest.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>()) {
        let path = directory.join(format!("{}.mtx.gz", row[0]));
        let [rows, cols, nnz, product_count] =
            [1, 2, 3, 8].map(|column| row[column].parse::<usize>().unwrap());
        let check =
            if row[4] == "complex" { check_matrix::<Complex64> } else { check_matrix::<f64> };
        assert_eq!(
            check(&path, product_count <= MAX_PRODUCT_COUNT),
            [rows, cols, nnz],
            "{}",
            row[0]
        );
    }
}

/// Returns the matrix's row, column and entry counts.
fn check_matrix<T: Scalar>(path: &Path, checks_spgemm: bool) -> [usize; 3] {
    let a = io::read::<T>(path).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let x_path = directory.path().join("x.mtx");
    let output_path = directory.path().join("out.mtx");
    let x = inputs::generate_values::<T>(a.cols(), 1);
    io::write_vector(&x_path, &x).unwrap();

    let x_column = Csr::new(x.len(), 1, (0..=x.len()).collect(), vec![0; x.len()], x).unwrap();
    let expected_y = ExpectedMatrix::from_sprs_product(&a, &x_column);
    let transpose = oracle::compute_transpose(&a);
    let is_square = a.rows() == a.cols();
    let expected_product = checks_spgemm
        .then(|| ExpectedMatrix::from_sprs_product(&a, if is_square { &a } else { &transpose }));
    for device in list_device_names() {
        let run_to_file = |subcommand: &str, options: &[&str]| {
            let mut command = create_command(&format!("{subcommand} --device {device}"));
            command.arg(path).args(options).arg("-o").arg(&output_path).assert().success();
            format!("{subcommand} {options:?} of {} on the {device}", path.display())
        };
        for format in ["csr", "csr5"] {
            let context = run_to_file("spmv", &[x_path.to_str().unwrap(), "--format", format]);
            // sprs stores no entry for an empty row.
            let mut y_column = Coo::new(a.rows(), 1).unwrap();
            for (row, value) in io::read_vector::<T>(&output_path).unwrap().into_iter().enumerate()
            {
                if a.row(row).0.is_empty() {
                    assert_eq!(value, T::ZERO, "{context}");
                } else {
                    y_column.push(row, 0, value).unwrap();
                }
            }
            expected_y.assert_matches(&y_column.to_csr().unwrap(), &context);
        }
        let context = run_to_file("transpose", &[]);
        assert_eq!(io::read::<T>(&output_path).unwrap(), transpose, "{context}");
        if let Some(expected_product) = &expected_product {
            let context = run_to_file("spgemm", if is_square { &[] } else { &["--transpose-b"] });
            expected_product.assert_matches(&io::read::<T>(&output_path).unwrap(), &context);
        }
    }
    [a.rows(), a.cols(), a.nnz()]
}
