//! Levels in the times as recorded, less the steps that pairs have found.
//!
//! What is left is the machine's doing, or that of code which no pair measured.

use super::levels::{self, Fit, LogTime, Prior};
use crate::gate::stored::{ASSUMED_NOISE, PROCESS_SPREADS};
use crate::schema::report::{Level, Link, PointTrend};
use crate::schema::timeline::{Point, Series, Track};
use crate::stats::median;

/// The machine's pooled noise gives way to a series' own as that grows.
const MOST_POOLED_FREEDOM: usize = 8;

#[derive(Default)]
pub struct Recorded {
    pub levels: Vec<Level>,
    /// The smallest rise that one further unpaired record could show.
    pub visible: f64,
    pub plain_step: f64,
}

/// From neighbouring records of the same code. The cases of one run drift together, so the
/// freedom is counted in records.
pub fn machine_noise(track: &Track) -> (f64, usize) {
    let mut sizes = Vec::new();
    let mut most_pairs = 0;
    for series in &track.series {
        let repeats =
            series.points.windows(2).rev().filter(|pair| pair[0].code() == pair[1].code());
        let known = sizes.len();
        sizes.extend(repeats.take(100).map(|pair| (pair[1].log_time() - pair[0].log_time()).abs()));
        most_pairs = most_pairs.max(sizes.len() - known);
    }
    (levels::noise_of_differences(&sizes).unwrap_or(0.0), most_pairs.min(MOST_POOLED_FREEDOM))
}

fn median_of(points: &[Point], value: impl Fn(&Point) -> f64) -> f64 {
    median(&points.iter().map(value).collect::<Vec<f64>>()).unwrap_or(0.0)
}

pub fn fit(
    track: &Track,
    series: &Series,
    trends: &[PointTrend],
    (machine_noise, machine_freedom): (f64, usize),
    all_series: usize,
) -> Recorded {
    let mut recorded = Recorded::default();
    for points in series.points.chunk_by(|a, b| a.time_source == b.time_source) {
        let offset = recorded.levels.last().map_or(0, |level| level.points.end);
        let spread = median_of(points, |point| point.spread.into());
        let error =
            |point: &Point| f64::from(point.spread) / f64::from(point.processes.max(1)).sqrt();
        recorded.plain_step = ASSUMED_NOISE.ln_1p().max(PROCESS_SPREADS * spread);
        let prior = Prior {
            least_noise: median_of(points, error),
            machine_noise,
            machine_freedom,
            least_step: series.limits.time.0.ln_1p(),
            plain_step: recorded.plain_step,
            series: all_series,
        };
        let software = |point: &Point| &track.runs[point.run].machine.software;
        let sample = |(index, point): (usize, &Point)| {
            let (before, trend) = (&points[index.saturating_sub(1)], &trends[offset + index]);
            let has_cause = trend.link != Link::Known || software(before) != software(point);
            LogTime { log: point.log_time() - trend.explained, has_cause }
        };
        let samples: Vec<LogTime> = points.iter().enumerate().map(sample).collect();
        let Fit { levels, visible } = levels::fit(&samples, prior);
        recorded.levels.extend(levels.into_iter().map(|level| Level {
            points: level.points.start + offset..level.points.end + offset,
            ..level
        }));
        recorded.visible = visible.exp_m1();
    }
    recorded
}
