//! One run of a user's benchmark program, and the results in what it printed.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::output::{Output, Sinks};
use crate::build::Workspace;
use crate::os::child::{self, End, ProcessGroup};
use crate::reported::{self, Figure, Format, NamedResult, Reading};
use crate::schema::{CaseId, Nanos, Status};
use crate::suite::{CommandConfig, OutputReader, words};

const LINES_SHOWN: usize = 12;
/// How long a wall time waits for what the program left running.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const RUNS_AFTER_A_PAUSE: usize = 3;

/// One revision's build of a command.
pub struct Program {
    pub workspace: Workspace,
    pub config: CommandConfig,
    pub timeout: Duration,
}

impl Program {
    pub(super) fn command(&self, run: &CaseId) -> Command {
        let of_shape =
            [run.shape.rows().to_string(), run.shape.cols().to_string(), run.shape.to_string()];
        let mut values: Vec<_> = words::OF_SHAPE.into_iter().zip(of_shape).collect();
        values.push((words::THREADS, run.threads.to_string()));
        self.workspace.command(&self.config.run, &values)
    }

    /// With `waits`, a wall time includes the work that the program left running in the background.
    pub(super) fn launch(&self, run: &CaseId, waits: bool) -> Result<Launch> {
        let once = || launch(self, run, waits);
        let mut launched = once()?;
        for _ in 0..RUNS_AFTER_A_PAUSE {
            if matches!(launched, Launch::Read { is_spoiled: true, .. }) {
                launched = once()?;
            }
        }
        Ok(launched)
    }

    /// `text` with each of this revision's folders as its placeholder. hyperfine names a result by
    /// its command line, which must read the same on both sides.
    fn without_folders(&self, text: &str) -> String {
        let filled = |place: &str| {
            let line = words::Words::try_from(format!("{{{place}}}")).ok()?;
            Some((self.workspace.command(&line, &[]), format!("{{{place}}}")))
        };
        let mut text = text.to_owned();
        for (command, placeholder) in words::PLACES.into_iter().filter_map(filled) {
            // The copy of the tree goes first, as the cache may lie within the checkout.
            if let Some(root) = command.get_current_dir() {
                text = text.replace(&*root.to_string_lossy(), ".");
            }
            text = text.replace(&*command.get_program().to_string_lossy(), &placeholder);
        }
        text
    }
}

pub enum Launch {
    Read {
        readings: Vec<Reading>,
        outcomes: Vec<NamedResult>,
        /// The names of the processes that outlived it.
        left_running: Vec<String>,
        /// Its wall time includes a pause of the harness.
        is_spoiled: bool,
    },
    /// It gave no results, by its own doing.
    Ended(Status, String),
    /// It ran well, but its output is not what the config describes.
    Unreadable(String),
}

pub fn source(reader: &OutputReader) -> String {
    match reader {
        OutputReader::Wall => "wall time of the whole program".to_owned(),
        OutputReader::Pattern(_) => "self-reported".to_owned(),
        OutputReader::Known(format) => format!("self-reported ({})", format.tool()),
    }
}

