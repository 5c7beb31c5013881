//! criterion: what it prints, in its own or the bencher format, and the samples that it saves.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};
use serde::Deserialize;

use super::{Reading, unit};

/// A long name has a line to itself. The middle of the three figures is the estimate. The line of
/// changes since the last run also says `time:`, but in percent.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    let own = r"^(\S.*?)\s+time: +\[[\d.]+ \S+ ([\d.]+) (\S+) [\d.]+ \S+\]";
    let bencher = r"^test (.+?) +\.\.\. bench: +([\d,.]+) (ns/iter)";
    Regex::new(&format!("(?m){own}|{bencher}")).expect("the pattern is valid")
});

/// `sample.json`.
#[derive(Deserialize)]
struct Samples {
    iters: Vec<f64>,
    /// Nanoseconds for all of a sample's iterations.
    times: Vec<f64>,
}

/// `benchmark.json`.
#[derive(Deserialize)]
struct Benchmark {
    full_id: String,
}

pub fn recognises(head: &str) -> bool {
    RESULT.is_match(head)
}

pub fn read(output: &str) -> Result<Vec<Reading>> {
    let read = |found: Captures| -> Result<Reading> {
        let (line, [name, number, unit]) = found.extract();
        Ok(Reading::new(Some(name), unit::figure(number, unit).context(name.to_owned())?, line))
    };
    RESULT.captures_iter(output).map(read).collect()
}

pub fn recognises_samples(head: &str) -> bool {
    head.trim_start().starts_with('{') && head.contains("\"iters\"")
}

/// `benchmark` is the `benchmark.json` beside it.
pub fn read_samples(samples: &str, benchmark: &str) -> Result<Vec<Reading>> {
    let Samples { iters, times } =
        serde_json::from_str(samples).context("these criterion samples are cut off or damaged")?;
    ensure!(iters.len() == times.len(), "criterion's iters and times differ in number");
    let Benchmark { full_id } =
        serde_json::from_str(benchmark).context("the benchmark.json beside it is damaged")?;
    let read = |(count, total): (&f64, &f64)| -> Result<Reading> {
        Ok(Reading::new(Some(&full_id), unit::from_value(total / count, "ns")?, "sample.json"))
    };
    iters.iter().zip(&times).map(read).collect()
}
