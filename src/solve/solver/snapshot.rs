//! The registers of a solver program, as the host has read them back.

use std::cell::Cell;

use crate::backend::program::{
    COUNT, FAILURE_COUNT, FAILURE_SUMMARY, HISTORY, HISTORY_LEN, READABLE_REGISTER_COUNT, STATUS,
    SUMMARY_LEN,
};
use crate::solve::krylov::{LAST_STOP_REASON, RELATIVE_RESIDUAL, StopReason};
use crate::solve::{Report, Status};

pub(super) struct RegisterSnapshot(pub(super) [f64; READABLE_REGISTER_COUNT]);

impl RegisterSnapshot {
    /// `None` while the cycle is running.
    pub(super) fn stop_reason(&self) -> Option<StopReason> {
        StopReason::from_code(self.0[STATUS as usize])
    }

    /// Why the previous cycle stopped, or `None` if it ran to its full length.
    pub(super) fn last_stop_reason(&self) -> Option<StopReason> {
        StopReason::from_code(self.0[LAST_STOP_REASON as usize])
    }

    /// The status of the solve, if the true residual has determined it.
    pub(super) fn final_status(&self) -> Option<Status> {
        self.stop_reason().filter(|reason| reason.is_final()).map(StopReason::to_status)
    }

    pub(super) fn iteration_count(&self) -> usize {
        self.0[COUNT as usize] as usize
    }

    /// The true relative residual at the start of the cycle.
    pub(super) fn residual(&self) -> f64 {
        self.0[RELATIVE_RESIDUAL as usize]
    }

    /// The estimate after one of the latest [`HISTORY_LEN`] iterations, which count from 1.
    pub(super) fn estimated_residual(&self, iteration: usize) -> f64 {
        self.0[HISTORY as usize + (iteration - 1) % HISTORY_LEN as usize]
    }

    /// The report of the latest enqueued solve, or of the latest failed one if the device has
    /// counted failures beyond `reported_failure_count`. That count is then updated.
    pub(super) fn into_enqueued_report(mut self, reported_failure_count: &Cell<f64>) -> Report {
        let failure_count = self.0[FAILURE_COUNT as usize];
        if reported_failure_count.replace(failure_count) != failure_count {
            let latched_summary =
                FAILURE_SUMMARY as usize..(FAILURE_SUMMARY + SUMMARY_LEN) as usize;
            self.0.copy_within(latched_summary, 0);
        }
        let status = self.final_status().or(self.last_stop_reason().map(StopReason::to_status));
        Report {
            status: status.unwrap_or(Status::IterationLimit),
            iterations: self.iteration_count(),
            residual: self.residual(),
            history: Vec::new(),
        }
    }
}
