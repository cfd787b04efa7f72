//! The submissions, dispatches and read-backs of warm calls. These counts do not depend on the hardware.

use segsparse::solve::{Amg, Jacobi, Method, Solver};
use segsparse::{
    Backend, Csr, Format, Gpu, GpuCounters, Operator, Result, Scan, SpgemmOptions, Strategy,
    gallery,
};

use super::open_private_gpu;
use crate::support::inputs::randomize_values;

/// The counters of a call after two warm-up calls.
fn count_warm_call<R>(gpu: &Gpu, mut call: impl FnMut() -> Result<R>) -> GpuCounters {
    (0..2).for_each(|_| drop(call().unwrap()));
    let counters = gpu.count(|| call().unwrap()).1;
    assert_eq!((counters.buffers_created, counters.bind_groups_created), (0, 0));
    counters
}

fn generate_matrix(name: &str) -> Csr<f32> {
    randomize_values(&gallery::by_name(name).unwrap(), 1)
}

#[test]
fn planned_spmv_takes_one_submission_of_at_most_two_dispatches() {
    let Some(gpu) = open_private_gpu() else { return };
    for a in ["poisson2d:60", "rmat:11", "arrow:30000"].map(generate_matrix) {
        let x = gpu.zeros(a.cols()).unwrap();
        let mut y = gpu.zeros(a.rows()).unwrap();
        for format in [Format::Auto, Format::Csr, Format::Csr5] {
            let plan = gpu.plan_with(&a, format).unwrap();
            let counters = count_warm_call(&gpu, || plan.apply(2.0, &x, 0.5, &mut y));
            assert_eq!((counters.submissions, counters.readbacks), (1, 0));
            assert!((1..=2).contains(&counters.dispatches), "{format:?}: {counters:?}");
        }
    }
}

#[test]
fn spgemm_takes_three_submissions_and_two_small_readbacks() {
    let Some(gpu) = open_private_gpu() else { return };
    for a in ["poisson2d:60", "poisson2d:200", "rmat:9"].map(generate_matrix) {
        let a = gpu.upload_matrix(&a).unwrap();
        for strategy in [Strategy::Auto, Strategy::Merge] {
            let options = SpgemmOptions::new().strategy(strategy);
            let counters = count_warm_call(&gpu, || a.multiply(&a, &options));
            assert_eq!(
                (counters.submissions, counters.readbacks, counters.readback_bytes),
                (3, 2, 256)
            );
        }
    }
}

#[test]
fn selection_and_reuse_download_no_operand() {
    let Some(gpu) = open_private_gpu() else { return };
    let host_a = generate_matrix("rmat:9");
    let a = gpu.upload_matrix(&host_a).unwrap();
    let options = SpgemmOptions::new().mask(&host_a).threshold(0.1).top_k(3);
    let counters = gpu.count(|| a.multiply(&a, &options).unwrap()).1;
    assert_eq!((counters.readbacks, counters.readback_bytes), (3, 260));

    let p = generate_matrix("uniform:512:2");
    let r = p.transpose().unwrap();
    let (mut plan, counters) = gpu.count(|| gpu.plan_triple_product(&r, &host_a, &p).unwrap());
    let row_count = plan.product().rows() as u64;
    let nnz = plan.product().nnz() as u64;
    assert_eq!(counters.readback_bytes, 2 * 256 + 4 * row_count + 8 * nnz);
    let counters = gpu.count(|| plan.update(&r, &host_a, &p).map(drop).unwrap()).1;
    assert_eq!(counters.readback_bytes, 4 * nnz);
}

#[test]
fn transposition_and_scan_read_nothing_back() {
    let Some(gpu) = open_private_gpu() else { return };
    let a = gpu.upload_matrix(&generate_matrix("rmat:12")).unwrap();
    let input = gpu.zeros::<u32>(100_000).unwrap();
    let mut output = gpu.zeros(100_000).unwrap();
    for counters in [
        count_warm_call(&gpu, || a.transpose()),
        count_warm_call(&gpu, || a.transpose_with(Strategy::Merge)),
        count_warm_call(&gpu, || gpu.prepare_scan(Scan::Exclusive, &input, &mut output)?.submit()),
    ] {
        assert_eq!((counters.submissions, counters.readbacks), (1, 0));
    }
}

#[test]
fn jacobi_cg_iteration_takes_at_most_six_dispatches() {
    let Some(gpu) = open_private_gpu() else { return };
    let a = gallery::poisson2d::<f32>(50).unwrap();
    let jacobi = Jacobi::new(&gpu, &a).unwrap();
    let b = gpu.zeros(a.rows()).unwrap();
    let mut x = gpu.zeros(a.rows()).unwrap();
    for format in [Format::Auto, Format::Csr] {
        let plan = gpu.plan_with(&a, format).unwrap();
        let [short_count, long_count] = [80, 160].map(|iteration_count| {
            let mut solver = Solver::new(&gpu, Method::Cg).max_iterations(iteration_count);
            gpu.capture(|| solver.enqueue(&plan, Some(&jacobi), &b, &mut x))
                .unwrap()
                .dispatch_count()
        });
        assert!(
            (80..=6 * 80).contains(&(long_count - short_count)),
            "{format:?}: {short_count} and {long_count} dispatches"
        );
    }
}

#[test]
fn multigrid_cycle_takes_one_submission() {
    let Some(gpu) = open_private_gpu() else { return };
    let amg = Amg::new(&gpu, &gallery::poisson2d::<f32>(40).unwrap()).unwrap();
    let b = gpu.zeros(1600).unwrap();
    let mut x = gpu.zeros(1600).unwrap();
    assert_eq!(count_warm_call(&gpu, || amg.apply(1.0, &b, 0.0, &mut x)).submissions, 1);
}

#[test]
fn pooled_buffer_is_cleared_for_zeros_and_can_be_released() {
    let Some(gpu) = open_private_gpu() else { return };
    drop(gpu.upload(&[7u32; 5000]).unwrap());
    let idle_bytes = gpu.idle_bytes();
    let zeros = gpu.zeros::<u32>(5000).unwrap();
    assert!(gpu.idle_bytes() < idle_bytes);
    assert_eq!(gpu.download(&zeros).unwrap(), [0; 5000]);
    gpu.release_memory();
    assert_eq!(gpu.idle_bytes(), 0);
}
