//! The input of a segmented merge.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::matrix::check_offsets;

/// Divides an array into sorted runs, and the runs into segments: the input of a segmented merge.
#[derive(Clone, Copy, Debug)]
pub struct Runs<'a> {
    pub(crate) segments: &'a [usize],
    pub(crate) runs: &'a [usize],
}

impl<'a> Runs<'a> {
    /// Segment `s` is made of the runs `segment_offsets[s]..segment_offsets[s + 1]`, and run `r`
    /// of the elements `run_offsets[r]..run_offsets[r + 1]`. Either may be empty.
    ///
    /// # Errors
    /// Unless both arrays increase from 0, and the segments end with the last run.
    pub fn new(segment_offsets: &'a [usize], run_offsets: &'a [usize]) -> Result<Self> {
        let runs =
            check_offsets("run offsets", run_offsets, run_offsets.last().map_or(0, |&len| len))?;
        check_offsets("segment offsets", segment_offsets, runs)?;
        Ok(Self { segments: segment_offsets, runs: run_offsets })
    }

    /// The number of elements in all the runs.
    pub(crate) fn element_count(self) -> usize {
        self.runs[self.runs.len() - 1]
    }

    /// Checks that the runs, which cover `keys`, are sorted at the positions `range`.
    pub(crate) fn check_sorted(self, keys: &[u32], range: Range<usize>) -> Result<()> {
        // Keys may decrease only where a run starts. Counting both kinds of decrease needs no branch.
        let start = range.start.max(1);
        let end = range.end.max(1);
        let decreases_at = |index: usize| keys[index] < keys[index - 1];
        let range_keys = keys.get(start - 1..end).unwrap_or_default();
        let decrease_count = range_keys.windows(2).filter(|pair| pair[1] < pair[0]).count();
        let count_earlier_runs =
            |position: usize| self.runs.partition_point(|&index| index < position);
        let starts = self.runs[count_earlier_runs(start) - 1..count_earlier_runs(end)].windows(2);
        let allowed_count =
            starts.filter(|pair| (pair[0] != pair[1]) & decreases_at(pair[1])).count();
        if decrease_count == allowed_count {
            return Ok(());
        }
        let is_unsorted =
            |&index: &usize| decreases_at(index) && self.runs.binary_search(&index).is_err();
        let position = (start..end).find(is_unsorted).unwrap_or(start);
        let run = self.runs.partition_point(|&index| index <= position) - 1;
        Err(Error::UnsortedRun { run, position })
    }
}
