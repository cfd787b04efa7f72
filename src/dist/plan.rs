//! Repeated SpMV: by rows with a halo exchange, or by columns with a reduce-scatter.

use std::cell::RefCell;
use std::fmt::{self, Debug};

use super::all_to_all::allocate_buffer;
use super::halo::Halo;
use super::local_plan::LocalPlan;
use super::{DistCsr, Ranks, ReduceScatter};
use crate::backend::{Axpby, Operator, VectorSpace, check_spmv};
use crate::cpu::Cpu;
use crate::device::Device;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{Csr, check_shape};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// Above this fraction of ghosts among the remote columns, a halo exchange moves almost as much
/// data as a reduce-scatter, and must also gather it.
const MAX_GHOST_FRACTION: f64 = 0.75;

/// How a distributed product is split among ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Split {
    /// By columns if over three quarters of the remote columns are ghosts, and otherwise by rows.
    #[default]
    Auto,
    /// A rank multiplies its rows, and receives its ghost values of `x` concurrently.
    Rows,
    /// A rank multiplies its columns, and a [`ReduceScatter`] adds the results. Each rank stores a
    /// vector with all the rows, which must be fewer than 2³¹.
    Columns,
}

/// A [`DistCsr`] prepared for repeated SpMV. It maps the local part of `x` to that of `y`.
///
/// Applying it is collective, and ends with a reduction of one number that propagates any error.
pub struct DistPlan<T: Scalar> {
    ranks: Ranks,
    local_shape: (usize, usize),
    layout: RefCell<Layout<T>>,
}

enum Layout<T: Scalar> {
    Rows(RowLayout<T>),
    Columns(ColumnLayout<T>),
}

struct RowLayout<T: Scalar> {
    halo: Halo,
    diagonal_block: LocalPlan<T>,
    /// The local rows that have entries in ghost columns.
    boundary_rows: Vec<u32>,
    /// Those entries, with one row per boundary row and one column per ghost.
    off_diagonal_block: LocalPlan<T>,
    send_buffer: Vec<T>,
    ghost_values: Vec<T>,
    boundary_sums: Vec<T>,
}

struct ColumnLayout<T: Scalar> {
    cpu: Cpu,
    /// All rows of the columns that this rank owns.
    column_block: LocalPlan<T>,
    reduce_scatter: ReduceScatter<T>,
    partial_sums: Vec<T>,
    local_sums: Vec<T>,
}

impl<T: Scalar> DistCsr<T> {
    /// Plans each rank's products on its `device`. Collective.
    ///
    /// # Errors
    /// If a local part does not fit on its device.
    pub fn plan(&self, device: &impl VectorSpace) -> Result<DistPlan<T>> {
        self.plan_with(device, Split::Auto)
    }

    /// [`plan`](Self::plan) with a given split. Collective.
    ///
    /// # Errors
    /// As `plan`, and if `split` differs between ranks.
    pub fn plan_with(&self, device: &impl VectorSpace, split: Split) -> Result<DistPlan<T>> {
        device.install(|| precompiled!(DistPlan::<T>::new(self, &Device::from(device), split)))
    }
}

impl<T: Scalar> DistPlan<T> {
    fn new(a: &DistCsr<T>, device: &Device, split: Split) -> Result<Self> {
        let ranks = &a.ranks;
        ranks.check_equal_on_all_ranks("split", &[split as u64])?;
        let layout = if split == Split::Columns || split == Split::Auto && prefers_columns(a)? {
            Layout::Columns(ColumnLayout::new(a, device)?)
        } else {
            Layout::Rows(ranks.agree(RowLayout::new(a, Halo::from_matrix(a)?, device))?)
        };
        Ok(Self { ranks: ranks.clone(), local_shape: a.own_shape(), layout: layout.into() })
    }

    /// The split in use.
    pub fn split(&self) -> Split {
        match *self.layout.borrow() {
            Layout::Rows(_) => Split::Rows,
            Layout::Columns(_) => Split::Columns,
        }
    }

    fn multiply_vector(&self, alpha: T, x: &[T], beta: T, y: &mut Vec<T>) -> Result<()> {
        let length_check = check_spmv(self.local_shape, x.len(), y.len());
        let result = match &mut *self.layout.borrow_mut() {
            Layout::Rows(layout) if length_check.is_ok() => {
                layout.multiply_vector(&self.ranks, alpha, x, beta, y)
            }
            Layout::Columns(layout) if length_check.is_ok() => {
                layout.multiply_vector(alpha, x, beta, y)
            }
            // The other ranks wait for this rank's messages, even if its arguments are invalid.
            Layout::Rows(layout) => {
                let RowLayout { halo, send_buffer, ghost_values, .. } = layout;
                halo.exchange_values(&self.ranks, send_buffer, ghost_values, || Ok(()))
            }
            Layout::Columns(layout) => layout.reduce_to_local_sums(),
        };
        self.ranks.agree(length_check.and(result))
    }
}

impl<T: Scalar> Operator<T> for DistPlan<T> {
    type Vector = Vec<T>;

    /// The local shape.
    fn shape(&self) -> (usize, usize) {
        self.local_shape
    }

    fn apply(&self, alpha: T, x: &Vec<T>, beta: T, y: &mut Vec<T>) -> Result<()> {
        precompiled!(DistPlan::<T>::multiply_vector(self, alpha, &x[..], beta, y))
    }
}

