//! A `.npy` file on its own: a dense vector, or a dense matrix whose zeros are dropped.

mod array;

use std::io::{Read, Write};

pub(super) use array::{NpyReader, get_dtype, write_header};

use super::Writer;
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::matrix::{Csr, check_size};
use crate::scalar::Scalar;

/// The bytes written between two progress reports.
pub(super) const BLOCK_SIZE: usize = 1 << 20;

pub(super) fn is_npy(prefix: &[u8]) -> bool {
    prefix.starts_with(array::MAGIC)
}

pub(super) struct DenseReader<'a> {
    array: NpyReader<'a>,
    /// A one-dimensional array is one column.
    pub(super) shape: (usize, usize),
    /// In bytes, or 0 for a stream. It bounds what is allocated before the data is read.
    file_size: usize,
}

impl<'a> DenseReader<'a> {
    pub(super) fn open(input: Box<dyn Read + 'a>, file_size: Option<u64>) -> Result<Self> {
        let array = NpyReader::open("the array".into(), input)?;
        let shape = match array.shape[..] {
            [] => (1, 1),
            [len] => (len, 1),
            [rows, cols] => (rows, cols),
            ref shape => {
                return Err(Error::InvalidFile(format!(
                    "the array has {} dimensions, but must have 1 or 2",
                    shape.len()
                )));
            }
        };
        Ok(Self { array, shape, file_size: file_size.unwrap_or(0) as usize })
    }

    pub(super) fn is_complex(&self) -> bool {
        self.array.is_complex()
    }

    /// All values, in row-major order.
    pub(super) fn read_values<T: Scalar>(self) -> Result<Vec<T>> {
        self.array.read_elements(self.file_size, T::from_parts)
    }

    pub(super) fn read_matrix<T: Scalar>(self, cpu: &Cpu) -> Result<Csr<T>> {
        let (rows, cols) = self.shape;
        check_size::<T>((rows, cols), 0)?;
        let values = self.read_values::<T>()?;
        cpu.install(|| Csr::from_dense(rows, cols, &values))
    }
}

pub(super) fn write_vector<T: Scalar>(
    options: &Writer,
    output: &mut dyn Write,
    vector: &[T],
) -> Result<()> {
    write_header(output, &get_dtype::<T>(), Some(vector.len()))?;
    let bytes: &[u8] = bytemuck::cast_slice(vector);
    let mut written_bytes = 0;
    for block in bytes.chunks(BLOCK_SIZE) {
        output.write_all(block)?;
        written_bytes += block.len();
        options.report_progress(written_bytes, bytes.len())?;
    }
    Ok(output.flush()?)
}
