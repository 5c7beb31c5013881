//! A report's findings in words, for the page, Markdown and the terminal alike.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::parts::{plural, signed_percent};
use super::printable;
use crate::schema::report::{Cause, Effect, Event, Report, Step};
use crate::schema::timeline::LineCommit;
use crate::schema::{Commit, FORMAT, Reason};
use crate::stats::median;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Bad,
    Warn,
    Good,
    Quiet,
}

impl Tone {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bad => "bad",
            Self::Warn => "warn",
            Self::Good => "good",
            Self::Quiet => "quiet",
        }
    }

    pub fn of(event: &Event) -> Self {
        match (event.effect, event.cause.is_of_code()) {
            (Effect::Worse, true) => Self::Bad,
            (Effect::Worse, false) | (Effect::Accepted, _) => Self::Warn,
            (Effect::Better, true) => Self::Good,
            (Effect::Better, false) | (Effect::Undone, _) => Self::Quiet,
        }
    }
}

/// The answer to "did anything get slower?".
pub struct Headline {
    pub tone: Tone,
    pub title: String,
    pub detail: String,
}

pub fn date(time: Timestamp) -> String {
    time.strftime("%-d %b %Y").to_string()
}

pub fn headline(report: &Report) -> Headline {
    let say =
        |tone: Tone, title: &str, detail: String| Headline { tone, title: title.into(), detail };
    let runs = report.timeline.tracks.iter().flat_map(|track| &track.runs);
    let Some(newest) = runs.map(|run| run.created).max() else {
        let advice =
            "`harness record` measures this commit, and `harness record --range A..B` past ones.";
        return say(Tone::Quiet, "No records on this branch yet", advice.to_owned());
    };
    if report.tracks().all(|(track, trend)| trend.first_column == track.columns.len()) {
        let title = match period_commits(report).count() {
            0 => "No commits and no new records in this period",
            _ => "No commit of this period has a record",
        };
        let detail =
            format!("The newest record is from {}; all below is as of then.", date(newest));
        return say(Tone::Quiet, title, detail);
    }
    let of = |effect: Effect, is_of_code: bool| -> Vec<&Event> {
        let is_wanted = |e: &&Event| e.effect == effect && e.cause.is_of_code() == is_of_code;
        report.events.iter().filter(is_wanted).collect()
    };
    // The title is of one measure: time, where any time rose.
    let all_worse = of(Effect::Worse, true);
    let (worse, otherwise): (Vec<&Event>, Vec<&Event>) =
        all_worse.iter().partition(|event| event.steps[0].measure == all_worse[0].steps[0].measure);
    let others: Vec<String> = [
        (otherwise, "got worse in bytes or machine code"),
        (of(Effect::Worse, false), "got worse as the machine or toolchain moved"),
        (of(Effect::Accepted, true), "got worse by an accepted change"),
        (of(Effect::Undone, true), "got worse and recovered"),
        (of(Effect::Better, true), "improved"),
    ]
    .iter()
    .filter(|(events, _)| !events.is_empty())
    .map(|(events, words)| format!("{} {words}.", affected(events)))
    .collect();
    let detail =
        |first: Option<String>| Vec::from_iter(first.into_iter().chain(others.clone())).join(" ");
    if !worse.is_empty() {
        return say(Tone::Bad, &damage(&worse), detail(Some(culprits(&worse))));
    }
    if !of(Effect::Accepted, true).is_empty() {
        return say(Tone::Warn, "Only accepted changes made anything worse", detail(None));
    }
    if !of(Effect::Worse, false).is_empty() {
        return say(
            Tone::Warn,
            "The machine or toolchain moved; no commit is to blame",
            detail(None),
        );
    }
    let series = report.tracks().flat_map(|(track, trend)| track.series.iter().zip(&trend.series));
    let visible: Vec<f64> =
        series.filter(|(s, _)| s.points.len() > 1).map(|(_, t)| t.visible).collect();
    let Some(visible) = median(&visible) else {
        return say(Tone::Quiet, "Too few records to tell", "No case has two records yet.".into());
    };
    let reach = format!(
        "For a typical case, one new record would show a step of {:.0}% or more.",
        100.0 * visible
    );
    match report.warnings.is_empty() {
        true => say(Tone::Good, "Nothing got slower", detail(None) + " " + &reach),
        false => {
            say(Tone::Warn, "Nothing that was measured got slower", detail(None) + " " + &reach)
        }
    }
}

fn steps<'a>(events: &'a [&Event]) -> impl Iterator<Item = &'a Step> {
    events.iter().flat_map(|event| &event.steps)
}

fn affected(events: &[&Event]) -> String {
    let count = |is_case: bool| {
        let steps = steps(events).filter(|step| step.case.is_some() == is_case);
        steps.map(|step| &step.name).collect::<BTreeSet<&String>>().len()
    };
    match (count(true), count(false)) {
        (cases, 0) => plural(cases, "case"),
        (0, kernels) => plural(kernels, "kernel"),
        (cases, kernels) => format!("{} and {}", plural(cases, "case"), plural(kernels, "kernel")),
    }
}