/// Collective.
fn prefers_columns<T: Scalar>(a: &DistCsr<T>) -> Result<bool> {
    let (row_count, column_count) = a.shape();
    let ghost_count = a.ranks.sum_count(a.column_map.ghosts().len())? as f64;
    let remote_count = (a.ranks.size() - 1) as f64 * row_count.max(column_count) as f64;
    Ok(ghost_count > MAX_GHOST_FRACTION * remote_count
        && check_shape(row_count as usize, 0).is_ok())
}

impl<T: Scalar> RowLayout<T> {
    fn new(a: &DistCsr<T>, halo: Halo, device: &Device) -> Result<Self> {
        let (boundary_rows, off_diagonal_block) = extract_off_diagonal_block(a)?;
        Ok(Self {
            diagonal_block: LocalPlan::new(device, &a.own_block()?)?,
            send_buffer: allocate_buffer(halo.send_indices.len())?,
            ghost_values: allocate_buffer(off_diagonal_block.cols())?,
            boundary_sums: allocate_buffer(boundary_rows.len())?,
            off_diagonal_block: LocalPlan::new(device, &off_diagonal_block)?,
            halo,
            boundary_rows,
        })
    }

    fn multiply_vector(
        &mut self,
        ranks: &Ranks,
        alpha: T,
        x: &[T],
        beta: T,
        y: &mut [T],
    ) -> Result<()> {
        self.halo.fill_send_buffer(x, &mut self.send_buffer);
        self.halo.exchange_values(ranks, &self.send_buffer, &mut self.ghost_values, || {
            self.diagonal_block.apply(alpha, x, beta, y)
        })?;
        let sums = &mut self.boundary_sums;
        self.off_diagonal_block.apply(alpha, &self.ghost_values, T::ZERO, sums)?;
        for (&row, &sum) in self.boundary_rows.iter().zip(&*sums) {
            y[row as usize] += sum;
        }
        Ok(())
    }
}

/// The boundary rows of `a`, and their entries in ghost columns.
fn extract_off_diagonal_block<T: Scalar>(a: &DistCsr<T>) -> Result<(Vec<u32>, Csr<T>)> {
    let find_ghost_index = |&col: &u32| a.column_map.find_ghost_index(col as usize);
    let nnz = a.local.indices().iter().filter_map(find_ghost_index).count();
    let mut boundary_rows = alloc::with_capacity(nnz.min(a.local.rows()))?;
    let mut offsets = alloc::with_capacity(boundary_rows.capacity() + 1)?;
    let mut indices = alloc::with_capacity(nnz)?;
    let mut values = alloc::with_capacity(nnz)?;
    offsets.push(0);
    for (row, (row_columns, row_values)) in a.local.iter_rows().enumerate() {
        for (col, &value) in row_columns.iter().zip(row_values) {
            if let Some(ghost_index) = find_ghost_index(col) {
                indices.push(ghost_index as u32);
                values.push(value);
            }
        }
        if indices.len() > offsets[boundary_rows.len()] {
            boundary_rows.push(row as u32);
            offsets.push(indices.len());
        }
    }
    boundary_rows.shrink_to_fit();
    let block =
        Csr::new(boundary_rows.len(), a.column_map.ghosts().len(), offsets, indices, values)?;
    Ok((boundary_rows, block))
}

impl<T: Scalar> ColumnLayout<T> {
    /// The `Cpu` of `device` is installed. Collective.
    fn new(a: &DistCsr<T>, device: &Device) -> Result<Self> {
        let ranks = &a.ranks;
        let row_count = a.row_partition.total() as usize;
        ranks.agree(check_shape(row_count, 0))?;
        let counts =
            Vec::from_iter((0..ranks.size()).map(|rank| a.row_partition.count_owned(rank)));
        let reduce_scatter = ReduceScatter::commutative(ranks, &counts)?;
        let DistCsr { local: transpose, column_map, .. } = a.transpose()?;
        let build_layout = || {
            let column_count = transpose.rows();
            let (offsets, mut indices, values) = transpose.into_parts();
            indices.iter_mut().for_each(|row| *row = column_map.to_global(*row as usize) as u32);
            let block = Csr::new(column_count, row_count, offsets, indices, values)?.transpose()?;
            Ok(Self {
                cpu: Cpu::new(),
                column_block: LocalPlan::new(device, &block)?,
                reduce_scatter,
                partial_sums: allocate_buffer(row_count)?,
                local_sums: allocate_buffer(a.local.rows())?,
            })
        };
        ranks.agree(build_layout())
    }

    fn multiply_vector(&mut self, alpha: T, x: &[T], beta: T, y: &mut Vec<T>) -> Result<()> {
        // The reduction runs even after a local failure, because the other ranks wait for it.
        let local_result = self.column_block.apply(alpha, x, T::ZERO, &mut self.partial_sums);
        if beta == T::ZERO {
            return local_result.and(self.reduce_scatter.run(&self.partial_sums, y, T::add));
        }
        local_result.and(self.reduce_to_local_sums())?;
        self.cpu.axpby(Axpby::new(T::ONE, &self.local_sums, beta), y)
    }

    fn reduce_to_local_sums(&mut self) -> Result<()> {
        self.reduce_scatter.run(&self.partial_sums, &mut self.local_sums, T::add)
    }
}

impl<T: Scalar> Debug for DistPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistPlan")
            .field("local_shape", &self.local_shape)
            .field("split", &self.split())
            .finish_non_exhaustive()
    }
}
