//! Prints a command's report or error, and maps it to the exit status.

use std::process::ExitCode;

use segsparse::{Error, ErrorKind, Result};

use crate::arguments::Cli;
use crate::output::ignore_broken_pipe;
use crate::paths::is_stdout;
use crate::report::{Report, print_diagnostic};

const NOT_CONVERGED_STATUS: u8 = 3;

/// Prints nothing unless `is_root_process`: under MPI, only rank 0 prints.
pub fn report_result(cli: &Cli, result: Result<Report>, is_root_process: bool) -> ExitCode {
    let result = result.and_then(|report| {
        let convergence_error = report.format_convergence_error();
        let prints_summary =
            cli.command.output_path().is_none() && !cli.input.ids.as_deref().is_some_and(is_stdout);
        if is_root_process && (cli.common.json || prints_summary) {
            ignore_broken_pipe(report.print(cli.common.json).map_err(Error::from))?;
        }
        convergence_error.map_or(Ok(()), |message| Err(Error::NotConverged(message)))
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    if is_root_process {
        print_diagnostic(format_args!("error: {error}"));
    }
    match error.kind() {
        ErrorKind::NotConverged => NOT_CONVERGED_STATUS.into(),
        _ => ExitCode::FAILURE,
    }
}
