//! Pipes, redirections, signals and failing writes.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use segsparse::{Complex64, gallery, io};

use super::{PROGRAM, TestDirectory, assert_fails, capture_stdout};
use crate::support::report_skipped;

#[test]
fn failed_write_leaves_no_file() {
    let directory = TestDirectory::new();
    let script = "trap '' XFSZ; ulimit -f 8; exec \"$0\" convert gallery:mesh:50 -o out.mtx";
    assert_fails(&mut directory.create_script(script), 1, "out.mtx: ");
    assert_eq!(directory.count_files(), 0);
}

/// Runs `setup_script`, starts a slow write, and sends `signal_name` once a file has appeared.
fn signal_during_write(
    directory: &TestDirectory,
    setup_script: &str,
    signal_name: &str,
) -> ExitStatus {
    let script =
        format!("{setup_script} exec \"$0\" convert gallery:uniform:100000 -o out.mtx.bz2");
    let mut child = Command::new("bash")
        .args(["-c", &script, PROGRAM])
        .current_dir(&directory.0)
        .spawn()
        .unwrap();
    while directory.count_files() == 0 && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    directory.create_script(&format!("kill -{signal_name} {}", child.id())).assert().success();
    child.wait().unwrap()
}

/// Background jobs inherit an ignored SIGINT, and `nohup` an ignored SIGHUP.
fn is_signal_inherited_as_ignored(directory: &TestDirectory, signal_name: &str) -> bool {
    directory.create_script(&format!("kill -{signal_name} $$")).ok().is_ok()
}

#[test]
fn signalled_write_leaves_no_file() {
    let directory = TestDirectory::new();
    for (signal_name, signal) in [("HUP", 1), ("INT", 2), ("TERM", 15)] {
        if is_signal_inherited_as_ignored(&directory, signal_name) {
            report_skipped(&format!("SIG{signal_name}, which this process ignores"));
            continue;
        }
        assert_eq!(signal_during_write(&directory, "", signal_name).signal(), Some(signal));
        assert_eq!(directory.count_files(), 0);
    }
    let script = "ulimit -c 0 -f 8; exec \"$0\" convert gallery:mesh:50 -o out.mtx";
    directory.create_script(script).assert().failure();
    assert_eq!(directory.count_files(), 0);
}

#[test]
fn ignored_signal_does_not_cancel_write() {
    let directory = TestDirectory::new();
    assert!(signal_during_write(&directory, "trap '' HUP;", "HUP").success());
    assert!(directory.join("out.mtx.bz2").is_file());
}

#[test]
fn closed_pipe_preserves_exit_code_of_failed_solve() {
    for output_option in ["-o -", "--json", ""] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let arguments =
            format!("solve gallery:poisson2d:9 --precond none --max-iter 1 {output_option}");
        let output = Command::new(PROGRAM)
            .args(arguments.split_whitespace())
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(3), "{output:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn unwritable_stderr_does_not_panic() {
    TestDirectory::new().create_script("\"$0\" info missing.mtx 2> /dev/full").assert().code(1);
}

#[test]
fn named_pipes_are_read_in_order() {
    let directory = TestDirectory::new();
    // Each file is larger than a pipe's buffer.
    let real = gallery::poisson2d::<f64>(100).unwrap();
    let complex = real.map(|value| Complex64::new(0.0, value)).unwrap();
    io::write(directory.join("real.mtx"), &real).unwrap();
    io::write(directory.join("complex.mtx"), &complex).unwrap();
    directory.create_script("mkfifo f1 f2 f3").assert().success();
    for (a, b) in [("real", "real"), ("real", "complex"), ("complex", "real")] {
        let producer = format!("cat {a}.mtx > f1; cat {b}.mtx > f2; cat real.mtx > f3");
        let script = format!("({producer}) &> /dev/null & exec \"$0\" spgemm f1 f2 --mask f3 -o -");
        let actual =
            capture_stdout(directory.create_script(&script).timeout(Duration::from_secs(60)));
        let arguments = format!("spgemm {a}.mtx {b}.mtx --mask real.mtx -o -");
        assert!(actual == capture_stdout(&mut directory.create_command(&arguments)), "{a} × {b}");
    }
}

#[test]
fn closed_pipe_exits_silently() {
    let script = "set -o pipefail; \"$0\" convert gallery:mesh:200 -o - | head -c 14";
    TestDirectory::new()
        .create_script(script)
        .assert()
        .success()
        .stdout("%%MatrixMarket")
        .stderr("");
}

#[test]
#[cfg(target_os = "linux")]
fn redirected_descriptor_is_appended_to() {
    let directory = TestDirectory::new();
    let script = "echo kept > log; \"$0\" convert gallery:arrow:1 -o /dev/fd/1 >> log";
    directory.create_script(script).assert().success();
    assert!(directory.read_file("log").starts_with("kept\n%%MatrixMarket"));
}
