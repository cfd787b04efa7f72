//! An opened input, which is read as a matrix, a vector or a graph by the parser of its format.

use std::fmt::{self, Debug};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use num_complex::Complex64;

use super::market::{Field, Header, Layout, body};
use super::source::{Content, Source};
use super::text::LineReader;
use super::{Graph, ReadOptions, edges};
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::host::alloc;
use crate::matrix::{Csr, Duplicates, SparsityPattern};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// The formats that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileFormat {
    /// Matrix Market.
    MatrixMarket,
    /// Text with two vertex ids and an optional weight on each line.
    EdgeList,
    /// The format of `scipy.sparse.save_npz`.
    Npz,
    /// The format of `numpy.save`: a dense vector or matrix.
    Npy,
}

/// An input whose header has been read, and whose entries have not. See also [`ReadOptions`].
pub struct Reader<'a> {
    parser: Parser<'a>,
    options: ReadOptions,
    source: Rc<Source>,
    path: Option<PathBuf>,
}

enum Parser<'a> {
    MatrixMarket(Header, LineReader<'a>),
    EdgeList(LineReader<'a>),
    #[cfg(feature = "formats")]
    Npz(super::npz::NpzReader),
    #[cfg(feature = "formats")]
    Npy(super::npy::DenseReader<'a>),
}

impl<'a> Reader<'a> {
    /// Opens a file, and reads its header.
    ///
    /// # Errors
    /// If the file cannot be read, or its header is malformed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        ReadOptions::new().open(path)
    }

    /// Reads the header of a stream. An edge list requires [`ReadOptions::edge_list`].
    ///
    /// # Errors
    /// If `source` cannot be read, or its header is malformed.
    pub fn new(source: impl Read + 'a) -> Result<Self> {
        ReadOptions::new().read_from(source)
    }

    /// `regular_file` is a second, seekable handle to `stream`.
    pub(super) fn from_stream(
        options: &ReadOptions,
        stream: Box<dyn Read + 'a>,
        regular_file: Option<File>,
        path: Option<&Path>,
    ) -> Result<Self> {
        let metadata = regular_file.as_ref().map(File::metadata).transpose()?;
        let source = Source::new(options, metadata.map(|metadata| metadata.len()));
        let parser = source
            .open_content(stream, regular_file)
            .and_then(|content| Parser::new(content, options))
            .map_err(|error| source.resolve_error(error))?;
        Ok(Self { parser, options: options.clone(), source, path: path.map(Path::to_owned) })
    }

    /// The file's format.
    pub fn format(&self) -> FileFormat {
        match self.parser {
            Parser::MatrixMarket(..) => FileFormat::MatrixMarket,
            Parser::EdgeList(_) => FileFormat::EdgeList,
            #[cfg(feature = "formats")]
            Parser::Npz(_) => FileFormat::Npz,
            #[cfg(feature = "formats")]
            Parser::Npy(_) => FileFormat::Npy,
        }
    }

    /// The header and comments of a Matrix Market file.
    pub fn header(&self) -> Option<&Header> {
        if let Parser::MatrixMarket(header, _) = &self.parser { Some(header) } else { None }
    }

    /// Whether the values are complex, and so require a complex scalar type.
    pub fn is_complex(&self) -> bool {
        match &self.parser {
            Parser::MatrixMarket(header, _) => header.field == Field::Complex,
            Parser::EdgeList(_) => false,
            #[cfg(feature = "formats")]
            Parser::Npz(npz) => npz.is_complex,
            #[cfg(feature = "formats")]
            Parser::Npy(npy) => npy.is_complex(),
        }
    }

    /// Whether it is a `.npz` file that SciPy loads as a sparse matrix, and not as a sparse array.
    /// See [`Writer::scipy_matrix`](super::Writer::scipy_matrix).
    pub fn is_scipy_matrix(&self) -> bool {
        cfg_select! {
            feature = "formats" => matches!(&self.parser, Parser::Npz(npz) if npz.is_scipy_matrix),
            _ => false,
        }
    }

    /// Reads the matrix. A symmetry is expanded, duplicates are summed, and the explicit zeros of a
    /// coordinate file stay stored. An edge list gives its [`Graph::adjacency`].
    ///
    /// # Errors
    /// If an entry is malformed, it or a sum of duplicates overflows `T`, the entry count differs
    /// from the header's, or the matrix would exceed the memory limit.
    pub fn read_matrix<T: Scalar>(self) -> Result<Csr<T>> {
        precompiled!(read_matrix::<T>(self))
    }

    /// Reads a file with one column, or one row, as a dense vector.
    ///
    /// # Errors
    /// As [`read_matrix`](Self::read_matrix), and if the file has any other shape.
    pub fn read_vector<T: Scalar>(self) -> Result<Vec<T>> {
        precompiled!(read_vector::<T>(self))
    }

    /// Reads only the matrix's sparsity pattern, whatever the type and the range of its values.
    ///
    /// # Errors
    /// If an entry is malformed, the entry count differs from the header's, or the matrix would
    /// exceed the memory limit.
    pub fn read_pattern(mut self) -> Result<SparsityPattern> {
        self.options.duplicates = Duplicates::First;
        Ok(if self.is_complex() {
            read_matrix::<Complex64>(self)?.pattern().clone()
        } else {
            read_matrix::<f64>(self)?.pattern().clone()
        })
    }

    /// Reads a square matrix, and the id or index that the file gives each row.
    ///
    /// # Errors
    /// As [`read_matrix`](Self::read_matrix), and if the matrix is not square.
    pub fn read_graph<T: Scalar>(self) -> Result<Graph<T>> {
        precompiled!(read_graph::<T>(self))
    }

    /// Calls `read` on the remaining lines of a Matrix Market file.
    #[cfg(feature = "mpi")]
    pub(super) fn with_market_lines<R>(
        &mut self,
        read: impl FnOnce(&Header, &mut LineReader<'a>) -> Result<R>,
    ) -> Result<R> {
        let Parser::MatrixMarket(header, lines) = &mut self.parser else {
            return Err(Error::InvalidFile(
                "a distributed read supports only Matrix Market: convert the file".into(),
            ));
        };
        read(header, lines).map_err(|error| self.source.resolve_error(error))
    }

    /// Calls `read`, and adds the root cause and the path to its error.
    fn run_parser<T: Scalar, R>(
        self,
        read: impl FnOnce(Parser<'a>, &ReadOptions) -> Result<R>,
    ) -> Result<R> {
        check_scalar_type::<T>(self.is_complex())
            .and_then(|()| read(self.parser, &self.options))
            .map_err(|error| {
                self.path.iter().fold(self.source.resolve_error(error), Error::in_file)
            })
    }
}

fn read_matrix<T: Scalar>(reader: Reader<'_>) -> Result<Csr<T>> {
    reader.run_parser::<T, _>(Parser::read_matrix)
}

fn read_vector<T: Scalar>(reader: Reader<'_>) -> Result<Vec<T>> {
    reader.run_parser::<T, _>(Parser::read_vector)
}

fn read_graph<T: Scalar>(reader: Reader<'_>) -> Result<Graph<T>> {
    reader.run_parser::<T, _>(Parser::read_graph)
}

pub(super) fn check_scalar_type<T: Scalar>(is_file_complex: bool) -> Result<()> {
    if is_file_complex && !T::TYPE.is_complex() {
        return Err(Error::InvalidFile(format!(
            "the file is complex, and cannot be read as {}",
            T::TYPE
        )));
    }
    Ok(())
}

fn check_vector_shape((rows, cols): (usize, usize)) -> Result<()> {
    (rows == 1 || cols == 1).ok_or_else(|| {
        Error::InvalidFile(format!(
            "a vector must have one column or one row, but this is a {rows}x{cols} matrix"
        ))
    })
}

impl<'a> Parser<'a> {
    fn new(content: Content<'a>, options: &ReadOptions) -> Result<Self> {
        match content {
            #[cfg(feature = "formats")]
            Content::Npz(npz) => Ok(Self::Npz(npz)),
            #[cfg(feature = "formats")]
            Content::Npy(npy) => Ok(Self::Npy(npy)),
            Content::Text(bytes) => {
                let text = DecodeReaderBytesBuilder::new()
                    .utf8_passthru(true)
                    .strip_bom(true)
                    .build(bytes);
                let mut lines = LineReader::new(text);
                if options.edge_list && !Header::detect_banner(&mut lines)? {
                    return Ok(Self::EdgeList(lines));
                }
                Ok(Self::MatrixMarket(Header::read(&mut lines, options.is_distributed)?, lines))
            }
        }
    }

    fn read_matrix<T: Scalar>(self, options: &ReadOptions) -> Result<Csr<T>> {
        match self {
            Self::MatrixMarket(header, mut lines) => {
                body::read_matrix(options, &header, &mut lines)
            }
            Self::EdgeList(mut lines) => Ok(edges::read_graph(options, &mut lines)?.adjacency),
            #[cfg(feature = "formats")]
            Self::Npz(npz) => npz.read_matrix(options),
            #[cfg(feature = "formats")]
            Self::Npy(npy) => npy.read_matrix(&options.cpu),
        }
    }

    fn read_vector<T: Scalar>(mut self, options: &ReadOptions) -> Result<Vec<T>> {
        match self {
            Self::MatrixMarket(ref header, ref mut lines) => {
                check_vector_shape((header.rows, header.cols))?;
                if header.layout == Layout::Array && header.entries > 0 {
                    return Ok(body::read_triplets(&options.cpu, header, lines)?.values);
                }
            }
            Self::EdgeList(_) => {
                return Err(Error::InvalidFile(
                    "a vector in a text file requires the banner %%MatrixMarket".into(),
                ));
            }
            #[cfg(feature = "formats")]
            Self::Npz(_) => {}
            #[cfg(feature = "formats")]
            Self::Npy(npy) => {
                check_vector_shape(npy.shape)?;
                return npy.read_values();
            }
        }
        let matrix = self.read_matrix::<T>(options)?;
        check_vector_shape(matrix.shape())?;
        let mut vector = options.cpu.zeros(matrix.rows() * matrix.cols())?;
        matrix.entries().for_each(|(row, col, value)| vector[row + col] = value);
        Ok(vector)
    }

    fn read_graph<T: Scalar>(self, options: &ReadOptions) -> Result<Graph<T>> {
        if let Self::EdgeList(mut lines) = self {
            return edges::read_graph(options, &mut lines);
        }
        let index_base = u64::from(matches!(self, Self::MatrixMarket(..)));
        let adjacency = self.read_matrix(options)?;
        adjacency.view().check_square("an adjacency matrix")?;
        let ids = alloc::collect_exact((0..adjacency.rows()).map(|row| index_base + row as u64))?;
        Ok(Graph { adjacency, ids })
    }
}

impl Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("format", &self.format())
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}
