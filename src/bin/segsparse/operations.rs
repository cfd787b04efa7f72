//! The arguments of each operation, which its command and its benchmark share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{ArgGroup, Args};
use segsparse::solve::SolveOptions;
use segsparse::{Csr, Scalar, SpgemmOptions};

use crate::values::{
    FormatArg, MethodArg, PreconditionerArg, StrategyArg, parse_count, parse_number,
    parse_tolerance,
};

#[derive(Args)]
#[group(skip)]
pub struct SpmvArgs {
    pub a: PathBuf,
    /// The vector [default: ones]
    pub x: Option<PathBuf>,
    /// The storage format of the matrix
    #[arg(long, value_enum, default_value_t)]
    pub format: FormatArg,
    /// Multiply by the transpose of A
    #[arg(long)]
    pub transpose: bool,
}

#[derive(Args)]
#[group(skip)]
#[command(group = ArgGroup::new("pruning").multiple(true))]
pub struct SpgemmArgs {
    pub a: PathBuf,
    /// The right factor [default: A]
    pub b: Option<PathBuf>,
    /// The algorithm that accumulates each row
    #[arg(long, value_enum, default_value_t)]
    strategy: StrategyArg,
    /// Multiply by the transpose of B
    #[arg(long)]
    pub transpose_b: bool,
    /// Compute only the entries in this matrix's sparsity pattern
    #[arg(long, value_name = "M")]
    pub mask: Option<PathBuf>,
    /// Keep only the entries outside the mask's pattern
    #[arg(long, requires = "mask")]
    complement: bool,
    /// Keep the K entries of largest magnitude in each row
    #[arg(long, value_name = "K", group = "pruning")]
    top_k: Option<usize>,
    /// Drop the entries whose magnitude is below T
    #[arg(long, value_name = "T", allow_negative_numbers = true, value_parser = parse_number, group = "pruning")]
    threshold: Option<f64>,
    /// Apply --top-k and --threshold to the real part instead of the magnitude
    #[arg(long, requires = "pruning")]
    signed: bool,
    /// The maximum scratch memory, such as 256MiB [default: 1GiB]
    #[arg(long, value_name = "SIZE")]
    memory_budget: Option<ByteSize>,
}

impl SpgemmArgs {
    pub fn build_options<'a>(&self, mask: Option<&'a Csr<f32>>) -> SpgemmOptions<'a> {
        let mut options = SpgemmOptions::new().strategy(self.strategy.into()).signed(self.signed);
        if let Some(mask) = mask {
            options =
                if self.complement { options.mask_complement(mask) } else { options.mask(mask) };
        }
        if let Some(top_k) = self.top_k {
            options = options.top_k(top_k);
        }
        if let Some(threshold) = self.threshold {
            options = options.threshold(threshold);
        }
        if let Some(memory_budget) = self.memory_budget {
            options = options.memory_budget(memory_budget.as_u64());
        }
        options
    }
}

#[derive(Args)]
#[group(skip)]
pub struct TransposeArgs {
    pub a: PathBuf,
    /// The algorithm that sorts the entries by column
    #[arg(long, value_enum, default_value_t)]
    pub strategy: StrategyArg,
}

#[derive(Args)]
#[group(skip)]
pub struct SolveArgs {
    pub a: PathBuf,
    /// The right-hand side [default: ones]
    pub b: Option<PathBuf>,
    /// The Krylov method
    #[arg(long, value_enum, default_value_t)]
    method: MethodArg,
    /// The preconditioner
    #[arg(long, value_enum, default_value_t)]
    precond: PreconditionerArg,
    /// The tolerance on the relative residual [default: 1e-8, or 1e-5 in f32]
    #[arg(long, value_name = "R", value_parser = parse_tolerance)]
    rtol: Option<f64>,
    /// The iteration limit of each attempt. An attempt that has a fallback may stop earlier
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_iter: usize,
    /// The number of unknowns per node, for amg and block-jacobi
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_count)]
    pub block_size: NonZeroUsize,
}

impl SolveArgs {
    pub fn build_options<T: Scalar>(&self) -> SolveOptions<T> {
        let mut options =
            SolveOptions::new().max_iterations(self.max_iter).block_size(self.block_size.get());
        if let Some(method) = self.method.to_option() {
            options = options.method(method);
        }
        if let Some(preconditioner) = self.precond.to_option() {
            options = options.preconditioner(preconditioner);
        }
        if let Some(rtol) = self.rtol {
            options = options.rtol(rtol);
        }
        options
    }
}
