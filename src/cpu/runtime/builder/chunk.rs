//! The output buffer of one tile: consecutive rows of a matrix in CSR form.

use std::iter::repeat_n;
use std::ops::Range;

use crate::cpu::Cpu;
use crate::cpu::runtime::simd::{LANES, Pack, Simd};
use crate::error::Result;
use crate::host::scratch::{Reusable, Scratch, ensure_len};
use crate::matrix::CsrView;
use crate::scalar::{Element, Value};

/// Statistics that a kernel records in each chunk, and that the builder sums.
pub(crate) type Counters = [usize; 10];

/// Row offsets, columns and values.
pub(super) type CsrArrays<T> = (Vec<usize>, Vec<u32>, Vec<T>);

/// Consecutive entries of a matrix, and the rows that end among them.
#[derive(Default)]
pub(crate) struct CsrChunk<T> {
    /// Zero, and then the end of each complete row.
    pub(in crate::cpu) offsets: Vec<usize>,
    /// The entries in use. The arrays are longer, so that reuse does not clear them.
    len: usize,
    columns: Vec<u32>,
    values: Vec<T>,
    pub(in crate::cpu) counters: Counters,
}

impl<T: Value> Reusable for CsrChunk<T> {
    fn heap_bytes(&self) -> usize {
        self.offsets.heap_bytes() + self.columns.heap_bytes() + self.values.heap_bytes()
    }
}

impl<T: Value> CsrChunk<T> {
    /// The entries that [`reserve`](Self::reserve) adds, so that vector stores need no tail loop.
    const PADDING: usize = 2 * LANES;

    /// An empty chunk from the scratch pool.
    pub(in crate::cpu) fn take(cpu: &Cpu) -> Scratch<Self> {
        let mut chunk = cpu.take_scratch::<Self>();
        chunk.offsets.clear();
        chunk.offsets.push(0);
        chunk.len = 0;
        chunk.counters = Counters::default();
        chunk
    }

    /// An empty chunk for a small matrix, whose arrays become that matrix's.
    #[inline]
    pub(super) fn with_capacity(row_count: usize, max_nnz: usize) -> Self {
        let mut offsets = Vec::with_capacity(row_count + 1);
        offsets.push(0);
        // Unlike `vec!`, this does not ask for zeroed memory, which bypasses the allocator's cache.
        let columns = repeat_n(0, max_nnz + Self::PADDING).collect();
        let values = repeat_n(T::ZERO, max_nnz + Self::PADDING).collect();
        Self { offsets, len: 0, columns, values, counters: Counters::default() }
    }

    #[inline]
    pub(super) fn into_arrays(mut self) -> CsrArrays<T> {
        self.columns.truncate(self.len);
        self.values.truncate(self.len);
        (self.offsets, self.columns, self.values)
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn columns(&self) -> &[u32] {
        &self.columns[..self.len]
    }

    #[inline(always)]
    pub(crate) fn values(&self) -> &[T] {
        &self.values[..self.len]
    }

    /// The entries after the last complete row.
    #[inline(always)]
    pub(in crate::cpu) fn incomplete_row(&self) -> Range<usize> {
        self.offsets[self.offsets.len() - 1]..self.len
    }

    /// The row offsets, the columns and the values.
    #[inline(always)]
    pub(crate) fn parts_mut(&mut self) -> (&mut [usize], &mut [u32], &mut [T]) {
        (&mut self.offsets, &mut self.columns[..self.len], &mut self.values[..self.len])
    }

    /// Space for `additional` entries after those in use, and for two vectors more.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, additional: usize) -> Result<EntryWriter<'_, T>> {
        let end = self.len + additional + Self::PADDING;
        Ok(EntryWriter {
            columns: &mut ensure_len(&mut self.columns, end)?[self.len..],
            values: &mut ensure_len(&mut self.values, end)?[self.len..],
            len: 0,
            chunk_len: &mut self.len,
            offsets: &mut self.offsets,
        })
    }

