//! The grammar of the command line: the subcommands, and the options that they all take.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};
use segsparse::io::{ReadOptions, Writer};

use crate::operations::{SolveArgs, SpgemmArgs, SpmvArgs, TransposeArgs};
use crate::values::{DeviceArg, DuplicatesArg, Precision, SymmetryArg, parse_count};

const OPERAND_HELP: &str = "A matrix is a file (Matrix Market, .npz, an edge list or a SuiteSparse \
    .tar.gz; plain or compressed), - for standard input, or a gallery name such as \
    gallery:poisson3d:100. A vector is a Matrix Market array or a .npy file.";

/// Sparse matrix products and solvers on the CPU or a GPU.
#[derive(Parser)]
#[command(version, after_help = OPERAND_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: CommonArgs,
    #[command(flatten)]
    pub input: InputArgs,
}

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Common options")]
pub struct CommonArgs {
    /// The device to compute on. `gpu` accepts a software adapter; `auto` never selects one
    #[arg(long, global = true, value_enum, default_value_t)]
    pub device: DeviceArg,
    /// The precision. A complex operand makes the computation complex
    #[arg(long, global = true, value_enum, default_value_t)]
    pub dtype: Precision,
    /// The number of CPU threads [default: one per core]
    #[arg(long, global = true, value_name = "N", value_parser = parse_count)]
    pub threads: Option<NonZeroUsize>,
    /// Reject any matrix or result above this size [default: the available memory]
    #[arg(long, global = true, value_name = "SIZE")]
    pub memory_limit: Option<ByteSize>,
    /// Distribute spmv, spgemm or solve over the ranks that mpirun has started
    #[arg(long, global = true)]
    pub distributed: bool,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Input options")]
pub struct InputArgs {
    /// How duplicate entries or edges are combined
    #[arg(long, global = true, value_enum, default_value_t)]
    duplicates: DuplicatesArg,
    /// Read text with no Matrix Market banner as an edge list, whatever its extension
    #[arg(long, global = true)]
    edge_list: bool,
    /// Store each edge of an edge list in both directions
    #[arg(long, global = true)]
    undirected: bool,
    /// Give each edge of an edge list the weight 1, and ignore further columns
    #[arg(long, global = true)]
    unweighted: bool,
    /// Write the vertex id of each row of an edge list to this file, or - for standard output
    #[arg(long, global = true, value_name = "FILE")]
    pub ids: Option<PathBuf>,
}

impl InputArgs {
    pub fn build_options(&self) -> ReadOptions {
        ReadOptions::new()
            .duplicates(self.duplicates.into())
            .edge_list(self.edge_list)
            .undirected(self.undirected)
            .unweighted(self.unweighted)
    }

    #[cfg(feature = "mpi")]
    pub fn is_default(&self) -> bool {
        !(self.requires_edge_list() || self.edge_list) && self.duplicates == DuplicatesArg::Sum
    }

