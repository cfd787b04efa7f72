//! SpMV, `y = αAx + βy`: on sliced ELLPACK, or as a segmented sum of the products of CSR or CSR5.

mod sliced;
mod sliced_plan;

use std::borrow::Cow;
use std::ops::Range;

use sliced_plan::SlicedPlan;
#[cfg(test)]
pub(super) use sliced_plan::build_shader as build_sliced_shader;

use super::panel::{Panel, partition_rows};
use super::primitives::segsum::{SegmentedSumPlan, describe_scaled_output};
use super::runtime::{Arguments, ProgramBuilder, arguments, check_distinct_buffers, kernels};
use super::{Gpu, GpuCsr, GpuProgram, GpuVec};
use crate::backend::{Format, Operator, Plan, check_spmv};
use crate::error::{Result, check_length};
use crate::host::{Threads, alloc};
use crate::matrix::{Csr, CsrView, MatrixRef, SparsityPattern, csr5};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// A matrix prepared for repeated SpMV on a GPU, made by [`Backend::plan`](crate::Backend::plan)
/// or [`GpuCsr::plan`].
///
/// Its buffers never move, so a program that was prepared or captured from it sees every later
/// [`set_values`](Plan::set_values).
#[derive(Debug)]
pub struct GpuPlan<T> {
    gpu: Gpu,
    shape: (usize, usize),
    panels: Vec<PanelPlan<T>>,
    /// `None` only in a plan for one call.
    source: Option<Source<T>>,
}

/// What a plan was made from, which [`Operator::to_matrix`] needs.
#[derive(Debug)]
enum Source<T> {
    Host(SparsityPattern),
    Device(GpuCsr<T>),
}

#[derive(Debug)]
struct PanelPlan<T> {
    row_count: usize,
    nnz: usize,
    layout: Layout<T>,
}

#[derive(Debug)]
enum Layout<T> {
    Sliced(SlicedPlan<T>),
    /// CSR, or with `is_tiled` CSR5.
    Segmented {
        sums: SegmentedSumPlan<T>,
        indices: GpuVec<u32>,
        values: GpuVec<T>,
        is_tiled: bool,
    },
}

impl<T: Scalar> PanelPlan<T> {
    /// Shares the memory of `panel`, whose entries are in CSR5's order if `is_tiled`.
    fn from_panel(gpu: &Gpu, panel: &Panel<T>, is_tiled: bool) -> Result<Self> {
        let mut setup = ProgramBuilder::new(gpu);
        let sums = panel.add_row_sum_analysis(&mut setup)?;
        setup.submit_now()?;
        let indices = panel.indices.share();
        let values = panel.values.share();
        let layout = Layout::Segmented { sums, indices, values, is_tiled };
        Ok(Self { row_count: panel.row_count(), nnz: panel.nnz(), layout })
    }

    /// `indices` and `values` are in CSR5's order.
    fn from_tiles(gpu: &Gpu, offsets: &[usize], indices: &[u32], values: &[T]) -> Result<Self> {
        let panel = Panel::from_entries(
            gpu,
            offsets,
            gpu.upload_vector(indices)?,
            gpu.upload_vector(values)?,
        )?;
        Self::from_panel(gpu, &panel, true)
    }

    fn from_rows(gpu: &Gpu, a: CsrView<'_, T>, rows: Range<usize>, format: Format) -> Result<Self> {
        let offsets = &a.offsets()[rows.start..=rows.end];
        let entries = offsets[0]..offsets[rows.len()];
        let indices = &a.indices()[entries.clone()];
        let values = &a.values()[entries];
        if format == Format::Csr5 {
            let indices = csr5::in_tile_order(&Threads::default(), indices)?;
            return Self::from_tiles(
                gpu,
                offsets,
                &indices,
                &csr5::in_tile_order(&Threads::default(), values)?,
            );
        }
        if format == Format::Auto
            && let Some(plan) = SlicedPlan::new(gpu, offsets, indices, values)?
        {
            return Ok(Self {
                row_count: rows.len(),
                nnz: indices.len(),
                layout: Layout::Sliced(plan),
            });
        }
        Self::from_panel(gpu, &gpu.upload_panel(a, rows)?, false)
    }

    fn add_product(
        &self,
        builder: &mut ProgramBuilder,
        x: &GpuVec<T>,
        output: &Arguments,
    ) -> Result<()> {
        match &self.layout {
            Layout::Sliced(plan) => plan.add_product(builder, x, output),
            Layout::Segmented { sums, indices, values, is_tiled } => {
                let terms = arguments![indices = indices, values = values, x = x];
                sums.add_sums(builder, &kernels::SEGSUM_PRODUCTS, *is_tiled, &terms, output)
            }
        }
    }

    /// Waits for the values, and copies them to the host in CSR order.
    fn read_values(&self, gpu: &Gpu, output: &mut [T]) -> Result<()> {
        match &self.layout {
            Layout::Sliced(plan) => plan.read_values(gpu, output)?,
            Layout::Segmented { values, is_tiled, .. } => {
                gpu.read_into(values, output)?;
                if *is_tiled {
                    output.copy_from_slice(&csr5::in_row_order(&Threads::default(), output)?);
                }
            }
        }
        Ok(())
    }

