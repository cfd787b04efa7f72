//! Exit codes and error messages.

use super::{TestDirectory, assert_fails, create_command};
use crate::files::format_mtx;

#[test]
fn failure_reports_cause_and_preserves_output_file() {
    let directory = TestDirectory::new();
    directory.write_file("out.mtx", "old");
    directory.write_file("cut.mtx", format_mtx("coordinate real general", "2 2 2\n1 1 1\n2 2"));
    for (arguments, exit_code, message) in [
        ("transpose cut.mtx", 1, "cut.mtx: line 4: the value is missing"),
        ("transpose missing.mtx", 1, "missing.mtx"),
        ("spgemm gallery:arrow:3 gallery:arrow:4", 1, "a 3x3 matrix by a 4x4 matrix"),
        ("spgemm gallery:arrow:1000000", 1, "above the memory limit"),
        ("spgemm gallery:arrow:2000 --memory-limit 1MiB", 1, "above the memory limit of 1.0 MiB"),
        ("spmv gallery:arrow:3 --device gpu", 1, "no GPU is available"),
        ("spmv gallery:arrow:3 gallery:arrow:3", 1, "expected a vector"),
        ("spmv gallery:arrow:3 --format coo", 2, "invalid value"),
        ("spgemm - -", 2, "standard input"),
    ] {
        let mut command = directory.create_command(&format!("{arguments} -o out.mtx"));
        assert_fails(command.env("WGPU_BACKEND", "noop"), exit_code, message);
    }
    assert_eq!(directory.read_file("out.mtx"), "old");
    assert_eq!(directory.count_files(), 2);
}

#[test]
fn invalid_option_value_is_usage_error() {
    assert_fails(
        &mut create_command("solve gallery:arrow:3 --precond magic"),
        2,
        "possible values",
    );
    assert_fails(&mut create_command("solve gallery:arrow:3 --rtol inf"), 2, "below 1");
}
