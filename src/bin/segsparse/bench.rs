//! `segsparse bench`: the median time of one call on data that is resident on the device.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use segsparse::{Backend, Cpu, Csr, Device, Kernels, Operator, Result, Scalar, Strategy, io};

use crate::arguments::{BenchCommand, Cli};
use crate::devices::open_device;
use crate::operands::{Operands, SpgemmOperands};
use crate::operations::{SpgemmArgs, SpmvArgs};
use crate::report::Report;
use crate::values::DeviceArg;

const MIN_DURATION: Duration = Duration::from_millis(500);
const MIN_SAMPLE_COUNT: usize = 3;
/// Shorter calls are timed in batches, which amortises the overhead of reading the clock.
const MIN_SAMPLE_DURATION: Duration = Duration::from_micros(50);

pub fn run_benchmark<T: Scalar>(
    cli: &Cli,
    command: &BenchCommand,
    a: Csr<T>,
    operands: &mut Operands<'_>,
) -> Result<Report> {
    let report = Report::default()
        .with("rows", a.rows())
        .with("cols", a.cols())
        .with("nnz", a.nnz())
        .with("dtype", T::TYPE.to_string());
    let timing = match command {
        BenchCommand::Spmv(args) => {
            time_spmv(&open_device(cli.common.device, 0)?, args, a, operands)
        }
        BenchCommand::Spgemm(args) => time_spgemm(
            cli.common.device,
            args,
            &operands.read_spgemm_operands(a, args.transpose_b)?,
        ),
        BenchCommand::Transpose(args) => {
            time_transpose(&open_device(cli.common.device, 0)?, &a, args.strategy.into())
        }
        BenchCommand::Read { a: path } if path.is_file() => {
            time_on_host(|| cli.input.build_options().open(path)?.read_matrix::<T>())
        }
        BenchCommand::Read { .. } => time_with_file(&a, |path| io::read::<T>(path).map(drop)),
        BenchCommand::Write { .. } => time_with_file(&a, |path| {
            std::fs::remove_file(path)?;
            io::write(path, &a)
        }),
    };
    Ok(report.with_all(timing?))
}

fn time_spmv<T: Scalar>(
    device: &Device,
    args: &SpmvArgs,
    a: Csr<T>,
    operands: &mut Operands<'_>,
) -> Result<Report> {
    let a = if args.transpose { a.transpose()? } else { a };
    let x = operands.read_vector(a.cols())?;
    // `auto` selects and opens its device here, outside the setup time.
    let mut y = device.zeros(a.rows())?;
    let setup_start = Instant::now();
    let plan = device.plan_with(&a, args.format.into())?;
    let x = device.upload(&x)?;
    time_on_device(device, setup_start, || plan.apply(T::ONE, &x, T::ZERO, &mut y))
}

fn time_spgemm<T: Scalar>(
    mut device_arg: DeviceArg,
    args: &SpgemmArgs,
    factors: &SpgemmOperands<T>,
) -> Result<Report> {
    let a = &factors.a;
    let b = factors.right_factor();
    let options = args.build_options(factors.mask.as_ref());
    if device_arg == DeviceArg::Auto {
        // `auto` is timed on the device that it selects for this product.
        let auto = Device::auto();
        auto.spgemm_with(a, b, &options)?;
        let is_gpu = auto.last_choice().is_some_and(|selection| selection.is_gpu());
        device_arg = if is_gpu { DeviceArg::Gpu } else { DeviceArg::Cpu };
    }
    let device = open_device(device_arg, 0)?;
    let setup_start = Instant::now();
    #[cfg(feature = "gpu")]
    if device.as_gpu().is_some() {
        let a = device.upload_matrix(a)?;
        let b = device.upload_matrix(b)?;
        return time_on_device(&device, setup_start, || device.multiply_matrices(&a, &b, &options));
    }
    time_on_device(&device, setup_start, || device.spgemm_with(a, b, &options))
}

fn time_transpose<T: Scalar>(device: &Device, a: &Csr<T>, strategy: Strategy) -> Result<Report> {
    let setup_start = Instant::now();
    #[cfg(feature = "gpu")]
    if device.as_gpu().is_some()
        && let segsparse::DeviceCsr::Gpu(a) = device.upload_matrix(a)?
    {
        return time_on_device(device, setup_start, || a.transpose_with(strategy));
    }
    time_on_device(device, setup_start, || device.transpose_with(a, strategy))
}

/// Times `call` on the path of a temporary Matrix Market file that contains `a`.
fn time_with_file<T: Scalar>(a: &Csr<T>, call: impl Fn(&Path) -> Result<()>) -> Result<Report> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("matrix.mtx");
    io::write(&path, a)?;
    time_on_host(|| call(&path))
}

fn time_on_host<R>(mut call: impl FnMut() -> Result<R>) -> Result<Report> {
    let timing = measure_median(Duration::ZERO, &mut || black_box(call()).map(drop))?;
    Ok(Report::default().with("device", format!("cpu ({})", Cpu::new())).with_all(timing))
}

/// Times `call` to its completion on `device`. The time includes freeing its result.
fn time_on_device<R>(
    device: &Device,
    setup_start: Instant,
    mut call: impl FnMut() -> Result<R>,
) -> Result<Report> {
    device.synchronize()?;
    let timing = measure_median(setup_start.elapsed(), &mut || {
        let _result = black_box(call()?);
        device.synchronize()
    })?;
    let selection = device.last_choice().expect("the device has been used");
    let report = Report::default().with("device", selection.to_string()).with_all(timing);
    #[cfg(feature = "gpu")]
    if let Some(gpu) = device.as_gpu() {
        return Ok(report.with_all(profile_call(gpu, &mut || call().map(drop))?));
    }
    Ok(report)
}

/// The median time of `call`, after one call to warm up.
fn measure_median(setup_time: Duration, call: &mut dyn FnMut() -> Result<()>) -> Result<Report> {
    call()?;
    let start = Instant::now();
    let mut batch_size = 1;
    let mut samples = Vec::new();
    while samples.len() < MIN_SAMPLE_COUNT || start.elapsed() < MIN_DURATION {
        let sample_start = Instant::now();
        (0..batch_size).try_for_each(|_| call())?;
        let sample = sample_start.elapsed();
        samples.push(sample);
        if sample < MIN_SAMPLE_DURATION {
            batch_size *= 2;
            samples.clear();
        }
    }
    samples.sort_unstable();
    Ok(Report::default()
        .with("seconds", samples[samples.len() / 2].as_secs_f64() / batch_size as f64)
        .with("setup_seconds", setup_time.as_secs_f64())
        .with("calls", batch_size * samples.len()))
}

/// The counters of one call, and the time of each stage of another.
#[cfg(feature = "gpu")]
fn profile_call(gpu: &segsparse::Gpu, call: &mut dyn FnMut() -> Result<()>) -> Result<Report> {
    let (result, counters) = gpu.count(&mut *call);
    result?;
    let (result, stages) = gpu.profile(call);
    result?;
    let stages = stages.iter().map(|stage| {
        Report::default()
            .with("name", stage.name)
            .with("dispatches", stage.dispatches)
            .with("seconds", stage.time.as_secs_f64())
    });
    Ok(Report::default()
        .with("submissions", counters.submissions)
        .with("dispatches", counters.dispatches)
        .with("readbacks", counters.readbacks)
        .with("buffers_created", counters.buffers_created)
        .with("stages", stages.collect::<Vec<_>>()))
}
