//! The layers between an input stream and its parser: progress reports, decompression, and
//! extraction from an archive. Each layer is detected from the first bytes of the one below.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::rc::Rc;

use super::compression::Compression;
use super::{ReadOptions, unsupported};
#[cfg(feature = "formats")]
use super::{archive, npy, npz};
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::host::progress::{Progress, ProgressCallback};

const BYTES_PER_REPORT: u64 = 1 << 19;
/// The bytes from which a format is detected: one tar header.
const PREFIX_LEN: usize = 512;

pub(super) enum Content<'a> {
    Text(Box<dyn Read + 'a>),
    #[cfg(feature = "formats")]
    Npz(npz::NpzReader),
    #[cfg(feature = "formats")]
    Npy(npy::DenseReader<'a>),
}

/// The state that the layers of one input share.
pub(super) struct Source {
    cpu: Cpu,
    progress_callback: ProgressCallback,
    /// The size in bytes of a regular file.
    size: Option<u64>,
    /// Whether a layer decodes a binary format, so that an I/O error from it means corrupt data.
    has_decoder: Cell<bool>,
    /// An error of the underlying stream, or a cancellation. Decoders replace the errors that pass
    /// through them, so it is stored here.
    stream_error: Cell<Option<Error>>,
}

impl Source {
    pub(super) fn new(options: &ReadOptions, size: Option<u64>) -> Rc<Self> {
        Rc::new(Self {
            cpu: options.cpu.clone(),
            progress_callback: options.progress_callback.clone(),
            size,
            has_decoder: Cell::new(false),
            stream_error: Cell::new(None),
        })
    }

    /// `regular_file` is a second, seekable handle to `stream`.
    #[cfg_attr(not(feature = "formats"), expect(unused_variables))]
    pub(super) fn open_content<'a>(
        self: &Rc<Self>,
        stream: Box<dyn Read + 'a>,
        regular_file: Option<File>,
    ) -> Result<Content<'a>> {
        let (mut prefix, mut stream) = peek_prefix(Box::new(self.track_progress(stream)))?;
        if let Some(compression) = Compression::detect(&prefix)? {
            self.has_decoder.set(true);
            (prefix, stream) = peek_prefix(compression.create_decoder(&prefix, stream)?)?;
        }
        if prefix.is_empty() {
            return Err(Error::InvalidFile("the file is empty".into()));
        }
        unsupported::check_prefix(&prefix)?;
        #[cfg(feature = "formats")]
        if npz::is_zip(&prefix) {
            let is_compressed = self.has_decoder.replace(true);
            return Ok(Content::Npz(match regular_file.filter(|_| !is_compressed) {
                Some(file) => npz::NpzReader::open(io::BufReader::new(self.track_progress(file)))?,
                None => npz::NpzReader::from_stream(&mut stream)?,
            }));
        } else if npy::is_npy(&prefix) {
            self.has_decoder.set(true);
            return Ok(Content::Npy(npy::DenseReader::open(stream, self.size)?));
        } else if archive::is_tar(&prefix) {
            self.has_decoder.set(true);
            stream = archive::open_main_matrix(stream)?;
        }
        Ok(Content::Text(stream))
    }

    fn track_progress<R>(self: &Rc<Self>, inner: R) -> ProgressReader<R> {
        ProgressReader { inner, source: Rc::clone(self), bytes_read: 0, next_report_offset: 0 }
    }

    /// Replaces an `error` that came through the decoders by its root cause.
    pub(super) fn resolve_error(&self, error: Error) -> Error {
        match (self.stream_error.take(), error) {
            (Some(stream_error), _) => stream_error,
            (None, Error::Io(error)) if self.has_decoder.get() => {
                error.downcast().unwrap_or_else(|error| {
                    Error::InvalidFile(format!("the file is truncated or corrupt ({error})"))
                })
            }
            (None, error) => error,
        }
    }
}

/// Returns the first bytes of `stream`, and a stream that still starts with them.
fn peek_prefix<'a>(mut stream: Box<dyn Read + 'a>) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut prefix = Vec::with_capacity(PREFIX_LEN);
    stream.by_ref().take(PREFIX_LEN as u64).read_to_end(&mut prefix)?;
    Ok((prefix.clone(), Box::new(io::Cursor::new(prefix).chain(stream))))
}

struct ProgressReader<R> {
    inner: R,
    source: Rc<Source>,
    bytes_read: u64,
    next_report_offset: u64,
}

impl<R> ProgressReader<R> {
    fn record_read(&mut self, len: usize) -> Result<()> {
        self.bytes_read += len as u64;
        if self.bytes_read < self.next_report_offset && len > 0 {
            return Ok(());
        }
        self.next_report_offset = self.bytes_read + BYTES_PER_REPORT;
        self.source.cpu.check_cancelled()?;
        let progress = Progress { done: self.bytes_read, total: self.source.size };
        self.source.progress_callback.send(progress)
    }
}

impl<R: Read> Read for ProgressReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = match self.inner.read(buffer) {
            Ok(len) => self.record_read(len).map(|()| len),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Err(error),
            Err(error) => Err(Error::Io(error)),
        };
        result.map_err(|error| {
            self.source.stream_error.set(Some(error));
            io::ErrorKind::Other.into()
        })
    }
}

impl<R: Seek> Seek for ProgressReader<R> {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.inner.seek(position)
    }
}
