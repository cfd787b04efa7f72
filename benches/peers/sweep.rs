//! Compares the common operations and the commands with SciPy at three sizes, on a mesh with random
//! long-range edges: a structure for which no kernel is tuned. A row has a ratio for each size.

use std::path::Path;
use std::process::{Command, Stdio};

use segsparse::{Csr, Norm, Permutation, gallery, io};
use serde_json::json;

use self::Output::{Matrix, Number, Unchecked, Vector};
use crate::Context;
use crate::baselines::{Request, SCIPY, SERIAL_SCIPY};
use crate::checksum::{Checksum, compute_row_weight};
use crate::harness::{Implementation, Role, SEGSPARSE, Timings, run_interleaved};
use crate::kernels::build_speedup_cell;
use crate::table::Cell::Seconds;
use crate::table::{Row, Tables, exclude_if_small};

/// The headings of the time and the ratio at each size, and the side length of the mesh.
const SIZES: [(&str, &str, usize); 3] = [
    ("100 entries", "ratio at 100", 4),
    ("10⁵ entries", "ratio at 10⁵", 96),
    ("10⁷ entries", "ratio at 10⁷", 954),
];

struct Inputs {
    a: Csr<f64>,
    b: Csr<f64>,
    x: Vec<f64>,
    reversal: Permutation,
}

enum Output {
    Matrix(Csr<f64>),
    Vector(Vec<f64>),
    Number(f64),
    /// SciPy's result may differ and still be correct.
    Unchecked,
}

type Operation = fn(&Inputs) -> segsparse::Result<Output>;

/// The name of each operation, its SciPy expression, and its segsparse call.
const OPERATIONS: &[(&str, &str, Operation)] = &[
    ("A·x", "a @ x", |Inputs { a, x, .. }| a.mul_vec(x).map(Vector)),
    ("Aᵀ·x", "a.T @ x", |Inputs { a, x, .. }| a.t().mul_vec(x).map(Vector)),
    ("A·B", "sort_rows(a @ b)", |Inputs { a, b, .. }| a.mul_mat(b).map(Matrix)),
    ("transpose", "a.tocsc().T", |Inputs { a, .. }| a.transpose().map(Matrix)),
    ("A + B", "a + b", |Inputs { a, b, .. }| Ok(Matrix(a + b))),
    ("elementwise product", "a * b", |Inputs { a, b, .. }| a.mul_elementwise(b).map(Matrix)),
    ("2·A", "2 * a", |Inputs { a, .. }| Ok(Matrix(a * 2.0))),
    ("map", "abs(a)", |Inputs { a, .. }| a.map(f64::abs).map(Matrix)),
    ("clone", "a.copy()", |Inputs { a, .. }| Ok(Matrix(a.clone()))),
    ("to f32", "a.astype('f4')", |Inputs { a, .. }| a.cast::<f32>().map(|_| Unchecked)),
    ("prune", "prune_matrix(a, 0.5)", |Inputs { a, .. }| a.prune(0.5).map(Matrix)),
    ("triangle", "scipy.sparse.tril(a, format='csr')", |Inputs { a, .. }| {
        a.lower_triangle(0).map(Matrix)
    }),
    ("diagonal", "a.diagonal()", |Inputs { a, .. }| Ok(Vector(a.diagonal()))),
    ("row sums", "a.sum(axis=1)", |Inputs { a, .. }| Ok(Vector(a.row_sums()))),
    ("column sums", "a.sum(axis=0)", |Inputs { a, .. }| a.col_sums().map(Vector)),
    ("sum", "a.sum()", |Inputs { a, .. }| Ok(Number(a.sum()))),
    ("Frobenius norm", "scipy.sparse.linalg.norm(a)", |Inputs { a, .. }| {
        Ok(Number(a.norm(Norm::L2)))
    }),
    ("1-norm", "scipy.sparse.linalg.norm(a, 1)", |Inputs { a, .. }| a.norm_one().map(Number)),
    ("symmetry test", "float((a != a.T).nnz == 0)", |Inputs { a, .. }| {
        Ok(Number(a.is_symmetric().into()))
    }),
    ("rows by range", "a[2:-2]", |Inputs { a, .. }| a.submatrix(2..a.rows() - 2, ..).map(Matrix)),
    ("rows by index", "a[reversal]", |Inputs { a, reversal, .. }| {
        a.select_rows(reversal.order()).map(Matrix)
    }),
    ("permute", "sort_rows(a[reversal][:, reversal])", |Inputs { a, reversal, .. }| {
        a.permute(reversal, reversal).map(Matrix)
    }),
    ("vstack", "scipy.sparse.vstack([a, b], 'csr')", |Inputs { a, b, .. }| {
        Csr::vstack(&[a, b]).map(Matrix)
    }),
    ("hstack", "scipy.sparse.hstack([a, b], 'csr')", |Inputs { a, b, .. }| {
        Csr::hstack(&[a, b]).map(Matrix)
    }),
    ("Kronecker product", "scipy.sparse.kron(a, scipy.sparse.eye_array(2), 'csr')", |inputs| {
        inputs.a.kron(&Csr::identity(2)?).map(Matrix)
    }),
    ("identity", "scipy.sparse.eye_array(len(x), format='csr')", |Inputs { x, .. }| {
        Csr::identity(x.len()).map(Matrix)
    }),
    (
        "Cuthill–McKee",
        "scipy.sparse.csgraph.reverse_cuthill_mckee(a, True)",
        |Inputs { a, .. }| a.reverse_cuthill_mckee().map(|_| Unchecked),
    ),
    ("triangular solve", "scipy.sparse.linalg.spsolve_triangular(lower, x)", |inputs| {
        let mut x = inputs.x.clone();
        inputs.a.solve_lower_triangular(&mut x).map(|()| Vector(x))
    }),
];

