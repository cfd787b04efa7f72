//! The memory contracts. The limit and the allocator are process-wide, so this is a separate
//! program, whose one test runs the checks in sequence.

mod allocator;

use allocator::{limit_large_allocations, measure_peak};
use segsparse::solve::{Amg, Method, Solver};
use segsparse::{
    Backend, Cpu, Csr, Device, Error, ErrorKind, Format, Kernels, Operator, Result, SpgemmOptions,
    SpgemmPlan, Strategy, gallery, memory,
};

#[test]
fn memory_contracts_hold() {
    let cpu = Cpu::new().with_threads(2).unwrap();
    spgemm_scratch_is_independent_of_width(&cpu);
    spgemm_scratch_fits_budget();
    spgemm_reports_each_allocation_failure(&cpu);
    warm_plan_allocates_no_data_sized_memory(&cpu);
    warm_solver_allocates_no_data_sized_memory(&cpu);
    result_above_limit_is_refused_before_allocation(&cpu);
    result_at_limit_is_computed(&cpu);
}

/// A matrix of ones whose `row_count` rows divide `columns` equally.
fn build_ones(row_count: usize, cols: usize, columns: impl Iterator<Item = usize>) -> Csr<f32> {
    let indices: Vec<_> = columns.map(|column| column as u32).collect();
    let nnz = indices.len();
    let offsets = (0..=nnz).step_by(nnz / row_count).collect();
    Csr::new(row_count, cols, offsets, indices, vec![1.0; nnz]).unwrap()
}

fn size_in_bytes(a: &Csr<f32>) -> usize {
    8 * (a.rows() + 1 + a.nnz())
}

fn spgemm_scratch_is_independent_of_width(cpu: &Cpu) {
    let a = gallery::uniform::<f32>(50, 400, 100, 0).unwrap();
    let b = gallery::uniform(400, segsparse::MAX_DIMENSION, 50, 0).unwrap();
    for strategy in [Strategy::Auto, Strategy::Merge] {
        let options = SpgemmOptions::new().strategy(strategy);
        let (product, peak_bytes) = measure_peak(|| cpu.spgemm_with(&a, &b, &options).unwrap());
        assert!(peak_bytes < 8 * product.nnz() + (8 << 20), "{peak_bytes} bytes");
    }
}

fn spgemm_scratch_fits_budget() {
    const BUDGET: usize = 8 << 20;
    let uniform = |rows, cols, row_len| gallery::uniform(rows, cols, row_len, 0).unwrap();
    let cases = [
        ("dense multiplication", uniform(48, 1500, 700), uniform(1500, 1500, 400)),
        ("dense accumulator", uniform(64, 400, 50), uniform(400, 1 << 21, 50)),
        ("split rows", uniform(2, 3000, 3000), uniform(3000, 150_000, 600)),
    ];
    let cpu = Cpu::new().with_threads(8).unwrap();
    for (name, a, b) in cases {
        let measure_scratch = |options: SpgemmOptions<'_>| {
            cpu.release_memory();
            let (product, peak_bytes) = measure_peak(|| cpu.spgemm_with(&a, &b, &options).unwrap());
            (peak_bytes - size_in_bytes(&product), product.nnz())
        };
        let (default_bytes, expected_nnz) = measure_scratch(SpgemmOptions::new());
        let (bytes, nnz) = measure_scratch(SpgemmOptions::new().memory_budget(BUDGET as u64));
        assert_eq!(nnz, expected_nnz, "{name}");
        assert!(default_bytes > BUDGET, "{name}: {default_bytes} bytes do not test the budget");
        assert!(bytes <= BUDGET, "{name}: {bytes} bytes of scratch");
    }
}

/// Refuses the first large allocation of `compute`, then the second, and so on until it succeeds.
fn check_allocation_failures(cpu: &Cpu, name: &str, compute: impl Fn() -> Result<Csr<f32>>) {
    let expected = compute().unwrap();
    for count in 0.. {
        cpu.release_memory();
        let error = match limit_large_allocations(count, &compute) {
            Ok(actual) => return assert!(count > 0 && actual == expected, "{name}"),
            Err(error) => error,
        };
        assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{name}: {error}");
        assert!(compute().unwrap() == expected, "{name}: failure {count} left invalid scratch");
    }
}