    #[inline(always)]
    pub(crate) fn end_row(&mut self) {
        self.offsets.push(self.len);
    }

    /// Keeps the first `len` entries.
    #[inline(always)]
    pub(in crate::cpu) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Appends a row. `select(column, value)` returns whether to keep an entry, and its new column.
    #[inline(always)]
    pub(crate) fn push_filtered_row(
        &mut self,
        (columns, values): (&[u32], &[T]),
        select: impl Fn(u32, T) -> (bool, u32),
    ) -> Result<()> {
        let mut writer = self.reserve(columns.len())?;
        for (&column, &value) in columns.iter().zip(values) {
            let (is_kept, new_column) = select(column, value);
            writer.push_if(is_kept, new_column, value);
        }
        writer.end_row();
        Ok(())
    }

    /// Appends the `entries` of `a`, with `column_shift` added to their columns, wrapping.
    #[inline(always)]
    pub(crate) fn copy_entries(
        &mut self,
        a: CsrView<'_, T>,
        entries: Range<usize>,
        column_shift: u32,
    ) -> Result<()>
    where
        T: Element,
    {
        self.reserve(entries.len())?.copy_entries(a, entries, column_shift);
        Ok(())
    }
}

/// Reserved space at the end of a chunk. On drop, its first `len` entries join the chunk.
pub(crate) struct EntryWriter<'a, T> {
    pub(crate) columns: &'a mut [u32],
    pub(crate) values: &'a mut [T],
    pub(crate) len: usize,
    chunk_len: &'a mut usize,
    offsets: &'a mut Vec<usize>,
}

impl<T: Value> EntryWriter<'_, T> {
    #[inline(always)]
    pub(crate) fn push(&mut self, column: u32, value: T) {
        self.push_if(true, column, value);
    }

    /// Appends an entry if `is_kept`, with no branch.
    #[inline(always)]
    pub(crate) fn push_if(&mut self, is_kept: bool, column: u32, value: T) {
        self.columns[self.len] = column;
        self.values[self.len] = value;
        self.len += usize::from(is_kept);
    }

    /// As [`CsrChunk::copy_entries`].
    #[inline(always)]
    pub(super) fn copy_entries(
        &mut self,
        a: CsrView<'_, T>,
        entries: Range<usize>,
        column_shift: u32,
    ) where
        T: Element,
    {
        // Whole vectors, because most rows are too short to amortise a call to `memcpy`.
        let padded = entries.start..entries.start + entries.len().next_multiple_of(LANES);
        let (Some(columns), Some(values)) =
            (a.indices().get(padded.clone()), a.values().get(padded))
        else {
            for index in entries {
                self.push(a.indices()[index].wrapping_add(column_shift), a.values()[index]);
            }
            return;
        };
        let output_columns = self.columns[self.len..][..columns.len()].as_chunks_mut::<LANES>().0;
        let output_values = self.values[self.len..][..columns.len()].as_chunks_mut::<LANES>().0;
        for (index, columns) in columns.as_chunks::<LANES>().0.iter().enumerate() {
            output_columns[index] = columns.map(|column| column.wrapping_add(column_shift));
            output_values[index] = values.as_chunks().0[index];
        }
        self.len += entries.len();
    }

    /// Appends the lanes of `mask`.
    #[inline(always)]
    pub(in crate::cpu) fn push_lanes<S: Simd>(
        &mut self,
        mask: u8,
        columns: Pack<u32, S>,
        values: Pack<T, S>,
    ) where
        T: Element,
    {
        columns.compress(mask).store(self.columns, self.len);
        values.compress(mask).store(self.values, self.len);
        self.len += mask.count_ones() as usize;
    }

    /// Ends a row after the first `len` entries.
    #[inline(always)]
    pub(crate) fn end_row(&mut self) {
        self.offsets.push(*self.chunk_len + self.len);
    }
}

impl<T> Drop for EntryWriter<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.chunk_len += self.len;
    }
}
