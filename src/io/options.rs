//! The options with which a file or a stream is opened for reading.

use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::Path;

use super::Reader;
use super::compression::parse_extensions;
use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::progress::{Progress, ProgressCallback};
use crate::matrix::Duplicates;

const EDGE_LIST_EXTENSIONS: [&str; 5] = ["txt", "tsv", "csv", "edges", "el"];

/// A builder of a [`Reader`].
///
/// ```
/// use segsparse::{Duplicates, io::ReadOptions};
///
/// let options = ReadOptions::new().edge_list(true).undirected(true).duplicates(Duplicates::First);
/// let graph = options.read_from(&b"# from to\n10 30\n30 10\n30 20\n"[..])?.read_graph::<f32>()?;
/// assert_eq!(graph.ids, [10, 20, 30]);
/// assert_eq!(graph.adjacency.row(2), (&[0, 1][..], &[1.0, 1.0][..]));
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReadOptions {
    pub(super) cpu: Cpu,
    pub(super) progress_callback: ProgressCallback,
    pub(super) duplicates: Duplicates,
    pub(super) edge_list: bool,
    pub(super) undirected: bool,
    pub(super) unweighted: bool,
    /// Whether the matrix is read by several ranks, so that a dimension may be 2³¹ or more.
    pub(super) is_distributed: bool,
}

impl ReadOptions {
    /// The defaults: duplicates are summed, and an edge list is directed and may have weights.
    pub fn new() -> Self {
        Self::default()
    }

    /// Parses and assembles on the threads of `cpu`, whose cancellation token stops the read.
    pub fn with_cpu(self, cpu: &Cpu) -> Self {
        Self { cpu: cpu.clone(), ..self }
    }

    /// Reports [`Progress`] to `callback`, which can cancel the read.
    pub fn on_progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { progress_callback: ProgressCallback::new(callback), ..self }
    }

    /// Sets how duplicate entries or edges are combined.
    pub fn duplicates(self, duplicates: Duplicates) -> Self {
        Self { duplicates, ..self }
    }

    /// Reads text that has no Matrix Market banner as an edge list, whatever its extension.
    pub fn edge_list(self, edge_list: bool) -> Self {
        Self { edge_list, ..self }
    }

    /// Stores each edge of an edge list in both directions.
    pub fn undirected(self, undirected: bool) -> Self {
        Self { undirected, ..self }
    }

    /// Gives each edge of an edge list the weight 1, and ignores the fields after its two ids.
    pub fn unweighted(self, unweighted: bool) -> Self {
        Self { unweighted, ..self }
    }

    /// Opens a file, and reads its header.
    ///
    /// # Errors
    /// If the file cannot be read, or its header is malformed.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Reader<'static>> {
        self.open_path(path.as_ref())
    }

    fn open_path(&self, path: &Path) -> Result<Reader<'static>> {
        let (_, extension) = parse_extensions(path);
        let is_edge_list = self.edge_list || EDGE_LIST_EXTENSIONS.contains(&&*extension);
        let options = self.clone().edge_list(is_edge_list);
        let open_file = || {
            let file = File::open(path)?;
            let regular_file = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
            Reader::from_stream(&options, Box::new(file), regular_file, Some(path))
        };
        open_file().map_err(|error| error.in_file(path))
    }

    /// Reads the header of a stream.
    ///
    /// # Errors
    /// If `source` cannot be read, or its header is malformed.
    pub fn read_from<'a>(&self, source: impl Read + 'a) -> Result<Reader<'a>> {
        Reader::from_stream(self, Box::new(source), None, None)
    }
}
