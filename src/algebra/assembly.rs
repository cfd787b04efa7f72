//! Matrices from entries that are not in order.

use crate::cpu::{Cpu, assemble};
use crate::error::{Error, Result, check_length};
use crate::matrix::{Coo, Csr, CsrView, Duplicates, SparsityPattern};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl<T: Scalar> Coo<T> {
    /// Sorts the triplets into CSR. Duplicates are summed in the order in which they were added.
    ///
    /// # Errors
    /// If the matrix would pass the memory limit.
    pub fn to_csr(&self) -> Result<Csr<T>> {
        self.to_csr_with(Duplicates::Sum)
    }

    /// [`to_csr`](Self::to_csr), with a rule for duplicates.
    ///
    /// # Errors
    /// If the matrix would pass the memory limit.
    pub fn to_csr_with(&self, duplicates: Duplicates) -> Result<Csr<T>> {
        Cpu::new().assemble(self, duplicates)
    }
}

/// A matrix from triplets whose positions stay while their values change, as in FEM time stepping.
///
/// ```
/// use segsparse::{AssemblyPlan, Coo};
///
/// let triplets = Coo::from_triplets(2, 2, [(1, 1, 1.0), (0, 0, 2.0), (1, 1, 3.0)])?;
/// let (plan, mut a) = AssemblyPlan::new(&triplets)?;
/// assert_eq!(a.values(), [2.0, 4.0]);
/// plan.refill(&mut a, &[10.0, 20.0, 30.0])?;
/// assert_eq!(a.values(), [20.0, 40.0]);
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AssemblyPlan {
    gather_map: assemble::GatherMap,
    pattern: SparsityPattern,
}

impl AssemblyPlan {
    /// Sorts the triplets once. Returns the plan and their matrix, with duplicates summed.
    ///
    /// # Errors
    /// If there are 2³² triplets or more, or the plan would pass the memory limit.
    pub fn new<T: Scalar>(triplets: &Coo<T>) -> Result<(Self, Csr<T>)> {
        precompiled!(plan_assembly::<T>(triplets))
    }

    /// Overwrites the values of `a` from a new value for each triplet, in their first order. It
    /// takes O(triplets), and neither sorts nor allocates.
    ///
    /// # Errors
    /// If `a` has another pattern than the plan made, or there is not one value per triplet.
    pub fn refill<T: Scalar>(&self, a: &mut Csr<T>, values: &[T]) -> Result<()> {
        precompiled!(refill::<T>(self, a, values))
    }
}

fn plan_assembly<T: Scalar>(triplets: &Coo<T>) -> Result<(AssemblyPlan, Csr<T>)> {
    let (gather_map, a) = assemble::plan_assembly(&Cpu::new(), triplets)?;
    Ok((AssemblyPlan { gather_map, pattern: a.pattern().clone() }, a))
}

fn refill<T: Scalar>(plan: &AssemblyPlan, a: &mut Csr<T>, values: &[T]) -> Result<()> {
    let cpu = Cpu::new();
    check_length(
        "the array of values (one per triplet)",
        values.len(),
        plan.gather_map.input_len(),
    )?;
    plan.pattern.check_matches(&cpu.threads, "the matrix", a.view())?;
    plan.gather_map.gather(&cpu, values, a.values_mut())
}

impl<T: Scalar> Csr<T> {
    /// As [`new`](Self::new), for rows whose columns may be in any order. Duplicates are summed.
    ///
    /// # Errors
    /// As `new`, but for the order of columns.
    pub fn from_unsorted(
        rows: usize,
        cols: usize,
        offsets: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        let arrays = (offsets, indices, values);
        precompiled!(from_unsorted::<T>(&Cpu::new(), (rows, cols), arrays, Duplicates::Sum))
    }
}

pub(crate) fn from_unsorted<T: Scalar>(
    cpu: &Cpu,
    shape: (usize, usize),
    (offsets, indices, values): (Vec<usize>, Vec<u32>, Vec<T>),
    duplicates: Duplicates,
) -> Result<Csr<T>> {
    CsrView::check_arrays(shape, &offsets, &indices, &values)?;
    if indices.iter().fold(false, |any, &col| any | (col >= shape.1 as u32)) {
        let index = indices.iter().take_while(|&&col| col < shape.1 as u32).count();
        let row = offsets.partition_point(|&start| start <= index) - 1;
        return Err(Error::OutOfBounds { row, col: indices[index] as usize, shape });
    }
    // SAFETY: the offsets and the range of the columns were checked above.
    unsafe { assemble::canonicalize(cpu, shape.1, (offsets, indices, values), duplicates) }
}
