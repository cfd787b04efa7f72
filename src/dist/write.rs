//! Writing one Matrix Market file. In rank order, each rank formats its part and streams the text in
//! chunks to rank 0, which is the only one that accesses the file system.

use std::io::{self, Write};
use std::path::Path;

use super::{DistCsr, Ranks};
use crate::error::{Error, Result};
use crate::io::{Printer, RowBlock, Writer};
use crate::matrix::Symmetry;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

const ROOT_RANK: usize = 0;
/// Each chunk follows a message with its length. These lengths instead end a rank's stream.
const END_OF_STREAM: u64 = u64::MAX;
const FAILED_STREAM: u64 = u64::MAX - 1;

impl<T: Scalar> DistCsr<T> {
    /// Writes a Matrix Market file, compressed if the extension of `path` says so. Collective.
    ///
    /// # Errors
    /// If rank 0 cannot write it. Any existing file at `path` is then unchanged.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        precompiled!(write_matrix::<T>(self, path.as_ref()))
    }
}

impl Ranks {
    /// Writes the vector whose local part is `local_values`. Collective.
    ///
    /// # Errors
    /// As [`DistCsr::write`].
    pub fn write_vector<T: Scalar>(
        &self,
        path: impl AsRef<Path>,
        local_values: &[T],
    ) -> Result<()> {
        precompiled!(write_vector::<T>(self, path.as_ref(), local_values))
    }

    /// Checks that `path` can be an output file, before the result is computed. Collective.
    ///
    /// # Errors
    /// As [`Writer::check_path`] on rank 0, and if the format is not Matrix Market.
    pub fn check_output(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let result = if self.rank() == ROOT_RANK { Writer::new().check_path(path) } else { Ok(()) };
        self.agree(result.and_then(|()| Writer::check_matrix_market_path(path)))
    }
}

fn write_matrix<T: Scalar>(a: &DistCsr<T>, path: &Path) -> Result<()> {
    let column_map = &a.column_map;
    let block = RowBlock {
        local: a.local.view(),
        first_row: a.first_row(),
        column_map: Some(&|col| column_map.to_global(col as usize)),
        global_shape: a.shape(),
        global_nnz: a.ranks.sum_count(a.local.nnz())?,
    };
    write_in_rank_order(&a.ranks, path, &|printer| printer.print_rows(&block, Symmetry::General))
}

fn write_vector<T: Scalar>(ranks: &Ranks, path: &Path, local_values: &[T]) -> Result<()> {
    let global_len = ranks.sum_count(local_values.len())?;
    write_in_rank_order(ranks, path, &|printer| printer.print_vector(local_values, global_len))
}

fn write_in_rank_order(
    ranks: &Ranks,
    path: &Path,
    print_local_part: &dyn Fn(Printer<'_>) -> Result<()>,
) -> Result<()> {
    ranks.check_output(path)?;
    let writer = Writer::new();
    if ranks.rank() != ROOT_RANK {
        let result = print_local_part(writer.create_printer(path, &mut ChunkSender(ranks), false));
        ranks
            .send_slice(ROOT_RANK, &[if result.is_ok() { END_OF_STREAM } else { FAILED_STREAM }])?;
        return ranks.agree(result);
    }
    let mut receiver = ChunkReceiver { ranks, source: 1, buffer: Vec::new(), has_failed: false };
    let result = writer.write_text_file(path, |output| {
        print_local_part(writer.create_printer(path, output, true))?;
        while let Some(chunk) = receiver.receive_chunk()? {
            output.write_all(chunk)?;
        }
        // Any error here discards the file.
        (!receiver.has_failed).ok_or(Error::Cancelled)
    });
    // The other ranks block until all their chunks have been received.
    while receiver.receive_chunk()?.is_some() {}
    // A rank whose stream failed reports the cause itself.
    ranks.agree(if receiver.has_failed { Ok(()) } else { result })
}

struct ChunkSender<'a>(&'a Ranks);

impl Write for ChunkSender<'_> {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        let length = (chunk.len() as u64).to_ne_bytes();
        let sends = [(ROOT_RANK, &length[..]), (ROOT_RANK, chunk)];
        self.0.exchange_slices(sends, [], || Ok(chunk.len())).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Receives the streams of the other ranks, in rank order.
struct ChunkReceiver<'a> {
    ranks: &'a Ranks,
    source: usize,
    buffer: Vec<u8>,
    /// Whether a stream has ended with `FAILED_STREAM`.
    has_failed: bool,
}

impl ChunkReceiver<'_> {
    /// The next chunk, or `None` after the last stream.
    fn receive_chunk(&mut self) -> Result<Option<&[u8]>> {
        while self.source < self.ranks.size() {
            let mut length = [0];
            self.ranks.receive_slice(self.source, &mut length)?;
            if let [END_OF_STREAM | FAILED_STREAM] = length {
                self.has_failed |= length == [FAILED_STREAM];
                self.source += 1;
                continue;
            }
            self.buffer.resize(length[0] as usize, 0);
            self.ranks.receive_slice(self.source, &mut self.buffer)?;
            return Ok(Some(&self.buffer));
        }
        Ok(None)
    }
}
