//! Bounds the stack frames of unoptimised kernels, at no cost to optimised ones.
//!
//! At opt-level 0, `#[inline(always)]` still inlines, but temporaries never share a stack slot, so
//! a kernel's frame grows by kilobytes with each vector operation. [`in_new_frame!`] evaluates an
//! expression through a function pointer that it loads from the stack. Unoptimised, that is a real
//! call, whose frame is freed on return. At any other level LLVM's first passes make the call
//! direct, and it is inlined like the rest of the kernel.
//!
//! A `cfg` cannot make this choice: `debug_assertions` is independent of the opt-level, and a
//! kernel that takes a user's closure is compiled in the user's crate.

/// Evaluates `$body`, in a stack frame of its own if the build is unoptimised.
macro_rules! in_new_frame {
    ($body:expr) => {
        $crate::cpu::runtime::simd::call_indirectly(
            #[inline(always)]
            || $body,
        )
    };
}
pub(in crate::cpu) use in_new_frame;

#[inline(always)]
pub(in crate::cpu) fn call_indirectly<R, F: FnOnce() -> R>(body: F) -> R {
    #[inline(always)]
    fn call_body<R, F: FnOnce() -> R>(body: F) -> R {
        body()
    }
    // An index that depends on `F` keeps the array in memory. With a literal index, rustc would
    // remove the load whenever this crate is optimised, even if the user's crate is not.
    let pointers: [fn(F) -> R; 2] = [call_body, call_body];
    pointers[size_of::<F>() % 2](body)
}
