//! The `segsparse` command, run as a subprocess.

mod commands;
mod errors;
mod files;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(unix)]
mod streams;

use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_segsparse");

/// The command with the space-separated `arguments`.
pub fn create_command(arguments: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(arguments.split_whitespace());
    command
}

/// The values of `--device` that can compute in f64 on this machine.
pub fn list_device_names() -> Vec<&'static str> {
    #[cfg(feature = "gpu")]
    if crate::support::devices::get_shared_gpu().is_some_and(segsparse::Gpu::supports::<f64>) {
        return vec!["cpu", "gpu"];
    }
    vec!["cpu"]
}

#[track_caller]
fn capture_stdout(command: &mut Command) -> String {
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

#[track_caller]
fn capture_json(command: &mut Command) -> Value {
    serde_json::from_str(&capture_stdout(command.arg("--json"))).unwrap()
}

#[track_caller]
fn assert_fails(command: &mut Command, exit_code: i32, expected_message: &str) {
    let assertion = command.assert().code(exit_code);
    let stderr = String::from_utf8_lossy(&assertion.get_output().stderr);
    assert!(stderr.contains(expected_message), "{stderr:?} does not contain {expected_message:?}");
}

/// A temporary working directory for commands.
struct TestDirectory(TempDir);

impl TestDirectory {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn join(&self, file_name: &str) -> PathBuf {
        self.0.path().join(file_name)
    }

    fn write_file(&self, file_name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.join(file_name), content).unwrap();
    }

    fn read_file(&self, file_name: &str) -> String {
        fs::read_to_string(self.join(file_name)).unwrap()
    }

    /// Hidden files are counted too.
    fn count_files(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    fn create_command(&self, arguments: &str) -> Command {
        let mut command = create_command(arguments);
        command.current_dir(&self.0);
        command
    }

    /// A bash script in which `$0` is the program.
    #[cfg(unix)]
    fn create_script(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-c", script, PROGRAM]).current_dir(&self.0);
        command
    }
}
