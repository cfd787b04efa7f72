//! Runs a solver's program. The operations of a pass are done a cache-sized block at a time, so each
//! vector crosses the memory bus once, however many of them use it.

use super::{kernels, scalars};
use crate::backend::program::{
    OperatorCall, READABLE_REGISTER_COUNT, STATUS, SolverProgram, Step, VectorId, VectorOp,
};
use crate::backend::{Backend, Executor, Operators};
use crate::cpu::Cpu;
use crate::cpu::runtime::partition::Partition;
use crate::cpu::runtime::simd::vectorized;
use crate::cpu::tuning::{MIN_VECTOR_TILE_LEN, VECTOR_BLOCK_LEN};
use crate::error::{Result, check_length};
use crate::host::alloc;
use crate::memory;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// The padding between the partial results of tasks, which prevents false sharing.
const CACHE_LINE_BYTES: usize = 128;

/// A solver's vectors and scalars on the CPU.
#[derive(Debug)]
pub struct CpuExecutor<T> {
    cpu: Cpu,
    program: SolverProgram<T>,
    vectors: Vec<Vec<T>>,
    pointers: VectorPointers<T>,
    /// For each task of a pass, its partial result of each operation.
    partials: Vec<T>,
}

/// The start of each vector, valid during one pass.
#[derive(Debug)]
struct VectorPointers<T>(Vec<*mut T>);

// SAFETY: each pass sets them, and its tasks use them on disjoint ranges.
unsafe impl<T: Send> Send for VectorPointers<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for VectorPointers<T> {}

/// Applies an operator to one of the program's vectors, and writes another.
pub(crate) type ApplyOperator<'a, T> = &'a dyn Fn(OperatorCall, &mut [Vec<T>]) -> Result<()>;

/// The other processes that hold parts of the vectors. `()` stands for none.
pub(crate) trait AllReduce<T> {
    /// Receives the result of an operator, and returns an error to stop at once.
    fn record_operator_result(&mut self, result: Result<()>) -> Result<()> {
        result
    }

    /// Reduces the local results of a pass over all processes.
    fn reduce_results(&mut self, _ops: &[VectorOp], _registers: &mut [T]) -> Result<()> {
        Ok(())
    }
}

impl<T> AllReduce<T> for () {}

impl<T: Scalar> Executor<T> for CpuExecutor<T> {
    type Vector = Vec<T>;

    fn load(&mut self, id: VectorId, argument_name: &'static str, vector: &Vec<T>) -> Result<()> {
        check_length(argument_name, vector.len(), self.program.lengths[id])?;
        self.vectors[id].clone_from(vector);
        Ok(())
    }

    fn store(&self, id: VectorId, vector: &mut Vec<T>) -> Result<()> {
        vector.clone_from(&self.vectors[id]);
        Ok(())
    }

    fn invalidate_operators(&mut self) {
        // An operator that panicked may have left its operands resized.
        for (vector, &len) in self.vectors.iter_mut().zip(&self.program.lengths) {
            vector.resize(len, T::ZERO);
        }
    }

    fn run(&mut self, block: usize, operators: Operators<'_, T, Vec<T>>) -> Result<()> {
        self.run_distributed(block, operators, &mut ())
    }

    fn read(&self) -> Result<[f64; READABLE_REGISTER_COUNT]> {
        Ok(std::array::from_fn(|register| self.program.registers[register].to_parts().0))
    }
}

impl<T: Scalar> CpuExecutor<T> {
    pub(super) fn new(cpu: &Cpu, program: SolverProgram<T>) -> Result<Self> {
        let total_len = program.lengths.iter().copied().fold(0, usize::saturating_add);
        memory::check_allocation(
            alloc::size_of_array::<T>(total_len as u64),
            "a solver's workspace",
        )?;
        Ok(Self {
            cpu: cpu.clone(),
            vectors: program.lengths.iter().map(|&len| cpu.zeros(len)).collect::<Result<_>>()?,
            program,
            pointers: VectorPointers(Vec::new()),
            partials: Vec::new(),
        })
    }

