//! Compares the distributed layer with the serial one. This program starts itself with `mpirun`, on
//! this machine only, for each scenario and number of ranks.

mod cli;
#[path = "../suite/support/counting.rs"]
mod counting;
mod errors;
mod files;
#[allow(dead_code, reason = "the main suite uses the rest")]
#[path = "../suite/support/inputs.rs"]
mod inputs;
mod lifecycle;
mod products;
mod reduce_scatter;
mod solvers;
mod support;

use std::env;
use std::path::Path;

use assert_cmd::assert::Assert;
use segsparse::Result;
use segsparse::dist::Ranks;
use support::create_mpirun_command;

/// Makes this process a rank, that runs the scenario `arguments[2]` in the directory `arguments[3]`.
const RANK_FLAG: &str = "--run-scenario";
/// The memory that does not shrink with the number of ranks: the buffers for a file's text.
const FIXED_BUFFER_BYTES: usize = 6 << 20;

fn main() {
    if let [_, flag, scenario, directory] = &Vec::from_iter(env::args())[..]
        && flag == RANK_FLAG
    {
        return run_scenario(scenario, Path::new(directory));
    }
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    files::create_input_files(directory);

    let mut single_rank_peak = None;
    for rank_count in [1, 2, 3, 4, 5, 8] {
        let run = launch_scenario("collectives", rank_count, directory).success();
        let stdout = String::from_utf8_lossy(&run.get_output().stdout);
        let peak_bytes = stdout.lines().map(|line| line.parse::<usize>().unwrap()).max().unwrap();
        let max_bytes =
            *single_rank_peak.get_or_insert(peak_bytes) / rank_count + FIXED_BUFFER_BYTES;
        assert!(peak_bytes < max_bytes, "{peak_bytes} bytes on one of {rank_count} ranks");
        println!("{rank_count} ranks passed, with a peak of {peak_bytes} bytes per rank");
    }
    for scenario in ["finalization", "funneled", "single"] {
        launch_scenario(scenario, 2, directory).success();
        println!("{scenario} passed");
    }
    launch_scenario("local-failure", 2, directory).code(lifecycle::LOCAL_FAILURE_STATUS);
    println!("local-failure passed");
    cli::check_commands(directory);
    println!("the commands passed");
}

fn launch_scenario(scenario: &str, rank_count: usize, directory: &Path) -> Assert {
    let mut command = create_mpirun_command(rank_count);
    command.arg(env::current_exe().unwrap()).args([RANK_FLAG, scenario]).arg(directory).assert()
}

fn run_scenario(scenario: &str, directory: &Path) {
    match scenario {
        "collectives" => Ranks::with_world(|ranks| check_collectives(ranks, directory)).unwrap(),
        "finalization" => lifecycle::check_handles_outlive_mpi(directory),
        "funneled" => lifecycle::check_funneled_level_rejects_other_threads(),
        "single" => lifecycle::check_single_level_logs_a_warning(),
        "local-failure" => lifecycle::fail_on_one_rank(),
        _ => panic!("unknown scenario {scenario}"),
    }
}

/// Prints this rank's peak memory on a large input.
fn check_collectives(ranks: &Ranks, directory: &Path) -> Result<()> {
    // A low limit exercises the splitting that messages above 1 GiB need.
    for ranks in [ranks, &ranks.with_max_message_bytes(100)] {
        reduce_scatter::run_checks(ranks)?;
        products::run_checks(ranks)?;
        errors::run_checks(ranks)?;
        files::run_checks(ranks, directory)?;
    }
    solvers::run_checks(ranks)?;
    let (result, peak_bytes) =
        counting::measure_peak_memory(|| files::process_large_file(ranks, directory));
    println!("{peak_bytes}");
    result
}