fn damage(events: &[&Event]) -> String {
    let measure = events[0].steps[0].measure;
    let (noun, words) = match measure {
        Reason::Time => ("case", "got slower"),
        Reason::Bytes => ("case", "read more bytes"),
        Reason::Isa => ("kernel", "got worse machine code"),
    };
    let of_measure = || steps(events).filter(|step| step.measure == measure);
    let names: BTreeSet<&String> = of_measure().map(|step| &step.name).collect();
    let most = of_measure().filter_map(|step| step.change).reduce(f64::max);
    let by = if names.len() > 1 { "by up to" } else { "by" };
    let size = most.map(|most| format!(", {by} {}", signed_percent(most).replace('+', "")));
    format!("{} {words}{}", plural(names.len(), noun), size.unwrap_or_default())
}

fn culprits(events: &[&Event]) -> String {
    let sure =
        events.iter().filter(|event| event.cause == Cause::Commit && event.suspects.len() == 1);
    let commits: Vec<&Commit> = sure.flat_map(|event| &event.suspects).collect();
    let distinct: BTreeSet<&str> = commits.iter().map(|commit| commit.short_id()).collect();
    match (commits.first(), distinct.len(), commits.len() == events.len()) {
        (None, ..) => "The records do not single out a commit.".to_owned(),
        (Some(first), 1, true) => {
            format!("Commit {} did it: “{}”.", first.short_id(), first.subject)
        }
        (Some(_), count, true) => format!("{count} commits did it, worst first below."),
        (Some(_), ..) => "The causes are below, worst first.".to_owned(),
    }
}

/// Those that change more than results.
fn period_commits(report: &Report) -> impl Iterator<Item = (usize, &LineCommit)> {
    let commits = report.timeline.line.iter().enumerate().skip(report.period.first);
    commits.filter(|(_, commit)| !commit.changed.is_empty())
}

pub fn period(report: &Report) -> String {
    let of_period = report.tracks().flat_map(|(track, trend)| &track.columns[trend.first_column..]);
    format!(
        "{} to {} · {} · {} · {}",
        date(report.period.start),
        date(report.period.end),
        plural(period_commits(report).count(), "commit"),
        plural(of_period.map(|column| column.runs.len()).sum(), "record"),
        plural(report.timeline.tracks.len(), "machine")
    )
}

/// An event's size and direction, as in `+5.2%` and `slower`.
pub fn size(event: &Event) -> (String, String) {
    let largest = &event.steps[0];
    let words = match (largest.measure, event.effect == Effect::Better) {
        (Reason::Time, false) => "slower",
        (Reason::Time, true) => "faster",
        (Reason::Bytes, false) => "more bytes",
        (Reason::Bytes, true) => "fewer bytes",
        (Reason::Isa, _) => "worse",
    };
    let standing = match event.effect {
        Effect::Accepted => ", accepted",
        Effect::Undone => ", since undone",
        Effect::Worse | Effect::Better => "",
    };
    (largest.change.map_or("ISA".to_owned(), signed_percent), format!("{words}{standing}"))
}

/// `None` where one commit did it, and its own subject says the rest.
pub fn cause(event: &Event) -> Option<String> {
    Some(match (event.cause, event.suspects.len()) {
        (Cause::Commit, 1) => return None,
        (Cause::Commit, count) => format!("One of {count} commits between two records"),
        (Cause::Unclear, _) => "Unclear: the code changed, but not only the code".to_owned(),
        (Cause::Gradual, _) => "A gradual change over many commits".to_owned(),
        (Cause::Toolchain, _) => "The toolchain moved: the same sources gave other code".to_owned(),
        (Cause::Machine, _) => "The machine moved: the code did not change".to_owned(),
    })
}

/// The command that settles what the records leave open.
pub fn next_step(event: &Event) -> Option<String> {
    let step = &event.steps[0];
    let is_open = cause(event).is_some() || step.unconfirmed;
    let glob = glob::Pattern::escape(&step.name);
    (Tone::of(event) == Tone::Bad && is_open).then(|| {
        let glob = shlex::try_quote(&glob).unwrap_or_default();
        format!("harness bisect {:.9}..{:.9} -k {glob}", step.last_before, step.first_after)
    })
}

/// For the terminal.
pub fn summary(report: &Report) -> String {
    const MOST_EVENTS: usize = 10;
    let Headline { title, detail, .. } = headline(report);
    let mut lines = vec![period(report), format!("{title}. {}", detail.trim())];
    lines.extend(report.events.iter().take(MOST_EVENTS).map(|event| {
        let (size, words) = size(event);
        let commit =
            || event.suspects.iter().map(|c| format!("{} {}", c.short_id(), c.subject)).collect();
        format!(
            "  {size} {words}, {}: {}",
            event.steps[0].name,
            cause(event).unwrap_or_else(commit)
        )
    }));
    lines.extend(report.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

pub fn json(report: &Report) -> Value {
    let strays: Vec<&str> = report.timeline.strays.iter().map(|run| run.file.as_str()).collect();
    json!({
        "format": FORMAT,
        "period": report.period,
        "headline": headline(report).title,
        "changes": report.events,
        "warnings": report.warnings,
        "off_the_line": strays,
    })
}
