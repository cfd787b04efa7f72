//! Eight values of any [`Element`] type in vector registers.
//!
//! Complex values are held as a plane of real parts and a plane of imaginary parts, so only loads,
//! stores and products distinguish them from real ones. A mask is a byte with one bit per lane.
//!
//! Each operation runs [`in_new_frame!`], which keeps the frames of unoptimised kernels small.

use std::ops::{Add, Mul};

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::arch::hide_index;
use super::frame::in_new_frame;
use crate::scalar::{Element, Packed, Part, Scalar};

pub(in crate::cpu) const LANES: usize = 8;

type Plane<T, S> = <<T as Packed>::Part as Part>::Lanes<S>;
type Mask<T, S> = <Plane<T, S> as SimdBase<S>>::Mask;

/// The mask of the first `count` lanes, or of all of them if there are fewer.
#[inline(always)]
pub(in crate::cpu) fn mask_first_lanes(count: usize) -> u8 {
    ((1u32 << count.min(LANES)) - 1) as u8
}

/// The `N` values from `slice[index]` on, with zeros for those past the end.
#[inline(always)]
pub(in crate::cpu) fn load_padded<E: Pod, const N: usize>(slice: &[E], index: usize) -> [E; N] {
    #[cold]
    #[inline(never)]
    fn copy_padded<E: Pod, const N: usize>(slice: &[E], index: usize) -> [E; N] {
        std::array::from_fn(|lane| slice.get(index + lane).copied().unwrap_or_else(E::zeroed))
    }
    let padded_values;
    // The bound does not depend on `index`, so it is hoisted, and one comparison is left in a loop.
    let values = if index < slice.len().saturating_sub(N - 1) {
        // SAFETY: `index + N <= slice.len()`, and an array is aligned like its elements.
        unsafe { &*slice.as_ptr().add(index).cast::<[E; N]>() }
    } else {
        padded_values = copy_padded(slice, index);
        &padded_values
    };
    *values
}

/// # Safety
/// `slice[index..index + 8]` must be in bounds.
#[inline(always)]
pub(in crate::cpu) unsafe fn get_lanes_unchecked<E>(slice: &[E], index: usize) -> &[E; LANES] {
    debug_assert!(index + LANES <= slice.len());
    // SAFETY: guaranteed by the caller. An array is aligned like its elements.
    unsafe { &*slice.as_ptr().add(index).cast() }
}

/// Index `lane` of some `u16` or `u32` that are consecutive. A gather is bound by its loads, so
/// this loads 64 bits at a time, which several lanes then share.
///
/// # Safety
/// `indices` must be valid for reading eight indices.
#[inline(always)]
pub(in crate::cpu) unsafe fn load_packed_index<I>(indices: *const I, lane: usize) -> usize {
    let bits = 8 * size_of::<I>();
    let per_word = size_of::<u64>() / size_of::<I>();
    // SAFETY: guaranteed by the caller.
    let word = unsafe { indices.cast::<u64>().add(lane / per_word).read_unaligned() };
    let position = if cfg!(target_endian = "little") {
        lane % per_word
    } else {
        per_word - 1 - lane % per_word
    };
    (word >> (position * bits) & ((1 << bits) - 1)) as usize
}

pub(in crate::cpu) struct Pack<T: Element, S: Simd> {
    re: Plane<T, S>,
    /// Unused, and optimised away, unless `T` is complex.
    im: Plane<T, S>,
}

impl<T: Element, S: Simd> Clone for Pack<T, S> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Element, S: Simd> Copy for Pack<T, S> {}

/// Applies one expression to the real planes of some packs, and again to their imaginary planes.
macro_rules! planewise {
    ($($name:ident = $pack:expr),+ => $body:expr) => {
        in_new_frame!({
            let re = { $(let $name = $pack.re;)+ $body };
            let im =
                if const { T::TYPE.is_complex() } { $(let $name = $pack.im;)+ $body } else { re };
            Pack::<T, S> { re, im }
        })
    };
}

impl<T: Element, S: Simd> Pack<T, S> {
    #[inline(always)]
    pub(in crate::cpu) fn splat(simd: S, value: T) -> Self {
        in_new_frame!({
            let parts = as_parts(std::slice::from_ref(&value));
            Self {
                re: SimdBase::splat(simd, parts[0]),
                im: SimdBase::splat(simd, parts[parts.len() - 1]),
            }
        })
    }

    #[inline(always)]
    pub(in crate::cpu) fn zero(simd: S) -> Self {
        Self::splat(simd, T::ZERO)
    }

