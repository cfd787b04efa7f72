//! Each Krylov method and each preconditioner.

use segsparse::solve::{Method, Preconditioner, SolveOptions, solve};
use segsparse::{Cpu, Device, Result, Scalar, gallery};

pub fn run_solvers<T: Scalar>(cpu: &Cpu) -> Result<()> {
    let device = Device::from(cpu.clone());
    let cases = [
        (30, Method::Cg, Preconditioner::Amg),
        (6, Method::Cg, Preconditioner::Ic0),
        (6, Method::Minres, Preconditioner::Chebyshev),
        (6, Method::Bicgstab, Preconditioner::Ilu0),
        (6, Method::Gmres, Preconditioner::Ilut),
        (6, Method::Lsmr, Preconditioner::Jacobi),
    ];
    for (grid_size, method, preconditioner) in cases {
        let a = gallery::poisson2d::<T>(grid_size)?;
        let b = vec![T::ONE; a.rows()];
        let mut x = vec![T::ZERO; a.rows()];
        let options = SolveOptions::new().method(method).preconditioner(preconditioner).rtol(1e-3);
        let solution = solve(&device, &a, &b, &mut x, &options)?;
        assert!(solution.best.report.converged(), "{}", solution.best);
    }
    Ok(())
}
