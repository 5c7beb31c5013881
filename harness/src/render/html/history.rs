//! Time and bytes over commits: a card for each case.

use std::ops::Range;

use anyhow::Result;

use super::chart::{self, Drawing, Mark};
use super::elements::{Facets, View, setting};
use crate::render::parts::{plural, signed_percent};
use crate::render::report::{Tone, date};
use crate::schema::report::{Effect, Event, Level, Onset, SeriesTrend, Step};
use crate::schema::timeline::{LineCommit, Point, Series};
use crate::schema::{AcceptedKind, Bytes, Commit, Nanos};
use crate::stats::median;

/// A chart shows the period, and before it as many records again, or at least this many.
const LEAST_BEFORE: usize = 40;
/// Beyond this, neighbouring records share a place, so the page's size does not grow with history.
const MOST_SLOTS: usize = 200;

pub struct History {
    /// What each place on the charts stands for.
    pub slots: Vec<String>,
    pub caption: String,
    pub cards: Vec<Card>,
}

pub struct Card {
    pub anchor: String,
    pub facets: Facets,
    pub setting: String,
    pub latest: String,
    pub badge: Option<(Tone, String)>,
    pub time: Figure,
    pub bytes: Option<Figure>,
}

#[derive(Clone, askama::Template)]
#[template(config = "assets/askama.toml", path = "figure.html")]
pub struct Figure {
    track: usize,
    title: String,
    height: u32,
    svg: String,
    /// For each slot, parted by `|`.
    values: String,
}

impl askama::filters::HtmlSafe for Figure {}

/// The columns that the charts show, cut into slots.
struct Axis<'a> {
    view: View<'a>,
    columns: Range<usize>,
    per_slot: usize,
    /// For each slot: commits with no record lie just before it.
    follows_gap: Vec<bool>,
}

impl<'a> Axis<'a> {
    fn new(view: View<'a>) -> Self {
        let (first, end) = (view.trend.first_column, view.track.columns.len());
        let columns = first.saturating_sub(LEAST_BEFORE.max(end - first))..end;
        let per_slot = columns.len().div_ceil(MOST_SLOTS);
        let mut axis = Self { view, columns, per_slot, follows_gap: Vec::new() };
        axis.follows_gap =
            axis.slots().map(|slot| axis.unrecorded_before(slot.start) > 0).collect();
        axis
    }

    fn slots(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = self.columns.clone().step_by(self.per_slot);
        starts.map(|start| start..(start + self.per_slot).min(self.columns.end))
    }

    fn slot(&self, column: usize) -> usize {
        (column.max(self.columns.start) - self.columns.start) / self.per_slot
    }

    fn commit(&self, column: usize) -> &'a Commit {
        self.view.commit_at(self.view.track.columns[column].position)
    }

    /// The commits after the column before, up to this one's.
    fn commits_into(&self, column: usize) -> &'a [LineCommit] {
        let position = |column: usize| self.view.track.columns[column].position;
        &self.view.report.timeline.line[position(column.saturating_sub(1)) + 1..=position(column)]
    }

    fn unrecorded_before(&self, column: usize) -> usize {
        self.commits_into(column).iter().rev().skip(1).filter(|c| !c.changed.is_empty()).count()
    }

    fn shifts(&self, columns: Range<usize>) -> impl Iterator<Item = &'a (usize, Vec<String>)> {
        self.view.trend.shifts.iter().filter(move |(column, _)| columns.contains(column))
    }

    fn describe(&self, slot: Range<usize>) -> String {
        let (first, last) = (self.commit(slot.start), self.commit(slot.end - 1));
        let mut lines = vec![match slot.len() {
            1 => format!("{} · {}\n{}", last.short_id(), date(last.time), last.subject),
            count => format!(
                "{} to {} · {}\nmedian of {count} records",
                first.short_id(),
                last.short_id(),
                date(last.time)
            ),
        }];
        let unrecorded: usize = slot.clone().map(|column| self.unrecorded_before(column)).sum();
        if unrecorded > 0 {
            lines.push(format!("after {} with no record", plural(unrecorded, "commit")));
        }
        lines.extend(self.shifts(slot).flat_map(|(_, what)| what.iter().cloned()).take(4));
        lines.join("\n")
    }

    /// Each slot's median of `value`.
    fn values(&self, series: &Series, value: impl Fn(&Point) -> Option<f64>) -> Vec<Option<f64>> {
        let of_slot =
            |slot| median(&series.within(slot).iter().filter_map(&value).collect::<Vec<f64>>());
        self.slots().map(of_slot).collect()
    }

    fn drawing(
        &self,
        series: &Series,
        kind: AcceptedKind,
        values: Vec<Option<f64>>,
    ) -> Drawing<'_> {
        let is_accepted = |column: &usize| {
            let mut brought = self.commits_into(*column).iter().flat_map(|commit| &commit.accepted);
            brought
                .any(|acceptance| acceptance.kind == kind && acceptance.is_for(&series.latest.id))
        };
        let accepted =
            self.columns.clone().filter(is_accepted).map(|at| (self.slot(at), Mark::Accepted));
        let shifts =
            self.shifts(self.columns.clone()).map(|(at, _)| (self.slot(*at), Mark::Toolchain));
        let first = self.view.trend.first_column;
        Drawing {
            values,
            follows_gap: &self.follows_gap,
            period: (self.columns.start < first && first < self.columns.end)
                .then(|| self.slot(first)),
            bands: Vec::new(),
            marks: shifts.chain(accepted).collect(),
            ends: None,
            format: show_bytes,
        }
    }
}

