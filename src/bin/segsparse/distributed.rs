//! `--distributed`: runs `spmv`, `spgemm` or `solve` on every rank that `mpirun` has started.

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use segsparse::dist::{DistCsr, Partition, Ranks};
use segsparse::io::Field;
use segsparse::{Backend, Cpu, Csr, Device, Operator, Result, Scalar, gallery};

use crate::arguments::{Cli, Command, WithOutput, is_standard_stream, parse_gallery_name};
use crate::devices::open_device;
use crate::exit::report_result;
use crate::operands::create_ones;
use crate::operations::{SolveArgs, SpgemmArgs, SpmvArgs};
use crate::report::{Report, compute_sums};
use crate::values::{FormatArg, dispatch_scalar};

/// Rank 0 prints, and all ranks exit with the same status.
pub fn run_on_world(cli: &Cli) -> Result<ExitCode> {
    Ranks::with_world(|ranks| Ok(report_result(cli, run_command(cli, ranks), ranks.rank() == 0)))
}

/// The message for arguments that cannot be combined with `--distributed`.
pub fn find_conflict(cli: &Cli) -> Option<&'static str> {
    let operand_paths = cli.command.operand_paths();
    if operand_paths.iter().chain(cli.command.output_path()).any(is_standard_stream) {
        return Some("--distributed cannot use standard input or output");
    }
    match &cli.command {
        _ if !cli.input.is_default() => Some("--distributed supports no input options"),
        Command::Spgemm(WithOutput { args, .. }) if args.mask.is_some() => {
            Some("--distributed does not support --mask")
        }
        Command::Spmv(WithOutput { args, .. }) if args.format != FormatArg::Auto => {
            Some("--distributed does not support --format")
        }
        Command::Spmv(_) | Command::Spgemm(_) | Command::Solve(_) => None,
        _ => Some("--distributed is for spmv, spgemm and solve"),
    }
}

fn run_command(cli: &Cli, ranks: &Ranks) -> Result<Report> {
    if let Some(path) = cli.command.output_path() {
        ranks.check_output(path)?;
    }
    let mut is_complex = false;
    for path in cli.command.operand_paths().iter() {
        if parse_gallery_name(path).is_none() {
            is_complex |= ranks.read_header(path)?.field == Field::Complex;
        }
    }
    let device = ranks.agree(open_device(cli.common.device, ranks.find_local_rank()))?;
    let context = Context { ranks, device, output_path: cli.command.output_path() };
    let report =
        dispatch_scalar!(cli.common.dtype, is_complex, run_operation(&context, &cli.command))?;
    Ok(report.with("ranks", ranks.size()))
}

fn run_operation<T: Scalar>(context: &Context<'_>, command: &Command) -> Result<Report> {
    match command {
        Command::Spmv(WithOutput { args, .. }) => context.run_spmv::<T>(args),
        Command::Spgemm(WithOutput { args, .. }) => context.run_spgemm::<T>(args),
        Command::Solve(WithOutput { args, .. }) => context.run_solve::<T>(args),
        _ => unreachable!("find_conflict rejects the other commands"),
    }
}

struct Context<'a> {
    ranks: &'a Ranks,
    device: Device,
    output_path: Option<&'a Path>,
}

impl Context<'_> {
    fn run_spmv<T: Scalar>(&self, args: &SpmvArgs) -> Result<Report> {
        let a = self.read_matrix::<T>(&args.a)?;
        let a = if args.transpose { a.transpose()? } else { a };
        let x = self.read_vector(args.x.as_deref(), a.col_partition())?;
        let mut y = self.ranks.agree(Cpu::new().zeros(a.own_shape().0))?;
        let start = Instant::now();
        a.plan(&self.device)?.apply(T::ONE, &x, T::ZERO, &mut y)?;
        let seconds = start.elapsed().as_secs_f64();
        self.write_vector(Report::from_device(&self.device).with("seconds", seconds), &y)
    }

    fn run_spgemm<T: Scalar>(&self, args: &SpgemmArgs) -> Result<Report> {
        let a = self.read_matrix::<T>(&args.a)?;
        let mut b = args.b.as_deref().map(|path| self.read_matrix(path)).transpose()?;
        if args.transpose_b {
            b = Some(b.as_ref().unwrap_or(&a).transpose()?);
        }
        let start = Instant::now();
        let product =
            a.mul_mat_with(b.as_ref().unwrap_or(&a), &self.device, &args.build_options(None))?;
        let seconds = start.elapsed().as_secs_f64();
        if let Some(path) = self.output_path {
            product.write(path)?;
        }
        let (rows, cols) = product.shape();
        let report = Report::from_device(&self.device)
            .with("seconds", seconds)
            .with("rows", rows)
            .with("cols", cols)
            .with("nnz", product.nnz());
        Ok(self.add_global_sums(report, product.local_values()))
    }

    fn run_solve<T: Scalar>(&self, args: &SolveArgs) -> Result<Report> {
        let a = self.read_matrix::<T>(&args.a)?.aligned_to_blocks(args.block_size.get())?;
        let b = self.read_vector(args.b.as_deref(), a.row_partition())?;
        let mut x = self.ranks.agree(Cpu::new().zeros(a.own_shape().1))?;
        let solution = a.solve(&self.device, &b, &mut x, &args.build_options())?;
        self.write_vector(Report::from_device(&self.device).with_solution(&solution), &x)
    }

    /// A gallery matrix is generated on rank 0, and then distributed.
    fn read_matrix<T: Scalar>(&self, path: &Path) -> Result<DistCsr<T>> {
        let ranks = self.ranks;
        let Some(name) = parse_gallery_name(path) else { return DistCsr::read(ranks, path) };
        let a: Csr<T> = ranks.agree(if ranks.rank() == 0 {
            gallery::by_name(name)
        } else {
            Csr::zeros(0, 0)
        })?;
        let rows = ranks.sum(a.rows() as u64);
        let cols = ranks.sum(a.cols() as u64);
        let triplets = a.entries().map(|(row, col, value)| (row as u64, col as u64, value));
        DistCsr::from_triplets(ranks, rows, cols, triplets)
    }

    /// The local part of the vector at `path`, or of a vector of ones.
    fn read_vector<T: Scalar>(&self, path: Option<&Path>, partition: &Partition) -> Result<Vec<T>> {
        match path {
            Some(path) => self.ranks.read_vector(path, partition),
            None => self.ranks.agree(create_ones(partition.range(self.ranks.rank()).count())),
        }
    }

    /// Writes the result, and adds its length and its sums to `report`.
    fn write_vector<T: Scalar>(&self, report: Report, local_values: &[T]) -> Result<Report> {
        if let Some(path) = self.output_path {
            self.ranks.write_vector(path, local_values)?;
        }
        let report = report.with("rows", self.ranks.sum(local_values.len()));
        Ok(self.add_global_sums(report, local_values))
    }

    fn add_global_sums<T: Scalar>(&self, report: Report, local_values: &[T]) -> Report {
        report.with_sums::<T>(compute_sums(local_values).map(|sum| self.ranks.sum(sum)))
    }
}
