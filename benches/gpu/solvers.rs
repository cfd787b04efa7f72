//! Compares preconditioned CG on resident data with the same solver on the CPU.

use segsparse::solve::{Amg, Jacobi, Method, Report, Solver};
use segsparse::{Cpu, Csr, Gpu, Operator, Result, VectorSpace};

use crate::harness::Implementation;
use crate::table::Cell::{Count, Seconds, Speedup, Text};
use crate::table::Tables;
use crate::timing::run_comparison;

/// Returns a call that solves from zero.
fn prepare_solve<D: VectorSpace + 'static>(
    device: &D,
    a: &Csr<f64>,
    uses_amg: bool,
) -> Result<impl FnMut() -> Report> {
    let preconditioner: Box<dyn Operator<f64, Vector = D::Vector<f64>>> = match uses_amg {
        true => Box::new(Amg::new(device, a)?),
        false => Box::new(Jacobi::new(device, a)?),
    };
    let plan = device.plan(a)?;
    let b = device.upload(&vec![1.0; a.rows()])?;
    let mut solver = Solver::new(device, Method::Cg);
    Ok(move || {
        let mut x = device.zeros(a.rows()).unwrap();
        let report = solver.solve_with(&plan, &*preconditioner, &b, &mut x).unwrap();
        assert!(report.converged(), "{report}");
        report
    })
}

pub fn run_benchmarks(gpu: &Gpu, tables: &mut Tables, name: &str, a: &Csr<f64>) -> Result<()> {
    for (preconditioner, uses_amg) in [("Jacobi", false), ("AMG", true)] {
        let cpu = Cpu::new();
        let mut solve_on_gpu = prepare_solve(gpu, a, uses_amg)?;
        let iterations = solve_on_gpu().iterations;
        let timings = run_comparison(vec![
            Implementation::segsparse("GPU", solve_on_gpu),
            Implementation::segsparse("CPU", prepare_solve(&cpu, a, uses_amg)?),
        ]);
        let [gpu_seconds, cpu_seconds] = ["GPU", "CPU"].map(|name| timings.get_seconds(name));
        let row = vec![
            ("matrix", Text(format!("{name}, {preconditioner}"))),
            ("iterations", Count(iterations)),
            ("GPU", Seconds(gpu_seconds)),
            ("CPU", Seconds(cpu_seconds)),
            ("ratio", Speedup(Some(cpu_seconds / gpu_seconds))),
        ];
        tables.push("CG in f64, without set-up", row);
    }
    Ok(())
}
