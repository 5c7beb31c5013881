//! Reading files of unknown size and encoding.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// All of `input`, or `None` if it is longer than `limit` bytes.
pub fn bounded(input: impl Read, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    input.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}

/// Text as UTF-8 with no byte-order mark. Bytes that are not UTF-16 pass through as they are.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// The first bytes of a file, or none if it cannot be read.
pub fn start(path: &Path, count: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(count).read_to_end(&mut bytes));
    bytes
}

/// A file of `/proc` or `/sys`, trimmed.
pub fn system_file(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}
