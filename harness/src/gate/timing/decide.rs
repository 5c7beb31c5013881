//! From the tests to one verdict on time, and the words for it.

use super::guards::{Guard, Tests};
use super::looks;
use super::mean::Coverage;
use super::ratio::Side;
use crate::schema::{Change, Nanos, Statistic, Verdict, signed_percent};

#[derive(Clone, Debug)]
pub struct Decision {
    /// It is `Regressed`, `Faster`, `Same` or `Inconclusive`.
    pub verdict: Verdict,
    pub change: Option<Change>,
    pub statistic: Statistic,
    /// The largest slowdown that the samples leave possible.
    pub slowdown_bound: Option<f64>,
    /// The smallest slowdown that would have been bounded away from zero.
    pub detectable: Option<f64>,
    pub coverage: Option<Coverage>,
    pub notes: Vec<String>,
    /// Each doubt makes a case inconclusive, even one whose regression is accepted.
    pub doubts: Vec<String>,
}

impl Decision {
    pub fn new(verdict: Verdict, change: Option<Change>) -> Self {
        Self {
            verdict,
            change,
            statistic: Statistic::Median,
            slowdown_bound: change.map(|change| change.high),
            detectable: None,
            coverage: None,
            notes: Vec::new(),
            doubts: Vec::new(),
        }
    }
}

pub fn decide(tests: &Tests) -> Decision {
    let Tests { typical, mean, launch, .. } = tests;
    let is_slower = typical.side == Side::Slower && tests.isolated_guard() == Guard::Quiet;
    let convictions = [
        (is_slower, Statistic::Median, Some(typical.change)),
        (tests.mean_guard() == Guard::Convicts, Statistic::Mean, Some(mean.change())),
        (tests.launch_guard() == Guard::Convicts, Statistic::Launch, launch.map(|l| l.test.change)),
    ];
    let worst = (convictions.into_iter())
        .filter_map(|(convicts, statistic, change)| Some((statistic, change.filter(|_| convicts)?)))
        .max_by(|a, b| a.1.estimate.total_cmp(&b.1.estimate));
    let mut doubts = list_objections(tests);
    let is_covered = mean.coverage.is_enough();
    if !is_covered && worst.is_none() && typical.side != Side::Unknown {
        let pairs = mean.coverage.pairs;
        doubts
            .push(format!("{pairs} pairs of calls are too few to rule out slow calls among them"));
    }
    let verdict = match typical.side {
        _ if worst.is_some() => Verdict::Regressed,
        Side::Under if doubts.is_empty() => Verdict::Same,
        Side::Faster if doubts.is_empty() => Verdict::Faster,
        _ => Verdict::Inconclusive,
    };
    let (statistic, change) = worst.unwrap_or((Statistic::Median, typical.change));
    let is_bounded = typical.ratio.processes >= looks::FIRST
        && tests.isolated.is_some()
        && (is_covered || worst.is_some());
    let highest = tests.changes().map(|change| change.high).reduce(f64::max);
    Decision {
        verdict,
        change: Some(change),
        statistic,
        slowdown_bound: highest.filter(|_| is_bounded),
        detectable: Some(typical.detectable),
        coverage: Some(mean.coverage),
        notes: list_notes(tests),
        doubts,
    }
}

fn list_objections(tests: &Tests) -> Vec<String> {
    let mut doubts = Vec::new();
    // An open typical ratio says so itself, and isolated processes that agree with it add nothing.
    if tests.isolated_guard() == Guard::Objects && tests.typical.side != Side::Unknown {
        let untested = "the budget ended before each side was timed alone".to_owned();
        doubts.push(describe_sharing(tests).unwrap_or(untested));
    }
    if tests.mean_guard() == Guard::Objects {
        doubts.push(format!("not settled: {}", describe_mean(tests)));
    }
    if tests.launch_guard() == Guard::Objects {
        doubts.extend(describe_launch(tests).map(|cost| format!("not settled: {cost}")));
    }
    doubts
}

fn list_notes(tests: &Tests) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(gap) = describe_sharing(tests).filter(|_| tests.is_isolated) {
        notes.push(format!(
            "judged apart: {gap}; they may share some state, such as a static, the allocator or a thread pool"
        ));
    }
    if tests.mean_guard() == Guard::Convicts {
        notes.push(format!("some calls are far slower than the rest: {}", describe_mean(tests)));
    } else if tests.mean_departs() && tests.mean.z_score < 0.0 {
        notes.push(format!("slow calls became rarer: {}", describe_mean(tests)));
    }
    if let Some(cost) = describe_launch(tests).filter(|_| tests.launch_guard() == Guard::Convicts) {
        notes.push(format!("{cost}, so the device waits for it"));
    }
    notes
}

fn describe_sharing(tests: &Tests) -> Option<String> {
    let [together, alone] =
        [tests.shared?, tests.isolated?].map(|test| signed_percent(test.change.estimate));
    Some(format!(
        "the change is {together} where both sides share a process, and {alone} where each runs alone"
    ))
}

fn describe_mean(tests: &Tests) -> String {
    let [mean, typical] =
        [tests.mean.change(), tests.typical.change].map(|change| signed_percent(change.estimate));
    format!("the mean changed by {mean} and the typical call by {typical}")
}

fn describe_launch(tests: &Tests) -> Option<String> {
    let [before, after] = tests.launch?.host.map(Nanos::new);
    Some(format!("a launch takes {} on the host, where the base's takes {}", after?, before?))
}
