//! Compares scan and segmented sum with a parallel copy, and segmented merge with sorting.

use std::time::Instant;

use fastrand::Rng;
use rayon::prelude::*;
use segsparse::{Cpu, Element, Kernels, Runs, Scan};

use crate::Context;
use crate::harness::{Implementation, Role, SEGSPARSE, Timings, run_interleaved};
use crate::machine::fill_huge_pages;
use crate::table::Cell::{Seconds, Speedup};
use crate::table::{Row, Tables};

const COPY: &str = "copy";
const SORT: &str = "sort";

/// Samples the length of a segment or a run.
type LengthSampler = fn(&mut Rng) -> usize;

const SUM_CASES: [(&str, LengthSampler); 4] = [
    ("0 to 8", |rng| rng.usize(..=8)),
    ("0 to 64", |rng| rng.usize(..=64)),
    ("1000", |_| 1000),
    ("power-law", sample_power_law),
];

/// Each case has the runs per segment, and the keys per run.
const MERGE_CASES: [(&str, LengthSampler, LengthSampler); 5] = [
    ("8 runs of 1 to 16", |_| 8, |rng| rng.usize(1..=16)),
    ("32 runs of 1 to 64", |_| 32, |rng| rng.usize(1..=64)),
    ("2 runs of 1000", |_| 2, |_| 1000),
    ("power-law runs and segments", sample_power_law, sample_power_law),
    ("one segment, runs of 1 to 20", |_| usize::MAX / 2, |rng| rng.usize(1..=20)),
];

pub fn run_benchmarks(context: &Context, tables: &mut Tables) {
    let len = if context.is_quick() { 1 << 24 } else { 1 << 26 };
    let round_count = context.round_count;
    let mut push_row = |case: &str, timings| {
        tables.push("Scan and segmented sum", build_row(case, &timings, COPY));
    };
    push_row("scan of u32", time_scan(round_count, len, |count| count as u32));
    push_row("scan of u64", time_scan(round_count, len, |count| count as u64));
    for (name, sample_length) in SUM_CASES {
        let offsets = generate_offsets(len, sample_length);
        push_row(&format!("sums of {name} f64"), time_segmented_sum(round_count, &offsets));
    }

    let mut push_row = |case: &str, timings| {
        tables.push("Segmented merge", build_row(case, &timings, SORT));
    };
    for (name, sample_run_count, sample_run_length) in MERGE_CASES {
        let run_offsets = generate_offsets(len / 8, sample_run_length);
        let segment_offsets = generate_offsets(run_offsets.len() - 1, sample_run_count);
        let input = MergeInput::new(&segment_offsets, &run_offsets);
        push_row(&format!("{name}, keys"), input.time_keys(round_count));
        push_row(&format!("{name}, keys and f64"), input.time_pairs(round_count));
    }
}

fn build_row(case: &str, timings: &Timings, baseline: &'static str) -> Row {
    let seconds = timings.get_seconds(SEGSPARSE);
    let baseline_seconds = timings.get_seconds(baseline);
    vec![
        ("case", case.into()),
        (SEGSPARSE, Seconds(seconds)),
        (baseline, Seconds(baseline_seconds)),
        ("ratio", Speedup(Some(baseline_seconds / seconds))),
    ]
}

fn sample_power_law(rng: &mut Rng) -> usize {
    (2.0 / rng.f64().powf(0.9)).min(1e6) as usize
}

/// Offsets from 0 to `total_length`.
fn generate_offsets(total_length: usize, sample_length: LengthSampler) -> Vec<usize> {
    let mut rng = Rng::with_seed(1);
    let mut offsets = vec![0];
    while let Some(&end) = offsets.last().filter(|&&end| end < total_length) {
        offsets.push(total_length.min(end + sample_length(&mut rng)));
    }
    fill_huge_pages(offsets.len(), |index| offsets[index])
}

/// A parallel copy whose reads and writes total `byte_count`.
fn create_copy_baseline(byte_count: usize) -> Implementation<'static> {
    let source = fill_huge_pages(byte_count / 16, |index| index as u64);
    let mut destination = fill_huge_pages(source.len(), |_| 0);
    let chunk_size = source.len().div_ceil(rayon::current_num_threads());
    Implementation::new(COPY, Role::Baseline, move || {
        let chunks = destination.par_chunks_mut(chunk_size).zip(source.par_chunks(chunk_size));
        chunks.for_each(|(destination, source)| destination.copy_from_slice(source));
    })
}

fn time_scan<T: Element>(round_count: usize, len: usize, convert: fn(usize) -> T) -> Timings {
    let input = fill_huge_pages(len, |_| convert(3));
    let mut output = fill_huge_pages(len, |_| convert(3));
    let scan = || Cpu::new().scan(Scan::Exclusive, &input, &mut output).unwrap();
    let copy = create_copy_baseline(2 * size_of_val(&input[..]));
    let timings =
        run_interleaved(round_count, vec![Implementation::segsparse(SEGSPARSE, scan), copy]);
    assert!(output.into_iter().eq((0..len).map(|index| convert(3 * index))));
    timings
}

