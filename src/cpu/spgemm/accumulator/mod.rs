//! The one loop over the runs of a row, and the accumulators that it feeds.
//!
//! | Accumulator | Holds a row's sums in | Chosen for |
//! | --- | --- | --- |
//! | `merge` | sorted runs, merged and then summed | short or very wide rows, and `Strategy::Merge` |
//! | `dense` | an array over its column range, with a bitmap | longer rows |
//! | | the same, updated by `blocks` of eight columns | longer rows, if B's columns cluster |
//! | `masked` | a vector, an array or a hash table of the mask's columns | rows with a mask |

pub(super) mod dense;
pub(super) mod masked;
pub(super) mod merge;

use std::ops::Range;

use super::factors::{Prefetch, Run, RunSource};
use crate::cpu::runtime::simd::{Simd, in_new_frame};
use crate::cpu::tuning::SEARCH_COST;
use crate::scalar::Element;

/// Sums the products of a row by column.
pub(super) trait Accumulator<T: Element> {
    const PREFETCH: Prefetch = Prefetch::ColumnsAndValues;

    /// Adds the products of `run`, which is all or a part of the run `index` of its source.
    fn add_run<S: Simd>(&mut self, simd: S, index: usize, run: Run<'_, T>);
}

/// Adds the runs with these `indices` to `accumulator`. Products outside `mask` may be omitted.
#[inline(always)]
pub(super) fn accumulate<T: Element, S: Simd, A: Accumulator<T>>(
    simd: S,
    source: &impl RunSource<T>,
    indices: Range<usize>,
    mask: Option<&[u32]>,
    accumulator: &mut A,
) {
    // A local copy stays in registers.
    let source = *source;
    in_new_frame!(for index in indices {
        source.prefetch_after(index, A::PREFETCH);
        let run = source.run(index);
        let Some(mask_columns) = select_for_search(mask, run.len()) else {
            accumulator.add_run(simd, index, run);
            continue;
        };
        for &column in mask_columns {
            if let Some(entry) = run.find_column(column) {
                accumulator.add_run(simd, index, entry);
            }
        }
    })
}

/// `mask`, if searching a run for its columns is faster than reading the run. So the row of a
/// graph's hub is not read once for each of its neighbours.
#[inline(always)]
fn select_for_search(mask: Option<&[u32]>, run_len: usize) -> Option<&[u32]> {
    mask.filter(|columns| run_len > SEARCH_COST * columns.len())
}
