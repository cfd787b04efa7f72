//! Valid Matrix Market files.

use segsparse::io::{ReadOptions, Reader};
use segsparse::{Complex64, Cpu, Csr, Duplicates, Scalar, gallery};

use super::{format_mtx, parse_matrix, parse_vector};
use crate::support::assert_error;
use crate::support::inputs::{build_matrix, randomize_values};

#[track_caller]
fn parse_mtx<T: Scalar>(qualifiers: &str, body: &str) -> Csr<T> {
    parse_matrix(format_mtx(qualifiers, body)).unwrap()
}

#[test]
fn syntax_variants_give_canonical_matrix() {
    let format_general = |body| format_mtx("coordinate real general", body);
    let canonical = format_general("2 2 3\n1 1 2\n1 2 0.5\n2 2 -30\n");
    let encode_utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{FEFF}{canonical}").encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()
    };
    let variants = [
        canonical.replace('\n', "\r\n").into_bytes(),
        canonical.replace('\n', "\r").into_bytes(),
        canonical.replace(' ', " \t ").into_bytes(),
        canonical.replace('\n', " \n\n  % note\n\t").into_bytes(),
        canonical.replace("0.5\n", "0.5 % a half\n").into_bytes(),
        canonical.replace("real", "float").into_bytes(),
        canonical.to_uppercase().into_bytes(),
        canonical.trim_end().into(),
        canonical[1..].into(),
        format!("\n  {canonical}").into_bytes(),
        format!("\u{FEFF}{canonical}").into_bytes(),
        encode_utf16(u16::to_le_bytes),
        encode_utf16(u16::to_be_bytes),
        [format_general("% caf").as_bytes(), b"\xE9\n2 2 3\n2 2 -3.0D+01\n+1 1 +2.\n1 2 .5"]
            .concat(),
        format_general("2 2 4\n1 1 1.5\n1 2 5e-1\n2 2 -30\n1 1 0.5\n").into_bytes(),
        format_mtx("array real general", "2 2\n2\n0\n0.5\n-30\n").into_bytes(),
    ];
    let expected = build_matrix::<f64>(2, 2, &[(0, 0, 2.0), (0, 1, 0.5), (1, 1, -30.0)]);
    for variant in variants {
        let context = String::from_utf8_lossy(&variant);
        assert_eq!(parse_matrix(&variant).unwrap(), expected, "{context:?}");
    }
}

#[test]
fn symmetry_and_pattern_are_expanded() {
    let symmetric =
        build_matrix::<f64>(2, 2, &[(0, 0, 4.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 3.0)]);
    assert_eq!(parse_mtx("coordinate real symmetric", "2 2 3\n1 1 4\n2 1 1\n2 2 3\n"), symmetric);
    assert_eq!(
        parse_mtx("coordinate integer symmetric", "2 2 3\n1 1 4\n1 2 1\n2 2 3\n"),
        symmetric
    );
    assert_eq!(parse_mtx("array real symmetric", "2 2\n4\n1\n3\n"), symmetric);
    let skew = build_matrix::<f64>(2, 2, &[(0, 0, 0.0), (0, 1, -5.0), (1, 0, 5.0)]);
    assert_eq!(parse_mtx("coordinate real skew-symmetric", "2 2 2\n2 1 5\n1 1 0\n"), skew);
    let pattern = build_matrix::<f64>(2, 2, &[(0, 1, 1.0)]);
    assert_eq!(parse_mtx("coordinate pattern general", "2 2 1\n1 2\n"), pattern);
    let hermitian = parse_mtx::<Complex64>("coordinate complex hermitian", "2 2 1\n2 1 2 1\n");
    assert_eq!(hermitian.values(), [Complex64::new(2.0, -1.0), Complex64::new(2.0, 1.0)]);
}