fn spgemm_reports_each_allocation_failure(cpu: &Cpu) {
    let order = 300_000;
    let full_row = build_ones(1, order, 0..order);
    let permutation = build_ones(order, order, (0..order).map(|row| row * 7919 % order));
    let options = SpgemmOptions::new();
    let cases = [
        ("no options", options.clone()),
        ("top-k", options.clone().top_k(5)),
        ("mask", options.clone().mask(&full_row)),
    ];
    for (name, options) in cases {
        for strategy in [Strategy::Auto, Strategy::Merge] {
            let options = options.clone().strategy(strategy);
            let multiply = || cpu.spgemm_with(&full_row, &permutation, &options);
            check_allocation_failures(cpu, &format!("{name}, {strategy:?}"), multiply);
        }
    }
    let plan = || cpu.plan_spgemm(&permutation, &permutation)?.product().select_rows(&[1, 2]);
    check_allocation_failures(cpu, "plan", plan);
    let add = || cpu.install(|| Csr::linear_combination(1.0, &full_row, 2.0, &full_row));
    check_allocation_failures(cpu, "sum", add);
}

fn warm_plan_allocates_no_data_sized_memory(cpu: &Cpu) {
    let a = gallery::arrow::<f32>(500_000).unwrap();
    let x = vec![1.0; a.cols()];
    let mut y = vec![0.0; a.rows()];
    for format in [Format::Auto, Format::Csr, Format::Csr5] {
        let plan = cpu.plan_with(&a, format).unwrap();
        let peaks = [(); 3].map(|()| measure_peak(|| plan.apply(2.0, &x, 0.5, &mut y).unwrap()).1);
        assert!(peaks[2] < 32 << 10, "{format:?} allocated {peaks:?} bytes");
    }
}

fn warm_solver_allocates_no_data_sized_memory(cpu: &Cpu) {
    let a = gallery::poisson2d::<f32>(300).unwrap();
    let amg = Amg::new(cpu, &a).unwrap();
    let b = a.row_sums();
    let mut x = vec![0.0; a.rows()];
    for method in [Method::Cg, Method::Minres, Method::Bicgstab, Method::Gmres] {
        let mut solver = Solver::new(cpu, method);
        let [_, (iterations, peak_bytes)] = [(); 2].map(|()| {
            x.fill(0.0);
            measure_peak(|| solver.solve_with(amg.matrix(), &amg, &b, &mut x).unwrap().iterations)
        });
        assert!(iterations > 2, "{method} took {iterations} iterations");
        assert!(peak_bytes < 32 << 10, "{method} allocated {peak_bytes} bytes");
    }
}

fn result_above_limit_is_refused_before_allocation(cpu: &Cpu) {
    let devices = [Device::from(cpu.clone())].into_iter();
    #[cfg(feature = "gpu")]
    let devices = devices.chain(segsparse::Gpu::new().map(Device::from));
    memory::set_limit(Some(1 << 30));
    let column = build_ones(1 << 16, 1, std::iter::repeat_n(0, 1 << 16));
    for device in devices {
        let (result, peak_bytes) = measure_peak(|| device.spgemm(&column, column.t()));
        let Err(error @ Error::MemoryLimit { required, .. }) = result else {
            panic!("2^32 entries were not refused")
        };
        assert!(required >= 8 << 32 && error.to_string().contains("4294967296"), "{error}");
        assert!(peak_bytes < 64 << 20, "{peak_bytes} bytes");
    }
    // Sixteen rows that are each heavy enough to be split, and whose runs are disjoint.
    memory::set_limit(Some(16 << 20));
    let a = gallery::uniform(16, 1000, 1000, 0).unwrap();
    let b = build_ones(1000, 500_000, 0..500_000);
    let (result, peak_bytes) = measure_peak(|| cpu.spgemm(&a, &b));
    assert!(matches!(result, Err(Error::MemoryLimit { .. })));
    assert!(peak_bytes < 40 << 20, "{peak_bytes} bytes");
    assert!(matches!(Csr::<f32>::zeros(1 << 28, 1), Err(Error::MemoryLimit { .. })));
    let wide = Csr::<f32>::zeros(1, 1 << 28).unwrap();
    assert!(matches!(cpu.transpose(&wide), Err(Error::MemoryLimit { .. })));
    memory::set_limit(None);
}

fn result_at_limit_is_computed(cpu: &Cpu) {
    let a = gallery::stencil27::<f32>(24).unwrap();
    let expected = &a * &a;
    let bytes = size_in_bytes(&expected) as u64;
    memory::set_limit(Some(bytes));
    assert_eq!(cpu.spgemm(&a, &a).unwrap(), expected);
    memory::set_limit(Some(bytes - 1));
    let result = cpu.spgemm(&a, &a);
    assert!(matches!(result, Err(Error::MemoryLimit { required, .. }) if required == bytes));
    memory::set_limit(None);
}