/// The arguments of each command, and the equivalent Python program after `PYTHON_PRELUDE`.
const COMMANDS: [(&str, &str); 7] = [
    ("info a.mtx", "(a != a.T).nnz, np.diff(a.indptr).max(), abs(a).sum()"),
    ("spmv a.mtx -o out.mtx", "mmwrite('out.mtx', a @ np.ones((a.shape[1], 1)))"),
    ("spgemm a.mtx", "(a @ a).sort_indices()"),
    ("transpose a.mtx -o out.mtx", "mmwrite('out.mtx', a.T.tocsr(), symmetry='general')"),
    ("convert a.mtx -o out.npz", "sp.save_npz('out.npz', a, compressed=False)"),
    (
        "solve a.mtx",
        "from scipy.sparse.linalg import cg; assert cg(a, np.ones(a.shape[0]), rtol=1e-8)[1] == 0",
    ),
    (
        "spy a.mtx -o out.png",
        "from matplotlib.image import imsave; c = a.tocoo(); \
         imsave('out.png', np.histogram2d(c.row, c.col, 1000)[0])",
    ),
];
const PYTHON_PRELUDE: &str =
    "import numpy as np, scipy.sparse as sp; from scipy.io import *; a = mmread('a.mtx').tocsr()";

pub fn run_benchmarks(context: &Context, tables: &mut Tables, python: &Path) {
    let operations = OPERATIONS.iter().filter(|(name, ..)| context.matches_filter(name));
    let commands = COMMANDS.iter().filter(|(arguments, _)| context.matches_filter(arguments));
    let mut operation_rows: Vec<Row> =
        operations.clone().map(|&(name, ..)| vec![("operation", name.into())]).collect();
    let mut command_rows: Vec<Row> =
        commands.clone().map(|&(arguments, _)| vec![("command", arguments.into())]).collect();

    for &(time_heading, ratio_heading, side) in &SIZES[..if context.is_quick() { 2 } else { 3 }] {
        let inputs = Inputs::new(side);
        let build_cells = |timings: Timings| {
            let cells = vec![
                (time_heading, Seconds(timings.get_seconds(SEGSPARSE))),
                (ratio_heading, build_speedup_cell(&timings, SEGSPARSE)),
            ];
            exclude_if_small(inputs.a.nnz(), cells)
        };
        for (row, &(name, expression, operation)) in
            operation_rows.iter_mut().zip(operations.clone())
        {
            row.extend(build_cells(time_operation(context, &inputs, name, expression, operation)));
        }
        let directory = tempfile::tempdir().unwrap();
        io::write(directory.path().join("a.mtx"), &inputs.a).unwrap();
        for (row, (arguments, program)) in command_rows.iter_mut().zip(commands.clone()) {
            row.extend(build_cells(time_command(directory.path(), arguments, python, program)));
        }
    }
    for row in operation_rows {
        tables.push("Every operation, against SciPy (serial)", row);
    }
    for row in command_rows {
        tables.push("Every command, against a SciPy program", row);
    }
}

