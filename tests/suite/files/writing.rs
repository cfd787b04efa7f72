//! What is written reads back unchanged.

use std::fs;

use bytemuck::cast_slice;
use proptest::prelude::*;
use segsparse::io::{self, Reader, Writer};
use segsparse::{Complex32, Complex64, Coo, Csr, Csr5, MatrixRef, Scalar, Symmetry, gallery};

use super::{OUTPUT_NAMES, parse_matrix};
use crate::for_each_scalar;
use crate::support::assert_error;
use crate::support::inputs::{build_matrix, create_proptest_config, randomize_values};

fn check_round_trip<T: Scalar>(bit_patterns: &[[u64; 2]], file_name: &str) {
    let values: Vec<T> = bit_patterns
        .iter()
        .map(|bits| bytemuck::pod_read_unaligned::<T>(&bytemuck::bytes_of(bits)[..size_of::<T>()]))
        .filter(|value| !(value.to_parts().0.is_nan() || value.to_parts().1.is_nan()))
        .collect();
    let triplets = values.iter().enumerate().map(|(index, &value)| (index + 1, index % 3, value));
    let a = Coo::from_triplets(values.len() + 2, 3, triplets).unwrap().to_csr().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(file_name);

    io::write(&path, &a).unwrap();
    let actual = io::read::<T>(&path).unwrap();
    assert_eq!(actual, a);
    assert_eq!(cast_slice::<T, u8>(actual.values()), cast_slice::<T, u8>(a.values()));

    let npy_path = cfg!(feature = "formats").then(|| directory.path().join("x.npy"));
    for path in npy_path.into_iter().chain([path]) {
        io::write_vector(&path, &values).unwrap();
        let actual = io::read_vector(&path).unwrap();
        assert_eq!(cast_slice::<T, u8>(&actual), cast_slice::<T, u8>(&values));
    }
}

proptest! {
    #![proptest_config(create_proptest_config(24))]

    #[test]
    fn round_trip_preserves_bits(
        mut bit_patterns in prop::collection::vec(any::<[u64; 2]>(), 0..200),
        file_name in prop::sample::select(OUTPUT_NAMES),
    ) {
        let special_values = [-0.0, f64::INFINITY, 5e-324, 7.0];
        bit_patterns.extend(special_values.map(|value| [value.to_bits(), 1 << 63]));
        for_each_scalar!(check_round_trip(&bit_patterns, file_name));
    }
}

#[test]
fn integer_values_have_no_fraction() {
    let mut text = Vec::new();
    let values = [0.0, -0.0, -1.0, 0.5, 32767.0, 32768.0, -32768.0, -65536.0];
    Writer::new().write_vector_to(&mut text, &values).unwrap();
    assert!(text.ends_with(b"\n0\n-0\n-1\n0.5\n32767\n32768\n-32768\n-65536\n"));
}

#[test]
fn large_file_round_trips_and_corruption_is_detected() {
    let directory = tempfile::tempdir().unwrap();
    let a = gallery::uniform::<Complex32>(9000, 900, 8, 0).unwrap();
    for path in OUTPUT_NAMES[1..].iter().map(|name| directory.path().join(name)) {
        io::write(&path, &a).unwrap();
        assert_eq!(io::read(&path).unwrap(), a);
        let mut bytes = fs::read(&path).unwrap();
        assert_eq!(parse_matrix(&bytes).unwrap(), a);
        let middle = bytes.len() / 2;
        for len in [100, middle, bytes.len() - 3] {
            assert_error(parse_matrix::<Complex32>(&bytes[..len]), "truncated or corrupt");
        }
        bytes[middle] ^= 4;
        assert!(parse_matrix::<Complex32>(&bytes).is_err(), "{path:?}");
    }
}

#[test]
#[cfg(feature = "formats")]
fn npz_index_arrays_span_several_blocks() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npz");
    let a = gallery::arrow::<f32>(600_000).unwrap();
    io::write(&path, &a).unwrap();
    assert_eq!(io::read(&path).unwrap(), a);
    let vector: Vec<f32> = (0..600_000).map(|index| index as f32).collect();
    io::write_vector(&path, &vector).unwrap();
    assert!(io::read_vector::<f32>(&path).unwrap() == vector);
}

