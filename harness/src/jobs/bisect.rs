//! Finds the commit that made a kernel worse, without touching the checkout.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use git2::Oid;

use crate::build::Source;
use crate::git::Repo;
use crate::history::Baselines;
use crate::progress;
use crate::schema::{BisectStep, Bisection, ComparedCase, FORMAT, Reason, StepResult, Verdict};
use crate::session::{self, CompareOptions, Host, PastSuite, Plan, Revision, Variant};
use crate::suite::{Selection, Side};

/// By kernel.
type Codes = BTreeMap<String, Option<String>>;

struct Search<'a> {
    host: &'a Host,
    repo: &'a Repo,
    root: &'a Path,
    options: CompareOptions,
    good: Revision,
    good_past: PastSuite,
    /// Each code already judged, so that a commit that changes nothing measured is not timed.
    known: Vec<(Codes, StepResult)>,
    steps: Vec<BisectStep>,
}

pub fn bisect(
    host: &Host,
    repo: &Repo,
    root: &Path,
    (good, bad): (Oid, Oid),
    selection: &Selection,
    budget: Option<std::time::Duration>,
) -> Result<Bisection> {
    let commits = repo.range(good, bad)?;
    ensure!(!commits.is_empty(), "GOOD and BAD are the same commit");
    let mut good_past = PastSuite::export_or_lend(host, repo, good, root, selection)?;
    good_past.suite.side = Some(Side::Base);
    good_past.suite.require_kernels().with_context(|| format!("at {good:.9}"))?;
    let good_built = good_past.build(host, repo)?;
    good_built.require_usable(&host.options.require).with_context(|| format!("at {good:.9}"))?;
    let mut search = Search {
        host,
        repo,
        root,
        options: CompareOptions { changed_only: true, budget, ..CompareOptions::default() },
        known: vec![(codes(&good_built), StepResult::Good)],
        good: good_built,
        good_past,
        steps: Vec::new(),
    };

    let (result, whole) = search.test(bad, selection, None)?;
    ensure!(result != StepResult::Skipped, "{bad:.9} cannot be judged: {}", search.steps[0].detail);
    let worst = whole.iter().filter(|case| is_bad(case)).max_by(|a, b| size(a).total_cmp(&size(b)));
    let mut outcome = Bisection {
        format: FORMAT,
        case: None,
        culprit: None,
        untested: Vec::new(),
        steps: Vec::new(),
    };
    if let Some(worst) = worst {
        // One case is enough to search by, and far quicker than all of them.
        let name = glob::Pattern::escape(&worst.case.id.to_string());
        let narrowed = Selection { kernels: vec![name.parse()?], ..selection.clone() };
        search.narrow_to(worst, &narrowed);
        let (culprit, untested) = search.first_bad(&commits, &narrowed, worst)?;
        outcome.untested = untested.into_iter().map(|id| repo.commit(id)).collect::<Result<_>>()?;
        outcome.culprit = Some(repo.commit(culprit)?);
        outcome.case = Some(worst.clone());
    }
    outcome.steps = search.steps;
    Ok(outcome)
}

fn codes(built: &Revision) -> Codes {
    let code = |variant: &Variant| variant.info().map(|info| info.code.clone());
    built.variants.iter().map(|variant| (variant.kernel.name.clone(), code(variant))).collect()
}

fn is_bad(case: &ComparedCase) -> bool {
    case.verdict == Some(Verdict::Regressed)
        || (case.case.status.is_broken() && case.base.as_ref().is_some_and(|base| base.is_ok()))
}

/// A wrong answer outranks any slowdown.
fn size(case: &ComparedCase) -> f64 {
    let sizes = case.reasons.iter().filter_map(|&reason| case.size_of(reason));
    if case.case.status.is_broken() { f64::INFINITY } else { sizes.fold(0.0, f64::max) }
}

