//! From the records under `baselines/` and the first-parent line to a report.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use git2::Oid;
use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};

use crate::git::Repo;
use crate::history::timeline;
use crate::history::{accepted, trend};
use crate::schema::Shape;
use crate::schema::report::{Period, Report};
use crate::schema::timeline::{LineCommit, Timeline};
use crate::suite::{Selection, Suite, Threads};

#[derive(Clone, Debug, clap::Args)]
pub struct ReportOptions {
    /// The period: a span such as 7d, a date such as 2026-03-01, or the commits after a revision
    #[arg(long, value_name = "7d|DATE|REV", default_value = "7d")]
    pub since: String,
    /// Only this machine's records (repeatable) [default: all, each apart]
    #[arg(long = "machine", value_name = "NAME")]
    pub machines: Vec<String>,
    /// The commit that drift is measured from [default: as far back as each case's pairs reach]
    #[arg(long, value_name = "REV")]
    pub pin: Option<String>,
}

/// HEAD's first-parent line, oldest first, with each commit's time in seconds.
type Line = [(Oid, i64)];

pub fn report(root: &Path, options: &ReportOptions) -> Result<Report> {
    let repo = Repo::open(root)?;
    let mut line = repo.first_parents()?;
    line.reverse();
    let mut period = period(&repo, &line, &options.since)?;
    let pin = (options.pin.as_deref())
        .map(|name| position_after(&repo, &line, repo.resolve(name)?.0))
        .transpose()
        .context("--pin")?;

    let (digests, damaged) = timeline::digest(root, &files(root, &options.machines)?);
    ensure!(!digests.is_empty() || damaged.is_empty(), damaged.join("\n"));
    let positions: HashMap<String, usize> =
        line.iter().map(|(id, _)| id.to_string()).zip(0..).collect();
    let mut timeline = Timeline { damaged, ..Default::default() };
    let mut placed = Vec::new();
    for digest in digests {
        let commit = digest.run.commit.as_ref().filter(|commit| !commit.dirty);
        match commit.and_then(|commit| positions.get(&commit.id)) {
            Some(&position) => placed.push((position, digest)),
            None => timeline.strays.push(digest.run),
        }
    }
    ensure!(
        timeline.strays.is_empty() || !repo.lacks_history(),
        "this shallow clone lacks commits that have records; deepen it: git fetch --unshallow"
    );

    // Nothing is read of the commits before the first that was timed.
    let partners: HashSet<&str> = placed.iter().flat_map(|(_, digest)| digest.partners()).collect();
    let timed = partners.into_iter().filter_map(|commit| positions.get(commit));
    let timed = timed.chain(placed.iter().map(|(position, _)| position));
    let oldest = timed.copied().fold(period.first, usize::min).min(line.len() - 1);
    placed.iter_mut().for_each(|(position, _)| *position -= oldest);
    period.first -= oldest;
    timeline.line =
        line[oldest..].iter().map(|(id, _)| describe(&repo, *id)).collect::<Result<_>>()?;
    let suite = limits(root, &mut timeline.damaged);
    timeline.tracks = timeline::tracks(root, &suite, placed)?;

    let pin = pin.map(|after| after.saturating_sub(oldest + 1));
    let trends = trend::analyse(&timeline, period, pin);
    Ok(Report {
        project: root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        commit_url: repo.commit_url(),
        period,
        events: trend::events(&timeline, &trends),
        warnings: trend::warnings(&timeline, &trends),
        trends,
        timeline,
    })
}

/// The suite, for its limits alone. A fault in it is told of, and does not stop the report.
fn limits(root: &Path, damaged: &mut Vec<String>) -> Suite {
    // With a shape of its own, the suite needs no model file.
    let shapes = vec![Shape::of(1, 1)];
    let selection = Selection { shapes, threads: vec![Threads::Count(1)], ..Selection::default() };
    let (suite, faults) = Suite::load_what_parses(root, root, &selection)
        .unwrap_or_else(|fault| (Suite::default(), vec![fault]));
    for fault in faults {
        let fault = format!("{fault:#}").replace(&format!("{}/", root.display()), "");
        damaged.push(format!("limits could not be read, so the defaults stand in: {fault}"));
    }
    suite
}

fn files(root: &Path, wanted: &[String]) -> Result<Vec<String>> {
    let known = timeline::machines(root)?;
    if let Some(unknown) = wanted.iter().find(|name| !known.contains(name)) {
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        bail!("--machine: there are no records of {unknown:?}; machines with records: {known}");
    }
    let chosen = known.iter().filter(|name| wanted.is_empty() || wanted.contains(name));
    Ok(chosen.map(|name| timeline::files(root, name)).collect::<Result<Vec<_>>>()?.concat())
}

fn describe(repo: &Repo, id: Oid) -> Result<LineCommit> {
    // One that does not parse admitted nothing: `compare` refuses it.
    let accepted = repo
        .added_by(id, &accepted::folder())?
        .into_iter()
        .flat_map(|text| accepted::parse("", &text));
    Ok(LineCommit {
        commit: repo.commit(id)?,
        changed: repo.changed_by(id)?,
        accepted: accepted.collect(),
    })
}

/// The position of the first commit that `revision` does not hold.
fn position_after(repo: &Repo, line: &Line, revision: Oid) -> Result<usize> {
    let base = repo.merge_base(revision, &format!("{revision:.9}"))?;
    Ok(line.len().saturating_sub(repo.range(base, repo.head()?)?.len()))
}

fn period(repo: &Repo, line: &Line, since: &str) -> Result<Period> {
    let end = Timestamp::from_second(Timestamp::now().as_second())?;
    if let Some(start) = moment(since.trim(), end) {
        ensure!(start <= end, "--since: {since} is in the future");
        // All that follows a commit of the period is in it, whatever its own date says.
        let first = line.iter().position(|&(_, time)| time >= start.as_second());
        return Ok(Period { start, end, first: first.unwrap_or(line.len()) });
    }
    let (revision, _) = repo.resolve(since).with_context(|| {
        format!("--since: {since:?} is not a span such as 7d or a date such as 2026-03-01")
    })?;
    let first = position_after(repo, line, revision).context("--since")?;
    Ok(Period { start: repo.commit(revision)?.time, end, first })
}

/// A span back from `now`, or a date in UTC.
fn moment(text: &str, now: Timestamp) -> Option<Timestamp> {
    // A short commit id can read as either: 123456d, 20260301.
    if text.len() >= 7 && text.chars().all(|c| c.is_ascii_hexdigit()) {
        return None;
    }
    if let Ok(span) = humantime::parse_duration(text) {
        let start = SignedDuration::try_from(span).and_then(|span| now.checked_sub(span));
        return Some(start.unwrap_or_default().max(Timestamp::UNIX_EPOCH));
    }
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse().ok().or_else(in_utc)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_starts_at_a_span_or_a_date_and_an_id_is_neither() {
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
        for (text, start) in [
            ("7d", Some("2026-03-03T12:00:00Z")),
            ("2 weeks", Some("2026-02-24T12:00:00Z")),
            ("99999y", Some("1970-01-01T00:00:00Z")),
            ("2026-03-01", Some("2026-03-01T00:00:00Z")),
            ("2026-03-01 08:00", Some("2026-03-01T08:00:00Z")),
            ("2026-03-01T08:00+02:00", Some("2026-03-01T06:00:00Z")),
            ("123456d", None),
            ("20260301", None),
            ("01/03/2026", None),
            ("v1.2", None),
        ] {
            assert_eq!(moment(text, now).map(|at| at.to_string()).as_deref(), start, "{text}");
        }
    }
}
