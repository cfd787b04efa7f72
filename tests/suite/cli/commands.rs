//! Each command computes the right result, and reports it.

use segsparse::{Complex64, Csr, gallery, io};
use serde_json::{Value, json};

use super::{
    TestDirectory, assert_fails, capture_json, capture_stdout, create_command, list_device_names,
};
use crate::files::format_mtx;
use crate::support::inputs::generate_values;

/// Asserts that `report` has each field of `expected`.
#[track_caller]
fn assert_fields(report: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&report[key], value, "{key}");
    }
}

#[test]
fn info_reports_structure_and_symmetry() {
    assert_fields(
        &capture_json(&mut create_command("info gallery:poisson2d:3")),
        json!({
            "rows": 9, "cols": 9, "nnz": 33, "sum": 12.0, "sum_abs": 60.0, "symmetric": true,
            "max_row_len": 5, "lower_bandwidth": 3, "diagonal_nonzeros": 9,
            "row_lens": [{"min": 2, "max": 3, "rows": 4}, {"min": 4, "max": 7, "rows": 5}],
        }),
    );
    let skew = format_mtx("coordinate real skew-symmetric", "%\"a\\\n4 4 1\n3 1 5\n");
    assert_fields(
        &capture_json(create_command("info -").write_stdin(skew)),
        json!({
            "symmetry": "skew-symmetric", "symmetric_pattern": true, "empty_rows": 2,
            "comment": ["\"a\\"],
        }),
    );
    let infinite = format_mtx("array real general", "2 1\ninf\n-inf\n");
    assert_fields(
        &capture_json(create_command("info -").write_stdin(infinite)),
        json!({"sum": "nan", "sum_abs": "inf"}),
    );
}

#[test]
fn kernel_options_give_correct_results() {
    let directory = TestDirectory::new();
    let a = gallery::uniform::<f64>(40, 900, 30, 0).unwrap();
    let x = generate_values::<Complex64>(40, 1);
    io::write(directory.join("a.mtx"), &a).unwrap();
    io::write_vector(directory.join("x.mtx"), &x).unwrap();
    let transpose = a.transpose().unwrap();
    for device in list_device_names() {
        let run_to_file = |arguments: &str| {
            let arguments = format!("{arguments} --device {device} --threads 3 -o out.mtx.gz");
            let report = capture_json(&mut directory.create_command(&arguments));
            let device_description = report["device"].as_str().unwrap();
            assert!(device_description.starts_with(device));
            assert!(device == "gpu" || device_description.contains("3 threads"));
            directory.join("out.mtx.gz")
        };
        let path = run_to_file("spmv a.mtx x.mtx --transpose --format csr5");
        let actual = io::read_vector::<Complex64>(path).unwrap();
        let expected = transpose.cast().unwrap().mul_vec(&x).unwrap();
        approx::assert_abs_diff_eq!(&actual[..], &expected[..], epsilon = 7e-14);

        let path = run_to_file("spgemm a.mtx --transpose-b --strategy merge --memory-budget 16KiB");
        approx::assert_abs_diff_eq!(io::read(path).unwrap(), &a * &transpose, epsilon = 1e-13);

        let path = run_to_file("transpose a.mtx --dtype f32");
        assert_eq!(io::read(path).unwrap(), transpose.cast::<f32>().unwrap());
    }
}

#[test]
fn spgemm_masks_and_prunes() {
    for (options, expected_nnz) in [
        ("--mask gallery:arrow:4", 10),
        ("gallery:arrow:4 --mask gallery:arrow:4 --complement", 6),
        ("--top-k 2 --threshold 2", 8),
        ("--threshold -1 --signed", 10),
    ] {
        let report =
            capture_json(&mut create_command(&format!("spgemm gallery:arrow:4 {options}")));
        assert_eq!(report["nnz"], expected_nnz, "{options}");
    }
}

#[test]
fn spgemm_ignores_mask_values() {
    let directory = TestDirectory::new();
    // The square of arrow:2 is [5, -4; -4, 5], and each mask is its first column.
    for (file_name, mask) in [
        ("m.mtx", format_mtx("coordinate complex general", "2 2 2\n1 1 0 1\n2 1 1e300 -1\n")),
        ("m.mtx", format_mtx("coordinate real general", "2 2 2\n1 1 1e300\n2 1 nan\n")),
        ("m.mtx", format_mtx("coordinate real general", "2 2 3\n1 1 0\n2 1 1e308\n2 1 1e308\n")),
        ("m.mtx", format_mtx("array real general", "2 2\n1e-300\n-1e300\n0\n0\n")),
        ("m.txt", "1 1 1e300\n2 1 1e-300\n".into()),
    ] {
        directory.write_file(file_name, &mask);
        for options in ["", "--complement"] {
            let arguments =
                format!("spgemm gallery:arrow:2 --dtype f32 --mask {file_name} {options}");
            let report = capture_json(&mut directory.create_command(&arguments));
            assert_fields(&report, json!({"dtype": "f32", "nnz": 2, "sum": 1.0}));
        }
    }
}