fn time_segmented_sum(round_count: usize, offsets: &[usize]) -> Timings {
    let values = fill_huge_pages(offsets[offsets.len() - 1], |_| 0.5);
    let mut sums = fill_huge_pages(offsets.len() - 1, |_| 0.0);
    let sum = || Cpu::new().segmented_sum(offsets, &values, &mut sums).unwrap();
    let copy = create_copy_baseline(8 * (values.len() + 2 * offsets.len()));
    let timings =
        run_interleaved(round_count, vec![Implementation::segsparse(SEGSPARSE, sum), copy]);
    let expected = offsets.array_windows().map(|[start, end]| 0.5 * (end - start) as f64);
    assert!(sums.into_iter().eq(expected));
    timings
}

struct MergeInput<'a> {
    runs: Runs<'a>,
    keys: Vec<u32>,
    /// The offset of each segment in `keys`.
    key_offsets: Vec<usize>,
}

impl<'a> MergeInput<'a> {
    fn new(segment_offsets: &'a [usize], run_offsets: &'a [usize]) -> Self {
        let mut rng = Rng::with_seed(2);
        let mut keys = fill_huge_pages(run_offsets[run_offsets.len() - 1], |_| rng.u32(..));
        run_offsets.array_windows().for_each(|&[start, end]| keys[start..end].sort_unstable());
        Self {
            runs: Runs::new(segment_offsets, run_offsets).unwrap(),
            keys,
            key_offsets: segment_offsets.iter().map(|&run| run_offsets[run]).collect(),
        }
    }

    fn time_keys(&self, round_count: usize) -> Timings {
        let mut merged = self.keys.clone();
        let mut sorted = self.keys.clone();
        let merge = wrap_in_place(SEGSPARSE, Role::Segsparse, &self.keys, &mut merged, |keys| {
            Cpu::new().segmented_merge(self.runs, keys).unwrap()
        });
        let sort = wrap_in_place(SORT, Role::Baseline, &self.keys, &mut sorted, |keys| {
            sort_segments(keys, &self.key_offsets, |&key| key)
        });
        let timings = run_interleaved(round_count, vec![merge, sort]);
        assert!(merged == sorted);
        timings
    }

    fn time_pairs(&self, round_count: usize) -> Timings {
        let mut rng = Rng::with_seed(3);
        let pairs = Vec::from_iter(self.keys.iter().map(|&key| (key, rng.f64())));
        let arrays: (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let mut merged = arrays.clone();
        let mut sorted = pairs.clone();
        let merge = wrap_in_place(SEGSPARSE, Role::Segsparse, &arrays, &mut merged, |arrays| {
            Cpu::new().segmented_merge_by_key(self.runs, &mut arrays.0, &mut arrays.1).unwrap()
        });
        let sort = wrap_in_place(SORT, Role::Baseline, &pairs, &mut sorted, |pairs| {
            sort_segments(pairs, &self.key_offsets, |&(key, _)| key)
        });
        let timings = run_interleaved(round_count, vec![merge, sort]);
        assert!(merged.0.into_iter().zip(merged.1).eq(sorted));
        timings
    }
}

/// Times `call(data)`. Resetting `data` to `input` before each call is not timed.
fn wrap_in_place<'a, D: Clone>(
    name: &'static str,
    role: Role,
    input: &'a D,
    data: &'a mut D,
    call: impl Fn(&mut D) + 'a,
) -> Implementation<'a> {
    let mut time_call = move || {
        data.clone_from(input);
        let start = Instant::now();
        call(data);
        start.elapsed().as_secs_f64()
    };
    let time_calls = move |call_count| (0..call_count).map(|_| time_call()).sum();
    Implementation { name, role, time_calls: Box::new(time_calls) }
}

/// A stable sort of each segment, parallel across segments and within long ones.
fn sort_segments<E: Send>(
    mut data: &mut [E],
    offsets: &[usize],
    get_key: impl Fn(&E) -> u32 + Copy + Send + Sync,
) {
    if offsets.len() > 2 && data.len() > 1 << 14 {
        let middle = offsets.len() / 2;
        let (left, right) = data.split_at_mut(offsets[middle] - offsets[0]);
        rayon::join(
            || sort_segments(left, &offsets[..=middle], get_key),
            || sort_segments(right, &offsets[middle..], get_key),
        );
        return;
    }
    for [start, end] in offsets.array_windows() {
        let segment = data.split_off_mut(..end - start).unwrap();
        if segment.len() > 1 << 20 {
            segment.par_sort_by_key(get_key);
        } else {
            segment.sort_by_key(get_key);
        }
    }
}
