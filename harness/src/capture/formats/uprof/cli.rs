//! AMDuProfCLI's `report.csv`: the profile's length and its hottest functions.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::head::{has_title, separator};
use crate::capture::gathered::{FileKind, Gathered};
use crate::capture::rows::Rows;
use crate::capture::table::{CUT_OFF, Header, key};
use crate::capture::text::Text;
use crate::reported::cells::Row;
use crate::reported::number::NumberStyle;
use crate::schema::capture::HotSpot;

pub fn recognises(head: &str) -> bool {
    has_title(head, "amd uprof (version")
}

/// The console output of `collect` is no report, but it says where the session is.
pub fn explain(log: &str) -> Option<String> {
    let session = log.lines().find_map(|l| l.strip_prefix("Generated data files path:"))?;
    let session = session.trim().replace(char::is_control, "?");
    Some(format!(
        "AMDuProfCLI's console output; run `AMDuProfCLI report -i {session}` and import report.csv"
    ))
}

pub fn read(text: Text, gathered: &mut Gathered) -> Result<FileKind> {
    let separator = separator(&text.head);
    let style = NumberStyle::of(&text.head, separator);
    let mut rows = Rows::new(text.input);
    let mut seconds = None;
    // Whether the hottest functions have begun, and their header once it has come.
    let mut table = None;
    let mut spots = Vec::new();
    while rows.next_line()? {
        let closed = rows.row.split(separator);
        let row = &rows.row;
        let (line, first) = (row.line, key(row.cell(0)));
        ensure!(closed || row.terminated, "line {line} ends inside a quote: {CUT_OFF}");
        match &table {
            _ if closed && row.filled_width() == 0 => {}
            _ if first.contains("hottestfunctions") || first.contains("functionssortevent") => {
                table = spots.is_empty().then_some(None);
            }
            // The next title ends the table. On the last line, it is a row that was cut.
            Some(Some(_)) if row.terminated && !row.cells().skip(1).any(is_numeric) => table = None,
            Some(None) => table = Some(Some(Header::new(row))),
            Some(Some(header)) => {
                spots.push(hot_spot(row, header, style).with_context(|| format!("line {line}"))?);
            }
            None if first == "profileduration" => {
                // The cell is text, so a spreadsheet leaves its decimal point alone.
                let number = row.cell(1).split_whitespace().next().unwrap_or("");
                seconds = number.replace(',', ".").parse().ok();
            }
            None => {}
        }
    }
    ensure!(
        seconds.is_some(),
        "no row starts with Profile Duration: the report is cut off, or its columns were moved; \
         write it again with `AMDuProfCLI report`"
    );
    ensure!(table.is_none() || !spots.is_empty(), "the function table is empty: {CUT_OFF}");
    gathered.capture.profile_seconds = seconds;
    for spot in spots {
        // Reports of other configurations give further metrics of the same functions.
        let known = &mut gathered.capture.hot_spots;
        match known.iter_mut().find(|k| (&k.function, &k.module) == (&spot.function, &spot.module))
        {
            Some(same) if spot.metrics.keys().any(|name| !same.metrics.contains_key(name)) => {
                for (name, value) in spot.metrics {
                    same.metrics.entry(name).or_insert(value);
                }
            }
            _ => known.push(spot),
        }
    }
    Ok(FileKind::Read("AMDuProfCLI report"))
}

/// Paths of source files are columns too; a metric starts with a digit.
fn is_numeric(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_ascii_digit())
}

fn hot_spot(row: &Row, header: &Header, style: NumberStyle) -> Result<HotSpot> {
    ensure!(row.width() >= header.names.len(), "the row is short: {CUT_OFF}");
    let function = header.require(&["FUNCTION"])?;
    let module: Option<usize> = header.find(&["Module"]);
    let mut metrics = BTreeMap::new();
    for (column, name) in header.names.iter().enumerate() {
        let cell = row.cell(column);
        if column != function && Some(column) != module && is_numeric(cell) {
            metrics.insert(name.replace('"', ""), style.parse(cell.trim_end_matches('%'))?);
        }
    }
    let file = row.optional(module).rsplit(['/', '\\']).next();
    Ok(HotSpot {
        function: row.cell(function).to_owned(),
        module: file.filter(|file| !file.is_empty()).map(str::to_owned),
        metrics,
    })
}