    fn set_values(&mut self, gpu: &Gpu, new_values: &[T]) -> Result<()> {
        match &mut self.layout {
            Layout::Sliced(plan) => plan.set_values(gpu, new_values),
            Layout::Segmented { values, is_tiled: false, .. } => gpu.overwrite(values, new_values),
            Layout::Segmented { values, .. } => {
                gpu.overwrite(values, &csr5::in_tile_order(&Threads::default(), new_values)?)
            }
        }
    }
}

impl<T: Scalar> Panel<T> {
    /// Adds the analysis for sums over this panel's rows.
    pub(super) fn add_row_sum_analysis(
        &self,
        builder: &mut ProgramBuilder,
    ) -> Result<SegmentedSumPlan<T>> {
        SegmentedSumPlan::add_analysis(builder, &self.offsets, self.nnz(), self.may_have_empty_rows)
    }
}

impl<T: Scalar> GpuCsr<T> {
    /// A plan in CSR that shares this matrix's memory. It sees what is written to the matrix's
    /// [`values`](Self::values), and its [`set_values`](Plan::set_values) changes the matrix.
    ///
    /// # Errors
    /// If the device cannot hold its scratch.
    pub fn plan(&self) -> Result<GpuPlan<T>> {
        let panels = self.panels.iter().map(|panel| PanelPlan::from_panel(&self.gpu, panel, false));
        Ok(GpuPlan {
            gpu: self.gpu.clone(),
            shape: self.shape(),
            panels: panels.collect::<Result<_>>()?,
            source: Some(Source::Device(self.share())),
        })
    }
}

impl<T: Scalar> GpuPlan<T> {
    pub(super) fn new(gpu: &Gpu, a: MatrixRef<'_, T>, format: Format) -> Result<Self> {
        // The host builds the layout, so it needs the entries in row order.
        let mut converted = None;
        let a = gpu.as_csr(a, &mut converted)?;
        // A third of a binding is left for the padding of sliced ELLPACK.
        let max_nnz = gpu.capacity::<T>() / 3 * if format == Format::Auto { 2 } else { 3 };
        let panels = partition_rows(gpu, a.offsets(), max_nnz).into_iter();
        let panels = panels.map(|rows| PanelPlan::from_rows(gpu, a, rows, format));
        let source = Some(Source::Host(SparsityPattern::from_view(a)?));
        Ok(Self {
            gpu: gpu.clone(),
            shape: a.shape(),
            panels: panels.collect::<Result<_>>()?,
            source,
        })
    }

    /// A plan in the format that `a` has.
    pub(super) fn from_stored(gpu: &Gpu, a: MatrixRef<'_, T>) -> Result<Self> {
        match a {
            MatrixRef::Csr5(a) if gpu.fits_one_panel::<T>(a.offsets()) => {
                let panel = PanelPlan::from_tiles(gpu, a.offsets(), a.indices(), a.values())?;
                Ok(Self { gpu: gpu.clone(), shape: a.shape(), panels: vec![panel], source: None })
            }
            _ => gpu.upload_matrix(a)?.plan(),
        }
    }

    fn download(&self) -> Result<Option<Csr<T>>> {
        match &self.source {
            Some(Source::Host(pattern)) => {
                let mut values = alloc::zeroed(pattern.nnz())?;
                let mut remainder = &mut values[..];
                for panel in &self.panels {
                    let output = remainder.split_off_mut(..panel.nnz).unwrap_or_default();
                    panel.read_values(&self.gpu, output)?;
                }
                Csr::from_pattern(pattern.clone(), values).map(Some)
            }
            Some(Source::Device(matrix)) => matrix.download().map(Some),
            None => Ok(None),
        }
    }

    /// Prepares `y = alpha·A·x + beta·y`, to be recorded into an encoder or submitted.
    ///
    /// # Errors
    /// If `x` or `y` has the wrong length, or they share a buffer.
    pub fn prepare(
        &self,
        alpha: T,
        x: &GpuVec<T>,
        beta: T,
        y: &mut GpuVec<T>,
    ) -> Result<GpuProgram> {
        check_spmv(self.shape, x.len(), y.len())?;
        check_distinct_buffers(x.region(), y.region())?;
        let mut builder = ProgramBuilder::new(&self.gpu);
        let mut first_row = 0;
        for panel in &self.panels {
            panel.add_product(
                &mut builder,
                x,
                &describe_scaled_output(y, first_row, alpha, beta),
            )?;
            first_row += panel.row_count;
        }
        builder.finish()
    }
}

impl<T: Scalar> Operator<T> for GpuPlan<T> {
    type Vector = GpuVec<T>;

    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// Submits the product, and does not wait for it.
    fn apply(&self, alpha: T, x: &GpuVec<T>, beta: T, y: &mut GpuVec<T>) -> Result<()> {
        precompiled!(GpuPlan::<T>::prepare(self, alpha, x, beta, y))?.submit()
    }

    fn to_matrix(&self) -> Result<Option<Cow<'_, Csr<T>>>> {
        Ok(precompiled!(GpuPlan::<T>::download(self))?.map(Cow::Owned))
    }

    fn is_recordable(&self) -> bool {
        true
    }
}

impl<T: Scalar> Plan<T> for GpuPlan<T> {
    fn set_values(&mut self, mut values: &[T]) -> Result<()> {
        let nnz = self.panels.iter().map(|panel| panel.nnz).sum();
        check_length("the array of values", values.len(), nnz)?;
        self.panels.iter_mut().try_for_each(|panel| {
            panel.set_values(&self.gpu, values.split_off(..panel.nnz).unwrap_or_default())
        })
    }
}
