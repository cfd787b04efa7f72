//! Fuses a solver's steps into stages, which are dispatches of `shaders/vector/stage.wgsl`.
//!
//! A stage completes the reductions of the one before, runs scalar instructions, and makes one pass
//! over vectors. So an iteration of Jacobi-preconditioned CG is four stages and its product.

use std::ops::Range;

use crate::backend::program::{self, Instruction, Opcode, Register};
use crate::error::Result;
use crate::gpu::runtime::{
    Arguments, Gate, PendingRead, ProgramBuilder, Shader, WORKGROUP_SIZE, arguments, kernels,
};
use crate::gpu::{Gpu, GpuVec};
use crate::scalar::Scalar;

/// The most registers that every workgroup copies to its own memory.
const MAX_FUSED_REGISTERS: usize = 640;
/// The most instructions in one range of a prologue. They run on one thread.
pub(super) const MAX_RANGE_LENGTH: usize = 2048;
/// These follow from the shader's parameters and bindings.
const MAX_OPS: usize = 4;
const MAX_RANGES: usize = 2;
const VECTOR_NAMES: [&str; 5] = ["vector0", "vector1", "vector2", "vector3", "vector4"];
const TILE_SIZE: usize = 4 * WORKGROUP_SIZE;
const NO_TARGET: u32 = u32::MAX;

/// What an operation does with its vectors `[x, y, scale]`.
#[derive(Clone, Copy, Debug)]
pub(super) enum OpKind {
    /// `y = a·x + b·y`.
    Update {
        a: Register,
        b: Register,
    },
    /// `y = x∘scale`.
    Scale,
    Dot {
        target: Register,
    },
    Max {
        target: Register,
    },
}

#[derive(Debug)]
struct EncodedOp {
    code: u32,
    factors: [Register; 2],
    reduction_target: u32,
}

pub(in crate::gpu) fn build_shader<T: Scalar>(is_fused: bool) -> Shader {
    let registers = [
        ("STATUS", program::STATUS),
        ("COUNT", program::COUNT),
        ("SUMMARY_LEN", program::SUMMARY_LEN),
        ("HISTORY", program::HISTORY),
        ("HISTORY_LEN", program::HISTORY_LEN),
        ("FAILURE_SUMMARY", program::FAILURE_SUMMARY),
        ("FAILURE_COUNT", program::FAILURE_COUNT),
        ("FAILURE_COUNT_MODULUS", program::FAILURE_COUNT_MODULUS),
    ];
    let ops = [
        ("OP_ADD", Opcode::Add),
        ("OP_SUBTRACT", Opcode::Subtract),
        ("OP_MULTIPLY", Opcode::Multiply),
        ("OP_DIVIDE", Opcode::Divide),
        ("OP_CONJUGATE", Opcode::Conjugate),
        ("OP_REAL_PART", Opcode::RealPart),
        ("OP_HYPOT", Opcode::Hypot),
        ("OP_SQRT", Opcode::Sqrt),
        ("OP_MIN", Opcode::Min),
        ("OP_STOP_UNLESS_BELOW", Opcode::StopUnlessBelow),
        ("OP_RECORD", Opcode::Record),
        ("OP_RESUME", Opcode::Resume),
        ("OP_LATCH_FAILURE", Opcode::LatchFailure),
    ];
    Shader::new::<T>(&kernels::SOLVER_STAGE)
        .with_flag("IS_FUSED", is_fused)
        .with_constant("MAX_FUSED_REGISTERS", if is_fused { MAX_FUSED_REGISTERS } else { 1 })
        .with_constants(&registers.map(|(name, register)| (name, register as usize)))
        .with_constants(&ops.map(|(name, op)| (name, op as usize)))
        .with_constants(&[("KIND_UPDATE", 0), ("KIND_SCALE", 1), ("KIND_DOT", 2), ("KIND_MAX", 3)])
}

