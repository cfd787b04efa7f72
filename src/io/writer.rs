//! Writes matrices and vectors to a stream, or to a file in the format of its extension.

use core::fmt::NumBuffer;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;

use super::atomic;
use super::chunk_writer::{Text, write_text};
use super::compression::parse_extensions;
use super::market::Printer;
use super::output_format::{OutputFormat, OutputKind, select_format};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::progress::{Progress, ProgressCallback};
use crate::matrix::{MatrixRef, Symmetry};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// Writes Matrix Market, `.npz` or `.npy`. Every value but NaN reads back to the same bits.
///
/// ```
/// use segsparse::{Symmetry, gallery, io::Writer};
///
/// let a = gallery::arrow::<f64>(2)?;
/// let mut text = Vec::new();
/// Writer::new().symmetry(Symmetry::Symmetric).comment(" An arrow").write_matrix_to(&mut text, &a)?;
/// assert!(text.ends_with(b"real symmetric\n% An arrow\n2 2 3\n1 1 2\n2 1 -1\n2 2 2\n"));
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Writer {
    pub(super) cpu: Cpu,
    progress_callback: ProgressCallback,
    pub(super) symmetry: Symmetry,
    pub(super) pattern: bool,
    pub(super) comment: String,
    #[cfg_attr(not(feature = "formats"), expect(dead_code))]
    pub(super) scipy_matrix: bool,
}