#[test]
fn fortran_exponent_needs_no_letter() {
    let text = format_mtx("array real general", "4 1\n0.1-100\n-.25+101\n1.-300\n0.5d-100\n");
    assert_eq!(parse_vector::<f64>(text).unwrap(), [1e-101, -2.5e100, 1e-300, 5e-101]);
    for token in ["2020-101", "1.5-2", "1.5-012", "1.0e1-100", "1.0-1000"] {
        let text = format_mtx("array real general", &format!("1 1\n{token}\n"));
        assert_error(parse_vector::<f64>(text), "must be a number");
    }
}

#[test]
fn duplicate_rule_applies_to_values_as_written() {
    for other_entry in ["1 3 7", "3 1 7"] {
        let body = format!("3 3 3\n1 2 1\n1 2 5\n{other_entry}\n");
        let text = format_mtx("coordinate real skew-symmetric", &body);
        for (rule, expected) in
            [(Duplicates::Max, 5.0), (Duplicates::Min, 1.0), (Duplicates::Sum, 6.0)]
        {
            let reader = ReadOptions::new().duplicates(rule).read_from(text.as_bytes()).unwrap();
            let a = reader.read_matrix::<f64>().unwrap();
            assert_eq!([a.get(0, 1), a.get(1, 0)], [Some(expected), Some(-expected)], "{text}");
        }
    }
}

#[test]
fn overflowing_sum_of_duplicates_is_rejected() {
    for symmetry in ["general", "symmetric", "skew-symmetric"] {
        for other_entry in ["1 3 1", "3 1 1"] {
            let body = format!("3 3 3\n2 1 3e38\n{other_entry}\n2 1 3e38\n");
            let text = format_mtx(&format!("coordinate real {symmetry}"), &body);
            assert_error(parse_matrix::<f32>(&text), "(0-based) overflows f32");
            assert_eq!(parse_matrix::<f64>(&text).unwrap().get(1, 0), Some(6e38));
        }
    }
    let text = format_mtx("coordinate complex general", "2 1 2\n2 1 0 -1e308\n2 1 0 -1e308\n");
    assert_error(parse_vector::<Complex64>(text), "row 1, column 0");
    let a = parse_mtx::<f32>("coordinate real general", "1 1 2\n1 1 inf\n1 1 1\n");
    assert_eq!(a.values(), [f32::INFINITY]);
}

#[test]
fn values_are_rounded_once() {
    let body = "1234567 1 1\n1234567 1 9007199254740993\n";
    let a = parse_mtx::<f64>("coordinate integer general", body);
    assert_eq!(a.entries().next(), Some((1_234_566, 0, 9_007_199_254_740_992.0)));
    // Rounding to f64 first would give a tie, which then rounds down.
    let a = parse_mtx::<f32>("array real general", "1 1\n1.00000005960464477539062500001\n");
    assert_eq!(a.values(), [1.0 + f32::EPSILON]);
    assert_error(
        parse_matrix::<f32>(format_mtx("array real general", "1 1\n1e39\n")),
        "line 3: the value \"1e39\" overflows f32",
    );
}

#[test]
fn result_is_independent_of_entry_order_and_thread_count() {
    let general = randomize_values::<f64>(&gallery::rmat(13, 8, 0).unwrap(), 1);
    for (symmetry, a) in [("general", general), ("symmetric", gallery::mesh(150, 0).unwrap())] {
        let row_order: Vec<_> =
            a.entries().filter(|(row, col, _)| symmetry == "general" || row >= col).collect();
        let mut column_order = row_order.clone();
        column_order.sort_by_key(|&(_, col, _)| col);
        let mut shuffled = row_order.clone();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        if symmetry == "symmetric" {
            shuffled.iter_mut().step_by(3).for_each(|(row, col, _)| std::mem::swap(row, col));
        }
        for (entries, thread_count) in [(row_order, 1), (column_order, 3), (shuffled, 8)] {
            let lines: String = entries
                .iter()
                .map(|(row, col, value)| format!("{} {} {value:e}\n", row + 1, col + 1))
                .collect();
            let text = format_mtx(
                &format!("coordinate real {symmetry}"),
                &format!("{0} {0} {1}\n{lines}", a.rows(), entries.len()),
            );
            let cpu = Cpu::new().with_threads(thread_count).unwrap();
            let reader = ReadOptions::new().with_cpu(&cpu).read_from(text.as_bytes()).unwrap();
            assert_eq!(reader.read_matrix().unwrap(), a);
        }
    }
}

