//! `-o json` and `-o jsonl`: a flat object for each row, in an array or on a line.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::row::Row;
use crate::reported::documents;
use crate::reported::reading::{Reading, regex};

/// From a row's start, middle and end, so that any part of one shows.
static KEYS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#""build_commit"\s*:\s*"[^"]*",\s*"build_number"|"(n_prompt|avg_ts|samples_ns)"\s*:"#)
});
static RATE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#""avg_ts"\s*:\s*\d|"build_number"\s*:\s*\d+,\s*"(cpu_info|cuda)""#));

#[derive(Deserialize)]
struct JsonRow {
    n_prompt: u32,
    n_gen: u32,
    #[serde(default)]
    n_depth: u32,
    avg_ts: f64,
    #[serde(default)]
    samples_ts: Vec<f64>,
    #[serde(default)]
    samples_ns: Vec<f64>,
    #[serde(flatten)]
    fields: BTreeMap<String, Value>,
}

pub fn recognises(text: &str) -> bool {
    is_begun(text) && documents::any_in(text)
}

pub fn is_begun(output: &str) -> bool {
    RATE.is_match(output)
}

pub fn read(output: &str) -> Result<Vec<Reading>> {
    let read = |(line, row): (usize, JsonRow)| {
        let JsonRow { n_prompt, n_gen, n_depth, avg_ts, samples_ts, samples_ns, fields } = row;
        let text = |(key, value)| match value {
            Value::String(text) => (key, text),
            other => (key, other.to_string()),
        };
        let fields = fields.into_iter().map(text).collect();
        let row = Row { n_prompt, n_gen, n_depth, avg_ts, samples_ts, samples_ns, fields };
        row.reading().with_context(|| format!("line {line}"))
    };
    documents::read(output, "llama-bench row", &KEYS)?.into_iter().map(read).collect()
}
