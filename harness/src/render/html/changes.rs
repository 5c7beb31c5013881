//! The first section: a card for each cause of change in the period.

use super::elements::{Facets, Link, View};
use super::history::{Figure, History};
use crate::render::charts::chart::BAND;
use crate::render::headline::{Tone, date};
use crate::render::parts::signed_percent;
use crate::render::{report as words, token};
use crate::schema::report::{Cause, Event, Report, Step};
use crate::schema::timeline::LineCommit;
use crate::schema::{Acceptance, Commit, Reason};

/// Further cards repeat no chart, so that a long period's page stays small.
const MOST_CHARTS: usize = 20;
const MOST_SUSPECTS: usize = 8;

pub struct Card {
    /// `None` for machine code, which is the same on every machine.
    pub machine: Option<String>,
    pub tone: Tone,
    pub cause: Option<String>,
    /// Each with its subject and date.
    pub suspects: Vec<(Link, String, String)>,
    pub further_suspects: usize,
    pub remarks: Vec<String>,
    pub rows: Vec<Row>,
    /// Of the largest step, with its case's name.
    pub chart: Option<(Facets, String, Figure)>,
}

pub struct Row {
    pub facets: Facets,
    pub name: String,
    pub anchor: Option<String>,
    pub detail: String,
    pub change: String,
    /// What its card shows while it is the first row that the filters leave.
    pub size: String,
    pub direction: String,
    pub command: String,
}

pub struct Accepted {
    pub link: Link,
    pub facets: Facets,
    pub what: String,
    pub why: String,
}

pub fn cards(report: &Report, views: &[View], histories: &[&History]) -> Vec<Card> {
    let card = |(index, event): (usize, &Event)| -> Card {
        let rows: Vec<Row> =
            event.steps.iter().map(|step| row(views[event.track], event, step)).collect();
        let mut cards = histories[event.track].cards.iter().filter(|_| index < MOST_CHARTS);
        let chart =
            cards.find(|card| Some(&card.anchor) == rows[0].anchor.as_ref()).and_then(|card| {
                let figure = match (event.steps[0].measure, event.steps[0].error) {
                    (Reason::Bytes, _) => card.bytes.as_ref()?,
                    (_, Some(_)) => &card.time,
                    (_, None) => card.recorded.as_ref().unwrap_or(&card.time),
                };
                Some((card.facets.clone(), rows[0].name.clone(), figure.clone()))
            });
        let suspect = |c: &Commit| (Link::to(report, &c.id), c.subject.clone(), date(c.time));
        Card {
            machine: (!event.is_of_any_machine()).then(|| event.machine.clone()),
            tone: Tone::of(event),
            cause: words::cause(event),
            suspects: event.suspects.iter().take(MOST_SUSPECTS).map(suspect).collect(),
            further_suspects: event.suspects.len().saturating_sub(MOST_SUSPECTS),
            remarks: remarks(event),
            rows,
            chart,
        }
    };
    report.events.iter().enumerate().map(card).collect()
}

fn remarks(event: &Event) -> Vec<String> {
    let mut remarks: Vec<String> = event
        .steps
        .iter()
        .filter_map(|step| Some(format!("Accepted: {}", step.accepted.as_ref()?)))
        .collect();
    remarks.sort();
    remarks.dedup();
    remarks.extend(token::of_event(event));
    remarks.extend(event.circumstances.iter().map(|what| format!("At the same place, {what}")));
    if event.cause == Cause::Machine && event.circumstances.is_empty() {
        remarks.push("No recorded software differs, so look at load, heat or power.".to_owned());
    }
    if event.steps.iter().all(|step| step.unconfirmed) {
        remarks.push("One side of this step is a single record.".to_owned());
    }
    remarks
}

fn row(view: View, event: &Event, step: &Step) -> Row {
    let index = |id| view.track.series.binary_search_by(|series| series.latest.id.cmp(id)).ok();
    let place = match (event.suspects.is_empty(), step.last_before == step.first_after) {
        (false, _) => String::new(),
        (true, true) => format!(", at {:.9}", step.first_after),
        (true, false) => format!(", {:.9}..{:.9}", step.last_before, step.first_after),
    };
    let margin: String =
        step.error.iter().map(|error| format!(" ±{:.1}%", 100.0 * BAND * error)).collect();
    let (size, direction) = words::size(event, step);
    Row {
        size,
        direction,
        command: words::next_step(event, step).unwrap_or_default(),
        facets: step
            .case
            .as_ref()
            .map_or(Facets { kernel: step.name.clone(), shape: None }, Facets::of),
        name: step.name.clone(),
        anchor: step.case.as_ref().and_then(index).map(|index| view.anchor(index)),
        detail: format!("{}{place}", step.detail),
        change: step.change.map(signed_percent).unwrap_or_default() + &margin,
    }
}

/// All that the period's commits admit, whether or not the records show a step for it.
pub fn acceptances(report: &Report) -> Vec<Accepted> {
    let of_commit = |LineCommit { commit, accepted, .. }: &LineCommit| -> Vec<Accepted> {
        let entry = |Acceptance { case, kind, bound, why, .. }: &Acceptance| -> Accepted {
            let mut parts = case.split('/').map(str::to_owned);
            let bound: String = bound.iter().map(|bound| format!(" up to {bound}")).collect();
            Accepted {
                link: Link::to(report, &commit.id),
                facets: Facets { kernel: parts.next().unwrap_or_default(), shape: parts.next() },
                what: format!("{case}: {}{bound}", kind.name()),
                why: why.clone(),
            }
        };
        accepted.iter().map(entry).collect()
    };
    report.timeline.line[report.period.first..].iter().flat_map(of_commit).collect()
}
