//! The part of `kernel.toml` that runs a program of the user's own and reads what it prints.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::checks::{Checks, LineRegex};
use super::words::Words;
use crate::reported::{Format, Pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Parse {
    Regex,
    Wall,
    GoogleBenchmark,
    LlamaBench,
    Criterion,
    Hyperfine,
    Nvbench,
    TestBackendOps,
    #[serde(alias = "ckProfiler", alias = "ck-profiler")]
    Ckprofiler,
}

#[derive(Clone, Debug)]
pub enum OutputReader {
    Pattern(Pattern),
    Wall,
    Known(Format),
}

#[derive(Clone, Debug)]
pub struct CommandConfig {
    pub run: Words,
    pub reader: OutputReader,
    pub checks: Checks,
    pub skip_exit_code: Option<u8>,
    /// Each of its GPU kernels is a case too.
    pub profile: bool,
}

/// The keys of kernel.toml that only a command has.
pub(super) struct CommandKeys<'a> {
    pub run: &'a Option<Words>,
    pub parse: Option<Parse>,
    pub pattern: &'a Option<LineRegex>,
    pub unit: &'a Option<String>,
    pub checks: Checks,
    pub skip_exit_code: Option<u8>,
    pub profile: bool,
}

impl CommandConfig {
    /// Whether it also runs under a GPU profiler.
    pub fn is_traced(&self) -> bool {
        self.profile || self.checks.is_traced()
    }

    pub(super) fn of(config: CommandKeys) -> Result<Self> {
        let implied = if config.pattern.is_some() { Parse::Regex } else { Parse::Wall };
        let reader = match (config.parse.unwrap_or(implied), config.pattern.clone()) {
            (Parse::Regex, Some(LineRegex(regex))) => {
                OutputReader::Pattern(Pattern::new(regex, config.unit.clone())?)
            }
            (Parse::Regex, None) => {
                bail!(
                    r"parse is regex, so add a line such as pattern = '(?<time>[\d.]+) (?<unit>\S+)'"
                )
            }
            (_, Some(_)) => bail!("pattern is only for parse = \"regex\"; remove one of the two"),
            (Parse::Wall, None) => OutputReader::Wall,
            (Parse::GoogleBenchmark, None) => OutputReader::Known(Format::GoogleBenchmark),
            (Parse::LlamaBench, None) => OutputReader::Known(Format::LlamaBench),
            (Parse::Criterion, None) => OutputReader::Known(Format::Criterion),
            (Parse::Hyperfine, None) => OutputReader::Known(Format::Hyperfine),
            (Parse::Nvbench, None) => OutputReader::Known(Format::Nvbench),
            (Parse::TestBackendOps, None) => OutputReader::Known(Format::TestBackendOps),
            (Parse::Ckprofiler, None) => OutputReader::Known(Format::CkProfiler),
        };
        ensure!(config.unit.is_none() || config.pattern.is_some(), "unit is only for a pattern");
        ensure!(config.skip_exit_code != Some(0), "skip_exit_code is 1 to 255, as 0 is success");
        Ok(Self {
            run: config.run.clone().context("a command needs run = \"PROGRAM ARGUMENTS\"")?,
            reader,
            checks: config.checks,
            skip_exit_code: config.skip_exit_code,
            profile: config.profile,
        })
    }
}
