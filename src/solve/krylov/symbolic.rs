//! Symbolic scalars, vectors and operators, so that a method reads as its pseudocode does.
//!
//! `x += alpha * p` computes nothing: it emits the instruction that will. Each scalar expression
//! gets its own register, and division by zero gives zero.

use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use super::StopReason;
use super::builder::ProgramBuilder;
use crate::backend::program::{Opcode, OperatorCall, OperatorRole, Register, VectorId, VectorOp};

#[derive(Clone, Copy)]
pub(super) struct SymbolicScalar<'a> {
    pub(super) builder: &'a ProgramBuilder,
    pub(super) register: Register,
}

#[derive(Clone, Copy)]
pub(super) struct SymbolicVector<'a> {
    pub(super) builder: &'a ProgramBuilder,
    pub(super) id: VectorId,
}

/// A, Aᴴ or M⁻¹. `None` is the identity.
#[derive(Clone, Copy)]
pub(super) struct SymbolicOperator(pub(super) Option<OperatorRole>);

/// A [`SymbolicScalar`] or a constant.
pub(super) trait IntoScalar<'a>: Copy {
    fn into_scalar(self, builder: &'a ProgramBuilder) -> SymbolicScalar<'a>;
}

impl<'a> IntoScalar<'a> for SymbolicScalar<'a> {
    fn into_scalar(self, _: &'a ProgramBuilder) -> Self {
        self
    }
}

impl<'a> IntoScalar<'a> for f64 {
    fn into_scalar(self, builder: &'a ProgramBuilder) -> SymbolicScalar<'a> {
        builder.new_register(self)
    }
}

impl<'a> SymbolicScalar<'a> {
    fn emit_binary(self, op: Opcode, right: impl IntoScalar<'a>) -> Self {
        self.builder.emit_expression(op, self, right.into_scalar(self.builder))
    }

    pub(super) fn assign(self, value: impl IntoScalar<'a>) {
        let zero = self.builder.new_register(0.0);
        self.builder.emit_statement(Opcode::Add, self, value.into_scalar(self.builder), zero);
    }

    pub(super) fn conj(self) -> Self {
        self.emit_binary(Opcode::Conjugate, self)
    }

    pub(super) fn re(self) -> Self {
        self.emit_binary(Opcode::RealPart, self)
    }

    pub(super) fn abs(self) -> Self {
        self.hypot(0.0)
    }

    pub(super) fn hypot(self, other: impl IntoScalar<'a>) -> Self {
        self.emit_binary(Opcode::Hypot, other)
    }

    pub(super) fn sqrt(self) -> Self {
        self.emit_binary(Opcode::Sqrt, self)
    }

    pub(super) fn min(self, other: impl IntoScalar<'a>) -> Self {
        self.emit_binary(Opcode::Min, other)
    }

    pub(super) fn max(self, other: impl IntoScalar<'a>) -> Self {
        self.emit_binary(Opcode::Max, other)
    }

    /// `self / |self|`, or zero for zero.
    pub(super) fn signum(self) -> Self {
        self / self.abs()
    }

    /// `1 / self`, or zero for zero.
    pub(super) fn recip(self) -> Self {
        self.builder.new_register(1.0) / self
    }

    /// Stops the program for `reason` unless `self < bound`. NaN stops it too.
    pub(super) fn stop_unless_below(
        self,
        bound: impl IntoScalar<'a>,
        reason: impl Into<StopReason>,
    ) {
        let code = self.builder.new_register(reason.into().to_code());
        let bound = bound.into_scalar(self.builder);
        self.builder.emit_statement(Opcode::StopUnlessBelow, code, self, bound);
    }

    /// Stops the program for `reason` unless `self > bound`. NaN stops it too.
    pub(super) fn stop_unless_above(
        self,
        bound: impl IntoScalar<'a>,
        reason: impl Into<StopReason>,
    ) {
        bound.into_scalar(self.builder).stop_unless_below(self, reason);
    }

    /// Appends the value to the residual history, which counts one iteration.
    pub(super) fn push_to_history(self) {
        self.builder.emit_statement(Opcode::Record, self, self, self);
    }
}

macro_rules! impl_scalar_operators {
    ($($operator:ident::$method:ident => $op:ident),+) => {$(
        impl<'a, R: IntoScalar<'a>> $operator<R> for SymbolicScalar<'a> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.emit_binary(Opcode::$op, right)
            }
        }
    )+};
}

impl_scalar_operators!(
    Add::add => Add, Sub::sub => Subtract, Mul::mul => Multiply, Div::div => Divide
);

impl Neg for SymbolicScalar<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.builder.new_register(0.0) - self
    }
}

impl<'a> SymbolicVector<'a> {
    /// A new vector of the same length.
    pub(super) fn new_like(self) -> Self {
        self.builder.new_vector(self.builder.dimension(self.id))
    }

    pub(super) fn assign(self, value: impl VectorExpression<'a>) {
        value.assign_to(self);
    }

