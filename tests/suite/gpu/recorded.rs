//! A recorded program sees every later update, and a recorded solve behaves as an ordinary one.

use segsparse::solve::{Amg, AmgOptions, Breakdown, Jacobi, Method, Solver, Status};
use segsparse::{
    Backend, Complex32, Csr, Format, Gpu, GpuPlan, GpuVec, Operator, Plan, Result, Runs, Scalar,
    gallery,
};

use super::open_private_gpu;
use crate::solvers::{SQUARE_METHODS, assert_solves};
use crate::support::assert_error;
use crate::support::devices::{self, SpmvOperands};
use crate::support::inputs::{generate_values, to_scalar};
use crate::support::oracle;

#[test]
fn prepared_spmv_sees_values_in_another_encoding() {
    fn check_type<T: Scalar>(gpu: &Gpu) {
        let mut a = gallery::poisson2d::<T>(32).unwrap();
        let ones = vec![T::ONE; a.nnz()];
        let small_integers = a.values().to_vec();
        let operands = SpmvOperands {
            alpha: T::ONE,
            x: generate_values(a.cols(), 1),
            beta: T::ZERO,
            y: generate_values(a.rows(), 2),
        };
        for format in [Format::Auto, Format::Csr, Format::Csr5] {
            a.values_mut().copy_from_slice(&ones);
            let mut plan = gpu.plan_with(&a, format).unwrap();
            let mut y = gpu.zeros(a.rows()).unwrap();
            let program =
                plan.prepare(T::ONE, &gpu.upload(&operands.x).unwrap(), T::ZERO, &mut y).unwrap();
            for new_values in [
                &generate_values(a.nnz(), 3),
                &small_integers,
                &vec![to_scalar(3.5); a.nnz()],
                &generate_values(a.nnz(), 4),
            ] {
                a.values_mut().copy_from_slice(new_values);
                plan.set_values(new_values).unwrap();
                program.submit().unwrap();
                oracle::assert_sums(
                    &gpu.download(&y).unwrap(),
                    &oracle::compute_spmv(&a, &operands),
                    &format!("{format:?}"),
                );
            }
        }
    }
    let Some(gpu) = devices::get_shared_gpu() else { return };
    check_type::<f32>(gpu);
    if gpu.supports::<f64>() {
        check_type::<f64>(gpu);
    }
}

#[test]
fn captured_solve_sees_amg_refresh() {
    let Some(gpu) = devices::get_shared_gpu() else { return };
    let a = gallery::poisson2d::<f32>(32).unwrap();
    let mut amg = Amg::with_options(gpu, &a, &AmgOptions::new().refreshable(true)).unwrap();
    let host_b = a.row_sums();
    let mut solver = Solver::new(gpu, Method::Cg).max_iterations(16);
    let b = gpu.upload(&host_b).unwrap();
    let mut x = gpu.zeros(a.rows()).unwrap();
    let program = gpu.capture(|| solver.enqueue(amg.matrix(), Some(&amg), &b, &mut x)).unwrap();
    for scale in [2.0, 1e-3, 700.0] {
        amg.refresh(&(&a * scale)).unwrap();
        gpu.overwrite(&mut x, &vec![0.0; a.rows()]).unwrap();
        program.submit().unwrap();
        assert_solves(
            &(&a * scale),
            &host_b,
            &(gpu.download(&x).unwrap(), solver.report().unwrap()),
            &scale.to_string(),
        );
    }
}

/// The Laplacian of a 32 × 32 grid whose conductivity grows by `contrast` from the first row to the
/// last, with `shift` added to its diagonal.
fn build_laplacian<T: Scalar>(contrast: f64, shift: f64) -> Csr<T> {
    let mut a = gallery::poisson2d::<f64>(32).unwrap();
    a.update(
        |row, col, _| if row == col { 0.0 } else { -contrast.powf((row + col) as f64 / 2048.0) },
    );
    let row_sums = a.row_sums();
    a.update(|row, col, value| if row == col { shift - row_sums[row] } else { value });
    a.cast().unwrap()
}