/// A solver's scalars on the device, and the stage that is being collected.
#[derive(Debug)]
pub(super) struct StageBuilder<T> {
    builder: ProgramBuilder,
    shader: Shader,
    is_fused: bool,
    register_count: usize,
    instructions: GpuVec<u32>,
    /// Two banks of registers if they are fused, else one. Then two banks of partial results.
    state: GpuVec<T>,
    is_stopped: GpuVec<u32>,
    gate: Gate,
    /// The banks that the next stage reads. The registers are in bank 0 between submissions, so
    /// that a recorded program can run again.
    register_bank: usize,
    partial_bank: usize,

    reduction_targets: [u32; MAX_OPS],
    partial_count: usize,
    ranges: Vec<Range<usize>>,
    ops: Vec<EncodedOp>,
    vectors: Vec<GpuVec<T>>,
}

impl<T: Scalar> StageBuilder<T> {
    pub(super) fn new(gpu: &Gpu, registers: &[T], instructions: &[Instruction]) -> Result<Self> {
        let is_fused = registers.len() <= MAX_FUSED_REGISTERS;
        let partials_len = 2 * MAX_OPS * gpu.tuning().solver_max_workgroups;
        let state =
            gpu.create_vector(registers.len() * (1 + usize::from(is_fused)) + partials_len)?;
        gpu.write(state.region(), bytemuck::cast_slice(registers))?;
        let words = instructions
            .iter()
            .flat_map(|step| [step.op as u32, step.target, step.left, step.right]);
        let is_stopped = gpu.upload_vector(&[0; 4])?;
        Ok(Self {
            builder: ProgramBuilder::new(gpu),
            shader: build_shader::<T>(is_fused),
            is_fused,
            register_count: registers.len(),
            instructions: gpu.upload_vector(&Vec::from_iter(words))?,
            state,
            gate: gpu.create_gate(&is_stopped)?,
            is_stopped,
            register_bank: 0,
            partial_bank: 0,
            reduction_targets: [NO_TARGET; MAX_OPS],
            partial_count: 0,
            ranges: Vec::new(),
            ops: Vec::new(),
            vectors: Vec::new(),
        })
    }

    pub(super) fn push_instructions(&mut self, range: Range<usize>) -> Result<()> {
        if !self.ops.is_empty() || self.ranges.len() == MAX_RANGES {
            self.end_stage()?;
        }
        self.ranges.push(range);
        Ok(())
    }

    /// Ends the stage if it has a reduction, which the operations of another pass may need.
    pub(super) fn start_pass(&mut self) -> Result<()> {
        if self.ops.iter().any(|op| op.reduction_target != NO_TARGET) {
            self.end_stage()?;
        }
        Ok(())
    }

    pub(super) fn push_op(&mut self, kind: OpKind, operands: [&GpuVec<T>; 3]) -> Result<()> {
        assert!(operands.iter().all(|operand| operand.len() == operands[0].len()));
        let is_new = |&(index, operand): &(usize, &&GpuVec<T>)| {
            !self
                .vectors
                .iter()
                .chain(operands[..index].iter().copied())
                .any(|bound| bound.is_same_memory(operand))
        };
        let vector_count = self.vectors.len() + operands.iter().enumerate().filter(is_new).count();
        let has_other_len =
            self.vectors.first().is_some_and(|bound| bound.len() != operands[0].len());
        if self.ops.len() == MAX_OPS || vector_count > VECTOR_NAMES.len() || has_other_len {
            self.end_stage()?;
        }
        let [x, y, scale] = operands.map(|operand| {
            self.vectors.iter().position(|bound| bound.is_same_memory(operand)).unwrap_or_else(
                || {
                    self.vectors.push(operand.share());
                    self.vectors.len() - 1
                },
            ) as u8
        });
        let (kind_code, factors, reduction_target) = match kind {
            OpKind::Update { a, b } => (0, [a, b], NO_TARGET),
            OpKind::Scale => (1, [0; 2], NO_TARGET),
            OpKind::Dot { target } => (2, [0; 2], 2 * target),
            OpKind::Max { target } => (3, [0; 2], 2 * target + 1),
        };
        let code = u32::from_le_bytes([kind_code, x, y, scale]);
        self.ops.push(EncodedOp { code, factors, reduction_target });
        Ok(())
    }

