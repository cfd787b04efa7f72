//! Times implementations in interleaved rounds, so that machine noise affects all of them equally.

use std::fmt::{self, Display};
use std::hint::black_box;
use std::time::{Duration, Instant};

/// The name of our implementation with default settings.
pub const SEGSPARSE: &str = "segsparse";

/// Long enough for the spinning threads of the previous implementation to park.
const COOLDOWN: Duration = Duration::from_millis(5);
/// Faster calls are timed in batches of about this duration.
const BATCH_SECONDS: f64 = 0.003;
const BATCHES_PER_ROUND: usize = 3;
/// A baseline whose call takes longer gets no warm-up, which could not change the ranking.
const MAX_WARM_UP_SECONDS: f64 = 1.5;
/// Shorter rounds are repeated, so that one load spike cannot determine a median.
const MIN_ROUND_DURATION: Duration = Duration::from_millis(500);
/// A baseline is not sampled again if its call takes over `MIN_CUTOFF_SECONDS` and is this many
/// times slower than the fastest baseline.
const CUTOFF_RATIO: f64 = 1.7;
const MIN_CUTOFF_SECONDS: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Segsparse,
    /// Another library, on as many threads as segsparse.
    Baseline,
    /// Another library, which has no parallel version of this operation.
    SerialBaseline,
}

pub struct Implementation<'a> {
    pub name: &'static str,
    pub role: Role,
    /// Makes the given number of calls, and returns their total seconds.
    pub time_calls: Box<dyn FnMut(usize) -> f64 + 'a>,
}

impl<'a> Implementation<'a> {
    /// The time of `call` includes dropping its result.
    pub fn new<R>(name: &'static str, role: Role, mut call: impl FnMut() -> R + 'a) -> Self {
        let time_calls = move |call_count| {
            let start = Instant::now();
            (0..call_count).for_each(|_| drop(black_box(call())));
            start.elapsed().as_secs_f64()
        };
        Self { name, role, time_calls: Box::new(time_calls) }
    }

    pub fn segsparse<R>(name: &'static str, call: impl FnMut() -> R + 'a) -> Self {
        Self::new(name, Role::Segsparse, call)
    }

    /// Warms up, and appends one round's seconds per call to `samples`.
    fn run_round(&mut self, samples: &mut Vec<f64>) {
        std::thread::sleep(COOLDOWN);
        let mut seconds = (self.time_calls)(1);
        if seconds > 10.0 * BATCH_SECONDS {
            // The first call may page memory back in, so it is the warm-up.
            let skips_warm_up = self.role != Role::Segsparse && seconds > MAX_WARM_UP_SECONDS;
            return samples.push(if skips_warm_up { seconds } else { (self.time_calls)(1) });
        }
        // The search for the batch size is the warm-up.
        let mut call_count = 1;
        while seconds < BATCH_SECONDS / 2.0 {
            call_count *= 2;
            seconds = (self.time_calls)(call_count);
        }
        for _ in 0..BATCHES_PER_ROUND {
            samples.push((self.time_calls)(call_count) / call_count as f64);
        }
    }
}

/// The median seconds per call of one implementation. It displays as the implementation's label.
#[derive(Clone, Copy)]
pub struct Timing {
    name: &'static str,
    role: Role,
    pub seconds: f64,
}

impl Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.role == Role::SerialBaseline { " (serial)" } else { "" };
        write!(f, "{}{suffix}", self.name)
    }
}

pub struct Timings(Vec<Timing>);

impl Timings {
    fn from_samples(implementations: &[Implementation<'_>], samples: &mut [Vec<f64>]) -> Self {
        let timings = implementations.iter().zip(samples).map(|(implementation, samples)| {
            let Implementation { name, role, .. } = *implementation;
            Timing { name, role, seconds: compute_median(samples) }
        });
        Self(timings.collect())
    }

    fn find_fastest(&self, predicate: impl Fn(&Timing) -> bool) -> Option<Timing> {
        let timings = self.0.iter().copied().filter(predicate);
        timings.min_by(|left, right| left.seconds.total_cmp(&right.seconds))
    }

    /// The fastest of the implementations called `name`.
    pub fn find(&self, name: &str) -> Option<Timing> {
        self.find_fastest(|timing| timing.name == name)
    }

    pub fn find_fastest_baseline(&self) -> Option<Timing> {
        self.find_fastest(|timing| timing.role != Role::Segsparse)
    }

    /// The seconds of an implementation that is always present.
    #[track_caller]
    pub fn get_seconds(&self, name: &str) -> f64 {
        self.find(name).unwrap_or_else(|| panic!("{name} was not timed")).seconds
    }

    /// The time of `reference` divided by that of `name`, if both were timed.
    pub fn compute_speedup(&self, name: &str, reference: Option<Timing>) -> Option<f64> {
        Some(reference?.seconds / self.find(name)?.seconds)
    }
}

pub fn compute_median(samples: &mut [f64]) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Runs at least `round_count` rounds, and more if they are short.
pub fn run_interleaved(round_count: usize, implementations: Vec<Implementation<'_>>) -> Timings {
    run_interleaved_for(MIN_ROUND_DURATION * round_count as u32, round_count, implementations)
}

/// Runs at least `round_count` rounds, and more until `min_duration` has passed.
pub fn run_interleaved_for(
    min_duration: Duration,
    round_count: usize,
    mut implementations: Vec<Implementation<'_>>,
) -> Timings {
    let mut samples = vec![Vec::new(); implementations.len()];
    let mut cutoff_seconds = f64::INFINITY;
    let deadline = Instant::now() + min_duration;
    for _ in (0..).take_while(|&round| round < round_count || Instant::now() < deadline) {
        for (implementation, samples) in implementations.iter_mut().zip(&mut samples) {
            let is_below_cutoff = samples.iter().any(|&seconds| seconds < cutoff_seconds);
            if implementation.role == Role::Segsparse || samples.is_empty() || is_below_cutoff {
                implementation.run_round(samples);
            }
        }
        let timings = Timings::from_samples(&implementations, &mut samples);
        if let Some(fastest) = timings.find_fastest_baseline() {
            cutoff_seconds = (CUTOFF_RATIO * fastest.seconds).max(MIN_CUTOFF_SECONDS);
        }
    }
    Timings::from_samples(&implementations, &mut samples)
}
