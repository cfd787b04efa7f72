//! Writes a command's result to the file of `-o`, and its vertex ids to the file of `--ids`.

use std::io::{self, stdout};
use std::ops::ControlFlow;
use std::path::Path;

use segsparse::io::{OutputKind, Writer};
use segsparse::{Csr, Error, Result, Scalar};

use crate::arguments::{Cli, Command, is_standard_stream};
use crate::progress::create_progress_bar;
use crate::signals::{defer_signals, has_pending_signal, raise_pending_signal};

pub struct Output<'a> {
    /// Without a path, nothing is written.
    pub path: Option<&'a Path>,
    pub writer: Writer,
}

/// Reports an invalid output path before the computation, and not after it.
pub fn check_output_paths(cli: &Cli) -> Result<()> {
    let kind = match cli.command {
        Command::Spmv(_) | Command::Solve(_) => OutputKind::Vector,
        Command::Spy { .. } => OutputKind::Spy,
        _ => OutputKind::Matrix,
    };
    if let Some(path) = cli.command.output_path() {
        cli.command.build_writer("").check_output(path, kind)?;
    }
    cli.input.ids.as_ref().map_or(Ok(()), |path| Writer::new().check_output(path, OutputKind::Ids))
}

impl Output<'_> {
    pub fn write_matrix<T: Scalar>(&self, a: &Csr<T>) -> Result<()> {
        self.write_result(
            || self.writer.write_matrix_to(stdout().lock(), a),
            |writer, path| writer.write_matrix(path, a),
        )
    }

    pub fn write_vector<T: Scalar>(&self, vector: &[T]) -> Result<()> {
        self.write_result(
            || self.writer.write_vector_to(stdout().lock(), vector),
            |writer, path| writer.write_vector(path, vector),
        )
    }

    pub fn write_ids(&self, ids: &[u64]) -> Result<()> {
        self.write_result(
            || self.writer.write_ids_to(stdout().lock(), ids),
            |writer, path| writer.write_ids(path, ids),
        )
    }

    fn write_result(
        &self,
        write_to_stdout: impl FnOnce() -> Result<()>,
        write_to_file: impl FnOnce(Writer, &Path) -> Result<()>,
    ) -> Result<()> {
        let Some(path) = self.path else { return Ok(()) };
        if is_standard_stream(path) {
            return ignore_broken_pipe(write_to_stdout());
        }
        // A pipe or a device has no temporary file and may block, so there a signal acts at once.
        if !path.exists() || path.is_file() {
            defer_signals()?;
        }
        let update_bar = create_progress_bar("writing");
        let writer = self.writer.clone().on_progress(move |progress| {
            if has_pending_signal() { ControlFlow::Break(()) } else { update_bar(progress) }
        });
        let result = write_to_file(writer, path);
        raise_pending_signal()?;
        result
    }
}

/// A consumer such as `head` may close standard output early. That changes no exit status.
pub fn ignore_broken_pipe(result: Result<()>) -> Result<()> {
    match result {
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
