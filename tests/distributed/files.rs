//! Collective reading and writing of one file.

use std::fs;
use std::path::{Path, PathBuf};

use segsparse::ErrorKind::{InvalidData, InvalidInput, Io};
use segsparse::dist::{DistCsr, Partition, Ranks};
use segsparse::io::{self, Writer};
use segsparse::{Complex64, Device, Operator, Result, Symmetry, gallery};

use crate::inputs::{generate_values, randomize_values};
use crate::support::{
    assert_collective_error, assert_matrix_close, extract_local_part, is_last_rank,
};

/// The name of each file, and its text after `%%MatrixMarket matrix `.
const VALID_FILES: [(&str, &str); 6] = [
    (
        "crlf.mtx",
        "coordinate real general\r\n%c\r\n3 2 3\r\n1 1 1\r\n\r\n% inner\r\n3 2 2\r\n1 1 4",
    ),
    ("both triangles.mtx", "coordinate complex hermitian\n3 3 3\n2 1 1 2\n1 3 3 4\n2 2 5 0\n"),
    ("array.mtx", "array real general\n2 3\n1\n0\n3\n4\n5\n6\n"),
    ("skew.mtx", "array real skew-symmetric\n3 3\n1\n2\n3\n"),
    ("pattern.mtx", "coordinate pattern symmetric\r2 2 2\r2 1\r1 1\r"),
    ("empty.mtx", "coordinate real general\n4 4 0"),
];
/// The text of each file, and a substring of its error.
const INVALID_FILES: [(&str, &str); 5] = [
    ("coordinate real general\n9 9 6\n1 1 1\n2 2 1\n\n3 3 1\n4 4 1\n5 5 text\n6 0 1\n", "line 8"),
    ("coordinate real general\n2 2 3\n1 1 1\n2 2 1\n", "declares 3 entries, but the file has 2"),
    ("coordinate real general\n2 2 1\n1 1 1\n2 2 1\n", "declares 1 entries, but the file has 2"),
    ("coordinate real symmetric\n3 3 3\n3 1 1\n2 2 1\n1 3 1\n", "both (3, 1) and (1, 3)"),
    ("coordinate complex general\n1 1 1\n1 1 1 1\n", "the file is complex"),
];
const VECTOR_LEN: usize = 64;

/// The plain file, and its copy with a byte-order mark, which is read as a compressed file is.
fn get_variant_paths(directory: &Path, name: &str) -> [PathBuf; 2] {
    [directory.join(name), directory.join(format!("bom {name}"))]
}

pub fn create_input_files(directory: &Path) {
    let write_variants = |name: &str, text: &str| {
        let [plain_path, bom_path] = get_variant_paths(directory, name);
        fs::write(plain_path, format!("%%MatrixMarket matrix {text}")).unwrap();
        fs::write(bom_path, format!("\u{feff}%%MatrixMarket matrix {text}")).unwrap();
    };
    VALID_FILES.iter().for_each(|(name, text)| write_variants(name, text));
    for (index, (text, _)) in INVALID_FILES.iter().enumerate() {
        write_variants(&format!("invalid{index}.mtx"), text);
    }
    let wide_text = "coordinate real general\n2 5000000000 2\n1 5000000000 1.5\n2 7 2.5\n";
    write_variants("wide.mtx", wide_text);
    let graph = randomize_values::<f64>(&gallery::rmat(6, 4, 0).unwrap(), 1);
    io::write(directory.join("graph.mtx.gz"), &graph).unwrap();
    io::write(directory.join("mesh.npz"), &gallery::mesh::<f64>(3, 0).unwrap()).unwrap();
    io::write_vector(directory.join("x.mtx"), &generate_values::<f64>(VECTOR_LEN, 1)).unwrap();
    let large_mesh = gallery::mesh::<f64>(300, 0).unwrap();
    let writer = Writer::new().symmetry(Symmetry::Symmetric);
    writer.write_matrix(directory.join("large.mtx"), &large_mesh).unwrap();
}

