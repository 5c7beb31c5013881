//! A table under a header row: columns by name, and rows checked to be whole.
//!
//! A cut within a row's last number is seen only if it leaves it shorter than all those above.

use anyhow::{Context, Result, ensure};

use super::rows::Rows;
use crate::reported::cells::{Row, quoted};
use crate::reported::number::{NumberStyle, is_absent};

pub const CUT_OFF: &str = "the file is cut off or damaged; copy or capture it again";

/// A name reduced to lower-case letters and digits, so `Kernel_Name` is `Kernel Name`.
pub fn key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

pub struct Header {
    pub names: Vec<String>,
    pub keys: Vec<String>,
    /// rocprof quotes its headings; a spreadsheet that saves the file does not.
    pub quoted: bool,
}

impl Header {
    pub fn new(row: &Row) -> Self {
        Self {
            names: row.cells().map(str::to_owned).collect(),
            keys: row.cells().map(key).collect(),
            quoted: row.text.starts_with('"'),
        }
    }

    /// The column of the first of `names` that the table has.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        names
            .iter()
            .map(|name| key(name))
            .find_map(|name| self.keys.iter().position(|k| *k == name))
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.find(names).is_some()
    }

    pub fn require(&self, names: &[&str]) -> Result<usize> {
        self.find(names).with_context(|| {
            format!("the {} column is missing; use the profiler's own file", names[0])
        })
    }
}

pub struct Table {
    pub header: Header,
    /// Rows narrower than this are cut off.
    pub least_width: usize,
    /// A column whose value would be misread if the file ended within it.
    pub fragile_column: Option<usize>,
    pub style: NumberStyle,
    /// The file's name without its extension.
    pub stem: String,
    separator: u8,
    rows: Rows,
}

/// One row of a [`Table`].
pub struct DataRow<'a> {
    pub row: &'a Row,
    pub header: &'a Header,
    pub style: NumberStyle,
}

impl Table {
    pub fn new(header: Header, rows: Rows, separator: u8, head: &str, stem: String) -> Self {
        let style = NumberStyle::of(head, separator);
        let least_width = header.names.len();
        Self { header, least_width, fragile_column: None, style, stem, separator, rows }
    }

    /// Visits every data row, and returns how many there were. Errors gain their line.
    pub fn each(&mut self, mut visit: impl FnMut(&DataRow<'_>) -> Result<()>) -> Result<u64> {
        let mut count: u64 = 0;
        let mut shortest = Shortest::default();
        let width = self.header.names.len();
        while self.rows.next_line()? {
            if ["==", "```"].iter().any(|start| self.rows.row.text.starts_with(start)) {
                continue;
            }
            self.rows.split(self.separator)?;
            let row = &self.rows.row;
            let filled = row.filled_width();
            // Files joined with `cat` repeat their header.
            if filled == 0 || row.cells().eq(self.header.names.iter().map(String::as_str)) {
                continue;
            }
            let (line, cells) = (row.line, row.width());
            ensure!(
                cells >= self.least_width,
                "line {line} has {cells} of {width} cells: {CUT_OFF}"
            );
            ensure!(
                filled <= width,
                "line {line} has {filled} cells under {width} headings; a name or number that \
                 holds the separator must be in quotes"
            );
            let last = row.cell(self.least_width.saturating_sub(1));
            let fragile = self.fragile_column.is_some_and(|column| column + 1 == cells);
            let suspect = shortest.is_undercut_by(last) && (fragile || last.is_empty());
            ensure!(
                row.terminated || !suspect,
                "line {line} stops short at {}, with no line end: {CUT_OFF}",
                quoted(last)
            );
            let record = DataRow { row, header: &self.header, style: self.style };
            visit(&record).with_context(|| format!("line {line}"))?;
            count += 1;
        }
        Ok(count)
    }
}

/// The least length and fewest decimals of the values that ended rows so far.
#[derive(Default)]
struct Shortest(Option<(usize, usize)>);

impl Shortest {
    fn is_undercut_by(&mut self, cell: &str) -> bool {
        let decimals = cell.bytes().skip_while(|byte| !b".,".contains(byte)).count();
        let (length, fewest) = self.0.unwrap_or((cell.len(), decimals));
        self.0 = Some((length.min(cell.len()), fewest.min(decimals)));
        cell.len() < length || decimals < fewest
    }
}

impl DataRow<'_> {
    /// The column's heading, for an error's context.
    pub fn heading(&self, column: usize) -> String {
        self.header.names[column].replace(char::is_control, "?")
    }

    /// A quantity, which cannot be negative.
    pub fn amount(&self, column: usize) -> Result<f64> {
        let cell = self.row.cell(column);
        let value = self.style.parse(cell).with_context(|| self.heading(column))?;
        ensure!(value >= 0.0, "{}: {} is below zero", self.heading(column), quoted(cell));
        Ok(value)
    }

    pub fn whole(&self, column: usize) -> Result<u64> {
        if let Ok(value) = self.row.cell(column).parse() {
            return Ok(value);
        }
        let value = self.amount(column)?;
        ensure!(value.fract() == 0.0, "{}: {value} is not a whole number", self.heading(column));
        Ok(value as u64)
    }

    /// `None` where the column or its value is absent.
    pub fn optional_whole(&self, names: &[&str]) -> Result<Option<u64>> {
        let column: Option<usize> = self.header.find(names);
        column.filter(|&c| !is_absent(self.row.cell(c))).map(|c| self.whole(c)).transpose()
    }

    pub fn text(&self, names: &[&str]) -> Option<String> {
        let cell = self.row.optional(self.header.find(names));
        (!is_absent(cell)).then(|| cell.to_owned())
    }

    pub fn kernel_name(&self, column: usize) -> Result<&str> {
        let name = self.row.cell(column);
        ensure!(
            !["", "Total", "TOTAL"].contains(&name),
            "this row names no kernel; if it is a row of totals or units, delete it"
        );
        Ok(name)
    }
}