    pub fn requires_edge_list(&self) -> bool {
        self.undirected || self.unweighted || self.ids.is_some()
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Show a matrix's shape, entry count, structure, symmetry and row lengths
    #[command(after_help = OPERAND_HELP)]
    Info { a: PathBuf },
    /// Multiply a matrix by a vector
    #[command(after_help = OPERAND_HELP)]
    Spmv(WithOutput<SpmvArgs>),
    /// Multiply two matrices
    #[command(after_help = OPERAND_HELP)]
    Spgemm(WithOutput<SpgemmArgs>),
    /// Transpose a matrix
    #[command(after_help = OPERAND_HELP)]
    Transpose(WithOutput<TransposeArgs>),
    /// Solve A·x = b, or find the least-squares solution if A is not square
    #[command(after_help = OPERAND_HELP)]
    Solve(WithOutput<SolveArgs>),
    /// Write a matrix to a file, in the format of the file's extension
    #[command(after_help = OPERAND_HELP)]
    Convert(ConvertArgs),
    /// Plot a matrix's sparsity pattern
    #[command(after_help = OPERAND_HELP)]
    Spy {
        a: PathBuf,
        /// The image: a .png file
        #[arg(short, long)]
        output: PathBuf,
    },
    /// Time an operation on data that is resident on the device
    #[command(subcommand)]
    Bench(BenchCommand),
    /// List the devices
    Devices,
}

#[derive(Subcommand)]
pub enum BenchCommand {
    /// A planned product with a vector
    Spmv(SpmvArgs),
    /// A product of two matrices
    Spgemm(SpgemmArgs),
    /// A transposition
    Transpose(TransposeArgs),
    /// Reading a file into CSR
    Read { a: PathBuf },
    /// Writing a matrix to a temporary file
    Write { a: PathBuf },
}

#[derive(Args)]
#[group(skip)]
pub struct WithOutput<A: Args> {
    #[command(flatten)]
    pub args: A,
    /// Write the result to this file (.mtx, .mtx.gz, .npz, ..., or - for standard output) instead of printing a summary
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
#[group(skip)]
pub struct ConvertArgs {
    a: PathBuf,
    /// The file: .mtx, .mtx.gz, .mtx.bz2, .mtx.zst, .npz, or - for standard output
    #[arg(short, long)]
    output: PathBuf,
    /// Declare this symmetry, and write only the lower triangle
    #[arg(long, value_enum, default_value_t)]
    symmetry: SymmetryArg,
    /// Omit the values
    #[arg(long)]
    pattern: bool,
    /// The comment [default: that of A]
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
}

/// A, then B or the vector, then the mask: the order in which they are read.
pub struct OperandPaths<'a>(pub [Option<&'a Path>; 3]);

impl<'a> OperandPaths<'a> {
    pub fn iter(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        self.0.into_iter().flatten()
    }
}

impl Command {
    pub fn operand_paths(&self) -> OperandPaths<'_> {
        use BenchCommand as Bench;
        OperandPaths(match self {
            Self::Info { a }
            | Self::Convert(ConvertArgs { a, .. })
            | Self::Spy { a, .. }
            | Self::Bench(Bench::Read { a } | Bench::Write { a }) => [Some(a), None, None],
            Self::Spmv(WithOutput { args, .. }) | Self::Bench(Bench::Spmv(args)) => {
                [Some(&args.a), args.x.as_deref(), None]
            }
            Self::Spgemm(WithOutput { args, .. }) | Self::Bench(Bench::Spgemm(args)) => {
                [Some(&args.a), args.b.as_deref(), args.mask.as_deref()]
            }
            Self::Transpose(WithOutput { args, .. }) | Self::Bench(Bench::Transpose(args)) => {
                [Some(&args.a), None, None]
            }
            Self::Solve(WithOutput { args, .. }) => [Some(&args.a), args.b.as_deref(), None],
            Self::Devices => [None; 3],
        })
    }

    pub fn output_path(&self) -> Option<&Path> {
        match self {
            Self::Spmv(WithOutput { output, .. })
            | Self::Spgemm(WithOutput { output, .. })
            | Self::Solve(WithOutput { output, .. })
            | Self::Transpose(WithOutput { output, .. }) => output.as_deref(),
            Self::Convert(ConvertArgs { output, .. }) | Self::Spy { output, .. } => Some(output),
            Self::Info { .. } | Self::Bench(_) | Self::Devices => None,
        }
    }

    /// The writer of the result. A conversion keeps `input_comment` if its format has comments,
    /// unless it is given another.
    pub fn build_writer(&self, input_comment: &str) -> Writer {
        let Self::Convert(args) = self else { return Writer::new() };
        let is_npz = args.output.extension().is_some_and(|name| name.eq_ignore_ascii_case("npz"));
        let default_comment = if is_npz { "" } else { input_comment };
        Writer::new()
            .symmetry(args.symmetry.into())
            .pattern(args.pattern)
            .comment(args.comment.as_deref().unwrap_or(default_comment))
    }
}

/// Whether `path` is `-`: standard input as an operand, and standard output as a destination.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The rest of an operand that starts with `gallery:`.
pub fn parse_gallery_name(path: &Path) -> Option<&str> {
    path.to_str()?.strip_prefix("gallery:")
}
