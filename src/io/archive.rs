//! Streams the main matrix of a tar archive, in one pass.
//!
//! The SuiteSparse collection packs the main matrix `name/name.mtx` with auxiliary files such as
//! `name/name_b.mtx`, in any order. Any other archive must contain exactly one Matrix Market file.

use std::io::{self, Read, Take};
use std::path::PathBuf;

use super::buffer::read_to_memory;
use super::compression::parse_extensions;
use crate::error::{Error, Result};

const BLOCK_SIZE: usize = 512;

/// Version 7 archives have no magic number, so this tests the first header's checksum.
pub(super) fn is_tar(prefix: &[u8]) -> bool {
    let Some(block) = prefix.get(..BLOCK_SIZE).filter(|block| block.contains(&0)) else {
        return false;
    };
    let mut header = tar::Header::from_byte_slice(block).clone();
    let Ok(stored_checksum) = header.cksum() else { return false };
    header.set_cksum();
    header.cksum().is_ok_and(|checksum| checksum == stored_checksum)
}

pub(super) fn open_main_matrix<'a>(mut archive: Box<dyn Read + 'a>) -> Result<Box<dyn Read + 'a>> {
    let first = find_next_matrix(&mut archive)?
        .ok_or_else(|| Error::InvalidFile("the archive contains no .mtx file".into()))?;
    if !first.has_auxiliary_name() {
        return Ok(MemberReader::open(archive, first));
    }
    // It is the matrix to read only if no other follows, so it is buffered until that is known.
    let mut content = archive.by_ref().take(first.size);
    let buffered_content = match read_to_memory(&mut content, "a member of the archive") {
        Err(Error::Io(error)) => return Err(error.into()),
        result => result,
    };
    skip_content(&mut content, &first)?;
    let mut second = None;
    while let Some(member) = find_next_matrix(&mut archive)? {
        if member.path.parent() != first.path.parent() {
            return Err(create_ambiguity_error(&first, &member));
        }
        if member.is_main() {
            return Ok(MemberReader::open(archive, member));
        }
        skip_content(&mut archive.by_ref().take(member.size), &member)?;
        second.get_or_insert(member);
    }
    if let Some(second) = second {
        return Err(create_ambiguity_error(&first, &second));
    }
    io::copy(&mut archive, &mut io::sink())?;
    Ok(Box::new(io::Cursor::new(buffered_content?)))
}

/// A Matrix Market file in the archive.
struct Member {
    path: PathBuf,
    size: u64,
}

impl Member {
    /// The rest of the file's stem, if that starts with the name of its directory.
    fn strip_directory_name(&self) -> Option<&[u8]> {
        let directory_name = self.path.parent()?.file_name()?;
        self.path.file_stem()?.as_encoded_bytes().strip_prefix(directory_name.as_encoded_bytes())
    }

    fn is_main(&self) -> bool {
        matches!(self.strip_directory_name(), Some([]))
    }

    fn has_auxiliary_name(&self) -> bool {
        matches!(self.strip_directory_name(), Some([b'_', ..]))
    }
}

struct MemberReader<'a> {
    content: Take<Box<dyn Read + 'a>>,
    member: Member,
    is_finished: bool,
}

impl<'a> MemberReader<'a> {
    fn open(archive: Box<dyn Read + 'a>, member: Member) -> Box<dyn Read + 'a> {
        Box::new(Self { content: archive.take(member.size), member, is_finished: false })
    }

    /// Reads the rest of the archive, to detect corruption or a second matrix.
    fn finish_archive(&mut self) -> io::Result<()> {
        skip_content(&mut self.content, &self.member)?;
        let archive = self.content.get_mut();
        while let Some(other) = find_next_matrix(archive)? {
            if !self.member.is_main() || other.path.parent() != self.member.path.parent() {
                return Err(io::Error::other(create_ambiguity_error(&self.member, &other)));
            }
            skip_content(&mut archive.take(other.size), &other)?;
        }
        io::copy(archive, &mut io::sink()).map(drop)
    }
}

impl Read for MemberReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = if self.is_finished { 0 } else { self.content.read(buffer)? };
        if len == 0 && !buffer.is_empty() && !std::mem::replace(&mut self.is_finished, true) {
            self.finish_archive()?;
        }
        Ok(len)
    }
}

/// Advances `archive` to the content of its next Matrix Market file.
fn find_next_matrix(archive: &mut dyn Read) -> io::Result<Option<Member>> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        let path = entry.path()?.into_owned();
        // macOS stores the extended attributes of each file in a `._` file.
        if entry.header().entry_type().is_file()
            && matches!(parse_extensions(&path), (None, extension) if extension == "mtx")
            && !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"._")
        {
            return Ok(Some(Member { size: entry.size(), path }));
        }
    }
    Ok(None)
}

/// Advances past the rest of `content`, and the padding of `member` to a whole block.
fn skip_content(content: &mut Take<impl Read>, member: &Member) -> io::Result<()> {
    io::copy(content, &mut io::sink())?;
    if content.limit() > 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let padding_len = member.size.wrapping_neg() as usize % BLOCK_SIZE;
    content.get_mut().read_exact(&mut [0; BLOCK_SIZE][..padding_len])
}

fn create_ambiguity_error(first: &Member, second: &Member) -> Error {
    Error::InvalidFile(format!(
        "the archive contains both {:?} and {:?}: extract the one to read",
        first.path, second.path
    ))
}
