//! The primitives on host arrays. Those larger than a storage binding are processed a part at a time.

use std::ops::Range;

use crate::backend::{Backend, Runs, Scan};
use crate::error::Result;
use crate::gpu::Gpu;
use crate::scalar::Element;

/// Consecutive values, and the segments that they belong to, of which the outer two may continue in other parts.
struct Part {
    values: Range<usize>,
    first_segment: usize,
    /// The segments' bounds within the part.
    offsets: Vec<usize>,
}

/// Splits segments into parts with at most `capacity` values, and fewer segments. There is one at
/// least.
fn split_into_parts(offsets: &[usize], capacity: usize) -> impl Iterator<Item = Part> {
    let segments = offsets.len() - 1;
    let mut next = Some((0, 0));
    std::iter::from_fn(move || {
        let (first_segment, start) = next?;
        let window = &offsets[first_segment..=segments.min(first_segment + capacity - 1)];
        let end = window[window.len() - 1].min(start + capacity);
        let ended_count = window.partition_point(|&offset| offset <= end) - 1;
        next =
            (first_segment + ended_count < segments).then_some((first_segment + ended_count, end));
        let bounds = window.iter().take(ended_count + 1 + usize::from(window[ended_count] < end));
        Some(Part {
            values: start..end,
            first_segment,
            offsets: bounds.map(|&offset| offset.clamp(start, end) - start).collect(),
        })
    })
}

impl Gpu {
    pub(in crate::gpu) fn scan_slices<T: Element>(
        &self,
        kind: Scan,
        offsets: &[usize],
        input: &[T],
        output: &mut [T],
    ) -> Result<()> {
        for Part { values, first_segment, offsets: bounds } in
            split_into_parts(offsets, self.capacity::<T>())
        {
            let resident = self.upload(&input[values.clone()])?;
            let mut sums = self.create_vector(values.len())?;
            // A segment that continues from the previous part adds its carry to its first value.
            let carry = (values.start > offsets[first_segment]).then(|| match kind {
                Scan::Inclusive => output[values.start - 1],
                Scan::Exclusive => output[values.start - 1].plus(input[values.start - 1]),
            });
            carry
                .map(|carry| {
                    self.write(
                        resident.region(),
                        bytemuck::bytes_of(&carry.plus(input[values.start])),
                    )
                })
                .transpose()?;
            match bounds.len() {
                ..=2 => self.prepare_scan(kind, &resident, &mut sums)?.submit()?,
                _ => self.prepare_segmented_scan(kind, &bounds, &resident, &mut sums)?.submit()?,
            }
            self.read_into(&sums, &mut output[values.clone()])?;
            if let (Some(carry), Scan::Exclusive) = (carry, kind) {
                output[values.start] = carry;
            }
        }
        Ok(())
    }

    pub(in crate::gpu) fn sum_slices<T: Element>(
        &self,
        offsets: &[usize],
        input: &[T],
        output: &mut [T],
    ) -> Result<()> {
        for Part { values, first_segment, offsets: bounds } in
            split_into_parts(offsets, self.capacity::<T>())
        {
            let carry = (values.start > offsets[first_segment]).then(|| output[first_segment]);
            let mut sums = self.create_vector(bounds.len() - 1)?;
            self.prepare_segmented_sum(&bounds, &self.upload(&input[values])?, &mut sums)?
                .submit()?;
            self.read_into(&sums, &mut output[first_segment..][..sums.len()])?;
            if let Some(carry) = carry {
                output[first_segment] = carry.plus(output[first_segment]);
            }
        }
        Ok(())
    }

    /// Merges as many whole segments at a time as fit. One that does not fit alone is an error.
    pub(in crate::gpu) fn merge_slices<T: Element>(
        &self,
        Runs { segments, runs }: Runs<'_>,
        keys: &mut [u32],
        mut values: Option<&mut [T]>,
    ) -> Result<()> {
        let capacity = self.capacity::<T>();
        let mut remaining = segments;
        while let [first, _, ..] = *remaining {
            let fits_binding =
                |&end: &usize| runs[end] - runs[first] <= capacity && end - first < capacity;
            let count = remaining.partition_point(fits_binding).clamp(2, capacity);
            let last = remaining[count - 1];
            let range = runs[first]..runs[remaining[count - 1]];
            let part_segments: Vec<_> = remaining[..count].iter().map(|&run| run - first).collect();
            let part_runs: Vec<_> =
                runs[first..=last].iter().map(|&offset| offset - range.start).collect();
            let part = Runs { segments: &part_segments, runs: &part_runs };

            let resident = self.upload(&keys[range.clone()])?;
            let mut merged = self.create_vector(range.len())?;
            if let Some(values) = &mut values {
                let values = &mut values[range.clone()];
                let mut merged_values = self.create_vector(range.len())?;
                self.prepare_segmented_merge_by_key(
                    part,
                    (&resident, &self.upload(values)?),
                    (&mut merged, &mut merged_values),
                )?
                .submit()?;
                // Both are read before either is overwritten, so that a failure leaves them
                // matched.
                let merged = self.download(&merged)?;
                self.read_into(&merged_values, values)?;
                keys[range].copy_from_slice(&merged);
            } else {
                self.prepare_segmented_merge(part, &resident, &mut merged)?.submit()?;
                self.read_into(&merged, &mut keys[range])?;
            }
            remaining = &remaining[count - 1..];
        }
        Ok(())
    }
}
