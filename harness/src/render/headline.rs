//! The answer to "did anything get slower?", and how far the records could see.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::parts::{plural, signed_percent};
use super::reach::{Reach, rounded_up};
use crate::schema::report::{Cause, Effect, Event, Report, SeriesTrend, Step, Warning};
use crate::schema::timeline::{LineCommit, Series};
use crate::schema::{CaseId, Commit, Reason, Shape};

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
        match (event.effect, event.cause.is_of_code() && !event.is_unpaired()) {
            (Effect::Worse, true) => Self::Bad,
            (Effect::Worse, false) | (Effect::Accepted, _) => Self::Warn,
            (Effect::Better, true) => Self::Good,
            (Effect::Better, false) | (Effect::Undone, _) => Self::Quiet,
        }
    }
}

#[derive(Clone)]
pub struct Headline {
    pub tone: Tone,
    pub title: String,
    pub detail: String,
}

pub fn date(time: Timestamp) -> String {
    time.strftime("%-d %b %Y").to_string()
}

/// What a page's filters leave. The default is everything.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope<'a> {
    pub kernel: Option<&'a str>,
    pub shape: Option<Shape>,
    pub track: Option<usize>,
}

impl Scope<'_> {
    pub fn has_case(self, id: &CaseId) -> bool {
        self.has_kernel(&id.kernel) && self.shape.is_none_or(|shape| shape == id.shape)
    }

    fn has_kernel(self, name: &str) -> bool {
        self.kernel.is_none_or(|kernel| kernel == name)
    }

    fn has_track(self, index: usize) -> bool {
        self.track.is_none_or(|track| track == index)
    }

    fn has_warning(self, Warning { track, cases, .. }: &Warning) -> bool {
        track.is_none_or(|track| self.has_track(track))
            && (cases.is_empty() || cases.iter().any(|id| self.has_case(id)))
    }

    /// With only the steps that it holds.
    fn events(self, report: &Report) -> Vec<Event> {
        let has_step = |step: &Step| match &step.case {
            Some(id) => self.has_case(id),
            None => self.has_kernel(&step.name),
        };
        let mut events = Vec::new();
        for event in &report.events {
            let is_here = self.has_track(event.track) || event.is_of_any_machine();
            if is_here && event.steps.iter().any(has_step) {
                events.push(Event {
                    machine: event.machine.clone(),
                    suspects: event.suspects.clone(),
                    circumstances: event.circumstances.clone(),
                    steps: event.steps.iter().filter(|step| has_step(step)).cloned().collect(),
                    ..*event
                });
            }
        }
        events
    }

    /// Those with a record in the period.
    fn series(self, report: &Report) -> Vec<(&Series, &SeriesTrend)> {
        let mut found = Vec::new();
        for (_, (track, trend)) in report.tracks().enumerate().filter(|(at, _)| self.has_track(*at))
        {
            found.extend(track.series.iter().zip(&trend.series).filter(|(series, _)| {
                series.last().column >= trend.first_column && self.has_case(&series.latest.id)
            }));
        }
        found
    }
}

impl Headline {
    fn new(tone: Tone, title: &str, sentences: &[&str]) -> Self {
        let sentences: Vec<&str> = sentences.iter().copied().filter(|s| !s.is_empty()).collect();
        Self { tone, title: title.to_owned(), detail: sentences.join(" ") }
    }
}