enum Destination<'a> {
    File(&'a Path),
    Stream(&'a mut dyn Write),
}

impl Writer {
    /// The defaults: every stored entry is written, on the default [`Cpu`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Formats and compresses on the threads of `cpu`, whose cancellation token stops the write.
    pub fn with_cpu(self, cpu: &Cpu) -> Self {
        Self { cpu: cpu.clone(), ..self }
    }

    /// Reports [`Progress`] to `callback`, which can cancel the write.
    pub fn on_progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { progress_callback: ProgressCallback::new(callback), ..self }
    }

    /// Declares `symmetry`, and writes only the lower triangle. A matrix without it is an error.
    pub fn symmetry(self, symmetry: Symmetry) -> Self {
        Self { symmetry, ..self }
    }

    /// Omits a matrix's values, so that every stored entry reads back as 1.
    pub fn pattern(self, pattern: bool) -> Self {
        Self { pattern, ..self }
    }

    /// Writes `comment` below the banner, with a `%` before each line. Only Matrix Market
    /// has comments.
    pub fn comment(self, comment: impl Into<String>) -> Self {
        Self { comment: comment.into(), ..self }
    }

    /// Makes SciPy load a `.npz` file as a `csr_matrix`, for which `*` is the matrix product, and
    /// not as a `csr_array`.
    pub fn scipy_matrix(self, scipy_matrix: bool) -> Self {
        Self { scipy_matrix, ..self }
    }

    /// [`check_output`](Self::check_output) for a matrix.
    ///
    /// # Errors
    /// As `check_output`.
    pub fn check_path(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check_output(path, OutputKind::Matrix)
    }

    /// Validates an output path without creating the file, so that a long computation fails early.
    ///
    /// # Errors
    /// If the extension of `path` names no format for `kind` that supports these options, `path` is
    /// a directory, or its parent directory does not exist.
    pub fn check_output(&self, path: impl AsRef<Path>, kind: OutputKind) -> Result<()> {
        select_format(self, path.as_ref(), kind).map(drop)
    }

    /// Writes a matrix as `.npz`, or as a Matrix Market coordinate file if `path` has the extension
    /// `.mtx`, `.mm`, `.txt` or none. A further `.gz`, `.bz2` or `.zst` compresses Matrix Market.
    ///
    /// A transpose or a `Csr5` is first converted to a temporary CSR matrix.
    ///
    /// # Errors
    /// If the file cannot be written, or `a` lacks the declared symmetry. An existing file at `path`
    /// is then unchanged.
    pub fn write_matrix<'a, T: Scalar>(
        &self,
        path: impl AsRef<Path>,
        a: impl Into<MatrixRef<'a, T>>,
    ) -> Result<()> {
        precompiled!(write_matrix::<T>(self, Destination::File(path.as_ref()), a.into()))
    }

    /// Writes a vector as `.npy`, or as a matrix with one column: in Matrix Market, an array.
    ///
    /// # Errors
    /// If the file cannot be written. An existing file at `path` is then unchanged.
    pub fn write_vector<T: Scalar>(&self, path: impl AsRef<Path>, vector: &[T]) -> Result<()> {
        precompiled!(write_vector::<T>(self, Destination::File(path.as_ref()), vector))
    }

    /// Writes a matrix to a stream, as uncompressed Matrix Market.
    ///
    /// # Errors
    /// If `output` fails, or `a` lacks the declared symmetry.
    pub fn write_matrix_to<'a, T: Scalar>(
        &self,
        mut output: impl Write,
        a: impl Into<MatrixRef<'a, T>>,
    ) -> Result<()> {
        precompiled!(write_matrix::<T>(self, Destination::Stream(&mut output), a.into()))
    }

    /// Writes a vector to a stream, as uncompressed Matrix Market.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write_vector_to<T: Scalar>(&self, mut output: impl Write, vector: &[T]) -> Result<()> {
        precompiled!(write_vector::<T>(self, Destination::Stream(&mut output), vector))
    }

    /// Writes the vertex ids of a [`Graph`](super::Graph) as text, one per line. `path` has the
    /// extension `.txt`, `.csv`, `.tsv`, `.ids` or none, and may name a compression.
    ///
    /// # Errors
    /// If the file cannot be written. An existing file at `path` is then unchanged.
    pub fn write_ids(&self, path: impl AsRef<Path>, ids: &[u64]) -> Result<()> {
        self.write_id_lines(Destination::File(path.as_ref()), ids)
    }

    /// Writes vertex ids to a stream as uncompressed text, one per line.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write_ids_to(&self, mut output: impl Write, ids: &[u64]) -> Result<()> {
        self.write_id_lines(Destination::Stream(&mut output), ids)
    }

    fn write_id_lines(&self, destination: Destination<'_>, ids: &[u64]) -> Result<()> {
        let text = Text {
            header: "",
            line_count: ids.len(),
            max_line_len: format!("{}\n", u64::MAX).len(),
            format_lines: &|range, buffer| {
                for id in &ids[range] {
                    buffer.extend_from_slice(id.format_into(&mut NumBuffer::new()).as_bytes());
                    buffer.push(b'\n');
                }
            },
        };
        self.write_to(destination, OutputKind::Ids, &|_, printer| {
            write_text(self, printer.output, printer.compression, &text)
        })
    }

    /// Plots the sparsity pattern of `a` as a PNG image of about 800 pixels a side, in
    /// O(rows + entries). A very tall or wide matrix is stretched. Stored zeros are plotted too.
    ///
    /// # Errors
    /// If the extension of `path` is not `.png`, or the file cannot be written.
    #[cfg(feature = "formats")]
    pub fn write_spy<'a, T: Scalar>(
        &self,
        path: impl AsRef<Path>,
        a: impl Into<MatrixRef<'a, T>>,
    ) -> Result<()> {
        precompiled!(super::spy::write_spy::<T>(self, path.as_ref(), a.into()))
    }

    /// Opens `destination`, and calls `write` with its format and a printer to it.
    fn write_to(
        &self,
        destination: Destination<'_>,
        kind: OutputKind,
        write: &dyn Fn(OutputFormat, Printer<'_>) -> Result<()>,
    ) -> Result<()> {
        match destination {
            Destination::Stream(output) => {
                write(OutputFormat::Text, self.create_printer(Path::new(""), output, true))
            }
            Destination::File(path) => {
                let format = select_format(self, path, kind)?;
                atomic::write_file(path, |file| {
                    write(format, self.create_printer(path, file, true))
                })
            }
        }
    }

    /// A printer of Matrix Market text, with the compression that the extension of `path` names.
    pub(crate) fn create_printer<'a>(
        &'a self,
        path: &Path,
        output: &'a mut dyn Write,
        writes_header: bool,
    ) -> Printer<'a> {
        Printer { options: self, output, compression: parse_extensions(path).0, writes_header }
    }

    pub(super) fn report_progress(&self, done: usize, total: usize) -> Result<()> {
        self.cpu.check_cancelled()?;
        self.progress_callback.report(done, total)
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn check_matrix_market_path(path: &Path) -> Result<()> {
        (parse_extensions(path).1 != "npz").ok_or_else(|| {
            let message = "a distributed write supports only Matrix Market";
            crate::Error::InvalidArgument(message.into()).in_file(path)
        })
    }

    /// Replaces the file at `path` atomically by what `write` writes.
    #[cfg(feature = "mpi")]
    pub(crate) fn write_text_file(
        &self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        self.check_path(path)?;
        atomic::write_file(path, |file| write(file))
    }
}

fn write_matrix<T: Scalar>(
    writer: &Writer,
    destination: Destination<'_>,
    a: MatrixRef<'_, T>,
) -> Result<()> {
    let mut converted = None;
    let a = writer.cpu.as_csr(a, &mut converted)?;
    writer.write_to(destination, OutputKind::Matrix, &|format, printer| match format {
        #[cfg(feature = "formats")]
        OutputFormat::Npz => super::npz::write_matrix(writer, printer.output, a),
        _ => printer.print_matrix(a),
    })
}

fn write_vector<T: Scalar>(
    writer: &Writer,
    destination: Destination<'_>,
    vector: &[T],
) -> Result<()> {
    writer.write_to(destination, OutputKind::Vector, &|format, printer| match format {
        #[cfg(feature = "formats")]
        OutputFormat::Npz => super::npz::write_vector(writer, printer.output, vector),
        #[cfg(feature = "formats")]
        OutputFormat::Npy => super::npy::write_vector(writer, printer.output, vector),
        _ => printer.print_vector(vector, vector.len() as u64),
    })
}
