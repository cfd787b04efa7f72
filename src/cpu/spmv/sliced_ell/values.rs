//! A plan's values in descriptor order, in the smallest lossless encoding.

use super::SliceLayout;
use crate::cpu::Cpu;
use crate::cpu::runtime::partition::Tile;
use crate::cpu::runtime::simd::{
    LANES, Pack, Simd, get_lanes_unchecked, load_padded, lookup16, prefetch_stream, vectorized,
};
use crate::error::Result;
use crate::scalar::{Element, ElementType};

/// The number of values that one shuffle can look up.
const DICTIONARY_LEN: usize = 16;

/// Each array is padded with [`LANES`] zeros, which vector loads may read.
#[derive(Clone)]
pub(super) enum EncodedValues<T> {
    Constant(T),
    /// One byte for each value, which indexes the table.
    Dictionary(Vec<u8>, Box<[T; DICTIONARY_LEN]>),
    /// `f64` values that are all exact in `f32`.
    Single(Vec<f32>),
    Plain(Vec<T>),
}

impl<T: Element> EncodedValues<T> {
    pub(super) const IS_DOUBLE: bool = matches!(T::TYPE, ElementType::F64);

    /// Takes `values` in CSR order. The old values stay after any error but cancellation.
    pub(super) fn replace(&mut self, cpu: &Cpu, layout: &SliceLayout, values: &[T]) -> Result<()> {
        // Scalar lookups in a table are slower than reading the values whole.
        let has_shuffle =
            vectorized!(cpu.isa, |simd| lookup16(simd, &[T::ZERO; _], [0; _]).is_some());
        let max_distinct = if has_shuffle { DICTIONARY_LEN } else { 1 };
        let to_single = |value: T| bytemuck::cast::<T, f64>(value) as f32;
        let is_exact =
            |&value: &T| f64::from(to_single(value)).to_bits() == bytemuck::cast::<T, u64>(value);
        let is_block_exact = |tile: Tile| Ok(values[tile.entries].iter().all(is_exact));
        match find_distinct_values(cpu, layout, values, max_distinct)?.as_deref() {
            Some(&[value]) => *self = Self::Constant(value),
            Some(table) => {
                let dictionary = Dictionary::new(table);
                let codes = layout.reorder(
                    cpu,
                    values,
                    #[inline(always)]
                    |value| dictionary.find_codes(value).trailing_zeros() as u8,
                )?;
                *self = Self::Dictionary(codes, Box::new(load_padded(table, 0)));
            }
            None if Self::IS_DOUBLE
                && !layout.blocks.try_map(cpu, is_block_exact)?.contains(&false) =>
            {
                *self = Self::Single(layout.reorder(cpu, values, to_single)?);
            }
            None => match self {
                Self::Plain(old) => layout.reorder_into(cpu, values, old, |value| value)?,
                _ => *self = Self::Plain(layout.reorder(cpu, values, |value| value)?),
            },
        }
        Ok(())
    }

    pub(super) fn decode(&self, index: usize) -> T {
        match self {
            Self::Constant(value) => *value,
            Self::Dictionary(codes, table) => table[usize::from(codes[index])],
            Self::Single(values) => bytemuck::cast(f64::from(values[index])),
            Self::Plain(values) => values[index],
        }
    }
}

/// The `values` with distinct bits, unless there are more than `max_count`.
fn find_distinct_values<T: Element>(
    cpu: &Cpu,
    layout: &SliceLayout,
    values: &[T],
    max_count: usize,
) -> Result<Option<Vec<T>>> {
    let extend_table = |mut table: Vec<T>, values: &[T]| {
        let mut dictionary = Dictionary::new(&table);
        vectorized!(cpu.isa, |_simd| for &value in values {
            if table.is_empty() || dictionary.find_codes(value) == 0 {
                table.push(value);
                if table.len() > max_count {
                    return;
                }
                dictionary = Dictionary::new(&table);
            }
        });
        (table.len() <= max_count).then_some(table)
    };
    // A prefix rules out most matrices before any thread starts.
    let Some(table) = extend_table(Vec::new(), &values[..values.len().min(1024)]) else {
        return Ok(None);
    };
    let block_tables = layout
        .blocks
        .try_map(cpu, |tile| Ok(extend_table(table.clone(), &values[tile.entries])))?;
    Ok(block_tables.into_iter().try_fold(table, |table, other| extend_table(table, &other?)))
}

