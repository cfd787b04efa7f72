//! Compares the GPU kernels with cuSPARSE. The built program needs only CUDA's libraries, so it can be
//! copied to a machine that has the GPU. `docs/gpu.md` describes it.

mod check;
mod cusparse;
#[allow(dead_code, reason = "the other benchmark uses the rest")]
#[path = "../common/harness.rs"]
mod harness;
mod kernels;
mod primitives;
mod solvers;
#[allow(dead_code, reason = "the other benchmark uses the rest")]
#[path = "../common/table.rs"]
mod table;
mod timing;

use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};
use cusparse::Cusparse;
use kernels::Case;
use segsparse::{Complex64, Cpu, Csr, Gpu, Result, Scalar, gallery, io};
use table::Tables;

/// About 10 million entries each. `rmat:16:8` has one million, and the last two have 100 million.
const GENERATED_MATRICES: [&str; 10] = [
    "poisson2d:1414",
    "poisson3d:113",
    "stencil27:72",
    "elasticity:35",
    "mesh:1200",
    "uniform:1000000:10",
    "rmat:16:8",
    "rmat:20:10",
    "poisson3d:243",
    "uniform:10000000:10",
];
const SOLVER_MATRICES: [&str; 2] = ["poisson3d:32", "poisson3d:113"];
const QUICK_MATRICES: [&str; 4] = ["poisson2d:100", "elasticity:6", "uniform:5000", "rmat:10"];
/// Larger products are not timed.
const MAX_PRODUCT_COUNT: u64 = 800_000_000;
const MAX_SQUARED_NNZ: usize = 20_000_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Operation {
    Primitives,
    Spmv,
    Transpose,
    Spgemm,
    Offload,
    Solve,
}

#[derive(Parser)]
struct Arguments {
    /// Matrix files or gallery names [default: a generated set]
    names: Vec<String>,
    /// Also time every *.mtx.gz in this directory
    #[arg(long, value_name = "DIR")]
    matrices: Option<PathBuf>,
    /// What to time [default: all]
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<Operation>,
    /// Skip single precision
    #[arg(long)]
    f64_only: bool,
    /// Small inputs, which a software adapter always gets
    #[arg(long)]
    quick: bool,
    /// Also write the tables to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

impl Arguments {
    fn includes(&self, operation: Operation) -> bool {
        self.only.is_empty() || self.only.contains(&operation)
    }

    fn list_matrices(&self, is_quick: bool) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in
            self.matrices.as_ref().map(std::fs::read_dir).transpose()?.into_iter().flatten()
        {
            names.push(entry?.path().display().to_string());
        }
        names.retain(|name| name.ends_with(".mtx.gz"));
        names.sort();
        names.extend_from_slice(&self.names);
        if self.names.is_empty() {
            names.extend(
                if is_quick { &QUICK_MATRICES[..] } else { &GENERATED_MATRICES }
                    .iter()
                    .map(ToString::to_string),
            );
        }
        Ok(names)
    }
}

/// The values are random, so that no layout gains from repeated ones.
fn load_matrix(name: &str) -> Result<Csr<f64>> {
    let mut a = match Path::new(name).is_file() {
        true => io::read::<Complex64>(name)?.map(|value| value.re)?,
        false => gallery::by_name(name)?,
    };
    let mut rng = fastrand::Rng::with_seed(1);
    a.values_mut().fill_with(|| 0.5 + rng.f64());
    Ok(a)
}

fn time_matrix<T: Scalar>(
    arguments: &Arguments,
    gpu: &Gpu,
    cusparse: Option<&Cusparse>,
    tables: &mut Tables,
    name: &str,
    a: &Csr<T>,
) -> Result<()> {
    let baseline = cusparse.map(|cusparse| (cusparse, cusparse.upload_matrix(a).unwrap()));
    let case = Case { gpu, name, a, baseline };
    if arguments.includes(Operation::Spmv) {
        case.time_spmv(tables)?;
    }
    if arguments.includes(Operation::Transpose) {
        case.time_transposition(tables)?;
    }
    if a.rows() == a.cols()
        && a.nnz() <= MAX_SQUARED_NNZ
        && Cpu::new().spgemm_products(a, a)? <= MAX_PRODUCT_COUNT
    {
        if arguments.includes(Operation::Spgemm) {
            case.time_spgemm(tables)?;
        }
        if arguments.includes(Operation::Offload) && size_of::<T>() == 8 {
            case.time_offload(tables)?;
        }
    }
    drop(case);
    cusparse.map(Cusparse::release_memory).transpose().unwrap();
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let gpu = Gpu::new()?;
    let mut tables = Tables::default();
    let is_quick = arguments.quick || gpu.is_software();
    let has_f64 = gpu.supports::<f64>();
    let cusparse = Cusparse::open();
    let baseline = cusparse.as_ref().ok();

    if arguments.includes(Operation::Primitives) {
        primitives::run_benchmarks(&gpu, &mut tables, if is_quick { 1 << 18 } else { 1 << 27 })?;
    }
    if arguments.only.iter().any(|only| !matches!(only, Operation::Primitives | Operation::Solve))
        || arguments.only.is_empty()
    {
        for path in arguments.list_matrices(is_quick)? {
            let a = load_matrix(&path)?;
            let name = path.rsplit('/').next().unwrap_or_default().trim_end_matches(".mtx.gz");
            if !arguments.f64_only {
                time_matrix(&arguments, &gpu, baseline, &mut tables, name, &a.cast::<f32>()?)?;
            }
            if has_f64 {
                time_matrix(&arguments, &gpu, baseline, &mut tables, name, &a)?;
            }
        }
    }
    if arguments.includes(Operation::Solve) && has_f64 {
        for name in if is_quick { &QUICK_MATRICES[..1] } else { &SOLVER_MATRICES } {
            solvers::run_benchmarks(&gpu, &mut tables, name, &gallery::by_name(name)?)?;
        }
    }

    let caveat = if gpu.is_software() { " These times say nothing about a GPU." } else { "" };
    let info = gpu.info();
    let cpu = Cpu::new();
    println!(
        "{gpu}, driver {}, subgroups of {}. CPU: {cpu}.{caveat}",
        info.driver_info,
        gpu.subgroup_size()
    );
    match cusparse.and_then(|cusparse| cusparse.query_version()) {
        Ok(version) => println!("cuSPARSE {version}.\n\n{tables}"),
        Err(error) => println!("cuSPARSE is missing: {error}.\n\n{tables}"),
    }
    arguments.json.map_or(Ok(()), |path| Ok(std::fs::write(path, tables.to_json().to_string())?))
}
