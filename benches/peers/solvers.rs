//! Compares multigrid with PETSc, hypre and PyAMG, and unpreconditioned CG with SciPy and faer.

use std::time::Instant;

use segsparse::solve::{Amg, AmgOptions, Method, Report, Solver, rigid_body_modes};
use segsparse::{Backend, Cpu, Csr, gallery};
use serde_json::json;

use crate::Context;
use crate::baselines::{Request, SCIPY, SERIAL_SCIPY, crates};
use crate::checksum::{Checksum, compute_row_weight};
use crate::harness::{Implementation, Role, SEGSPARSE, run_interleaved};
use crate::kernels::build_comparison_cells;
use crate::machine::measure_peak_memory;
use crate::matrices::compute_memory_ratio;
use crate::petsc::{self, PetscMatrix};
use crate::table::Cell::{Cost, Count, Seconds, Speedup};
use crate::table::{Tables, exclude_if_small};

/// PETSc options, each without the value of its last one.
const GAMG_OPTIONS: &str = "-pc_type gamg -pc_gamg_threshold";
const HYPRE_OPTIONS: &str = "-pc_type hypre -pc_hypre_boomeramg_coarsen_type HMIS \
    -pc_hypre_boomeramg_interp_type ext+i -pc_hypre_boomeramg_P_max 4 -pc_hypre_boomeramg_agg_nl";
const PYAMG_SOLVERS: [(&str, Role); 2] =
    [("PyAMG SA", Role::SerialBaseline), ("PyAMG RS", Role::SerialBaseline)];
const CG_ITERATION_COUNT: usize = 50;

const AMG_MATRICES: &[&str] =
    &["poisson2d:1000", "poisson3d:100", "checkerboard:100", "elasticity:69"];
const AMG_SCALING_MATRICES: &[&str] = &[
    "poisson2d:100",
    "poisson2d:1000",
    "poisson2d:3163",
    "poisson3d:22",
    "poisson3d:100",
    "poisson3d:216",
];
const CG_MATRICES: &[&str] =
    &["poisson2d:30", "poisson2d:1000", "poisson3d:100", "mesh:1000", "elasticity:30"];

pub fn run_benchmarks(context: &Context, tables: &mut Tables) {
    let generate_systems = |names: &'static [&str], quick_names: &'static [&str]| {
        let names = if context.is_quick() { quick_names } else { names };
        names.iter().filter(|name| context.matches_filter(name)).map(|name| LinearSystem::new(name))
    };
    for system in generate_systems(AMG_MATRICES, &["poisson3d:40", "elasticity:15"]) {
        system.compare_amg(context, tables);
    }
    for system in generate_systems(AMG_SCALING_MATRICES, &[]) {
        system.measure_amg_scaling(tables);
    }
    for system in generate_systems(CG_MATRICES, &["poisson3d:40"]) {
        system.compare_cg(context, tables);
    }
}

struct LinearSystem {
    name: &'static str,
    a: Csr<f64>,
    b: Vec<f64>,
    /// Empty for a scalar problem.
    near_null_space: Vec<Vec<f64>>,
}

impl LinearSystem {
    fn new(name: &'static str) -> Self {
        let a = gallery::by_name::<f64>(name).unwrap();
        let near_null_space = name.strip_prefix("elasticity:").map_or(Vec::new(), |side| {
            let side: usize = side.parse().unwrap();
            let positions = (0..side.pow(3)).map(|node| {
                [node % side, node / side % side, node / side / side].map(|index| index as f64)
            });
            rigid_body_modes(&Vec::from_iter(positions))
        });
        Self { name, b: (0..a.rows()).map(compute_row_weight).collect(), a, near_null_space }
    }

    /// Sets up AMG, and solves with CG.
    fn solve_with_amg(&self) -> Report {
        let cpu = Cpu::new();
        let options = AmgOptions::new()
            .block_size(if self.near_null_space.is_empty() { 1 } else { 3 })
            .near_null_space(self.near_null_space.clone());
        let amg = Amg::with_options(&cpu, &self.a, &options).unwrap();
        let mut x = cpu.zeros(self.b.len()).unwrap();
        let report =
            Solver::new(&cpu, Method::Cg).solve_with(amg.matrix(), &amg, &self.b, &mut x).unwrap();
        assert!(report.converged(), "{}: {report}", self.name);
        report
    }

