//! Runs a command in one process: reads its operands, calls the library, and writes the result.

use std::time::Instant;

use segsparse::{Backend, Cpu, Csr, Csr5, Device, Kernels, MatrixRef, Result, Scalar, io, solve};

use crate::arguments::{Cli, Command, WithOutput};
use crate::bench::run_benchmark;
use crate::devices::{list_devices, open_device};
use crate::info::describe_matrix;
use crate::operands::Operands;
use crate::operations::{SolveArgs, SpmvArgs};
use crate::output::{Output, check_output_paths};
use crate::progress::create_progress_bar;
use crate::report::Report;
use crate::values::{FormatArg, dispatch_scalar};

pub fn run_command(cli: &Cli) -> Result<Report> {
    if matches!(cli.command, Command::Devices) {
        return Ok(list_devices());
    }
    check_output_paths(cli)?;
    let operands = Operands::open(cli)?;
    dispatch_scalar!(cli.common.dtype, operands.is_complex(), run_with_operands(cli, operands))
}

fn run_with_operands<T: Scalar>(cli: &Cli, mut operands: Operands<'_>) -> Result<Report> {
    let writer = cli.command.build_writer(&operands.comment).scipy_matrix(operands.is_scipy_matrix);
    let output = Output { path: cli.command.output_path(), writer };
    let a = operands.read_a::<T>()?;
    let open_device = || open_device(cli.common.device, 0);
    let report = match &cli.command {
        Command::Info { .. } => describe_matrix(&a, &operands.comment, cli.common.json),
        Command::Convert(_) => {
            output.write_matrix(&a)?;
            Report::default().with_matrix(&a)
        }
        Command::Spy { output, .. } => {
            io::write_spy(output, &a)?;
            Report::default().with_matrix(&a)
        }
        Command::Spmv(WithOutput { args, .. }) => {
            run_spmv(&open_device()?, args, a, &mut operands, &output)?
        }
        Command::Spgemm(WithOutput { args, .. }) => {
            let factors = operands.read_spgemm_operands(a, args.transpose_b)?;
            let (product, report) = time_call(&open_device()?, |device| {
                let options = args
                    .build_options(factors.mask.as_ref())
                    .on_progress(create_progress_bar("multiplying"));
                device.spgemm_with(&factors.a, factors.right_factor(), &options)
            })?;
            output.write_matrix(&product)?;
            report.with_matrix(&product)
        }
        Command::Transpose(WithOutput { args, .. }) => {
            let (transpose, report) = time_call(&open_device()?, |device| {
                device.transpose_with(&a, args.strategy.into())
            })?;
            output.write_matrix(&transpose)?;
            report.with_matrix(&transpose)
        }
        Command::Solve(WithOutput { args, .. }) => {
            let b = operands.read_vector(a.rows())?;
            run_solve(&open_device()?, args, &a, &b, &output)?
        }
        Command::Bench(command) => run_benchmark(cli, command, a, &mut operands)?,
        Command::Devices => unreachable!("`devices` has no operands"),
    };
    if let Some(ids) = &operands.vertex_ids {
        Output { path: cli.input.ids.as_deref(), writer: io::Writer::new() }.write_ids(ids)?;
    }
    Ok(report)
}

fn run_spmv<T: Scalar>(
    device: &Device,
    args: &SpmvArgs,
    a: Csr<T>,
    operands: &mut Operands<'_>,
    output: &Output<'_>,
) -> Result<Report> {
    let csr5;
    let matrix = if args.format == FormatArg::Csr5 {
        csr5 = Csr5::from_csr(&if args.transpose { a.transpose()? } else { a })?;
        MatrixRef::from(&csr5)
    } else if args.transpose {
        a.t()
    } else {
        MatrixRef::from(&a)
    };
    let (rows, cols) = matrix.shape();
    let x = operands.read_vector(cols)?;
    let mut y = Cpu::new().zeros(rows)?;
    let ((), report) =
        time_call(device, |device| device.spmv(T::ONE, matrix, &x, T::ZERO, &mut y))?;
    output.write_vector(&y)?;
    Ok(report.with("rows", rows).with_values(&y))
}

fn run_solve<T: Scalar>(
    device: &Device,
    args: &SolveArgs,
    a: &Csr<T>,
    b: &[T],
    output: &Output<'_>,
) -> Result<Report> {
    let mut x = Cpu::new().zeros(a.cols())?;
    let options = args.build_options().on_progress(create_progress_bar("solving"));
    let solution = solve::solve(device, a, b, &mut x, &options)?;
    // This clears the progress bar.
    drop(options);
    output.write_vector(&x)?;
    Ok(Report::from_device(device).with_solution(&solution).with("rows", x.len()).with_values(&x))
}

/// Returns the result of `call`, and a report of its device and its time.
fn time_call<R>(device: &Device, call: impl FnOnce(&Device) -> Result<R>) -> Result<(R, Report)> {
    let start = Instant::now();
    let result = call(device)?;
    let seconds = start.elapsed().as_secs_f64();
    Ok((result, Report::from_device(device).with("seconds", seconds)))
}
