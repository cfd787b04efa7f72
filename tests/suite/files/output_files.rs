//! Progress, cancellation and the atomic replacement of output files.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::mpsc;

use segsparse::io::{self, ReadOptions, Writer};
use segsparse::{CancellationToken, Cpu, Csr, Error, Progress, Result, gallery};

use super::OUTPUT_NAMES;
use crate::support::assert_error;

fn cancel_after_30_percent(progress: Progress) -> ControlFlow<()> {
    if progress.fraction().unwrap() > 0.3 {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

fn read_file(options: ReadOptions, path: &Path) -> Result<Csr<f64>> {
    options.open(path)?.read_matrix()
}

#[test]
fn progress_callback_reaches_end_and_can_cancel() {
    let directory = tempfile::tempdir().unwrap();
    let a = gallery::uniform::<f64>(40_000, 900, 8, 0).unwrap();
    for name in OUTPUT_NAMES.iter().filter(|name| !name.ends_with("bz2")) {
        let path = directory.path().join(name);
        let result = Writer::new().on_progress(cancel_after_30_percent).write_matrix(&path, &a);
        assert!(matches!(result, Err(Error::Cancelled)), "{name}");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 0, "{name}");

        io::write(&path, &a).unwrap();
        let result = read_file(ReadOptions::new().on_progress(cancel_after_30_percent), &path);
        assert!(matches!(result, Err(Error::Cancelled)), "{name}");

        let (sender, receiver) = mpsc::channel();
        let options = ReadOptions::new().on_progress(move |progress| {
            sender.send(progress.fraction().unwrap()).unwrap();
            ControlFlow::Continue(())
        });
        assert_eq!(read_file(options, &path).unwrap(), a);
        let fractions: Vec<_> = receiver.try_iter().collect();
        assert!(fractions.len() > 3 && fractions.last() > Some(&0.85), "{name}: {fractions:?}");
        fs::remove_file(path).unwrap();
    }
}

#[test]
fn cancellation_token_of_cpu_stops_reads_and_writes() {
    let directory = tempfile::tempdir().unwrap();
    let a = gallery::arrow::<f64>(3).unwrap();
    let token = CancellationToken::new();
    let cpu = Cpu::new().with_cancellation(token.clone());
    token.cancel();
    let writer = Writer::new().with_cpu(&cpu);
    assert!(matches!(writer.write_ids(directory.path().join("ids"), &[1]), Err(Error::Cancelled)));
    #[cfg(feature = "formats")]
    assert!(matches!(writer.write_spy(directory.path().join("a.png"), &a), Err(Error::Cancelled)));
    for path in OUTPUT_NAMES.iter().map(|name| directory.path().join(name)) {
        assert!(matches!(writer.write_matrix(&path, &a), Err(Error::Cancelled)));
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
        io::write(&path, &a).unwrap();
        assert!(matches!(
            read_file(ReadOptions::new().with_cpu(&cpu), &path),
            Err(Error::Cancelled)
        ));
        fs::remove_file(path).unwrap();
    }
}

#[test]
#[cfg(unix)]
fn write_preserves_symlinks_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let directory = tempfile::tempdir().unwrap();
    let a = gallery::arrow::<f64>(3).unwrap();
    let target = directory.path().join("target.mtx");
    let link = directory.path().join("link.mtx");
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();

    io::write(&link, &a).unwrap();
    assert_eq!(io::read(&target).unwrap(), a);
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);

    fs::remove_file(&target).unwrap();
    io::write(&link, &a).unwrap();
    assert!(link.is_symlink() && target.is_file());
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
}

#[test]
fn invalid_path_is_rejected_and_creates_no_file() {
    let directory = tempfile::tempdir().unwrap();
    let a = gallery::arrow::<f64>(3).unwrap();
    assert_error(io::write(directory.path().join("missing/a.mtx"), &a), "missing does not exist");
    assert_error(io::write(&directory, &a), "is a directory");
    for name in
        ["a.zip", "a.xlsx", "a.parquet", "a.PKL", "a.h5ad", "a.loom.gz", "a.mtx.xz", "a.npy"]
    {
        assert_error(io::write(directory.path().join(name), &a), "files: use one of .mtx");
    }
    assert_error(io::write_ids(directory.path().join("ids.xz"), &[1]), "cannot write .xz files");
    #[cfg(feature = "formats")]
    for (writer, name, message) in [
        (Writer::new(), "a.npz.gz", "compression"),
        (Writer::new().comment("note"), "a.npz", "comment"),
        (Writer::new().pattern(true), "a.npz", "pattern"),
    ] {
        assert_error(writer.write_matrix(directory.path().join(name), &a), message);
    }
    #[cfg(unix)]
    assert_error(io::read::<f64>(&directory), "directory");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}
