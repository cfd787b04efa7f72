//! SpMV in each format, and SpMM.

use segsparse::{Backend, Cpu, Csr, Format, Kernels, Operator, Plan, Result, Scalar};

use crate::inputs::{generate_matrix, generate_values};

fn multiply_reference<T: Scalar>(a: &Csr<T>, x: &[T], width: usize) -> Vec<T> {
    let mut y = vec![T::ZERO; a.rows() * width];
    for (row, col, value) in a.entries() {
        (0..width).for_each(|lane| y[row * width + lane] += value * x[col * width + lane]);
    }
    y
}

pub fn run_spmv<T: Scalar>(cpu: &Cpu) -> Result<()> {
    for gallery_name in ["poisson2d:40", "rmat:9"] {
        let mut a = generate_matrix::<T>(gallery_name)?;
        let x = generate_values(a.cols(), 5);
        let mut y = vec![T::ZERO; a.rows()];
        cpu.spmv(T::ONE, a.t(), &x, T::ZERO, &mut y)?;
        assert!(y == multiply_reference(&cpu.transpose(&a)?, &x, 1), "{gallery_name} transposed");
        for format in [Format::Csr, Format::Csr5] {
            cpu.plan_with(&a, format)?.apply(T::ONE, &x, T::ZERO, &mut y)?;
            assert!(y == multiply_reference(&a, &x, 1), "{gallery_name} in {format:?}");
        }
        // One kernel for each encoding of the values: constant, coded, single precision and full.
        let mut plan = cpu.plan(&a)?;
        for (period, factor) in [(1, 1.0), (3, 1.0), (99, 1.0), (99, 2f64.powi(-150))] {
            let values = generate_values(a.nnz(), period);
            a.values_mut().copy_from_slice(&values);
            a *= T::from_f64(factor);
            plan.set_values(a.values())?;
            plan.apply(T::ONE, &x, T::ZERO, &mut y)?;
            assert!(y == multiply_reference(&a, &x, 1), "{gallery_name}, period {period}");
        }
    }
    Ok(())
}

pub fn run_spmm<T: Scalar>(cpu: &Cpu) -> Result<()> {
    const WIDTH: usize = 64 + 32 + 16 + 8 + 4 + 3;
    let a = generate_matrix::<T>("mesh:5")?;
    let x = generate_values(a.cols() * WIDTH, 5);
    let mut y = vec![T::ZERO; a.rows() * WIDTH];
    cpu.spmm(T::ONE, &a, &x, WIDTH, T::ONE, &mut y)?;
    assert!(y == multiply_reference(&a, &x, WIDTH));
    Ok(())
}