fn launch(program: &Program, run: &CaseId, waits: bool) -> Result<Launch> {
    let (mut command, config, timeout) = (program.command(run), &program.config, program.timeout);
    let format = if let OutputReader::Known(format) = config.reader { Some(format) } else { None };
    let sinks = Sinks::attach(&mut command, format).context("cannot make a file in TMPDIR")?;
    let failed = |cause: String| Ok(Launch::Ended(Status::Failed, cause));
    let group = ProcessGroup::new().context("cannot start a process")?;
    let (status, mut wall, was_paused) = match child::run_in(
        &group,
        &mut command,
        sinks.streams(),
        timeout,
    ) {
        Ok(End::Exited { status, wall, was_paused }) => (status, wall, was_paused),
        Ok(End::OutOfTime) => {
            let limit: humantime::Duration = timeout.into();
            return failed(format!(
                "hung for {limit}; if it is only slow, raise `timeout` in kernel.toml"
            ));
        }
        Ok(End::TooMuchOutput) => return failed(child::TOO_MUCH_OUTPUT.to_owned()),
        Err(error) if child::is_shortage(&error) => {
            return Err(error).context("cannot start a process");
        }
        Err(error) => {
            return Ok(Launch::Unreadable(format!(
                "cannot start {:?}: {error}{}. It runs in a copy of the revision without the files \
                 that git ignores, so make it with `build`",
                config.run.iter().next().map_or("", String::as_str),
                config.run.shell_advice()
            )));
        }
    };
    let is_wall = matches!(config.reader, OutputReader::Wall);
    let exited = Instant::now();
    let mut left_running = group.left_running();
    if is_wall && waits && status.success() && !left_running.is_empty() {
        while !left_running.is_empty() && exited.elapsed() < LONGEST_WAIT {
            std::thread::sleep(Duration::from_millis(1));
            left_running = group.left_running();
        }
        wall += exited.elapsed();
    }
    drop(group);
    let Some(mut written) = sinks.finish()? else {
        return failed(child::TOO_MUCH_OUTPUT.to_owned());
    };
    if format == Some(Format::Hyperfine) {
        written.printed = program.without_folders(&written.printed);
    }
    let output = &written.printed;
    let last_words: String =
        last_lines(output, 1).iter().map(|line| format!("; its last output: {line}")).collect();
    if config.skip_exit_code.is_some_and(|code| status.code() == Some(code.into())) {
        return Ok(Launch::Ended(
            Status::Skipped,
            format!("it gave its skip_exit_code{last_words}"),
        ));
    }
    if let Some(found) = config.fail_if.as_ref().and_then(|pattern| pattern.find(output)) {
        let start = output[..found.start()].rfind('\n').map_or(0, |at| at + 1);
        let line: &str = output[start..].lines().next().unwrap_or_default();
        return Ok(Launch::Ended(
            Status::Wrong,
            format!("its output matches fail_if: {line:.200}"),
        ));
    }
    if !status.success() {
        return failed(format!("ended with {status}{}{last_words}", config.run.shell_advice()));
    }
    Ok(match results(&config.reader, &written, wall) {
        Ok((readings, outcomes)) if !readings.is_empty() => {
            Launch::Read { readings, outcomes, left_running, is_spoiled: is_wall && was_paused }
        }
        Ok(_) => {
            let needed = format
                .and_then(Format::arguments)
                .map(|words| format!("give the program `{words}`"));
            let remedy = needed.unwrap_or("check `parse` and `pattern`".to_owned());
            unreadable(&format!("no result matched in its output; {remedy}"), output)
        }
        Err(error) => unreadable(&format!("{error:#}"), output),
    })
}

fn results(
    reader: &OutputReader,
    output: &Output,
    wall: Duration,
) -> Result<(Vec<Reading>, Vec<NamedResult>)> {
    let readings = match reader {
        OutputReader::Pattern(pattern) => pattern.read(&output.printed)?,
        OutputReader::Known(format) => output.read(*format)?,
        OutputReader::Wall => {
            let time = Nanos::new(wall.as_nanos() as f64).context("it took no time")?;
            vec![Reading::new(None, Figure { time, rate_unit: None }, "from start to exit")]
        }
    };
    reported::pool(&readings, reported::MAX_CASES).map(|outcomes| (readings, outcomes))
}

fn unreadable(cause: &str, output: &str) -> Launch {
    Launch::Unreadable(match &last_lines(output, LINES_SHOWN)[..] {
        [] => format!("{cause}. It printed nothing"),
        lines => format!("{cause}. Its output ends:\n    {}", lines.join("\n    ")),
    })
}

fn last_lines(output: &str, count: usize) -> Vec<String> {
    let filled = output.lines().rev().filter(|line| !line.trim().is_empty());
    let mut lines: Vec<String> = filled.take(count).map(|line| format!("{line:.200}")).collect();
    lines.reverse();
    lines
}
