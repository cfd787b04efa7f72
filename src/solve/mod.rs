//! Iterative solvers and preconditioners, on any device. `docs/solvers.md` is the guide.
//!
//! [`Csr::solve`](crate::Csr::solve) and [`solve`] select the method and the preconditioner. Use a
//! [`Solver`] to select them yourself, for repeated solves, and for vectors that stay on a device.
//!
//! ```
//! use segsparse::solve::{Amg, Method, Solver};
//! use segsparse::{Backend, Cpu, gallery};
//!
//! let device = Cpu::new();
//! let a = gallery::poisson2d::<f64>(100)?;
//! let b = device.upload(&vec![1.0; a.rows()])?;
//! let mut x = device.zeros::<f64>(a.rows())?;
//! let amg = Amg::new(&device, &a)?;
//! let mut solver = Solver::new(&device, Method::Cg).rtol(1e-10);
//! let report = solver.solve_with(amg.matrix(), &amg, &b, &mut x)?;
//! assert!(report.converged() && report.iterations < 20);
//! # Ok::<(), segsparse::Error>(())
//! ```

mod amg;
pub(crate) mod auto;
mod krylov;
mod matrix_free;
mod operators;
mod precond;
mod report;
mod rows;
mod solver;

pub use amg::{Amg, AmgOptions, rigid_body_modes};
pub use auto::{Attempt, Preconditioner, Solution, SolveOptions, solve};
pub use krylov::Method;
pub use matrix_free::{ClosureOutput, MatrixFree};
pub use operators::WithAdjoint;
pub use precond::{BlockJacobi, Chebyshev, Ilu, IluKind, Jacobi};
pub use report::{Breakdown, Report, Status};
pub use solver::{Solver, SolverInput, SolverOutput};
