//! `.npz` and `.npy` files built byte by byte. `tests/scipy_interop.py` tests against SciPy itself.

use std::io::Write;

use segsparse::io::{Reader, Writer};

use super::{parse_matrix, parse_vector};
use crate::support::assert_error;
use crate::support::inputs::build_matrix;

/// `shape` is the content of a Python tuple.
pub fn encode_npy(dtype: &str, shape: &str, is_fortran_order: bool, data: &[u8]) -> Vec<u8> {
    let fortran_order = if is_fortran_order { "True" } else { "False" };
    let header =
        format!("{{'descr': '{dtype}', 'fortran_order': {fortran_order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
}

/// Big-endian doubles, which take the conversion path for every target type.
pub fn encode_doubles(shape: &str, values: &[f64]) -> Vec<u8> {
    let data: Vec<_> = values.iter().flat_map(|value| value.to_be_bytes()).collect();
    encode_npy(">f8", shape, false, &data)
}

pub fn encode_format(format_name: &str) -> Vec<u8> {
    encode_npy("|S3", "", false, format_name.as_bytes())
}

pub fn encode_npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    encode_zip(arrays.iter().map(|(name, bytes)| (format!("{name}.npy"), &bytes[..])))
}

pub fn encode_zip<'a>(members: impl IntoIterator<Item = (String, &'a [u8])>) -> Vec<u8> {
    let options =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name, options).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A 2 × 3 matrix whose second row has the columns 2, 0 and 2, with `overrides` for some arrays.
fn encode_csr(overrides: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let defaults = [
        ("format", encode_format("csr")),
        ("shape", encode_doubles("2,", &[2.0, 3.0])),
        ("indptr", encode_doubles("3,", &[0.0, 0.0, 3.0])),
        ("indices", encode_doubles("3,", &[2.0, 0.0, 2.0])),
        ("data", encode_doubles("3,", &[0.5, 0.0, 1e39])),
    ];
    encode_npz(&defaults.map(|default| {
        overrides.iter().find(|(name, _)| *name == default.0).cloned().unwrap_or(default)
    }))
}

#[test]
fn unsorted_rows_are_sorted_and_summed() {
    let expected = build_matrix::<f64>(2, 3, &[(1, 0, 0.0), (1, 2, 1e39)]);
    assert_eq!(parse_matrix(encode_csr(&[])).unwrap(), expected);
    assert_error(parse_matrix::<f32>(encode_csr(&[])), "does not fit f32");
}

#[test]
fn invalid_arrays_are_rejected() {
    for (name, bytes, message) in [
        ("indices", encode_doubles("3,", &[2.0, 3.0, 0.0]), "row 1, column 3"),
        ("indices", encode_doubles("3,", &[2.0, -1.0, 0.0]), "does not fit"),
        ("indptr", encode_doubles("3,", &[0.0, 4.0, 3.0]), "invalid row offsets"),
        ("data", encode_doubles("2,", &[1.0, 1.0]), "must have length 3"),
        ("data", encode_doubles("2,", &[1.0, 1.0, 1.0]), "longer than its header declares"),
        ("data", encode_doubles("4,", &[1.0, 1.0, 1.0]), "truncated"),
        ("data", encode_doubles("1000000000000,", &[1.0]), "above the memory limit"),
        ("data", encode_npy("|O", "3,", false, b""), "unsupported dtype \"O\""),
        ("data", encode_npy("<c16", "3,", false, b""), "the file is complex"),
        ("data", b"not an array at all".into(), "no valid .npy header"),
        ("shape", encode_doubles("2,", &[2.0, 3e9]), "too large"),
        ("format", encode_format("lil"), "\"lil\""),
    ] {
        assert_error(parse_matrix::<f64>(encode_csr(&[(name, bytes)])), message);
    }
}

#[test]
fn fortran_order_is_converted_to_row_major() {
    let archive = encode_npz(&[
        ("format", encode_format("dia")),
        ("shape", encode_doubles("2,", &[3.0, 3.0])),
        ("offsets", encode_doubles("2,", &[0.0, 1.0])),
        ("data", encode_npy("|u1", "2, 3", true, &[1, 4, 2, 5, 3, 6])),
    ]);
    let entries = [(0, 0, 1.0), (1, 1, 2.0), (2, 2, 3.0), (0, 1, 5.0), (1, 2, 6.0)];
    assert_eq!(parse_matrix(archive).unwrap(), build_matrix::<f64>(3, 3, &entries));
}

#[test]
fn boolean_duplicates_are_combined_by_disjunction() {
    let archive = encode_csr(&[("data", encode_npy("|b1", "3,", false, &[1, 0, 1]))]);
    assert_eq!(parse_matrix::<f64>(archive).unwrap().values(), [0.0, 1.0]);
}

#[test]
fn overflowing_sum_of_duplicates_is_rejected() {
    let archive = encode_csr(&[("data", encode_doubles("3,", &[3e38, 0.0, 3e38]))]);
    assert_error(parse_matrix::<f32>(archive), "row 1, column 2 (0-based) overflows f32");
}

#[test]
fn npy_is_read_as_vector_or_dense_matrix() {
    let values = [1.0, 0.0, 2.5, -3.0];
    for shape in ["4,", "4, 1", "1, 4"] {
        assert_eq!(
            parse_vector::<f32>(encode_doubles(shape, &values)).unwrap(),
            [1.0, 0.0, 2.5, -3.0]
        );
    }
    let square = encode_doubles("2, 2", &values);
    let expected = build_matrix::<f64>(2, 2, &[(0, 0, 1.0), (1, 0, 2.5), (1, 1, -3.0)]);
    assert_eq!(parse_matrix(&square).unwrap(), expected);
    assert_eq!(parse_matrix::<f64>(encode_doubles("4,", &values)).unwrap().shape(), (4, 1));
    assert_error(parse_vector::<f64>(&square), "this is a 2x2 matrix");
    assert_error(parse_matrix::<f64>(&square[..square.len() - 1]), "truncated");
    assert_error(parse_matrix::<f64>(encode_doubles("1, 2, 2", &values)), "3 dimensions");
    assert_error(parse_vector::<f64>(encode_doubles("1000000000000,", &values)), "memory limit");
}

#[test]
fn float16_is_decoded_exactly() {
    let bits: [u16; 7] = [0x3C00, 0xC100, 0x7BFF, 0x0400, 0x0001, 0xFC00, 0x7E00];
    let bytes = encode_npy("<f2", "7,", false, bits.map(u16::to_le_bytes).as_flattened());
    let values = parse_vector::<f64>(bytes).unwrap();
    let expected = [1.0, -2.5, 65504.0, 1.0 / 16384.0, 1.0 / 16_777_216.0, f64::NEG_INFINITY];
    assert_eq!(values[..6], expected);
    assert!(values[6].is_nan());
}

#[test]
fn scipy_class_round_trips() {
    assert!(Reader::new(&encode_csr(&[])[..]).unwrap().is_scipy_matrix());
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npz");
    for is_matrix in [false, true] {
        Writer::new()
            .scipy_matrix(is_matrix)
            .write_matrix(&path, &build_matrix::<f64>(1, 1, &[]))
            .unwrap();
        assert_eq!(Reader::open(&path).unwrap().is_scipy_matrix(), is_matrix);
    }
}
