//! Reads each format that `scipy.sparse.save_npz` writes: CSR, CSC, COO, BSR and DIA.
//!
//! CSR arrays are used as they are, CSC is transposed, and the other formats become triplets.

use std::io::{self, Read, Seek};

use zip::ZipArchive;
use zip::result::ZipError;

use crate::algebra::assembly::from_unsorted;
use crate::backend::Kernels;
use crate::error::{Error, Result, check_length};
use crate::host::alloc;
use crate::io::ReadOptions;
use crate::io::buffer::read_to_memory;
use crate::io::npy::NpyReader;
use crate::io::overflow::{OverflowCheck, assemble_checked};
use crate::io::unsupported::check_zip_members;
use crate::matrix::{Coo, Csr, Duplicates, check_offsets, check_size};
use crate::scalar::{Element, Scalar};

trait ReadSeek: Read + Seek {}
impl<S: Read + Seek> ReadSeek for S {}

pub(in crate::io) struct NpzReader {
    archive: ZipArchive<Box<dyn ReadSeek>>,
    /// In bytes. It bounds what is allocated for an array before its data is read.
    archive_size: usize,
    /// SciPy's name of the sparse format, such as `csr`.
    format: String,
    pub(in crate::io) is_complex: bool,
    /// Whether SciPy loads it as a sparse matrix, and not as a sparse array.
    pub(in crate::io) is_scipy_matrix: bool,
}

impl NpzReader {
    pub(in crate::io) fn open(mut input: impl Read + Seek + 'static) -> Result<Self> {
        let archive_size = input.seek(io::SeekFrom::End(0))? as usize;
        let archive =
            ZipArchive::new(Box::new(input) as Box<dyn ReadSeek>).map_err(io::Error::from)?;
        check_zip_members(|name| archive.index_for_name(name).is_some())?;
        let has_array_flag = archive.index_for_name("_is_array.npy").is_some();
        let mut reader = Self {
            archive,
            archive_size,
            format: String::new(),
            is_complex: false,
            is_scipy_matrix: false,
        };
        let format = reader.open_array("format")?.read_string()?;
        let is_complex = reader.open_array("data")?.is_complex();
        let is_scipy_matrix = !has_array_flag || reader.read_integers::<u32>("_is_array")? == [0];
        Ok(Self { format, is_complex, is_scipy_matrix, ..reader })
    }

    /// Buffers `stream` in memory, because a zip archive has its central directory at the end.
    pub(in crate::io) fn from_stream(stream: &mut dyn Read) -> Result<Self> {
        Self::open(io::Cursor::new(read_to_memory(stream, "a zip archive")?))
    }

    pub(in crate::io) fn read_matrix<T: Scalar>(mut self, options: &ReadOptions) -> Result<Csr<T>> {
        let shape = self.read_shape()?;
        check_size::<T>(shape, 0)?;
        let archive_size = self.archive_size;
        let data = self.open_array("data")?;
        let data_shape = data.shape.clone();
        let duplicates = match options.duplicates {
            // The sum of booleans is their disjunction.
            Duplicates::Sum if data.is_boolean() => Duplicates::Max,
            duplicates => duplicates,
        };
        let values = data.read_elements(archive_size, T::from_parts)?;
        let cpu = &options.cpu;
        let coo = match (&*self.format.clone(), &data_shape[..]) {
            (format @ ("csr" | "csc"), [_]) => {
                let check = OverflowCheck::new(cpu, &values, duplicates);
                let arrays =
                    (self.read_integers("indptr")?, self.read_integers("indices")?, values);
                let a = if format == "csr" {
                    from_unsorted(cpu, shape, arrays, duplicates)?
                } else {
                    cpu.transpose(&from_unsorted(cpu, (shape.1, shape.0), arrays, duplicates)?)?
                };
                return check.verify(cpu, a);
            }
            ("coo", [_]) => self.read_coo(shape, values)?,
            ("bsr", &[_, block_rows, block_cols]) if block_rows > 0 && block_cols > 0 => {
                self.read_bsr(shape, (block_rows, block_cols), values)?
            }
            ("dia", &[_, diagonal_len]) => self.read_dia(shape, diagonal_len, values)?,
            (format, _) => {
                return Err(Error::InvalidFile(format!(
                    "unsupported sparse format {format:?} with data of shape {data_shape:?}"
                )));
            }
        };
        assemble_checked(cpu, coo, duplicates)
    }