#[test]
fn resident_amg_follows_values_that_change_on_the_device() {
    fn check_type<T: Scalar>(gpu: &Gpu, scale: f64, shift: f64) {
        let build_scaled_laplacian =
            |contrast| &build_laplacian::<T>(contrast, shift) * to_scalar::<T>(scale);
        let mut resident = gpu.upload_matrix(&build_scaled_laplacian(1.0)).unwrap();
        let (amg, refresh) = Amg::prepare(&resident, &AmgOptions::new()).unwrap();
        assert!(amg.level_sizes().len() > 2);
        let mut b = gpu.zeros(1024).unwrap();
        let mut x = gpu.zeros(1024).unwrap();
        let mut solver = Solver::new(gpu, Method::Cg).max_iterations(24);
        let frame = gpu.capture(|| {
            refresh.submit()?;
            solver.enqueue(amg.matrix(), Some(&amg), &b, &mut x)
        });
        for contrast in [1.0, 4.5, 1e3] {
            let a = build_scaled_laplacian(contrast);
            let host_b = a.mul_vec(&generate_values(1024, 1)).unwrap();
            resident.set_values(a.values()).unwrap();
            gpu.overwrite(&mut b, &host_b).unwrap();
            gpu.overwrite(&mut x, &[T::ZERO; 1024]).unwrap();
            let counters = gpu.count(|| frame.as_ref().unwrap().submit().unwrap()).1;
            assert_eq!((counters.submissions, counters.readbacks), (1, 0));
            let result = (gpu.download(&x).unwrap(), solver.report().unwrap());
            assert_solves(
                &a,
                &host_b,
                &result,
                &format!("contrast {contrast}, scale {scale}, shift {shift}"),
            );
        }
    }
    let Some(gpu) = open_private_gpu() else { return };
    check_type::<f32>(&gpu, 1.0, 0.01);
    check_type::<f32>(&gpu, -1e-6, 0.0);
    check_type::<Complex32>(&gpu, 1e6, 0.01);
}

/// Its products run whether or not the solver has stopped, as those of the caller's shader do.
struct UnrecordedOperator(GpuPlan<f32>);

impl Operator<f32> for UnrecordedOperator {
    type Vector = GpuVec<f32>;

    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn apply(&self, alpha: f32, x: &GpuVec<f32>, beta: f32, y: &mut GpuVec<f32>) -> Result<()> {
        self.0.apply(alpha, x, beta, y)
    }
}

#[test]
fn enqueued_solve_restarts_from_the_true_residual() {
    let Some(gpu) = devices::get_shared_gpu() else { return };
    let a = gallery::poisson2d::<f32>(32).unwrap();
    let amg = Amg::new(gpu, &a).unwrap();
    let host_b = a.row_sums();
    let b = gpu.upload(&host_b).unwrap();
    let unrecorded = UnrecordedOperator(gpu.plan(&a).unwrap());
    let initial_x =
        Vec::from_iter(generate_values::<f32>(a.cols(), 1).into_iter().map(|value| 1000.0 * value));
    for method in SQUARE_METHODS {
        let mut solver = Solver::new(gpu, method).restart(10).max_iterations(40);
        let mut x = gpu.upload(&initial_x).unwrap();
        gpu.capture(|| solver.enqueue(amg.matrix(), Some(&amg), &b, &mut x))
            .unwrap()
            .submit()
            .unwrap();
        assert_solves(
            &a,
            &host_b,
            &(gpu.download(&x).unwrap(), solver.report().unwrap()),
            &method.to_string(),
        );

        gpu.overwrite(&mut x, &initial_x).unwrap();
        solver.enqueue(&unrecorded, Some(&amg), &b, &mut x).unwrap();
        assert_solves(
            &a,
            &host_b,
            &(gpu.download(&x).unwrap(), solver.report().unwrap()),
            "unrecorded",
        );
    }
}

