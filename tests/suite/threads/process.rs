//! `fork`, and limits on the process. Each test reruns itself alone in a subprocess.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use segsparse::{Cpu, ErrorKind, Kernels, gallery};

const SUBPROCESS_VARIABLE: &str = "SEGSPARSE_TEST_SUBPROCESS";

/// Runs `body` as the only test of a subprocess, after the shell command `setup`.
fn run_in_subprocess(test_name: &str, setup: &str, body: impl FnOnce()) {
    if std::env::var_os(SUBPROCESS_VARIABLE).is_some() {
        return body();
    }
    let output = Command::new("sh")
        .args(["-c", &format!("{setup} && exec \"$0\" \"$@\"")])
        .arg(std::env::current_exe().unwrap())
        .args([
            "--exact",
            &format!("threads::process::{test_name}"),
            "--test-threads=1",
            "--nocapture",
        ])
        .env(SUBPROCESS_VARIABLE, "1")
        .output()
        .unwrap();
    let log = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && log.contains(" 1 passed"), "{}: {log}", output.status);
}

/// Runs a parallel product that takes scratch.
fn check_product(cpu: &Cpu) {
    let a = gallery::poisson2d::<f64>(200).unwrap();
    let mut y = vec![1.0; a.cols()];
    cpu.spmv(1.0, a.t(), &vec![1.0; a.rows()], 1.0, &mut y).unwrap();
    assert_eq!(y.iter().sum::<f64>(), 200.0 * 200.0 + 4.0 * 200.0);
}

/// Whether a thread other than the caller takes part in a call on `cpu`.
fn has_live_worker(cpu: &Cpu) -> bool {
    let caller = std::thread::current().id();
    let has_worker_run = AtomicBool::new(false);
    let deadline = Instant::now() + Duration::from_secs(60);
    let mut a = gallery::poisson2d::<f64>(200).unwrap();
    cpu.install(|| {
        a.update_rows(|_, _, _| {
            has_worker_run.fetch_or(std::thread::current().id() != caller, Relaxed);
            while !has_worker_run.load(Relaxed) && Instant::now() < deadline {
                std::thread::yield_now();
            }
        });
    });
    has_worker_run.into_inner()
}

#[test]
fn forked_child_gets_new_pool_and_scratch() {
    run_in_subprocess(
        "forked_child_gets_new_pool_and_scratch",
        "export RAYON_NUM_THREADS=3",
        || {
            let cpus = [Cpu::new(), Cpu::new().with_threads(2).unwrap()];
            cpus.iter().for_each(check_product);
            // SAFETY: the other threads are idle workers of the pools under test.
            let child = unsafe { libc::fork() };
            if child == 0 {
                // SAFETY: `alarm` has no precondition. It ends the child if that hangs.
                unsafe { libc::alarm(200) };
                let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    assert_eq!(cpus.each_ref().map(Cpu::threads), [3, 2]);
                    for cpu in cpus {
                        assert_eq!(cpu.release_memory(), 0);
                        assert!(has_live_worker(&cpu));
                        check_product(&cpu);
                        assert!(cpu.release_memory() > 0);
                    }
                }));
                // SAFETY: the child must not return into the test harness.
                unsafe { libc::_exit(result.is_err().into()) };
            }
            let mut status = -1;
            // SAFETY: `status` is valid for writes.
            assert_eq!(unsafe { libc::waitpid(child, &raw mut status, 0) }, child);
            assert_eq!(status, 0);
            assert!(cpus.iter().all(|cpu| cpu.release_memory() > 0 && has_live_worker(cpu)));
        },
    );
}

#[test]
#[cfg(target_pointer_width = "64")]
fn failure_to_start_threads_is_an_error_or_a_serial_run() {
    // No system can map a stack of this size.
    let setup = format!("export RUST_MIN_STACK={}", 1u64 << 60);
    run_in_subprocess("failure_to_start_threads_is_an_error_or_a_serial_run", &setup, || {
        assert_eq!(Cpu::new().with_threads(2).unwrap_err().kind(), ErrorKind::Io);
        assert_eq!(Cpu::new().threads(), 1);
        check_product(&Cpu::new());
    });
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn malloc_arenas_leave_most_of_a_limited_address_space_free() {
    let setup = "unset MALLOC_ARENA_MAX && ulimit -v 2097152";
    run_in_subprocess("malloc_arenas_leave_most_of_a_limited_address_space_free", setup, || {
        let limit_without_threads = segsparse::memory::limit();
        let cpu = Cpu::new().with_threads(16).unwrap();
        let a = gallery::poisson2d::<f64>(300).unwrap();
        cpu.spgemm(&a, &a).unwrap();
        // An arena for each thread would take 1 GiB.
        let used_bytes = limit_without_threads.saturating_sub(segsparse::memory::limit());
        assert!(used_bytes < 400 << 20, "{used_bytes} bytes");
    });
}