fn show_time(value: f64) -> String {
    Nanos::new(value).map(|time| time.to_string()).unwrap_or_default()
}

fn show_bytes(value: f64) -> String {
    Bytes(value as u64).to_string()
}

pub fn of(view: View) -> Result<History> {
    let axis = Axis::new(view);
    let all = view.track.series.iter().zip(&view.trend.series).enumerate();
    let shown = all.filter(|(_, (series, _))| series.last().column >= axis.columns.start);
    let (first, last) = (axis.commit(axis.columns.start), axis.commit(axis.columns.end - 1));
    Ok(History {
        slots: axis.slots().map(|slot| axis.describe(slot)).collect(),
        caption: format!(
            "{} from {} ({}) to {} ({})",
            plural(axis.columns.len(), "record"),
            first.short_id(),
            date(first.time),
            last.short_id(),
            date(last.time)
        ),
        cards: shown
            .map(|(index, (series, trend))| card(&axis, index, series, trend))
            .collect::<Result<_>>()?,
    })
}

fn card(axis: &Axis, index: usize, series: &Series, trend: &SeriesTrend) -> Result<Card> {
    let View { report, track, .. } = axis.view;
    let events = report.events.iter().filter(|event| event.track == axis.view.index);
    let mut steps = events.flat_map(|event| event.steps.iter().map(move |step| (event, step)));
    let is_own = |(event, step): &(&Event, &Step)| {
        step.case.as_ref() == Some(&series.latest.id) && event.effect != Effect::Undone
    };
    let badge = steps.find(is_own).and_then(|(event, step)| {
        Some((Tone::of(event), format!("{} {}", signed_percent(step.change?), step.measure.name())))
    });
    let position = track.position_of(series.last());
    let stale = (position < track.last_position()).then(|| {
        (Tone::Quiet, format!("last seen at {}", axis.view.commit_at(position).short_id()))
    });

    Ok(Card {
        anchor: axis.view.anchor(index),
        facets: Facets::of(&series.latest.id),
        setting: setting(&series.latest.id),
        latest: series.latest.figure().unwrap_or_default(),
        badge: badge.or(stale),
        time: time_figure(axis, series, &trend.levels)?,
        bytes: bytes_figure(axis, series)?,
    })
}

fn time_figure(axis: &Axis, series: &Series, levels: &[Level]) -> Result<Figure> {
    let values = axis.values(series, |point| Some(point.time.get()));
    let mut drawing = axis.drawing(series, AcceptedKind::Time, values);
    drawing.format = show_time;
    drawing.ends =
        Some([axis.columns.start, axis.columns.end - 1].map(|at| axis.commit(at).short_id()));
    for (index, level) in levels.iter().enumerate() {
        let [first, last] =
            [level.points.start, level.points.end - 1].map(|at| series.points[at].column);
        if last >= axis.columns.start {
            drawing.bands.push((axis.slot(first)..axis.slot(last) + 1, level.centre, level.noise));
        }
        if level.onset == Onset::Step && first > axis.columns.start {
            let is_up = level.centre > levels[index - 1].centre;
            drawing.marks.push((axis.slot(first), if is_up { Mark::Up } else { Mark::Down }));
        }
    }
    let unit = series.latest.rate.as_ref().map(|rate| rate.unit.trim_end_matches("/s"));
    let title = unit.map_or("time".to_owned(), |unit| format!("time per {unit}"));
    figure(axis, title, chart::TALL, &drawing)
}

/// Of the latest source alone.
fn bytes_figure(axis: &Axis, series: &Series) -> Result<Option<Figure>> {
    let mut readings =
        series.within(axis.columns.clone()).iter().filter_map(|point| point.bytes.as_ref());
    let Some(latest) = readings.next_back() else { return Ok(None) };
    let values = axis.values(series, |point| {
        point
            .bytes
            .as_ref()
            .filter(|read| read.source == latest.source)
            .map(|read| read.value.0.max(1) as f64)
    });
    let drawing = axis.drawing(series, AcceptedKind::Bytes, values);
    figure(axis, format!("bytes read ({})", latest.source), chart::SHORT, &drawing).map(Some)
}

fn figure(axis: &Axis, title: String, height: u32, drawing: &Drawing) -> Result<Figure> {
    let values = drawing.values.iter().map(|value| value.map(drawing.format).unwrap_or_default());
    Ok(Figure {
        track: axis.view.index,
        title,
        height,
        svg: chart::draw(drawing, height)?,
        values: values.collect::<Vec<String>>().join("|"),
    })
}
