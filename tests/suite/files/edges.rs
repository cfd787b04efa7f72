//! Edge lists.

use segsparse::io::{self, Graph, ReadOptions};
use segsparse::{Duplicates, Result, gallery};

use super::{format_mtx, parse_matrix};
use crate::support::assert_error;
use crate::support::inputs::build_matrix;

fn parse_graph(options: ReadOptions, text: &str) -> Result<Graph<f64>> {
    options.edge_list(true).read_from(text.as_bytes())?.read_graph()
}

#[test]
fn syntax_variants_give_canonical_graph() {
    let canonical = "7 30 0.5\n30 7 2\n7 1000 -1\n";
    let commented = canonical.replace(' ', "\t").replace('\n', " # note\r\n");
    let variants = [
        canonical.into(),
        format!("# Nodes: 3\n% KONECT\n\n{commented}"),
        format!("\u{FEFF}source id,target id,weight\r\n{},,\n", canonical.replace(' ', ",")),
        "7.0,3.0e+01,0.5\n30.0,7,2\n7,1e3,-1".into(),
        format!("from to weight\n{canonical}"),
        canonical.replace(' ', " , ").replace('\n', ",\n"),
        canonical.replace(' ', ";").trim_end().into(),
        "\"from\",\"to\",\"w\"\n\"7\",\"30\",.5\n\"30\",\"7\",2\n7,1000,-1".into(),
        "7 30 0.25\n30 7 2\n7 1000 -1\n7 30 0.25".to_owned(),
    ];
    let expected = build_matrix(3, 3, &[(0, 1, 0.5), (1, 0, 2.0), (0, 2, -1.0)]);
    for text in variants {
        let graph = parse_graph(ReadOptions::new(), &text).unwrap();
        assert_eq!(graph.ids, [7, 30, 1000], "{text:?}");
        assert_eq!(graph.adjacency, expected, "{text:?}");
    }
}

#[test]
fn options_control_direction_duplicates_and_weights() {
    let read_weights = |options| {
        parse_graph(options, "1 2 5\n2 1 3\n2 2 4\n1 2 1\n").unwrap().adjacency.values().to_vec()
    };
    let undirected = ReadOptions::new().undirected(true);
    let unweighted = ReadOptions::new().unweighted(true);
    assert_eq!(read_weights(ReadOptions::new()), [6.0, 3.0, 4.0]);
    assert_eq!(read_weights(undirected.clone()), [9.0, 9.0, 4.0]);
    assert_eq!(read_weights(undirected.duplicates(Duplicates::Max)), [5.0, 5.0, 4.0]);
    assert_eq!(read_weights(unweighted.clone()), [2.0, 1.0, 1.0]);
    assert_eq!(parse_graph(unweighted, "1,2,9,2020-01-01\n").unwrap().adjacency.values(), [1.0]);
}

#[test]
fn dense_and_sparse_ids_are_renumbered_in_order() {
    let a = gallery::uniform::<f64>(20_000, 20_000, 5, 0).unwrap();
    for id_stride in [1, 3, u64::MAX / 20_000] {
        let get_id = |vertex: usize| u64::MAX - (19_999 - vertex as u64) * id_stride;
        let text: String = a
            .entries()
            .map(|(row, col, value)| format!("{} {} {value}\n", get_id(row), get_id(col)))
            .collect();
        let graph = parse_graph(ReadOptions::new(), &text).unwrap();
        assert_eq!(graph.adjacency, a);
        assert!(graph.ids.into_iter().eq((0..20_000).map(get_id)));
    }
}

#[test]
fn ambiguous_edge_reports_line_and_cause() {
    for (text, message) in [
        ("1 2\n2 3 0.5\n", "line 2: the edge has the extra field \"0.5\""),
        ("1 2 1\n2 3\n", "line 2: the weight is missing"),
        ("1 2 0,5\n", "decimal point"),
        ("1;2;0,5\n", "decimal point"),
        ("1,2,0,5\n", "line 1: the edge has the extra field \"5\""),
        ("1,2\n3 4,5\n", "line 2: the source is \"3 4\""),
        ("1,,2\n", "line 1: the target is missing"),
        ("-1 2\n", "line 1: the source is \"-1\""),
        ("ann,bob\nbob,cy\n", "line 2: the source is \"bob\""),
        (",source,target\n0,5,6\n", "line 1: the first column has no name"),
        ("weight,from,to\n1,2,3\n", "the source column is named \"weight\""),
        ("1.23457E+11,2\n", "line 1: the source is"),
        ("1 2 1e308\n1 2 1e308\n", "overflows f64"),
        ("# nothing\n", "no edges"),
    ] {
        assert_error(parse_graph(ReadOptions::new(), text), message);
    }
}

#[test]
fn edge_list_requires_extension_or_option() {
    let directory = tempfile::tempdir().unwrap();
    let read_file = |name: &str, text: &str| {
        let path = directory.path().join(name);
        std::fs::write(&path, text).unwrap();
        io::read::<f64>(path)
    };
    let body = "2 2 1\n1 1 1\n";
    for name in ["a.txt", "a.TSV", "a.csv", "a.edges", "a.el", "a.txt.gz"] {
        assert_eq!(read_file(name, body).unwrap().nnz(), 2);
        assert_eq!(read_file(name, &format_mtx("coordinate real general", body)).unwrap().nnz(), 1);
        assert_error(read_file(name, &format!("%%Matrix Market matrix\n{body}")), "banner");
    }
    assert_error(read_file("a.mtx", body), "banner");
    assert_error(parse_matrix::<f64>(body), "--edge-list");
}
