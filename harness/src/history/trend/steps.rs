//! Steps in time, bytes and machine code, before anything is said of their causes.

use std::collections::BTreeMap;
use std::ops::Range;

use super::levels::LEAST_STEP;
use super::{log, median_of};
use crate::gate::bytes::{self, Count};
use crate::gate::finding::Finding;
use crate::schema::report::{Level, Onset};
use crate::schema::timeline::{Point, PointBytes, Series, Track};
use crate::schema::{Backend, BuildInfo, Bytes, Limits, Nanos, Rate, Reason, Verdict};
use crate::stats::median;

/// How many records on each side of a step unchanged kernels are held against.
const CONTROL_RECORDS: usize = 5;

/// A step, and the records on its two sides, by column and run.
pub struct FoundStep<'a> {
    pub kernel: &'a str,
    pub series: Option<&'a Series>,
    pub measure: Reason,
    pub finding: Finding,
    pub detail: String,
    pub sides: [(usize, usize); 2],
    /// It got worse, and is now as it was.
    pub is_undone: bool,
    pub is_slope: bool,
    pub unconfirmed: bool,
    /// How far the kernels whose code stayed the same moved there, as a logarithm.
    pub control: Option<f64>,
}

fn finding(measure: Reason, change: f64) -> Finding {
    let verdict = if change > 0.0 { Verdict::Regressed } else { Verdict::Faster };
    Finding::new(measure, verdict, Some(change))
}

/// The three levels are logarithms.
fn is_undone(before: f64, after: f64, now: f64, limit: f64) -> bool {
    after > before && now - before < limit.max((after - before) / 4.0).min((after - before) / 2.0)
}

pub fn of_time<'a>(
    track: &Track,
    series: &'a Series,
    levels: &[Level],
    from: usize,
) -> Vec<FoundStep<'a>> {
    let points = &series.points;
    let figure = |log: f64| -> Option<String> {
        let time = Nanos::new(log.exp())?;
        let rate = series.latest.rate.as_ref().map(|rate| Rate::of(time, rate.unit.clone()));
        Some(rate.map_or_else(|| time.to_string(), |rate| rate.to_string()))
    };
    let step = |index: usize| -> Option<FoundStep<'a>> {
        let (old, new) = (&levels[index - 1], &levels[index]);
        let at = new.points.start;
        if new.onset == Onset::Fresh || points[at].column < from {
            return None;
        }
        let later = levels[index..].iter().take_while(|level| level.onset != Onset::Fresh);
        let is_slope = new.onset == Onset::Slope;
        let [before, after] = match is_slope {
            true => [&points[old.points.start], &points[new.points.end - 1]],
            false => [&points[at - 1], &points[at]],
        };
        let first = &points[at.saturating_sub(CONTROL_RECORDS).max(old.points.start)];
        let last = &points[(at + CONTROL_RECORDS).min(new.points.end) - 1];
        let window = first.column..last.column + 1;
        Some(FoundStep {
            kernel: &series.latest.id.kernel,
            series: Some(series),
            measure: Reason::Time,
            finding: finding(Reason::Time, (new.centre - old.centre).exp_m1()),
            detail: format!("{} → {}", figure(old.centre)?, figure(new.centre)?),
            sides: [before, after].map(|point| (point.column, point.run)),
            is_undone: is_undone(old.centre, new.centre, later.last()?.centre, LEAST_STEP),
            is_slope,
            unconfirmed: old.points.len().min(new.points.len()) == 1,
            control: control(track, series.latest.backend, window, points[at].column),
        })
    };
    (1..levels.len()).filter_map(step).collect()
}

fn control(track: &Track, backend: Backend, window: Range<usize>, at: usize) -> Option<f64> {
    let shift = |other: &Series| -> Option<f64> {
        let all = other.within(window.clone());
        let is_unchanged = all.iter().all(|point| point.code() == all[0].code());
        let (before, after) = all.split_at(all.partition_point(|point| point.column < at));
        is_unchanged.then(|| Some(median_of(after, log)? - median_of(before, log)?))?
    };
    let peers = track.series.iter().filter(|other| other.latest.backend == backend);
    median(&peers.filter_map(shift).collect::<Vec<f64>>())
}

