//! Vector operations and the `Operator` interface on every back end, against plain loops.

use segsparse::{
    Backend, Complex64, Cpu, Csr, Device, ErrorKind, Format, Norm, Operator, Plan, Result, Scalar,
    gallery,
};

use crate::support::assert_error;
use crate::support::inputs::{generate_values, randomize_values, to_scalar};
use crate::support::oracle::to_complex64;
use crate::{for_each_scalar, on_each_backend};

fn assert_close<T: Scalar>(actual: Complex64, expected: Complex64, scale: f64) {
    let tolerance = if size_of::<T::Real>() == 4 { 1e-5 } else { 1e-13 };
    assert!((actual - expected).norm() <= tolerance * scale, "{actual} is not {expected}");
}

fn check_vector_operations<T: Scalar>(device: &impl Backend, len: usize) -> Result<()> {
    let columns = Vec::from_iter((0..5).map(|seed| generate_values::<T>(len, seed)));
    let block = columns.iter().map(|column| device.upload(column)).collect::<Result<Vec<_>>>()?;
    let dot = |left: usize, right: usize| -> Complex64 {
        columns[left]
            .iter()
            .zip(&columns[right])
            .map(|(&x, &y)| to_complex64(x).conj() * to_complex64(y))
            .sum()
    };
    assert_close::<T>(to_complex64(device.dot(&block[0], &block[1])?), dot(0, 1), len as f64);
    assert_close::<T>(device.norm(&block[0])?.into(), dot(0, 0).sqrt(), (len as f64).sqrt());
    let gram = device.gram(&block[..3], &block[1..])?;
    assert_eq!(gram.len(), 12);
    for (index, &entry) in gram.iter().enumerate() {
        assert_close::<T>(to_complex64(entry), dot(index / 4, 1 + index % 4), len as f64);
    }

    let factors = generate_values::<T>(2, 9);
    let mut y = device.upload(&columns[1])?;
    device.scale(factors[0], &mut y)?;
    device.axpy(factors[1], &block[0], &mut y)?;
    for (index, value) in device.download(&y)?.into_iter().enumerate() {
        let expected = factors[0] * columns[1][index] + factors[1] * columns[0][index];
        assert_close::<T>(to_complex64(value), to_complex64(expected), 1.0);
    }
    let longer = device.zeros::<T>(len + 1)?;
    assert_error(device.dot(&y, &longer), "must have length");
    assert_error(device.axpy(T::ONE, &longer, &mut y), "must have length");
    Ok(())
}

#[test]
fn vector_operations_match_plain_loops() {
    fn check<T: Scalar>() {
        on_each_backend!(T, |device| for len in [0, 1, 513, 20_001] {
            check_vector_operations::<T>(device, len).unwrap();
            check_vector_operations::<T>(&Device::from(device), len).unwrap();
        });
    }
    for_each_scalar!(check());
}

#[test]
fn norm_does_not_overflow_or_underflow() {
    on_each_backend!(f32, |device| for unit in [1e-30f32, 1e30, 0.0] {
        let x = device.upload(&[3.0 * unit, -4.0 * unit]).unwrap();
        let expected = 5.0 * f64::from(unit);
        approx::assert_relative_eq!(
            device.norm(&x).unwrap(),
            expected,
            epsilon = 0.0,
            max_relative = 1e-6
        );
    });
}

#[test]
fn zero_factor_does_not_propagate_nan() {
    on_each_backend!(f32, |device| {
        let mut x = device.upload(&[f32::NAN, 1.0]).unwrap();
        let mut y = device.upload(&[2.0, 3.0]).unwrap();
        device.axpy(0.0, &x, &mut y).unwrap();
        device.scale(0.0, &mut x).unwrap();
        assert_eq!(device.download(&y).unwrap(), [2.0, 3.0]);
        assert_eq!(device.download(&x).unwrap(), [0.0, 0.0]);
    });
}

fn check_plan_entries<T: Scalar>(device: &impl Backend, format: Format) -> Result<()> {
    let random = randomize_values::<T>(&gallery::uniform(700, 900, 7, 0)?, 1);
    let mut plan = device.plan_with(&random, format)?;
    // Plans compress values that are all equal, or that fit f32.
    let narrow = random.map(|value| to_scalar::<T>((value.to_parts().0 as f32).into()))?;
    for a in [random.map(|_| to_scalar::<T>(0.1))?, narrow, random] {
        plan.set_values(a.values())?;
        assert_eq!(plan.to_matrix()?.as_deref(), Some(&a));
        assert_eq!(plan.diagonal()?, Some(a.diagonal()));
        assert_eq!(plan.row_norms(Norm::L1)?, Some(a.row_norms(Norm::L1)));
        assert_eq!(plan.col_norms(Norm::Max)?, Some(a.transpose()?.row_norms(Norm::Max)));
        let resident_plan = device.plan_matrix(&device.upload_matrix(&a)?)?;
        assert_eq!(resident_plan.to_matrix()?.as_deref(), Some(&a));
    }
    Ok(())
}

