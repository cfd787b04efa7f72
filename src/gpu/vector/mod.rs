//! Dense vector work for solvers and preconditioners.

mod executor;
pub(super) mod stage;

pub(crate) use executor::GpuExecutor;
use stage::{OpKind, StageBuilder};

use super::runtime::{
    Argument, ProgramBuilder, Shader, arguments, check_distinct_buffers, kernels,
};
use super::{Gpu, GpuVec};
use crate::backend::program::{STATUS, SolverProgram};
use crate::backend::{Axpby, VectorSpace};
use crate::error::{Result, check_length};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl VectorSpace for Gpu {
    type Executor<T: Scalar> = GpuExecutor<T>;

    fn create_executor<T: Scalar>(&self, program: SolverProgram<T>) -> Result<GpuExecutor<T>> {
        precompiled!(GpuExecutor::<T>::new(self, program))
    }

    fn submit_together(&self, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        self.capture(calls)?.submit()
    }

    fn axpby<T: Scalar>(&self, axpby: Axpby<'_, T, GpuVec<T>>, y: &mut GpuVec<T>) -> Result<()> {
        let mut builder = ProgramBuilder::new(self);
        add_axpby(&mut builder, axpby, y)?;
        builder.submit()
    }
}

/// `y = alpha·x + beta·y`. With `alpha` zero, `x` may be `y`.
pub(super) fn scale_and_add<T: Scalar>(
    gpu: &Gpu,
    alpha: T,
    x: &GpuVec<T>,
    beta: T,
    y: &GpuVec<T>,
) -> Result<()> {
    check_length("y", y.len(), x.len())?;
    let mut builder = ProgramBuilder::new(gpu);
    let x = (alpha != T::ZERO).then_some(x);
    add_update(&mut builder, alpha, [x, None, None], beta, y)?;
    builder.submit()
}

/// `leftᴴ·right`, row by row, in the registers of a solver's stages.
pub(super) fn compute_gram<T: Scalar>(
    gpu: &Gpu,
    left: &[GpuVec<T>],
    right: &[GpuVec<T>],
) -> Result<Vec<T>> {
    let mut columns = left.iter().chain(right);
    let len = columns.next().map_or(0, GpuVec::len);
    columns.try_for_each(|column| check_length("a vector", column.len(), len))?;
    let first_result = STATUS + 1;
    let register_count = first_result as usize + left.len() * right.len();
    let mut stages = StageBuilder::new(gpu, &vec![T::ZERO; register_count], &[])?;
    let pairs = left.iter().flat_map(|x| right.iter().map(move |y| [x, y, y]));
    for (target, operands) in (first_result..).zip(pairs) {
        stages.push_op(OpKind::Dot { target }, operands)?;
    }
    stages.start_read(first_result as usize..register_count)?.finish(gpu, <[T]>::to_vec)
}

fn add_axpby<T: Scalar>(
    builder: &mut ProgramBuilder,
    axpby: Axpby<'_, T, GpuVec<T>>,
    y: &GpuVec<T>,
) -> Result<()> {
    axpby.check_lengths(GpuVec::len, y.len())?;
    let Axpby { alpha, x, beta, scale, addend } = axpby;
    add_update(builder, alpha, [Some(x), scale, addend], beta, y)
}

fn add_update<T: Scalar>(
    builder: &mut ProgramBuilder,
    alpha: T,
    inputs @ [x, scale, addend]: [Option<&GpuVec<T>>; 3],
    beta: T,
    y: &GpuVec<T>,
) -> Result<()> {
    for input in inputs.into_iter().flatten() {
        check_distinct_buffers(input.region(), y.region())?;
    }
    let arguments = arguments![
        alpha = Argument::from_value(alpha),
        beta = Argument::from_value(beta),
        len = y.len(),
        has_scale = scale.is_some(),
        has_addend = addend.is_some(),
        x = x,
        scale = scale,
        addend = addend,
        y = y,
    ];
    builder.add_for_each(&Shader::new::<T>(&kernels::VECTOR_AXPBY), y.len(), &arguments)
}
