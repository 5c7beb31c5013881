//! The console reporter: a banner that names the program, and a table.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};

use super::rows::{self, Row};
use crate::reported::reading::{Reading, Statement, damaged, regex};

const TIME: &str = r"\d[\d.e+]* [num]?s";
static HEADING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)\bBenchmark[ \t]+Time[ \t]+CPU[ \t]+Iterations"));
static BANNER: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^Running (\S.*)\nRun on \("));
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    let timed =
        format!(r"(?<time>\d[\d.e+]*) (?<unit>[num]?s)\s+{TIME}\s+(?<iterations>\d+)(\s|$)");
    regex(&format!(r"^\s*(?<name>\S.*?)\s+({timed}|(?<word>ERROR OCCURRED|SKIPPED): (?<why>.*))"))
});
/// The start or the end of a row, where something else was printed into its middle.
static PART_OF_ROW: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(r"(^|\s){TIME} {{2,}}{TIME}|^ *([\d.e+]* ?[num]?s {{2,}}){{1,2}}\d+(\s|$)"))
});
static ENDS_EARLY: LazyLock<Regex> = LazyLock::new(|| regex(r"^\S+ {2,}(\d.*)?$"));

pub fn recognises(text: &str) -> bool {
    HEADING.is_match(text)
}

/// With tabular counters, one program prints its heading again and again.
pub fn count(output: &str) -> usize {
    BANNER.find_iter(output).count().max(HEADING.is_match(output).into())
}

pub fn read(output: &str) -> Result<Vec<Reading>> {
    let (mut readings, mut rows) = (Vec::new(), Vec::new());
    let (mut program, mut is_in_table) = (None, false);
    let mut lines = (1..).zip(output.lines()).peekable();
    while let Some((number, line)) = lines.next() {
        let next = lines.peek().map(|(_, next)| *next);
        let banner = line
            .strip_prefix("Running ")
            .filter(|_| next.is_some_and(|next| next.starts_with("Run on (")));
        if banner.is_some() || HEADING.is_match(line) {
            readings.extend(finish(&mut rows, program)?);
            (program, is_in_table) = (banner.or(program), true);
        } else if let Some(found) =
            ROW.captures(line).filter(|row| is_in_table || row.name("time").is_some())
        {
            rows.push(row(&found, number).with_context(|| format!("line {number}"))?);
        } else if is_in_table
            && (PART_OF_ROW.is_match(line)
                || next.is_none() && !output.ends_with('\n') && is_cut(line))
        {
            return Err(damaged("Google Benchmark row", number));
        }
    }
    readings.extend(finish(&mut rows, program)?);
    Ok(readings)
}

/// A fit of complexity, and a spread in percent, are whole rows without a time.
fn is_cut(line: &str) -> bool {
    ENDS_EARLY.is_match(line) && !line.contains('%') && !line.contains("_BigO")
}

fn row(found: &Captures, line: usize) -> Result<Row> {
    let text = |group: &str| found.name(group).map_or("", |text| text.as_str());
    let trouble = found.name("word").map(|word| match word.as_str() {
        "SKIPPED" => Statement::Skipped(text("why").to_owned()),
        _ => Statement::Failed(text("why").to_owned()),
    });
    Ok(Row {
        name: text("name").to_owned(),
        aggregate: None,
        instance: (line as u64, 0),
        iterations: text("iterations").parse().unwrap_or(0),
        time: if trouble.is_some() {
            f64::NAN
        } else {
            text("time").parse().context("its time is no number")?
        },
        unit: text("unit").to_owned(),
        trouble,
    })
}

/// Repetitions are always followed by their aggregates. Any other row is a benchmark of its own.
fn finish(table: &mut Vec<Row>, program: Option<&str>) -> Result<Vec<Reading>> {
    let mut table = std::mem::take(table);
    for group in rows::find_aggregates(&mut table) {
        let instance = table[group.start].instance;
        table[group].iter_mut().for_each(|row| row.instance = instance);
    }
    rows::readings(&table, &program.map(rows::of_program).unwrap_or_default())
}
