//! Thread levels, finalization, and a rank that exits alone. A process can initialize MPI only once,
//! so each function here is a separate launch.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use segsparse::dist::mpi::topology::SimpleCommunicator;
use segsparse::dist::mpi::{self, Threading};
use segsparse::dist::{DistCsr, Ranks, ReduceScatter, Split};
use segsparse::solve::{Method, SolveOptions, Solver};
use segsparse::{Device, Error, ErrorKind, Operator, Result, gallery};

use crate::support::distribute_matrix;

pub const LOCAL_FAILURE_STATUS: i32 = 42;

#[track_caller]
fn assert_unsupported<R>(result: Result<R>, substring: &str) {
    let error = result.err().unwrap_or_else(|| panic!("expected an error with {substring:?}"));
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    assert!(error.to_string().contains(substring), "\"{error}\" does not contain {substring:?}");
}

/// Any MPI call after finalization would abort the process.
pub fn check_handles_outlive_mpi(directory: &Path) {
    const FINALIZED: &str = "MPI has been finalized";
    assert_unsupported(Ranks::new(&SimpleCommunicator::world()).agree(Ok(())), "not initialized");
    let device = Device::auto();
    let (a, plans, mut reduce_scatter) = Ranks::with_world(|ranks| {
        assert_unsupported(Ranks::with_world(|_| Ok(())), "already initialized");
        let a = distribute_matrix(ranks, &gallery::poisson2d::<f64>(4)?)?;
        let plans = [a.plan_with(&device, Split::Rows)?, a.plan_with(&device, Split::Columns)?];
        Ok((a, plans, ReduceScatter::commutative(ranks, &[1, 1])?))
    })
    .unwrap();

    let ranks = a.ranks();
    assert_eq!((ranks.size(), a.shape(), a.own_block().unwrap().shape()), (2, (16, 16), (8, 8)));
    let b = vec![1.0; 8];
    let mut x = vec![0.0; 8];
    assert_unsupported(a.mul_vec(&b), FINALIZED);
    assert_unsupported(a.transposed_mul_vec(&b), FINALIZED);
    assert_unsupported(a.mul_mat(&a), FINALIZED);
    assert_unsupported(a.transpose(), FINALIZED);
    assert_unsupported(a.plan(&device), FINALIZED);
    assert_unsupported(a.solve(&device, &b, &mut x, &SolveOptions::new()), FINALIZED);
    assert_unsupported(a.write(directory.join("finalized.mtx")), FINALIZED);
    assert_unsupported(DistCsr::<f64>::read(ranks, directory.join("x.mtx")), FINALIZED);
    assert_unsupported(reduce_scatter.run(&[1, 2], &mut [0], u32::wrapping_add), FINALIZED);
    for plan in &plans {
        assert_unsupported(plan.apply(1.0, &b, 0.0, &mut x), FINALIZED);
        assert_unsupported(Solver::new(ranks, Method::Cg).solve(plan, &b, &mut x), FINALIZED);
    }
    assert_unsupported(Ranks::new(&SimpleCommunicator::world()).agree(Ok(())), FINALIZED);
    let payload = panic::catch_unwind(AssertUnwindSafe(|| ranks.sum(1u32))).unwrap_err();
    assert!(payload.downcast_ref::<String>().unwrap().contains(FINALIZED));
}

pub fn check_funneled_level_rejects_other_threads() {
    let (universe, level) = mpi::initialize_with_threading(Threading::Funneled).unwrap();
    assert_eq!(level, Threading::Funneled);
    let other_thread = thread::spawn(|| Ranks::new(&SimpleCommunicator::world()).agree(Ok(())));
    assert_unsupported(other_thread.join().unwrap(), "thread level Funneled");
    assert_eq!(Ranks::new(&universe.world()).sum(1u32), 2);
}

struct WarningLog(Mutex<Vec<String>>);

impl log::Log for WarningLog {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

pub fn check_single_level_logs_a_warning() {
    static WARNINGS: WarningLog = WarningLog(Mutex::new(Vec::new()));
    log::set_logger(&WARNINGS).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let (universe, level) = mpi::initialize_with_threading(Threading::Single).unwrap();
    assert_eq!(level, Threading::Single);
    assert_eq!(Ranks::new(&universe.world()).sum(1u32), 2);
    assert_eq!(
        *WARNINGS.0.lock().unwrap(),
        ["MPI provides the thread level Single, but worker threads require Funneled"]
    );
}

/// Rank 1 must leave `with_world` and exit, although rank 0 waits for it in a collective.
pub fn fail_on_one_rank() {
    let result = Ranks::with_world(|ranks| match ranks.rank() {
        0 => Ok(ranks.sum(1u32)),
        _ => Err(Error::Cancelled),
    });
    assert!(matches!(result, Err(Error::Cancelled)));
    std::process::exit(LOCAL_FAILURE_STATUS);
}
