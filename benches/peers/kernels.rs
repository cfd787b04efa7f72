//! SpGEMM, SpMV and transposition. Each comparison adds one row to a table.

use segsparse::{
    Backend, Complex64, Cpu, Csr, Csr5, Kernels, SimdLevel, SpgemmOptions, Strategy, gallery,
};

use crate::baselines::{MKL_UNOPTIMIZED, crates};
use crate::checksum::Checksum;
use crate::harness::{Implementation, Role, SEGSPARSE, Timing, Timings, run_interleaved};
use crate::machine::measure_peak_memory;
use crate::matrices::{self, compute_size_in_bytes, count_products, randomize_values};
use crate::table::Cell::{self, Cost, Count, Fraction, Seconds, Speedup, Text};
use crate::table::{Row, Tables, exclude_if_small};
use crate::workload::{BaselineScalar, Kernel, Workload};
use crate::{Context, Group};

const AVX2: &str = "AVX2";
const MERGE: &str = "merge";
const UNPLANNED: &str = "no plan";
const UNPLANNED_AVX2: &str = "no plan, AVX2";
const CSR5: &str = "CSR5";
const PLANNING: &str = "planning";
const CSR5_CONVERSION: &str = "conversion to CSR5";

/// Each kernel with its name, and the headings of its ratios with AVX2 and over sprs.
const KERNELS: [(Kernel, [&str; 3]); 3] = [
    (Kernel::Spmv, ["SpMV", "SpMV with AVX2", "SpMV over sprs"]),
    (Kernel::Spgemm, ["SpGEMM", "SpGEMM with AVX2", "SpGEMM over sprs"]),
    (Kernel::Transpose, ["transposition", "transposition with AVX2", "transposition over sprs"]),
];

pub fn time_main_set(context: &Context, tables: &mut Tables) -> std::io::Result<()> {
    let arguments = &context.arguments;
    let directory = arguments.matrices.as_ref().map(|directory| arguments.base.join(directory));
    let sources = matrices::list_main_set(directory.as_deref(), context.is_quick())?;
    for source in sources.iter().filter(|source| context.matches_filter(&source.name)) {
        let a = source.load();
        if context.includes(Group::Spgemm) && source.is_used_for_spgemm(&a, context.is_quick()) {
            // SciPy drops sums that cancel, and GraphBLAS has a shortcut for equal values.
            time_spgemm(context, tables, &source.name, &randomize_values(&a));
        }
        if context.includes(Group::Spmv) && source.is_used_for_spmv() {
            time_spmv(context, tables, &source.name, &a);
        }
        if context.includes(Group::Transpose) && source.is_used_for_spmv() {
            time_transposition(context, tables, &source.name, &randomize_values(&a));
        }
    }
    Ok(())
}

fn time_spgemm(context: &Context, tables: &mut Tables, name: &str, a: &Csr<f64>) {
    let ((product, stats), peak_bytes) =
        measure_peak_memory(|| Cpu::new().spgemm_with_stats(a, a, &SpgemmOptions::new()).unwrap());
    let input_bytes = compute_size_in_bytes(a);
    let output_bytes = compute_size_in_bytes(&product);
    let memory_ratio = peak_bytes
        .filter(|_| output_bytes > 64e6)
        .map(|peak_bytes| (input_bytes + peak_bytes) / (input_bytes + output_bytes));
    let traffic_bytes = compute_min_traffic(a) + compute_min_traffic(&product);
    drop(product);

    let timings = compare_strategies(context, &Workload::new(Kernel::Spgemm, a, a));
    let mut row = vec![("matrix", name.into()), ("products", Count(stats.products as usize))];
    row.extend(build_comparison_cells(&timings, SEGSPARSE, timings.find_fastest_baseline()));
    row.extend([
        ("with AVX2", build_speedup_cell(&timings, AVX2)),
        ("by merge alone", build_speedup_cell(&timings, MERGE)),
        ("rows merged", Fraction(stats.merged_rows as f64 / a.rows() as f64)),
        ("of bandwidth", build_bandwidth_cell(context, &timings, traffic_bytes)),
        ("peak memory", Cost(memory_ratio)),
    ]);
    tables.push("SpGEMM", exclude_if_small(a.nnz(), row));
}