    #[inline(always)]
    pub(in crate::cpu) fn from_array(simd: S, values: [T; LANES]) -> Self {
        in_new_frame!({
            let parts = as_parts(&values);
            let low = Plane::<T, S>::from_slice(simd, &parts[..LANES]);
            if const { T::TYPE.is_complex() } {
                let (re, im) = low.deinterleave(Plane::<T, S>::from_slice(simd, &parts[LANES..]));
                return Self { re, im };
            }
            Self { re: low, im: low }
        })
    }

    #[inline(always)]
    pub(in crate::cpu) fn to_array(self) -> [T; LANES] {
        in_new_frame!({
            let mut values = [T::ZERO; LANES];
            let parts: &mut [T::Part] = bytemuck::must_cast_slice_mut(&mut values);
            if const { T::TYPE.is_complex() } {
                let (low, high) = self.re.interleave(self.im);
                low.store_slice(&mut parts[..LANES]);
                high.store_slice(&mut parts[LANES..]);
            } else {
                self.re.store_slice(parts);
            }
            values
        })
    }

    /// The values from `slice[index]` on, with zeros for those past the end.
    #[inline(always)]
    pub(in crate::cpu) fn load(simd: S, slice: &[T], index: usize) -> Self {
        Self::from_array(simd, load_padded(slice, index))
    }

    /// Writes `slice[index..index + 8]`.
    #[inline(always)]
    pub(in crate::cpu) fn store(self, slice: &mut [T], index: usize) {
        slice[index..index + LANES].copy_from_slice(&self.to_array());
    }

    /// # Safety
    /// `slice[index..index + 8]` must be in bounds.
    #[inline(always)]
    pub(in crate::cpu) unsafe fn load_unchecked(simd: S, slice: &[T], index: usize) -> Self {
        // SAFETY: guaranteed by the caller.
        Self::from_array(simd, unsafe { *get_lanes_unchecked(slice, index) })
    }

    /// # Safety
    /// `slice[index..index + 8]` must be in bounds.
    #[inline(always)]
    pub(in crate::cpu) unsafe fn store_unchecked(self, slice: &mut [T], index: usize) {
        debug_assert!(index + LANES <= slice.len());
        // SAFETY: guaranteed by the caller.
        unsafe { slice.as_mut_ptr().add(index).cast::<[T; LANES]>().write(self.to_array()) }
    }

    /// Writes as many lanes as fit `slice`.
    #[inline(always)]
    pub(in crate::cpu) fn store_truncated(self, slice: &mut [T]) {
        match slice.first_chunk_mut() {
            Some(chunk) => *chunk = self.to_array(),
            None => slice.copy_from_slice(&self.to_array()[..slice.len()]),
        }
    }

    /// The values `table[index(lane)]`, by scalar loads.
    ///
    /// # Safety
    /// Every index must be within `table`.
    #[inline(always)]
    pub(in crate::cpu) unsafe fn gather(
        simd: S,
        table: &[T],
        index: impl Fn(usize) -> usize,
    ) -> Self {
        let mut values = [T::ZERO; LANES];
        for (lane, value) in values.iter_mut().enumerate() {
            // SAFETY: guaranteed by the caller.
            *value = unsafe { *table.get_unchecked(hide_index(index(lane))) };
        }
        Self::from_array(simd, values)
    }

    #[inline(always)]
    fn simd(self) -> S {
        self.re.token()
    }

