//! The LogGP model (Alexandrov et al., 1995) of the cost of a reduce-scatter.

use std::hint::black_box;
use std::time::Instant;

use super::ranks::expect_mpi;
use super::reduce_scatter::{MAX_CHUNK_BYTES, iter_circulant_rounds};
use super::{Ranks, Schedule};

/// The costs of messages, in seconds. The default is a cluster with 100 Gbit/s links.
///
/// Schedules are chosen from these stored parameters and never from a clock, so results are
/// reproducible. [Calibrate](Self::calibrate) once, store the parameters, and pass them to
/// [`Ranks::with_model`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogGp {
    /// L: the time that a message is in flight.
    pub latency: f64,
    /// o: the time that a rank spends on sending or receiving a message.
    pub overhead: f64,
    /// g: the minimum interval between two messages.
    pub gap: f64,
    /// G: the time per byte of a long message.
    pub gap_per_byte: f64,
    /// The time per byte of a local reduction.
    pub combine_per_byte: f64,
}

impl Default for LogGp {
    fn default() -> Self {
        Self {
            latency: 1.5e-6,
            overhead: 0.3e-6,
            gap: 0.5e-6,
            gap_per_byte: 0.08e-9,
            combine_per_byte: 0.1e-9,
        }
    }
}

impl LogGp {
    /// Measures a ring exchange, in well under a second. Every rank gets the parameters of rank 0.
    /// A single rank measures copies in its memory. Collective.
    pub fn calibrate(ranks: &Ranks) -> Self {
        const BURST_LEN: usize = 16;
        let successor = (ranks.rank() + 1) % ranks.size();
        let predecessor = (ranks.rank() + ranks.size() - 1) % ranks.size();
        let send_buffer = vec![1u64; 1 << 21];
        let mut receive_buffer = vec![0u64; send_buffer.len()];
        // Returns the median seconds of the exchange, and of posting its messages.
        let mut time_exchange = |message_count: usize, word_count: usize, sample_count: usize| {
            let (total_samples, post_samples) = (0..sample_count)
                .map(|_| {
                    let sends = send_buffer.chunks(word_count).map(|words| (successor, words));
                    let receives =
                        receive_buffer.chunks_mut(word_count).map(|words| (predecessor, words));
                    let start = Instant::now();
                    let post_seconds = expect_mpi(ranks.exchange_slices(
                        sends.take(message_count),
                        receives.take(message_count),
                        || Ok(start.elapsed().as_secs_f64()),
                    ));
                    (start.elapsed().as_secs_f64(), post_seconds)
                })
                .unzip();
            (compute_median(total_samples), compute_median(post_samples))
        };
        let (short_seconds, post_seconds) = time_exchange(1, 1, 201);
        let (burst_seconds, _) = time_exchange(BURST_LEN, 1, 51);
        let (long_seconds, _) = time_exchange(1, MAX_CHUNK_BYTES / size_of::<u64>(), 51);
        let combine_samples = (0..5).map(|_| {
            let start = Instant::now();
            for (sum, term) in black_box(&mut receive_buffer).iter_mut().zip(&send_buffer) {
                *sum += term;
            }
            start.elapsed().as_secs_f64() / size_of_val(&send_buffer[..]) as f64
        });
        let local_model = Self {
            latency: short_seconds - post_seconds,
            overhead: post_seconds / 2.0,
            gap: (burst_seconds - short_seconds) / (BURST_LEN - 1) as f64,
            gap_per_byte: (long_seconds - short_seconds) / MAX_CHUNK_BYTES as f64,
            combine_per_byte: compute_median(combine_samples.collect()),
        };
        let models = expect_mpi(ranks.all_gather(&[local_model.to_array()]));
        Self::from_array(models[0].map(|seconds| seconds.max(0.0)))
    }

    /// The seconds that `schedule` takes if rank `r` receives a block of `block_bytes[r]`. Each
    /// round lasts as long as its longest message.
    pub fn predict_seconds(&self, schedule: Schedule, block_bytes: &[usize]) -> f64 {
        let rank_count = block_bytes.len();
        // Over two cycles of the blocks, so that a message may wrap around.
        let mut prefix_sums = vec![0];
        for (index, byte_count) in block_bytes.iter().chain(block_bytes).enumerate() {
            prefix_sums.push(prefix_sums[index] + byte_count);
        }
        let predict_round = |block_count: usize, memory_passes: f64| {
            let message_bytes =
                (0..rank_count).map(|first| prefix_sums[first + block_count] - prefix_sums[first]);
            let byte_count = message_bytes.max().unwrap_or(0);
            let extra_chunk_count = byte_count.saturating_sub(1) / MAX_CHUNK_BYTES;
            self.latency
                + 2.0 * self.overhead
                + extra_chunk_count as f64 * self.gap.max(2.0 * self.overhead)
                + byte_count as f64 * (self.gap_per_byte + memory_passes * self.combine_per_byte)
        };
        match schedule {
            Schedule::Pairwise => rank_count.saturating_sub(1) as f64 * predict_round(1, 1.0),
            // Partial sums for other ranks are stored, and read again in a later round.
            Schedule::Circulant => iter_circulant_rounds(rank_count)
                .map(|(block_count, kept_count)| {
                    predict_round(block_count - kept_count, if kept_count == 1 { 1.0 } else { 1.5 })
                })
                .sum(),
        }
    }

    /// The schedule that is predicted to be faster for a commutative operator.
    pub fn choose_schedule(&self, block_bytes: &[usize]) -> Schedule {
        let pairwise_seconds = self.predict_seconds(Schedule::Pairwise, block_bytes);
        let circulant_seconds = self.predict_seconds(Schedule::Circulant, block_bytes);
        if pairwise_seconds < circulant_seconds { Schedule::Pairwise } else { Schedule::Circulant }
    }

    pub(super) fn to_array(self) -> [f64; 5] {
        [self.latency, self.overhead, self.gap, self.gap_per_byte, self.combine_per_byte]
    }

    pub(super) fn from_array(
        [latency, overhead, gap, gap_per_byte, combine_per_byte]: [f64; 5],
    ) -> Self {
        Self { latency, overhead, gap, gap_per_byte, combine_per_byte }
    }
}

fn compute_median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
