//! A record's place on disk, and reading one back.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use crate::os::read;
use crate::schema::{Commit, FORMAT, Record};

pub const FOLDER: &str = "baselines";
/// This folder lies beside the machines' folders.
pub const ACCEPTED: &str = "accepted";
/// The largest suite there can be makes a record of about 5 MB.
const MAX_BYTES: u64 = 64 << 20;

/// `baselines/MACHINE/SHA-RUN.json`. Each run has a file of its own, so that two never conflict.
pub fn path(record: &Record, commit: &Commit) -> PathBuf {
    let run = format!("{}{:04x}", record.created.strftime("%Y%m%dT%H%M%SZ"), fastrand::u16(..));
    Path::new(FOLDER).join(&record.machine.name).join(format!("{}-{run}.json", commit.id))
}

/// The SHA and RUN of a record's file name. RUN sorts by time.
pub fn split_name(name: &str) -> Option<(&str, &str)> {
    name.strip_suffix(".json")?.split_once('-')
}

/// For `--machine`, whose value becomes a folder's name.
pub fn machine_name(name: &str) -> Result<String, String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c));
    let is_valid = is_plain && (1..=100).contains(&name.len()) && !name.starts_with('.');
    match is_valid && name != ACCEPTED {
        true => Ok(name.to_owned()),
        false => {
            Err("use up to 100 letters, digits, '-', '_' and '.', and not \"accepted\"".into())
        }
    }
}

/// Whether it starts as one of ours does, whatever its version, encoding or later damage.
pub fn is_record(path: &Path) -> bool {
    let mut start = read::start(path, 4096);
    start.retain(u8::is_ascii_graphic);
    let text = String::from_utf8_lossy(&start);
    ["{\"format\":", "\"harness_version\":", "\"bytes_expected\":"].iter().any(|s| text.contains(s))
}

pub fn read(path: &Path) -> Result<Record> {
    let name = path.display().to_string();
    let file = std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?;
    parse_json(&name, &json(&name, file)?)
}

/// The text of a record or of a shard's result.
pub fn json(name: &str, input: impl Read) -> Result<Vec<u8>> {
    read::bounded(read::decoded(input), MAX_BYTES)
        .with_context(|| format!("cannot read {name}"))?
        .with_context(|| format!("{name} is over the limit of 64 MiB for a record"))
}

pub fn parse(name: &str, bytes: &[u8]) -> Result<Record> {
    parse_json(name, &json(name, bytes)?)
}

/// Reads what `record` stores, and what `run` and `compare` write with `--json`.
pub fn parse_json(name: &str, bytes: &[u8]) -> Result<Record> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }

    let record: serde_json::Result<Record> = serde_json::from_slice(bytes);
    let format = match &record {
        Ok(record) => Some(record.format),
        Err(_) => serde_json::from_slice(bytes).ok().map(|version: Version| version.format),
    };
    if let Some(format) = format {
        ensure!(
            format <= FORMAT,
            "{name} is format {format}, and this reads up to {FORMAT}; upgrade harness"
        );
    }
    record.map_err(|error| {
        let mut lines = bytes.split(|&byte| byte == b'\n');
        let marker = lines.position(|line| line.starts_with(b"<<<<<<<"));
        let (line, cause) = match marker {
            Some(index) => (index + 1, "a merge conflict marker".to_owned()),
            None if bytes.starts_with(b"version https://git-lfs") => {
                (1, "a Git LFS pointer; keep baselines/ out of LFS".to_owned())
            }
            None => (error.line().max(1), error.to_string()),
        };
        anyhow!("{name}:{line}: damaged record ({cause}); restore it from git, or remove it")
    })
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub const EXAMPLE: &str = r#"{
  "format": 1, "harness_version": "0.1.0", "created": "2026-01-01T00:00:00Z", "cache": "cold",
  "machine": {"name": "m", "cpu": "c", "cores": 1, "software": {"linux": "6.1"}},
  "builds": {"toy": {"inputs": "i", "files": ["a.cpp"], "code": "c", "toolchain": "g++"}},
  "cases": [{
    "kernel": "toy", "shape": "64x256", "threads": 1, "backend": "cpu", "status": "ok",
    "time_ns": 1000.0, "process_times_ns": [990.0, 1000.0, 1010.0], "ceiling_share": 0.9,
    "bytes_expected": 16896, "bytes_read": {"value": 24576, "source": "touched"}
  }]
}"#;

    pub fn example() -> Record {
        parse("r.json", EXAMPLE.as_bytes()).unwrap()
    }

    #[test]
    fn a_record_reads_however_it_was_saved_and_with_fields_added_later() {
        let saved = format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"));
        let added = EXAMPLE.replace("\"threads\"", "\"watts\": 3, \"threads\"");
        for text in [saved, added] {
            assert_eq!(parse("r.json", text.as_bytes()).unwrap(), example());
        }
    }

    #[test]
    fn damage_is_named_with_its_line() {
        for (from, to, expected) in [
            (
                "  \"builds",
                "<<<<<<< HEAD\n  \"builds",
                "r.json:4: damaged record (a merge conflict",
            ),
            ("1000.0,", "NaN,", "r.json:7: damaged"),
            ("1000.0,", "0,", "a time must be above zero"),
            ("\"ok\"", "\"fine\"", "r.json:6: damaged"),
            ("  }]\n}", "", "r.json:9: damaged"),
            (EXAMPLE, "", "r.json:1: damaged"),
            ("\"format\": 1", "\"format\": 2", "upgrade harness"),
            (EXAMPLE, "{\"format\": 2, \"runs\": []}", "upgrade harness"),
        ] {
            let error = parse("r.json", EXAMPLE.replace(from, to).as_bytes()).unwrap_err();
            assert!(error.to_string().contains(expected), "{error} lacks {expected}");
        }
    }
}
