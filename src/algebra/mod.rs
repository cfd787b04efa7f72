//! The everyday methods and operators of the matrix types, computed on [`Cpu::new`](crate::Cpu::new).
//!
//! Each method forwards to a free function on views, which is compiled in this crate.

/// Defines the same `&self` methods on `Csr<T>` and `CsrView<T>`.
macro_rules! impl_for_csr_and_view {
    (impl<T: $bound:ident> { $($methods:tt)* }) => {
        impl<T: $bound> $crate::Csr<T> { $($methods)* }
        impl<T: $bound> $crate::CsrView<'_, T> { $($methods)* }
    };
}

pub(crate) mod assembly;
mod blocks;
mod combine;
mod compare;
mod dense;
mod diagonal;
mod dirichlet;
mod display;
mod entrywise;
mod filter;
pub(crate) mod operators;
mod products;
mod reduce;
mod reorder;
mod select;
mod statistics;
mod structure;
pub(crate) mod symmetry;

pub use assembly::AssemblyPlan;
pub use dirichlet::Dirichlet;
pub use structure::Structure;
