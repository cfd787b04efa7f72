//! Under an address-space limit a command succeeds or reports the size it needs, and never aborts.

use std::fs;

use super::{TestDirectory, assert_fails};
use crate::files::format_mtx;
use crate::files::npz::{encode_doubles, encode_format, encode_npy, encode_npz};

/// Runs the command under a limit of `limit_mib`, and returns whether it completed.
#[track_caller]
fn run_with_limit(directory: &TestDirectory, limit_mib: u64, arguments: &str) -> bool {
    let script = format!("ulimit -v {}; exec \"$0\" {arguments} --threads 2", limit_mib << 10);
    let output = directory.create_script(&script).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    let is_completed = matches!(output.status.code(), Some(0 | 3));
    let has_size = ["iB", " B", " bytes"].iter().any(|unit| stderr.contains(unit));
    let is_rejected = output.status.code() == Some(1) && stderr.contains("memory") && has_size;
    assert!(is_completed || is_rejected, "{script}: {output:?}");
    is_completed
}

/// Raises the limit in steps smaller than any of the command's large arrays until it completes, so
/// that each of those arrays is the first to fail in some run.
#[track_caller]
fn sweep_limits(directory: &TestDirectory, arguments: &str) {
    const STEP_MIB: usize = 12;
    // Below some limit the program cannot even be loaded.
    let fails_to_start = |limit_mib: &u64| {
        let script =
            format!("ulimit -v {}; \"$0\" info gallery:arrow:1 --threads 2", limit_mib << 10);
        directory.create_script(&script).ok().is_err()
    };
    let mut limits = (STEP_MIB as u64..2048).step_by(STEP_MIB).skip_while(fails_to_start).skip(1);
    let input_count = directory.count_files();
    let arguments = format!("{arguments} -o out.npz");
    let mut rejection_count = 0;
    while !run_with_limit(directory, limits.next().expect("2 GiB is enough"), &arguments) {
        assert_eq!(directory.count_files(), input_count, "{arguments} left a file");
        rejection_count += 1;
    }
    assert!(rejection_count > 0, "{arguments} never reached the limit");
    fs::remove_file(directory.join("out.npz")).unwrap();
}

#[test]
fn kernels_never_abort() {
    let directory = TestDirectory::new();
    for limit_mib in [195, 254, 322] {
        for command in ["solve --max-iter 1", "spgemm", "transpose"] {
            run_with_limit(&directory, limit_mib, &format!("{command} gallery:poisson3d:80"));
        }
    }
}

#[test]
fn npz_output_never_aborts() {
    let directory = TestDirectory::new();
    directory.write_file("tall.mtx", format_mtx("coordinate real general", "6000000 1 0\n"));
    sweep_limits(&directory, "spmv tall.mtx");
    sweep_limits(&directory, "convert tall.mtx");
}

#[test]
fn npz_input_never_aborts() {
    const LEN: usize = 5_000_000;
    let directory = TestDirectory::new();
    let dia = encode_npz(&[
        ("format", encode_format("dia")),
        ("shape", encode_doubles("2,", &[2.0, LEN as f64 / 2.0])),
        ("offsets", encode_doubles("2,", &[0.0, 1.0])),
        ("data", encode_npy("|u1", &format!("2, {}", LEN / 2), true, &vec![1; LEN])),
    ]);
    let coo = encode_npz(&[
        ("format", encode_format("coo")),
        ("shape", encode_doubles("1,", &[1.0])),
        ("coords", encode_npy("|u1", &format!("1, {LEN}"), false, &vec![0; LEN])),
        ("data", encode_npy("|u1", &format!("{LEN},"), false, &vec![1; LEN])),
    ]);
    for archive in [dia, coo] {
        directory.write_file("a.npz", archive);
        sweep_limits(&directory, "convert a.npz");
    }
}

#[test]
fn gallery_and_edge_lists_never_abort() {
    let directory = TestDirectory::new();
    let edges: String = (1..=1_000_000u64).map(|id| format!("{id}000 {id}500\n")).collect();
    directory.write_file("edges.txt", edges);
    for operand in ["gallery:arrow:2000000", "gallery:mesh:500", "edges.txt"] {
        sweep_limits(&directory, &format!("convert {operand}"));
    }
}

#[test]
fn oversized_declarations_are_rejected() {
    let directory = TestDirectory::new();
    for (qualifiers, size_line, suffix_path, message) in [
        ("coordinate real general", "9 9 1000000000000", "", "the file ends after 1"),
        ("coordinate real general", "2000000000 9 1", "", "above the memory limit"),
        ("array real general", "2000000000 2000000000", "", "above the memory limit"),
        ("coordinate real general", "9 9 2", "/dev/zero", "line 4: the line is longer"),
    ] {
        directory.write_file("a.mtx", format_mtx(qualifiers, &format!("{size_line}\n1 1 1\n")));
        let script =
            format!("ulimit -v 1048576; cat a.mtx {suffix_path} | \"$0\" info --threads 2 -");
        assert_fails(&mut directory.create_script(&script), 1, message);
    }
}
