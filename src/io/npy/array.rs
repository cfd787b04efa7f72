//! NumPy's `.npy` format: a header in the syntax of a Python dictionary, and then the raw data.
//!
//! Data of the requested type is read in place. Other types are converted through `f64`.

use std::io::{self, Read, Write};

use crate::error::{Error, Result};
use crate::host::alloc;
use crate::memory;
use crate::scalar::{Element, ElementType};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_LEN: usize = 1 << 16;
/// The elements that are read and converted at a time.
const BLOCK_LEN: usize = 1 << 15;
const NATIVE_BYTE_ORDER: char = if cfg!(target_endian = "little") { '<' } else { '>' };

/// An array whose header has been read.
pub(in crate::io) struct NpyReader<'a> {
    /// How error messages refer to the array.
    description: String,
    /// NumPy's type code without the byte order, such as `f8`.
    dtype: String,
    is_native_endian: bool,
    is_fortran_order: bool,
    pub(in crate::io) shape: Vec<usize>,
    input: Box<dyn Read + 'a>,
}

/// NumPy's type code for `E`. All integers count as signed, as SciPy's indices are.
pub(in crate::io) fn get_dtype<E: Element>() -> String {
    let kind = match E::TYPE {
        ElementType::F32 | ElementType::F64 => 'f',
        ElementType::Complex32 | ElementType::Complex64 => 'c',
        _ => 'i',
    };
    format!("{kind}{}", size_of::<E>())
}

