//! Reads a history: each series' levels and drift, and the period's steps with their causes.

mod blame;
mod blind_spots;
mod levels;
#[cfg(test)]
mod simulation;
mod steps;

use std::collections::BTreeSet;
use std::ops::Range;

pub use blame::events;
pub use blind_spots::warnings;
use levels::{Fit, LEAST_STEP, LogTime, Prior};

use crate::gate::stored::{ASSUMED_NOISE, PROCESS_SPREADS};
use crate::schema::report::{Drift, Level, Onset, Period, SeriesTrend, TrackTrend};
use crate::schema::timeline::{Point, Run, Series, Timeline, Track};
use crate::schema::{Difference, Nanos};
use crate::stats::median;

/// The machine's pooled noise gives way to a series' own as that grows.
const MOST_POOLED_FREEDOM: usize = 8;
/// Each end of a drift is the median of up to this many records.
const DRIFT_RECORDS: usize = 3;
const DRIFT_ERRORS: f64 = 4.0;

/// `pin` is the position that drift is measured from; without one, each series' first record.
pub fn of(timeline: &Timeline, period: Period, pin: Option<usize>) -> Vec<TrackTrend> {
    let all_series: usize = timeline.tracks.iter().map(|track| track.series.len()).sum();
    let of_track = |track: &Track| -> TrackTrend {
        let pooled = machine_noise(track);
        let of_series = |series: &Series| of_series(track, series, pooled, all_series, pin);
        TrackTrend {
            first_column: first_column(track, period),
            series: track.series.iter().map(of_series).collect(),
            shifts: shifts(track),
        }
    };
    timeline.tracks.iter().map(of_track).collect()
}

/// The last commit before the period, if measured again in it, shows what the machine did since.
fn first_column(track: &Track, period: Period) -> usize {
    let is_fresh_repeat = |&index: &usize| {
        let (earlier, column) = (&track.columns[index - 1], &track.columns[index]);
        earlier.position == column.position && track.runs[column.runs.start].created > period.start
    };
    let first = track.column_from(period.first);
    (1..first).rev().take_while(is_fresh_repeat).last().unwrap_or(first)
}

/// From neighbouring records of the same code. The cases of one run drift together, so the
/// freedom is counted in records.
fn machine_noise(track: &Track) -> (f64, usize) {
    let mut sizes = Vec::new();
    let mut most_pairs = 0;
    for series in &track.series {
        let repeats =
            series.points.windows(2).rev().filter(|pair| pair[0].code() == pair[1].code());
        let known = sizes.len();
        sizes.extend(repeats.take(100).map(|pair| (log(&pair[1]) - log(&pair[0])).abs()));
        most_pairs = most_pairs.max(sizes.len() - known);
    }
    (levels::noise_of_differences(&sizes).unwrap_or(0.0), most_pairs.min(MOST_POOLED_FREEDOM))
}

fn log(point: &Point) -> f64 {
    point.time.get().ln()
}

fn median_of(points: &[Point], value: impl Fn(&Point) -> f64) -> Option<f64> {
    median(&points.iter().map(value).collect::<Vec<f64>>())
}

