//! The CPU device: rayon, and SIMD chosen at run time.

pub(crate) mod assemble;
mod backend;
pub(crate) mod combine;
mod primitives;
pub(crate) mod runtime;
pub(crate) mod sort;
mod spgemm;
mod spmm;
mod spmv;
mod transpose;
pub(crate) mod tuning;
pub(crate) mod vector;

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::{self, Display};
use std::sync::Arc;

use rayon::ThreadPool;
use runtime::simd::Isa;
pub use runtime::simd::SimdLevel;
#[cfg(feature = "gpu")]
pub(crate) use spgemm::is_near_dense;
pub use spgemm::{CpuSpgemmPlan, SpgemmStats};
pub use spmv::CpuPlan;
pub use transpose::CpuTransposePlan;

use crate::backend::{SpgemmOptions, Strategy};
use crate::error::{Error, Result};
use crate::host::scratch::{Reusable, Scratch};
use crate::host::{CancellationToken, Team, Threads};
use crate::matrix::{Coo, Csr, CsrView, Duplicates, MatrixRef};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

thread_local! {
    static INSTALLED_CPU: RefCell<Option<Cpu>> = const { RefCell::new(None) };
}

/// The CPU as a device. It is a cheap handle: make or clone one wherever it is needed.
///
/// The calling thread works too, with idle threads of a rayon pool. Small inputs stay on it, and so
/// does all work if the system refuses to start the default pool.
///
/// A handle keeps up to 128 MiB of scratch between calls: see [`release_memory`](Self::release_memory).
/// After `fork`, every handle in the child uses a new default pool and new scratch.
#[derive(Clone, Debug)]
pub struct Cpu {
    pub(crate) threads: Threads,
    isa: Isa,
    cancellation: Option<CancellationToken>,
}

impl Cpu {
    /// The current rayon pool, and the best SIMD level that the processor has. Within
    /// [`install`](Self::install), a clone of that handle.
    #[inline]
    pub fn new() -> Self {
        let installed = INSTALLED_CPU.try_with(|cpu| cpu.borrow().clone()).ok().flatten();
        installed.unwrap_or_else(|| Self {
            threads: Threads::default(),
            isa: Isa::best(),
            cancellation: None,
        })
    }

    /// Runs `operation` on this thread. Calls in it that take no device, such as operators and the
    /// methods of [`Csr`], use this handle's pool, SIMD level and cancellation token. Closures that
    /// run on other threads, as that of [`Csr::map`] may, do not inherit it.
    pub fn install<R>(&self, operation: impl FnOnce() -> R) -> R {
        struct RestoreGuard(Option<Cpu>);
        impl Drop for RestoreGuard {
            fn drop(&mut self) {
                INSTALLED_CPU.set(self.0.take());
            }
        }
        let _guard = RestoreGuard(INSTALLED_CPU.replace(Some(self.clone())));
        self.threads.install(operation)
    }

    /// Makes calls on this handle end with [`Error::Cancelled`] once `token` is cancelled. Kernels
    /// check it between tiles. Scans, operators, and methods that return no `Result`, run to completion.
    #[must_use]
    pub fn with_cancellation(self, token: CancellationToken) -> Self {
        Self { cancellation: Some(token), ..self }
    }

    /// For calls that cannot return [`Error::Cancelled`].
    pub(crate) fn without_cancellation(self) -> Self {
        Self { cancellation: None, ..self }
    }

    /// Runs `operation` with the installed handle's token removed, if it has one.
    #[inline]
    pub(crate) fn run_uncancellable<R>(operation: impl FnOnce() -> R) -> R {
        let cpu = Self::new();
        if cpu.cancellation.is_some() {
            cpu.without_cancellation().install(operation)
        } else {
            operation()
        }
    }

