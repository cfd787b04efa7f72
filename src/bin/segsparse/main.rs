//! The `segsparse` command. `docs/command-line.md` is its manual.

mod arguments;
mod bench;
mod commands;
mod devices;
#[cfg(feature = "mpi")]
mod distributed;
mod exit;
mod info;
mod operands;
mod operations;
mod output;
mod paths;
mod progress;
mod report;
mod signals;
mod values;

use std::process::ExitCode;

use arguments::{Cli, is_standard_stream};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use exit::report_result;
use segsparse::{Cpu, Result};

fn main() -> ExitCode {
    let cli = Cli::parse();
    if let Some(message) = find_conflict(&cli) {
        Cli::command().error(ErrorKind::ArgumentConflict, message).exit();
    }
    segsparse::memory::set_limit(cli.common.memory_limit.map(|size| size.as_u64()));
    let cpu = match cli.common.threads {
        Some(thread_count) => Cpu::new().with_threads(thread_count.get()),
        None => Ok(Cpu::new()),
    };
    // Within `install`, every `Cpu::new()` is this handle.
    cpu.and_then(|cpu| cpu.install(|| run_cli(&cli)))
        .unwrap_or_else(|error| report_result(&cli, Err(error), true))
}

fn run_cli(cli: &Cli) -> Result<ExitCode> {
    #[cfg(feature = "mpi")]
    if cli.common.distributed {
        return distributed::run_on_world(cli);
    }
    Ok(report_result(cli, commands::run_command(cli), true))
}

/// The message for arguments that cannot be combined.
fn find_conflict(cli: &Cli) -> Option<&'static str> {
    if cli.common.distributed {
        return cfg_select! {
            feature = "mpi" => distributed::find_conflict(cli),
            _ => Some("--distributed requires a build with the feature `mpi`"),
        };
    }
    let operand_paths = cli.command.operand_paths();
    if operand_paths.iter().filter(|path| is_standard_stream(path)).count() > 1 {
        return Some("standard input can supply only one operand");
    }
    paths::find_path_conflict(cli)
}
