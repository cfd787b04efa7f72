//! The GPU's kernels. wgpu compiles their shaders on the calling thread.

use std::env;

use segsparse::solve::{Amg, AmgOptions, Method, Solver};
use segsparse::{Backend, Error, Gpu, Kernels, Result, SpgemmOptions, Strategy, gallery};

use crate::inputs::generate_matrix;

pub const STACK_SIZE: usize = 512 << 10;

pub fn run_kernels() -> Result<()> {
    let gpu = match Gpu::new() {
        Err(error @ Error::NoGpu(_)) if env::var_os("SEGSPARSE_REQUIRE_GPU").is_none() => {
            println!("skipped: {error}");
            return Ok(());
        }
        result => result?,
    };
    println!("kernels on {gpu}");
    let a = generate_matrix::<f32>("rmat:9")?;
    let square = a.mul_mat(&a)?;
    let x = vec![1.0; a.cols()];
    for strategy in [Strategy::Auto, Strategy::Merge] {
        assert!(gpu.spgemm_with(&a, &a, &SpgemmOptions::new().strategy(strategy))? == square);
        assert!(gpu.transpose_with(&a, strategy)? == a.transpose()?);
    }
    let options = SpgemmOptions::new().mask(&square).top_k(a.cols() - 1);
    assert!(gpu.spgemm_with(&a, &a, &options)? == square);
    let mut y = vec![0.0; a.rows()];
    gpu.spmm(1.0, &a, &x, 1, 0.0, &mut y)?;
    assert_eq!(y, a.mul_vec(&x)?);

    let a = gpu.upload_matrix(&gallery::poisson2d::<f32>(20)?)?;
    let (amg, _refresh) = Amg::prepare(&a, &AmgOptions::new())?;
    let b = gpu.upload(&[1.0; 400])?;
    let mut x = gpu.zeros(400)?;
    let mut solver = Solver::new(&gpu, Method::Cg).rtol(1e-4);
    assert!(solver.solve_with(amg.matrix(), &amg, &b, &mut x)?.converged());
    Ok(())
}