#[test]
fn header_is_read_without_body() {
    let text = format_mtx("coordinate integer symmetric", "% one\n\n%two\n7 7 1000000000000\n");
    let infinite_stream = std::io::Read::chain(text.as_bytes(), std::io::repeat(b'\n'));
    let reader = Reader::new(infinite_stream).unwrap();
    let header = reader.header().unwrap();
    assert_eq!(header.rows, 7);
    assert_eq!(header.entries, 1_000_000_000_000);
    assert_eq!(header.comment, " one\ntwo\n");
}

#[test]
fn infinity_and_nan_are_case_insensitive() {
    let text = format_mtx("array real general", "4 1\ninf\n-Infinity\nNaN\n+INF\n");
    assert_eq!(format!("{:?}", parse_vector::<f32>(text).unwrap()), "[inf, -inf, NaN, inf]");
}

#[test]
fn vector_is_read_from_row_or_column() {
    for text in [
        format_mtx("array real general", "3 1\n1\n0\n2\n"),
        format_mtx("coordinate real general", "1 3 2\n1 3 2\n1 1 1\n"),
        "%%MatrixMarket vector coordinate real general\n3 2\n3 2\n1 1\n".into(),
    ] {
        assert_eq!(parse_vector::<f64>(&text).unwrap(), [1.0, 0.0, 2.0], "{text}");
    }
    let square = format_mtx("coordinate real general", "2 2 0\n");
    assert_error(parse_vector::<f64>(square), "this is a 2x2 matrix");
}

#[test]
#[cfg(feature = "formats")]
fn public_test_files_match_expected_results() {
    let Some(directory) = crate::support::find_data_directory("matrix-market") else { return };
    let table = std::fs::read_to_string(directory.join("EXPECTED.tsv")).unwrap();
    for row in table.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>()) {
        let [name, expectation, ref statistics @ ..] = row[..] else { panic!("{row:?}") };
        match (expectation, segsparse::io::read::<Complex64>(directory.join(name))) {
            ("either", Ok(_)) if statistics[0].is_empty() => {}
            ("ok" | "either", Ok(a)) => assert_statistics(&a, statistics, name),
            ("refuse" | "either", Err(error)) => assert!(error.to_string().contains(name)),
            (_, result) => panic!("{name}: expected {expectation}, got {result:?}"),
        }
    }
}

#[cfg(feature = "formats")]
fn assert_statistics(a: &Csr<Complex64>, statistics: &[&str], name: &str) {
    let [rows, cols, nnz, alternative_nnz, sum, sum_abs] =
        std::array::from_fn(|index| statistics[index].parse::<f64>().unwrap());
    assert_eq!((a.rows() as f64, a.cols() as f64), (rows, cols), "{name}");
    assert!([nnz, alternative_nnz].contains(&(a.nnz() as f64)), "{name}");
    let actual_sum: f64 = a.values().iter().map(|value| value.re).sum();
    let actual_sum_abs: f64 = a.values().iter().map(|value| value.norm()).sum();
    for (actual, expected) in [(actual_sum, sum), (actual_sum_abs, sum_abs)] {
        let is_equal = actual == expected || actual.is_nan() && expected.is_nan();
        assert!(
            is_equal || (actual - expected).abs() <= 1e-12 * sum_abs,
            "{name}: expected {expected}, got {actual}"
        );
    }
}