pub fn compose(report: &Report, scope: Scope) -> Headline {
    if let Some(headline) = without_records(report) {
        return headline;
    }
    let events = scope.events(report);
    let of_code =
        |effect: Effect| events.iter().filter(move |e| e.effect == effect && e.cause.is_of_code());
    let (unpaired, sure): (Vec<&Event>, Vec<&Event>) =
        of_code(Effect::Worse).partition(|e| e.is_unpaired());
    let (maybe_better, better) = of_code(Effect::Better).partition(|e| e.is_unpaired());
    let accepted: Vec<&Event> = of_code(Effect::Accepted).collect();
    let moved: Vec<&Event> =
        events.iter().filter(|e| e.effect == Effect::Worse && !e.cause.is_of_code()).collect();
    // The title is of one measure: time, where any time rose.
    let first = sure.iter().map(|event| event.steps[0].measure).min();
    let (worse, otherwise): (Vec<&Event>, Vec<&Event>) =
        sure.iter().partition(|event| Some(event.steps[0].measure) == first);
    let (of_measures, otherwise): (Vec<&Event>, Vec<&Event>) =
        otherwise.iter().partition(|event| event.steps[0].measure == Reason::Measure);
    let mut others = Vec::new();
    for (events, words) in [
        (&of_measures, "got worse in a measure"),
        (&otherwise, "got worse in bytes or machine code"),
        (if worse.is_empty() { &worse } else { &unpaired }, "may have got slower"),
        (&moved, "got worse as the machine or toolchain moved"),
        (&accepted, "got worse by an accepted change"),
        (&of_code(Effect::Undone).collect(), "got worse and recovered"),
        (&better, "improved"),
        (&maybe_better, "may have improved"),
    ] {
        if !events.is_empty() {
            others.push(format!("{} {words}.", affected(events)));
        }
    }
    let others = others.join(" ");
    if !worse.is_empty() {
        return Headline::new(Tone::Bad, &damage(&worse), &[&culprits(&worse), &others]);
    }
    if !unpaired.is_empty() {
        let why = "These times were not taken in pairs, so they convict no commit.";
        return Headline::new(Tone::Warn, &damage(&unpaired), &[why, &others]);
    }

    let reach = Reach::of(&scope.series(report));
    let is_warned = report.warnings.iter().any(|warning| scope.has_warning(warning));
    // A shared machine has slow spells all the time. They spoil nothing that pairs have seen.
    let is_spell = |event: &&Event| event.cause == Cause::Machine && event.circumstances.is_empty();
    let (tone, title) = match &reach {
        _ if !accepted.is_empty() => {
            (Tone::Warn, "Only accepted changes made anything worse".into())
        }
        Some(Reach { is_paired: true, hidden: None, .. })
            if !is_warned && !moved.is_empty() && moved.iter().all(is_spell) =>
        {
            (Tone::Good, "No commit made anything slower".into())
        }
        _ if !moved.is_empty() => {
            (Tone::Warn, "The machine or toolchain moved; no commit is to blame".into())
        }
        None => (Tone::Quiet, "Too few records to tell".into()),
        Some(Reach { hidden: Some(size), .. }) => (
            Tone::Warn,
            format!("No slowdown was seen, but one of {} could hide", rounded_up(*size)),
        ),
        _ if is_warned => (Tone::Warn, "Nothing that was measured got slower".into()),
        _ => (Tone::Good, "Nothing got slower".to_owned()),
    };
    let none = "No case was timed in this period and at an earlier commit.";
    Headline::new(tone, &title, &[&others, reach.as_ref().map_or(none, |reach| &reach.words)])
}

fn without_records(report: &Report) -> Option<Headline> {
    let runs = report.timeline.tracks.iter().flat_map(|track| &track.runs);
    let Some(newest) = runs.map(|run| run.created).max() else {
        let advice =
            "`harness record` measures this commit, and `harness record --range A..B` past ones.";
        return Some(Headline::new(Tone::Quiet, "No records on this branch yet", &[advice]));
    };
    if report.tracks().any(|(track, trend)| trend.first_column < track.columns.len()) {
        return None;
    }
    let title = match period_commits(report).count() {
        0 => "No commits and no new records in this period",
        _ => "No commit of this period has a record",
    };
    let detail = format!("The newest record is from {}; all below is as of then.", date(newest));
    Some(Headline::new(Tone::Quiet, title, &[&detail]))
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
        Reason::Time if events[0].is_unpaired() => ("case", "may have got slower"),
        Reason::Time => ("case", "got slower"),
        Reason::Measure if events[0].is_unpaired() => ("measure", "may have got worse"),
        Reason::Measure => ("measure", "got worse"),
        Reason::Bytes => ("case", "read more bytes"),
        Reason::Isa => ("kernel", "got worse machine code"),
        Reason::Work => ("case", "executed more instructions"),
        Reason::Lead => ("case", "lost a lead"),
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
        (None, ..) if events.iter().all(|event| event.cause == Cause::Gradual) => {
            "It crept in over many commits, and no single one is to blame.".to_owned()
        }
        (None, ..) => "The records do not single out a commit.".to_owned(),
        (Some(first), 1, true) => {
            format!("Commit {} did it: “{}”.", first.short_id(), first.subject)
        }
        (Some(_), count, true) => format!("{count} commits did it, worst first below."),
        (Some(_), ..) => "The causes are below, worst first.".to_owned(),
    }
}

/// Those that change more than results.
pub fn period_commits(report: &Report) -> impl Iterator<Item = (usize, &LineCommit)> {
    let commits = report.timeline.line.iter().enumerate().skip(report.period.first);
    commits.filter(|(_, commit)| !commit.changed.is_empty())
}
