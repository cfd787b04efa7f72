//! A user's closure, in `filter` or as a progress callback, cannot hang or poison the row builder.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rayon::prelude::*;
use segsparse::{CancellationToken, Cpu, Csr, ErrorKind, Kernels, SpgemmOptions, gallery};

use crate::support::devices::list_test_devices;

const TIMEOUT: Duration = Duration::from_secs(300);

/// Runs `test` outside a pool and then inside it, and fails if it does not end.
fn run_with_timeout(test: fn(&Cpu)) {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap());
        let cpu = Cpu::new().with_pool(Arc::clone(&pool));
        test(&cpu);
        pool.install(|| test(&cpu));
        sender.send(()).unwrap();
    });
    receiver.recv_timeout(TIMEOUT).expect("the test must end without a panic");
}

/// A matrix with about 60 tiles for `filter`.
fn build_filter_input() -> Csr<f32> {
    gallery::uniform(80_000, 80_000, 8, 0).unwrap()
}

/// Calls `action` in a few rows of a filter, and checks the result.
fn check_filter(cpu: &Cpu, action: fn()) {
    let a = build_filter_input();
    let keep = |row: usize, col: usize, _| {
        if row % 20_000 == 7 {
            action();
        }
        col < row
    };
    let actual = cpu.install(|| a.filter(keep)).unwrap();
    assert!(actual.entries().eq(a.entries().filter(|&(row, col, _)| col < row)));
}

/// Calls `action` in each progress report of a product, and checks the result.
fn check_progress(cpu: &Cpu, action: fn()) {
    let a = gallery::uniform::<f32>(20_000, 20_000, 8, 0).unwrap();
    let options = SpgemmOptions::new().on_progress(move |progress| {
        if progress.done > 0 {
            action();
        }
        ControlFlow::Continue(())
    });
    assert!(cpu.spgemm_with(&a, &a, &options).unwrap() == cpu.spgemm(&a, &a).unwrap());
}

fn check_both(cpu: &Cpu, action: fn()) {
    check_filter(cpu, action);
    check_progress(cpu, action);
}

#[test]
fn closure_may_yield() {
    run_with_timeout(|cpu| check_both(cpu, || (0..8).for_each(|_| _ = rayon::yield_now())));
}

#[test]
fn closure_may_start_parallel_work() {
    run_with_timeout(|cpu| {
        check_both(cpu, || {
            let a = gallery::poisson2d::<f32>(40).unwrap();
            assert!((0..8).into_par_iter().all(|_| (&a * &a).nnz() > a.nnz()));
        });
    });
}

#[test]
fn slow_closure_keeps_row_order() {
    run_with_timeout(|cpu| check_both(cpu, || std::thread::sleep(Duration::from_millis(10))));
}

#[test]
fn closure_panic_reaches_caller_and_leaves_cpu_usable() {
    run_with_timeout(|cpu| {
        // With one thread, the caller is sure to compute a tile and so to report it.
        let serial_cpu = Cpu::new().with_threads(1).unwrap();
        let raise_panic = || resume_unwind(Box::new("from the closure"));
        for check in [&(|| check_filter(cpu, raise_panic)) as &dyn Fn(), &|| {
            check_progress(&serial_cpu, raise_panic)
        }] {
            let payload = catch_unwind(AssertUnwindSafe(check)).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&"from the closure"));
        }
        // With more threads it may panic or not, but must end.
        _ = catch_unwind(AssertUnwindSafe(|| check_progress(cpu, raise_panic)));
        check_both(cpu, || ());
        check_both(&serial_cpu, || ());
    });
}

#[test]
fn cancellation_stops_between_tiles() {
    let a = build_filter_input();
    let token = CancellationToken::new();
    let cpu = Cpu::new().with_threads(1).unwrap().with_cancellation(token.clone());
    let call_count = AtomicUsize::new(0);
    let keep = |_, _, _| {
        if call_count.fetch_add(1, Relaxed) == a.nnz() / 2 {
            token.cancel();
        }
        true
    };
    assert_eq!(cpu.install(|| a.filter(keep)).unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(call_count.into_inner() < a.nnz() * 6 / 10);
}

#[test]
fn progress_callback_can_cancel() {
    let a = gallery::uniform::<f32>(40_000, 40_000, 8, 0).unwrap();
    let options = SpgemmOptions::new().memory_budget(32 << 20).on_progress(|progress| {
        if progress.done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    for test_device in list_test_devices::<f32>() {
        let is_cpu = test_device.name.contains("thread");
        let device =
            if is_cpu { Cpu::new().with_threads(1).unwrap().into() } else { test_device.device };
        assert_eq!(device.spgemm_with(&a, &a, &options).unwrap_err().kind(), ErrorKind::Cancelled);
    }
}
