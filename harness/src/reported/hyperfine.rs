//! hyperfine's `--export-json`, in the layouts of its versions 1 and 2.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::reading::{Reading, Statement, number_twins, regex};
use super::{documents, unit};
use crate::schema::Setting;

static START: LazyLock<Regex> = LazyLock::new(|| regex(r#""results"\s*:\s*\[\s*\{"#));
static FIGURE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#""(mean|median|times|time_wall_clock)"\s*:\s*[\d\[{]"#));
static KEYS: LazyLock<Regex> = LazyLock::new(|| regex(r#""(command|exit_codes)"\s*:"#));

#[derive(Deserialize)]
struct Export {
    results: Vec<Benchmark>,
}

/// Times are in seconds. An exit code is null where a signal ended the command.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Benchmark {
    command: String,
    parameters: BTreeMap<String, Value>,
    // Version 1, where a command's given name replaces it.
    median: Option<f64>,
    mean: Option<f64>,
    times: Vec<f64>,
    exit_codes: Vec<Option<i64>>,
    // Version 2.
    name: Option<String>,
    measurements: Vec<Measurement>,
    summary: Value,
    environment: BTreeMap<String, Value>,
}

#[derive(PartialEq, Deserialize)]
struct Measurement {
    time_wall_clock: Quantity,
    #[serde(default = "success")]
    exit_code: Option<i64>,
}

#[derive(PartialEq, Deserialize)]
struct Quantity {
    value: f64,
}

fn success() -> Option<i64> {
    Some(0)
}

pub fn recognises(text: &str) -> bool {
    START.is_match(text) && KEYS.is_match(text) && FIGURE.is_match(text) && documents::any_in(text)
}

pub fn read(output: &str) -> Result<Vec<Reading>> {
    let exports = documents::read::<Export>(output, "hyperfine JSON", &KEYS)?;
    let mut readings = Vec::new();
    for (index, (line, Export { results })) in exports.iter().enumerate() {
        // It writes its file again after each command, so a pipe gets every earlier state too.
        if exports.get(index + 1).is_some_and(|(_, next)| next.results.starts_with(results)) {
            continue;
        }
        let read = results.iter().map(Benchmark::reading).collect::<Result<Vec<_>>>();
        let mut read = read.with_context(|| format!("the export at line {line}"))?;
        number_twins(&mut read);
        readings.append(&mut read);
    }
    Ok(readings)
}

impl Benchmark {
    fn reading(&self) -> Result<Reading> {
        let name = self.name.as_ref().unwrap_or(&self.command);
        let mut codes =
            self.exit_codes.iter().chain(self.measurements.iter().map(|run| &run.exit_code));
        let samples = match codes.find(|code| **code != Some(0)) {
            Some(Some(code)) => vec![Statement::Failed(format!("a run exited with {code}"))],
            Some(None) => vec![Statement::Failed("a signal ended a run".to_owned())],
            None => self.samples().with_context(|| name.clone())?,
        };
        let origin = format!("{} time(s)", samples.len());
        let mut reading = Reading::of_samples(name, samples, origin)
            .with_context(|| format!("{name:?} has no time; use hyperfine's own file"))?;
        for (key, value) in self.parameters.iter().chain(&self.environment) {
            let value = value.get("value").unwrap_or(value);
            reading.set(
                key,
                Setting::Stated(value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
            );
        }
        Ok(reading)
    }

    fn samples(&self) -> Result<Vec<Statement>> {
        let measured = self.measurements.iter().map(|run| run.time_wall_clock.value);
        let mut seconds: Vec<f64> = self.times.iter().copied().chain(measured).collect();
        // Less the shell's own start, a very short run can come to zero.
        if seconds.is_empty() || seconds.contains(&0.0) {
            let summary = self.summary["time_wall_clock"]["median"].as_f64();
            seconds = self.median.or(summary).or(self.mean).into_iter().collect();
        }
        seconds.into_iter().map(|time| unit::from_value(time, "s").map(Statement::Figure)).collect()
    }
}
