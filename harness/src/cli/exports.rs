//! The formats that other tools read.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::output;
use crate::render::trackers;
use crate::schema::{Case, Record};

#[derive(Default, clap::Args)]
pub struct Exports {
    /// Also write a row for each case as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also write the figures for Bencher's `json` adapter
    #[arg(long, value_name = "FILE")]
    bencher: Option<PathBuf>,
    /// Also write the figures for github-action-benchmark's `customSmallerIsBetter`
    #[arg(long, value_name = "FILE")]
    github_benchmark: Option<PathBuf>,
}

impl Exports {
    fn feeds_tracker(&self) -> bool {
        self.bencher.is_some() || self.github_benchmark.is_some()
    }

    pub fn is_wanted(&self) -> bool {
        self.csv.is_some() || self.feeds_tracker()
    }

    pub fn write<C: AsRef<Case>>(
        &self,
        record: &Record<C>,
        machines: usize,
        csv: fn(&Record<C>) -> Result<String>,
    ) -> Result<()> {
        ensure!(
            !(self.feeds_tracker() && machines > 1),
            "these times are from {}, which a tracker would draw as one; export from each shard",
            record.machine.name
        );
        output::write_if(&self.csv, || csv(record))?;
        output::write_if(&self.bencher, || Ok(format!("{:#}\n", trackers::bencher(record))))?;
        output::write_if(&self.github_benchmark, || {
            Ok(format!("{:#}\n", trackers::github_benchmark(record)))
        })
    }
}
