//! Inputs beyond a binding, a dispatch or a budget, and missing features.

use segsparse::{
    Backend, Csr, Csr5, Format, Gpu, Kernels, Operator, Plan, Runs, Scalar, Scan, SpgemmOptions,
    gallery,
};

use super::{open_gpu_with_default_limits, open_gpu_with_small_limits};
use crate::support::assert_error;
use crate::support::devices::{self, SpmvOperands};
use crate::support::inputs::{
    self, build_from_rows, compute_offsets, generate_values, randomize_values,
};
use crate::support::oracle::{self, ExpectedMatrix};

fn check_spmv_and_transpose<T: Scalar>(gpu: &Gpu, a: &Csr<T>) {
    let operands = SpmvOperands {
        alpha: inputs::to_scalar(2.0),
        x: generate_values(a.cols(), 1),
        beta: T::ONE,
        y: generate_values(a.rows(), 2),
    };
    let expected = oracle::compute_spmv(a, &operands);
    let csr5 = Csr5::from_csr(a).unwrap();
    let mut y = operands.y.clone();
    gpu.spmv(operands.alpha, &csr5, &operands.x, operands.beta, &mut y).unwrap();
    oracle::assert_sums(&y, &expected, "CSR5");
    for format in [Format::Auto, Format::Csr] {
        let mut zeroed = a.clone();
        zeroed.values_mut().fill(T::ZERO);
        let mut plan = gpu.plan_with(&zeroed, format).unwrap();
        let mut y = gpu.upload(&operands.y).unwrap();
        plan.set_values(a.values()).unwrap();
        plan.apply(operands.alpha, &gpu.upload(&operands.x).unwrap(), operands.beta, &mut y)
            .unwrap();
        oracle::assert_sums(&gpu.download(&y).unwrap(), &expected, &format!("{format:?}"));
    }
    assert_eq!(gpu.transpose(&csr5).unwrap(), oracle::compute_transpose(a));
}

#[test]
fn matrices_larger_than_a_binding_are_split() {
    let Some(gpu) = open_gpu_with_small_limits() else { return };
    for name in ["uniform:6000:7", "rmat:12:12", "poisson2d:110", "arrow:9000"] {
        let a = randomize_values::<f32>(&gallery::by_name(name).unwrap(), 1);
        assert!(gpu.upload_matrix(&a).unwrap().values().len() > 1, "{name}");
        check_spmv_and_transpose(&gpu, &a);
        let row_selector = gallery::uniform(a.rows(), a.rows(), 1, 2).unwrap();
        ExpectedMatrix::from_product(&row_selector, &a)
            .assert_matches(&gpu.spgemm(&row_selector, &a).unwrap(), name);
        if a.rows() < 8000 {
            crate::conformance::blocks::check_block_product(&gpu, (&a).into(), &a, 2);
        }
    }
    let a = gallery::uniform::<f32>(6000, 6000, 7, 0).unwrap();
    ExpectedMatrix::from_product(&a, &oracle::compute_transpose(&a))
        .assert_matches(&gpu.spgemm(&a, a.t()).unwrap(), "both split");
    let expected =
        ExpectedMatrix::from_product(&a, &a).filter(|row, col| a.get(row, col).is_some());
    expected.assert_matches(
        &gpu.spgemm_with(&a, &a, &SpgemmOptions::new().mask(&a)).unwrap(),
        "masked",
    );
    let wide_matrix = gallery::uniform::<f32>(30, 100_000, 300, 0).unwrap();
    assert_eq!(gpu.transpose(&wide_matrix).unwrap(), oracle::compute_transpose(&wide_matrix));
    crate::conformance::reuse::check_plans::<f32>(&gpu, &a.cast().unwrap(), &a.cast().unwrap());
}

