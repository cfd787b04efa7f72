//! The crate's one error type. Each variant names its cause and its location.

use std::path::PathBuf;

use bytesize::ByteSize;

use crate::scalar::ElementType;

/// The result of a fallible segsparse call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Rows, columns and positions count from 0, lines of a file from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The inner dimensions of a product differ.
    #[error(
        "cannot multiply a {}x{} matrix by a {}x{} matrix: the inner dimensions differ",
        left.0, left.1, right.0, right.1
    )]
    ShapeMismatch {
        /// Rows and columns of the left factor.
        left: (usize, usize),
        /// Rows and columns of the right factor.
        right: (usize, usize),
    },

    /// A matrix does not have the shape that the other arguments require.
    #[error("{argument_name} is {}x{}, but must be {}x{}", actual.0, actual.1, expected.0, expected.1)]
    WrongShape {
        /// The argument.
        argument_name: &'static str,
        /// The rows and columns that were required.
        expected: (usize, usize),
        /// The rows and columns that were given.
        actual: (usize, usize),
    },

    /// A plan was given a matrix with another pattern than it was made for.
    #[error("{argument_name} has another pattern than the plan was made for, first in row {row}")]
    PatternMismatch {
        /// The argument.
        argument_name: &'static str,
        /// The first row that differs.
        row: usize,
    },

    /// A matrix that must be square is not.
    #[error("{argument_name} must be square, but this is {}x{}", shape.0, shape.1)]
    NotSquare {
        /// The matrix's role.
        argument_name: &'static str,
        /// Its rows and columns.
        shape: (usize, usize),
    },

    /// An array is not as long as the other arguments require.
    #[error("{argument_name} has length {actual}, but must have length {expected}")]
    LengthMismatch {
        /// The argument.
        argument_name: &'static str,
        /// The length that was required.
        expected: usize,
        /// The length that was given.
        actual: usize,
    },

    /// A dimension is above [`MAX_DIMENSION`](crate::MAX_DIMENSION).
    #[error("a {rows}x{cols} matrix is too large: each dimension must be below 2^31")]
    DimensionTooLarge {
        /// The rows asked for.
        rows: usize,
        /// The columns asked for.
        cols: usize,
    },

    /// An entry lies outside its matrix.
    #[error("the entry at row {row}, column {col} lies outside the {}x{} matrix", shape.0, shape.1)]
    OutOfBounds {
        /// The entry's row.
        row: usize,
        /// The entry's column.
        col: usize,
        /// Rows and columns of the matrix.
        shape: (usize, usize),
    },

    /// A row of raw CSR arrays is unsorted, or holds a column twice.
    #[error(
        "row {row} has column {col} after column {previous}: columns must increase \
         (Coo sorts entries and sums duplicates)"
    )]
    UnsortedRow {
        /// The row.
        row: usize,
        /// The column that is out of order.
        col: usize,
        /// The column before it.
        previous: usize,
    },

    /// A run given to a segmented merge is not sorted.
    #[error("run {run} is not sorted: the key at position {position} is below the one before it")]
    UnsortedRun {
        /// The run.
        run: usize,
        /// The position in the whole array of keys.
        position: usize,
    },

    /// Offsets do not rise from 0 to the length of argument_name they divide.
    #[error("invalid {argument_name}: {reason}")]
    InvalidOffsets {
        /// The argument.
        argument_name: &'static str,
        /// Which offset is invalid, and why.
        reason: String,
    },

    /// An argument, such as the name of a gallery matrix, has no meaning.
    #[error("{0}")]
    InvalidArgument(String),

    /// A value has no counterpart in the scalar type asked for.
    #[error("the value {value} at row {row}, column {col} does not fit {target}")]
    Unrepresentable {
        /// The entry's row.
        row: usize,
        /// The entry's column.
        col: usize,
        /// The value, as text.
        value: String,
        /// The type asked for.
        target: ElementType,
    },

    /// An allocation would pass the [memory limit](crate::memory), and was not made.
    #[error(
        "{allocation} needs at least {}, above the memory limit of {}",
        format_size(*required, *limit), format_size(*limit, *required)
    )]
    MemoryLimit {
        /// A description of the allocation.
        allocation: String,
        /// Its size in bytes, or a lower bound on it.
        required: u64,
        /// The limit in bytes.
        limit: u64,
    },

    /// The system refused an allocation.
    #[error("out of memory: the system refused {}", ByteSize(*required))]
    OutOfMemory {
        /// The size asked for, in bytes.
        required: u64,
    },

    /// A line of a file is malformed.
    #[error("line {line}: {reason}")]
    Parse {
        /// The line.
        line: u64,
        /// What is wrong with it.
        reason: String,
    },

    /// A file's lines are each well formed, but do not make a matrix together.
    #[error("{0}")]
    InvalidFile(String),

    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),

    /// Another error, with the file that it concerns.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: Box<Error>,
    },

    /// A preconditioner or a triangular solve would divide by zero.
    #[error("{operation} has a zero pivot in row {row}")]
    ZeroPivot {
        /// What was being computed.
        operation: &'static str,
        /// The row.
        row: usize,
    },

    /// A preconditioner met an infinity or NaN.
    #[error("{operation}: non-finite value {value} in row {row}")]
    NonFinite {
        /// What was being computed.
        operation: &'static str,
        /// The row.
        row: usize,
        /// The value, as text.
        value: String,
    },

    /// A preconditioner or a factorisation cannot be computed for these values, although the
    /// arguments are valid. Another method may succeed.
    #[error("{0}")]
    Breakdown(String),

    /// The operator, the device or this build lacks the operation.
    #[error("{0}")]
    Unsupported(String),

    /// The caller's own operator or closure failed.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),

    /// [`Csr::solve`](crate::Csr::solve) did not reach its tolerance.
    #[error("no solution was found: {0}")]
    NotConverged(String),

    /// A collective call failed on one MPI rank. All ranks get this same error.
    #[error("on rank {rank}: {reason}")]
    OnRank {
        /// The lowest rank on which it failed.
        rank: usize,
        /// The kind of the error on that rank.
        kind: ErrorKind,
        /// Its message.
        reason: String,
    },

    /// A progress callback or a [`CancellationToken`](crate::CancellationToken) stopped the call.
    #[error("cancelled")]
    Cancelled,

    /// No GPU could be opened.
    #[error("no GPU is available: {0}")]
    NoGpu(String),

    /// The GPU cannot compute in this type.
    #[error("the GPU \"{adapter}\" cannot compute in {element}")]
    UnsupportedType {
        /// The adapter's name.
        adapter: String,
        /// The type asked for.
        element: ElementType,
    },

    /// Work that cannot be split is larger than the GPU, or the scratch budget, allows.
    #[error(
        "{allocation} needs {} on the GPU, above the limit of {}",
        format_size(*required, *limit), format_size(*limit, *required)
    )]
    GpuLimit {
        /// A description of the allocation.
        allocation: String,
        /// Its size in bytes.
        required: u64,
        /// The limit in bytes.
        limit: u64,
    },

    /// The GPU ran out of memory, was lost, or rejected a command.
    #[error("the GPU failed: {0}")]
    Gpu(String),
}