/// The low and the high 64 bits of a table's values, laid out for vector comparisons.
struct Dictionary([[u64; DICTIONARY_LEN]; 2]);

impl Dictionary {
    /// Unused codes repeat the first value.
    fn new<T: Element>(table: &[T]) -> Self {
        let value = |code: usize| table.get(code).or(table.first()).map_or(T::ZERO, |&value| value);
        Self([0, 1].map(|word| std::array::from_fn(|code| Self::to_words(value(code))[word])))
    }

    #[inline(always)]
    fn to_words<T: Element>(value: T) -> [u64; 2] {
        let mut words = [0; 2];
        let bytes = bytemuck::bytes_of(&value);
        bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        words
    }

    /// A bit for each code of `value`.
    #[inline(always)]
    fn find_codes<T: Element>(&self, value: T) -> u16 {
        let [low, high] = Self::to_words(value);
        let is_match = |code: usize| {
            (self.0[0][code] == low) & (size_of::<T>() <= 8 || self.0[1][code] == high)
        };
        (0..DICTIONARY_LEN).fold(0, |codes, code| codes | u16::from(is_match(code)) << code)
    }
}

/// Decodes one variant of [`EncodedValues`] into vectors.
pub(super) trait ValueDecoder<T: Element>: Copy {
    /// Whether all lanes are equal, so that no mask needs to move them.
    const IS_CONSTANT: bool = false;

    /// The eight values from `index` on.
    ///
    /// # Safety
    /// `index` must be at most the number of entries.
    unsafe fn load<S: Simd>(self, simd: S, index: usize) -> Pack<T, S>;
}

impl<T: Element> ValueDecoder<T> for &[T] {
    #[inline(always)]
    unsafe fn load<S: Simd>(self, simd: S, index: usize) -> Pack<T, S> {
        prefetch_stream(self, index);
        // SAFETY: the array is padded.
        unsafe { Pack::load_unchecked(simd, self, index) }
    }
}

impl<T: Element> ValueDecoder<T> for [T; 1] {
    const IS_CONSTANT: bool = true;

    #[inline(always)]
    unsafe fn load<S: Simd>(self, simd: S, _: usize) -> Pack<T, S> {
        Pack::splat(simd, self[0])
    }
}

#[derive(Clone, Copy)]
pub(super) struct SingleDecoder<'a>(pub(super) &'a [f32]);

impl<T: Element> ValueDecoder<T> for SingleDecoder<'_> {
    #[inline(always)]
    unsafe fn load<S: Simd>(self, simd: S, index: usize) -> Pack<T, S> {
        prefetch_stream(self.0, index);
        // SAFETY: the array is padded.
        let singles = unsafe { get_lanes_unchecked(self.0, index) };
        let mut doubles = [0.0; LANES];
        for lane in 0..LANES {
            doubles[lane] = f64::from(singles[lane]);
        }
        Pack::from_array(simd, bytemuck::cast(doubles))
    }
}

impl<T: Element> ValueDecoder<T> for (&[u8], &[T; DICTIONARY_LEN]) {
    #[inline(always)]
    unsafe fn load<S: Simd>(self, simd: S, index: usize) -> Pack<T, S> {
        let (codes, table) = self;
        prefetch_stream(codes, index);
        // SAFETY: the array is padded.
        let values = lookup16(simd, table, unsafe { *get_lanes_unchecked(codes, index) });
        Pack::from_array(simd, values.expect("a dictionary is built only if a shuffle can read it"))
    }
}
