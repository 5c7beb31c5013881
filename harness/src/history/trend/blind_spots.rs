//! What a report could not see, so that silence is not taken for good news.

use crate::schema::CacheMode;
use crate::schema::report::TrackTrend;
use crate::schema::timeline::{LineCommit, Series, Timeline, Track};

const NAMED: usize = 3;

pub fn warnings(timeline: &Timeline, trends: &[TrackTrend]) -> Vec<String> {
    let mut warnings = timeline.damaged.clone();
    for (track, trend) in timeline.tracks.iter().zip(trends) {
        // Hot records are made now and then, so their absence tells of no broken job.
        if track.last_run().cache == CacheMode::Hot && trend.first_column == track.columns.len() {
            continue;
        }
        let of_track = [unrecorded(&timeline.line, track), lost(track, trend)];
        warnings
            .extend(of_track.into_iter().flatten().map(|text| format!("{}: {text}", track.name())));
    }
    warnings
}

fn unrecorded(line: &[LineCommit], track: &Track) -> Option<String> {
    let (last, later) = line[track.last_position()..].split_first()?;
    let count = later.iter().filter(|commit| !commit.changed.is_empty()).count();
    let commits = if count == 1 { "commit has".into() } else { format!("{count} commits have") };
    (count > 0).then(|| {
        format!(
            "the last {commits} no record; to fill in, run: harness record --range {}..HEAD",
            last.commit.short_id()
        )
    })
}

/// Cases that were measured in the period, or just before it, and are not at the last commit.
fn lost(track: &Track, trend: &TrackTrend) -> Option<String> {
    let is_lost = |series: &&Series| {
        series.last().column + 1 >= trend.first_column
            && track.position_of(series.last()) < track.last_position()
    };
    let names: Vec<String> =
        track.series.iter().filter(is_lost).map(|series| series.latest.id.to_string()).collect();
    let rest = match names.len() {
        0 => return None,
        1..=NAMED => String::new(),
        count => format!(" and {} more", count - NAMED),
    };
    Some(format!("no longer measured: {}{rest}", names[..names.len().min(NAMED)].join(", ")))
}
