//! Compares reading to CSR and writing with SciPy. The files are in the page cache.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use segsparse::Symmetry::{self, General, Symmetric};
use segsparse::io::{self, Writer};
use segsparse::{Csr, gallery};
use serde_json::json;

use crate::Context;
use crate::baselines::{Request, SCIPY};
use crate::checksum::Checksum;
use crate::harness::{Implementation, Role, SEGSPARSE, Timings, run_interleaved};
use crate::kernels::build_speedup_cell;
use crate::machine::measure_peak_memory;
use crate::matrices::{compute_memory_ratio, randomize_values};
use crate::table::Cell::{Cost, Count, Seconds};
use crate::table::{Row, Tables, exclude_if_small};

/// `mmread` and `mmwrite` are parallel, unlike SciPy's kernels.
const BASELINES: &[(&str, Role)] = &[(SCIPY, Role::Baseline)];

#[derive(Clone, Copy, PartialEq)]
enum EntryOrder {
    Rows,
    Columns,
    Shuffled,
}

pub fn run_benchmarks(context: &Context, tables: &mut Tables) {
    use EntryOrder::{Columns, Rows, Shuffled};

    let generate_matrix = |name, quick_name| {
        gallery::by_name::<f64>(if context.is_quick() { quick_name } else { name }).unwrap()
    };
    let mesh = generate_matrix("mesh:1100", "mesh:300").map(f64::abs).unwrap();
    let graph = generate_matrix("rmat:19:12", "rmat:16");
    let stencil = generate_matrix("poisson3d:100", "poisson3d:40").map(f64::abs).unwrap();
    let tiny = randomize_values(&gallery::by_name("mesh:10").unwrap());
    let small = randomize_values(&gallery::by_name("mesh:100").unwrap());
    let medium = randomize_values(&generate_matrix("mesh:350", "mesh:100"));
    let cases = [
        ("mesh by rows", &mesh, General, Rows, "mtx"),
        ("mesh by columns", &mesh, General, Columns, "mtx"),
        ("mesh, shuffled", &mesh, General, Shuffled, "mtx"),
        ("mesh, symmetric by rows", &mesh, Symmetric, Rows, "mtx"),
        ("mesh, symmetric by columns", &mesh, Symmetric, Columns, "mtx"),
        ("graph by rows", &graph, General, Rows, "mtx"),
        ("graph by columns", &graph, General, Columns, "mtx"),
        ("graph, shuffled", &graph, General, Shuffled, "mtx"),
        ("stencil with integer values", &stencil, General, Rows, "mtx"),
        ("100 rows", &tiny, General, Rows, "mtx"),
        ("10,000 rows", &small, General, Rows, "mtx"),
        ("gzip", &medium, General, Rows, "mtx.gz"),
        ("bzip2", &small, General, Rows, "mtx.bz2"),
        ("zstd", &medium, General, Rows, "mtx.zst"),
        (".npz", &mesh, General, Rows, "npz"),
    ];

    let directory = tempfile::tempdir().unwrap();
    for (name, a, symmetry, order, extension) in cases {
        if !context.matches_filter(name) {
            continue;
        }
        let path = directory.path().join(format!("a.{extension}"));
        let is_large_text = extension == "mtx" && a.rows() > small.rows();
        let title_suffix = if is_large_text { "" } else { " small and packed files" };
        if order == Rows {
            let row = build_row(name, &path, &time_write(context, a, symmetry, &path));
            tables.push(&format!("Writing{title_suffix}"), exclude_if_small(a.nnz(), row));
        } else {
            write_in_order(a, symmetry, order, &path).unwrap();
        }
        let (actual, peak_bytes) = measure_peak_memory(|| io::read::<f64>(&path).unwrap());
        assert!(&actual == a, "the file \"{name}\" was misread");
        drop(actual);
        let mut row = build_row(name, &path, &time_read(context, a, &path));
        row.push(("peak memory", Cost(compute_memory_ratio(peak_bytes, a))));
        tables.push(&format!("Reading{title_suffix}"), exclude_if_small(a.nnz(), row));
    }
}

fn build_row(name: &str, path: &Path, timings: &Timings) -> Row {
    vec![
        ("file", name.into()),
        ("bytes", Count(fs::metadata(path).unwrap().len() as usize)),
        (SEGSPARSE, Seconds(timings.get_seconds(SEGSPARSE))),
        (SCIPY, Seconds(timings.get_seconds(SCIPY))),
        ("ratio", build_speedup_cell(timings, SEGSPARSE)),
    ]
}

fn compare_with_scipy<R>(
    context: &Context,
    request: Request<'_, f64>,
    expected: &Csr<f64>,
    call: impl FnMut() -> R,
) -> Timings {
    let mut implementations = context.baselines.wrap_python_calls(request, |name, actual| {
        actual.assert_matches(&Checksum::from_matrix(expected), name)
    });
    implementations.push(Implementation::segsparse(SEGSPARSE, call));
    run_interleaved(context.round_count, implementations)
}

fn time_read(context: &Context, expected: &Csr<f64>, path: &Path) -> Timings {
    let arguments = json!({ "path": path });
    let request = Request { operation: "read", baselines: BASELINES, matrices: &[], arguments };
    compare_with_scipy(context, request, expected, || io::read::<f64>(path).unwrap())
}

/// Times writing a new file. The file from segsparse remains at `path`.
fn time_write(context: &Context, a: &Csr<f64>, symmetry: Symmetry, path: &Path) -> Timings {
    let arguments = json!({ "path": path, "symmetry": symmetry.to_string() });
    let request =
        Request { operation: "write", baselines: BASELINES, matrices: &[("a", a)], arguments };
    compare_with_scipy(context, request, a, || {
        fs::remove_file(path).unwrap();
        Writer::new().symmetry(symmetry).write_matrix(path, a).unwrap();
    })
}

fn write_in_order(
    a: &Csr<f64>,
    symmetry: Symmetry,
    order: EntryOrder,
    path: &Path,
) -> std::io::Result<()> {
    let mut entries =
        Vec::from_iter(a.entries().filter(|(row, col, _)| symmetry == General || row >= col));
    match order {
        EntryOrder::Rows => {}
        EntryOrder::Columns => entries.sort_by_key(|&(_, col, _)| col),
        EntryOrder::Shuffled => fastrand::Rng::with_seed(1).shuffle(&mut entries),
    }
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "%%MatrixMarket matrix coordinate real {symmetry}")?;
    writeln!(file, "{} {} {}", a.rows(), a.cols(), entries.len())?;
    for (row, col, value) in entries {
        writeln!(file, "{} {} {value}", row + 1, col + 1)?;
    }
    file.into_inner()?.sync_data()
}