/// Bytes repeat, so as in the gate each code is held against the one before it.
pub fn of_bytes(series: &Series) -> Vec<FoundStep<'_>> {
    type Reading<'a> = (&'a Point, &'a PointBytes);
    let readings: Vec<Reading> =
        series.points.iter().filter_map(|point| Some((point, point.bytes.as_ref()?))).collect();
    let codes: Vec<&[Reading]> =
        readings.chunk_by(|a, b| a.0.code() == b.0.code() && a.1.source == b.1.source).collect();
    let level = |code: &[Reading]| {
        median(&code.iter().map(|(_, read)| read.value.0.max(1) as f64).collect::<Vec<f64>>())
    };
    let step = |index: usize| -> Option<FoundStep> {
        let (before, after) = (*codes[index - 1].last()?, codes[index][0]);
        let (old, new) = (level(codes[index - 1])?, level(codes[index])?);
        let [then, now] = [(old, before.1), (new, after.1)].map(|(bytes, read)| Count {
            bytes,
            source: &read.source,
            noise: read.noise,
        });
        let change = bytes::compare(then, now, Limits::default().bytes)
            .filter(|change| change.verdict != Verdict::Same)?;
        let now = level(codes.iter().rfind(|code| code[0].1.source == after.1.source)?)?;
        Some(FoundStep {
            kernel: &series.latest.id.kernel,
            series: Some(series),
            measure: Reason::Bytes,
            finding: finding(Reason::Bytes, change.size),
            detail: format!("{} → {} ({})", Bytes(old as u64), Bytes(new as u64), after.1.source),
            sides: [before.0, after.0].map(|point| (point.column, point.run)),
            is_undone: is_undone(old.ln(), new.ln(), now.ln(), change.limit.0),
            is_slope: false,
            unconfirmed: false,
            control: None,
        })
    };
    (1..codes.len()).filter_map(step).collect()
}

/// What the ISA gate would have failed, for kernels that were built but not run. As in the gate,
/// where there is a time, the time decides.
pub fn of_isa(track: &Track) -> Vec<FoundStep<'_>> {
    let mut last_seen: BTreeMap<&str, ((usize, usize), &BuildInfo)> = BTreeMap::new();
    let mut found = Vec::new();
    let places = track.columns.iter().enumerate();
    let is_timed = |kernel: &str, column: usize| {
        track
            .series
            .iter()
            .any(|s| s.latest.id.kernel == kernel && !s.within(column..column + 1).is_empty())
    };
    for (column, run) in places.flat_map(|(at, column)| column.runs.clone().map(move |r| (at, r))) {
        for (kernel, new) in track.runs[run].builds.iter().filter(|(_, new)| !new.isa.is_empty()) {
            let earlier = last_seen.insert(kernel, ((column, run), new));
            let Some((side, old)) = earlier.filter(|(_, old)| old.code != new.code) else {
                continue;
            };
            let regressions: Vec<String> = crate::isa::rules::compare(old, new).regressions;
            let step: FoundStep = FoundStep {
                kernel,
                series: None,
                measure: Reason::Isa,
                finding: Finding::new(Reason::Isa, Verdict::Regressed, None),
                detail: regressions.join("; "),
                sides: [side, (column, run)],
                is_undone: false,
                is_slope: false,
                unconfirmed: false,
                control: None,
            };
            if !regressions.is_empty() && !is_timed(kernel, column) {
                found.push((step, old));
            }
        }
    }
    for (step, old) in &mut found {
        step.is_undone =
            crate::isa::rules::compare(old, last_seen[step.kernel].1).regressions.is_empty();
    }
    found.into_iter().map(|(step, _)| step).collect()
}