#[test]
fn plans_return_their_current_entries() {
    fn check<T: Scalar>() {
        on_each_backend!(T, |device| for format in [Format::Auto, Format::Csr, Format::Csr5] {
            check_plan_entries::<T>(&Device::from(device), format).unwrap();
        });
    }
    for_each_scalar!(check());
}

#[test]
fn plan_of_transpose_applies_to_a_block() {
    let a = Csr::from_dense(2, 3, &[1.0f32, 0.0, 2.0, 0.0, 3.0, 4.0]).unwrap();
    on_each_backend!(f32, |device| {
        let plan = device.plan(a.t()).unwrap();
        let x = [[1.0, 1.0], [0.0, 2.0]].map(|column| device.upload(&column).unwrap());
        let mut y = [(); 2].map(|()| device.zeros(3).unwrap());
        plan.apply_block(1.0, &x, 0.0, &mut y).unwrap();
        let actual = y.each_ref().map(|column| device.download(column).unwrap());
        assert_eq!(actual, [[1.0, 3.0, 6.0], [0.0, 6.0, 8.0]]);
        assert_error(plan.apply_block(1.0, &x, 0.0, &mut y[..1]), "must have length 2");
    });
}

/// Conjugate gradients as a user would write them, on the public interface alone.
fn solve_with_user_cg<D: Backend>(device: &D, a: &Csr<f32>, b: &[f32]) -> Result<Vec<f32>> {
    let a = device.plan(a)?;
    let mut x = device.zeros(b.len())?;
    let mut r = device.upload(b)?;
    let mut p = device.upload(b)?;
    let mut a_times_p = device.zeros(b.len())?;
    let mut rho = device.dot(&r, &r)?;
    for _ in 0..b.len() {
        if device.norm(&r)? < 1e-5 {
            break;
        }
        a.apply(1.0, &p, 0.0, &mut a_times_p)?;
        let alpha = rho / device.dot(&p, &a_times_p)?;
        device.axpy(alpha, &p, &mut x)?;
        device.axpy(-alpha, &a_times_p, &mut r)?;
        let previous_rho = std::mem::replace(&mut rho, device.dot(&r, &r)?);
        device.scale(rho / previous_rho, &mut p)?;
        device.axpy(1.0, &r, &mut p)?;
    }
    device.download(&x)
}

#[test]
fn user_krylov_method_runs_on_every_backend() {
    let a = gallery::poisson2d::<f32>(12).unwrap();
    let expected = generate_values::<f32>(144, 0);
    let b = &a * &expected;
    let check = |actual: Result<Vec<f32>>| {
        approx::assert_abs_diff_eq!(actual.unwrap()[..], expected[..], epsilon = 1e-4);
    };
    on_each_backend!(f32, |device| check(solve_with_user_cg(device, &a, &b)));
    let device = Device::auto();
    check(solve_with_user_cg(&device, &a, &b));
    assert!(!device.last_choice().unwrap().is_gpu());
}

#[test]
fn vector_of_another_device_is_rejected() {
    let cpu_device = Device::from(Cpu::new());
    on_each_backend!(f32, |device| {
        let device = Device::from(device);
        let result = cpu_device.download(&device.upload(&[1.0f32]).unwrap());
        let is_gpu = device.last_choice().unwrap().is_gpu();
        assert_eq!(
            result.err().map(|error| error.kind()),
            is_gpu.then_some(ErrorKind::InvalidInput)
        );
    });
}

#[test]
#[cfg(feature = "gpu")]
fn gpu_matrix_gives_its_pattern() {
    let Some(gpu) = crate::support::devices::get_shared_gpu() else { return };
    let a = gallery::uniform::<f32>(50, 70, 3, 0).unwrap();
    let panels = gpu.upload_matrix(&a).unwrap().copy_pattern().unwrap();
    let [panel] = &panels[..] else { panic!("a small matrix has one panel") };
    let offsets = gpu.download(&panel.offsets).unwrap();
    assert!(offsets.iter().map(|&offset| offset as usize).eq(a.offsets().iter().copied()));
    assert_eq!(gpu.download(&panel.indices).unwrap(), a.indices());
}
