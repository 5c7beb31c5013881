//! Splitting a line into cells.
//!
//! The `csv` crate does not fit: captures put free text with stray quotes around their tables,
//! editors put spaces before quotes, and a quote left open is how a cut-off file shows.

use std::ops::Range;

pub const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

#[derive(Default)]
pub struct Row {
    pub text: String,
    cells: Vec<Range<usize>>,
    /// The line it ends on, from 1.
    pub line: u64,
    /// False only for a last line without a line end.
    pub terminated: bool,
}

impl Row {
    pub fn of(text: &str, separator: u8) -> Self {
        let mut row = Self { text: text.to_owned(), ..Self::default() };
        row.split(separator);
        row
    }

    /// Returns false if a quote is left open.
    pub fn split(&mut self, separator: u8) -> bool {
        self.cells.clear();
        let bytes = self.text.as_bytes();
        let mut start = 0;
        while start <= bytes.len() {
            while bytes.get(start) == Some(&b' ') {
                start += 1;
            }
            let mut rest = start;
            // A doubled quote is two quoted stretches, back to back.
            while bytes.get(rest) == Some(&b'"') {
                let Some(length) = closing_quote(&self.text[rest + 1..]) else { return false };
                rest += length + 2;
            }
            let tail = &bytes[rest..];
            let end = rest + tail.iter().position(|&b| b == separator).unwrap_or(tail.len());
            let only_quoted = rest > start && bytes[rest..end].trim_ascii().is_empty();
            self.cells.push(if only_quoted { start + 1..rest - 1 } else { start..end });
            start = end + 1;
        }
        true
    }

    /// Makes room for the next line.
    pub fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// The width without empty cells at the end; 0 for a blank row.
    pub fn filled_width(&self) -> usize {
        (0..self.width()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// Trimmed, and empty past the end of the row.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |range| self.text[range.clone()].trim())
    }

    /// The cell of a column that the table may lack.
    pub fn optional(&self, column: Option<usize>) -> &str {
        column.map_or("", |column| self.cell(column))
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.filled_width()).map(|column| self.cell(column))
    }
}

fn closing_quote(text: &str) -> Option<usize> {
    // Most cells are short, and for those a plain loop beats setting up a search.
    text.bytes().take(20).position(|byte| byte == b'"').or_else(|| text.find('"'))
}

/// A cell's text for an error message: short, and unable to drive the terminal.
pub fn quoted(cell: &str) -> String {
    format!("{:?}", cell.chars().take(40).collect::<String>())
}
