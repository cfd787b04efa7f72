//! Runs a solver's program on a [`Device`], by the executor of its CPU or its GPU.

use std::mem::take;

use super::resident::Downcast;
use super::{Device, DevicePlan, DeviceVec, Target};
use crate::backend::program::{OperatorCall, READABLE_REGISTER_COUNT, SolverProgram, VectorId};
use crate::backend::{Axpby, Executor, HostOperation, Operators, VectorSpace};
use crate::cpu::Cpu;
use crate::cpu::vector::executor::CpuExecutor;
use crate::error::Result;
use crate::scalar::Scalar;
#[cfg(feature = "gpu")]
use crate::{
    backend::Operator,
    gpu::{GpuExecutor, GpuVec},
};

impl VectorSpace for Device {
    type Executor<T: Scalar> = DeviceExecutor<T>;

    fn create_executor<T: Scalar>(&self, program: SolverProgram<T>) -> Result<DeviceExecutor<T>> {
        let len = program.lengths.iter().copied().max().unwrap_or(0);
        let inner = match self.select_resident::<T>(len) {
            Target::Cpu(cpu) => AnyExecutor::Cpu(cpu.create_executor(program)?),
            #[cfg(feature = "gpu")]
            Target::Gpu(gpu) => AnyExecutor::Gpu(gpu.create_executor(program)?.into()),
        };
        Ok(DeviceExecutor { device: self.clone(), inner })
    }

    fn install<R>(&self, operation: impl FnOnce() -> R) -> R {
        match self.host_cpu() {
            Some(cpu) => cpu.install(operation),
            None => operation(),
        }
    }

    fn submit_together(&self, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        dispatch!(Target, self.resident_target(), |device| device.submit_together(calls))
    }

    fn apply_on_host<T: Scalar>(
        &self,
        x: &DeviceVec<T>,
        y: &mut DeviceVec<T>,
        operation: HostOperation<'_, T>,
    ) -> Result<()> {
        dispatch!(Target, self.resident_target(), |device| {
            device.apply_on_host(x.downcast()?, y.downcast_mut()?, operation)
        })
    }

    fn axpby<T: Scalar>(
        &self,
        axpby: Axpby<'_, T, DeviceVec<T>>,
        y: &mut DeviceVec<T>,
    ) -> Result<()> {
        dispatch!(Target, self.resident_target(), |device| {
            device.axpby(axpby.try_map(Downcast::downcast)?, y.downcast_mut()?)
        })
    }

    fn apply_axpby<T: Scalar>(
        &self,
        a: &DevicePlan<T>,
        input: &DeviceVec<T>,
        axpby: Axpby<'_, T, DeviceVec<T>>,
        y: &mut DeviceVec<T>,
    ) -> Result<()> {
        dispatch!(Target, self.resident_target(), |device| {
            let axpby = axpby.try_map(Downcast::downcast)?;
            device.apply_axpby(a.downcast()?, input.downcast()?, axpby, y.downcast_mut()?)
        })
    }
}

/// A solver's vectors and scalars on a [`Device`].
#[derive(Debug)]
pub struct DeviceExecutor<T> {
    device: Device,
    inner: AnyExecutor<T>,
}

#[derive(Debug)]
enum AnyExecutor<T> {
    Cpu(CpuExecutor<T>),
    #[cfg(feature = "gpu")]
    Gpu(Box<GpuExecutor<T>>),
}

impl<T: Scalar> Executor<T> for DeviceExecutor<T> {
    type Vector = DeviceVec<T>;

    fn iterations_per_check(&self) -> usize {
        dispatch!(AnyExecutor, &self.inner, |executor| executor.iterations_per_check())
    }

    fn load(&mut self, id: VectorId, name: &'static str, vector: &DeviceVec<T>) -> Result<()> {
        dispatch!(AnyExecutor, &mut self.inner, |executor| executor.load(
            id,
            name,
            vector.downcast()?
        ))
    }