    /// The builder with all the steps so far, and a gate that is closed while the solver is stopped.
    pub(super) fn interrupt(&mut self) -> Result<(&mut ProgramBuilder, &Gate)> {
        if !self.ops.is_empty() || !self.ranges.is_empty() {
            self.end_stage()?;
        }
        Ok((&mut self.builder, &self.gate))
    }

    pub(super) fn dispatch_count(&self) -> usize {
        self.builder.dispatch_count()
    }

    /// Completes all the steps so far, and returns the builder with them.
    pub(super) fn take_builder(&mut self) -> Result<ProgramBuilder> {
        if !self.ops.is_empty() {
            self.end_stage()?;
        }
        if self.has_prologue() || self.register_bank != 0 {
            self.end_stage()?;
        }
        let builder = ProgramBuilder::new(&self.builder.gpu);
        Ok(std::mem::replace(&mut self.builder, builder))
    }

    /// Submits the steps so far, and a copy of `registers`.
    pub(super) fn start_read(&mut self, registers: Range<usize>) -> Result<PendingRead> {
        self.take_builder()?.submit_and_start_read(&self.state, registers)
    }

    fn has_prologue(&self) -> bool {
        !self.ranges.is_empty() || self.reduction_targets != [NO_TARGET; MAX_OPS]
    }

    fn end_stage(&mut self) -> Result<()> {
        let max_workgroups = self.builder.gpu.tuning().solver_max_workgroups;
        let len = self.vectors.first().map_or(0, GpuVec::len);
        let workgroup_count = len.div_ceil(TILE_SIZE).clamp(1, max_workgroups);
        let has_prologue = self.has_prologue() || self.ops.is_empty();
        // One workgroup can update the registers in place.
        let output_bank = match (has_prologue && self.is_fused, workgroup_count) {
            (false, _) => self.register_bank,
            (true, 1) => 0,
            (true, _) => 1 - self.register_bank,
        };
        let locate_partials =
            |bank: usize| self.state.len() - (2 - bank) * MAX_OPS * max_workgroups;
        let arguments = arguments![
            ..self.describe_stage(),
            len = len,
            input_registers = self.register_bank * self.register_count,
            output_registers = output_bank * self.register_count,
            input_partials = locate_partials(self.partial_bank),
            output_partials = locate_partials(1 - self.partial_bank),
            has_prologue = has_prologue,
        ];
        if self.is_fused || !has_prologue || self.ops.is_empty() {
            self.builder.add(&self.shader, workgroup_count, &arguments)?;
        } else {
            self.builder.add(&self.shader, 1, &arguments![..arguments, op_count = 0])?;
            self.builder.add(
                &self.shader,
                workgroup_count,
                &arguments![..arguments, has_prologue = false],
            )?;
        }
        self.register_bank = output_bank;
        self.partial_bank = 1 - self.partial_bank;
        self.partial_count = workgroup_count;
        self.reduction_targets = std::array::from_fn(|index| {
            self.ops.get(index).map_or(NO_TARGET, |op| op.reduction_target)
        });
        self.ranges.clear();
        self.ops.clear();
        self.vectors.clear();
        Ok(())
    }

    fn describe_stage(&self) -> Arguments {
        let collect_ops = |select: fn(&EncodedOp) -> u32| -> [u32; MAX_OPS] {
            std::array::from_fn(|index| self.ops.get(index).map_or(0, select))
        };
        let get_bound = |index: usize| {
            self.ranges.get(index / 2).map_or(0, |range| [range.start, range.end][index % 2] as u32)
        };
        let mut arguments = arguments![
            op_codes = collect_ops(|op| op.code),
            op_a = collect_ops(|op| op.factors[0]),
            op_b = collect_ops(|op| op.factors[1]),
            op_count = self.ops.len(),
            reduction_targets = self.reduction_targets,
            partial_count = self.partial_count,
            instruction_ranges = [0, 1, 2, 3].map(get_bound),
            register_count = self.register_count,
            instructions = &self.instructions,
            state = &self.state,
            is_stopped = &self.is_stopped,
        ];
        let vectors = VECTOR_NAMES.into_iter().enumerate();
        arguments.0.extend(vectors.map(|(index, name)| (name, self.vectors.get(index).into())));
        arguments
    }
}
