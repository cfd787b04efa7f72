//! Opens and reads a command's operands. Each is a path, standard input, or a gallery name.
//!
//! All headers are read before any entries, because one complex operand makes all complex. The
//! exception is a pipe before another pipe: one producer may write both, one after the other.

use std::any::Any;
use std::path::Path;

use segsparse::io::{FileFormat, Reader};
use segsparse::{Backend, Cpu, Csr, Error, MatrixRef, Result, Scalar, gallery};

use crate::arguments::{Cli, is_standard_stream, parse_gallery_name};
use crate::progress::create_progress_bar;
use crate::values::dispatch_scalar;

#[derive(Default)]
pub struct Operands<'a> {
    /// A, then B or the vector, then the mask. Each is taken when it is read.
    pending: [Option<Operand<'a>>; 3],
    /// The comment of A.
    pub comment: String,
    /// Whether A is a `.npz` file of a SciPy matrix.
    pub is_scipy_matrix: bool,
    /// The vertex ids of the edge lists that have been read.
    pub vertex_ids: Option<Vec<u64>>,
    /// An operand that is not an edge list, and so keeps its own indices.
    indexed_path: Option<&'a Path>,
}

const A: usize = 0;
const SECOND: usize = 1;
const MASK: usize = 2;

struct Operand<'a> {
    path: &'a Path,
    is_complex: bool,
    source: Source<'a>,
}

