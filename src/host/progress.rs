//! Reports from long calls, to a callback that can cancel them.

use std::fmt::{self, Debug};
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::error::{Error, Result};

/// How far a call has come. The unit is the call's own, so use [`fraction`](Self::fraction).
///
/// A callback is called on the thread that made the call, about once a millisecond. If it returns
/// [`ControlFlow::Break`], the call ends with [`Error::Cancelled`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The work that is done. In reading, it is bytes of the source.
    pub done: u64,
    /// All the work, unless the source is a stream.
    pub total: Option<u64>,
}

impl Progress {
    /// The fraction that is done, from 0 to 1.
    pub fn fraction(self) -> Option<f64> {
        self.total.map(|total| (self.done as f64 / total as f64).min(1.0))
    }
}

type Callback = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync;

/// The user's callback, if there is one.
#[derive(Clone, Default)]
pub(crate) struct ProgressCallback(Option<Arc<Callback>>);

impl ProgressCallback {
    pub(crate) fn new(
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Some(Arc::new(callback)))
    }

    pub(crate) fn report(&self, done: usize, total: usize) -> Result<()> {
        self.send(Progress { done: done as u64, total: Some(total as u64) })
    }

    pub(crate) fn send(&self, progress: Progress) -> Result<()> {
        match &self.0 {
            Some(callback) if callback(progress).is_break() => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

impl Debug for ProgressCallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map(|_| ..).fmt(f)
    }
}
