//! The period's steps, each traced to a commit, the toolchain or the machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::shifts::{software_differences, toolchain_difference};
use super::steps::{
    Basis, FoundStep, find_byte_steps, find_isa_steps, find_paired_step, find_recorded_steps,
};
use crate::schema::report::{Cause, Effect, Event, Link, Step, TrackTrend};
use crate::schema::timeline::{LineCommit, Timeline, Track};
use crate::schema::{Acceptance, BuildInfo, CaseId, Statistic, Verdict};
use crate::suite::KERNEL_FILE;

/// Gives the events of the period, worst first.
pub fn events(timeline: &Timeline, trends: &[TrackTrend]) -> Vec<Event> {
    let mut events = Vec::new();
    let mut told_isa = BTreeSet::new();
    for (index, (track, trend)) in timeline.tracks.iter().zip(trends).enumerate() {
        let mut found = find_isa_steps(track);
        // Every machine that builds a kernel sees the same machine code.
        found.retain(|step| {
            step.sides[1].column >= trend.first_column
                && told_isa.insert((step.kernel, step.sides[1].position, step.detail.clone()))
        });
        for (series, of_series) in track.series.iter().zip(&trend.series) {
            found.extend(of_series.steps.iter().map(|step| find_paired_step(track, series, step)));
            found.extend(find_recorded_steps(track, series, of_series, trend.first_column));
            found.extend(find_byte_steps(track, series));
        }
        let mut grouped = BTreeMap::new();
        for found in found.into_iter().filter(|found| found.sides[1].column >= trend.first_column) {
            let mut event = attribute(&timeline.line, index, track, found);
            let shared = match event.cause {
                Cause::Commit | Cause::Unclear => {
                    event.suspects.iter().map(|c| c.id.clone()).collect()
                }
                Cause::Gradual => Vec::new(),
                Cause::Toolchain | Cause::Machine => event.circumstances.clone(),
            };
            (grouped.entry((event.effect, event.cause, event.is_unpaired(), shared)))
                .and_modify(|known: &mut Event| known.steps.append(&mut event.steps))
                .or_insert(event);
        }
        events.extend(grouped.into_values());
    }
    for event in &mut events {
        event.steps.sort_by(|a, b| a.measure.cmp(&b.measure).then(b.size().total_cmp(&a.size())));
    }
    let rank = |event: &Event| {
        let measure = event.steps[0].measure;
        // A creep is as sure as a commit's step, so size decides between them.
        let cause = if event.cause == Cause::Gradual { Cause::Commit } else { event.cause };
        (!cause.is_of_code(), event.effect, event.is_unpaired(), measure, cause)
    };
    events.sort_by(|a, b| {
        rank(a).cmp(&rank(b)).then(b.steps[0].size().total_cmp(&a.steps[0].size()))
    });
    events
}

