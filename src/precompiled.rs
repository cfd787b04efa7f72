//! Calls to generic functions that are compiled once, in this crate.
//!
//! Rust compiles a generic function in each crate that calls it, and again after each edit there.
//! Our number types are a closed set, so a public function can instead call the instance whose
//! address a `static` of this crate holds. A user's program links only the types that it uses.

/// The address of one instance of a generic function.
#[cfg_attr(test, expect(dead_code))]
pub(crate) struct Instance(pub(crate) *const ());

// SAFETY: it points to code, which is never written.
unsafe impl Sync for Instance {}

#[cfg_attr(test, expect(dead_code))]
impl Instance {
    /// The function pointer. `_signature` only names its type: it is never called, so the caller's
    /// crate does not instantiate the function.
    ///
    /// # Safety
    /// `self` must hold the pointer that `_signature` would return.
    #[inline(always)]
    pub(crate) unsafe fn cast<F: Copy>(&self, _signature: impl FnOnce() -> F) -> F {
        const { assert!(size_of::<F>() == size_of::<*const ()>()) };
        // SAFETY: the caller guarantees that the address is a valid `F`.
        unsafe { std::mem::transmute_copy(&self.0) }
    }
}

/// `precompiled!(function::<T>(arguments))` is that call, to an instance compiled in this crate.
///
/// `T` must be a [`Scalar`](crate::Scalar), unless `for Element:` or `for Value:` comes first.
/// The path may name no other generic parameter, nor `Self`: write `Csr::<T>::method(self)`.
macro_rules! precompiled {
    // The types are in the order of `Sealed::TYPE_INDEX`.
    (for Value: $($call:tt)+) => {
        precompiled!(
            @[f32, f64, $crate::Complex32, $crate::Complex64, u32, i32, u64, i64, usize, bool] $($call)+
        )
    };
    (for Element: $($call:tt)+) => {
        precompiled!(
            @[f32, f64, $crate::Complex32, $crate::Complex64, u32, i32, u64, i64, usize] $($call)+
        )
    };
    (@[$($instance_type:ty),+] $($segment:ident)::+ ::<T> $(::$method:ident)? ($($argument:expr),* $(,)?)) => {
        cfg_select! {
            // The unit tests would otherwise compile every instance a second time.
            test => $($segment)::+ ::<T> $(::$method)? ($($argument),*),
            _ => precompiled!(
                @call [$($instance_type),+] [$($segment)::+ ::<T> $(::$method)?] $($argument),*
            ),
        }
    };
    (@call [$($instance_type:ty),+] [$function:expr] $($argument:expr),*) => {{
        let instance: &$crate::precompiled::Instance = const {
            [$({
                type T = $instance_type;
                static INSTANCE: $crate::precompiled::Instance =
                    $crate::precompiled::Instance($function as *const ());
                &INSTANCE
            }),+][<T as $crate::scalar::Sealed>::TYPE_INDEX]
        };
        let signature = || -> fn($(precompiled!(@infer $argument)),*) -> _ { $function };
        // SAFETY: `TYPE_INDEX` selects the instance of `$function` for the caller's `T`.
        let function = unsafe { instance.cast(signature) };
        function($($argument),*)
    }};
    (@infer $argument:expr) => { _ };
    ($($call:tt)+) => {
        precompiled!(@[f32, f64, $crate::Complex32, $crate::Complex64] $($call)+)
    };
}

pub(crate) use precompiled;
