//! Runs a solver's program. Its scalars stay on the device, so iterations need no read-back.
//!
//! Steps are collected until the host needs a result. The operators' dispatches are behind a gate
//! that closes when the solver stops, so a recorded solve makes no product after it has converged.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use super::add_axpby;
use super::stage::{MAX_RANGE_LENGTH, OpKind, StageBuilder};
use crate::backend::program::{
    OperatorCall, OperatorRole, READABLE_REGISTER_COUNT, Register, SolverProgram, Step, VectorId,
    VectorOp,
};
use crate::backend::{Axpby, Executor, Operators};
use crate::error::{Error, Result, check_length};
use crate::gpu::runtime::PendingRead;
use crate::gpu::{Gpu, GpuProgram, GpuVec};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// A read-back drains the queue, so several iterations share one.
const ITERATIONS_PER_CHECK: usize = 8;
/// More collected dispatches are submitted, so that the device can start on them.
const MAX_PENDING_DISPATCHES: usize = 1024;

/// A solver's vectors and scalars on a GPU.
#[derive(Debug)]
pub struct GpuExecutor<T> {
    gpu: Gpu,
    blocks: Vec<Vec<CompiledStep>>,
    resources: Resources<T>,
    stages: RefCell<StageBuilder<T>>,
    pending_read: RefCell<Option<PendingRead>>,
}

#[derive(Debug)]
enum CompiledStep {
    Apply(OperatorCall),
    Pass(Vec<VectorOp>),
    Instructions(Range<usize>),
}

#[derive(Debug)]
struct Resources<T> {
    /// The solver program's vectors, and then scratch for the results of operators that have no gate.
    vectors: Vec<GpuVec<T>>,
    program_vector_count: usize,
    /// The registers that hold one and zero.
    copy_factors: [Register; 2],
    /// The work of the current operators, where it can be recorded.
    programs: HashMap<OperatorCall, GpuProgram>,
}

impl<T: Scalar> GpuExecutor<T> {
    pub(super) fn new(gpu: &Gpu, program: SolverProgram<T>) -> Result<Self> {
        let SolverProgram { lengths, mut registers, blocks } = program;
        let copy_factors = [0, 1].map(|index| (registers.len() + index) as Register);
        registers.extend([T::ONE, T::ZERO]);
        let mut instructions = Vec::new();
        let mut compile = |step| match step {
            Step::Apply(call) => vec![CompiledStep::Apply(call)],
            Step::Pass(ops) => vec![CompiledStep::Pass(ops)],
            Step::Scalars(block) => Vec::from_iter(block.chunks(MAX_RANGE_LENGTH).map(|chunk| {
                instructions.extend_from_slice(chunk);
                CompiledStep::Instructions(instructions.len() - chunk.len()..instructions.len())
            })),
        };
        let blocks = blocks
            .into_iter()
            .map(|steps| steps.into_iter().flat_map(&mut compile).collect())
            .collect();
        let resources = Resources {
            vectors: lengths.iter().map(|&len| gpu.create_zeros(len)).collect::<Result<_>>()?,
            program_vector_count: lengths.len(),
            copy_factors,
            programs: HashMap::new(),
        };
        let stages = StageBuilder::new(gpu, &registers, &instructions)?.into();
        Ok(Self { gpu: gpu.clone(), blocks, resources, stages, pending_read: None.into() })
    }

    fn run_block(&mut self, block: usize, operators: Operators<'_, T, GpuVec<T>>) -> Result<()> {
        let stages = self.stages.get_mut();
        for step in &self.blocks[block] {
            match step {
                CompiledStep::Instructions(range) => stages.push_instructions(range.clone())?,
                CompiledStep::Pass(ops) => self.resources.add_pass(stages, ops)?,
                &CompiledStep::Apply(call) => {
                    self.resources.add_operator_call(&self.gpu, stages, operators, call)?;
                }
            }
        }
        if stages.dispatch_count() > MAX_PENDING_DISPATCHES && !self.gpu.is_capturing() {
            stages.take_builder()?.submit()?;
        }
        Ok(())
    }

    fn finish_read(&self, read: PendingRead) -> Result<[f64; READABLE_REGISTER_COUNT]> {
        read.finish(&self.gpu, |registers: &[T]| {
            std::array::from_fn(|index| registers[index].to_parts().0)
        })
    }
}

impl<T: Scalar> Resources<T> {
    fn add_pass(&self, stages: &mut StageBuilder<T>, ops: &[VectorOp]) -> Result<()> {
        stages.start_pass()?;
        ops.iter().try_for_each(|op| {
            let kind = match *op {
                VectorOp::Update { a, b, .. } => OpKind::Update { a, b },
                VectorOp::Dot { into, .. } => OpKind::Dot { target: into },
                VectorOp::MaxAbs { into, .. } => OpKind::Max { target: into },
            };
            let [x, y] = op.vector_ids().map(|id| &self.vectors[id]);
            stages.push_op(kind, [x, y, y])
        })
    }

