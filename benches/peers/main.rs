//! Compares segsparse with other libraries on the CPU. `benches/run` installs those that are not
//! Rust crates, and runs this program. `docs/performance.md` describes the method.

mod baselines;
mod checksum;
mod files;
#[path = "../common/harness.rs"]
mod harness;
mod kernels;
mod machine;
mod matrices;
#[path = "../common/petsc.rs"]
mod petsc;
mod primitives;
mod solvers;
mod sweep;
#[path = "../common/table.rs"]
mod table;
mod toolkit;
mod workload;

use std::path::PathBuf;

use baselines::Baselines;
use clap::{Parser, ValueEnum};
use machine::Machine;
use serde_json::json;
use table::Tables;

#[derive(Parser)]
struct Arguments {
    /// A directory of Matrix Market files, timed as well as the gallery
    #[arg(long)]
    matrices: Option<PathBuf>,
    /// Smaller generated matrices, fewer files and fewer rounds
    #[arg(long)]
    quick: bool,
    /// Run only these groups of benchmarks
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<Group>,
    /// Keep only the matrices whose names contain one of these
    #[arg(long, value_delimiter = ',')]
    filter: Vec<String>,
    /// A Python environment that has MKL, SciPy and GraphBLAS
    #[arg(long)]
    python_env: Option<PathBuf>,
    /// A directory for results.md and results.json
    #[arg(long)]
    output: Option<PathBuf>,
    /// The directory against which --matrices is resolved
    #[arg(long, default_value = ".", hide = true)]
    base: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    Spgemm,
    Spmv,
    Transpose,
    Primitives,
    Scalars,
    Small,
    Shapes,
    Files,
    Toolkit,
    Solvers,
    Sweep,
}

/// The settings and resources that all groups share.
struct Context {
    arguments: Arguments,
    baselines: Baselines,
    machine: Machine,
    round_count: usize,
}

impl Context {
    fn includes(&self, group: Group) -> bool {
        self.arguments.only.is_empty() || self.arguments.only.contains(&group)
    }

    fn matches_filter(&self, name: &str) -> bool {
        let filter = &self.arguments.filter;
        filter.is_empty() || filter.iter().any(|substring| name.contains(substring))
    }

    fn is_quick(&self) -> bool {
        self.arguments.quick
    }
}

fn main() -> std::io::Result<()> {
    let arguments = Arguments::parse();
    let context = &Context {
        machine: Machine::measure(),
        baselines: Baselines::load(arguments.python_env.as_deref()),
        round_count: if arguments.quick { 1 } else { 3 },
        arguments,
    };
    let tables = &mut Tables::default();

    if [Group::Spgemm, Group::Spmv, Group::Transpose]
        .into_iter()
        .any(|group| context.includes(group))
    {
        kernels::time_main_set(context, tables)?;
    }
    if context.includes(Group::Scalars) && !context.is_quick() {
        kernels::time_scalar_types(context, tables);
    }
    if context.includes(Group::Small) {
        kernels::time_small_matrices(context, tables);
    }
    if context.includes(Group::Shapes) && !context.is_quick() {
        kernels::time_extreme_shapes(context, tables);
    }
    if context.includes(Group::Primitives) {
        primitives::run_benchmarks(context, tables);
    }
    if context.includes(Group::Toolkit) {
        toolkit::run_benchmarks(context, tables);
    }
    if context.includes(Group::Files) && context.arguments.python_env.is_some() {
        files::run_benchmarks(context, tables);
    }
    if context.includes(Group::Solvers) {
        solvers::run_benchmarks(context, tables);
    }
    if context.includes(Group::Sweep)
        && let Some(python_env) = &context.arguments.python_env
    {
        sweep::run_benchmarks(context, tables, &python_env.join("bin/python"));
    }

    let markdown = format!("{}\n{}\n\n{tables}", context.machine, context.baselines);
    println!("{markdown}");
    if let Some(output_directory) = &context.arguments.output {
        let results = json!({ "machine": context.machine.description, "tables": tables.to_json() });
        std::fs::write(output_directory.join("results.md"), markdown)?;
        std::fs::write(output_directory.join("results.json"), results.to_string())?;
    }
    Ok(())
}