    pub(crate) fn run_distributed(
        &mut self,
        block: usize,
        operators: Operators<'_, T, Vec<T>>,
        all_reduce: &mut dyn AllReduce<T>,
    ) -> Result<()> {
        self.run_block(block, &|call, vectors| operators.apply(call, vectors), all_reduce)
    }

    pub(crate) fn run_block(
        &mut self,
        block: usize,
        apply: ApplyOperator<'_, T>,
        all_reduce: &mut dyn AllReduce<T>,
    ) -> Result<()> {
        precompiled!(run_block::<T>(self, block, apply, all_reduce))
    }
}

fn run_block<T: Scalar>(
    executor: &mut CpuExecutor<T>,
    block: usize,
    apply: ApplyOperator<'_, T>,
    all_reduce: &mut dyn AllReduce<T>,
) -> Result<()> {
    let CpuExecutor { cpu, program, vectors, pointers, partials } = executor;
    let SolverProgram { lengths, registers, blocks } = program;
    for step in &blocks[block] {
        match step {
            Step::Scalars(instructions) => scalars::run_instructions(instructions, registers),
            _ if registers[STATUS as usize] != T::ZERO => {}
            &Step::Apply(call) => {
                let result = cpu.install(|| apply(call, vectors)).and(cpu.check_cancelled());
                // A user's operator may have resized its output.
                let output = &mut vectors[call.output];
                let check =
                    check_length("an operator's result", output.len(), lengths[call.output]);
                output.resize(lengths[call.output], T::ZERO);
                all_reduce.record_operator_result(result.and(check))?;
            }
            Step::Pass(ops) => {
                run_pass(cpu, ops, vectors, registers, pointers, partials);
                all_reduce.reduce_results(ops, registers)?;
            }
        }
    }
    Ok(())
}

fn run_pass<T: Scalar>(
    cpu: &Cpu,
    ops: &[VectorOp],
    vectors: &mut [Vec<T>],
    registers: &mut [T],
    pointers: &mut VectorPointers<T>,
    partials: &mut Vec<T>,
) {
    let len = vectors[ops[0].vector_ids()[0]].len();
    assert!(ops.iter().flat_map(VectorOp::vector_ids).all(|id| vectors[id].len() == len));
    pointers.0.clear();
    pointers.0.extend(vectors.iter_mut().map(Vec::as_mut_ptr));
    let pointers = &*pointers;
    let factors = &*registers;
    let partition = Partition::balanced(len, MIN_VECTOR_TILE_LEN);
    let stride = ops.len() + CACHE_LINE_BYTES / size_of::<T>();
    partials.clear();
    partials.resize(partition.tile_count() * stride, T::ZERO);
    // A pass is never cancelled, because the other ranks wait for its results.
    partition.create_team(cpu).for_each_chunk(&mut partials[..], stride, |offset, partials| {
        let range = partition.tile(offset / stride).entries;
        vectorized!(cpu.isa, |_simd| for start in range.clone().step_by(VECTOR_BLOCK_LEN) {
            let block_len = VECTOR_BLOCK_LEN.min(range.end - start);
            let block = |id: VectorId| {
                std::ptr::slice_from_raw_parts_mut(pointers.0[id].wrapping_add(start), block_len)
            };
            for (op, partial) in ops.iter().zip(&mut *partials) {
                // SAFETY: the block lies within each vector, no other task accesses it, and the one
                // slice that is written is not one that is read.
                unsafe {
                    match *op {
                        VectorOp::Update { y, a, x, b } => {
                            let x = if x == y { &[] } else { &*block(x) };
                            let y = &mut *block(y);
                            kernels::axpby(factors[a as usize], x, factors[b as usize], y);
                        }
                        VectorOp::Dot { x, y, .. } => {
                            *partial += kernels::dot(&*block(x), &*block(y));
                        }
                        VectorOp::MaxAbs { x, .. } => {
                            *partial = kernels::max_abs(*partial, &*block(x));
                        }
                    }
                }
            }
        });
    });
    for (index, op) in ops.iter().enumerate() {
        if let Some(register) = op.result() {
            registers[register as usize] =
                op.reduce(partials.iter().skip(index).step_by(stride).copied());
        }
    }
}
