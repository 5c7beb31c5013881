//! A file that keeps all that is written to it.
//!
//! A program that is given a file for its report empties it first, so of two programs only the
//! second would be read. A named pipe cannot be emptied.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::thread::JoinHandle;

use rustix::fs::{CWD, Mode};
use tempfile::TempDir;

use crate::os::child::MAX_OUTPUT_BYTES;

/// Written last. A process that was left running may hold the pipe open, so no end of file comes.
const END: &[u8] = b"\xffthe harness has what it needs\0";

pub struct Pipe {
    pub path: PathBuf,
    pub input: File,
    reader: JoinHandle<io::Result<Option<Vec<u8>>>>,
    _folder: TempDir,
}

impl Pipe {
    pub fn new() -> io::Result<Self> {
        let folder = TempDir::new()?;
        let path = folder.path().join("results");
        rustix::fs::mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
        // With both ends open, opening either does not wait for the other.
        let _both = File::options().read(true).write(true).open(&path)?;
        let (output, input) = (File::open(&path)?, File::options().write(true).open(&path)?);
        let reader = std::thread::Builder::new().spawn(|| drain(output))?;
        Ok(Self { path, input, reader, _folder: folder })
    }

    /// All that was written, or `None` if that is over the limit.
    pub fn finish(mut self) -> io::Result<Option<String>> {
        // This fails only if the reader has given up, which it tells of itself.
        let _ = self.input.write_all(END);
        let bytes = self
            .reader
            .join()
            .map_err(|_| io::Error::other("cannot read a program's output"))??;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }
}

/// Closing the pipe at the limit ends the writer.
fn drain(output: File) -> io::Result<Option<Vec<u8>>> {
    let mut output = BufReader::new(output.take(MAX_OUTPUT_BYTES + END.len() as u64));
    let mut bytes = Vec::new();
    while output.read_until(0, &mut bytes)? > 0 {
        if bytes.ends_with(END) {
            bytes.truncate(bytes.len() - END.len());
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}
