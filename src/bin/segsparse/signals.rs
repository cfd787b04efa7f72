//! Defers termination signals while a file is written, so that its temporary file is removed.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::signal;

const TERMINATION_SIGNALS: &[c_int] = &[
    signal::SIGINT,
    signal::SIGTERM,
    #[cfg(unix)]
    signal::SIGHUP,
    #[cfg(unix)]
    signal::SIGQUIT,
    #[cfg(unix)]
    signal::SIGXFSZ,
];

/// The number of the last signal received, or 0.
static PENDING_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on these signals are only recorded. One that is ignored, as under `nohup`, stays so.
pub fn defer_signals() -> io::Result<()> {
    for &signal in TERMINATION_SIGNALS.iter().filter(|&&signal| !is_ignored(signal)) {
        signal_hook::flag::register_usize(signal, Arc::clone(&PENDING_SIGNAL), signal as usize)?;
    }
    Ok(())
}

pub fn has_pending_signal() -> bool {
    PENDING_SIGNAL.load(Relaxed) != 0
}

/// Terminates the process if a deferred signal has been received.
pub fn raise_pending_signal() -> io::Result<()> {
    match PENDING_SIGNAL.load(Relaxed) {
        0 => Ok(()),
        signal => signal_hook::low_level::emulate_default_handler(signal as c_int),
    }
}

#[cfg(unix)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with a null new action the call only writes
    // the current one to `action`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_signal: c_int) -> bool {
    false
}