    fn store(&self, id: VectorId, vector: &mut DeviceVec<T>) -> Result<()> {
        dispatch!(AnyExecutor, &self.inner, |executor| executor.store(id, vector.downcast_mut()?))
    }

    fn invalidate_operators(&mut self) {
        dispatch!(AnyExecutor, &mut self.inner, |executor| executor.invalidate_operators());
    }

    fn run(&mut self, block: usize, operators: Operators<'_, T, DeviceVec<T>>) -> Result<()> {
        self.device.host_cpu().map_or(Ok(()), Cpu::check_cancelled)?;
        match &mut self.inner {
            AnyExecutor::Cpu(executor) => executor.run_block(
                block,
                &|call, vectors| apply_on_cpu(operators, call, vectors),
                &mut (),
            ),
            #[cfg(feature = "gpu")]
            AnyExecutor::Gpu(executor) => {
                let preconditioner = operators.preconditioner.map(GpuAdapter);
                let operators = Operators {
                    matrix: &GpuAdapter(operators.matrix),
                    preconditioner: preconditioner.as_ref().map(|operator| operator as _),
                };
                executor.run(block, operators)
            }
        }
    }

    fn read(&self) -> Result<[f64; READABLE_REGISTER_COUNT]> {
        dispatch!(AnyExecutor, &self.inner, |executor| executor.read())
    }

    fn try_read(&self) -> Result<Option<[f64; READABLE_REGISTER_COUNT]>> {
        dispatch!(AnyExecutor, &self.inner, |executor| executor.try_read())
    }
}

/// Moves the operands of `call` into [`DeviceVec`]s and back, which copies no value.
fn apply_on_cpu<T: Scalar>(
    operators: Operators<'_, T, DeviceVec<T>>,
    call: OperatorCall,
    vectors: &mut [Vec<T>],
) -> Result<()> {
    let ids = [call.input, call.output];
    let mut operands = ids.map(|id| DeviceVec::Cpu(take(&mut vectors[id])));
    let result = operators.apply(OperatorCall { input: 0, output: 1, ..call }, &mut operands);
    for (id, operand) in ids.into_iter().zip(&mut operands) {
        vectors[id] = take(operand.downcast_mut()?);
    }
    result
}

/// An operator on [`DeviceVec`]s as one on [`GpuVec`]s.
#[cfg(feature = "gpu")]
struct GpuAdapter<'a, T>(&'a dyn Operator<T, Vector = DeviceVec<T>>);

#[cfg(feature = "gpu")]
fn with_device_vectors<T: Scalar>(
    x: &GpuVec<T>,
    y: &mut GpuVec<T>,
    apply: impl FnOnce(&DeviceVec<T>, &mut DeviceVec<T>) -> Result<()>,
) -> Result<()> {
    let mut output = DeviceVec::Gpu(y.share());
    apply(&DeviceVec::Gpu(x.share()), &mut output)?;
    // The operator may have replaced its output with another vector.
    std::mem::swap(y, output.downcast_mut()?);
    Ok(())
}

#[cfg(feature = "gpu")]
impl<T: Scalar> Operator<T> for GpuAdapter<'_, T> {
    type Vector = GpuVec<T>;

    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn apply(&self, alpha: T, x: &GpuVec<T>, beta: T, y: &mut GpuVec<T>) -> Result<()> {
        with_device_vectors(x, y, |x, y| self.0.apply(alpha, x, beta, y))
    }

    fn apply_adjoint(&self, alpha: T, x: &GpuVec<T>, beta: T, y: &mut GpuVec<T>) -> Result<()> {
        with_device_vectors(x, y, |x, y| self.0.apply_adjoint(alpha, x, beta, y))
    }

    fn is_recordable(&self) -> bool {
        self.0.is_recordable()
    }

    fn as_diagonal(&self) -> Option<&GpuVec<T>> {
        self.0.as_diagonal()?.downcast().ok()
    }
}
