//! llama-bench: `-o json`, `-o jsonl`, or its default Markdown table.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde_json::Value;

use super::{Reading, unit};

/// What a row measured, as opposed to how it was set up.
const RESULT_FIELDS: [&str; 7] =
    ["test_time", "avg_ns", "stddev_ns", "stddev_ts", "samples_ts", "size", "params"];
/// What describes the machine, or follows from which model it is.
const DESCRIPTIONS: [&str; 6] =
    ["cpu_info", "gpu_info", "backends", "model_size", "model_n_params", "model_type"];

#[derive(Deserialize)]
struct JsonRow {
    n_prompt: u32,
    n_gen: u32,
    #[serde(default)]
    n_depth: u32,
    avg_ts: f64,
    #[serde(default)]
    samples_ns: Vec<f64>,
    #[serde(flatten)]
    settings: BTreeMap<String, Value>,
}

struct Test {
    /// As llama-bench calls it, less the spaces: `tg128@d4096`.
    name: String,
    settings: BTreeMap<String, String>,
    tokens_a_second: Vec<f64>,
}

pub fn recognises(head: &str) -> bool {
    head.contains("\"n_prompt\"") && head.contains("\"avg_ts\"") || head.lines().any(is_heading)
}

/// Rows of one test are told apart by the settings that differ among them all.
pub fn read(output: &str) -> Result<Vec<Reading>> {
    let mut tests =
        if output.contains("\"n_prompt\"") { read_json(output)? } else { read_table(output)? };
    for test in &mut tests {
        test.settings
            .retain(|key, _| !RESULT_FIELDS.iter().chain(&DESCRIPTIONS).any(|field| field == key));
    }
    let keys = tests.iter().take(1).flat_map(|first| &first.settings);
    let varied: Vec<&String> = keys
        .filter(|(key, value)| tests.iter().any(|test| test.settings.get(*key) != Some(value)))
        .map(|(key, _)| key)
        .collect();
    let mut readings = Vec::new();
    for test in &tests {
        let setting = |key: &&String| Some(format!(",{key}={}", test.settings.get(*key)?));
        let name = test.name.clone() + &varied.iter().filter_map(setting).collect::<String>();
        for &rate in &test.tokens_a_second {
            let figure = unit::from_value(rate, "tok/s").context(name.clone())?;
            readings.push(Reading::new(Some(&name), figure, format!("{rate:.2} t/s")));
        }
    }
    Ok(readings)
}

fn read_json(output: &str) -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    let mut rest = output;
    // Rows are flat objects, whatever lies between them: an array's commas, or log lines.
    while let Some(start) = row_start(rest) {
        let mut rows = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<JsonRow>();
        let Some(row) = rows.next() else { break };
        // serde's own place is from the start of the row.
        let cause = |error: serde_json::Error| {
            anyhow!("{}", error.to_string().split(" at line").next().unwrap_or_default())
        };
        let row = row.map_err(cause).with_context(|| {
            let line = output[..output.len() - rest.len() + start].matches('\n').count() + 1;
            format!("the llama-bench row at line {line} is cut off or damaged")
        })?;
        rest = &rest[start + rows.byte_offset()..];
        tests.push(row.into_test());
    }
    Ok(tests)
}

fn row_start(text: &str) -> Option<usize> {
    let mut braces = text.match_indices('{').map(|(at, _)| at);
    braces.find(|&at| text[at + 1..].trim_start().starts_with('"'))
}

impl JsonRow {
    fn into_test(self) -> Test {
        let Self { n_prompt, n_gen, n_depth, avg_ts, samples_ns, settings } = self;
        let work = match (n_prompt, n_gen) {
            (_, 0) => format!("pp{n_prompt}"),
            (0, _) => format!("tg{n_gen}"),
            _ => format!("pp{n_prompt}+tg{n_gen}"),
        };
        let tokens = f64::from(n_prompt) + f64::from(n_gen);
        let text = |(key, value): (String, Value)| match value {
            // The folder differs between the two sides.
            Value::String(path) if key == "model_filename" => {
                (key, path.rsplit('/').next().unwrap_or_default().to_owned())
            }
            Value::String(text) => (key, text),
            other => (key, other.to_string()),
        };
        Test {
            name: if n_depth == 0 { work } else { format!("{work}@d{n_depth}") },
            settings: settings.into_iter().map(text).collect(),
            tokens_a_second: match samples_ns.is_empty() {
                true => vec![avg_ts],
                false => samples_ns.iter().map(|nanos| 1e9 * tokens / nanos).collect(),
            },
        }
    }
}

fn cells(line: &str) -> Vec<&str> {
    line.trim().trim_matches('|').split('|').map(str::trim).collect()
}

fn is_heading(line: &str) -> bool {
    line.starts_with('|') && cells(line).ends_with(&["test", "t/s"])
}

fn read_table(output: &str) -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    let mut headings = Vec::new();
    for (number, line) in (1..).zip(output.lines()).filter(|(_, line)| line.starts_with('|')) {
        if is_heading(line) {
            headings = cells(line);
        } else if !headings.is_empty() && !line.chars().all(|c| "|-: ".contains(c)) {
            let row = cells(line);
            let is_whole = row.len() == headings.len() && line.trim_end().ends_with('|');
            let rate = row.last().and_then(|cell| cell.split(' ').next()?.parse().ok());
            let rate = rate.filter(|_| is_whole).with_context(|| {
                format!("the llama-bench row at line {number} is cut off or damaged")
            })?;
            let settings = headings.iter().zip(&row[..row.len() - 2]);
            tests.push(Test {
                name: row[row.len() - 2].replace(' ', ""),
                settings: settings.map(|(key, cell)| (key.to_string(), cell.to_string())).collect(),
                tokens_a_second: vec![rate],
            });
        }
    }
    Ok(tests)
}
