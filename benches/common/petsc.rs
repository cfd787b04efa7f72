//! PETSc and hypre from Debian's `python3-petsc4py`, with one rank per thread. Each sample is a
//! separate `mpirun`, because idle ranks would spin while other implementations are timed.

use std::path::Path;
use std::process::Command;

use bytemuck::cast_slice;
use segsparse::{Csr, Scalar};
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Implementation, Role};

const PYTHON: &str = "/usr/bin/python3";
const SCRIPT: &str = include_str!("petsc.py");
/// These restrict Open MPI to this machine.
const MPIRUN_OPTIONS: &str =
    "--allow-run-as-root --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo";

pub fn is_installed() -> bool {
    let output = create_mpirun_command().args([PYTHON, "-c", SCRIPT]).output();
    output.is_ok_and(|output| output.status.success())
}

pub fn create_mpirun_command() -> Command {
    let mut command = Command::new("mpirun");
    command.args(MPIRUN_OPTIONS.split(' '));
    command.arg("-n").arg(rayon::current_num_threads().to_string());
    command.env("OPENBLAS_NUM_THREADS", "1").env("OMP_NUM_THREADS", "1");
    command
}

/// Writes the CSR arrays of `a` to `directory` as raw files, for NumPy to read.
pub fn write_raw_arrays<T: Scalar>(directory: &Path, name: &str, a: &Csr<T>) {
    for (extension, bytes) in [
        ("offsets", cast_slice::<_, u8>(a.offsets())),
        ("indices", cast_slice(a.indices())),
        ("values", cast_slice(a.values())),
    ] {
        std::fs::write(directory.join(format!("{name}.{extension}")), bytes).unwrap();
    }
}

/// A matrix and its near null space, in the files that `petsc.py` reads.
pub struct PetscMatrix(TempDir);

impl PetscMatrix {
    pub fn new(a: &Csr<f64>, near_null_space: &[Vec<f64>]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        write_raw_arrays(directory.path(), "a", a);
        let path = directory.path().join("near_null_space");
        std::fs::write(path, cast_slice(&near_null_space.concat())).unwrap();
        Self(directory)
    }

    /// `task` is `multiply`, or the PETSc options of a solve.
    pub fn create_baseline(&self, name: &'static str, task: String) -> Implementation<'_> {
        let time_calls = move |call_count: usize| {
            let request =
                json!({ "directory": self.0.path(), "task": task, "call_count": call_count });
            let arguments = [PYTHON, "-c", SCRIPT, &request.to_string()];
            let output = create_mpirun_command().args(arguments).output().unwrap();
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
                panic!("{name} failed: {}", String::from_utf8_lossy(&output.stderr))
            })
        };
        Implementation { name, role: Role::Baseline, time_calls: Box::new(time_calls) }
    }
}
