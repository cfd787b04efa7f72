//! Launching ranks, distributing inputs, and assertions on distributed results.

use std::time::Duration;

use assert_cmd::Command;
use segsparse::dist::{DistCsr, Partition, Ranks};
use segsparse::{Csr, Error, ErrorKind, Result, Scalar};

/// These restrict Open MPI to this machine.
const MPIRUN_OPTIONS: &str =
    "--allow-run-as-root --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo";
/// Turns a deadlock into a failure.
const TIMEOUT: Duration = Duration::from_secs(300);

pub fn create_mpirun_command(rank_count: usize) -> Command {
    let mut command = Command::new("mpirun");
    command.args(MPIRUN_OPTIONS.split(' ')).arg("-n").arg(rank_count.to_string());
    command.env("RAYON_NUM_THREADS", "1").timeout(TIMEOUT);
    command
}

pub fn is_last_rank(ranks: &Ranks) -> bool {
    ranks.rank() + 1 == ranks.size()
}

/// Each rank contributes every p-th entry of `a`.
pub fn distribute_matrix<T: Scalar>(ranks: &Ranks, a: &Csr<T>) -> Result<DistCsr<T>> {
    let entries = a.entries().skip(ranks.rank()).step_by(ranks.size());
    let triplets = entries.map(|(row, col, value)| (row as u64, col as u64, value));
    DistCsr::from_triplets(ranks, a.rows() as u64, a.cols() as u64, triplets)
}

pub fn extract_local_part<T: Copy>(ranks: &Ranks, partition: &Partition, global: &[T]) -> Vec<T> {
    partition.range(ranks.rank()).map(|index| global[index as usize]).collect()
}

#[track_caller]
pub fn assert_close<T: Scalar>(actual: &[T], expected: &[T], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (index, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
        let is_close = (actual - expected).magnitude() <= tolerance * (1.0 + expected.magnitude());
        assert!(is_close, "value {index} is {actual}, expected {expected}");
    }
}

#[track_caller]
pub fn assert_matrix_close<T: Scalar>(actual: &DistCsr<T>, expected: &Csr<T>, tolerance: f64) {
    assert_eq!(actual.shape(), (expected.rows() as u64, expected.cols() as u64));
    assert_eq!(actual.nnz(), expected.nnz() as u64);
    let local_rows = actual.row_partition().range(actual.ranks().rank());
    let (expected_coordinates, expected_values): (Vec<_>, Vec<_>) = expected
        .entries()
        .map(|(row, col, value)| ((row as u64, col as u64), value))
        .filter(|((row, _), _)| local_rows.contains(row))
        .unzip();
    assert!(actual.local_entries().map(|(row, col, _)| (row, col)).eq(expected_coordinates));
    assert_close(actual.local_values(), &expected_values, tolerance);
}

/// Every rank runs this assertion, so it shows that the error has reached all of them.
#[track_caller]
pub fn assert_collective_error<R>(result: Result<R>, kind: ErrorKind, substring: &str) {
    let error = result.err().unwrap_or_else(|| panic!("expected an error with {substring:?}"));
    assert!(matches!(error, Error::OnRank { .. }), "{error:?} is not collective");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(substring), "\"{error}\" does not contain {substring:?}");
}
