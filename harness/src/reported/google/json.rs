//! The JSON reporter: one document for each run of a program.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::rows::{self, Row};
use crate::reported::documents;
use crate::reported::reading::{Reading, Statement, regex};
use crate::schema::{Setting, Settings};

static START: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"\{\s*("context"\s*:\s*\{\s*(\}|"(date|host_name|executable|num_cpus)")|"benchmarks"\s*:\s*\[)"#,
    )
});
static TIME: LazyLock<Regex> = LazyLock::new(|| regex(r#""real_time"\s*:"#));
static KEYS: LazyLock<Regex> =
    LazyLock::new(|| regex(r#""(num_cpus|run_type|real_time|cpu_time|error_occurred)"\s*:"#));

#[derive(Deserialize)]
struct Report {
    #[serde(default)]
    context: BTreeMap<String, Value>,
    benchmarks: Vec<JsonRow>,
}

/// Older versions lack all but the name and the time.
#[derive(Deserialize)]
struct JsonRow {
    name: String,
    family_index: Option<u64>,
    per_family_instance_index: Option<u64>,
    repetition_index: Option<u64>,
    run_name: Option<String>,
    run_type: Option<String>,
    aggregate_name: Option<String>,
    iterations: Option<f64>,
    real_time: Option<f64>,
    time_unit: Option<String>,
    error_message: Option<String>,
    skip_message: Option<String>,
}

pub fn recognises(text: &str) -> bool {
    count(text) > 0 && KEYS.is_match(text) && documents::any_in(text)
}

/// A tool that sorts keys moves a document's start, but its times still show.
pub fn count(output: &str) -> usize {
    let has_rows = output.contains("\"benchmarks\"") && TIME.is_match(output);
    START.find_iter(output).count().max(has_rows.into())
}

pub fn read(output: &str) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    for (line, report) in documents::read::<Report>(output, "Google Benchmark JSON", &KEYS)? {
        let read = rows::readings(&rows_of(report.benchmarks), &settings(&report.context));
        readings.extend(read.with_context(|| format!("the report at line {line}"))?);
    }
    Ok(readings)
}

fn rows_of(benchmarks: Vec<JsonRow>) -> Vec<Row> {
    let is_typed = benchmarks.iter().any(|row| row.run_type.is_some());
    let mut restarts: HashMap<String, u64> = HashMap::new();
    let row = |row: JsonRow| {
        let is_aggregate = row.run_type.as_deref() == Some("aggregate");
        let name = row.run_name.unwrap_or(row.name);
        // Before there were families, only a second first repetition shows a second benchmark.
        let restarts = restarts.entry(name.clone()).or_default();
        *restarts += u64::from(!is_aggregate && row.repetition_index == Some(0));
        Row {
            name,
            aggregate: is_aggregate.then(|| row.aggregate_name.unwrap_or_default()),
            instance: (
                row.family_index.unwrap_or(*restarts),
                row.per_family_instance_index.unwrap_or(0),
            ),
            iterations: row.iterations.unwrap_or(0.0) as u64,
            time: row.real_time.unwrap_or(f64::NAN),
            unit: row.time_unit.unwrap_or("ns".to_owned()),
            trouble: row
                .error_message
                .map(Statement::Failed)
                .or(row.skip_message.map(Statement::Skipped)),
        }
    };
    let mut rows: Vec<Row> = benchmarks.into_iter().map(row).collect();
    if !is_typed {
        rows.retain(|row| {
            !(row.time.is_nan() && rows::FITS.iter().any(|fit| row.name.ends_with(fit)))
        });
        rows::find_aggregates(&mut rows);
    }
    rows
}

/// Texts that the library does not know are the program's own, from `--benchmark_context`.
fn settings(context: &BTreeMap<String, Value>) -> Settings {
    let mut settings = Settings::new();
    for (key, text) in
        context.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
    {
        let (key, setting) = match key {
            "date" | "library_version" | "library_build_type" => continue,
            "executable" => {
                settings.extend(rows::of_program(text));
                continue;
            }
            "host_name" => ("machine", Setting::private(text)),
            _ if text.contains(['/', '\\']) => (key, Setting::private(text)),
            _ => (key, Setting::Context(text.to_owned())),
        };
        settings.insert(key.to_owned(), setting);
    }
    settings
}