    pub(super) fn fill_zero(self) {
        self.axpby(0.0, self, 0.0);
    }

    /// `self = a·x + b·self`. A vector whose coefficient is zero is not read.
    pub(super) fn axpby(self, a: impl IntoScalar<'a>, x: Self, b: impl IntoScalar<'a>) {
        let a = a.into_scalar(self.builder).register;
        let b = b.into_scalar(self.builder).register;
        self.builder.emit_vector_op(VectorOp::Update { y: self.id, a, x: x.id, b });
    }

    /// `selfᴴ·other`.
    pub(super) fn dot(self, other: Self) -> SymbolicScalar<'a> {
        let result = self.builder.new_register(0.0);
        let op = VectorOp::Dot { into: result.register, x: self.id, y: other.id };
        self.builder.emit_vector_op(op);
        result
    }

    pub(super) fn norm(self) -> SymbolicScalar<'a> {
        self.dot(self).sqrt()
    }

    /// The largest magnitude of a real or imaginary part.
    pub(super) fn max_abs(self) -> SymbolicScalar<'a> {
        let result = self.builder.new_register(0.0);
        self.builder.emit_vector_op(VectorOp::MaxAbs { into: result.register, x: self.id });
        result
    }
}

/// The right-hand side of a vector assignment.
pub(super) trait VectorExpression<'a> {
    fn assign_to(self, target: SymbolicVector<'a>);
}

/// `coefficient * vector`.
pub(super) struct ScaledVector<'a>(SymbolicScalar<'a>, SymbolicVector<'a>);
/// `vector + coefficient * target`, where `target` is the vector that is assigned.
pub(super) struct VectorSum<'a>(SymbolicVector<'a>, ScaledVector<'a>);
/// `operator * vector`.
pub(super) struct OperatorProduct<'a>(SymbolicOperator, SymbolicVector<'a>);

impl<'a> VectorExpression<'a> for SymbolicVector<'a> {
    fn assign_to(self, target: Self) {
        if target.id != self.id {
            target.axpby(1.0, self, 0.0);
        }
    }
}

impl<'a> VectorExpression<'a> for ScaledVector<'a> {
    fn assign_to(self, target: SymbolicVector<'a>) {
        target.axpby(self.0, self.1, 0.0);
    }
}

impl<'a> VectorExpression<'a> for VectorSum<'a> {
    fn assign_to(self, target: SymbolicVector<'a>) {
        let Self(addend, ScaledVector(coefficient, scaled)) = self;
        assert_eq!(scaled.id, target.id, "the scaled operand must be the target");
        target.axpby(1.0, addend, coefficient);
    }
}

impl<'a> VectorExpression<'a> for OperatorProduct<'a> {
    fn assign_to(self, target: SymbolicVector<'a>) {
        let Self(SymbolicOperator(Some(role)), input) = self else { return target.assign(self.1) };
        target.builder.emit_operator_call(OperatorCall {
            role,
            input: input.id,
            output: target.id,
        });
    }
}

impl<'a> Mul<SymbolicVector<'a>> for SymbolicScalar<'a> {
    type Output = ScaledVector<'a>;

    fn mul(self, vector: SymbolicVector<'a>) -> ScaledVector<'a> {
        ScaledVector(self, vector)
    }
}

impl<'a> Mul<SymbolicVector<'a>> for SymbolicOperator {
    type Output = OperatorProduct<'a>;

    fn mul(self, vector: SymbolicVector<'a>) -> OperatorProduct<'a> {
        OperatorProduct(self, vector)
    }
}

impl<'a> Add<ScaledVector<'a>> for SymbolicVector<'a> {
    type Output = VectorSum<'a>;

    fn add(self, term: ScaledVector<'a>) -> VectorSum<'a> {
        VectorSum(self, term)
    }
}

impl<'a> Sub<ScaledVector<'a>> for SymbolicVector<'a> {
    type Output = VectorSum<'a>;

    fn sub(self, term: ScaledVector<'a>) -> VectorSum<'a> {
        VectorSum(self, ScaledVector(-term.0, term.1))
    }
}

impl<'a> AddAssign<ScaledVector<'a>> for SymbolicVector<'a> {
    fn add_assign(&mut self, term: ScaledVector<'a>) {
        self.axpby(term.0, term.1, 1.0);
    }
}

impl<'a> SubAssign<ScaledVector<'a>> for SymbolicVector<'a> {
    fn sub_assign(&mut self, term: ScaledVector<'a>) {
        self.axpby(-term.0, term.1, 1.0);
    }
}

impl<'a> MulAssign<SymbolicScalar<'a>> for SymbolicVector<'a> {
    fn mul_assign(&mut self, factor: SymbolicScalar<'a>) {
        self.axpby(0.0, *self, factor);
    }
}

impl<'a> DivAssign<SymbolicScalar<'a>> for SymbolicVector<'a> {
    fn div_assign(&mut self, divisor: SymbolicScalar<'a>) {
        self.mul_assign(divisor.recip());
    }
}