    /// Takes its workers from `pool`. The new handle and its clones own their scratch.
    #[must_use]
    pub fn with_pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { threads: Threads::from_pool(pool), ..self }
    }

    /// Works on `threads` threads of its own, or on one per core if that is 0.
    ///
    /// # Errors
    /// If the system will not start them.
    pub fn with_threads(self, threads: usize) -> Result<Self> {
        Ok(Self { threads: Threads::spawn(threads)?, ..self })
    }

    /// Uses the kernels for `level`, as one might to get the same bits on different machines.
    /// Near-dense products are the exception: matrixmultiply chooses its own.
    ///
    /// # Errors
    /// If `level` is not among [`SimdLevel::available`].
    pub fn with_simd(self, level: SimdLevel) -> Result<Self> {
        let isa = Isa::new(level).ok_or_else(|| {
            Error::InvalidArgument(format!("this processor does not have the SIMD level {level}"))
        })?;
        Ok(Self { isa, ..self })
    }

    /// The maximum number of threads that a call uses.
    pub fn threads(&self) -> usize {
        self.threads.count()
    }

    /// The SIMD level in use.
    pub fn simd(&self) -> SimdLevel {
        self.isa.level()
    }

    /// Frees the idle scratch that this handle keeps between calls, and returns its size in bytes.
    ///
    /// Handles with no pool of their own share one set of scratch. Plans stay valid.
    pub fn release_memory(&self) -> usize {
        self.threads.release_scratch()
    }

    /// A value from this handle's scratch, as its last user left it, or else a new one.
    #[inline]
    pub(crate) fn take_scratch<R: Reusable>(&self) -> Scratch<R> {
        self.threads.take_scratch()
    }

    /// A team of at most `max_size` workers.
    #[inline]
    pub(crate) fn create_team(&self, max_size: usize) -> Team<'_> {
        self.threads.create_team(max_size)
    }

    /// Sorts triplets into CSR, and combines `duplicates` in the order of the list.
    ///
    /// # Errors
    /// If the matrix would pass the memory limit.
    pub fn assemble<T: Scalar>(&self, triplets: &Coo<T>, duplicates: Duplicates) -> Result<Csr<T>> {
        precompiled!(assemble::assemble::<T>(self, Cow::Borrowed(triplets), duplicates))
    }

    /// [`Kernels::spgemm_with`](crate::Kernels::spgemm_with), with statistics of its methods.
    ///
    /// # Errors
    /// As `spgemm_with`.
    pub fn spgemm_with_stats<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
        options: &SpgemmOptions,
    ) -> Result<(Csr<T>, SpgemmStats)> {
        self.with_factors(a.into(), b.into(), options, |a, b| {
            precompiled!(spgemm::spgemm::<T>(self, a, b, options))
        })
    }

    /// The number of entries that [`Kernels::spgemm_with`](crate::Kernels::spgemm_with) would give.
    /// It takes as long, but stores none of them.
    ///
    /// # Errors
    /// If the shapes do not match.
    pub fn spgemm_nnz<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
        options: &SpgemmOptions,
    ) -> Result<u64> {
        self.with_factors(a.into(), b.into(), options, |a, b| {
            precompiled!(spgemm::count_entries::<T>(self, a, b, options))
        })
    }

    /// The scalar multiplications of A·B, in O(entries of A). They bound its entries and its time.
    ///
    /// # Errors
    /// If the inner dimensions differ.
    pub fn spgemm_products<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<u64> {
        self.with_factors(a.into(), b.into(), &SpgemmOptions::new(), |a, b| {
            precompiled!(spgemm::count_products::<T>(self, a, b))
        })
    }

    #[inline]
    fn with_factors<T: Scalar, R>(
        &self,
        a: MatrixRef<'_, T>,
        b: MatrixRef<'_, T>,
        options: &SpgemmOptions,
        call: impl FnOnce(CsrView<'_, T>, CsrView<'_, T>) -> Result<R>,
    ) -> Result<R> {
        self.check_cancelled()?;
        options.product_shape(a.shape(), b.shape())?;
        call(self.as_csr(a, &mut None)?, self.as_csr(b, &mut None)?)
    }

    /// `a` as CSR, converted into `converted` if it has to be.
    #[inline]
    pub(crate) fn as_csr<'a, T: Scalar>(
        &self,
        a: MatrixRef<'a, T>,
        converted: &'a mut Option<Csr<T>>,
    ) -> Result<CsrView<'a, T>> {
        match a {
            MatrixRef::Csr(a) => Ok(a),
            _ => precompiled!(Cpu::convert_to_csr::<T>(self, a, converted)),
        }
    }

    fn convert_to_csr<'a, T: Scalar>(
        &self,
        a: MatrixRef<'a, T>,
        converted: &'a mut Option<Csr<T>>,
    ) -> Result<CsrView<'a, T>> {
        Ok(match a {
            MatrixRef::Csr(a) => a,
            MatrixRef::Csr5(a) => converted.insert(a.to_csr_on(&self.threads)?).view(),
            MatrixRef::Transposed(stored) | MatrixRef::Adjoint(stored) => {
                let transpose =
                    converted.insert(transpose::transpose(self, stored, Strategy::Auto)?);
                if T::TYPE.is_complex() && matches!(a, MatrixRef::Adjoint(_)) {
                    transpose.values_mut().iter_mut().for_each(|value| *value = value.conjugate());
                }
                transpose.view()
            }
        })
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = self.threads();
        write!(f, "{}, {threads} thread{}", self.simd(), if threads == 1 { "" } else { "s" })
    }
}
