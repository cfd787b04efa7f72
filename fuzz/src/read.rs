//! Any input gives an error or a valid matrix, and that matrix survives a write and a read.

#![no_main]

use segsparse::io::{ReadOptions, Reader, Writer};
use segsparse::{Complex32, Csr, Scalar};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    segsparse::memory::set_limit(Some(1 << 20));
    // The last byte selects the options, so that any real file is a seed.
    let is_set = |bit: u8| input.last().is_some_and(|flags| flags >> bit & 1 == 1);
    let options =
        ReadOptions::new().edge_list(is_set(0)).undirected(is_set(1)).unweighted(is_set(2));
    if is_set(4) {
        check_round_trip::<Complex32>(&options, input);
    } else {
        check_round_trip::<f64>(&options, input);
    }
});

fn check_round_trip<T: Scalar>(options: &ReadOptions, input: &[u8]) {
    _ = options.read_from(input).and_then(Reader::read_vector::<T>);
    let Ok(expected) = options.read_from(input).and_then(Reader::read_matrix::<T>) else { return };
    segsparse::memory::set_limit(None);
    let mut text = Vec::new();
    Writer::new().write_matrix_to(&mut text, &expected).unwrap();
    let actual: Csr<T> = Reader::new(&text[..]).unwrap().read_matrix().unwrap();
    assert_eq!(actual.pattern(), expected.pattern());
    // As text, NaN equals NaN.
    assert_eq!(format!("{:?}", actual.values()), format!("{:?}", expected.values()));
}
