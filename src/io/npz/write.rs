//! Writes CSR arrays uncompressed, so that they load at the speed of a copy.
//!
//! Arrays that are not in memory as SciPy stores them are generated block by block, so the extra
//! memory is O(1).

use std::io::{self, BufWriter, Write};

use bytemuck::cast_slice;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::error::Result;
use crate::host::alloc;
use crate::io::Writer;
use crate::io::npy::{BLOCK_SIZE, get_dtype, write_header};
use crate::matrix::{CsrView, check_shape};
use crate::scalar::{Element, Scalar};

pub(in crate::io) fn write_matrix<T: Scalar>(
    options: &Writer,
    output: &mut dyn Write,
    a: CsrView<'_, T>,
) -> Result<()> {
    let fill_offsets = |start: usize, block: &mut [i32]| {
        block.iter_mut().zip(&a.offsets()[start..]).for_each(|(to, &from)| *to = from as i32);
    };
    // With 64-bit offsets SciPy also widens the column indices, so they are used only if needed.
    let offsets = if a.nnz() <= i32::MAX as usize {
        Array::from_generator(a.rows() + 1, &fill_offsets)
    } else {
        Array::from_slice(a.offsets())
    };
    let arrays = [offsets, Array::from_slice(a.indices()), Array::from_slice(a.values())];
    write_archive(options, output, a.shape(), arrays)
}

/// Writes `vector` as one column in which every entry is stored.
pub(in crate::io) fn write_vector<T: Scalar>(
    options: &Writer,
    output: &mut dyn Write,
    vector: &[T],
) -> Result<()> {
    check_shape(vector.len(), 1)?;
    let fill_offsets = |start: usize, block: &mut [i32]| {
        block.iter_mut().zip(start..).for_each(|(offset, row)| *offset = row as i32);
    };
    let fill_indices = |_, block: &mut [i32]| block.fill(0);
    let arrays = [
        Array::from_generator(vector.len() + 1, &fill_offsets),
        Array::from_generator(vector.len(), &fill_indices),
        Array::from_slice(vector),
    ];
    write_archive(options, output, (vector.len(), 1), arrays)
}

/// Fills a block with the elements that start at an index.
type Generator<'a> = dyn Fn(usize, &mut [i32]) + 'a;

struct Array<'a> {
    dtype: String,
    /// `None` for a scalar.
    len: Option<usize>,
    data: ArrayData<'a>,
}

enum ArrayData<'a> {
    Bytes(&'a [u8]),
    Generated(usize, &'a Generator<'a>),
}

impl<'a> Array<'a> {
    fn from_scalar(dtype: &str, bytes: &'a [u8]) -> Self {
        Self { dtype: dtype.into(), len: None, data: ArrayData::Bytes(bytes) }
    }

    fn from_slice<E: Element>(elements: &'a [E]) -> Self {
        let data = ArrayData::Bytes(cast_slice(elements));
        Self { dtype: get_dtype::<E>(), len: Some(elements.len()), data }
    }

    fn from_generator(len: usize, generator: &'a Generator<'a>) -> Self {
        Self {
            dtype: get_dtype::<i32>(),
            len: Some(len),
            data: ArrayData::Generated(len, generator),
        }
    }

    fn size_in_bytes(&self) -> usize {
        match self.data {
            ArrayData::Bytes(bytes) => bytes.len(),
            ArrayData::Generated(len, _) => len * size_of::<i32>(),
        }
    }

    fn for_each_block(&self, mut write_block: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match self.data {
            ArrayData::Bytes(bytes) => bytes.chunks(BLOCK_SIZE).try_for_each(write_block),
            ArrayData::Generated(len, generator) => {
                let block_len = BLOCK_SIZE / size_of::<i32>();
                let mut buffer = alloc::zeroed(len.min(block_len))?;
                (0..len).step_by(block_len).try_for_each(|start| {
                    let block = &mut buffer[..block_len.min(len - start)];
                    generator(start, block);
                    write_block(cast_slice(block))
                })
            }
        }
    }
}

fn write_archive(
    options: &Writer,
    output: &mut dyn Write,
    (rows, cols): (usize, usize),
    [offsets, indices, values]: [Array<'_>; 3],
) -> Result<()> {
    let shape = [rows as i64, cols as i64];
    let is_array = [u8::from(!options.scipy_matrix)];
    let members = [
        ("format", Array::from_scalar("S3", b"csr")),
        ("_is_array", Array::from_scalar("b1", &is_array)),
        ("shape", Array::from_slice(&shape)),
        ("indptr", offsets),
        ("indices", indices),
        ("data", values),
    ];
    let total_bytes = members.iter().map(|(_, array)| array.size_in_bytes()).sum();
    let mut written_bytes = 0;
    let member_options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let mut buffered_output = BufWriter::new(output);
    let mut archive = ZipWriter::new_stream(&mut buffered_output);
    for (name, array) in members {
        archive.start_file(format!("{name}.npy"), member_options).map_err(io::Error::from)?;
        write_header(&mut archive, &array.dtype, array.len)?;
        array.for_each_block(|block| {
            archive.write_all(block)?;
            written_bytes += block.len();
            options.report_progress(written_bytes, total_bytes)
        })?;
    }
    archive.finish().map_err(io::Error::from)?;
    Ok(buffered_output.flush()?)
}