enum Source<'a> {
    Gallery(&'a str),
    Reader(Box<Reader<'static>>),
    /// A `Csr` in the precision of `--dtype`, complex only if the operand is.
    Preloaded(Box<dyn Any>),
}

pub struct SpgemmOperands<T> {
    pub a: Csr<T>,
    b: Option<Csr<T>>,
    is_b_transposed: bool,
    /// Its values are zeros that are never read.
    pub mask: Option<Csr<f32>>,
}

impl<'a> Operands<'a> {
    pub fn open(cli: &'a Cli) -> Result<Self> {
        let mut operands = Self::default();
        let mut has_edge_list = false;
        let mut last_pipe_index = None;
        for (index, path) in cli.command.operand_paths().0.into_iter().enumerate() {
            let Some(path) = path else { continue };
            if is_pipe(path)
                && let Some(previous_index) = last_pipe_index.replace(index)
            {
                let is_complex = operands.is_operand_complex(previous_index);
                dispatch_scalar!(
                    cli.common.dtype,
                    is_complex,
                    preload(&mut operands, previous_index)
                )?;
            }
            let operand = Operand::open(path, cli)?;
            if index == A
                && let Some(reader) = operand.reader()
            {
                operands.comment = reader.header().map_or_default(|header| header.comment.clone());
                operands.is_scipy_matrix = reader.is_scipy_matrix();
            }
            if operand.is_edge_list() {
                has_edge_list = true;
            } else {
                operands.indexed_path.get_or_insert(path);
            }
            operands.pending[index] = Some(operand);
        }
        if cli.input.requires_edge_list() && !has_edge_list {
            return Err(Error::InvalidArgument(
                "--undirected, --unweighted and --ids require an operand that is an edge list"
                    .into(),
            ));
        }
        operands.check_numbering()?;
        Ok(operands)
    }

    /// Whether the computation is complex. A mask does not count: only its pattern is used.
    pub fn is_complex(&self) -> bool {
        self.is_operand_complex(A) || self.is_operand_complex(SECOND)
    }

    fn is_operand_complex(&self, index: usize) -> bool {
        self.pending[index].as_ref().is_some_and(|operand| operand.is_complex)
    }

    pub fn read_a<T: Scalar>(&mut self) -> Result<Csr<T>> {
        let operand =
            self.pending[A].take().expect("the command has the operand A, and reads it once");
        self.read_matrix(operand)
    }

    /// The vector operand, or `default_len` ones if there is none.
    pub fn read_vector<T: Scalar>(&mut self, default_len: usize) -> Result<Vec<T>> {
        let Some(operand) = self.pending[SECOND].take() else { return create_ones(default_len) };
        let Source::Reader(reader) = operand.source else {
            return Err(Error::InvalidArgument(format!(
                "expected a vector, but {} is a matrix",
                operand.path.display()
            )));
        };
        reader.read_vector()
    }

    pub fn read_spgemm_operands<T: Scalar>(
        &mut self,
        a: Csr<T>,
        is_b_transposed: bool,
    ) -> Result<SpgemmOperands<T>> {
        let b = self.pending[SECOND].take().map(|operand| self.read_matrix(operand)).transpose()?;
        let mask = self.pending[MASK].take().map(|operand| self.read_mask(operand)).transpose()?;
        Ok(SpgemmOperands { a, b, is_b_transposed, mask })
    }

    /// Reads the pattern in double precision, so that it does not depend on `--dtype`.
    fn read_mask(&mut self, operand: Operand<'_>) -> Result<Csr<f32>> {
        let pattern = match operand.source {
            Source::Reader(reader) if reader.format() != FileFormat::EdgeList => {
                reader.read_pattern()?
            }
            _ => self.read_matrix::<f64>(operand)?.pattern().clone(),
        };
        let values = Cpu::new().zeros(pattern.nnz())?;
        Csr::from_pattern(pattern, values)
    }

    fn read_matrix<T: Scalar>(&mut self, operand: Operand<'_>) -> Result<Csr<T>> {
        let graph = match operand.source {
            Source::Gallery(name) => return gallery::by_name(name),
            Source::Reader(reader) if reader.format() == FileFormat::EdgeList => {
                reader.read_graph()?
            }
            Source::Reader(reader) => return reader.read_matrix(),
            Source::Preloaded(matrix) => {
                return match matrix.downcast::<Csr<T>>() {
                    Ok(matrix) => Ok(*matrix),
                    Err(matrix) => matrix
                        .downcast::<Csr<T::Real>>()
                        .expect("only a real operand has another type")
                        .cast(),
                };
            }
        };
        // Each edge list is renumbered on its own, so rows correspond only if the ids are equal.
        if self.vertex_ids.as_ref().is_some_and(|ids| *ids != graph.ids) {
            return Err(Error::InvalidArgument(format!(
                "{} has different vertex ids than the preceding edge list, so their rows do not \
                 correspond",
                operand.path.display()
            )));
        }
        self.vertex_ids = Some(graph.ids);
        self.check_numbering()?;
        Ok(graph.adjacency)
    }

    /// Fails if a renumbered edge list is combined with an operand that keeps its own indices.
    fn check_numbering(&self) -> Result<()> {
        let Some((ids, path)) = self.vertex_ids.as_ref().zip(self.indexed_path) else {
            return Ok(());
        };
        let &[min_id, .., max_id] = &ids[..] else { return Ok(()) };
        (min_id <= 1 && max_id - min_id < ids.len() as u64).ok_or_else(|| {
            Error::InvalidArgument(format!(
                "the edge list's {} vertex ids, from {min_id} to {max_id}, are renumbered, but {} \
                 keeps its own indices. If those follow the order of the ids, convert the edge \
                 list first: segsparse convert EDGES -o A.mtx --ids ids.txt",
                ids.len(),
                path.display()
            ))
        })
    }
}

/// Reads a matrix operand to its end, before the scalar type of the computation is known.
fn preload<T: Scalar>(operands: &mut Operands<'_>, index: usize) -> Result<()> {
    if let Some(operand) = operands.pending[index].take() {
        let Operand { path, is_complex, .. } = operand;
        let source = Source::Preloaded(Box::new(operands.read_matrix::<T>(operand)?));
        operands.pending[index] = Some(Operand { path, is_complex, source });
    }
    Ok(())
}

fn is_pipe(path: &Path) -> bool {
    is_standard_stream(path) || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

impl<'a> Operand<'a> {
    fn open(path: &'a Path, cli: &Cli) -> Result<Self> {
        let options = cli.input.build_options().on_progress(create_progress_bar("reading"));
        let source = if let Some(name) = parse_gallery_name(path) {
            Source::Gallery(name)
        } else if is_standard_stream(path) {
            Source::Reader(Box::new(options.read_from(std::io::stdin())?))
        } else {
            Source::Reader(Box::new(options.open(path)?))
        };
        let is_complex = matches!(&source, Source::Reader(reader) if reader.is_complex());
        Ok(Self { path, is_complex, source })
    }

    fn reader(&self) -> Option<&Reader<'static>> {
        if let Source::Reader(reader) = &self.source { Some(reader) } else { None }
    }

    fn is_edge_list(&self) -> bool {
        self.reader().is_some_and(|reader| reader.format() == FileFormat::EdgeList)
    }
}

impl<T: Scalar> SpgemmOperands<T> {
    /// The right factor: B, or A if there is none, transposed on request.
    pub fn right_factor(&self) -> MatrixRef<'_, T> {
        let b = self.b.as_ref().unwrap_or(&self.a);
        if self.is_b_transposed { b.t() } else { b.into() }
    }
}

pub fn create_ones<T: Scalar>(len: usize) -> Result<Vec<T>> {
    let mut vector = Cpu::new().zeros(len)?;
    vector.fill(T::ONE);
    Ok(vector)
}