fn time_transposition(context: &Context, tables: &mut Tables, name: &str, a: &Csr<f64>) {
    let timings = compare_strategies(context, &Workload::new(Kernel::Transpose, a, a));
    let mut row = vec![("matrix", name.into()), ("entries", Count(a.nnz()))];
    row.extend(build_comparison_cells(&timings, SEGSPARSE, timings.find_fastest_baseline()));
    row.extend([
        ("with AVX2", build_speedup_cell(&timings, AVX2)),
        ("by merge", build_speedup_cell(&timings, MERGE)),
        ("of bandwidth", build_bandwidth_cell(context, &timings, 2.0 * compute_min_traffic(a))),
    ]);
    tables.push("Transposition", exclude_if_small(a.nnz(), row));
}

fn time_spmv(context: &Context, tables: &mut Tables, name: &str, a: &Csr<f64>) {
    let traffic_bytes = compute_min_traffic(a) + 8.0 * (a.rows() + a.cols()) as f64;
    let build_planned_row = |timings: &Timings| {
        let mut row = vec![("matrix", name.into()), ("entries", Count(a.nnz()))];
        row.extend(build_comparison_cells(timings, SEGSPARSE, timings.find_fastest_baseline()));
        row.extend([
            ("with AVX2", build_speedup_cell(timings, AVX2)),
            ("of bandwidth", build_bandwidth_cell(context, timings, traffic_bytes)),
            ("plan, in products", build_setup_cost_cell(timings, PLANNING)),
        ]);
        exclude_if_small(a.nnz(), row)
    };
    let timings = compare_spmv(context, &Workload::new(Kernel::Spmv, a, a), Vec::new());
    tables.push("SpMV, planned, stored values", build_planned_row(&timings));

    let a = &randomize_values::<f64>(a);
    let workload = &Workload::new(Kernel::Spmv, a, a);
    let csr5 = Csr5::from_csr(a).unwrap();
    let cpu = Cpu::new();
    let multiply_csr5 = |y: &mut [f64]| cpu.spmv(1.0, &csr5, &workload.x, 0.0, y).unwrap();
    let mut variants = vec![
        workload.wrap_spmv_call(CSR5, Role::Segsparse, multiply_csr5),
        Implementation::segsparse(CSR5_CONVERSION, || Csr5::from_csr(a).unwrap()),
    ];
    variants.extend(
        create_avx2_cpu().map(|cpu| wrap_one_shot(UNPLANNED_AVX2, cpu, workload, Strategy::Auto)),
    );
    let timings = compare_spmv(context, workload, variants);
    tables.push("SpMV, planned, random values", build_planned_row(&timings));

    let baseline = timings.find(MKL_UNOPTIMIZED).or(timings.find_fastest_baseline());
    let csr5_speedup = timings.compute_speedup(CSR5, baseline);
    let mut row = vec![("matrix", name.into()), ("entries", Count(a.nnz()))];
    row.extend(build_comparison_cells(&timings, UNPLANNED, baseline));
    row.extend([
        ("with AVX2", Speedup(timings.compute_speedup(UNPLANNED_AVX2, baseline))),
        ("CSR5, uneven rows", Speedup(csr5_speedup.filter(|_| has_uneven_rows(a)))),
        ("CSR5, even rows", Speedup(csr5_speedup.filter(|_| !has_uneven_rows(a)))),
        ("to CSR5, in products", build_setup_cost_cell(&timings, CSR5_CONVERSION)),
    ]);
    tables.push("SpMV, no plan", exclude_if_small(a.nnz(), row));
}

/// Call overhead is the subject of this table, so its means include every row.
pub fn time_small_matrices(context: &Context, tables: &mut Tables) {
    for name in matrices::SMALL_SET.into_iter().filter(|name| context.matches_filter(name)) {
        let a = randomize_values::<f64>(&gallery::by_name(name).unwrap());
        let mut row = vec![("matrix", name.into()), ("rows", Count(a.rows()))];
        for (kernel, [time_heading, _, ratio_heading]) in KERNELS {
            let workload = Workload::new(kernel, &a, &a);
            let implementations = vec![
                wrap_one_shot(SEGSPARSE, Cpu::new(), &workload, Strategy::Auto),
                crates::wrap_sprs_kernel(&workload),
            ];
            let timings = run_interleaved(context.round_count, implementations);
            row.push((time_heading, Seconds(timings.get_seconds(SEGSPARSE))));
            row.push((ratio_heading, build_speedup_cell(&timings, SEGSPARSE)));
        }
        tables.push("Small matrices", row);
    }
}