fn of_series(
    track: &Track,
    series: &Series,
    (machine_noise, machine_freedom): (f64, usize),
    all_series: usize,
    pin: Option<usize>,
) -> SeriesTrend {
    let mut trend = SeriesTrend { levels: Vec::new(), visible: 0.0, drift: None };
    let mut plain_step = 0.0;
    for points in series.points.chunk_by(|a, b| a.time_source == b.time_source) {
        let spread = median_of(points, |point| point.spread.into()).unwrap_or(0.0);
        let error =
            |point: &Point| f64::from(point.spread) / f64::from(point.processes.max(1)).sqrt();
        plain_step = ASSUMED_NOISE.ln_1p().max(PROCESS_SPREADS * spread);
        let prior = Prior {
            least_noise: median_of(points, error).unwrap_or(0.0),
            machine_noise,
            machine_freedom,
            plain_step,
            series: all_series,
        };
        let software = |point: &Point| &track.runs[point.run].machine.software;
        let sample = |(index, point): (usize, &Point)| {
            let before = &points[index.saturating_sub(1)];
            let has_cause = before.code() != point.code() || software(before) != software(point);
            LogTime { log: log(point), has_cause }
        };
        let samples: Vec<LogTime> = points.iter().enumerate().map(sample).collect();
        let Fit { levels, visible } = levels::fit(&samples, prior);
        let offset = trend.levels.last().map_or(0, |level| level.points.end);
        trend.levels.extend(levels.into_iter().map(|level| Level {
            points: level.points.start + offset..level.points.end + offset,
            ..level
        }));
        trend.visible = visible.exp_m1();
    }
    trend.drift = drift(track, series, &trend.levels, plain_step, pin);
    trend
}

/// `None` where the last record is itself the one that stands for the pin.
fn drift(
    track: &Track,
    series: &Series,
    levels: &[Level],
    plain_step: f64,
    pin: Option<usize>,
) -> Option<Drift> {
    let points = &series.points;
    let comparable = levels.iter().rfind(|level| level.onset == Onset::Fresh)?.points.start;
    let up_to_pin = |pin: usize| points.partition_point(|point| track.position_of(point) <= pin);
    let pinned = pin.map_or(0, up_to_pin).saturating_sub(1).max(comparable);
    let last = points.len() - 1;
    let (level, last_level) =
        (levels.iter().find(|level| level.points.contains(&pinned))?, levels.last()?);
    if pinned == last {
        return None;
    }
    // Each end takes neighbours from its own level and its own half.
    let middle = (pinned + last).div_ceil(2);
    let then = pinned..(pinned + DRIFT_RECORDS).min(level.points.end).min(middle);
    let now =
        (last + 1).saturating_sub(DRIFT_RECORDS).max(last_level.points.start).max(middle)..last + 1;
    let error = level.noise * (1.0 / then.len() as f64 + 1.0 / now.len() as f64).sqrt();
    let is_noise_known = points.len() - comparable >= 2 * DRIFT_RECORDS;
    let noise = (DRIFT_ERRORS * error).max(if is_noise_known { 0.0 } else { plain_step });
    let time = |range: Range<usize>| Nanos::new(median_of(&points[range], |p| p.time.get())?);
    let (then, now) = (time(then)?, time(now)?);
    let ratio = now.get() / then.get();
    Some(Drift {
        position: track.position_of(&points[pinned]),
        then,
        now,
        change: ratio - 1.0,
        is_beyond_noise: ratio.ln().abs() > noise.max(LEAST_STEP.ln_1p()),
        same_code: points[pinned].code() == points[last].code(),
    })
}

fn shifts(track: &Track) -> Vec<(usize, Vec<String>)> {
    let shift = |index: usize| -> Option<(usize, Vec<String>)> {
        let runs = |index: usize| &track.runs[track.columns[index].runs.clone()];
        let mut found = BTreeSet::new();
        for (old, new) in
            runs(index - 1).iter().flat_map(|a| runs(index).iter().map(move |b| (a, b)))
        {
            found.extend(software_differences(old, new));
            found.extend(new.builds.keys().filter_map(|name| toolchain_difference(old, new, name)));
        }
        (!found.is_empty()).then(|| (index, found.into_iter().collect()))
    };
    (1..track.columns.len()).filter_map(shift).collect()
}

fn software_differences(old: &Run, new: &Run) -> BTreeSet<String> {
    Difference::of_software(&old.machine, &new.machine).map(in_words).collect()
}

fn toolchain_difference(old: &Run, new: &Run, kernel: &str) -> Option<String> {
    Difference::of_toolchain(old.builds.get(kernel)?, new.builds.get(kernel)?).map(in_words)
}

fn in_words(Difference { what, old, new }: Difference) -> String {
    format!("{what}: {old} → {new}")
}
