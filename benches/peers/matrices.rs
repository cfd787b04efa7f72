//! The input matrices.

use std::path::{Path, PathBuf};

use segsparse::io::{self, Reader};
use segsparse::{Coo, Csr, Scalar, gallery};

/// A file is squared only if that takes at most this many scalar products.
const MAX_PRODUCT_COUNT: usize = 200_000_000;

/// Pairs of a matrix with about ten million entries, and a tenth of that for `--quick`.
const GENERATED: [[&str; 2]; 6] = [
    ["poisson2d:1414", "poisson2d:447"],
    ["poisson3d:113", "poisson3d:52"],
    ["stencil27:72", "stencil27:34"],
    ["elasticity:35", "elasticity:17"],
    ["mesh:1200", "mesh:380"],
    ["uniform:1000000:10", "uniform:100000:10"],
];
/// The square of this graph does not fit in memory, so SpGEMM uses a smaller one.
const SPMV_GRAPH: [&str; 2] = ["rmat:20:10", "rmat:17:8"];
const SPGEMM_GRAPH: [&str; 2] = ["rmat:16:8", "rmat:13:8"];

pub const SMALL_SET: [&str; 7] = [
    "uniform:10:3",
    "poisson2d:4",
    "uniform:30:5",
    "mesh:10",
    "rmat:8",
    "uniform:1000:2",
    "poisson3d:15",
];

/// For scalar types other than f64: one matrix of each structure, in and out of cache.
pub const SCALAR_TYPE_SET: [&str; 5] =
    ["poisson2d:200", "poisson3d:80", "elasticity:20", "mesh:600", "rmat:14"];

/// A file or a gallery matrix.
pub struct MatrixSource {
    pub name: String,
    path: Option<PathBuf>,
}

impl MatrixSource {
    pub fn load(&self) -> Csr<f64> {
        self.path.as_ref().map_or_else(|| gallery::by_name(&self.name), io::read).unwrap()
    }

    pub fn is_used_for_spgemm(&self, a: &Csr<f64>, is_quick: bool) -> bool {
        let max_product_count = MAX_PRODUCT_COUNT / if is_quick { 10 } else { 1 };
        match self.path {
            Some(_) => a.rows() == a.cols() && count_products(a, a) <= max_product_count,
            None => !SPMV_GRAPH.contains(&&*self.name),
        }
    }

    /// Transposition uses the same matrices.
    pub fn is_used_for_spmv(&self) -> bool {
        !SPGEMM_GRAPH.contains(&&*self.name)
    }
}

/// The real Matrix Market files in `directory` (every second one if `is_quick`), then the gallery.
pub fn list_main_set(
    directory: Option<&Path>,
    is_quick: bool,
) -> std::io::Result<Vec<MatrixSource>> {
    let mut paths = Vec::new();
    for entry in directory.map(std::fs::read_dir).transpose()?.into_iter().flatten() {
        let path = entry?.path();
        if path.to_string_lossy().contains(".mtx") && !Reader::open(&path).unwrap().is_complex() {
            paths.push(path);
        }
    }
    paths.sort();
    let files = paths.into_iter().step_by(if is_quick { 2 } else { 1 }).map(|path| MatrixSource {
        name: path.file_prefix().unwrap().to_string_lossy().into(),
        path: Some(path),
    });
    let generated = GENERATED
        .into_iter()
        .chain([SPMV_GRAPH, SPGEMM_GRAPH])
        .map(|names| MatrixSource { name: names[usize::from(is_quick)].into(), path: None });
    Ok(files.chain(generated).collect())
}

/// Generates two factors, whose work is proportional to the given scale.
pub type FactorGenerator = fn(usize) -> [Csr<f64>; 2];

pub const EXTREME_SHAPES: [(&str, FactorGenerator); 6] = [
    ("mesh", |scale| {
        std::array::repeat(gallery::mesh((1e5 * scale as f64).sqrt() as usize, 1).unwrap())
    }),
    ("very wide", |scale| {
        let inner = 1_000_000 * scale;
        [generate_uniform(100, inner, 5000 * scale), generate_uniform(inner, 3 * inner, 2)]
    }),
    ("very tall", |scale| {
        [generate_uniform(300_000 * scale, 100, 3), generate_uniform(100, 100, 5)]
    }),
    ("mostly empty", |scale| std::array::repeat(generate_hypersparse(2_000_000 * scale))),
    ("arrow", |scale| {
        let order = 300_000 * scale;
        [gallery::arrow(order).unwrap(), generate_uniform(order, order, 4)]
    }),
    ("dense", |scale| [generate_uniform(200 * scale, 600, 600), generate_uniform(600, 600, 600)]),
];

fn generate_uniform(row_count: usize, column_count: usize, row_length: usize) -> Csr<f64> {
    gallery::uniform(row_count, column_count, row_length, 1).unwrap()
}

/// Only every hundredth row and column has entries.
fn generate_hypersparse(order: usize) -> Csr<f64> {
    let compact = generate_uniform(order / 100, order / 100, 8);
    let triplets = compact.entries().map(|(row, col, value)| (100 * row, 100 * col, value));
    Coo::from_triplets(order, order, triplets).unwrap().to_csr().unwrap()
}

/// The pattern of `a` with positive values that do not repeat.
pub fn randomize_values<T: Scalar>(a: &Csr<f64>) -> Csr<T> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut randomized = a.cast::<T>().unwrap();
    randomized.values_mut().fill_with(|| {
        T::from_parts(0.5 + rng.f64(), if T::TYPE.is_complex() { rng.f64() } else { 0.0 }).unwrap()
    });
    randomized
}

/// The number of scalar products in A·B.
pub fn count_products(a: &Csr<f64>, b: &Csr<f64>) -> usize {
    a.indices().iter().map(|&row| b.row(row as usize).0.len()).sum()
}

/// The size of `a` with 64-bit offsets, as segsparse stores it.
pub fn compute_size_in_bytes(a: &Csr<f64>) -> f64 {
    (8 * a.rows() + 12 * a.nnz()) as f64
}

/// `peak_bytes` divided by the size of `a`, if `a` is large enough for that to be meaningful.
pub fn compute_memory_ratio(peak_bytes: Option<f64>, a: &Csr<f64>) -> Option<f64> {
    let matrix_bytes = compute_size_in_bytes(a);
    peak_bytes.filter(|_| matrix_bytes > 5e7).map(|peak_bytes| peak_bytes / matrix_bytes)
}
