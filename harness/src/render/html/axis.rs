//! The commits along the bottom of a machine's history charts.

use std::ops::Range;

use super::elements::View;
use crate::render::charts::chart::{Drawing, Mark, Value};
use crate::render::headline::date;
use crate::render::parts::plural;
use crate::schema::timeline::{LineCommit, Series};
use crate::schema::{AcceptedKind, Commit};

/// A chart shows the period, and before it as many records again, or at least this many.
const LEAST_BEFORE: usize = 40;
/// Beyond this, neighbouring records share a place, so the page's size does not grow with history.
const MOST_SLOTS: usize = 200;

/// The columns that the charts show, cut into slots.
pub struct Axis<'a> {
    pub view: View<'a>,
    pub columns: Range<usize>,
    per_slot: usize,
    /// For each slot: commits with no record lie just before it.
    follows_gap: Vec<bool>,
}

impl<'a> Axis<'a> {
    pub fn new(view: View<'a>) -> Self {
        let (first, end) = (view.trend.first_column, view.track.columns.len());
        let columns = first.saturating_sub(LEAST_BEFORE.max(end - first))..end;
        let per_slot = columns.len().div_ceil(MOST_SLOTS);
        let mut axis = Self { view, columns, per_slot, follows_gap: Vec::new() };
        axis.follows_gap =
            axis.slots().map(|slot| axis.unrecorded_before(slot.start) > 0).collect();
        axis
    }

    pub fn slots(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = self.columns.clone().step_by(self.per_slot);
        starts.map(|start| start..(start + self.per_slot).min(self.columns.end))
    }

    pub fn slot(&self, column: usize) -> usize {
        (column.max(self.columns.start) - self.columns.start) / self.per_slot
    }

    pub fn commit(&self, column: usize) -> &'a Commit {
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

    pub fn describe(&self, slot: Range<usize>) -> String {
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

    /// Each slot's middle `value`, which is given a point's index.
    pub fn values(
        &self,
        series: &Series,
        value: impl Fn(usize) -> Option<Value>,
    ) -> Vec<Option<Value>> {
        let index = |column: usize| series.points.partition_point(|point| point.column < column);
        let of_slot = |slot: Range<usize>| {
            let mut values: Vec<Value> =
                (index(slot.start)..index(slot.end)).filter_map(&value).collect();
            values.sort_by(|a, b| a.height.total_cmp(&b.height));
            values.get(values.len() / 2).copied()
        };
        self.slots().map(of_slot).collect()
    }

    pub fn drawing<'b>(
        &'b self,
        series: &Series,
        kind: AcceptedKind,
        values: Vec<Option<Value>>,
        format: &'b dyn Fn(f64) -> String,
    ) -> Drawing<'b> {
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
            creeps: Vec::new(),
            format,
        }
    }
}
