//! Compares reduce-scatter with `MPI_Reduce_scatter`, and SpMV with PETSc, on one rank per core.
//! `cargo bench --features mpi --bench distributed` runs it, and it calls `mpirun` itself.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../common/harness.rs"]
mod harness;
#[path = "../common/petsc.rs"]
mod petsc;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../common/table.rs"]
mod table;
mod worker;

use harness::SEGSPARSE;
use petsc::PetscMatrix;
use segsparse::dist::{LogGp, Ranks, Schedule};
use segsparse::{gallery, io};
use serde_json::{Value, json};
use table::Cell::{Count, Seconds, Speedup};
use table::Tables;

const MATRICES: [&str; 7] = [
    "poisson2d:100",
    "poisson2d:1400",
    "poisson3d:110",
    "elasticity:35",
    "mesh:1200",
    "rmat:20",
    "uniform:1000000",
];
/// If this variable is set, the process is a rank, and the value is its request.
const REQUEST_VARIABLE: &str = "SEGSPARSE_REQUEST";
/// With these, glibc keeps freed pages, which removes the page faults of `MPI_Reduce_scatter`.
const NO_TRIM_ENVIRONMENT: [(&str, &str); 2] =
    [("MALLOC_MMAP_THRESHOLD_", "1073741824"), ("MALLOC_TRIM_THRESHOLD_", "2147483648")];

fn main() {
    if let Ok(request) = std::env::var(REQUEST_VARIABLE) {
        let request = serde_json::from_str(&request).unwrap();
        return Ranks::with_world(|ranks| worker::handle_request(ranks, &request)).unwrap();
    }
    let mut tables = Tables::default();
    time_reduce_scatter(&mut tables);
    if petsc::is_installed() {
        MATRICES.into_iter().for_each(|name| time_spmv(&mut tables, name));
    } else {
        println!("PETSc is not installed, so SpMV is skipped.");
    }
    predict_reduce_scatter(&mut tables);
    let model = run_on_ranks(json!("calibrate"), &[]);
    println!("{} ranks, calibrated as {model}\n\n{tables}", rayon::current_num_threads());
}

fn run_on_ranks(request: Value, environment: &[(&str, &str)]) -> Value {
    let output = petsc::create_mpirun_command()
        .arg(std::env::current_exe().unwrap())
        .env(REQUEST_VARIABLE, request.to_string())
        .env("RAYON_NUM_THREADS", "1")
        .envs(environment.iter().copied())
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

fn time_reduce_scatter(tables: &mut Tables) {
    for byte_count in [1 << 10, 1 << 14, 1 << 17, 1 << 20, 1 << 23, 1 << 25, 1 << 27] {
        let time_both = |environment| -> [f64; 2] {
            let response = run_on_ranks(json!({ "byte_count": byte_count }), environment);
            serde_json::from_value(response).unwrap()
        };
        let [seconds, mpi_seconds] = time_both(&[]);
        let [no_trim_seconds, no_trim_mpi_seconds] = time_both(&NO_TRIM_ENVIRONMENT);
        let row = vec![
            ("bytes per rank", Count(byte_count)),
            (SEGSPARSE, Seconds(seconds)),
            ("MPI", Seconds(mpi_seconds)),
            ("ratio", Speedup(Some(mpi_seconds / seconds))),
            ("with pages kept", Speedup(Some(no_trim_mpi_seconds / no_trim_seconds))),
        ];
        tables.push("Reduce-scatter", row);
    }
}

fn time_spmv(tables: &mut Tables, name: &str) {
    let a = gallery::by_name::<f64>(name).unwrap();
    let file = tempfile::Builder::new().suffix(".npz").tempfile().unwrap();
    io::write(&file, &a).unwrap();
    let petsc_matrix = PetscMatrix::new(&a, &[]);
    let mut petsc = petsc_matrix.create_baseline("PETSc", "multiply".into());
    // `mpirun` starts too slowly for the harness to search for a batch size.
    let call_count = (300_000_000 / a.nnz()).min(5000);
    let time_split = |split| {
        let request = json!({ "path": file.path(), "split": split, "call_count": call_count });
        run_on_ranks(request, &[]).as_f64().unwrap()
    };
    let rounds = [(); 3].map(|()| {
        let petsc_seconds = (petsc.time_calls)(call_count);
        [petsc_seconds, time_split("auto"), time_split("rows"), time_split("columns")]
    });
    let [petsc_seconds, auto_seconds, rows_seconds, columns_seconds] =
        worker::compute_medians(&rounds).map(|seconds| seconds / call_count as f64);
    let row = vec![
        ("matrix", name.into()),
        (SEGSPARSE, Seconds(auto_seconds)),
        ("PETSc", Seconds(petsc_seconds)),
        ("ratio", Speedup(Some(petsc_seconds / auto_seconds))),
        ("by rows", Speedup(Some(petsc_seconds / rows_seconds))),
        ("by columns", Speedup(Some(petsc_seconds / columns_seconds))),
    ];
    tables.push("Distributed SpMV", row);
}

/// Evaluates the default model. Nothing is measured.
fn predict_reduce_scatter(tables: &mut Tables) {
    for rank_count in [16, 128, 1024] {
        for byte_count in [1 << 16, 1 << 23, 1 << 30] {
            let block_bytes = vec![byte_count / rank_count; rank_count];
            let predict_time =
                |schedule| Seconds(LogGp::default().predict_seconds(schedule, &block_bytes));
            let row = vec![
                ("ranks", Count(rank_count)),
                ("bytes per rank", Count(byte_count)),
                ("circulant", predict_time(Schedule::Circulant)),
                ("pairwise", predict_time(Schedule::Pairwise)),
            ];
            tables.push("Projection", row);
        }
    }
}
