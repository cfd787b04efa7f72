//! Every device rejects invalid arguments with an error that names them.

use segsparse::{Format, Kernels, Runs, Scan, gallery};

use crate::support::assert_error;
use crate::support::devices::{SpmvOperands, list_test_devices};

#[test]
fn kernels_report_wrong_shapes() {
    let a = gallery::uniform::<f32>(3, 4, 2, 0).unwrap();
    for test_device in list_test_devices::<f32>() {
        let device = &test_device.device;
        assert_error(device.spgemm(&a, &a), "a 3x4 matrix by a 3x4 matrix");
        assert_error(device.spgemm(&a, a.transpose().unwrap().t()), "a 3x4 matrix by a 3x4 matrix");
        assert_error(
            device.spmv(1.0, &a, &[0.0; 3], 0.0, &mut [0.0; 3]),
            "x (one value per column) has length 3, but must have length 4",
        );
        assert_error(
            device.spmv(1.0, &a, &[0.0; 4], 0.0, &mut [0.0; 4]),
            "y (one value per row) has length 4",
        );
        let create_operands =
            |cols| SpmvOperands { alpha: 1.0, x: vec![0.0; cols], beta: 0.0, y: vec![0.0; 3] };
        assert_error(
            test_device.run_planned_spmv(&a, Format::Auto, &create_operands(5), &[]),
            "has length 5",
        );
        assert_error(
            test_device.run_planned_spmv(&a, Format::Auto, &create_operands(4), &[&[1.0]]),
            "values has length 1, but must have length 6",
        );
    }
}

#[test]
fn primitives_report_invalid_offsets() {
    for test_device in list_test_devices::<u32>() {
        let device = &test_device.device;
        let values = [1u32, 2, 3];
        assert_error(device.scan(Scan::Inclusive, &values, &mut [0; 2]), "the output has length 2");
        assert_error(device.segmented_sum(&[], &values, &mut []), "the array is empty");
        assert_error(device.segmented_sum(&[1, 3], &values, &mut [0]), "the first is 1");
        assert_error(
            device.segmented_sum(&[0, 4], &values, &mut [0]),
            "the last is 4, but must be 3",
        );
        assert_error(device.segmented_sum(&[0, 3], &values, &mut [0; 2]), "sums has length 2");
        assert_error(
            device.segmented_sum(&[0, 9, 3], &values, &mut [0; 2]),
            "offset 2 is 3, below the 9",
        );
        assert_error(
            device.segmented_scan(Scan::Inclusive, &[0, 2, 1, 3], &values, &mut [0; 3]),
            "offset 2 is 1, below the 2",
        );

        let mut long_offsets: Vec<_> = (0..=200_000).collect();
        long_offsets[123_456] = usize::MAX;
        assert_error(
            device.segmented_sum(&long_offsets, &vec![1u32; 200_000], &mut vec![0; 200_000]),
            "offset 123457 is 123457, below",
        );
    }
}

#[test]
fn merge_reports_invalid_runs_and_leaves_keys_unchanged() {
    assert_error(Runs::new(&[0, 3], &[0, 2, 4]), "segment offsets: the last is 3, but must be 2");
    assert_error(Runs::new(&[0, 2], &[0, 5, 4]), "run offsets: offset 2 is 4");
    let runs = Runs::new(&[0, 3], &[0, 2, 2, 5]).unwrap();
    for test_device in list_test_devices::<u32>() {
        let mut keys = [4, 9, 1, 7, 6];
        assert_error(
            test_device.device.segmented_merge(runs, &mut keys),
            "run 2 is not sorted: the key at position 4",
        );
        assert_eq!(keys, [4, 9, 1, 7, 6]);
        assert_error(test_device.device.segmented_merge(runs, &mut [1, 2]), "keys has length 2");
        assert_error(
            test_device.device.segmented_merge_by_key(runs, &mut [0; 5], &mut [0u32; 4]),
            "values has length 4",
        );
    }
}
