//! A solver's work as data, so that one method runs on any device with its scalars kept there.
//!
//! A program names vectors and scalar registers by number. Once the status register is not zero,
//! every step does nothing until a [`Opcode::Resume`].

use crate::scalar::Scalar;

/// A vector's index.
pub(crate) type VectorId = usize;
/// A scalar's index.
pub(crate) type Register = u32;

/// Zero while the program runs, and otherwise the reason why it stopped.
pub(crate) const STATUS: Register = 0;
/// How many values have been recorded.
pub(crate) const COUNT: Register = 1;
/// The first registers, which summarise a solve.
pub(crate) const SUMMARY_LEN: Register = 4;
/// The first of the registers that hold the latest recorded values, in a ring.
pub(crate) const HISTORY: Register = SUMMARY_LEN;
pub(crate) const HISTORY_LEN: Register = 16;
/// The copy of the summary from the latest [`Opcode::LatchFailure`] that found a failure.
pub(crate) const FAILURE_SUMMARY: Register = HISTORY + HISTORY_LEN;
/// How many failures have been latched. It wraps while it is still exact in `f32`.
pub(crate) const FAILURE_COUNT: Register = FAILURE_SUMMARY + SUMMARY_LEN;
pub(crate) const FAILURE_COUNT_MODULUS: u32 = 1 << 24;
/// The host can read the registers before this one.
pub(crate) const READABLE_REGISTER_COUNT: usize = FAILURE_COUNT as usize + 1;

/// Vectors, registers, and the basic blocks that work on them. Users cannot name it.
#[derive(Clone, Debug)]
pub struct SolverProgram<T> {
    pub(crate) lengths: Vec<usize>,
    /// The initial value of each register.
    pub(crate) registers: Vec<T>,
    pub(crate) blocks: Vec<Vec<Step>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Apply(OperatorCall),
    /// Operations on vectors of one length, none of which needs another's scalar. So they can all
    /// be done in one pass over memory.
    Pass(Vec<VectorOp>),
    Scalars(Vec<Instruction>),
}

/// `output = operator(input)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct OperatorCall {
    pub(crate) role: OperatorRole,
    pub(crate) input: VectorId,
    pub(crate) output: VectorId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OperatorRole {
    Matrix,
    Adjoint,
    Preconditioner,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum VectorOp {
    /// `y = a·x + b·y`. A vector whose factor is zero is not read, and only then may `x` be `y`.
    Update { y: VectorId, a: Register, x: VectorId, b: Register },
    /// `into = xᴴ·y`.
    Dot { into: Register, x: VectorId, y: VectorId },
    /// `into` is the maximum magnitude of a real or imaginary part of `x`, apart from NaN.
    MaxAbs { into: Register, x: VectorId },
}

impl VectorOp {
    /// The vectors that it works on.
    pub(crate) fn vector_ids(&self) -> [VectorId; 2] {
        match *self {
            Self::Update { x, y, .. } | Self::Dot { x, y, .. } => [x, y],
            Self::MaxAbs { x, .. } => [x, x],
        }
    }

    /// The register that it writes, if any.
    pub(crate) fn result(&self) -> Option<Register> {
        match *self {
            Self::Update { .. } => None,
            Self::Dot { into, .. } | Self::MaxAbs { into, .. } => Some(into),
        }
    }

    /// Its result, from those on parts of the vectors.
    pub(crate) fn reduce<T: Scalar>(&self, parts: impl Iterator<Item = T>) -> T {
        match self {
            Self::MaxAbs { .. } => {
                T::from_f64(parts.map(|part| part.to_parts().0).fold(0.0, f64::max))
            }
            _ => parts.fold(T::ZERO, |sum, part| sum + part),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub(crate) op: Opcode,
    pub(crate) target: Register,
    pub(crate) left: Register,
    pub(crate) right: Register,
}

/// `shaders/vector/scalars.wgsl` has these by their number. Comparisons are of real parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Opcode {
    Add,
    Subtract,
    Multiply,
    /// Zero if the divisor is.
    Divide,
    Conjugate,
    RealPart,
    /// The root of the sum of both squared magnitudes.
    Hypot,
    /// Of the real part, or zero if that is negative.
    Sqrt,
    Min,
    Max,
    /// Sets the status to the target's value unless `left < right`. NaN stops it too.
    StopUnlessBelow,
    /// Puts `left` in the history.
    Record,
    /// If the status is zero or in `left..=right`, moves it to the target and continues.
    Resume,
    /// Unless the status is in `left..=right`, copies the summary and counts a failure. It also
    /// acts while the program is stopped.
    LatchFailure,
}
