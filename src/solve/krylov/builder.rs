//! Emits the instructions of a solver program, and fuses consecutive vector operations into one
//! pass over memory wherever their data dependencies allow.

use std::cell::RefCell;

use super::StopReason;
use super::symbolic::{IntoScalar, SymbolicScalar, SymbolicVector};
use crate::backend::program::{
    Instruction, Opcode, OperatorCall, READABLE_REGISTER_COUNT, Register, SolverProgram, Step,
    VectorId, VectorOp,
};

/// The index of a basic block in a program.
pub(in crate::solve) type BlockIndex = usize;

/// The length of a vector. It stays symbolic, so that all MPI ranks fuse the same operations
/// whatever their local shapes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dimension {
    Rows,
    Columns,
}

/// A program under construction. Instructions go to the block that was started last.
pub(super) struct ProgramBuilder {
    dimensions: RefCell<Vec<Dimension>>,
    initial_values: RefCell<Vec<f64>>,
    blocks: RefCell<Vec<Vec<Step>>>,
}

impl ProgramBuilder {
    pub(super) fn new() -> Self {
        Self {
            dimensions: RefCell::default(),
            initial_values: vec![0.0; READABLE_REGISTER_COUNT].into(),
            blocks: RefCell::default(),
        }
    }

    /// The program for a matrix of the local `shape`.
    pub(super) fn finish(self, shape: (usize, usize)) -> SolverProgram<f64> {
        let to_length = |dimension| match dimension {
            Dimension::Rows => shape.0,
            Dimension::Columns => shape.1,
        };
        SolverProgram {
            lengths: self.dimensions.into_inner().into_iter().map(to_length).collect(),
            registers: self.initial_values.into_inner(),
            blocks: self.blocks.into_inner(),
        }
    }

    pub(super) fn start_block(&self) -> BlockIndex {
        let mut blocks = self.blocks.borrow_mut();
        blocks.push(Vec::new());
        blocks.len() - 1
    }

    pub(super) fn new_vector(&self, dimension: Dimension) -> SymbolicVector<'_> {
        let mut dimensions = self.dimensions.borrow_mut();
        dimensions.push(dimension);
        SymbolicVector { builder: self, id: dimensions.len() - 1 }
    }

    pub(super) fn dimension(&self, id: VectorId) -> Dimension {
        self.dimensions.borrow()[id]
    }

    /// A register that holds `value` when the program is loaded. No instruction is emitted.
    pub(super) fn new_register(&self, value: f64) -> SymbolicScalar<'_> {
        let mut initial_values = self.initial_values.borrow_mut();
        initial_values.push(value);
        self.register(initial_values.len() as Register - 1)
    }

    /// A register that is assigned `value` each time the current block runs.
    pub(super) fn new_variable<'a>(&'a self, value: impl IntoScalar<'a>) -> SymbolicScalar<'a> {
        let variable = self.new_register(0.0);
        variable.assign(value);
        variable
    }

    pub(super) fn register(&self, register: Register) -> SymbolicScalar<'_> {
        SymbolicScalar { builder: self, register }
    }

    /// Resumes a program that stopped for `first_reason` or a later [`StopReason`], and moves the
    /// code of that reason to `target`.
    pub(super) fn emit_resume_from(&self, first_reason: StopReason, target: SymbolicScalar<'_>) {
        let min_code = self.new_register(first_reason.to_code());
        let max_code = self.new_register(StopReason::MAX_CODE);
        self.emit_statement(Opcode::Resume, target, min_code, max_code);
    }

    /// Resumes a program only if it stopped for `reason`.
    pub(super) fn emit_resume_only(&self, reason: StopReason) {
        let code = self.new_register(reason.to_code());
        self.emit_statement(Opcode::Resume, self.new_register(0.0), code, code);
    }

    /// Copies the summary registers, unless the program has stopped with a solution.
    pub(super) fn emit_latch_failure(&self) {
        let min_code = self.new_register(StopReason::Converged.to_code());
        let max_code = self.new_register(StopReason::LeastSquares.to_code());
        self.emit_statement(Opcode::LatchFailure, min_code, min_code, max_code);
    }

    /// Emits an instruction with a side effect, which keeps its position.
    pub(super) fn emit_statement(
        &self,
        op: Opcode,
        target: SymbolicScalar<'_>,
        left: SymbolicScalar<'_>,
        right: SymbolicScalar<'_>,
    ) {
        let instruction =
            Instruction { op, target: target.register, left: left.register, right: right.register };
        self.edit_block(|steps| match steps.last_mut() {
            Some(Step::Scalars(instructions)) => instructions.push(instruction),
            _ => steps.push(Step::Scalars(vec![instruction])),
        });
    }

    /// Emits `left op right` into a new register. The instruction is hoisted above a preceding
    /// vector pass that it does not depend on, so that later vector operations can join that pass.
    pub(super) fn emit_expression(
        &self,
        op: Opcode,
        left: SymbolicScalar<'_>,
        right: SymbolicScalar<'_>,
    ) -> SymbolicScalar<'_> {
        let writes_operand = |op: &VectorOp| {
            op.result().is_some_and(|target| target == left.register || target == right.register)
        };
        let independent_pass = self.edit_block(|steps| {
            steps.pop_if(|step| matches!(step, Step::Pass(ops) if !ops.iter().any(writes_operand)))
        });
        let result = self.new_register(0.0);
        self.emit_statement(op, result, left, right);
        self.edit_block(|steps| steps.extend(independent_pass));
        result
    }

    /// Appends `op` to the preceding pass, unless the lengths differ or `op` reads a reduction
    /// of that pass.
    pub(super) fn emit_vector_op(&self, op: VectorOp) {
        let get_dimension = |op: &VectorOp| self.dimension(op.vector_ids()[0]);
        let is_dependency = |earlier: &VectorOp| match op {
            VectorOp::Update { a, b, .. } => [Some(a), Some(b)].contains(&earlier.result()),
            _ => false,
        };
        self.edit_block(|steps| match steps.last_mut() {
            Some(Step::Pass(ops))
                if get_dimension(&ops[0]) == get_dimension(&op)
                    && !ops.iter().any(is_dependency) =>
            {
                ops.push(op);
            }
            _ => steps.push(Step::Pass(vec![op])),
        });
    }

    pub(super) fn emit_operator_call(&self, application: OperatorCall) {
        self.edit_block(|steps| steps.push(Step::Apply(application)));
    }

    fn edit_block<R>(&self, edit: impl FnOnce(&mut Vec<Step>) -> R) -> R {
        edit(self.blocks.borrow_mut().last_mut().expect("start_block precedes all instructions"))
    }
}
