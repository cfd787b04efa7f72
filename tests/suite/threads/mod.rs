//! The CPU runtime: results independent of the thread count, shared handles, scratch and
//! cancellation.

mod closures;
#[cfg(unix)]
mod process;

use rayon::prelude::*;
use segsparse::{
    Backend, CancellationToken, Coo, Cpu, Csr5, Duplicates, ErrorKind, Format, Kernels, Operator,
    Scan, SpgemmOptions, SpgemmPlan, Strategy, gallery,
};

use crate::support::inputs::{self, generate_pattern, generate_values, randomize_values};

/// The bits of every kernel's result.
fn run_all_kernels(cpu: &Cpu) -> Vec<Vec<u64>> {
    let stiffness = gallery::checkerboard::<f64>(32).unwrap();
    let b = generate_values(stiffness.rows(), 1);
    let mut solution = vec![0.0; b.len()];
    let result = segsparse::solve::solve(cpu, &stiffness, &b, &mut solution, &Default::default());
    assert!(result.unwrap().best.report.converged());
    let mut results = vec![solution];

    let long_row = generate_pattern(200_000, &[5, 190_000, 0, 7], 0);
    for (pattern, b) in [
        (gallery::rmat(12, 8, 0).unwrap(), None),
        (long_row, Some(gallery::uniform(200_000, 900, 3, 0).unwrap())),
    ] {
        let a = randomize_values::<f64>(&pattern, 1);
        let b = b.as_ref().unwrap_or(&a);
        let x = generate_values(a.cols(), 2);
        let mut y = vec![0.0; a.rows()];
        cpu.spmv(1.0, &a, &x, 0.0, &mut y).unwrap();
        cpu.spmv(0.5, &Csr5::from_csr(&a).unwrap(), &x, 0.25, &mut y).unwrap();
        cpu.plan(&a).unwrap().apply_slices(2.0, &x, 1.0, &mut y).unwrap();
        let mut prefix_sums = vec![0.0; a.nnz()];
        cpu.scan(Scan::Inclusive, a.values(), &mut prefix_sums).unwrap();
        let mut column_sums = vec![0.0; a.cols()];
        cpu.spmv(1.0, a.t(), &y, 0.0, &mut column_sums).unwrap();
        results.extend([y, prefix_sums, column_sums]);

        let multiply = |options: SpgemmOptions| cpu.spgemm_with(&a, b, &options).unwrap();
        let pruned = multiply(SpgemmOptions::new().top_k(5));
        let matrices = [
            multiply(SpgemmOptions::new().mask(&pruned)),
            multiply(SpgemmOptions::new()),
            multiply(SpgemmOptions::new().strategy(Strategy::Merge)),
            cpu.plan_spgemm(&a, b).unwrap().product().clone(),
            cpu.transpose(&a).unwrap(),
            pruned,
        ];
        results.extend(matrices.map(|matrix| matrix.into_parts().2));
    }
    results.into_iter().map(|values| values.into_iter().map(f64::to_bits).collect()).collect()
}

#[test]
fn results_are_independent_of_thread_count() {
    let expected = run_all_kernels(&Cpu::new().with_threads(1).unwrap());
    for thread_count in [2, 3, 64] {
        let actual = run_all_kernels(&Cpu::new().with_threads(thread_count).unwrap());
        assert!(actual == expected, "{thread_count} threads");
    }
}

#[test]
fn spmv_handles_more_threads_than_tiles() {
    let cpu = Cpu::new().with_threads(64).unwrap();
    for order in [1, 511, 512, 513] {
        let x = generate_values(order, 1);
        let mut y = vec![7.0; order];
        cpu.spmv(1.0, &Csr5::from_csr(&inputs::build_identity(order)).unwrap(), &x, 0.0, &mut y)
            .unwrap();
        assert_eq!(y, x);
    }
}

#[test]
fn handles_and_plans_are_shared_between_threads_and_rayon_tasks() {
    let cpu = Cpu::new();
    let a = gallery::mesh::<f64>(90, 0).unwrap();
    let plan = cpu.plan(&a).unwrap();
    let x = generate_values(a.cols(), 1);
    let amg = segsparse::solve::Amg::new(&cpu, &a).unwrap();
    let compute_results = || {
        let mut y = vec![0.0; a.rows()];
        plan.apply_slices(1.0, &x, 0.0, &mut y).unwrap();
        let mut z = y.clone();
        amg.apply(1.0, &x, 0.0, &mut z).unwrap();
        (y, z, cpu.spgemm(&a, &a).unwrap())
    };
    let expected = compute_results();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| assert!(compute_results() == expected)));
        assert!((0..32).into_par_iter().all(|_| compute_results() == expected));
    });
}

#[test]
fn release_memory_frees_only_the_scratch_of_its_handle() {
    let a = gallery::poisson2d::<f64>(200).unwrap();
    let x = generate_values(a.rows(), 1);
    let multiply = |cpu: &Cpu| {
        let mut y = vec![1.0; a.cols()];
        cpu.spmv(1.0, a.t(), &x, 1.0, &mut y).unwrap();
        y
    };
    let [cpu, other_cpu] =
        [2, 2].map(|thread_count| Cpu::new().with_threads(thread_count).unwrap());
    let expected = multiply(&cpu);
    assert_eq!(other_cpu.release_memory(), 0);
    assert!(cpu.clone().release_memory() >= size_of_val(&expected[..]));
    assert_eq!(cpu.release_memory(), 0);
    assert_eq!(cpu.install(|| multiply(&Cpu::new())), expected);
    assert!(cpu.release_memory() > 0);
}

#[test]
fn cancelled_token_stops_each_kernel() {
    for order in [3, 200] {
        let a = gallery::poisson2d::<f64>(order).unwrap();
        let triplets = Coo::from_triplets(a.rows(), a.cols(), a.entries()).unwrap();
        let token = CancellationToken::new();
        let cpu = Cpu::new().with_cancellation(token.clone());
        let formats = [Format::Auto, Format::Csr, Format::Csr5];
        let plans = formats.map(|format| cpu.plan_with(&a, format).unwrap());
        token.cancel();

        let rows = a.rows();
        let x = vec![1.0; 2 * rows];
        let mut y = x.clone();
        let mut results = vec![
            cpu.spmv(1.0, &a, &x[..rows], 0.0, &mut y[..rows]),
            cpu.spmv(1.0, a.t(), &x[..rows], 0.0, &mut y[..rows]),
            cpu.spmm(1.0, &a, &x, 2, 0.0, &mut y),
            cpu.segmented_sum(a.offsets(), a.values(), &mut y[..rows]),
            cpu.transpose(&a).map(drop),
            cpu.transpose_with(&a, Strategy::Merge).map(drop),
            cpu.assemble(&triplets, Duplicates::Sum).map(drop),
        ];
        results.extend(plans.map(|plan| plan.apply_slices(2.0, &x[..rows], 1.0, &mut y[..rows])));
        for (index, result) in results.into_iter().enumerate() {
            let kind = result.map_err(|error| error.kind());
            assert_eq!(kind, Err(ErrorKind::Cancelled), "call {index} on {rows} rows");
        }
    }
}
