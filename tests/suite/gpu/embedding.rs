//! Resident data, the caller's buffers and encoders, and a lost device.

use segsparse::{Backend, Kernels, Operator, Runs, Scan, SpgemmOptions, gallery, wgpu};

use super::{open_gpu_with_default_limits, open_private_gpu};
use crate::support::{assert_error, devices};

#[test]
fn resident_products_can_be_chained() {
    let Some(gpu) = devices::get_shared_gpu() else { return };
    let a = gallery::poisson2d::<f32>(40).unwrap();
    let resident = gpu.upload_matrix(&a).unwrap();
    let batched_options = SpgemmOptions::new().memory_budget(1 << 19);
    let square = resident.multiply(&resident, &batched_options).unwrap();
    let fourth_power = square.multiply(&square.transpose().unwrap(), &batched_options).unwrap();
    let x = gpu.upload(&[1.0; 1600]).unwrap();
    let mut y = gpu.zeros(1600).unwrap();
    fourth_power.plan().unwrap().apply(1.0, &x, 0.0, &mut y).unwrap();
    let expected = &(&a * &a) * &(&a * &a);
    assert_eq!(gpu.download(&y).unwrap(), expected.mul_vec(&[1.0; 1600]).unwrap());
    assert_eq!(fourth_power.download().unwrap(), expected);
}

#[test]
fn plan_applies_to_swapped_vectors() {
    let Some(gpu) = devices::get_shared_gpu() else { return };
    let a = gallery::poisson2d::<f32>(40).unwrap();
    let plan = gpu.plan(&a).unwrap();
    let mut expected = vec![1.0; 1600];
    let mut x = gpu.upload(&expected).unwrap();
    let mut y = gpu.zeros(1600).unwrap();
    for alpha in [1.0, 2.0, -1.0, 0.5] {
        plan.apply(alpha, &x, 0.0, &mut y).unwrap();
        std::mem::swap(&mut x, &mut y);
        expected = a.mul_vec(&expected).unwrap().into_iter().map(|value| alpha * value).collect();
    }
    assert_eq!(gpu.download(&x).unwrap(), expected);
}

#[test]
fn programs_replay_in_external_encoder_on_adopted_range() {
    let Some(gpu) = open_gpu_with_default_limits() else { return };
    const LEN: usize = 9000;
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST;
    let buffer = gpu.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 1 << 16,
        usage,
        mapped_at_creation: false,
    });
    let input = gpu.adopt::<u32>(&buffer, 512, LEN).unwrap();
    let offsets = [0, LEN / 2, LEN];
    let [mut prefix_sums, mut merged, mut sums] = [LEN, LEN, 2].map(|len| gpu.zeros(len).unwrap());
    let programs = [
        gpu.prepare_scan(Scan::Inclusive, &input, &mut prefix_sums).unwrap(),
        gpu.prepare_segmented_merge(
            Runs::new(&[0, 2], &offsets).unwrap(),
            &prefix_sums,
            &mut merged,
        )
        .unwrap(),
        gpu.prepare_segmented_sum(&offsets, &input, &mut sums).unwrap(),
    ];
    for step in [1u32, 3] {
        gpu.queue().write_buffer(&buffer, 512, bytemuck::cast_slice(&[step; LEN]));
        let mut encoder = gpu.device().create_command_encoder(&Default::default());
        programs.iter().for_each(|program| program.record(&mut encoder));
        gpu.queue().submit([encoder.finish()]);
        assert!(
            gpu.download(&merged)
                .unwrap()
                .into_iter()
                .eq((1..=LEN as u32).map(|count| step * count))
        );
        assert_eq!(gpu.download(&sums).unwrap(), [step * LEN as u32 / 2; 2]);
    }

    assert_error(gpu.adopt::<u32>(&buffer, 4, 1), "not a multiple of 256");
    assert_error(gpu.adopt::<u32>(&buffer, 256, 1 << 14), "it has 65536 bytes");
    assert_error(
        gpu.prepare_scan(
            Scan::Inclusive,
            &gpu.adopt::<u32>(&buffer, 0, 9).unwrap(),
            &mut gpu.adopt(&buffer, 256, 9).unwrap(),
        ),
        "share one GPU buffer",
    );
    assert_error(gpu.download(&input), "the GPU failed");
}

#[test]
fn lost_device_returns_errors() {
    let Some(gpu) = open_gpu_with_default_limits() else { return };
    let a = gallery::poisson2d::<f32>(5).unwrap();
    let x = gpu.upload(&[1.0f32; 25]).unwrap();
    gpu.device().destroy();
    assert_error(gpu.download(&x), "the GPU failed");
    assert_error(gpu.synchronize(), "the GPU failed");
    assert_error(gpu.spgemm(&a, &a), "the GPU failed");
    assert_error(gpu.spmv(1.0, &a, &[1.0; 25], 0.0, &mut [0.0; 25]), "the GPU failed");
}

#[test]
fn recorded_buffers_are_not_reused_before_the_encoder_is_submitted() {
    let Some(gpu) = open_private_gpu() else { return };
    let mut sums = gpu.zeros::<u32>(1000).unwrap();
    let mut encoder = gpu.device().create_command_encoder(&Default::default());
    gpu.prepare_scan(Scan::Inclusive, &gpu.upload(&[1; 1000]).unwrap(), &mut sums)
        .unwrap()
        .record(&mut encoder);
    let second_input = gpu.upload(&[7u32; 1000]).unwrap();
    gpu.prepare_scan(Scan::Exclusive, &second_input, &mut gpu.zeros(1000).unwrap())
        .unwrap()
        .submit()
        .unwrap();
    gpu.queue().submit([encoder.finish()]);
    assert!(gpu.download(&sums).unwrap().into_iter().eq(1..=1000));
}

#[test]
fn scan_of_an_adopted_range_leaves_the_following_bytes_unchanged() {
    let Some(gpu) = devices::get_shared_gpu() else { return };
    let vector = gpu.upload(&[9u32; 20_004]).unwrap();
    let mut range = gpu.adopt::<u32>(vector.buffer(), 0, 20_001).unwrap();
    gpu.prepare_scan(Scan::Inclusive, &gpu.upload(&[1; 20_001]).unwrap(), &mut range)
        .unwrap()
        .submit()
        .unwrap();
    assert!(gpu.download(&vector).unwrap().into_iter().eq((1..=20_001).chain([9; 3])));
}
