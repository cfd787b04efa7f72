//! Recognises formats that are not read, so that the error names the format and the remedy.

use crate::error::{Error, Result};

const DECOMPRESS: &str = "decompress it first";
const SAVE_AS_CSV: &str = "save its edges as .csv";
const SAVE_AS_MTX: &str = "save the matrix as .mtx or .npz";

/// The magic number, the name and the remedy of each binary format.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"\xFD7zXZ\0", "compressed with xz", DECOMPRESS),
    (b"\x04\x22\x4D\x18", "compressed with LZ4", DECOMPRESS),
    (b"\x1F\x9D", "compressed with Unix compress", DECOMPRESS),
    (b"7z\xBC\xAF\x27\x1C", "a 7-Zip archive", DECOMPRESS),
    (b"\xD0\xCF\x11\xE0", "an Excel .xls workbook", SAVE_AS_CSV),
    (b"PAR1\x15", "a Parquet table", SAVE_AS_CSV),
    (b"ARROW1\0", "an Arrow table", SAVE_AS_CSV),
    (b"\x89HDF\r\n", "in HDF5 format, as .h5, .h5ad and .loom are", SAVE_AS_MTX),
    (b"MATLAB 5.0 MAT-file", "a MATLAB .mat file", SAVE_AS_MTX),
    (b"MATLAB 7.3 MAT-file", "a MATLAB .mat file", SAVE_AS_MTX),
    (b"\x80\x04\x95", "a Python pickle", SAVE_AS_MTX),
    (b"\x80\x05\x95", "a Python pickle", SAVE_AS_MTX),
    #[cfg(not(feature = "formats"))]
    (b"PK\x03\x04", "a zip archive, as .npz is", "enable the feature `formats`"),
    #[cfg(not(feature = "formats"))]
    (b"\x93NUMPY", "a .npy array", "enable the feature `formats`"),
];

/// Fails if a file that starts with `prefix` has a known format that is not read.
pub(super) fn check_prefix(prefix: &[u8]) -> Result<()> {
    match SIGNATURES.iter().find(|(magic, ..)| prefix.starts_with(magic)) {
        Some((_, description, remedy)) => Err(create_error(description, remedy)),
        None if is_harwell_boeing(prefix) => {
            Err(create_error("in Harwell-Boeing or Rutherford-Boeing format", SAVE_AS_MTX))
        }
        None => Ok(()),
    }
}

/// Fails if a zip archive is a spreadsheet.
#[cfg(feature = "formats")]
pub(super) fn check_zip_members(has_member: impl Fn(&str) -> bool) -> Result<()> {
    if has_member("xl/workbook.xml") {
        Err(create_error("an Excel .xlsx workbook", SAVE_AS_CSV))
    } else if has_member("mimetype") && has_member("content.xml") {
        Err(create_error("an OpenDocument file, as .ods is", SAVE_AS_CSV))
    } else {
        Ok(())
    }
}

fn create_error(description: &str, remedy: &str) -> Error {
    Error::InvalidFile(format!("the file is {description}, which is not supported: {remedy}"))
}

/// The third line starts with a type code such as `RUA`, and the fourth with a Fortran format.
fn is_harwell_boeing(prefix: &[u8]) -> bool {
    let mut lines = prefix.split(|&byte| byte == b'\n').skip(2).map(<[u8]>::trim_ascii_start);
    let type_line = lines.next().unwrap_or_default().to_ascii_uppercase();
    matches!(
        type_line[..],
        [b'R' | b'C' | b'I' | b'P' | b'Q', b'S' | b'U' | b'H' | b'Z' | b'R', b'A' | b'E', b' ', ..]
    ) && lines.next().is_some_and(|format_line| format_line.starts_with(b"("))
}