pub fn time_scalar_types(context: &Context, tables: &mut Tables) {
    for name in matrices::SCALAR_TYPE_SET.into_iter().filter(|name| context.matches_filter(name)) {
        let a = gallery::by_name(name).unwrap();
        time_scalar_type::<f32>(context, tables, name, &randomize_values(&a));
        time_scalar_type::<Complex64>(context, tables, name, &randomize_values(&a));
    }
}

fn time_scalar_type<T: BaselineScalar>(
    context: &Context,
    tables: &mut Tables,
    name: &str,
    a: &Csr<T>,
) {
    let mut row = vec![("matrix", name.into()), ("type", Text(T::TYPE.to_string()))];
    for (kernel, [heading, avx2_heading, _]) in KERNELS {
        let workload = Workload::new(kernel, a, a);
        let variants = list_cpus().map(|(name, cpu)| match kernel {
            Kernel::Spmv => wrap_planned_spmv(name, &cpu, &workload),
            _ => wrap_one_shot(name, cpu, &workload, Strategy::Auto),
        });
        let timings = compare_with_baselines(context, &workload, variants.collect());
        row.push((heading, build_speedup_cell(&timings, SEGSPARSE)));
        row.push((avx2_heading, build_speedup_cell(&timings, AVX2)));
    }
    tables.push("Other scalar types", row);
}

pub fn time_extreme_shapes(context: &Context, tables: &mut Tables) {
    // Growth is measured between two scales that both exceed the cache.
    const SCALES: [(&str, usize); 3] = [(SEGSPARSE, 1), ("scale 5", 5), ("scale 50", 50)];
    let shapes = matrices::EXTREME_SHAPES.into_iter();
    for (shape, generate_factors) in shapes.filter(|(shape, _)| context.matches_filter(shape)) {
        let factors =
            SCALES.map(|(_, scale)| generate_factors(scale).map(|a| randomize_values::<f64>(&a)));
        for (kernel, [kernel_name, ..]) in KERNELS {
            let workloads = factors.each_ref().map(|[a, b]| {
                Workload::new(kernel, a, if kernel == Kernel::Spgemm { b } else { a })
            });
            let variants = SCALES.iter().zip(&workloads).map(|((name, _), workload)| {
                wrap_one_shot(name, Cpu::new(), workload, Strategy::Auto)
            });
            let timings = compare_with_baselines(context, &workloads[0], variants.collect());
            let [a, b] = &factors[0];
            let work = if kernel == Kernel::Spgemm { count_products(a, b) } else { a.nnz() };
            let growth = timings.get_seconds(SCALES[2].0) / timings.get_seconds(SCALES[1].0);
            let mut row = vec![
                ("matrix", Text(format!("{shape}, {kernel_name}"))),
                ("entries or products", Count(work)),
            ];
            row.extend(build_comparison_cells(
                &timings,
                SEGSPARSE,
                timings.find_fastest_baseline(),
            ));
            row.push(("time from 5 to 50 times the work", Cost(Some(growth))));
            tables.push("Extreme shapes", row);
        }
    }
}

/// A `Cpu` restricted to AVX2, if the default one has a higher SIMD level.
fn create_avx2_cpu() -> Option<Cpu> {
    Cpu::new().with_simd(SimdLevel::Avx2).ok().filter(|cpu| cpu.simd() != Cpu::new().simd())
}

fn list_cpus() -> impl Iterator<Item = (&'static str, Cpu)> {
    [(SEGSPARSE, Cpu::new())].into_iter().chain(create_avx2_cpu().map(|cpu| (AVX2, cpu)))
}

/// The call without a plan.
fn wrap_one_shot<'a, T: BaselineScalar>(
    name: &'static str,
    cpu: Cpu,
    workload: &'a Workload<'a, T>,
    strategy: Strategy,
) -> Implementation<'a> {
    let Workload { a, b, ref x, .. } = *workload;
    match workload.kernel {
        Kernel::Spmv => {
            let call = move |y: &mut [T]| cpu.spmv(T::ONE, a, x, T::ZERO, y).unwrap();
            workload.wrap_spmv_call(name, Role::Segsparse, call)
        }
        Kernel::Spgemm => {
            let options = SpgemmOptions::new().strategy(strategy);
            let call = move || cpu.spgemm_with(a, b, &options).unwrap();
            workload.wrap_matrix_call(name, Role::Segsparse, call, Checksum::from_matrix)
        }
        Kernel::Transpose => {
            let call = move || cpu.transpose_with(a, strategy).unwrap();
            workload.wrap_matrix_call(name, Role::Segsparse, call, Checksum::from_matrix)
        }
    }
}