/// `size` rounded to a unit, or in bytes if `other_size` would read the same.
fn format_size(size: u64, other_size: u64) -> String {
    let rounded = ByteSize(size).to_string();
    if rounded == ByteSize(other_size).to_string() { format!("{size} bytes") } else { rounded }
}

/// The category of an [`Error`], for callers that handle errors by cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::Contiguous)]
#[non_exhaustive]
#[repr(u8)]
pub enum ErrorKind {
    /// An argument has the wrong shape, pattern or value.
    InvalidInput,
    /// A file is malformed.
    InvalidData,
    /// Reading or writing failed.
    Io,
    /// An allocation is above a limit of the host or the GPU, or was refused.
    OutOfMemory,
    /// A method broke down on these values, as at a zero pivot.
    Numerical,
    /// A solve did not reach its tolerance.
    NotConverged,
    /// The operator, the device or this build lacks the operation or the type.
    Unsupported,
    /// A GPU is missing or failed.
    Device,
    /// The caller cancelled the call.
    Cancelled,
    /// The caller's own operator or closure failed.
    External,
}

impl Error {
    /// Wraps a failure of the caller's own code, to return it from an operator or a closure.
    pub fn external(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::External(error.into())
    }

    /// The category of the cause, also for an error in a file or on another rank.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::ShapeMismatch { .. }
            | Self::WrongShape { .. }
            | Self::PatternMismatch { .. }
            | Self::NotSquare { .. }
            | Self::LengthMismatch { .. }
            | Self::DimensionTooLarge { .. }
            | Self::OutOfBounds { .. }
            | Self::UnsortedRow { .. }
            | Self::UnsortedRun { .. }
            | Self::InvalidOffsets { .. }
            | Self::InvalidArgument(_)
            | Self::Unrepresentable { .. } => ErrorKind::InvalidInput,
            Self::Parse { .. } | Self::InvalidFile(_) => ErrorKind::InvalidData,
            Self::Io(_) => ErrorKind::Io,
            Self::MemoryLimit { .. } | Self::OutOfMemory { .. } | Self::GpuLimit { .. } => {
                ErrorKind::OutOfMemory
            }
            Self::ZeroPivot { .. } | Self::NonFinite { .. } | Self::Breakdown(_) => {
                ErrorKind::Numerical
            }
            Self::NotConverged(_) => ErrorKind::NotConverged,
            Self::Unsupported(_) | Self::UnsupportedType { .. } => ErrorKind::Unsupported,
            Self::NoGpu(_) | Self::Gpu(_) => ErrorKind::Device,
            Self::Cancelled => ErrorKind::Cancelled,
            Self::External(_) => ErrorKind::External,
            Self::File { cause, .. } => cause.kind(),
            Self::OnRank { kind, .. } => *kind,
        }
    }

    /// Attaches the file that this error concerns.
    pub(crate) fn in_file(self, path: impl Into<PathBuf>) -> Self {
        match self {
            Self::Cancelled => self,
            _ => Self::File { path: path.into(), cause: Box::new(self) },
        }
    }
}

/// Fails unless the argument has the `expected` length.
#[inline]
pub(crate) fn check_length(
    argument_name: &'static str,
    actual: usize,
    expected: usize,
) -> Result<()> {
    if actual == expected {
        Ok(())
    } else {
        Err(Error::LengthMismatch { argument_name, expected, actual })
    }
}

/// Fails unless the argument has the `expected` shape.
#[inline]
pub(crate) fn check_same_shape(
    argument_name: &'static str,
    actual: (usize, usize),
    expected: (usize, usize),
) -> Result<()> {
    if actual == expected {
        Ok(())
    } else {
        Err(Error::WrongShape { argument_name, expected, actual })
    }
}