    #[inline(always)]
    fn mask(self, mask: u8) -> Mask<T, S> {
        in_new_frame!(SimdMask::from_bitmask(self.simd(), mask.into()))
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub(in crate::cpu) fn mul_add(self, factor: Self, addend: Self) -> Self {
        in_new_frame!({
            let re = T::Part::mul_add::<S>(self.re, factor.re, addend.re);
            if const { T::TYPE.is_complex() } {
                let im = T::Part::mul_add::<S>(self.re, factor.im, addend.im);
                return Self {
                    re: re - self.im * factor.im,
                    im: T::Part::mul_add::<S>(self.im, factor.re, im),
                };
            }
            Self { re, im: re }
        })
    }

    /// `self * factor`. A real factor scales each part alone, so an infinity does not become NaN.
    #[inline(always)]
    pub(in crate::cpu) fn scaled(self, factor: T) -> Self
    where
        T: Scalar,
    {
        let factors = Self::splat(self.simd(), factor);
        if factor.to_parts().1 == 0.0 {
            planewise!(plane = self => plane * factors.re)
        } else {
            factors * self
        }
    }

    /// `self` in the lanes of `mask`, and `other` in the rest.
    #[inline(always)]
    pub(in crate::cpu) fn select(self, mask: u8, other: Self) -> Self {
        let mask = self.mask(mask);
        planewise!(chosen = self, other = other => mask.select(chosen, other))
    }

    /// `self` in the lanes of `mask`, and zero in the rest, whatever they held.
    #[inline(always)]
    pub(in crate::cpu) fn keep(self, mask: u8) -> Self {
        self.select(mask, Self::zero(self.simd()))
    }

    /// Whether `count` packs take at most half of the vector registers.
    #[inline(always)]
    pub(in crate::cpu) fn fit_in_registers(_: S, count: usize) -> bool {
        let registers = if S::u8s::LEN == 64 || cfg!(target_arch = "aarch64") { 32 } else { 16 };
        2 * count * LANES * size_of::<T>() <= registers * S::u8s::LEN
    }

    /// Zen's zeroing forms of AVX-512's compress and expand wait for their register's last value.
    const USES_MERGE_MASKING: bool = S::u8s::LEN == 64;

    /// Moves the lanes of `mask` to the front. The rest are arbitrary.
    #[inline(always)]
    pub(in crate::cpu) fn compress(self, mask: u8) -> Self {
        let mask = self.mask(mask);
        if Self::USES_MERGE_MASKING {
            return planewise!(plane = self => plane.compress_merge(mask, plane));
        }
        planewise!(plane = self => plane.compress(mask))
    }

    /// Moves the front lanes to the lanes of `mask`. The rest are arbitrary.
    #[inline(always)]
    pub(in crate::cpu) fn expand(self, mask: u8) -> Self {
        let mask = self.mask(mask);
        if Self::USES_MERGE_MASKING {
            return planewise!(plane = self => plane.expand_merge(mask, plane));
        }
        planewise!(plane = self => plane.expand(mask))
    }

    /// Eight consecutive lanes of `self` followed by `next`, from lane `START` on.
    #[inline(always)]
    pub(in crate::cpu) fn slide<const START: usize>(self, next: Self) -> Self {
        planewise!(low = self, high = next => low.slide::<START>(high))
    }

    /// The last lane, in every lane.
    #[inline(always)]
    pub(in crate::cpu) fn broadcast_last(self) -> Self {
        planewise!(plane = self => Plane::<T, S>::splat(plane.token(), plane[LANES - 1]))
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub(in crate::cpu) fn sum(self) -> T {
        in_new_frame!({
            let mut sum = T::zeroed();
            let parts: &mut [T::Part] =
                bytemuck::must_cast_slice_mut(std::slice::from_mut(&mut sum));
            parts[0] = self.re.reduce_sum();
            if const { T::TYPE.is_complex() } {
                parts[1] = self.im.reduce_sum();
            }
            sum
        })
    }

    /// The sums of adjacent lanes: four of `self`, then four of `next`.
    #[inline(always)]
    pub(in crate::cpu) fn add_pairs(self, next: Self) -> Self {
        planewise!(low = self, high = next => {
            let (even, odd) = low.deinterleave(high);
            even + odd
        })
    }

    /// The running sums of the lanes, restarting at each lane of `heads`. The lanes before
    /// the first head continue from `carry`, which holds one value in every lane.
    #[inline(always)]
    pub(in crate::cpu) fn segmented_scan(self, heads: u8, carry: Self) -> Self {
        in_new_frame!({
            let [shift_one, shift_two, shift_four, takes_carry] = SCAN_MASKS[usize::from(heads)];
            let mut sums = self;
            sums = (sums + sums.slide::<7>(sums)).select(shift_one, sums);
            sums = (sums + sums.slide::<6>(sums)).select(shift_two, sums);
            sums = (sums + sums.slide::<4>(sums)).select(shift_four, sums);
            (sums + carry).select(takes_carry, sums)
        })
    }
}

/// For each mask of heads, the lanes whose segment extends back 1, 2 and 4 lanes, and past the
/// first.
const SCAN_MASKS: [[u8; 4]; 256] = {
    let mut table = [[0; 4]; 256];
    let mut heads = 0;
    while heads < table.len() {
        let one = !heads as u8;
        let two = one & one << 1;
        table[heads] = [
            one & !0b1,
            two & !0b11,
            two & two << 2 & !0b1111,
            (heads as u8).wrapping_sub(1) & one,
        ];
        heads += 1;
    }
    table
};

#[inline(always)]
fn as_parts<T: Element>(values: &[T]) -> &[T::Part] {
    bytemuck::must_cast_slice(values)
}

impl<T: Element, S: Simd> Add for Pack<T, S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        planewise!(left = self, right = other => left + right)
    }
}

impl<T: Element, S: Simd> Mul for Pack<T, S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        in_new_frame!({
            let re = self.re * other.re;
            if const { T::TYPE.is_complex() } {
                return Self {
                    re: re - self.im * other.im,
                    im: self.re * other.im + self.im * other.re,
                };
            }
            Self { re, im: re }
        })
    }
}
