//! SIMD chosen at run time. Each kernel is written once, over [`Pack`] and a `fearless_simd`
//! token, and [`vectorized!`] compiles it for every instruction set.
//!
//! All that a kernel calls must be `#[inline(always)]`, closures too: code that is not inlined
//! into the dispatched function is compiled for the baseline, and is many times slower. A large
//! block that is inlined many times needs [`in_new_frame!`], and an indexed access that would
//! become a gather or a scatter needs [`hide_index`]. `tests/dependent` checks both.

mod arch;
mod frame;
pub(in crate::cpu) mod network;
mod pack;

use std::fmt::{self, Display};

pub(in crate::cpu) use arch::{
    StreamingWriter, hide_index, lookup16, prefetch, prefetch_address, prefetch_stream,
    push_set_bits,
};
pub(in crate::cpu) use fearless_simd::prelude::*;
pub(in crate::cpu) use frame::{call_indirectly, in_new_frame};
pub(in crate::cpu) use pack::{
    LANES, Pack, get_lanes_unchecked, load_packed_index, load_padded, mask_first_lanes,
};

/// An instruction set for which the CPU kernels are compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SimdLevel {
    /// What every processor of the architecture has: SSE2 on x86.
    Portable,
    /// Arm's 128-bit vectors.
    Neon,
    /// AVX2 with FMA and BMI2.
    Avx2,
    /// AVX-512 as of Ice Lake and Zen 4.
    Avx512,
}

impl SimdLevel {
    /// The levels that this processor can run, best first.
    pub fn available() -> Vec<Self> {
        let all = [Self::Avx512, Self::Avx2, Self::Neon, Self::Portable];
        all.into_iter().filter(|&level| Isa::new(level).is_some()).collect()
    }
}

impl Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Neon => "NEON",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
        })
    }
}

/// A [`SimdLevel`], with the proof that this processor has it.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) enum Isa {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

const BASELINE: SimdLevel =
    if cfg!(target_arch = "aarch64") { SimdLevel::Neon } else { SimdLevel::Portable };

impl Isa {
    #[inline]
    pub(in crate::cpu) fn new(level: SimdLevel) -> Option<Self> {
        match level {
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => fearless_simd::Level::new().as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => fearless_simd::Level::new().as_avx2().map(Self::Avx2),
            _ => (level == BASELINE).then_some(Self::Baseline),
        }
    }

    #[inline]
    pub(in crate::cpu) fn best() -> Self {
        Self::new(SimdLevel::Avx512)
            .or_else(|| Self::new(SimdLevel::Avx2))
            .unwrap_or(Self::Baseline)
    }

    pub(in crate::cpu) fn level(self) -> SimdLevel {
        match self {
            Self::Baseline => BASELINE,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => SimdLevel::Avx2,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => SimdLevel::Avx512,
        }
    }
}

/// The minimum and the maximum of `keys`, in a form that compiles to vector code.
#[inline(always)]
pub(in crate::cpu) fn find_min_max(keys: &[u32]) -> (u32, u32) {
    keys.iter().fold((u32::MAX, 0), |(min, max), &key| (min.min(key), max.max(key)))
}

/// Repeats `$body` for each `$index` below `$count`, which is at most 16. Vectors stay in registers
/// only if every index is a constant, which the optimiser's own unrolling does not guarantee.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:expr) => {
        unrolled!(@each $index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@each $index:ident, $count:expr, $body:expr, $($value:literal)*) => {{
        $(if const { $value < $count } {
            // The dead copies get index 0, or rustc would reject their indexing as out of bounds.
            let $index: usize = const { if $value < $count { $value } else { 0 } };
            $body;
        })*
    }};
}
pub(in crate::cpu) use unrolled;

/// Aligns the calling function's frame, so that no spilled vector straddles two cache lines.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(in crate::cpu) fn align_stack() {
    let mut line = std::mem::MaybeUninit::<std::arch::x86_64::__m512i>::uninit();
    std::hint::black_box(&mut line);
}

/// Evaluates `$body` with `$simd` bound to the token of `$isa`, in a function compiled for it.
macro_rules! vectorized {
    ($isa:expr, |$simd:ident| $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::runtime::simd::Isa::Avx512($simd) => vectorized!(@call $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::runtime::simd::Isa::Avx2($simd) => vectorized!(@call $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::runtime::simd::Isa::Baseline => {
                let $simd = fearless_simd::Level::baseline().as_sse2().expect("x86-64 has SSE2");
                vectorized!(@call $simd, $body)
            }
            #[cfg(not(target_arch = "x86_64"))]
            $crate::cpu::runtime::simd::Isa::Baseline => {
                fearless_simd::dispatch!(fearless_simd::Level::baseline(), $simd => $body)
            }
        }
    };
    (@call $simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || {
            $crate::cpu::runtime::simd::align_stack();
            $body
        })
    };
}
pub(in crate::cpu) use vectorized;
