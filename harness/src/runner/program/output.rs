//! Where a program is asked to put its results, and reading them from there.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::pipe::Pipe;
use crate::os::child;
use crate::reported::{self, Format, Reading};

const REPORT_VARIABLE: &str = "BENCHMARK_OUT";

/// All that one run writes to.
pub struct Sinks {
    stdout: File,
    stderr: File,
    /// Behind `stdout`, for the tools that people give `/dev/stdout` as their report's file.
    piped: Option<Pipe>,
    /// Google Benchmark's report, which nothing that the program prints can get into.
    report: Option<Pipe>,
    /// criterion's, so that no run finds an earlier one.
    _history: Option<TempDir>,
}

pub struct Output {
    /// Standard output, then standard error.
    pub printed: String,
    pub report: String,
}

impl Sinks {
    pub fn attach(command: &mut Command, format: Option<Format>) -> io::Result<Self> {
        let (mut report, mut history) = (None, None);
        if format == Some(Format::GoogleBenchmark) {
            // For a program that is given a file of its own. The table has only three digits.
            command.env("BENCHMARK_FORMAT", "json");
            if command.get_envs().all(|(name, _)| name != REPORT_VARIABLE) {
                command.env(REPORT_VARIABLE, &report.insert(Pipe::new()?).path);
            }
        } else if format == Some(Format::Criterion) {
            command.env("CRITERION_HOME", history.insert(TempDir::new()?).path());
        }
        let takes_file =
            matches!(format, Some(Format::GoogleBenchmark | Format::Hyperfine | Format::Nvbench));
        let piped = takes_file.then(Pipe::new).transpose()?;
        let stdout =
            piped.as_ref().map_or_else(child::anonymous_file, |pipe| pipe.input.try_clone())?;
        Ok(Self { stdout, stderr: child::anonymous_file()?, piped, report, _history: history })
    }

    pub fn streams(&self) -> [&File; 2] {
        [&self.stdout, &self.stderr]
    }

    /// `None` if any of it is over the limit.
    pub fn finish(self) -> io::Result<Option<Output>> {
        let whole = |file| child::tail(file, child::MAX_OUTPUT_BYTES);
        let stdout = self.piped.map_or_else(|| whole(&self.stdout).map(Some), Pipe::finish)?;
        let report = self.report.map_or(Ok(Some(String::new())), Pipe::finish)?;
        let Some((stdout, report)) = stdout.zip(report) else { return Ok(None) };
        let printed = [stdout, whole(&self.stderr)?].map(|text| reported::plain(&text)).join("\n");
        Ok(Some(Output { printed, report }))
    }
}

impl Output {
    pub fn read(&self, format: Format) -> Result<Vec<Reading>> {
        if self.report.is_empty() {
            return format.read(&self.printed);
        }
        let mut readings = format.read(&self.report)?;
        // Some program of several is too old for the variable, or has a file of its own.
        if reported::programs_in(&self.printed) > reported::programs_in(&self.report) {
            let printed = format.read(&self.printed)?;
            let tests: HashSet<_> =
                printed.iter().map(|reading| reading.identity.test.clone()).collect();
            readings.retain(|reading| !tests.contains(&reading.identity.test));
            readings.extend(printed);
        }
        Ok(readings)
    }
}