    /// A one-dimensional array becomes one row.
    fn read_shape(&mut self) -> Result<(usize, usize)> {
        match self.read_integers::<usize>("shape")?[..] {
            [len] => Ok((1, len)),
            [rows, cols] => Ok((rows, cols)),
            ref shape => Err(Error::InvalidFile(format!(
                "the array has {} dimensions, but must have 1 or 2",
                shape.len()
            ))),
        }
    }

    fn read_coo<T: Scalar>(
        &mut self,
        (rows, cols): (usize, usize),
        values: Vec<T>,
    ) -> Result<Coo<T>> {
        if self.archive.index_for_name("coords.npy").is_none() {
            let row_indices = self.read_integers("row")?;
            return Coo::from_arrays(rows, cols, row_indices, self.read_integers("col")?, values);
        }
        // `coords` concatenates the indices of each dimension.
        let mut row_indices = self.read_integers::<u32>("coords")?;
        let row_index_count = row_indices.len().saturating_sub(values.len());
        let col_indices = alloc::copy_slice(&row_indices[row_index_count..])?;
        row_indices.truncate(row_index_count);
        if row_indices.is_empty() && rows == 1 {
            row_indices = alloc::zeroed(values.len())?;
        }
        Coo::from_arrays(rows, cols, row_indices, col_indices, values)
    }

    fn read_bsr<T: Scalar>(
        &mut self,
        (rows, cols): (usize, usize),
        (block_rows, block_cols): (usize, usize),
        values: Vec<T>,
    ) -> Result<Coo<T>> {
        let offsets = self.read_integers::<usize>("indptr")?;
        let indices = self.read_integers::<u32>("indices")?;
        let block_len = block_rows.saturating_mul(block_cols);
        check_length("the array \"indptr\"", offsets.len(), rows / block_rows + 1)?;
        check_length("the array \"data\"", values.len(), indices.len().saturating_mul(block_len))?;
        check_offsets("row offsets", &offsets, indices.len())?;
        let mut coo = Coo::new(rows, cols)?;
        coo.reserve(values.len())?;
        for (block_row, &[start, end]) in offsets.array_windows().enumerate() {
            for block in start..end {
                let first_row = block_row * block_rows;
                let first_col = (indices[block] as usize).saturating_mul(block_cols);
                for (index, &value) in values[block * block_len..][..block_len].iter().enumerate() {
                    let col = first_col.saturating_add(index % block_cols);
                    coo.push(first_row + index / block_cols, col, value)?;
                }
            }
        }
        Ok(coo)
    }

    /// Zeros are dropped, because DIA does not distinguish them from padding.
    fn read_dia<T: Scalar>(
        &mut self,
        (rows, cols): (usize, usize),
        diagonal_len: usize,
        values: Vec<T>,
    ) -> Result<Coo<T>> {
        let offsets = self.read_integers::<i64>("offsets")?;
        let expected_len = offsets.len().saturating_mul(diagonal_len);
        check_length("the array \"data\"", values.len(), expected_len)?;
        let diagonals = offsets.iter().zip(values.chunks(diagonal_len.max(1)));
        let entries = diagonals.flat_map(|(&offset, diagonal)| {
            diagonal.iter().take(cols).enumerate().filter_map(move |(col, &value)| {
                let row = usize::try_from((col as i64).checked_sub(offset)?).ok()?;
                (row < rows && value != T::ZERO).then_some((row, col, value))
            })
        });
        Coo::from_triplets(rows, cols, entries)
    }

    fn open_array(&mut self, name: &str) -> Result<NpyReader<'_>> {
        match self.archive.by_name(&format!("{name}.npy")) {
            Ok(member) => NpyReader::open(format!("the array {name:?}"), Box::new(member)),
            Err(ZipError::FileNotFound) => Err(Error::InvalidFile(format!(
                "the zip archive has no {name}.npy, so it was not written by scipy.sparse.save_npz"
            ))),
            Err(error) => Err(Error::Io(error.into())),
        }
    }

    fn read_integers<E: Element + TryFrom<i64>>(&mut self, name: &str) -> Result<Vec<E>> {
        let archive_size = self.archive_size;
        self.open_array(name)?.read_elements(archive_size, |re, im| {
            E::try_from(re as i64).ok().filter(|_| re as i64 as f64 == re && im == 0.0)
        })
    }
}
