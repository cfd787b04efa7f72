//! The client of `baselines.py`, a child process that answers one JSON request per line.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use segsparse::{Complex64, Csr, Scalar};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::checksum::Checksum;
use crate::harness::{Implementation, Role};
use crate::petsc::write_raw_arrays;

/// The function `prepare_{operation}` of `baselines.py`, with its arguments.
pub struct Request<'a, T> {
    pub operation: &'a str,
    pub baselines: &'a [(&'static str, Role)],
    pub matrices: &'a [(&'a str, &'a Csr<T>)],
    pub arguments: Value,
}

pub struct PythonProcess {
    child: RefCell<Child>,
    /// Matrices are passed as raw arrays in this directory.
    directory: TempDir,
}

impl PythonProcess {
    pub fn spawn(python_env: &Path) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let child = Command::new(python_env.join("bin/python"))
            .args(["-c", include_str!("baselines.py")])
            .arg(directory.path())
            .arg(rayon::current_num_threads().to_string())
            // NumPy's BLAS threads would spin while the next implementation is timed.
            .env("OPENBLAS_NUM_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("--python-env contains bin/python");
        Self { child: child.into(), directory }
    }

    pub fn wrap_calls<T: Scalar>(
        &self,
        request: Request<'_, T>,
        check_result: impl Fn(&str, Checksum),
    ) -> Vec<Implementation<'_>> {
        let mut shapes = Map::new();
        for &(name, a) in request.matrices {
            write_raw_arrays(self.directory.path(), name, a);
            shapes.insert(name.into(), json!(a.shape()));
        }
        for (name, _) in request.baselines {
            let response = self.send_request(json!({
                "baseline": name,
                "operation": request.operation,
                "type": T::TYPE.to_string(),
                "shapes": shapes,
                "arguments": request.arguments,
            }));
            if !response.is_null() {
                check_result(name, parse_checksum(&response));
            }
        }
        // Deleting the files now prevents their write-back during the timing.
        for entry in std::fs::read_dir(&self.directory).unwrap() {
            std::fs::remove_file(entry.unwrap().path()).unwrap();
        }
        let wrap_call = |&(name, role)| {
            let time_calls = move |call_count: usize| {
                let request = json!({ "baseline": name, "call_count": call_count });
                self.send_request(request)["seconds"].as_f64().unwrap()
            };
            Implementation { name, role, time_calls: Box::new(time_calls) }
        };
        request.baselines.iter().map(wrap_call).collect()
    }

    fn send_request(&self, request: Value) -> Value {
        let mut child = self.child.borrow_mut();
        writeln!(child.stdin.as_mut().unwrap(), "{request}").expect("baselines.py is running");
        let mut response = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut response).unwrap();
        serde_json::from_str(&response).expect("baselines.py responds with JSON")
    }
}

fn parse_checksum(response: &Value) -> Checksum {
    let get_number = |key: &str| response[key].as_f64().unwrap();
    Checksum {
        nnz: get_number("nnz") as usize,
        is_sorted: response["is_sorted"] == true,
        weighted_sum: Complex64::new(get_number("re"), get_number("im")),
    }
}
