//! Benchmarks' results as a capture's kernels. Their samples stand where dispatches would.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::merge;
use crate::reported::{self, MAX_IMPORTED, NamedResult, Reading, Run, Statement};
use crate::schema::capture::{
    Capture, CapturedKernel, Part, Provenance, SELF_REPORTED_LIMIT, TimeSource,
};
use crate::schema::{Nanos, Rate, Setting};
use crate::stats::median;

const NAMES_SHOWN: usize = 3;

/// Files that state the same and yet disagree are no repeats, as with two builds that only
/// their names tell of. Each gives a result of its own, unless they are numbered like repeats.
pub fn pool(readings: &mut [Reading]) -> Result<Vec<NamedResult>> {
    let results = reported::pool(readings, MAX_IMPORTED)?;
    let mut apart = HashMap::new();
    for result in &results {
        let parts = parts(&result.runs);
        let has_failed = parts.len() < by_series(&result.runs).len();
        if has_failed && !parts.is_empty() || is_uneven(parts.iter().map(|part| part.median_ns)) {
            apart.insert(result.identity.key(), by_series(&result.runs));
        }
    }
    if apart.is_empty() {
        return Ok(results);
    }
    for reading in readings.iter_mut() {
        let first = apart
            .get(&reading.identity.key())
            .map(|all| all[&series(&reading.file)][0].file.clone());
        first.into_iter().for_each(|file| reading.set("file", Setting::Context(file)));
    }
    reported::pool(readings, MAX_IMPORTED)
}

fn is_uneven(times: impl Iterator<Item = Nanos>) -> bool {
    let (least, most) = times
        .fold((f64::MAX, 0.0), |(least, most), time| (time.get().min(least), time.get().max(most)));
    most / least > 1.0 + SELF_REPORTED_LIMIT
}

pub fn add(capture: &mut Capture, results: Vec<NamedResult>) {
    let (mut pooled, mut uneven) = (Vec::new(), Vec::new());
    for result in results {
        let name = result.name.clone().unwrap_or_default();
        let figure = match &result.statement {
            Statement::Figure(figure) => figure,
            Statement::Skipped(why) => {
                capture.notes.push(format!("{name} was skipped: {why}"));
                continue;
            }
            Statement::Failed(why) => {
                capture.add_gap(format!("{name} failed: {why}"));
                capture.failures.insert(name, why.clone());
                continue;
            }
        };
        let parts = parts(&result.runs);
        if is_uneven(parts.iter().flat_map(|part| &part.runs_ns).copied()) {
            uneven.push(name.clone());
        }
        if result.runs.iter().any(|run| run.file != result.runs[0].file) {
            pooled.push(name.clone());
        }
        let stated = result.identity.settings.iter().filter(|(_, setting)| !setting.is_context());
        capture.kernels.push(CapturedKernel {
            rate: figure.rate_unit.clone().map(|unit| Rate::of(figure.time, unit)),
            settings: stated
                .map(|(key, setting)| (key.clone(), setting.value().to_owned()))
                .collect(),
            provenance: Some(Provenance { identity: result.identity.clone(), parts }),
            ..timed(name, result.samples_ns())
        });
    }
    if !pooled.is_empty() {
        capture.notes.push(format!(
            "{} result(s) are each pooled from several files, which state the same settings: {}",
            pooled.len(),
            some_of(&pooled)
        ));
    }
    if !uneven.is_empty() {
        capture.add_gap(format!(
            "{} result(s) pool runs that are over {:.0}% apart, so these may differ in something \
             that they do not state; save each kind of run in a file of its own: {}",
            uneven.len(),
            100.0 * SELF_REPORTED_LIMIT,
            some_of(&uneven)
        ));
    }
}

pub fn some_of(names: &[String]) -> String {
    let more = if names.len() > NAMES_SHOWN { "; ..." } else { "" };
    names[..names.len().min(NAMES_SHOWN)].join("; ") + more
}

fn timed(name: String, samples_ns: Vec<f64>) -> CapturedKernel {
    CapturedKernel {
        total_ns: None,
        ..merge::of_durations(name, TimeSource::SelfReported, samples_ns)
    }
}

fn by_series(runs: &[Run]) -> BTreeMap<String, Vec<&Run>> {
    let mut all: BTreeMap<String, Vec<&Run>> = BTreeMap::new();
    runs.iter().for_each(|run| all.entry(series(&run.file)).or_default().push(run));
    all
}

fn parts(runs: &[Run]) -> Vec<Part> {
    let part = |(series, runs): (String, Vec<&Run>)| {
        let all =
            timed(String::new(), runs.iter().flat_map(|run| &run.samples_ns).copied().collect());
        Some(Part {
            series,
            file: runs[0].file.clone(),
            median_ns: all.median_ns?,
            quartiles_ns: all.quartiles_ns?,
            runs_ns: runs.iter().filter_map(|run| Nanos::new(median(&run.samples_ns)?)).collect(),
        })
    };
    by_series(runs).into_iter().filter_map(part).collect()
}

/// A file's name without its last number, which is how repeats are usually told apart.
fn series(file: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let start = file.trim_end_matches(|c| !is_digit(c));
    format!("{}{}", start.trim_end_matches(is_digit), &file[start.len()..])
}
