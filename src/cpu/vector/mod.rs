//! Dense vector operations, in O(n), a cache-sized block at a time.

pub(crate) mod executor;
mod kernels;
mod scalars;

use executor::CpuExecutor;

use crate::backend::program::SolverProgram;
use crate::backend::{Axpby, HostOperation, VectorSpace};
use crate::cpu::runtime::partition::Partition;
use crate::cpu::runtime::simd::vectorized;
use crate::cpu::tuning::{MIN_VECTOR_TILE_LEN, VECTOR_BLOCK_LEN};
use crate::cpu::{Cpu, CpuPlan};
use crate::error::{Result, check_length};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl VectorSpace for Cpu {
    type Executor<T: Scalar> = CpuExecutor<T>;

    fn create_executor<T: Scalar>(&self, program: SolverProgram<T>) -> Result<CpuExecutor<T>> {
        precompiled!(CpuExecutor::<T>::new(self, program))
    }

    fn install<R>(&self, operation: impl FnOnce() -> R) -> R {
        self.install(operation)
    }

    fn apply_on_host<T: Scalar>(
        &self,
        x: &Vec<T>,
        y: &mut Vec<T>,
        operation: HostOperation<'_, T>,
    ) -> Result<()> {
        operation(x, y)
    }

    fn axpby<T: Scalar>(&self, axpby: Axpby<'_, T, Vec<T>>, y: &mut Vec<T>) -> Result<()> {
        precompiled!(compute_axpby::<T>(self, axpby, y))
    }

    fn apply_axpby<T: Scalar>(
        &self,
        a: &CpuPlan<T>,
        input: &Vec<T>,
        axpby: Axpby<'_, T, Vec<T>>,
        y: &mut Vec<T>,
    ) -> Result<()> {
        precompiled!(apply_axpby::<T>(self, a, input, axpby, y))
    }
}

fn for_each_chunk<T: Scalar>(
    cpu: &Cpu,
    y: &mut [T],
    body: impl Fn(usize, &mut [T]) + Sync,
) -> Result<()> {
    let partition = Partition::balanced(y.len(), MIN_VECTOR_TILE_LEN);
    partition.for_each(cpu, y, |boundary| boundary.entry, |tile, y| body(tile.entries.start, y))
}

fn compute_axpby<T: Scalar>(cpu: &Cpu, axpby: Axpby<'_, T, Vec<T>>, y: &mut [T]) -> Result<()> {
    axpby.check_lengths(Vec::len, y.len())?;
    for_each_chunk(cpu, y, |start, y| update_chunk(cpu, &axpby, start, None, y))
}

fn apply_axpby<T: Scalar>(
    cpu: &Cpu,
    a: &CpuPlan<T>,
    input: &[T],
    axpby: Axpby<'_, T, Vec<T>>,
    y: &mut [T],
) -> Result<()> {
    axpby.check_lengths(Vec::len, y.len())?;
    let epilogue = |start, sums: &[T], y: &mut [T]| update_chunk(cpu, &axpby, start, Some(sums), y);
    let is_fused = a.apply_with_epilogue(input, &epilogue, y)?;
    if is_fused { Ok(()) } else { compute_axpby(cpu, axpby, y) }
}

/// Updates the chunk `y`, whose first index is `start`. `sums`, if given, replace its old values.
fn update_chunk<T: Scalar>(
    cpu: &Cpu,
    axpby: &Axpby<'_, T, Vec<T>>,
    start: usize,
    sums: Option<&[T]>,
    y: &mut [T],
) {
    let &Axpby { alpha, x, beta, scale, addend } = axpby;
    vectorized!(cpu.isa, |_simd| for (block, y) in y.chunks_mut(VECTOR_BLOCK_LEN).enumerate() {
        let offset = block * VECTOR_BLOCK_LEN;
        let range = start + offset..start + offset + y.len();
        match sums {
            Some(sums) if beta != T::ZERO => {
                let terms = x[range.clone()].iter().zip(&sums[offset..][..y.len()]);
                y.iter_mut().zip(terms).for_each(|(y, (&x, &sum))| *y = alpha * x + beta * sum);
            }
            _ => kernels::axpby(alpha, &x[range.clone()], beta, y),
        }
        if let Some(scale) = scale {
            y.iter_mut().zip(&scale[range.clone()]).for_each(|(y, &factor)| *y *= factor);
        }
        if let Some(addend) = addend {
            y.iter_mut().zip(&addend[range]).for_each(|(y, &addend)| *y += addend);
        }
    });
}

/// `y = alpha·x + beta·y`. With `alpha` zero, `x` may be empty.
pub(super) fn scale_and_add<T: Scalar>(
    cpu: &Cpu,
    alpha: T,
    x: &[T],
    beta: T,
    y: &mut [T],
) -> Result<()> {
    for_each_chunk(cpu, y, |start, y| {
        let x = x.get(start..start + y.len()).unwrap_or_default();
        vectorized!(cpu.isa, |_simd| kernels::axpby(alpha, x, beta, y));
    })
}

/// `leftᴴ·right`, row by row. Each column crosses the memory bus once.
pub(super) fn compute_gram<T: Scalar>(cpu: &Cpu, left: &[&[T]], right: &[&[T]]) -> Result<Vec<T>> {
    let mut columns = left.iter().chain(right);
    let len = columns.next().map_or(0, |column| column.len());
    columns.try_for_each(|column| check_length("a vector", column.len(), len))?;
    let partials = Partition::balanced(len, MIN_VECTOR_TILE_LEN).try_map(cpu, |tile| {
        let range = tile.entries;
        let mut sums = vec![T::ZERO; left.len() * right.len()];
        vectorized!(cpu.isa, |_simd| for start in range.clone().step_by(VECTOR_BLOCK_LEN) {
            let block = start..range.end.min(start + VECTOR_BLOCK_LEN);
            for (index, sum) in sums.iter_mut().enumerate() {
                let x = &left[index / right.len()][block.clone()];
                *sum += kernels::dot(x, &right[index % right.len()][block.clone()]);
            }
        });
        Ok(sums)
    })?;
    let add_partials = |mut sums: Vec<T>, partials: Vec<T>| {
        sums.iter_mut().zip(partials).for_each(|(sum, partial)| *sum += partial);
        sums
    };
    Ok(partials.into_iter().fold(vec![T::ZERO; left.len() * right.len()], add_partials))
}
