//! CSR matrices in GPU memory, as panels of consecutive rows.

use std::ops::Range;

use super::panel::{Panel, partition_rows, with_first_rows};
use super::runtime::{ProgramBuilder, Shader, arguments, kernels};
use super::{Gpu, GpuVec};
use crate::error::{Error, Result, check_length};
use crate::host::alloc;
use crate::matrix::{Csr, CsrView, MatrixRef, check_growth, check_size};
use crate::precompiled::precompiled;
use crate::scalar::{Element, Scalar};

/// A CSR matrix in a GPU's memory, made by [`Gpu::upload_matrix`] or by a product there.
#[derive(Debug)]
pub struct GpuCsr<T> {
    pub(crate) gpu: Gpu,
    pub(super) cols: usize,
    /// At least one.
    pub(super) panels: Vec<Panel<T>>,
}

/// The pattern of consecutive rows of a [`GpuCsr`], made by [`GpuCsr::copy_pattern`].
#[derive(Debug)]
#[non_exhaustive]
pub struct GpuPatternPanel {
    /// The index of the panel's first row in the matrix.
    pub first_row: usize,
    /// The start of each of its rows in `indices`, followed by the number of its entries.
    pub offsets: GpuVec<u32>,
    /// The column of each entry.
    pub indices: GpuVec<u32>,
}

impl Gpu {
    /// Copies a matrix to the device, to multiply or transpose it there. One that is larger than a
    /// storage binding is split by rows.
    ///
    /// # Errors
    /// If the device lacks the scalar type or the memory, or one row is larger than a binding.
    pub fn upload_matrix<'a, T: Scalar>(
        &self,
        a: impl Into<MatrixRef<'a, T>>,
    ) -> Result<GpuCsr<T>> {
        precompiled!(GpuCsr::<T>::upload(self, a.into()))
    }

    /// `a` as CSR on the host. Another format is converted on the device, into `converted`.
    pub(super) fn as_csr<'a, T: Scalar>(
        &self,
        a: MatrixRef<'a, T>,
        converted: &'a mut Option<Csr<T>>,
    ) -> Result<CsrView<'a, T>> {
        match a {
            MatrixRef::Csr(a) => Ok(a),
            _ => Ok(converted.insert(self.upload_matrix(a)?.download()?).view()),
        }
    }

    pub(super) fn fits_one_panel<T>(&self, offsets: &[usize]) -> bool {
        partition_rows(self, offsets, self.capacity::<T>()).len() == 1
    }

    fn upload_panels<T: Scalar>(&self, a: CsrView<'_, T>) -> Result<Vec<Panel<T>>> {
        let panels = partition_rows(self, a.offsets(), self.capacity::<T>());
        panels.into_iter().map(|rows| self.upload_panel(a, rows)).collect()
    }

    pub(super) fn upload_panel<T: Scalar>(
        &self,
        a: CsrView<'_, T>,
        rows: Range<usize>,
    ) -> Result<Panel<T>> {
        let offsets = &a.offsets()[rows.start..=rows.end];
        let entries = offsets[0]..offsets[rows.len()];
        let indices = self.upload_vector(&a.indices()[entries.clone()])?;
        Panel::from_entries(self, offsets, indices, self.upload_vector(&a.values()[entries])?)
    }

    /// Uploads one of CSR5's arrays, and puts it in row order.
    fn upload_in_row_order<E: Element>(&self, tiled: &[E]) -> Result<GpuVec<E>> {
        let input = self.upload_vector(tiled)?;
        let output = self.create_vector(tiled.len())?;
        let arguments = arguments![nnz = tiled.len(), input = &input, output = &output];
        let mut builder = ProgramBuilder::new(self);
        builder.add_for_each(&Shader::new::<E>(&kernels::UNTILE), tiled.len(), &arguments)?;
        builder.submit_now()?;
        Ok(output)
    }
}

