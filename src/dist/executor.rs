//! Krylov methods across ranks. Each rank runs the solver's program on its parts of the vectors, and
//! all reductions of one pass share one all-gather.

use super::Ranks;
use crate::backend::program::{READABLE_REGISTER_COUNT, SolverProgram, VectorId, VectorOp};
use crate::backend::{Executor, Operators, SolverSpace, VectorSpace};
use crate::cpu::Cpu;
use crate::cpu::vector::executor::{AllReduce, CpuExecutor};
use crate::error::{Error, Result, check_length};
use crate::host::alloc;
use crate::scalar::Scalar;

/// The vector operations run on the `Cpu` that is [installed](Cpu::install) at the first solve.
impl<T: Scalar> SolverSpace<T> for Ranks {
    type Vector = Vec<T>;
    type Executor = DistExecutor<T>;

    fn prepare(&self, program: SolverProgram<T>) -> Result<DistExecutor<T>> {
        Ok(DistExecutor {
            local: Cpu::new().create_executor(program)?,
            reducer: Reducer { ranks: self.clone(), deferred_error: None },
        })
    }

    fn upload_vector(&self, values: &[T]) -> Result<Vec<T>> {
        alloc::copy_slice(values)
    }

    fn download_vector(&self, vector: &Vec<T>, values: &mut [T]) -> Result<()> {
        check_length("values", values.len(), vector.len())?;
        values.copy_from_slice(vector);
        Ok(())
    }

    fn agree<R>(&self, result: Result<R>) -> Result<R> {
        self.agree(result)
    }

    fn sum_over_ranks(&self, count: u64) -> u64 {
        // This fails only if MPI may not be called, which the next collective reports.
        self.sum_counts(&[count]).map_or(count, |sums| sums[0])
    }

    fn check_equal_on_all_ranks(&self, argument_name: &str, values: &[u64]) -> Result<()> {
        self.check_equal_on_all_ranks(argument_name, values)
    }
}

/// The local parts of a solver's vectors, and a copy of its scalars.
#[derive(Debug)]
pub struct DistExecutor<T> {
    local: CpuExecutor<T>,
    reducer: Reducer,
}

impl<T: Scalar> Executor<T> for DistExecutor<T> {
    type Vector = Vec<T>;

    fn load(&mut self, id: VectorId, argument_name: &'static str, vector: &Vec<T>) -> Result<()> {
        self.local.load(id, argument_name, vector)
    }

    fn store(&self, id: VectorId, vector: &mut Vec<T>) -> Result<()> {
        self.local.store(id, vector)
    }

    fn run(&mut self, block: usize, operators: Operators<'_, T, Vec<T>>) -> Result<()> {
        self.local.run_distributed(block, operators, &mut self.reducer)
    }

    fn read(&self) -> Result<[f64; READABLE_REGISTER_COUNT]> {
        self.local.read()
    }
}

#[derive(Debug)]
struct Reducer {
    ranks: Ranks,
    /// An error from `Operator::apply`. The next reduction propagates it to all ranks.
    deferred_error: Option<Error>,
}

impl<T: Scalar> AllReduce<T> for Reducer {
    fn record_operator_result(&mut self, result: Result<()>) -> Result<()> {
        self.deferred_error = self.deferred_error.take().or(result.err());
        Ok(())
    }

    fn reduce_results(&mut self, ops: &[VectorOp], registers: &mut [T]) -> Result<()> {
        let reductions = ops.iter().filter_map(|op| Some((op, op.result()? as usize)));
        let mut message =
            Vec::from_iter(reductions.clone().map(|(_, register)| registers[register]));
        if message.is_empty() {
            return Ok(());
        }
        let error_flag_index = message.len();
        message.push(if self.deferred_error.is_some() { T::ONE } else { T::ZERO });
        let gathered = self.ranks.all_gather(&message)?;
        let iter_by_rank = |index: usize| gathered[index..].iter().step_by(message.len()).copied();
        if iter_by_rank(error_flag_index).any(|flag| flag != T::ZERO) {
            return self.ranks.agree(self.deferred_error.take().map_or(Ok(()), Err));
        }
        for (index, (op, register)) in reductions.enumerate() {
            registers[register] = op.reduce(iter_by_rank(index));
        }
        Ok(())
    }
}