#[test]
fn writer_accepts_views_transposes_and_csr5() {
    let directory = tempfile::tempdir().unwrap();
    let a = randomize_values::<Complex64>(&gallery::uniform(30, 50, 9, 0).unwrap(), 1);
    let csr5 = Csr5::from_csr(&a).unwrap();
    let transpose = a.transpose().unwrap();
    let adjoint = transpose.map(|value| value.conj()).unwrap();
    let cases: [(MatrixRef<'_, _>, _); 4] =
        [(a.view().into(), &a), ((&csr5).into(), &a), (a.t(), &transpose), (a.h(), &adjoint)];
    for (operand, expected) in cases {
        for path in OUTPUT_NAMES.iter().map(|name| directory.path().join(name)) {
            io::write(&path, operand).unwrap();
            assert_eq!(&io::read(&path).unwrap(), expected);
        }
        let mut text = Vec::new();
        Writer::new().write_matrix_to(&mut text, operand).unwrap();
        assert_eq!(&parse_matrix(text).unwrap(), expected);
    }
}

fn write_to_string<T: Scalar>(writer: Writer, a: &Csr<T>) -> segsparse::Result<String> {
    let mut text = Vec::new();
    writer.write_matrix_to(&mut text, a).map(|()| String::from_utf8(text).unwrap())
}

#[test]
fn symmetric_output_stores_one_triangle() {
    let source = randomize_values::<Complex64>(&gallery::mesh(90, 0).unwrap(), 1);
    type MirrorValue = fn(Complex64) -> Complex64;
    let cases: [(_, MirrorValue); 3] = [
        (Symmetry::Symmetric, |value| value),
        (Symmetry::SkewSymmetric, |value| -value),
        (Symmetry::Hermitian, |value| value.conj()),
    ];
    for (symmetry, mirror_value) in cases {
        let triplets = source
            .entries()
            .filter(|(row, col, _)| row >= col)
            .flat_map(|(row, col, value)| [(row, col, value), (col, row, mirror_value(value))]);
        let a = Coo::from_triplets(8100, 8100, triplets).unwrap().to_csr().unwrap();
        let text = write_to_string(Writer::new().symmetry(symmetry), &a).unwrap();
        assert_eq!(text.lines().count(), 2 + (a.nnz() + a.rows()) / 2);
        assert_eq!(parse_matrix(text).unwrap(), a, "{symmetry}");
        for (other, _) in cases.into_iter().filter(|&(other, _)| other != symmetry) {
            assert_error(
                write_to_string(Writer::new().symmetry(other), &a),
                &format!("not {other}"),
            );
        }
    }
    let writer = Writer::new().symmetry(Symmetry::Symmetric);
    let text = write_to_string(writer.clone().pattern(true), &source).unwrap();
    let pattern = parse_matrix::<f32>(text).unwrap();
    assert_eq!(pattern.pattern(), source.pattern());
    assert!(pattern.values().iter().all(|&value| value == 1.0));
    assert_error(write_to_string(writer, &build_matrix::<f64>(1, 2, &[])), "must be square");
}

#[test]
fn skew_symmetric_output_requires_zero_diagonal() {
    for diagonal in [7.0, f64::NAN] {
        let a = build_matrix::<f64>(2, 2, &[(0, 0, diagonal), (0, 1, -2.0), (1, 0, 2.0)]);
        assert!(write_to_string(Writer::new(), &a).unwrap().contains("real general"));
        let result = write_to_string(Writer::new().symmetry(Symmetry::SkewSymmetric), &a);
        assert_error(result, "row 0, column 0");
    }
}

#[test]
fn comment_lines_are_prefixed_and_wrapped() {
    let a = gallery::arrow::<f64>(3).unwrap();
    let writer = Writer::new().comment("é\n1 1 1\r2 2 2\r\n\n%%MatrixMarket");
    let text = write_to_string(writer, &a).unwrap();
    let reader = Reader::new(text.as_bytes()).unwrap();
    assert_eq!(reader.header().unwrap().comment, "é\n1 1 1\n2 2 2\n\n%%MatrixMarket\n");
    assert_eq!(reader.read_matrix().unwrap(), a);
    let text = write_to_string(Writer::new().comment("€".repeat(1 << 20)), &a).unwrap();
    assert_eq!(parse_matrix(text).unwrap(), a);
}