    fn add_operator_call(
        &mut self,
        gpu: &Gpu,
        stages: &mut StageBuilder<T>,
        operators: Operators<'_, T, GpuVec<T>>,
        call: OperatorCall,
    ) -> Result<()> {
        let operator = operators.select(call.role);
        let [x, y] = [call.input, call.output].map(|id| &self.vectors[id]);
        if let Some(diagonal) = operator.as_diagonal()
            && call.role != OperatorRole::Adjoint
            && [x.len(), y.len()] == [diagonal.len(); 2]
        {
            return stages.push_op(OpKind::Scale, [x, y, diagonal]);
        }
        let len = y.len();
        if operator.is_recordable() {
            let program = self.get_program(gpu, operators, call)?;
            if program.is_gateable() {
                let (builder, gate) = stages.interrupt()?;
                builder.append(program, Some(gate));
                return Ok(());
            }
        } else if gpu.is_capturing() {
            let message = "an operator that is not recordable cannot be captured";
            return Err(Error::Unsupported(message.into()));
        }

        // This operator also runs while the solver is stopped, when no vector may change.
        let redirected = OperatorCall { output: self.get_scratch_id(gpu, len)?, ..call };
        if operator.is_recordable() {
            let (builder, gate) = stages.interrupt()?;
            builder.append(self.get_program(gpu, operators, redirected)?, Some(gate));
        } else {
            stages.take_builder()?.submit()?;
            operators.apply(redirected, &mut self.vectors)?;
        }
        let [result, y] = [redirected.output, call.output].map(|id| &self.vectors[id]);
        check_length("an operator's result", result.len(), len)?;
        let [a, b] = self.copy_factors;
        stages.push_op(OpKind::Update { a, b }, [result, y, y])
    }

    fn get_program(
        &mut self,
        gpu: &Gpu,
        operators: Operators<'_, T, GpuVec<T>>,
        call: OperatorCall,
    ) -> Result<&GpuProgram> {
        if !self.programs.contains_key(&call) {
            // The operator gets handles of its own, so that it cannot replace the solver program's vectors.
            let mut handles = [call.input, call.output].map(|id| self.vectors[id].share());
            let on_handles = OperatorCall { input: 0, output: 1, ..call };
            self.programs.insert(call, gpu.capture(|| operators.apply(on_handles, &mut handles))?);
        }
        Ok(&self.programs[&call])
    }

    fn get_scratch_id(&mut self, gpu: &Gpu, len: usize) -> Result<VectorId> {
        let mut ids = self.program_vector_count..self.vectors.len();
        if let Some(id) = ids.find(|&id| self.vectors[id].len() == len) {
            return Ok(id);
        }
        self.vectors.push(gpu.create_zeros(len)?);
        Ok(self.vectors.len() - 1)
    }
}

impl<T: Scalar> Executor<T> for GpuExecutor<T> {
    type Vector = GpuVec<T>;

    fn iterations_per_check(&self) -> usize {
        ITERATIONS_PER_CHECK
    }

    fn load(
        &mut self,
        id: VectorId,
        argument_name: &'static str,
        vector: &GpuVec<T>,
    ) -> Result<()> {
        let target = &self.resources.vectors[id];
        check_length(argument_name, vector.len(), target.len())?;
        add_axpby(self.stages.get_mut().interrupt()?.0, Axpby::new(T::ONE, vector, T::ZERO), target)
    }

    fn store(&self, id: VectorId, vector: &mut GpuVec<T>) -> Result<()> {
        let mut builder = self.stages.borrow_mut().take_builder()?;
        add_axpby(&mut builder, Axpby::new(T::ONE, &self.resources.vectors[id], T::ZERO), vector)?;
        builder.submit()
    }

    fn invalidate_operators(&mut self) {
        self.resources.programs.clear();
        // Steps are left over only if the previous solve ended with an error.
        _ = self.stages.get_mut().take_builder();
    }

    fn run(&mut self, block: usize, operators: Operators<'_, T, GpuVec<T>>) -> Result<()> {
        precompiled!(GpuExecutor::<T>::run_block(self, block, operators))
    }

    fn read(&self) -> Result<[f64; READABLE_REGISTER_COUNT]> {
        // Its values are outdated, but it may carry an error that no later read-back repeats.
        self.pending_read.take().map(|read| self.finish_read(read)).transpose()?;
        self.finish_read(self.stages.borrow_mut().start_read(0..READABLE_REGISTER_COUNT)?)
    }

    fn try_read(&self) -> Result<Option<[f64; READABLE_REGISTER_COUNT]>> {
        let read = self
            .pending_read
            .take()
            .map_or_else(|| self.stages.borrow_mut().start_read(0..READABLE_REGISTER_COUNT), Ok)?;
        if read.is_ready(&self.gpu)? {
            return self.finish_read(read).map(Some);
        }
        self.pending_read.replace(Some(read));
        Ok(None)
    }
}
