//! Selects the format of an output file from its extension. An unknown extension is an error.

use std::path::Path;

use super::compression::parse_extensions;
use super::{Writer, atomic};
use crate::error::{Error, Result};
use crate::matrix::Symmetry;

/// What an output file contains. It determines the extensions that the file may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutputKind {
    /// For [`Writer::write_matrix`].
    Matrix,
    /// For [`Writer::write_vector`].
    Vector,
    /// For [`Writer::write_ids`].
    Ids,
    /// For `Writer::write_spy`.
    Spy,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OutputFormat {
    /// Matrix Market, or one id per line. Only text is compressed.
    Text,
    Npz,
    Npy,
    Png,
}

impl OutputKind {
    fn list_formats(self) -> impl Iterator<Item = (&'static str, OutputFormat)> {
        use OutputFormat::{Npy, Npz, Png, Text};
        let formats: &[_] = match self {
            Self::Matrix => &[("mtx", Text), ("mm", Text), ("txt", Text), ("npz", Npz)],
            Self::Vector => {
                &[("mtx", Text), ("mm", Text), ("txt", Text), ("npz", Npz), ("npy", Npy)]
            }
            Self::Ids => &[("txt", Text), ("csv", Text), ("tsv", Text), ("ids", Text)],
            Self::Spy => &[("png", Png)],
        };
        formats.iter().copied().filter(|&(_, format)| format == Text || cfg!(feature = "formats"))
    }
}

/// Validates `path` for a file of `kind` that is written with `options`.
pub(super) fn select_format(
    options: &Writer,
    path: &Path,
    kind: OutputKind,
) -> Result<OutputFormat> {
    atomic::check_output_path(path)?;
    let reject = |message: String| Err(Error::InvalidArgument(message).in_file(path));
    let (compression, extension) = parse_extensions(path);
    let format = match kind.list_formats().find(|&(known, _)| known == extension) {
        Some((_, format)) => format,
        None if extension.is_empty() && kind != OutputKind::Spy => OutputFormat::Text,
        None => {
            let known: Vec<_> = kind.list_formats().map(|(known, _)| format!(".{known}")).collect();
            let actual = if extension.is_empty() {
                "a file with no extension".into()
            } else {
                format!(".{extension} files")
            };
            return reject(format!("cannot write {actual}: use one of {}", known.join(", ")));
        }
    };
    let unsupported_feature = match format {
        OutputFormat::Text => return Ok(format),
        _ if compression.is_some() => "compression",
        OutputFormat::Png => return Ok(format),
        _ if options.pattern => "the option pattern",
        _ if options.symmetry != Symmetry::General => "the option symmetry",
        _ if !options.comment.is_empty() => "the option comment",
        _ => return Ok(format),
    };
    reject(format!("a .{extension} file does not support {unsupported_feature}"))
}