/// Writes the header of a one-dimensional array, or of a scalar if `len` is `None`.
pub(in crate::io) fn write_header(
    output: &mut dyn Write,
    dtype: &str,
    len: Option<usize>,
) -> io::Result<()> {
    let byte_order = if dtype.starts_with(['b', 'S']) { '|' } else { NATIVE_BYTE_ORDER };
    let shape = len.map_or_default(|len| format!("{len},"));
    let dictionary =
        format!("{{'descr': '{byte_order}{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    // Version 1.0, and a header length that aligns the data at byte 128.
    output.write_all(&[MAGIC, &[1, 0, 118, 0], format!("{dictionary:117}\n").as_bytes()].concat())
}

impl<'a> NpyReader<'a> {
    pub(in crate::io) fn open(description: String, mut input: Box<dyn Read + 'a>) -> Result<Self> {
        let create_error = || Error::InvalidFile(format!("{description} has no valid .npy header"));
        let mut preamble = [0; 8];
        input.read_exact(&mut preamble)?;
        let major_version = preamble[MAGIC.len()];
        let mut header_len = [0; 4];
        input.read_exact(&mut header_len[..if major_version == 1 { 2 } else { 4 }])?;
        let header_len = u32::from_le_bytes(header_len) as usize;
        if !preamble.starts_with(MAGIC) || header_len > MAX_HEADER_LEN {
            return Err(create_error());
        }
        let mut header = vec![0; header_len];
        input.read_exact(&mut header)?;
        let header = String::from_utf8_lossy(&header).replace(' ', "");
        let find_value = |key: &str, end: char| Some(header.split_once(key)?.1.split_once(end)?.0);
        let (byte_order, dtype) = find_value("'descr':'", '\'')
            .and_then(|descriptor| descriptor.split_at_checked(1))
            .ok_or_else(create_error)?;
        let shape = find_value("'shape':(", ')')
            .ok_or_else(create_error)?
            .split_terminator(',')
            // Python 2 wrote an L after a long integer.
            .map(|dimension| dimension.trim_end_matches('L').parse().map_err(|_| create_error()))
            .collect::<Result<_>>()?;
        Ok(Self {
            description,
            dtype: dtype.into(),
            is_native_endian: byte_order.starts_with([NATIVE_BYTE_ORDER, '|', '=']),
            is_fortran_order: header.contains("'fortran_order':True"),
            shape,
            input,
        })
    }

    pub(in crate::io) fn is_complex(&self) -> bool {
        self.dtype.starts_with('c')
    }

    pub(in crate::io) fn is_boolean(&self) -> bool {
        self.dtype == "b1"
    }

    /// Reads a short alphanumeric string, stored as bytes or as UTF-32.
    pub(in crate::io) fn read_string(self) -> Result<String> {
        let mut bytes = Vec::new();
        self.input.take(64).read_to_end(&mut bytes)?;
        Ok(bytes.into_iter().filter(u8::is_ascii_alphanumeric).map(char::from).collect())
    }

    /// Reads the elements in row-major order. Unless they have the type `E`, `convert` maps the
    /// real and imaginary part of each to `E`.
    ///
    /// The header's shape is not trusted: at most `max_preallocated_len` elements are allocated
    /// before they are read.
    pub(in crate::io) fn read_elements<E: Element>(
        mut self,
        max_preallocated_len: usize,
        convert: impl Fn(f64, f64) -> Option<E>,
    ) -> Result<Vec<E>> {
        let description = self.description.clone();
        let len = self.shape.iter().fold(1, |len: usize, &dimension| len.saturating_mul(dimension));
        let check_memory_limit =
            || memory::check_allocation(alloc::size_of_array::<E>(len as u64), &description);
        check_memory_limit()?;
        let needs_conversion = !self.is_native_endian || self.dtype != get_dtype::<E>();
        let parts_per_element = if self.is_complex() { 2 } else { 1 };
        let mut elements = alloc::zeroed(len.min(max_preallocated_len))?;
        for start in (0..len).step_by(BLOCK_LEN) {
            let end = len.min(start + BLOCK_LEN);
            if let Some(additional @ 1..) = end.checked_sub(elements.len()) {
                alloc::grow(&mut elements, additional)?;
                elements.resize(end, E::ZERO);
            }
            let block = &mut elements[start..end];
            if !needs_conversion {
                self.input.read_exact(bytemuck::cast_slice_mut(block))?;
                continue;
            }
            let parts = self.read_as_f64(block.len() * parts_per_element)?;
            for (element, parts) in block.iter_mut().zip(parts.chunks_exact(parts_per_element)) {
                *element =
                    convert(parts[0], parts.get(1).copied().unwrap_or(0.0)).ok_or_else(|| {
                        Error::InvalidFile(format!(
                            "{description} contains {parts:?}, which does not fit {}",
                            E::TYPE
                        ))
                    })?;
            }
        }
        // A zip member's checksum is verified when its end is reached.
        if self.input.read(&mut [0])? > 0 {
            return Err(Error::InvalidFile(format!(
                "{description} is longer than its header declares"
            )));
        }
        if !self.is_fortran_order {
            return Ok(elements);
        }
        check_memory_limit()?;
        convert_to_row_major(&elements, &self.shape)
    }

    /// Reads `count` real numbers, or parts of complex numbers.
    fn read_as_f64(&mut self, count: usize) -> Result<Vec<f64>> {
        match &*self.dtype {
            "b1" | "u1" => self.decode(count, |bytes| u8::from_ne_bytes(bytes).into()),
            "u2" => self.decode(count, |bytes| u16::from_ne_bytes(bytes).into()),
            "u4" => self.decode(count, |bytes| u32::from_ne_bytes(bytes).into()),
            "u8" => self.decode(count, |bytes| u64::from_ne_bytes(bytes) as f64),
            "i1" => self.decode(count, |bytes| i8::from_ne_bytes(bytes).into()),
            "i2" => self.decode(count, |bytes| i16::from_ne_bytes(bytes).into()),
            "i4" => self.decode(count, |bytes| i32::from_ne_bytes(bytes).into()),
            "i8" => self.decode(count, |bytes| i64::from_ne_bytes(bytes) as f64),
            "f2" => self.decode(count, |bytes| decode_f16(u16::from_ne_bytes(bytes))),
            "f4" | "c8" => self.decode(count, |bytes| f32::from_ne_bytes(bytes).into()),
            "f8" | "c16" => self.decode(count, f64::from_ne_bytes),
            dtype => Err(Error::InvalidFile(format!(
                "{} has the unsupported dtype {dtype:?}: save it as integers, or as \
                 floats of at most 64 bits",
                self.description
            ))),
        }
    }

    fn decode<const SIZE: usize>(
        &mut self,
        count: usize,
        from_native_bytes: impl Fn([u8; SIZE]) -> f64,
    ) -> Result<Vec<f64>> {
        let mut numbers = alloc::zeroed::<[u8; SIZE]>(count)?;
        self.input.read_exact(numbers.as_flattened_mut())?;
        if !self.is_native_endian {
            numbers.iter_mut().for_each(|bytes| bytes.reverse());
        }
        alloc::collect_exact(numbers.into_iter().map(from_native_bytes))
    }
}

fn convert_to_row_major<E: Copy>(column_major: &[E], shape: &[usize]) -> Result<Vec<E>> {
    alloc::collect_exact((0..column_major.len()).map(|mut row_major_index| {
        let mut column_major_index = 0;
        for dimension in shape.iter().rev() {
            column_major_index = column_major_index * dimension + row_major_index % dimension;
            row_major_index /= dimension;
        }
        column_major[column_major_index]
    }))
}

/// The value of an IEEE 754 binary16 number: a sign, 5 exponent bits and 10 fraction bits.
fn decode_f16(bits: u16) -> f64 {
    let fraction = f64::from(bits & 0x3FF);
    let scaled_magnitude = match bits >> 10 & 0x1F {
        0 => fraction,
        0x1F if fraction == 0.0 => f64::INFINITY,
        0x1F => f64::NAN,
        exponent => (1024.0 + fraction) * f64::from(1u32 << (exponent - 1)),
    };
    // The smallest subnormal number is 2⁻²⁴.
    let magnitude = scaled_magnitude / f64::from(1u32 << 24);
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}
