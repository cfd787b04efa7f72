//! Inputs that reach each kernel and each limit of one, with a check that the kernel ran.

use segsparse::{
    Backend, Complex32, Csr, Gpu, GpuStage, Kernels, Operator, Scalar, SpgemmOptions, Strategy,
    gallery,
};

use super::open_private_gpu;
use crate::support::devices::SpmvOperands;
use crate::support::inputs::{
    build_from_rows, generate_pattern, generate_values, randomize_values,
};
use crate::support::oracle::{self, ExpectedMatrix};

fn count_dispatches(stages: &[GpuStage], name: &str) -> usize {
    stages.iter().filter(|stage| stage.name == name).map(|stage| stage.dispatches).sum()
}

/// Checks the product, a second run and a refill. Returns the stages of the first run.
fn check_product<T: Scalar>(
    gpu: &Gpu,
    a: &Csr<f64>,
    b: &Csr<f64>,
    strategy: Strategy,
) -> Vec<GpuStage> {
    let a = randomize_values::<T>(a, 1);
    let b = randomize_values::<T>(b, 2);
    let options = SpgemmOptions::new().strategy(strategy);
    let (product, stages) = gpu.profile(|| gpu.spgemm_with(&a, &b, &options).unwrap());
    ExpectedMatrix::from_product(&a, &b).assert_matches(&product, &format!("{strategy:?}"));
    assert!(gpu.spgemm_with(&a, &b, &options).unwrap() == product);
    if strategy == Strategy::Auto {
        let mut resident = gpu.upload_matrix(&(&a * T::ZERO)).unwrap();
        let (refilled, program) =
            resident.prepare_multiply(&gpu.upload_matrix(&b).unwrap()).unwrap();
        resident.set_values(a.values()).unwrap();
        program.submit().unwrap();
        assert!(refilled.download().unwrap() == product);
    }
    stages
}

#[test]
fn spgemm_rows_of_every_size_reach_their_kernels() {
    let Some(gpu) = open_private_gpu() else { return };
    let a_lengths = [0, 1, 3, 5, 6, 8, 9, 12, 20, 40, 70, 100, 140, 280, 600, 1500, 5000].repeat(3);
    let a = generate_pattern(6000, &a_lengths, 1);
    for column_count in [100, 500, 20_000, 700_000] {
        let b = generate_pattern(column_count, &[7, 0, 12, 9].repeat(1500), 2);
        let stages = check_product::<f32>(&gpu, &a, &b, Strategy::Auto);
        for name in ["thread_merge", "group_merge", "bitmap", "accumulate", "expand"] {
            assert!(
                count_dispatches(&stages, &format!("spgemm_{name}")) > 0,
                "{name} with {column_count} columns"
            );
        }
        let stages = check_product::<f32>(&gpu, &a, &b, Strategy::Merge);
        assert_eq!(count_dispatches(&stages, "spgemm_accumulate"), 0);
        assert!(count_dispatches(&stages, "segmerge_round") > 0);
        check_product::<Complex32>(&gpu, &a, &b, Strategy::Auto);
    }
}

#[test]
fn spgemm_rows_too_wide_for_a_packed_key_stay_sorted() {
    let Some(gpu) = open_private_gpu() else { return };
    let a = generate_pattern(60, &[10, 20, 30, 60], 1);
    for bits in [21, 22, 24, 25, 26, 27, 31] {
        let last_col = (1u32 << bits) - 2;
        let b = build_from_rows(
            last_col as usize + 1,
            (0..60).map(|row| vec![0, 1 + row, last_col - 1 - row, last_col]),
        );
        check_product::<f32>(&gpu, &a, &b, Strategy::Auto);
    }
}

/// Mesa 22 silently ends a thread's loops after 65,535 iterations.
#[test]
fn spgemm_rows_at_the_work_limit_of_a_workgroup_are_complete() {
    let Some(gpu) = open_private_gpu() else { return };
    for (run_count, run_length) in [(1024, 1024), (2048, 512), (2048, 1), (2048, 4)] {
        let a = build_from_rows(run_count, [(0..run_count as u32).collect()]);
        let b = build_from_rows(run_length, vec![(0..run_length as u32).collect(); run_count]);
        let stages = check_product::<f32>(&gpu, &a, &b, Strategy::Auto);
        assert_eq!(count_dispatches(&stages, "spgemm_expand"), 0);
    }
    // A block of columns at the start of each bitmap window is listed by one thread.
    let workgroup_memory = gpu.device().limits().max_compute_workgroup_storage_size;
    let window_size = 32 * ((workgroup_memory - 4160) / 4).min(8192);
    for window_count in [15, 40, 63] {
        let columns =
            (0..window_count).flat_map(|window| window * window_size..window * window_size + 928);
        let b = build_from_rows((window_count * window_size) as usize, [columns.collect()]);
        check_product::<f32>(&gpu, &build_from_rows(1, [vec![0]]), &b, Strategy::Auto);
    }
    let b = build_from_rows(
        2_000_000,
        (0..8).map(|row| (0..130_000).map(|index| 15 * index + row % 3).collect()),
    );
    check_product::<f32>(&gpu, &build_from_rows(8, [(0..8).collect()]), &b, Strategy::Auto);
}

#[test]
fn transposition_merges_long_columns() {
    let Some(gpu) = open_private_gpu() else { return };
    let lengths = [255, 256, 257, 3, 0, 511, 513, 2047, 2048, 2049, 16_384, 16_385, 140_000];
    let transpose = randomize_values::<f32>(&generate_pattern(150_000, &lengths, 1), 1);
    assert!(gpu.transpose(&oracle::compute_transpose(&transpose)).unwrap() == transpose);
}

#[test]
fn transposition_of_a_nearly_symmetric_pattern_falls_back() {
    let Some(gpu) = open_private_gpu() else { return };
    let symmetric = randomize_values::<f32>(&gallery::poisson2d(470).unwrap(), 1);
    let last_row = symmetric.rows() - 1;
    let unsymmetric =
        symmetric.filter(|row, col, _| (row, col) != (last_row, last_row - 1)).unwrap();
    for a in [symmetric, unsymmetric] {
        let (transpose, stages) = gpu.profile(|| gpu.transpose(&a).unwrap());
        assert!(transpose == oracle::compute_transpose(&a));
        assert_eq!(count_dispatches(&stages, "transpose_symmetric"), 1);
    }
}

#[test]
fn sliced_spmv_sums_rows_of_every_lane_count_and_index_width() {
    let Some(gpu) = open_private_gpu() else { return };
    let lengths = [0, 1, 8, 9, 17, 33, 65, 129, 256, 257, 2048, 2049, 70_000];
    for column_count in [65_534, 65_535, 65_536, 65_537, 300_000] {
        let rows =
            generate_pattern(column_count, &lengths.map(|length| length.min(column_count)), 1);
        let a = randomize_values::<f32>(&rows, 1);
        let operands = SpmvOperands {
            alpha: -2.0,
            x: generate_values(a.cols(), 1),
            beta: 0.5,
            y: generate_values(a.rows(), 2),
        };
        let x = gpu.upload(&operands.x).unwrap();
        let mut y = gpu.upload(&operands.y).unwrap();
        let plan = gpu.plan(&a).unwrap();
        let stages =
            gpu.profile(|| plan.apply(operands.alpha, &x, operands.beta, &mut y).unwrap()).1;
        oracle::assert_sums(
            &gpu.download(&y).unwrap(),
            &oracle::compute_spmv(&a, &operands),
            "sliced",
        );
        assert_eq!(count_dispatches(&stages, "spmv_sliced"), 1);
    }
}