/// Makes an event of one step, and finds its cause.
fn attribute(line: &[LineCommit], index: usize, track: &Track, mut found: FoundStep) -> Event {
    let [old, new] = found.sides.map(|side| &track.runs[side.run]);
    let [from, to] = found.sides.map(|side| side.position);
    let between = &line[from + 1..=to];
    let builds = (old.builds.get(found.kernel))
        .zip(new.builds.get(found.kernel))
        .map(|(old, new)| [&**old, &**new]);
    let suspects = suspects(between, &found, builds);
    let toolchain = toolchain_difference(old, new, found.kernel);
    let (mut software, mut echo) = (BTreeSet::new(), None);
    if let Basis::Recorded { control, .. } = found.basis {
        software = software_differences(old, new);
        echo = (control.zip(found.finding.size))
            .filter(|(control, change)| control / change.ln_1p() > 0.5)
            .map(|(control, _)| control.exp_m1());
    }
    let same_sources = builds.is_some_and(|[old, new]| old.inputs == new.inputs);
    let cause = match found.basis {
        Basis::Recorded { link: Link::Rebuilt, .. } if toolchain.is_some() => Cause::Toolchain,
        Basis::Recorded { link: Link::Known | Link::Rebuilt, .. } => Cause::Machine,
        Basis::Exact if builds.is_some_and(|[old, new]| old.code == new.code) => Cause::Machine,
        Basis::Paired { is_rebuild: true, .. } => Cause::Toolchain,
        _ if suspects.is_empty() || (same_sources && toolchain.is_some()) => Cause::Toolchain,
        _ if found.is_gradual => Cause::Gradual,
        // The machine drifts between runs, so unpaired times never blame a commit.
        Basis::Recorded { .. } => Cause::Unclear,
        _ if toolchain.is_some() => Cause::Unclear,
        _ => Cause::Commit,
    };
    let echo = echo.filter(|_| cause == Cause::Unclear).map(|change| {
        format!("kernels whose code did not change moved {:+.1}% there too", 100.0 * change)
    });
    let case = found.series.map(|series| series.latest.id.clone());
    let name = case.as_ref().map_or(found.kernel.to_owned(), CaseId::to_string);
    let mut brought: Vec<&Acceptance> =
        between.iter().flat_map(|commit| &commit.accepted).collect();
    brought.retain(|acceptance| match &case {
        Some(case) => acceptance.is_for(case),
        None => acceptance.is_for_kernel(found.kernel),
    });
    let accepted =
        if cause.is_of_code() && !found.is_undone { found.finding.accept(&brought) } else { None };
    let effect = match found.finding.verdict {
        _ if found.is_undone => Effect::Undone,
        Some(Verdict::Regressed) => Effect::Worse,
        Some(Verdict::Accepted) => Effect::Accepted,
        _ => Effect::Better,
    };
    let is_named = matches!(cause, Cause::Commit | Cause::Unclear);
    Event {
        track: index,
        machine: track.name(),
        effect,
        cause,
        suspects: suspects.iter().filter(|_| is_named).map(|s| s.commit.clone()).collect(),
        circumstances: toolchain.into_iter().chain(software).chain(echo).collect(),
        steps: vec![Step {
            name,
            case,
            measure: found.measure,
            statistic: match found.basis {
                Basis::Paired { statistic, .. } if statistic != Statistic::Median => {
                    Some(statistic)
                }
                _ => None,
            },
            change: found.finding.size,
            error: match found.basis {
                Basis::Paired { error, .. } => Some(error),
                _ => None,
            },
            token_change_ns: found.token_change_ns,
            detail: found.detail,
            last_before: line[from].commit.id.clone(),
            first_after: line[to].commit.id.clone(),
            unconfirmed: matches!(found.basis, Basis::Recorded { unconfirmed: true, .. }),
            accepted: accepted.map(|acceptance| acceptance.why.clone()),
        }],
    }
}

/// The commits that touched what the kernel is built from; where that is not known, all that
/// changed anything.
fn suspects<'a>(
    between: &'a [LineCommit],
    found: &FoundStep,
    builds: Option<[&BuildInfo; 2]>,
) -> Vec<&'a LineCommit> {
    let is_one_record = found.sides[0].run == found.sides[1].run;
    let known = builds
        .filter(|[old, new]| (is_one_record || old.inputs != new.inputs) && !new.files.is_empty());
    let settings = Path::new(found.kernel).join(KERNEL_FILE);
    let is_input = |path: &PathBuf| {
        // A submodule shows as a change to its folder.
        let mut files = known.iter().flatten().flat_map(|build| &build.files);
        known.is_some() && (path.ends_with(&settings) || files.any(|file| file.starts_with(path)))
    };
    let touching: Vec<&LineCommit> =
        between.iter().filter(|commit| commit.changed.iter().any(is_input)).collect();
    match touching.is_empty() {
        true => between.iter().filter(|commit| !commit.changed.is_empty()).collect(),
        false => touching,
    }
}
