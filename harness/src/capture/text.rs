//! Opening a file as UTF-8 lines, however it was compressed or saved.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;

use crate::os::read;

/// How much of a file its format and number style are told from.
pub const HEAD_BYTES: u64 = 256 << 10;

pub struct Text {
    /// The start of the file, which `input` also yields.
    pub head: String,
    pub input: BufReader<Box<dyn Read>>,
}

pub fn open(path: &Path) -> Result<Text> {
    decode(Box::new(File::open(path).context("cannot open it")?))
        .context("cannot read it (if it is compressed, it is cut off or damaged)")
}

fn decode(input: Box<dyn Read>) -> io::Result<Text> {
    let (start, mut input) = peek(input)?;
    if start.starts_with(&[0x1f, 0x8b]) {
        input = Box::new(MultiGzDecoder::new(input));
    }
    let (mut head, mut input) = peek(Box::new(read::decoded(input)))?;
    if head.windows(2).any(|pair| pair[0] == b'\r' && pair[1] != b'\n') {
        (head, input) = peek(Box::new(Newlines { input, after_return: false }))?;
    }
    let head = String::from_utf8_lossy(&head).into_owned();
    Ok(Text { head, input: BufReader::with_capacity(1 << 16, input) })
}

/// The first bytes, and a reader that still yields them. Pipes cannot seek.
fn peek(mut input: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}

/// Turns every kind of line end into `\n`.
struct Newlines {
    input: Box<dyn Read>,
    after_return: bool,
}

impl Read for Newlines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0
            && let count @ 1.. = self.input.read(buffer)?
        {
            for index in 0..count {
                let byte = buffer[index];
                if !(self.after_return && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.after_return = byte == b'\r';
            }
        }
        Ok(kept)
    }
}