impl Search<'_> {
    fn narrow_to(&mut self, worst: &ComparedCase, selection: &Selection) {
        for (codes, _) in &mut self.known {
            codes.retain(|kernel, _| *kernel == worst.case.id.kernel);
        }
        self.good.variants.retain(|variant| variant.kernel.name == worst.case.id.kernel);
        self.good.suite.selection = selection.clone();
        for variant in &mut self.good.variants {
            // A command's results have no names until it has run.
            variant.cases.retain(|case| case.id.run() == worst.case.id.run());
        }
    }

    /// The last of `line` is bad, and what comes before its first is good. Also gives the commits
    /// just before the culprit that could not be judged.
    fn first_bad(
        &mut self,
        line: &[Oid],
        selection: &Selection,
        sought: &ComparedCase,
    ) -> Result<(Oid, Vec<Oid>)> {
        let mut open = line.to_vec();
        let mut skipped = Vec::new();
        while open.len() > 1 {
            let middle = (open.len() - 1) / 2;
            match self.test(open[middle], selection, Some(sought))?.0 {
                StepResult::Good => drop(open.drain(..=middle)),
                StepResult::Bad => open.truncate(middle + 1),
                StepResult::Skipped => skipped.push(open.remove(middle)),
            }
        }
        let culprit = open[0];
        // A merge is to blame itself only if its branch did not go from good to bad.
        if let Some((fork, branch)) = self.repo.merged_branch(culprit)?
            && self.test(branch[branch.len() - 1], selection, Some(sought))?.0 == StepResult::Bad
            && self.test(fork, selection, Some(sought))?.0 == StepResult::Good
        {
            return self.first_bad(&branch, selection, sought);
        }
        let before = line.iter().rev().skip_while(|&&id| id != culprit).skip(1);
        Ok((culprit, before.take_while(|id| skipped.contains(id)).copied().collect()))
    }

    /// `sought` is the regression between the two ends, once that is known.
    fn test(
        &mut self,
        commit: Oid,
        selection: &Selection,
        sought: Option<&ComparedCase>,
    ) -> Result<(StepResult, Vec<ComparedCase>)> {
        let mut past =
            PastSuite::export_or_lend(self.host, self.repo, commit, self.root, selection)?;
        past.suite.side = Some(Side::New);
        let mut built = past.build(self.host, self.repo)?;
        let mut cases = Vec::new();
        let (result, detail) = if built.variants.is_empty() {
            (StepResult::Skipped, "it lacks the case".to_owned())
        } else if built.variants.iter().any(|variant| variant.compile_error().is_some()) {
            (StepResult::Skipped, "it does not build".to_owned())
        } else if let Some((_, result)) =
            self.known.iter().find(|(known, _)| *known == codes(&built))
        {
            (*result, "same code as a commit already judged".to_owned())
        } else {
            let (baselines, mut good) = (Baselines::default(), self.good.clone());
            let plan = Plan::new(&good, &built, &baselines, &self.options);
            let remake = |source: Source| self.good_past.remake(self.host, self.repo, source);
            let compared = session::compare(self.host, &plan, &mut good, &mut built, &[], &remake);
            let (result, detail) = match compared {
                Err(error) if error.is::<session::UnreadableOutput>() => {
                    (StepResult::Skipped, "its output cannot be read".to_owned())
                }
                compared => {
                    cases = compared?.cases;
                    classify(&cases, sought)
                }
            };
            self.known.push((codes(&built), result));
            (result, detail)
        };
        let step = BisectStep { commit: self.repo.commit(commit)?, result, detail };
        progress::say(&crate::render::bisect::step(&step));
        self.steps.push(step);
        Ok((result, cases))
    }
}

/// A commit is bad when it has at least half of the regression being sought.
fn classify(cases: &[ComparedCase], sought: Option<&ComparedCase>) -> (StepResult, String) {
    let Some(case) = cases.iter().max_by(|a, b| {
        (is_bad(a), size(a)).partial_cmp(&(is_bad(b), size(b))).unwrap_or(std::cmp::Ordering::Equal)
    }) else {
        return (StepResult::Skipped, "it has no case to compare".to_owned());
    };
    let detail = crate::render::compare::finding(case);
    let result = match sought {
        None if is_bad(case) => StepResult::Bad,
        None if cases.iter().any(|case| case.verdict == Some(Verdict::Inconclusive)) => {
            return (StepResult::Skipped, "the result is inconclusive; raise --budget".to_owned());
        }
        None if cases
            .iter()
            .all(|case| matches!(case.verdict, None | Some(Verdict::New | Verdict::Missing))) =>
        {
            return (StepResult::Skipped, "no case runs at both ends".to_owned());
        }
        None => StepResult::Good,
        Some(sought) if sought.case.status.is_broken() => {
            if case.case.status.is_broken() {
                StepResult::Bad
            } else {
                StepResult::Good
            }
        }
        Some(_)
            if case.case.status.is_broken()
                || matches!(case.verdict, None | Some(Verdict::Missing)) =>
        {
            StepResult::Skipped
        }
        Some(_) if case.verdict == Some(Verdict::Inconclusive) && case.change.is_none() => {
            StepResult::Skipped
        }
        Some(sought) => {
            let has_half = |&reason: &Reason| match (case.size_of(reason), sought.size_of(reason)) {
                (Some(part), Some(whole)) => part > whole / 2.0,
                _ => case.reasons.contains(&reason),
            };
            if sought.reasons.iter().any(has_half) { StepResult::Bad } else { StepResult::Good }
        }
    };
    (result, detail)
}
