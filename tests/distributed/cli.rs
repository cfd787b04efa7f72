//! Compares `--distributed` with the same command in one process.

use std::path::Path;

use assert_cmd::Command;
use segsparse::{Csr, io};
use serde_json::Value;

use crate::support::create_mpirun_command;

const PROGRAM: &str = env!("CARGO_BIN_EXE_segsparse");
const RANK_COUNT: usize = 3;

pub fn check_commands(directory: &Path) {
    let run_distributed = |arguments: &str| {
        let mut command = create_mpirun_command(RANK_COUNT);
        command.current_dir(directory).arg(PROGRAM).args(arguments.split(' '));
        command.arg("--distributed").assert()
    };
    for arguments in [
        "spmv graph.mtx.gz x.mtx --transpose",
        "spgemm graph.mtx.gz --transpose-b --top-k 3",
        "solve gallery:poisson2d:8 x.mtx --rtol 1e-12",
    ] {
        let run = run_distributed(&format!("{arguments} -o distributed.mtx --json")).success();
        let report: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
        assert_eq!(report["ranks"], RANK_COUNT);
        let mut serial_command = Command::new(PROGRAM);
        serial_command.current_dir(directory).args(arguments.split(' ')).args(["-o", "serial.mtx"]);
        serial_command.assert().success();
        let [actual, expected]: [Csr<f64>; 2] =
            ["distributed.mtx", "serial.mtx"].map(|name| io::read(directory.join(name)).unwrap());
        approx::assert_abs_diff_eq!(actual, expected, epsilon = 1e-9);
    }
    for (arguments, exit_status, message) in [
        ("spmv invalid0.mtx", 1, "invalid0.mtx: line 8"),
        ("solve gallery:poisson2d:8 --precond none --max-iter 2", 3, "iteration limit"),
        ("info x.mtx", 2, "spmv, spgemm and solve"),
    ] {
        let run = run_distributed(arguments).code(exit_status);
        let stderr = String::from_utf8_lossy(&run.get_output().stderr);
        assert!(stderr.contains(message), "{arguments}: {stderr}");
    }
}