#[test]
fn commands_chain_through_pipes() {
    let text = capture_stdout(&mut create_command("convert gallery:rmat:6 -o -"));
    let text = capture_stdout(create_command("transpose - -o -").write_stdin(text));
    let actual: Csr<f64> = io::Reader::new(text.as_bytes()).unwrap().read_matrix().unwrap();
    assert_eq!(actual, gallery::rmat(6, 8, 0).unwrap().transpose().unwrap());
}

#[test]
fn auto_selects_cpu_for_small_product_and_reports_reason() {
    let summary = capture_stdout(&mut create_command("spgemm matrices/poisson.mtx"));
    assert!(summary.contains("cpu (") && summary.contains("device_reason"), "{summary}");
}

#[test]
fn bench_times_each_operation() {
    let mut cases = vec![("read", "cpu"), ("write", "cpu")];
    for device in list_device_names().into_iter().chain(["auto"]) {
        cases.extend(["spmv", "spgemm", "transpose"].map(|operation| (operation, device)));
    }
    for (operation, device) in cases {
        let arguments = format!("bench {operation} gallery:mesh:9 --device {device}");
        let report = capture_json(&mut create_command(&arguments));
        let expected_device = if device == "gpu" { "gpu" } else { "cpu" };
        assert!(report["seconds"].as_f64().unwrap() > 0.0, "{report}");
        assert!(report["setup_seconds"].is_f64(), "{report}");
        assert!(report["device"].as_str().unwrap().starts_with(expected_device), "{report}");
        assert_eq!(report["dispatches"].as_u64() > Some(0), device == "gpu", "{report}");
    }
}

#[test]
fn devices_lists_cpu_and_adapters() {
    let report = capture_json(&mut create_command("devices --threads 5"));
    assert_eq!(report["cpu"]["threads"], 5);
    assert!(report["gpus"].as_array().unwrap().len() >= list_device_names().len() - 1);
}

#[test]
fn spy_shows_single_entry_at_any_order() {
    let directory = TestDirectory::new();
    for order in [10, 10_000_000] {
        let body = format!("{order} {order} 1\n1 {order}\n");
        let text = format_mtx("coordinate pattern general", &body);
        directory.create_command("spy - -o spy.png").write_stdin(text).assert().success();
        let bytes = std::fs::read(directory.join("spy.png")).unwrap();
        let mut image = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
        let mut rgb = vec![0; image.output_buffer_size().unwrap()];
        let width = image.next_frame(&mut rgb).unwrap().width as usize;
        let blue_pixels: Vec<_> =
            (0..rgb.len() / 3).filter(|pixel| rgb[3 * pixel] < rgb[3 * pixel + 2]).collect();
        let is_top_right =
            |pixel: &usize| pixel / width < width / 8 && pixel % width > width * 7 / 8;
        assert!(blue_pixels.len() >= 4 && blue_pixels.iter().all(is_top_right));
    }
}

#[test]
fn solve_reports_method_and_convergence() {
    let directory = TestDirectory::new();
    let a = gallery::poisson2d::<f64>(20).unwrap();
    let b = generate_values(400, 1);
    io::write_vector(directory.join("b.mtx"), &b).unwrap();
    let create_solve = |options: &str| {
        directory.create_command(&format!("solve gallery:poisson2d:20 b.mtx -o x.mtx {options}"))
    };
    let gmres_options = "--method gmres --precond block-jacobi --block-size 20 --rtol 1e-10";
    for device in list_device_names() {
        for (options, method, preconditioner, rtol) in
            [("", "cg", "amg", 1e-8), (gmres_options, "gmres", "block-jacobi", 1e-10)]
        {
            assert_fields(
                &capture_json(create_solve(options).args(["--device", device])),
                json!({"method": method, "precond": preconditioner, "converged": true}),
            );
            let x = io::read_vector(directory.join("x.mtx")).unwrap();
            assert!(crate::solvers::relative_residual(&a, &b, &x) <= rtol);
        }
    }
    assert_fails(&mut create_solve("--precond none --max-iter 2"), 3, "iteration limit");
}
