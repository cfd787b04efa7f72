//! Detects arguments that name the same file, by whatever link or redirection, so that no output
//! overwrites an input or another output.

use std::fs;
use std::path::{Path, PathBuf};

use crate::arguments::{Cli, is_standard_stream};

/// Linux's limit on the symbolic links in one path lookup.
const MAX_SYMLINK_COUNT: usize = 40;

#[derive(PartialEq)]
enum FileIdentity {
    #[cfg(unix)]
    Inode {
        device: u64,
        inode: u64,
    },
    Path(PathBuf),
}

/// The message for two arguments that must not name the same file. `-o` may name an operand.
pub fn find_path_conflict(cli: &Cli) -> Option<&'static str> {
    let output_path = cli.command.output_path();
    let ids_path = cli.input.ids.as_deref();
    if cli.common.json && output_path.is_some_and(is_stdout) {
        return Some("--json and -o cannot share standard output");
    }
    if cli.common.json && ids_path.is_some_and(is_stdout) {
        return Some("--json and --ids cannot share standard output");
    }
    let ids_file = identify_output(ids_path?)?;
    if output_path.and_then(identify_output).as_ref() == Some(&ids_file) {
        return Some("--ids and -o name the same file");
    }
    let mut input_files = cli.command.operand_paths().iter().filter_map(identify_input);
    input_files.any(|file| file == ids_file).then_some("--ids would overwrite an operand")
}

pub fn is_stdout(path: &Path) -> bool {
    identify_output(path).is_some_and(|file| Some(file) == identify_output(Path::new("-")))
}

fn identify_input(path: &Path) -> Option<FileIdentity> {
    let path = if is_standard_stream(path) { Path::new("/dev/stdin") } else { path };
    path.is_file().then(|| identify_file(path))?
}

fn identify_output(path: &Path) -> Option<FileIdentity> {
    if !is_standard_stream(path) {
        return identify_file(path);
    }
    identify_file(Path::new("/dev/stdout")).or_else(|| Some(FileIdentity::Path(path.into())))
}

/// `None` for a character device, such as `/dev/null`, which outputs can share.
fn identify_file(path: &Path) -> Option<FileIdentity> {
    #[cfg(unix)]
    if let Ok(metadata) = fs::metadata(path) {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};
        let identity = FileIdentity::Inode { device: metadata.dev(), inode: metadata.ino() };
        return (!metadata.file_type().is_char_device()).then_some(identity);
    }
    // The file need not exist, so only its directory can be canonicalised.
    let follow_link = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let links = std::iter::successors(std::path::absolute(path).ok(), follow_link);
    let target = links.take(MAX_SYMLINK_COUNT).last()?;
    Some(FileIdentity::Path(target.parent()?.canonicalize().ok()?.join(target.file_name()?)))
}
