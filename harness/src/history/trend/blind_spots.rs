//! What a report could not see, so that silence is not taken for good news.

use crate::schema::report::{SeriesTrend, TrackTrend, Warning};
use crate::schema::timeline::{LineCommit, Series, Timeline, Track};
use crate::schema::{CacheMode, CaseId};

const NAMED: usize = 3;

/// Its words, and the cases that it is of.
type BlindSpot = (String, Vec<CaseId>);

pub fn warnings(timeline: &Timeline, trends: &[TrackTrend]) -> Vec<Warning> {
    let of_file = |text: &String| Warning { text: text.clone(), track: None, cases: Vec::new() };
    let mut warnings: Vec<Warning> = timeline.damaged.iter().map(of_file).collect();
    for (index, (track, trend)) in timeline.tracks.iter().zip(trends).enumerate() {
        // Hot records are made now and then, so their absence tells of no broken job.
        if track.last_run().cache == CacheMode::Hot && trend.first_column == track.columns.len() {
            continue;
        }
        let line = &timeline.line;
        let spots = [
            unrecorded(line, track).map(|text| (text, Vec::new())),
            lost(track, trend),
            unpaired(line, track, trend),
            rebuilt(track, trend),
            doubtful(line, track, trend),
        ];
        for (text, cases) in spots.into_iter().flatten() {
            let text = format!("{}: {text}", track.name());
            warnings.push(Warning { text, track: Some(index), cases });
        }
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

/// The wanted cases, with the first few of their names.
fn named(
    track: &Track,
    trend: &TrackTrend,
    is_wanted: impl Fn(&Series, &SeriesTrend) -> bool,
) -> Option<BlindSpot> {
    let wanted = track.series.iter().zip(&trend.series).filter(|(s, t)| is_wanted(s, t));
    let cases: Vec<CaseId> = wanted.map(|(series, _)| series.latest.id.clone()).collect();
    let rest = match cases.len() {
        0 => return None,
        1..=NAMED => String::new(),
        count => format!(" and {} more", count - NAMED),
    };
    let names: Vec<String> = cases.iter().take(NAMED).map(CaseId::to_string).collect();
    Some((names.join(", ") + &rest, cases))
}

/// Cases that were measured in the period, or just before it, and are not at the last commit.
fn lost(track: &Track, trend: &TrackTrend) -> Option<BlindSpot> {
    let (names, cases) = named(track, trend, |series, _| {
        series.last().column + 1 >= trend.first_column
            && track.position_of(series.last()) < track.last_position()
    })?;
    Some((format!("no longer measured: {names}"), cases))
}

fn unpaired(line: &[LineCommit], track: &Track, trend: &TrackTrend) -> Option<BlindSpot> {
    let (names, cases) = named(track, trend, |_, trend| trend.sight.unpaired.is_some())?;
    let ends = || trend.series.iter().filter_map(|trend| trend.sight.unpaired).flatten();
    let [first, last] = [ends().min()?, ends().max()?].map(|at| line[at].commit.short_id());
    let text = format!(
        "the code of {names} changed and was not timed in pairs; to pair it, run: \
         harness record --range {first}..{last}"
    );
    Some((text, cases))
}

fn rebuilt(track: &Track, trend: &TrackTrend) -> Option<BlindSpot> {
    let (names, cases) = named(track, trend, |_, trend| trend.sight.has_unpaired_toolchain)?;
    Some((format!("a new toolchain's code for {names} was not timed beside the old"), cases))
}

fn doubtful(line: &[LineCommit], track: &Track, trend: &TrackTrend) -> Option<BlindSpot> {
    let (names, cases) = named(track, trend, |_, trend| !trend.sight.doubts.is_empty())?;
    let doubts = trend.series.iter().flat_map(|trend| &trend.sight.doubts);
    let largest = doubts.max_by(|a, b| a.log.total_cmp(&b.log))?;
    let [before, after] = largest.positions.map(|at| line[at].commit.short_id());
    let text = format!(
        "{names} read up to {:.1}% slower, which may be noise; to settle it, run: \
         harness bisect {before}..{after}",
        100.0 * largest.log.exp_m1()
    );
    Some((text, cases))
}
