//! The machine's description and memory bandwidth, and this process's peak memory.

use std::fmt::{self, Display};

use rayon::prelude::*;
use segsparse::{Backend, Cpu, Element};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::harness::{Implementation, Role, run_interleaved};

pub struct Machine {
    pub description: String,
    /// Bytes per second of a read on all threads.
    pub bandwidth: f64,
}

impl Machine {
    pub fn measure() -> Self {
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()))
                .expect("sysinfo supports this operating system");
        let words = fill_huge_pages(1 << 27, |index| index as u64);
        let xor_words = |chunk: &[u64]| chunk.iter().fold(0, |xor, word| xor ^ word);
        let read_words = || words.par_chunks(1 << 20).map(xor_words).max();
        let timings =
            run_interleaved(3, vec![Implementation::new("read", Role::Baseline, read_words)]);
        Self {
            description: format!("{} ({}), f64", system.cpus()[0].brand(), Cpu::new()),
            bandwidth: size_of_val(&words[..]) as f64 / timings.get_seconds("read"),
        }
    }
}

impl Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rate = self.bandwidth / 1e9;
        write!(f, "{}. A parallel read of memory runs at {rate:.0} GB/s.", self.description)
    }
}

/// The array of `compute_value(index)` for `index` in `0..len`, on huge pages.
pub fn fill_huge_pages<T: Element>(
    len: usize,
    mut compute_value: impl FnMut(usize) -> T,
) -> Vec<T> {
    let mut values = Cpu::new().zeros(len).unwrap();
    values.iter_mut().enumerate().for_each(|(index, value)| *value = compute_value(index));
    values
}

/// The result of `call` and, on Linux, the peak increase of resident bytes during it.
pub fn measure_peak_memory<R>(call: impl FnOnce() -> R) -> (R, Option<f64>) {
    // Free memory that the allocator retains would hide a part of the increase.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this only returns free pages to the system.
    unsafe {
        libc::malloc_trim(0)
    };
    let initial_bytes =
        std::fs::write("/proc/self/clear_refs", "5").ok().and_then(|()| read_peak_resident_bytes());
    let result = call();
    (result, read_peak_resident_bytes().zip(initial_bytes).map(|(peak, initial)| peak - initial))
}

fn read_peak_resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(1024.0 * kibibytes)
}
