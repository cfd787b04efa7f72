//! The few operations that `fearless_simd` lacks, from `std::arch`.

use bytemuck::Pod;
use fearless_simd::Simd;

use crate::cpu::tuning::STREAM_PREFETCH_BYTES;

/// Prefetches the cache line of `slice[index]`. `index` may lie past the end.
#[inline(always)]
pub(in crate::cpu) fn prefetch<T>(slice: &[T], index: usize) {
    prefetch_address(slice.as_ptr().wrapping_add(index));
}

/// Prefetches ahead of a sequential read at `slice[index]`.
#[inline(always)]
pub(in crate::cpu) fn prefetch_stream<T>(slice: &[T], index: usize) {
    prefetch(slice, index + STREAM_PREFETCH_BYTES / size_of::<T>());
}

#[inline(always)]
pub(in crate::cpu) fn prefetch_address<T>(address: *const T) {
    // SAFETY: a prefetch is a hint, and never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        use std::arch::asm;
        asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Returns `index`, hidden from the vectoriser, so that an access at it stays a scalar instruction.
///
/// With AVX-512, LLVM turns indexed loads and stores into gathers and scatters, which take up to
/// twice as long on AMD and on Intel with current microcode. A volatile access would prevent that
/// too, but splits the load of a `Complex64` in two.
#[inline(always)]
pub(in crate::cpu) fn hide_index(index: usize) -> usize {
    cfg_select! {
        target_arch = "x86_64" => {
            let mut index = index;
            // SAFETY: the template is a comment, so no instruction runs.
            unsafe {
                std::arch::asm!(
                    "/* {0} */",
                    inout(reg) index,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            index
        }
        _ => index,
    }
}

/// Fills a slice with non-temporal stores, which do not read each cache line first.
pub(in crate::cpu) struct StreamingWriter<'a, T> {
    remaining: &'a mut [T],
}

impl<'a, T: Pod> StreamingWriter<'a, T> {
    /// # Safety
    /// The writer must not be leaked: its drop is the fence that must precede any access to `slice`.
    #[inline(always)]
    pub(in crate::cpu) unsafe fn new(slice: &'a mut [T]) -> Self {
        Self { remaining: slice }
    }

    /// Writes the next `N` values.
    #[inline(always)]
    pub(in crate::cpu) fn push<const N: usize>(&mut self, values: [T; N]) {
        let target = self.remaining.split_off_mut(..N).expect("N values remain");
        #[cfg(target_arch = "x86_64")]
        if let Ok(vectors) = bytemuck::try_cast_slice_mut::<T, std::arch::x86_64::__m128i>(target) {
            let parts = bytemuck::cast_slice::<T, u8>(&values).as_chunks::<16>().0;
            for (vector, &part) in vectors.iter_mut().zip(parts) {
                // SAFETY: the vector is aligned, and is not used again before the fence in `drop`.
                unsafe { std::arch::x86_64::_mm_stream_si128(vector, bytemuck::cast(part)) };
            }
            return;
        }
        target.copy_from_slice(&values);
    }
}

#[cfg(target_arch = "x86_64")]
impl<T> Drop for StreamingWriter<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: x86-64 has SSE.
        unsafe { std::arch::x86_64::_mm_sfence() };
    }
}

/// Writes `base` plus the position of each set bit of `word` to the start of `output`, in order.
/// The rest of `output` is unspecified.
#[inline(always)]
pub(in crate::cpu) fn push_set_bits<S: Simd>(
    simd: S,
    mut word: u64,
    base: u32,
    output: &mut [u32; 64],
) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return x86::push_set_bits(avx512, word, base, output);
    }
    let _ = simd;
    // Four at a time, even past the last bit, because the bit count is unpredictable.
    for group in output.as_chunks_mut::<4>().0 {
        for slot in group {
            *slot = base.wrapping_add(word.trailing_zeros());
            word &= word.wrapping_sub(1);
        }
        if word == 0 {
            return;
        }
    }
}

/// `table[code]` for each code below 16, if a shuffle can do that for values of this size.
#[inline(always)]
pub(in crate::cpu) fn lookup16<S: Simd, T: Pod>(
    simd: S,
    table: &[T; 16],
    codes: [u8; 8],
) -> Option<[T; 8]> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        use bytemuck::cast;
        let codes = u64::from_le_bytes(codes);
        return match size_of::<T>() {
            4 => Some(cast(x86::lookup16_32(avx512, cast(*table), codes))),
            8 => Some(cast(x86::lookup16_64(avx512, cast(*table), codes))),
            _ => None,
        };
    }
    let _ = (simd, table, codes);
    None
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{u8x64, u32x16};

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn lookup16_32(avx512: Avx512, table: [__m256i; 2], codes: u64) -> __m256i {
            _mm256_permutex2var_epi32(
                table[0],
                _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(codes as i64)),
                table[1],
            )
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn lookup16_64(avx512: Avx512, table: [__m512i; 2], codes: u64) -> __m512i {
            _mm512_permutex2var_epi64(
                table[0],
                _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(codes as i64)),
                table[1],
            )
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn push_set_bits(avx512: Avx512, word: u64, base: u32, output: &mut [u32; 64]) {
            let all = u8x64::from_fn(avx512, |position| position as u8);
            let mut positions = _mm512_mask_compress_epi8(all.into(), word, all.into());
            let count = word.count_ones() as usize;
            for (index, group) in output.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let widened: u32x16<_> =
                    _mm512_cvtepu8_epi32(_mm512_castsi512_si128(positions)).simd_into(avx512);
                (widened + base).store_array(group);
                if count <= 16 * (index + 1) {
                    return;
                }
                positions = _mm512_alignr_epi32::<4>(positions, positions);
            }
        }
    );
}