    fn compare_amg(&self, context: &Context, tables: &mut Tables) {
        // Classical AMG cannot use a near null space, so it is not competitive on elasticity.
        let is_scalar = self.near_null_space.is_empty();
        let petsc_solvers: &[_] = match is_scalar {
            true => &[
                ("GAMG", GAMG_OPTIONS, 0.01),
                ("hypre", HYPRE_OPTIONS, 0.0),
                ("hypre, aggressive", HYPRE_OPTIONS, 1.0),
            ],
            false => &[("GAMG", GAMG_OPTIONS, -1.0)],
        };
        let petsc_matrix =
            petsc::is_installed().then(|| PetscMatrix::new(&self.a, &self.near_null_space));
        let request = Request {
            operation: "amg",
            baselines: if is_scalar { &PYAMG_SOLVERS } else { &PYAMG_SOLVERS[..1] },
            matrices: &[("a", &self.a)],
            arguments: json!({ "near_null_space": self.near_null_space }),
        };
        // These calls check their own residuals.
        let mut implementations = context.baselines.wrap_python_calls(request, |_, _| {});
        if let Some(matrix) = &petsc_matrix {
            implementations.extend(petsc_solvers.iter().map(|(name, options, last_value)| {
                matrix.create_baseline(name, format!("{options} {last_value}"))
            }));
        }
        let mut iteration_count = 0;
        implementations.push(Implementation::segsparse(SEGSPARSE, || {
            iteration_count = self.solve_with_amg().iterations;
        }));
        let timings = run_interleaved(context.round_count, implementations);
        let Some(baseline) = timings.find_fastest_baseline() else { return };
        let pyamg_speedup = PYAMG_SOLVERS
            .iter()
            .filter_map(|(name, _)| timings.compute_speedup(SEGSPARSE, timings.find(name)))
            .reduce(f64::min);
        let mut row = vec![("matrix", self.name.into()), ("iterations", Count(iteration_count))];
        row.extend(build_comparison_cells(&timings, SEGSPARSE, Some(baseline)));
        row.push(("over PyAMG (serial)", Speedup(pyamg_speedup)));
        tables.push("AMG + CG", row);
    }

    fn measure_amg_scaling(&self, tables: &mut Tables) {
        let (report, peak_bytes) = measure_peak_memory(|| self.solve_with_amg());
        let start = Instant::now();
        let _ = self.solve_with_amg();
        let row = vec![
            ("matrix", self.name.into()),
            ("unknowns", Count(self.a.rows())),
            ("iterations", Count(report.iterations)),
            ("time of one run", Seconds(start.elapsed().as_secs_f64())),
            ("peak memory", Cost(compute_memory_ratio(peak_bytes, &self.a))),
        ];
        tables.push("AMG + CG by size", row);
    }

    fn compare_cg(&self, context: &Context, tables: &mut Tables) {
        let cpu = Cpu::new();
        let plan = cpu.plan(&self.a).unwrap();
        let mut solver = Solver::new(&cpu, Method::Cg).rtol(0.0).max_iterations(CG_ITERATION_COUNT);
        let mut run_cg = || {
            let mut x = cpu.zeros(self.b.len()).unwrap();
            let report = solver.solve(&plan, &self.b, &mut x).unwrap();
            assert_eq!(report.iterations, CG_ITERATION_COUNT);
            x
        };
        let expected = Checksum::from_vector(&run_cg());
        let check_result = |name: &str, actual: Checksum| {
            actual.assert_within(1e-6 * expected.weighted_sum.norm(), &expected, name)
        };
        let request = Request {
            operation: "cg",
            baselines: &[SERIAL_SCIPY],
            matrices: &[("a", &self.a)],
            arguments: json!({ "iteration_count": CG_ITERATION_COUNT }),
        };
        let mut implementations = context.baselines.wrap_python_calls(request, check_result);
        implementations.extend([
            crates::wrap_faer_cg(&self.a, &self.b, CG_ITERATION_COUNT, check_result),
            Implementation::segsparse(SEGSPARSE, run_cg),
        ]);
        let timings = run_interleaved(context.round_count, implementations);
        let build_cell = |name| Speedup(timings.compute_speedup(SEGSPARSE, timings.find(name)));
        let row = vec![
            ("matrix", self.name.into()),
            ("per iteration", Seconds(timings.get_seconds(SEGSPARSE) / CG_ITERATION_COUNT as f64)),
            ("over SciPy (serial)", build_cell(SCIPY)),
            ("over faer (serial SpMV)", build_cell(crates::FAER)),
        ];
        tables.push("Unpreconditioned CG", exclude_if_small(self.a.nnz(), row));
    }
}
