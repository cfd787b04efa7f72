//! The communicator, and the rules for when and from which thread MPI may be called.
//!
//! All communication gets its communicator from [`Ranks::get_communicator`], which fails where an
//! MPI call would abort the process or be undefined.

use std::cell::Cell;
use std::fmt::{self, Debug};
use std::mem::ManuallyDrop;
use std::rc::Rc;

use mpi::Threading;
use mpi::environment::{is_finalized, is_initialized, threading_support};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;

use super::{CommunicationStats, LogGp};
use crate::error::{Error, Result};

/// MPI's counts are 32-bit.
const MAX_MESSAGE_BYTES: usize = 1 << 30;
const FINALIZED_MESSAGE: &str = "the communicator is invalid, because MPI has been finalized";

/// An MPI communicator. It is a cheap handle.
///
/// It duplicates the caller's communicator, so its messages never match the caller's. It calls MPI
/// only from the thread that created it.
///
/// A handle may outlive MPI, as may a matrix or plan that holds one. Local data stays readable, and
/// dropping it is harmless. A collective call then returns an error, or panics if it cannot.
#[derive(Clone)]
pub struct Ranks {
    state: Rc<SharedState>,
    pub(super) model: LogGp,
    pub(super) max_message_bytes: usize,
}

struct SharedState {
    /// The duplicate, or the reason why this thread could not create it.
    communicator: Result<SimpleCommunicator, String>,
    rank: usize,
    size: usize,
    stats: Cell<CommunicationStats>,
}

impl Ranks {
    /// Duplicates `communicator`. Collective.
    ///
    /// Kernels run on worker threads, so initialize MPI with at least `Threading::Funneled`: a
    /// lower level is logged as a warning. If MPI may not be called at all, because it is not
    /// running or its thread level excludes this thread, the handle has size 1 and behaves as after
    /// finalization.
    pub fn new(communicator: &impl Communicator) -> Self {
        let communicator = check_mpi_is_callable().map(|()| communicator.duplicate());
        let state = SharedState {
            rank: communicator.as_ref().map_or(0, Communicator::rank) as usize,
            size: communicator.as_ref().map_or(1, Communicator::size) as usize,
            communicator,
            stats: Cell::default(),
        };
        Self {
            state: Rc::new(state),
            model: LogGp::default(),
            max_message_bytes: MAX_MESSAGE_BYTES,
        }
    }

    /// Initializes MPI, calls `run` with `MPI_COMM_WORLD`, and finalizes MPI. Collective.
    ///
    /// After an error that the ranks have not [agreed](Self::agree) on, MPI is not finalized. Let
    /// the process exit, and `mpirun` terminates the others.
    ///
    /// # Errors
    /// Those of `run`; if MPI does not provide `MPI_THREAD_FUNNELED`; or if it is already
    /// initialized, in which case use [`new`](Self::new).
    pub fn with_world<R>(run: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        // `MPI_Finalize` waits for all ranks, so a rank that fails or panics alone must skip it.
        let universe = ManuallyDrop::new(initialize_mpi()?);
        let ranks = ManuallyDrop::new(Self::new(&universe.world()));
        let result = run(&ranks);
        if matches!(result, Ok(_) | Err(Error::OnRank { .. })) {
            drop(ManuallyDrop::into_inner(ranks));
            drop(ManuallyDrop::into_inner(universe));
        }
        result
    }

    /// Chooses schedules by rank 0's `model`. Collective.
    #[must_use]
    pub fn with_model(&self, model: LogGp) -> Self {
        let models = expect_mpi(self.all_gather(&[model.to_array()]));
        Self { model: LogGp::from_array(models[0]), ..self.clone() }
    }

    /// Splits messages above `byte_count` bytes. The smallest value of any rank applies, and at most
    /// the default of 1 GiB. Collective.
    #[must_use]
    pub fn with_max_message_bytes(&self, byte_count: usize) -> Self {
        let limits = expect_mpi(self.all_gather(&[byte_count]));
        let min_limit = limits.into_iter().fold(MAX_MESSAGE_BYTES, usize::min);
        Self { max_message_bytes: min_limit.max(1), ..self.clone() }
    }

    /// This process's rank.
    pub fn rank(&self) -> usize {
        self.state.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.state.size
    }

    /// This rank's index among the ranks of its machine, such as for choosing a GPU. Collective.
    pub fn find_local_rank(&self) -> usize {
        expect_mpi(self.get_communicator()).split_shared(self.rank() as i32).rank() as usize
    }

    pub(super) fn stats(&self) -> &Cell<CommunicationStats> {
        &self.state.stats
    }

    pub(super) fn get_communicator(&self) -> Result<&SimpleCommunicator> {
        match &self.state.communicator {
            Err(reason) => Err(Error::Unsupported(reason.clone())),
            Ok(_) if is_finalized() => Err(Error::Unsupported(FINALIZED_MESSAGE.into())),
            Ok(communicator) => Ok(communicator),
        }
    }
}

/// Unwraps a `result` that fails only if MPI may not be called, for a call that returns no error.
#[track_caller]
pub(super) fn expect_mpi<R>(result: Result<R>) -> R {
    result.unwrap_or_else(|error| panic!("{error}"))
}

fn initialize_mpi() -> Result<mpi::environment::Universe> {
    match mpi::initialize_with_threading(Threading::Funneled) {
        Some((universe, level)) if level >= Threading::Funneled => Ok(universe),
        Some((_, level)) => Err(Error::Unsupported(format!(
            "MPI provides the thread level {level:?}, but worker threads require Funneled"
        ))),
        None => Err(Error::Unsupported("MPI is already initialized: use Ranks::new".into())),
    }
}

fn check_mpi_is_callable() -> Result<(), String> {
    if is_finalized() {
        return Err(FINALIZED_MESSAGE.into());
    }
    if !is_initialized() {
        return Err("the communicator is invalid, because MPI is not initialized".into());
    }
    let level = threading_support();
    let mut is_main_thread = 0;
    // SAFETY: MPI is running, any thread may make this call, and the pointer is valid.
    unsafe { mpi::ffi::MPI_Is_thread_main(&raw mut is_main_thread) };
    if level < Threading::Serialized && is_main_thread == 0 {
        return Err(format!(
            "MPI provides the thread level {level:?}, so Ranks::new must be called on the thread \
             that initialized MPI"
        ));
    }
    if level < Threading::Funneled {
        log::warn!("MPI provides the thread level {level:?}, but worker threads require Funneled");
    }
    Ok(())
}

impl Drop for SharedState {
    fn drop(&mut self) {
        // `MPI_Comm_free` aborts after finalization, and may wait for ranks that do not panic.
        if (is_finalized() || std::thread::panicking())
            && let Ok(communicator) = std::mem::replace(&mut self.communicator, Err(String::new()))
        {
            std::mem::forget(communicator);
        }
    }
}

impl Debug for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ranks")
            .field("rank", &self.rank())
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}