fn time_operation(
    context: &Context,
    inputs: &Inputs,
    name: &str,
    expression: &str,
    operation: Operation,
) -> Timings {
    let request = Request {
        operation: "expression",
        baselines: &[SERIAL_SCIPY],
        matrices: &[("a", &inputs.a), ("b", &inputs.b)],
        arguments: json!({ "expression": expression }),
    };
    let mut implementations = context.baselines.wrap_python_calls(request, |_, actual| {
        if let Some(expected) = operation(inputs).unwrap().compute_checksum() {
            actual.assert_matches(&expected, name);
        }
    });
    implementations.push(Implementation::segsparse(SEGSPARSE, || operation(inputs).unwrap()));
    run_interleaved(context.round_count.min(2), implementations)
}

fn time_command(directory: &Path, arguments: &str, python: &Path, program: &str) -> Timings {
    let mut segsparse = Command::new(env!("CARGO_BIN_EXE_segsparse"));
    segsparse.args(arguments.split(' '));
    let mut scipy = Command::new(python);
    scipy.args(["-c", &format!("{PYTHON_PRELUDE}; {program}")]);
    let run_command = |command: &mut Command| {
        assert!(command.current_dir(directory).stdout(Stdio::null()).status().unwrap().success());
    };
    let implementations = vec![
        Implementation::segsparse(SEGSPARSE, || run_command(&mut segsparse)),
        Implementation::new(SCIPY, Role::Baseline, || run_command(&mut scipy)),
    ];
    run_interleaved(1, implementations)
}

impl Inputs {
    /// A is symmetric and diagonally dominant. All values are positive, so no sum cancels.
    fn new(side: usize) -> Self {
        let order = side * side;
        let mesh = gallery::mesh::<f64>(side, 7).unwrap().map(f64::abs).unwrap();
        let generate_edges = |seed| {
            let row_length = if side < 10 { 1 } else { 2 };
            let edges = gallery::uniform::<f64>(order, order, row_length, seed).unwrap();
            edges.map(|value| 0.1 + value.abs()).unwrap()
        };
        let edges = generate_edges(7);
        let mut a = &mesh + &(&edges + &edges.transpose().unwrap());
        let row_sums = a.row_sums();
        a.update(|row, col, value| if row == col { 1.1 * row_sums[row] } else { value });
        Self {
            a,
            b: &generate_edges(8) + &Csr::identity(order).unwrap(),
            x: (0..order).map(compute_row_weight).collect(),
            reversal: Permutation::new((0..order).rev().collect()).unwrap(),
        }
    }
}

impl Output {
    fn compute_checksum(&self) -> Option<Checksum> {
        match self {
            Matrix(matrix) => Some(Checksum::from_matrix(matrix)),
            Vector(vector) => Some(Checksum::from_vector(vector)),
            Number(number) => Some(Checksum::from_vector(&[*number])),
            Unchecked => None,
        }
    }
}
