//! Levels in the times as recorded, less the steps that pairs have found.
//!
//! What is left is the machine's doing, or that of code which no pair measured. A level ends where
//! the medians of up to three records on each side differ by more than the noise between runs.

use std::ops::Range;

use crate::gate::stored::allowance_between_runs;
use crate::schema::report::{Level, Link, PointTrend};
use crate::schema::timeline::{Series, Track};
use crate::stats::median;

/// Each side of a step is the median of up to this many records.
pub const RECORDS: usize = 3;
/// The median size of a normal variable is 1 / 1.4826 of its standard deviation.
const MEDIAN_TO_STD_DEV: f64 = 1.4826;
/// A median of differences is about a third as efficient as their root mean square.
const REPEATS_A_DF: usize = 3;

pub struct Recorded {
    pub levels: Vec<Level>,
    /// The smallest change between two runs that counts, as a logarithm.
    pub threshold: f64,
}

/// `all_series` share the report's false alarms.
pub fn fit(track: &Track, series: &Series, trends: &[PointTrend], all_series: usize) -> Recorded {
    let points = &series.points;
    let logs = Vec::from_iter(points.iter().zip(trends).map(|(p, t)| p.log_time() - t.explained));
    let software = |at: usize| &track.runs[points[at].run].machine.software;
    let is_fresh = |at: usize| at == 0 || points[at].time_source != points[at - 1].time_source;
    let has_cause = |at: usize| {
        is_fresh(at) || trends[at].link != Link::Known || software(at) != software(at - 1)
    };
    let repeats = (0..logs.len()).filter(|&at| !has_cause(at));
    let repeats = Vec::from_iter(repeats.map(|at| (logs[at] - logs[at - 1]).abs()));
    let between = MEDIAN_TO_STD_DEV * median(&repeats).unwrap_or(0.0);
    let within = median(&Vec::from_iter(points.iter().map(|point| point.spread.into())));
    let known = (repeats.len() >= RECORDS).then_some((between, repeats.len() / REPEATS_A_DF));
    let allowance = allowance_between_runs(known, within.unwrap_or(0.0), all_series);
    let threshold = (series.limits.time.0 + allowance).ln_1p();

    let typical = |range: Range<usize>| median(&logs[range]).unwrap_or(0.0);
    let mut starts = vec![0];
    for at in 1..logs.len() {
        let before = starts[starts.len() - 1].max(at.saturating_sub(RECORDS))..at;
        let end = (at + RECORDS).min(logs.len());
        let after = at..(at + 1..end).find(|&later| has_cause(later)).unwrap_or(end);
        // A step with no recorded cause must last, and lies where most of it happened.
        let shift = (typical(after.clone()) - typical(before.clone())).abs();
        let lasts = before.len().min(after.len()) == RECORDS
            && (logs[at] - logs[at - 1]).abs() > shift / 2.0;
        if is_fresh(at) || (shift > threshold && (has_cause(at) || lasts)) {
            starts.push(at);
        }
    }
    let ends = starts[1..].iter().copied().chain([logs.len()]);
    let level = |(&start, end): (&usize, usize)| Level {
        points: start..end,
        mean: typical(start..end),
        noise: between / std::f64::consts::SQRT_2,
        is_fresh: is_fresh(start),
    };
    Recorded { levels: starts.iter().zip(ends).map(level).collect(), threshold }
}
