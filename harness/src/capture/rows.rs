//! A file's rows, one at a time.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};

use crate::reported::cells::Row;

const MAX_ROW_BYTES: usize = 16 << 20;

pub struct Rows {
    input: BufReader<Box<dyn Read>>,
    bytes: Vec<u8>,
    pub row: Row,
}

impl Rows {
    pub fn new(input: BufReader<Box<dyn Read>>) -> Self {
        Self { input, bytes: Vec::new(), row: Row::default() }
    }

    /// Moves to the next line, unsplit. Returns false at the end of the file.
    pub fn next_line(&mut self) -> Result<bool> {
        self.row.clear();
        self.append_line()
    }

    /// Splits the current line, taking in further lines while a quote is open.
    pub fn split(&mut self, separator: u8) -> Result<()> {
        let first = self.row.line;
        while !self.row.split(separator) {
            self.row.text.push('\n');
            ensure!(
                self.row.line - first < 20 && self.append_line()?,
                "line {first}: a quote is never closed, so the file is cut off or damaged; \
                 copy or capture it again"
            );
        }
        Ok(())
    }

    /// Whether the line now held was too long to be a row.
    pub fn overflowed(&self) -> bool {
        self.row.text.len() + self.bytes.len() > MAX_ROW_BYTES
    }

    fn append_line(&mut self) -> Result<bool> {
        self.bytes.clear();
        let length = (&mut self.input)
            .take(MAX_ROW_BYTES as u64 + 1)
            .read_until(b'\n', &mut self.bytes)
            .with_context(|| format!("cut off or unreadable after line {}", self.row.line))?;
        if length == 0 {
            return Ok(false);
        }
        self.row.line += 1;
        ensure!(!self.overflowed(), "line {} is longer than the 16 MiB limit", self.row.line);
        self.row.terminated = self.bytes.ends_with(b"\n");
        let line = self.bytes.strip_suffix(b"\n").unwrap_or(&self.bytes);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        match std::str::from_utf8(line) {
            Ok(text) => self.row.text.push_str(text),
            // Not UTF-8: a Windows editor's Latin-1.
            Err(_) => self.row.text.extend(line.iter().copied().map(char::from)),
        }
        Ok(true)
    }
}
