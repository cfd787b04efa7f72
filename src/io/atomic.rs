//! Atomic file output: a temporary file in the target's directory is renamed once it is complete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Linux's limit on the symbolic links in one path lookup.
const MAX_SYMLINK_COUNT: usize = 40;

/// Fails if `path` is a directory, or its parent directory does not exist.
pub(super) fn check_output_path(path: &Path) -> Result<()> {
    let message = match path.parent() {
        _ if path.is_dir() => "the output path is a directory".into(),
        Some(directory) if !Path::new(".").join(directory).is_dir() => {
            format!("output directory {} does not exist", directory.display())
        }
        _ => return Ok(()),
    };
    Err(Error::InvalidArgument(message).in_file(path))
}

/// Calls `write` on a temporary file, which then replaces `path`. An error names `path`.
///
/// A pipe, a device or a redirected `/dev/stdout` cannot be replaced, so it is appended to.
pub(super) fn write_file(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    write_and_rename(path, write).map_err(|error| error.in_file(path))
}

fn write_and_rename(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let Some(target) = resolve_replaceable_path(path) else {
        return write(&mut File::options().append(true).open(path)?);
    };
    let directory = target.parent().unwrap_or(Path::new("."));
    let mut temporary_file = tempfile::Builder::new()
        .prefix(".segsparse-")
        .make_in(directory, |path| File::create_new(path))?;
    if let Ok(metadata) = fs::metadata(&target) {
        // A rename ignores the permissions of the file that it replaces, so check them here.
        File::options().append(true).open(&target)?;
        ignore_unsupported(temporary_file.as_file().set_permissions(metadata.permissions()))?;
    }
    write(temporary_file.as_file_mut())?;
    ignore_unsupported(temporary_file.as_file().sync_data())?;
    temporary_file.persist(&target).map_err(|error| error.error)?;
    Ok(())
}

/// Follows symbolic links to the path of a regular or nonexistent file. `None` for anything else,
/// and for a path that names an open file descriptor.
fn resolve_replaceable_path(path: &Path) -> Option<PathBuf> {
    let mut target = path.to_owned();
    for _ in 0..=MAX_SYMLINK_COUNT {
        if target.starts_with("/dev/fd") || target.starts_with("/proc") {
            return None;
        }
        let Ok(destination) = fs::read_link(&target) else {
            return (target.is_file() || !target.exists()).then_some(target);
        };
        target = target.parent()?.join(destination);
    }
    None
}

/// Some file systems, such as SMB and FUSE mounts, have no `fsync` or no `chmod`.
fn ignore_unsupported(result: io::Result<()>) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, Unsupported};
    match result {
        Err(error) if matches!(error.kind(), Unsupported | InvalidInput) => Ok(()),
        // On macOS this differs from `EOPNOTSUPP`, and has no `ErrorKind`.
        #[cfg(unix)]
        Err(error) if error.raw_os_error() == Some(libc::ENOTSUP) => Ok(()),
        result => result,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn missing_fsync_is_ignored_and_failed_fsync_is_not() {
        let fail_with = |errno| ignore_unsupported(Err(io::Error::from_raw_os_error(errno)));
        for errno in [libc::EINVAL, libc::ENOSYS, libc::ENOTSUP, libc::EOPNOTSUPP] {
            assert!(fail_with(errno).is_ok(), "{errno}");
        }
        for errno in [libc::EIO, libc::ENOSPC, libc::EDQUOT] {
            assert!(fail_with(errno).is_err(), "{errno}");
        }
    }
}