impl<T: Scalar> GpuCsr<T> {
    fn upload(gpu: &Gpu, a: MatrixRef<'_, T>) -> Result<Self> {
        let (panels, cols) = match a {
            MatrixRef::Csr(a) => (gpu.upload_panels(a)?, a.cols()),
            // Panels are split between rows, and so through tiles.
            MatrixRef::Csr5(a) if !gpu.fits_one_panel::<T>(a.offsets()) => {
                (gpu.upload_panels(a.to_csr()?.view())?, a.cols())
            }
            MatrixRef::Csr5(a) => {
                let indices = gpu.upload_in_row_order(a.indices())?;
                let values = gpu.upload_in_row_order(a.values())?;
                let panel = Panel::from_entries(gpu, a.offsets(), indices, values)?;
                (vec![panel], a.cols())
            }
            MatrixRef::Adjoint(a) if T::TYPE.is_complex() => {
                let mut conjugate = a.to_csr();
                conjugate.values_mut().iter_mut().for_each(|value| *value = value.conjugate());
                return gpu.upload_matrix::<T>(conjugate.t());
            }
            MatrixRef::Transposed(a) | MatrixRef::Adjoint(a) => {
                return gpu.upload_matrix::<T>(MatrixRef::Csr(a))?.transpose();
            }
        };
        Ok(Self { gpu: gpu.clone(), cols, panels })
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.panels.iter().map(Panel::row_count).sum(), self.cols)
    }

    /// The number of stored entries.
    pub fn nnz(&self) -> usize {
        self.panels.iter().map(Panel::nnz).sum()
    }

    /// Waits for the matrix, and copies it to the host.
    ///
    /// # Errors
    /// If it would pass the memory limit, or the device failed.
    pub fn download(&self) -> Result<Csr<T>> {
        check_size::<T>(self.shape(), self.nnz() as u64)?;
        let mut download = Download::new(self.shape());
        self.panels.iter().try_for_each(|panel| download.append(&self.gpu, panel))?;
        download.finish()
    }

    /// The values in CSR order, for the caller's shader to read or write. They are one vector if
    /// the matrix was uploaded and fits a storage binding, and else several that follow each other.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &GpuVec<T>> {
        self.panels.iter().map(|panel| &panel.values)
    }

    /// A copy of the pattern on the device, for the caller's shader: one panel for each vector of
    /// [`values`](Self::values). It is a copy because our kernels index by the original unchecked.
    ///
    /// # Errors
    /// If the device cannot hold it.
    pub fn copy_pattern(&self) -> Result<Vec<GpuPatternPanel>> {
        let copy_panel = |(first_row, panel): (usize, &Panel<T>)| {
            let Panel { offsets, indices, .. } =
                Panel::concatenate(&self.gpu, std::slice::from_ref(panel))?;
            Ok(GpuPatternPanel { first_row, offsets, indices })
        };
        with_first_rows(&self.panels).map(copy_panel).collect()
    }

    /// Another handle to the same memory.
    pub(super) fn share(&self) -> Self {
        Self {
            gpu: self.gpu.clone(),
            cols: self.cols,
            panels: self.panels.iter().map(Panel::share).collect(),
        }
    }

    /// Replaces the values, given in CSR order, before the next submission runs.
    ///
    /// # Errors
    /// If there is not one value per entry.
    pub fn set_values(&mut self, mut values: &[T]) -> Result<()> {
        check_length("the array of values", values.len(), self.nnz())?;
        self.panels.iter_mut().try_for_each(|panel| {
            let panel_values = values.split_off(..panel.nnz()).unwrap_or_default();
            self.gpu.overwrite(&mut panel.values, panel_values)
        })
    }

    /// Waits for the values, and copies them to the host.
    pub(super) fn read_values(&self, mut values: &mut [T]) -> Result<()> {
        self.values().try_for_each(|vector| {
            self.gpu.read_into(vector, values.split_off_mut(..vector.len()).unwrap_or_default())
        })
    }
}

/// A matrix that is being copied to the host, a panel at a time.
pub(super) struct Download<T> {
    shape: (usize, usize),
    offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<T>,
}

impl<T: Scalar> Download<T> {
    pub(super) fn new(shape: (usize, usize)) -> Self {
        Self { shape, offsets: vec![0], indices: Vec::new(), values: Vec::new() }
    }

    pub(super) fn append(&mut self, gpu: &Gpu, panel: &Panel<T>) -> Result<()> {
        let first_entry = self.indices.len();
        check_growth::<T>(self.shape, first_entry as u64, (first_entry + panel.nnz()) as u64)?;
        alloc::grow(&mut self.offsets, panel.row_count())?;
        gpu.read_chunks(&panel.offsets, 1..panel.offsets.len(), |ends| {
            self.offsets.extend(ends.iter().map(|&end| first_entry + end as usize));
        })?;
        gpu.read_and_append(&panel.indices, &mut self.indices)?;
        gpu.read_and_append(&panel.values, &mut self.values)
    }

    /// Validates the arrays, because the CPU's kernels must not have to trust a driver.
    pub(super) fn finish(mut self) -> Result<Csr<T>> {
        self.indices.shrink_to_fit();
        self.values.shrink_to_fit();
        Csr::new(self.shape.0, self.shape.1, self.offsets, self.indices, self.values)
            .map_err(|error| Error::Gpu(format!("it returned a malformed matrix: {error}")))
    }
}