#[test]
fn captured_solve_makes_no_product_after_convergence() {
    /// A preconditioner that also adds one to `counter` on the device.
    struct CountingPreconditioner<'a>(Jacobi<Gpu, f32>, &'a segsparse::GpuProgram);
    impl Operator<f32> for CountingPreconditioner<'_> {
        type Vector = GpuVec<f32>;

        fn shape(&self) -> (usize, usize) {
            self.0.shape()
        }

        fn apply(&self, alpha: f32, x: &GpuVec<f32>, beta: f32, y: &mut GpuVec<f32>) -> Result<()> {
            self.1.submit().and_then(|()| self.0.apply(alpha, x, beta, y))
        }

        fn is_recordable(&self) -> bool {
            true
        }
    }
    let Some(gpu) = devices::get_shared_gpu() else { return };
    let one = gpu.upload(&[1.0f32]).unwrap();
    let mut counter = gpu.zeros(1).unwrap();
    let increment = gpu
        .plan(&Csr::identity(1).unwrap())
        .unwrap()
        .prepare(1.0, &one, 1.0, &mut counter)
        .unwrap();
    let a = gallery::poisson2d::<f32>(8).unwrap();
    let plan = gpu.plan(&a).unwrap();
    let preconditioner = CountingPreconditioner(Jacobi::new(gpu, &a).unwrap(), &increment);
    let b = gpu.upload(&a.row_sums()).unwrap();
    let mut x = gpu.zeros(a.rows()).unwrap();
    let mut solver = Solver::new(gpu, Method::Cg).max_iterations(100);
    gpu.capture(|| solver.enqueue(&plan, Some(&preconditioner), &b, &mut x))
        .unwrap()
        .submit()
        .unwrap();
    let report = solver.report().unwrap();
    assert!(report.converged() && report.iterations < 20, "{report}");
    assert_eq!(gpu.download(&counter).unwrap(), [report.iterations as f32]);
}

#[test]
fn failure_of_a_captured_solve_stays_set_until_it_is_read() {
    let Some(gpu) = devices::get_shared_gpu() else { return };
    let a = gallery::poisson2d::<f32>(8).unwrap();
    let plan = gpu.plan(&a).unwrap();
    let mut solver = Solver::new(gpu, Method::Cg).max_iterations(24);
    let mut b = gpu.zeros(a.rows()).unwrap();
    let mut x = gpu.zeros(a.rows()).unwrap();
    let program = gpu.capture(|| solver.enqueue(&plan, None, &b, &mut x)).unwrap();
    // An ordinary solve with other options must not detach the solver from its capture.
    let jacobi = Jacobi::new(gpu, &a).unwrap();
    assert!(solver.solve_with(&plan, &jacobi, &b, &mut x).unwrap().converged());
    let poll_until_ready =
        || std::iter::repeat_with(|| solver.poll_report().unwrap()).flatten().next().unwrap();
    for get_report in [&poll_until_ready as &dyn Fn() -> _, &|| solver.report().unwrap()] {
        for rhs_scale in [1.0, f32::NAN, 2.0] {
            gpu.overwrite(&mut b, &(&a * rhs_scale).row_sums()).unwrap();
            program.submit().unwrap();
        }
        assert_eq!(get_report().status, Status::Breakdown(Breakdown::NotFinite));
        assert_eq!(get_report().status, Status::Converged);
    }
}

#[test]
fn prepared_merge_reports_an_unsorted_run() {
    let Some(gpu) = open_private_gpu() else { return };
    let mut keys = gpu.upload(&[1, 5, 3, 2, 4]).unwrap();
    let mut merged = gpu.zeros(5).unwrap();
    let runs = Runs::new(&[0, 2], &[0, 2, 5]).unwrap();
    let program = gpu.prepare_segmented_merge(runs, &keys, &mut merged).unwrap();
    program.submit().unwrap();
    assert_error(gpu.download(&merged), "not sorted: the key at position 3");
    gpu.overwrite(&mut keys, &[1, 5, 2, 3, 4]).unwrap();
    program.submit().unwrap();
    assert_eq!(gpu.download(&merged).unwrap(), [1, 2, 3, 4, 5]);
}