#[test]
fn arrays_larger_than_a_binding_are_split() {
    let Some(gpu) = open_gpu_with_small_limits() else { return };
    let cpu = segsparse::Cpu::new();
    let offsets = compute_offsets(
        [vec![3; 9000], vec![50_000], vec![0; 40_000], vec![16_384, 1, 16_383], vec![0; 5]]
            .concat(),
    );
    let input: Vec<_> = (0..offsets[offsets.len() - 1] as u32).collect();
    let run_primitives = |device: segsparse::Device| {
        let mut outputs = [(); 3].map(|()| vec![0; input.len()]);
        let mut sums = vec![7; offsets.len() - 1];
        device.scan(Scan::Exclusive, &input, &mut outputs[0]).unwrap();
        device.segmented_scan(Scan::Inclusive, &offsets, &input, &mut outputs[1]).unwrap();
        device.segmented_scan(Scan::Exclusive, &offsets, &input, &mut outputs[2]).unwrap();
        device.segmented_sum(&offsets, &input, &mut sums).unwrap();

        let run_offsets = inputs::compute_offsets(vec![25; 4000]);
        let segments = inputs::compute_offsets([vec![7; 500], vec![0; 20_000], vec![500]].concat());
        let (mut keys, mut payloads): (Vec<_>, Vec<_>) =
            (0..100_000).map(|index| (index % 25 * (index / 25 % 9), index)).unzip();
        device
            .segmented_merge_by_key(
                Runs::new(&segments, &run_offsets).unwrap(),
                &mut keys,
                &mut payloads,
            )
            .unwrap();
        (outputs, sums, keys, payloads)
    };
    assert!(run_primitives(gpu.into()) == run_primitives(cpu.into()));
}

#[test]
fn unsplittable_input_is_rejected() {
    let Some(gpu) = open_gpu_with_small_limits() else { return };
    let row = build_from_rows(20_000, [(0..20_000).collect()]).cast::<f32>().unwrap();
    assert_error(
        gpu.upload_matrix(&row),
        "an array of 20000 values of u32 needs 78.1 KiB on the GPU, above the limit of 64.0 KiB",
    );
    assert_error(gpu.zeros::<f32>(20_000), "above the limit");
    assert_error(
        gpu.segmented_merge(Runs::new(&[0, 2], &[0, 9000, 18_000]).unwrap(), &mut [0; 18_000]),
        "above the limit",
    );
    let a = gallery::uniform::<f32>(2, 3000, 3000, 0).unwrap();
    let b = gallery::uniform(3000, 90_000, 6, 0).unwrap();
    assert_error(gpu.spgemm(&a, &b), "one array for row 0 of the product needs");
    let options = SpgemmOptions::new().memory_budget(767_990);
    assert_error(
        gpu.spgemm_with(&a, &b, &options),
        "memory_budget bounds, needs 768000 bytes on the GPU, above the limit of 767990 bytes",
    );
}

#[test]
#[ignore = "takes a minute and 2 GiB"]
fn matrix_larger_than_default_binding_is_split() {
    let Some(gpu) = open_gpu_with_default_limits() else { return };
    let a = randomize_values::<f32>(&gallery::stencil27(110).unwrap(), 1);
    assert!(size_of_val(a.values()) > 128 << 20);
    check_spmv_and_transpose(&gpu, &a);
    let permutation =
        build_from_rows(a.rows(), (0..a.rows() as u32).rev().map(|col| vec![col])).cast().unwrap();
    assert!(gpu.spgemm(&permutation, &a).unwrap() == &permutation * &a);
}

#[test]
#[ignore = "takes minutes on a software adapter"]
fn dense_square_succeeds_with_small_memory_budget() {
    let Some(gpu) = devices::get_shared_gpu() else { return };
    let ones = build_from_rows(1024, vec![(0..1024).collect(); 1024]).cast::<f32>().unwrap();
    let square =
        gpu.spgemm_with(&ones, &ones, &SpgemmOptions::new().memory_budget(256 << 20)).unwrap();
    assert!(square.values() == vec![1024.0; 1 << 20]);
}

#[test]
fn transposition_supports_over_65535_workgroups() {
    let Some(gpu) = devices::get_shared_gpu() else { return };
    let a = gallery::uniform::<f32>(3, 65_536 * 256 + 9, 5, 0).unwrap();
    let transpose = gpu.transpose_with(&a, segsparse::Strategy::Merge).unwrap();
    assert!(transpose == oracle::compute_transpose(&a));
}

#[test]
fn unsupported_type_is_rejected() {
    let Some(gpu) = open_gpu_with_default_limits() else { return };
    let a = gallery::poisson2d::<f64>(3).unwrap();
    assert_error(gpu.spgemm(&a, &a), "cannot compute in f64");
    assert_error(gpu.plan(&a), "cannot compute in f64");
    assert_error(gpu.scan(Scan::Inclusive, &[1u64], &mut [0]), "cannot compute in u64");
}
