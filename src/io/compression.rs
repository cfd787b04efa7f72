//! The compression formats. A reader detects them by magic number, and a writer by extension.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use crate::error::Result;

const INPUT_BUFFER_SIZE: usize = 1 << 15;
/// The largest window that zstd supports, as `zstd --long=31` uses it.
#[cfg(feature = "formats")]
const MAX_ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };
/// The largest window that zstd uses without `--long`.
#[cfg(feature = "formats")]
const DEFAULT_ZSTD_WINDOW_LOG: u32 = 27;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    #[cfg(feature = "formats")]
    Bzip2,
    #[cfg(feature = "formats")]
    Zstd,
}

/// The compression that the last extension of `path` names, and the lowercase extension of the
/// uncompressed file: `a.MTX.gz` gives gzip and `mtx`.
pub(super) fn parse_extensions(path: &Path) -> (Option<Compression>, String) {
    let get_extension =
        |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let compression = match &*get_extension(path) {
        "gz" => Compression::Gzip,
        #[cfg(feature = "formats")]
        "bz2" => Compression::Bzip2,
        #[cfg(feature = "formats")]
        "zst" => Compression::Zstd,
        extension => return (None, extension.into()),
    };
    (Some(compression), get_extension(&path.with_extension("")))
}

impl Compression {
    /// The compression of a stream that starts with `prefix`.
    pub(super) fn detect(prefix: &[u8]) -> Result<Option<Self>> {
        match prefix {
            [0x1F, 0x8B, ..] => Ok(Some(Self::Gzip)),
            [b'B', b'Z', b'h', ..] => cfg_select! {
                feature = "formats" => Ok(Some(Self::Bzip2)),
                _ => Err(create_feature_error("bzip2")),
            },
            // The second pattern is a skippable frame, with which pzstd starts.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => cfg_select! {
                feature = "formats" => Ok(Some(Self::Zstd)),
                _ => Err(create_feature_error("zstd")),
            },
            _ => Ok(None),
        }
    }

    /// `input` starts with `prefix`.
    #[cfg_attr(not(feature = "formats"), expect(unused_variables))]
    pub(super) fn create_decoder<'a>(
        self,
        prefix: &[u8],
        input: Box<dyn Read + 'a>,
    ) -> Result<Box<dyn Read + 'a>> {
        let input = BufReader::with_capacity(INPUT_BUFFER_SIZE, input);
        Ok(match self {
            Self::Gzip => {
                use flate2::bufread::GzDecoder;
                Box::new(MultiStreamDecoder::new(input, GzDecoder::new, GzDecoder::into_inner))
            }
            #[cfg(feature = "formats")]
            Self::Bzip2 => {
                use bzip2::bufread::BzDecoder;
                Box::new(MultiStreamDecoder::new(input, BzDecoder::new, BzDecoder::into_inner))
            }
            #[cfg(feature = "formats")]
            Self::Zstd => {
                check_zstd_window(prefix)?;
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }

    /// Appends `text` to `output` as one complete stream. Each format allows concatenated streams,
    /// so the chunks of a file are compressed in parallel.
    pub(super) fn compress(self, text: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Gzip => {
                let mut encoder =
                    flate2::write::GzEncoder::new(output, flate2::Compression::new(3));
                encoder.write_all(text)?;
                encoder.try_finish()
            }
            #[cfg(feature = "formats")]
            Self::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(output, bzip2::Compression::new(5));
                encoder.write_all(text)?;
                encoder.try_finish()
            }
            #[cfg(feature = "formats")]
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                encoder.set_pledged_src_size(Some(text.len() as u64))?;
                encoder.write_all(text)?;
                encoder.do_finish()
            }
        }
    }
}

#[cfg(not(feature = "formats"))]
fn create_feature_error(format_name: &str) -> crate::Error {
    crate::Error::InvalidFile(format!(
        "the file is compressed with {format_name}, which requires the feature `formats`"
    ))
}

/// Checks a long window against the memory limit. The decoder would report it as corrupt data.
#[cfg(feature = "formats")]
fn check_zstd_window(prefix: &[u8]) -> Result<()> {
    const SINGLE_SEGMENT_FLAG: u8 = 1 << 5;
    if let [0x28, _, _, _, flags, window_descriptor, ..] = *prefix
        && flags & SINGLE_SEGMENT_FLAG == 0
        && let window_log = 10 + u32::from(window_descriptor >> 3)
        && window_log > DEFAULT_ZSTD_WINDOW_LOG
    {
        crate::memory::check_allocation(1 << window_log, "the zstd window")?;
    }
    Ok(())
}

/// Decodes concatenated streams, and skips the zeros with which a tape or `dd` pads them.
struct MultiStreamDecoder<R, D> {
    /// `None` after the last stream.
    decoder: Option<D>,
    create_decoder: fn(R) -> D,
    into_input: fn(D) -> R,
}

impl<R, D> MultiStreamDecoder<R, D> {
    fn new(input: R, create_decoder: fn(R) -> D, into_input: fn(D) -> R) -> Self {
        Self { decoder: Some(create_decoder(input)), create_decoder, into_input }
    }
}

impl<R: BufRead, D: Read> Read for MultiStreamDecoder<R, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let len = decoder.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            if let Some(mut input) = self.decoder.take().map(self.into_input)
                && skip_zeros(&mut input)?
            {
                self.decoder = Some((self.create_decoder)(input));
            }
        }
        Ok(0)
    }
}

/// Returns whether any input remains.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = match input.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result?,
        };
        match bytes.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zero_count => input.consume(zero_count),
        }
    }
}
