//! llama.cpp's `test-backend-ops perf`: a section for each backend, and a line for each operation.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::reading::{Reading, Statement, damaged, number_twins, regex};
use super::unit;
use crate::schema::Setting;

const WHAT: &str = "test-backend-ops result";

static BACKEND: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\bBackend \d+/\d+(?:: (\S+)| \((\S+)\))"));
static OPERATION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:^|\s)([A-Z][A-Z0-9_]*\((?:\w+=.*?)?\)):(?: |$)"));
static TIME: LazyLock<Regex> = LazyLock::new(|| regex(r"\d+ runs - +(\S+) us/run"));
static ANY_PART: LazyLock<Regex> = LazyLock::new(|| regex(r"\d runs -|us/run"));

pub fn recognises(text: &str) -> bool {
    TIME.is_match(text) && text.lines().any(|line| OPERATION.is_match(line))
}

pub fn read(output: &str) -> Result<Vec<Reading>> {
    let (mut readings, mut first) = (Vec::new(), 0);
    let (mut backend, mut device) = (None, None);
    // The name is printed first, so a backend's log can come between it and its time.
    let mut pending: Option<(&str, usize)> = None;
    for (number, line) in (1..).zip(output.lines()) {
        if let Some(found) = BACKEND.captures(line) {
            number_twins(&mut readings[first..]);
            (backend, device, first) = (Some(found.extract::<1>().1[0]), None, readings.len());
        } else if let Some((_, description)) = line.split_once("Device description: ") {
            device = Some(description.trim());
        }
        for found in OPERATION.captures_iter(line) {
            if let Some((_, unfinished)) = pending.replace((found.extract::<1>().1[0], number)) {
                return Err(damaged(WHAT, unfinished));
            }
        }
        let statement = match TIME.captures(line) {
            Some(found) => Statement::Figure(
                unit::figure(&found[1], "us").with_context(|| format!("line {number}"))?,
            ),
            None if ANY_PART.is_match(line) => return Err(damaged(WHAT, number)),
            None if pending.is_none() => continue,
            None if line.contains("not supported") => {
                Statement::Skipped("not supported".to_owned())
            }
            None if line.contains("failed to allocate") => {
                Statement::Failed("no memory for its tensors".to_owned())
            }
            None => {
                // The `test` mode's lines, which have no time.
                pending
                    .take_if(|_| ["OK", "FAIL"].iter().any(|word| line.trim_end().ends_with(word)));
                continue;
            }
        };
        let (name, _) = pending.take().ok_or_else(|| damaged(WHAT, number))?;
        let origin = TIME.find(line).map_or(name, |time| time.as_str());
        let mut reading = Reading::stating(Some(name), statement, origin);
        backend.inspect(|name| reading.set("backend", Setting::Stated((*name).to_owned())));
        device.inspect(|name| reading.set("machine", Setting::private(name)));
        readings.push(reading);
    }
    number_twins(&mut readings[first..]);
    pending.map_or(Ok(readings), |(_, unfinished)| Err(damaged(WHAT, unfinished)))
}
