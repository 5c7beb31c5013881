//! Reads a history: each case's steps and drift, and the period's steps with their causes.
//!
//! Paired ratios say what the code did. Recorded times say what the machine did.

mod blame;
mod blind_spots;
mod chain;
mod drift;
mod graph;
mod levels;
mod moves;
mod network;
mod paired;
#[cfg(test)]
mod paired_simulation;
mod pooling;
mod recorded;
mod shifts;
#[cfg(test)]
mod simulation;
mod steps;

pub use blame::events;
pub use blind_spots::warnings;
use chain::Chain;
use graph::Line;
use moves::Thresholds;
use paired::Reading;
use recorded::Recorded;

use crate::os::parallel;
use crate::schema::report::{Period, SeriesTrend, TrackTrend};
use crate::schema::timeline::{Series, Timeline, Track};

/// `pin` is the position that drift is measured from; without one, each series' first record.
pub fn analyse(timeline: &Timeline, period: Period, pin: Option<usize>) -> Vec<TrackTrend> {
    let line = Line::new(&timeline.line);
    let (mut chains, mut changes) = (Vec::new(), Vec::new());
    for track in &timeline.tracks {
        let first = first_column(track, period);
        let of_track = parallel::map(&track.series, |series| Chain::of(&line, track, series));
        for (series, chain) in track.series.iter().zip(&of_track) {
            let measured =
                paired::hops_in_period(chain, series, first).filter_map(|hop| hop.change);
            changes.extend(measured.map(|change| (change, series.limits.time.0)));
        }
        chains.push(of_track);
    }
    let thresholds = Thresholds::new(&changes);
    let all_series = chains.iter().map(Vec::len).sum();

    let mut trends = Vec::new();
    for (track, chains) in timeline.tracks.iter().zip(chains) {
        let (first_column, noise) = (first_column(track, period), recorded::machine_noise(track));
        let of_series = |(series, chain): (&Series, Chain)| {
            let Reading { points, steps, sight } =
                paired::read(track, series, &chain, &thresholds, first_column);
            let Recorded { levels, visible, plain_step } =
                recorded::fit(track, series, &points, noise, all_series);
            let drift = drift::paired(series, &chain, pin)
                .or_else(|| drift::unpaired(track, series, &levels, plain_step, pin));
            SeriesTrend { points, steps, sight, levels, visible, drift }
        };
        let series = parallel::map(track.series.iter().zip(chains), of_series);
        trends.push(TrackTrend { first_column, series, shifts: shifts::find(track) });
    }
    trends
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
