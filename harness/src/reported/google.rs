//! Google Benchmark: its JSON, or else its console table.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use serde::Deserialize;

use super::{Reading, Statement, unit};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static JSON_START: LazyLock<Regex> = LazyLock::new(|| regex(r#"\{\s*"(context|benchmarks)"\s*:"#));
static TABLE_HEADING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^Benchmark +Time +CPU +Iterations"));
/// A row of aggregates ends in the count of repetitions, so it is told by its name.
static TABLE_ROW: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?m)^(\S.*?) +(?:([\d.e+]+) ([num]?s) +[\d.e+]+ [num]?s +\d+|(ERROR OCCURRED|SKIPPED): (.*))",
    )
});
static AGGREGATE: LazyLock<Regex> = LazyLock::new(|| regex(r"_(mean|median|stddev|cv)$"));
/// Counters can be bare `NaN` or `Infinity`, which is not JSON. Strings are matched to be kept.
static NOT_FINITE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"("(?:[^"\\]|\\.)*")|-?(?:NaN|nan|Infinity|inf)\b"#));

#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    name: String,
    run_name: Option<String>,
    run_type: Option<String>,
    aggregate_name: Option<String>,
    real_time: Option<f64>,
    time_unit: Option<String>,
    error_message: Option<String>,
    skip_message: Option<String>,
}

pub fn recognises(head: &str) -> bool {
    JSON_START.is_match(head) || TABLE_HEADING.is_match(head)
}

pub fn read(output: &str) -> Result<Vec<Reading>> {
    match JSON_START.find(output) {
        Some(start) => read_json(output, start.start()),
        None => TABLE_ROW.captures_iter(output).filter_map(table_row).collect(),
    }
}

fn read_json(output: &str, start: usize) -> Result<Vec<Reading>> {
    // Blank lines keep an error's line number true.
    let above = "\n".repeat(output[..start].matches('\n').count());
    let kept = |found: &Captures| found.get(1).map_or("null", |text| text.as_str()).to_owned();
    let json = above + &NOT_FINITE.replace_all(&output[start..], kept);
    let Report { benchmarks } = Report::deserialize(&mut serde_json::Deserializer::from_str(&json))
        .context("its Google Benchmark JSON is cut off, or has other output mixed in")?;
    let is_sample = |row: &Row| match &row.run_type {
        Some(kind) => kind == "iteration",
        None => !AGGREGATE.is_match(&row.name),
    };
    let sampled: HashSet<&str> =
        benchmarks.iter().filter(|r| is_sample(r)).map(Row::name).collect();
    // Under --benchmark_report_aggregates_only, the median is all there is.
    let stands_in = |row: &Row| {
        row.aggregate_name.as_deref() == Some("median") && !sampled.contains(row.name())
    };
    benchmarks.iter().filter(|row| is_sample(row) || stands_in(row)).map(Row::reading).collect()
}

impl Row {
    fn name(&self) -> &str {
        self.run_name.as_ref().unwrap_or(&self.name)
    }

    fn reading(&self) -> Result<Reading> {
        let (time, unit) =
            (self.real_time.unwrap_or(f64::NAN), self.time_unit.as_deref().unwrap_or("ns"));
        let statement = match (&self.error_message, &self.skip_message) {
            (Some(message), _) => Statement::Failed(message.clone()),
            (_, Some(message)) => Statement::Skipped(message.clone()),
            _ => Statement::Figure(unit::from_value(time, unit).context(self.name.clone())?),
        };
        let origin = format!("real_time {time} {unit}");
        Ok(Reading { name: Some(self.name().to_owned()), statement, origin })
    }
}

fn table_row(row: Captures) -> Option<Result<Reading>> {
    let name = &row[1];
    let statement = match row.get(4).map(|word| word.as_str()) {
        _ if AGGREGATE.is_match(name) => return None,
        Some("SKIPPED") => Ok(Statement::Skipped(row[5].to_owned())),
        Some(_) => Ok(Statement::Failed(row[5].to_owned())),
        None => unit::figure(&row[2], &row[3]).map(Statement::Figure).context(name.to_owned()),
    };
    let origin = row[0].to_owned();
    Some(statement.map(|statement| Reading { name: Some(name.to_owned()), statement, origin }))
}
