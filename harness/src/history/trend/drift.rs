//! Time now against time at the pinned commit.

use std::ops::Range;

use super::chain::Chain;
use super::moves::PLACEMENT;
use super::recorded::{RECORDS, Recorded};
use crate::schema::report::Drift;
use crate::schema::timeline::{Point, Series, Track};
use crate::stats::median;

const ERRORS: f64 = 4.0;

/// Without a pin, from as far back as pairs reach. `None` where they do not join the two ends.
pub fn paired(series: &Series, chain: &Chain, pin: Option<usize>) -> Option<Drift> {
    let last = chain.versions.len() - 1;
    let pinned = match pin {
        Some(pin) => {
            chain.versions.partition_point(|version| version.position <= pin).saturating_sub(1)
        }
        None => (0..last).find(|&version| chain.part(version) == chain.part(last))?,
    };
    if pinned == last || !chain.is_paired(last) {
        return None;
    }
    let (log, error) = chain.between(pinned, last)?;
    let limit = series.limits.time.0.ln_1p();
    Some(Drift {
        position: chain.versions[pinned].position,
        change: log.exp_m1(),
        error: Some(error),
        is_beyond_noise: log.abs() > (ERRORS * error).hypot(PLACEMENT).max(limit),
        same_code: error == 0.0,
    })
}

/// From recorded times. Gives `None` where the last record is itself the one that stands for the pin.
pub fn unpaired(
    track: &Track,
    series: &Series,
    recorded: &Recorded,
    pin: Option<usize>,
) -> Option<Drift> {
    let (points, levels) = (&series.points, &recorded.levels);
    let comparable = levels.iter().rfind(|level| level.is_fresh)?.points.start;
    let up_to_pin = |pin: usize| points.partition_point(|point| track.position_of(point) <= pin);
    let pinned = pin.map_or(0, up_to_pin).saturating_sub(1).max(comparable);
    let last = points.len() - 1;
    let level = levels.iter().find(|level| level.points.contains(&pinned))?;
    // Each end takes neighbours from its own level and its own half.
    let middle = (pinned + last).div_ceil(2);
    let then = pinned..(pinned + RECORDS).min(level.points.end).min(middle);
    let now =
        (last + 1).saturating_sub(RECORDS).max(levels.last()?.points.start).max(middle)..last + 1;
    let typical =
        |range: Range<usize>| median(&Vec::from_iter(points[range].iter().map(Point::log_time)));
    let log = typical(now)? - typical(then)?;
    Some(Drift {
        position: track.position_of(&points[pinned]),
        change: log.exp_m1(),
        error: None,
        is_beyond_noise: log.abs() > recorded.threshold,
        same_code: points[pinned].code() == points[last].code(),
    })
}