pub fn run_checks(ranks: &Ranks, directory: &Path) -> Result<()> {
    check_matrices_round_trip(ranks, directory)?;
    check_invalid_files_are_rejected(ranks, directory);
    check_vectors_round_trip(ranks, directory)
}

fn check_matrices_round_trip(ranks: &Ranks, directory: &Path) -> Result<()> {
    let paths = VALID_FILES.iter().flat_map(|(name, _)| get_variant_paths(directory, name));
    for path in paths.chain([directory.join("graph.mtx.gz")]) {
        let a = DistCsr::<Complex64>::read(ranks, &path)?;
        let expected = io::read(&path)?;
        assert_matrix_close(&a, &expected, 0.0);
        let copy_name = if expected.nnz() % 2 == 0 { "copy.mtx" } else { "copy.mtx.gz" };
        a.write(directory.join(copy_name))?;
        assert_eq!(io::read::<Complex64>(directory.join(copy_name))?, expected);
    }
    // With fewer ranks, each would own 2³¹ or more columns.
    if ranks.size() >= 3 {
        let [path, copy_path] = ["wide.mtx", "wide copy.mtx"].map(|name| directory.join(name));
        DistCsr::<f64>::read(ranks, &path)?.write(&copy_path)?;
        assert_eq!(fs::read(copy_path)?, fs::read(path)?);
    }
    Ok(())
}

fn check_invalid_files_are_rejected(ranks: &Ranks, directory: &Path) {
    let read_matrix = |path| DistCsr::<f64>::read(ranks, path);
    for (index, (_, message)) in INVALID_FILES.iter().enumerate() {
        for path in get_variant_paths(directory, &format!("invalid{index}.mtx")) {
            let serial_kind = io::read::<f64>(&path).unwrap_err().kind();
            assert_collective_error(read_matrix(path), serial_kind, message);
        }
    }
    assert_collective_error(read_matrix(directory.join("mesh.npz")), InvalidData, "Matrix Market");
    let name = if is_last_rank(ranks) { "missing.mtx" } else { "array.mtx" };
    assert_collective_error(read_matrix(directory.join(name)), Io, "missing.mtx");
    if ranks.size() > 1 {
        let name = if is_last_rank(ranks) { "skew.mtx" } else { "array.mtx" };
        assert_collective_error(
            read_matrix(directory.join(name)),
            InvalidInput,
            "the file's header",
        );
    }
}

fn check_vectors_round_trip(ranks: &Ranks, directory: &Path) -> Result<()> {
    let partition = Partition::even(ranks, VECTOR_LEN as u64);
    let expected = generate_values::<f64>(VECTOR_LEN, 1);
    let x = ranks.read_vector::<f64>(directory.join("x.mtx"), &partition)?;
    assert_eq!(x, extract_local_part(ranks, &partition, &expected));
    ranks.write_vector(directory.join("y.mtx"), &x)?;
    assert_eq!(io::read_vector::<f64>(directory.join("y.mtx"))?, expected);

    let result = ranks.read_vector::<f64>(directory.join("array.mtx"), &partition);
    assert_collective_error(result, InvalidData, "a vector of length 64");
    let result = ranks.write_vector(directory.join("missing/y.mtx"), &x);
    assert_collective_error(result, InvalidInput, "does not exist");
    #[cfg(target_os = "linux")]
    assert_collective_error(ranks.write_vector("/dev/full", &vec![0.5; 2000]), Io, "No space");
    Ok(())
}

/// Reads, multiplies and writes a matrix that is much larger than the fixed buffers.
pub fn process_large_file(ranks: &Ranks, directory: &Path) -> Result<()> {
    let a = DistCsr::<f64>::read(ranks, directory.join("large.mtx"))?;
    let (row_count, column_count) = a.own_shape();
    let mut y = vec![0.0; row_count];
    a.plan(&Device::auto())?.apply(1.0, &vec![1.0; column_count], 0.0, &mut y)?;
    a.mul_mat(&a)?.write(directory.join("square.mtx"))
}
