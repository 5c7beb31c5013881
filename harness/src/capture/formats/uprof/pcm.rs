//! AMDuProfPcm's report: cumulative (a row a metric) or a time series (a column a metric).
//!
//! Its GB is assumed to be 10^9 bytes.

use anyhow::{Context, Result, ensure};

use super::head::{has_title, separator};
use crate::capture::gathered::{FileKind, Gathered};
use crate::capture::rows::Rows;
use crate::capture::table::{CUT_OFF, key};
use crate::capture::text::Text;
use crate::reported::cells::Row;
use crate::reported::number::{NumberStyle, is_absent};
use crate::schema::capture::SystemMetric;

const MOVED: &str = "the report's columns were moved, which parts metrics from their scopes; \
                     use AMDuProfPcm's own file";

pub fn recognises(head: &str) -> bool {
    let titles = ["amduprofpcm report", "core metrics", "df metrics", "l3 metrics"];
    titles.iter().any(|title| has_title(head, title))
}

enum Section {
    Preamble,
    /// The rows of scopes and names, until the first numbers.
    Headings(Vec<Vec<String>>),
    Cumulative(Vec<String>),
    /// One running mean for each column.
    Series(Vec<SystemMetric>),
}

pub fn read(text: Text, gathered: &mut Gathered) -> Result<FileKind> {
    let separator = separator(&text.head);
    let style = NumberStyle::of(&text.head, separator);
    let mut rows = Rows::new(text.input);
    let mut section = Section::Preamble;
    let mut metrics = Vec::new();
    // The cell count and decimals of the row above, which a whole last row has too.
    let mut above = (0, 0);
    while rows.next_line()? {
        rows.row.split(separator);
        let row = &rows.row;
        if row.cells().any(|cell| is_section_title(&key(cell))) {
            if let Section::Series(columns) = section {
                metrics.extend(columns);
            }
            section = Section::Headings(Vec::new());
        } else if row.filled_width() > 0 && !row.text.starts_with("```") {
            let last = row.cell(row.filled_width() - 1);
            let decimals = last.rfind(['.', ',']).map_or(0, |mark| last.len() - mark);
            let short = row.width() < above.0 || decimals < above.1;
            ensure!(row.terminated || !short, "line {} stops short: {CUT_OFF}", row.line);
            above = (row.width(), decimals);
            read_row(row, style, &mut section, &mut metrics)
                .with_context(|| format!("line {}", row.line))?;
        }
    }
    if let Section::Series(columns) = section {
        metrics.extend(columns);
    }
    metrics.retain(|metric| metric.samples > 0);
    ensure!(
        !metrics.is_empty(),
        "the report has no samples: it is cut off, or the run was shorter than one interval"
    );
    gathered.capture.system_metrics.append(&mut metrics);
    Ok(FileKind::Read("AMDuProfPcm report"))
}

/// Whether a cell is meant as a number, unlike a time of day or a remark.
fn is_reading(cell: &str) -> bool {
    let remark = cell.chars().all(|c| c.is_alphabetic() || c == ' ');
    !is_absent(cell) && !remark && !cell.contains(':')
}

fn is_section_title(key: &str) -> bool {
    key.strip_suffix("metrics").is_some_and(|kind| (2..=8).contains(&kind.len()))
}

fn read_row(
    row: &Row,
    style: NumberStyle,
    section: &mut Section,
    metrics: &mut Vec<SystemMetric>,
) -> Result<()> {
    let cells: Vec<String> = row.cells().map(str::to_owned).collect();
    let numeric = cells.iter().any(|cell| style.parse(cell).is_ok());
    // Console captures have lines such as "Profiling started." among the rows.
    let chatter = !numeric && cells[0].ends_with('.');
    match section {
        Section::Preamble => {
            ensure!(cells[0].ends_with(':') || !cells.iter().any(|cell| cell.ends_with(':')), MOVED)
        }
        _ if chatter => {}
        _ if key(&cells[0]) == "metric" => *section = Section::Cumulative(cells),
        Section::Headings(headings) if !numeric => headings.push(cells),
        Section::Headings(headings) => {
            *section = Section::Series(columns(headings)?);
            return read_row(row, style, section, metrics);
        }
        Section::Cumulative(scopes) if numeric && !cells[0].ends_with(':') => {
            ensure!(row.width() >= scopes.len(), "the row is short: {CUT_OFF}");
            for (scope, cell) in scopes.iter().zip(&cells).skip(1).filter(|c| is_reading(c.1)) {
                let (scope, name) = (scope.clone(), cells[0].clone());
                metrics.push(SystemMetric { scope, name, mean: style.parse(cell)?, samples: 1 });
            }
        }
        Section::Series(columns) if numeric => {
            ensure!(row.width() >= columns.len(), "the row is short: {CUT_OFF}");
            ensure!(
                !cells.iter().skip(columns.len()).any(|cell| is_reading(cell)),
                "the row has more numbers than headings"
            );
            for (metric, cell) in columns.iter_mut().zip(&cells) {
                if is_reading(cell) && key(&metric.name) != "timestamp" {
                    metric.samples += 1;
                    metric.mean += (style.parse(cell)? - metric.mean) / metric.samples as f64;
                }
            }
        }
        Section::Cumulative(_) | Section::Series(_) => {}
    }
    Ok(())
}

/// The last heading row names the metrics. The one above names each scope over its first column.
fn columns(headings: &[Vec<String>]) -> Result<Vec<SystemMetric>> {
    let (names, above) = headings.split_last().context("numbers come before any metric's name")?;
    let scopes: &[String] = above.last().map_or(&[], Vec::as_slice);
    // Scopes are the system, or numbered: Package-0, CCX-1, Core-2.
    let is_scope =
        |cell: &&String| key(cell).starts_with("system") || cell.contains(char::is_numeric);
    let late_clock = names.iter().skip(1).any(|name| key(name) == "timestamp");
    ensure!(!late_clock || scopes.iter().filter(is_scope).count() < 2, MOVED);
    let column = |(index, name): (usize, &String)| {
        let scope: Option<&String> = scopes.iter().take(index + 1).rfind(is_scope);
        let scope: String = scope.cloned().unwrap_or_default();
        SystemMetric { scope, name: name.clone(), mean: 0.0, samples: 0 }
    };
    Ok(names.iter().enumerate().map(column).collect())
}
