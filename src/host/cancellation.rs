//! A flag by which one thread stops the work of others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, Result};

/// Cancels the calls of each [`Cpu`](crate::Cpu) that holds a clone of it.
///
/// ```
/// use segsparse::{CancellationToken, Cpu, ErrorKind, Kernels, gallery};
///
/// let a = gallery::poisson2d::<f64>(300)?;
/// let token = CancellationToken::new();
/// let cpu = Cpu::new().with_cancellation(token.clone());
/// token.cancel(); // usually from another thread, or from a signal handler
/// assert_eq!(cpu.spgemm(&a, &a).unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancellationToken(Arc<AtomicBool>);

impl CancellationToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes running and later calls end with [`Error::Cancelled`]. Their outputs are unspecified.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called on this token or a clone.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
