//! Saved output of Google Benchmark, llama-bench and criterion.

use std::path::Path;

use anyhow::{Context, Result};

use crate::capture::gathered::{FileKind, Gathered, file_kind};
use crate::capture::text::{self, Text};
use crate::os::child::MAX_OUTPUT_BYTES;
use crate::os::read;
use crate::reported::{self, Reading, criterion, google, llama};

type Reader = fn(&str) -> Result<Vec<Reading>>;

pub fn reader(head: &str) -> Option<(&'static str, Reader)> {
    let head = reported::plain(head);
    if google::recognises(&head) {
        Some(("Google Benchmark", google::read))
    } else if llama::recognises(&head) {
        Some(("llama-bench", llama::read))
    } else {
        criterion::recognises(&head).then_some(("criterion", criterion::read as Reader))
    }
}

pub fn read(
    text: Text,
    (source, read): (&'static str, Reader),
    findings: &mut Gathered,
) -> Result<FileKind> {
    Ok(add(source, read(&whole(text)?)?, findings))
}

/// criterion keeps the run before, and named baselines, beside `new`. Read together they would blur.
pub fn read_samples(path: &Path, text: Text, findings: &mut Gathered) -> Result<FileKind> {
    let newest = path.parent().unwrap_or(path).with_file_name("new").join("sample.json");
    if findings.listed.contains(&newest) && path != newest {
        return Ok(FileKind::Other("an earlier run of criterion".to_owned()));
    }
    let benchmark = text::open(&path.with_file_name("benchmark.json"))
        .context("criterion's samples need the benchmark.json beside them, which names them")?;
    Ok(add("criterion", criterion::read_samples(&whole(text)?, &whole(benchmark)?)?, findings))
}

fn add(source: &'static str, mut readings: Vec<Reading>, findings: &mut Gathered) -> FileKind {
    let rows = readings.len() as u64;
    findings.readings.append(&mut readings);
    file_kind(source, rows)
}

fn whole(text: Text) -> Result<String> {
    let bytes = read::bounded(text.input, MAX_OUTPUT_BYTES)?
        .context("it is over the limit of 64 MiB for a benchmark's output")?;
    Ok(reported::plain(&String::from_utf8_lossy(&bytes)))
}
