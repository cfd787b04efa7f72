//! A user's closure may panic, yield to rayon or start parallel work inside any call.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rayon::prelude::*;
use segsparse::{Cpu, Csr, Kernels, SpgemmOptions, gallery};

const TIMEOUT: Duration = Duration::from_secs(240);

type Hook = Arc<dyn Fn() + Send + Sync>;
/// A call whose closure runs a hook now and then.
type Call = fn(&Csr<f64>, Hook) -> Csr<f64>;

fn run_hook_on_some_rows(row: usize, hook: &Hook) {
    if row % 5000 == 4999 {
        hook();
    }
}

const CALLS: [Call; 4] = [
    |a, hook| {
        let keep = |row, col, _| {
            run_hook_on_some_rows(row, &hook);
            row >= col
        };
        a.filter(keep).unwrap()
    },
    |a, hook| {
        let mut a = a.clone();
        a.update(|row, _, value| {
            run_hook_on_some_rows(row, &hook);
            2.0 * value
        });
        a
    },
    |a, hook| {
        let mut a = a.clone();
        a.update_rows(|row, _, values| {
            run_hook_on_some_rows(row, &hook);
            values.reverse();
        });
        a
    },
    |a, hook| {
        let options = SpgemmOptions::new().on_progress(move |_| {
            hook();
            ControlFlow::Continue(())
        });
        Cpu::new().spgemm_with(a, a, &options).unwrap()
    },
];

/// Runs `check(call, a, expected)` for each call and thread count, from outside the pool and from
/// inside it. Fails if that exceeds [`TIMEOUT`].
fn check_each_call(check: fn(Call, &Csr<f64>, &Csr<f64>)) {
    let (sender, receiver) = mpsc::channel::<()>();
    let thread = std::thread::spawn(move || {
        let _sender = sender;
        let a = gallery::poisson2d::<f64>(250).unwrap();
        for call in CALLS {
            let expected = call(&a, Arc::new(|| ()));
            for thread_count in [1, 2, 8] {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build();
                let pool = Arc::new(pool.unwrap());
                let cpu = Cpu::new().with_pool(Arc::clone(&pool));
                cpu.install(|| check(call, &a, &expected));
                pool.install(|| check(call, &a, &expected));
            }
        }
    });
    assert_eq!(receiver.recv_timeout(TIMEOUT), Err(mpsc::RecvTimeoutError::Disconnected));
    thread.join().unwrap();
}

fn check_hook_is_harmless(call: Call, a: &Csr<f64>, expected: &Csr<f64>, hook: fn()) {
    let call_count = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&call_count);
    let counting_hook = move || {
        counter.fetch_add(1, Relaxed);
        hook();
    };
    assert!(call(a, Arc::new(counting_hook)) == *expected);
    assert!(call_count.load(Relaxed) > 0);
}

#[test]
fn panic_in_closure_reaches_caller_and_later_calls_succeed() {
    check_each_call(|call, a, expected| {
        let hook = Arc::new(|| resume_unwind(Box::new("from the closure")));
        let panic = catch_unwind(AssertUnwindSafe(|| call(a, hook))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"from the closure"));
        check_hook_is_harmless(call, a, expected, || ());
    });
}

#[test]
fn closure_may_yield_to_rayon() {
    check_each_call(|call, a, expected| {
        check_hook_is_harmless(call, a, expected, || _ = rayon::yield_now());
    });
}

#[test]
fn closure_may_start_parallel_work() {
    check_each_call(|call, a, expected| {
        check_hook_is_harmless(call, a, expected, || {
            assert_eq!((0..1000).into_par_iter().sum::<u32>(), 499_500);
            let nested = gallery::poisson2d::<f64>(80).unwrap();
            assert_eq!(nested.filter(|row, col, _| row == col).unwrap().nnz(), nested.rows());
        });
    });
}
