//! nvbench's `--json`, in its layout 1.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::reading::{Reading, Statement, number_twins, regex};
use super::{documents, unit};
use crate::schema::Setting;

/// In seconds. A state's figure is the first of these that it has.
const TIMES: [&str; 3] =
    ["nv/cold/time/gpu/mean", "nv/cpu_only/time/cpu/mean", "nv/batch/time/gpu/mean"];
/// nvbench reports a benchmark that throws as skipped, with this reason.
const THROWN: &str = "Unexpected error";

static SIGN: LazyLock<Regex> = LazyLock::new(|| regex(r#""nvbench"\s*:\s*\{|"tag"\s*:\s*"nv/"#));
static KEYS: LazyLock<Regex> = LazyLock::new(|| regex(r#""(nvbench|states|summaries)"\s*:"#));

#[derive(Deserialize)]
struct Report {
    devices: Option<Vec<Device>>,
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Device {
    id: u64,
    name: String,
}

#[derive(Deserialize)]
struct Benchmark {
    name: String,
    states: Option<Vec<State>>,
}

#[derive(Deserialize)]
struct State {
    /// Its device and axis values, such as `Device=0 T=F32 Elements=2^20`.
    name: String,
    device: Option<u64>,
    summaries: Option<Vec<Summary>>,
    skip_reason: Option<String>,
    #[serde(default)]
    is_skipped: bool,
}

#[derive(Deserialize)]
struct Summary {
    tag: String,
    data: Option<Vec<Datum>>,
}

#[derive(Deserialize)]
struct Datum {
    name: String,
    /// A number is written as a string, to keep its digits.
    value: Value,
}

pub fn recognises(text: &str) -> bool {
    SIGN.is_match(text) && documents::any_in(text)
}

pub fn read(output: &str) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    for (line, report) in documents::read::<Report>(output, "nvbench JSON", &KEYS)? {
        let first = readings.len();
        for benchmark in &report.benchmarks {
            for state in benchmark.states.iter().flatten() {
                let name = format!("{}/{}", benchmark.name, state.name);
                let name = name.trim_end_matches('/');
                let mut reading = state
                    .reading(name)
                    .with_context(|| format!("the report at line {line}: {name}"))?;
                if let Some(gpu) =
                    report.devices.iter().flatten().find(|gpu| Some(gpu.id) == state.device)
                {
                    reading.set("gpu_info", Setting::Context(gpu.name.clone()));
                }
                readings.push(reading);
            }
        }
        number_twins(&mut readings[first..]);
    }
    Ok(readings)
}

impl State {
    fn reading(&self, name: &str) -> Result<Reading> {
        if self.is_skipped {
            let why = self.skip_reason.clone().unwrap_or_default();
            let statement = if why.starts_with(THROWN) {
                Statement::Failed(why)
            } else {
                Statement::Skipped(why)
            };
            return Ok(Reading::stating(Some(name), statement, "is_skipped"));
        }
        let tagged =
            |tag: &&str| self.summaries.iter().flatten().find(|summary| summary.tag == *tag);
        let summary =
            TIMES.iter().find_map(tagged).context("it has no time; run it without --profile")?;
        let value = summary
            .data
            .iter()
            .flatten()
            .find(|datum| datum.name == "value")
            .map(|datum| &datum.value);
        let seconds =
            value.and_then(|value| value.as_f64().or_else(|| value.as_str()?.parse().ok()));
        let seconds = seconds
            .with_context(|| format!("{} is no number; use nvbench's own file", summary.tag))?;
        let mut reading = Reading::new(
            Some(name),
            unit::from_value(seconds, "s")?,
            format!("{} {seconds}", summary.tag),
        );
        // A cold time is never held against a batch's.
        reading.set("measure", Setting::Stated(summary.tag.clone()));
        Ok(reading)
    }
}
