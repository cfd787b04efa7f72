//! Tar archives and compressed streams.

use std::io::Write;

use super::npz::encode_zip;
use super::{format_mtx, parse_matrix};
use crate::support::assert_error;

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A gzipped tar archive whose i-th member, counting from 1, is the 1 × 1 matrix (i).
fn create_archive(member_paths: &[&str]) -> Vec<u8> {
    create_archive_with(tar::Header::new_gnu, member_paths)
}

fn create_archive_with(create_header: fn() -> tar::Header, member_paths: &[&str]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (value, path) in (1..).zip(member_paths) {
        let text = format_mtx("array real general", &format!("1 1\n{value}\n"));
        let mut header = create_header();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    compress_gzip(&builder.into_inner().unwrap())
}

#[test]
fn archive_gives_main_matrix() {
    let long_path = format!("{0}/{0}.mtx", "n".repeat(90));
    for (paths, expected) in [
        (&["ex_5/ex_5.mtx", "ex_5/ex_5_b.mtx", "ex_5/other.mtx"][..], 1.0),
        (&["ex/ex_b.mtx", "ex/ex_coord.mtx", "ex/README.txt", "ex/._ex.mtx", "ex/ex.mtx"], 5.0),
        (&["notes.txt", "./only.mtx"], 2.0),
        (&[&long_path], 1.0),
        (&["data/data_big.mtx", "data/notes.txt"], 1.0),
        (&["ex/ex_b.mtx", "ex/other.mtx", "ex/ex.mtx"], 3.0),
    ] {
        let a = parse_matrix::<f64>(create_archive(paths)).unwrap();
        assert_eq!(a.values(), [expected], "{paths:?}");
    }
}

#[test]
fn ambiguous_archive_is_rejected() {
    for (paths, message) in [
        (&["a.mtx", "b.mtx"][..], "both \"a.mtx\" and \"b.mtx\""),
        (&["run/run_1.mtx", "run/rhs.mtx"], "both \"run/run_1.mtx\" and \"run/rhs.mtx\""),
        (&["run/rhs.mtx", "run/run_1.mtx"], "both"),
        (&["run/run_1.mtx", "run/run_2.mtx"], "both"),
        (&["a/a.mtx", "a/a_b.mtx", "b/b.mtx"], "both \"a/a.mtx\" and \"b/b.mtx\""),
        (&["a/a_1.mtx", "b/b.mtx"], "both"),
        (&["notes.txt"], "no .mtx file"),
    ] {
        assert_error(parse_matrix::<f64>(create_archive(paths)), message);
    }
}

#[test]
fn every_tar_version_is_read() {
    for create_header in [tar::Header::new_old, tar::Header::new_ustar, tar::Header::new_gnu] {
        let archive = create_archive_with(create_header, &["notes.txt", "a.mtx"]);
        assert_eq!(parse_matrix::<f64>(archive).unwrap().values(), [2.0]);
    }
}

#[test]
fn truncated_archive_is_rejected() {
    for paths in
        [&["ex/ex.mtx", "ex/ex_b.mtx"][..], &["ex/ex_b.mtx", "ex/ex.mtx"], &["ex/ex_b.mtx"]]
    {
        let archive = create_archive(paths);
        for len in 10..archive.len() {
            assert_error(parse_matrix::<f64>(&archive[..len]), "truncated");
        }
    }
}

#[test]
fn zero_padding_after_stream_is_skipped() {
    let compress_bzip2 = |bytes: &[u8]| {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let header = format_mtx("array real general", "1 1\n");
    for compress in [compress_gzip, compress_bzip2] {
        for padding_len in [1, 511, 100_000] {
            let padding = vec![0; padding_len];
            let parts = [compress(header.as_bytes()), padding.clone(), compress(b"7\n"), padding];
            let mut bytes = parts.concat();
            assert_eq!(parse_matrix::<f64>(&bytes).unwrap().values(), [7.0]);
            bytes.extend(b"trailing garbage");
            assert_error(parse_matrix::<f64>(&bytes), "corrupt");
        }
    }
}

#[test]
fn zstd_long_window_is_read() {
    let text = format_mtx("array real general", "1 1\n7\n");
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(text.as_bytes()).unwrap();
    let mut bytes = encoder.finish().unwrap();
    // The window descriptor is patched, because an encoder would allocate the whole window.
    bytes[5] = (28 - 10) << 3;
    assert_eq!(parse_matrix::<f64>(&bytes).unwrap().values(), [7.0]);
    bytes[5] = (41 - 10) << 3;
    assert_error(parse_matrix::<f64>(&bytes), "the zstd window needs at least 2.0 TiB");
}

#[test]
fn unsupported_format_is_named() {
    let harwell_boeing = format!(
        "{:72}{:8}\n{:14}{:14}{:14}{:14}\nRUA{:25}{:14}{:14}\n(16I5)          (16I5)\n",
        "A title", "KEY", 3, 1, 1, 1, 2, 2, 2
    );
    for (bytes, name) in [
        (b"\xFD7zXZ\0\0".to_vec(), "compressed with xz"),
        (b"\x89HDF\r\n\x1A\n".to_vec(), "HDF5"),
        (b"PAR1\x15\x04".to_vec(), "Parquet"),
        (compress_gzip(harwell_boeing.as_bytes()), "Harwell-Boeing"),
        (harwell_boeing.to_lowercase().replace('\n', "\r\n").into_bytes(), "Harwell-Boeing"),
        (encode_zip([("xl/workbook.xml".into(), &[][..])]), ".xlsx"),
    ] {
        assert_error(parse_matrix::<f64>(bytes), name);
    }
}