/// Creating the plan is not timed.
fn wrap_planned_spmv<'a, T: BaselineScalar>(
    name: &'static str,
    cpu: &Cpu,
    workload: &'a Workload<'a, T>,
) -> Implementation<'a> {
    let plan = cpu.plan(workload.a).unwrap();
    let call = move |y: &mut [T]| plan.apply_slices(T::ONE, &workload.x, T::ZERO, y).unwrap();
    workload.wrap_spmv_call(name, Role::Segsparse, call)
}

fn compare_with_baselines<'a, T: BaselineScalar>(
    context: &'a Context,
    workload: &'a Workload<'a, T>,
    mut variants: Vec<Implementation<'a>>,
) -> Timings {
    variants.extend(context.baselines.wrap_kernels(workload));
    run_interleaved(context.round_count, variants)
}

/// Times `Strategy::Auto` at each SIMD level, `Strategy::Merge` and the baselines.
fn compare_strategies(context: &Context, workload: &Workload<'_>) -> Timings {
    let mut variants = Vec::from_iter(
        list_cpus().map(|(name, cpu)| wrap_one_shot(name, cpu, workload, Strategy::Auto)),
    );
    variants.push(wrap_one_shot(MERGE, Cpu::new(), workload, Strategy::Merge));
    compare_with_baselines(context, workload, variants)
}

/// Times a plan at each SIMD level, planning, the call without a plan, `extra_variants` and the
/// baselines.
fn compare_spmv<'a>(
    context: &'a Context,
    workload: &'a Workload<'a>,
    extra_variants: Vec<Implementation<'a>>,
) -> Timings {
    let mut variants =
        Vec::from_iter(list_cpus().map(|(name, cpu)| wrap_planned_spmv(name, &cpu, workload)));
    let cpu = Cpu::new();
    variants.push(Implementation::segsparse(PLANNING, move || cpu.plan(workload.a).unwrap()));
    variants.push(wrap_one_shot(UNPLANNED, Cpu::new(), workload, Strategy::Auto));
    variants.extend(extra_variants);
    compare_with_baselines(context, workload, variants)
}

/// The time of our variant `name`, the label and time of `baseline`, and their ratio.
pub fn build_comparison_cells(timings: &Timings, name: &str, baseline: Option<Timing>) -> Row {
    let seconds = timings.get_seconds(name);
    let baseline = baseline.expect("a baseline was timed");
    vec![
        (SEGSPARSE, Seconds(seconds)),
        ("fastest baseline", Text(baseline.to_string())),
        ("baseline time", Seconds(baseline.seconds)),
        ("ratio", Speedup(Some(baseline.seconds / seconds))),
    ]
}

/// The speedup of our variant `name` over the fastest baseline.
pub fn build_speedup_cell(timings: &Timings, name: &str) -> Cell {
    Speedup(timings.compute_speedup(name, timings.find_fastest_baseline()))
}

/// The time of the set-up step `name`, in products without a plan.
fn build_setup_cost_cell(timings: &Timings, name: &str) -> Cell {
    Cost(Some(timings.get_seconds(name) / timings.get_seconds(UNPLANNED)))
}

fn build_bandwidth_cell(context: &Context, timings: &Timings, traffic_bytes: f64) -> Cell {
    Fraction(traffic_bytes / timings.get_seconds(SEGSPARSE) / context.machine.bandwidth)
}

/// The bytes of one pass over `a` with 32-bit offsets, as the baselines store it.
fn compute_min_traffic(a: &Csr<f64>) -> f64 {
    (4 * a.rows() + 12 * a.nnz()) as f64
}

/// Whether the standard deviation of the row lengths exceeds their mean.
fn has_uneven_rows(a: &Csr<f64>) -> bool {
    let sum_of_squares: f64 =
        a.iter_rows().map(|(columns, _)| (columns.len() as f64).powi(2)).sum();
    sum_of_squares * a.rows() as f64 > 2.0 * (a.nnz() as f64).powi(2)
}
