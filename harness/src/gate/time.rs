//! The rule on time, from one paired log ratio for each process.
//!
//! The rule may be asked again after every new process: each look spends a share of the error
//! budget, and the shares of all possible looks add up to one.

use crate::schema::{Change, Fraction, Statistic, Verdict};
use crate::stats::{Ratio, median};

/// The first look.
pub const MIN_PROCESSES: usize = 4;
/// A change that stands without the last processes must show again in them alone.
pub const CONFIRMING_PROCESSES: usize = 3;
/// The chance that any case of a suite is ever bounded away from zero when nothing changed. The
/// limit and the confirmation make a false alarm far rarer still.
const SUITE_ERROR: f64 = 0.05;
/// The chance that a case's upper bound is ever below the truth.
const CASE_ERROR: f64 = 0.05;

/// No offset between processes comes near this much beyond the limit.
const FAR: f64 = 1.5;
/// That many processes convict, if each of them is so far off.
pub const FAR_PROCESSES: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub limit: Fraction,
    /// How many cases share the suite's error budget.
    pub cases: usize,
}

#[derive(Clone, Debug)]
pub struct Judgement {
    /// `Regressed`, `Faster`, `Same` or `Inconclusive`: the answer if measuring stopped here.
    pub verdict: Verdict,
    /// More processes could change the verdict.
    pub is_open: bool,
    /// All that was seen so far is far over the limit, which is worth confirming past the budget.
    pub is_alarming: bool,
    /// It is over the limit and bounded above zero, so confirmation is all that it can lack.
    pub is_suspect: bool,
    /// The next sample should come from each side alone.
    pub wants_apart: bool,
    /// It rests only on samples from each side alone.
    pub is_of_apart: bool,
    /// Every figure of both sides was the very same.
    pub is_constant: bool,
    /// The next sample needs many calls more than it needs a fresh process.
    pub wants_more_calls: bool,
    pub change: Option<Change>,
    pub statistic: Statistic,
    /// The smallest slowdown that would have been bounded away from zero.
    pub detectable: Option<f64>,
    /// The largest slowdown that the samples leave possible.
    pub slowdown_bound: Option<f64>,
    pub notes: Vec<String>,
    /// What is unsettled, whatever the verdict.
    pub doubts: Vec<String>,
}

impl Judgement {
    pub fn new(verdict: Verdict, change: Option<Change>, detectable: Option<f64>) -> Self {
        Self {
            verdict,
            is_open: verdict == Verdict::Inconclusive,
            is_alarming: false,
            is_suspect: false,
            wants_apart: false,
            is_of_apart: false,
            is_constant: false,
            wants_more_calls: false,
            change,
            statistic: Statistic::Median,
            detectable,
            slowdown_bound: change.map(|change| change.high),
            notes: Vec::new(),
            doubts: Vec::new(),
        }
    }

    /// Keeps it open. No verdict but a regression stands meanwhile.
    pub fn hold(&mut self, doubt: String) {
        if self.verdict != Verdict::Regressed {
            self.verdict = Verdict::Inconclusive;
        }
        (self.is_open, self.slowdown_bound) = (true, None);
        self.doubts.push(doubt);
    }

    /// Lets another statistic decide.
    pub fn conclude(
        &mut self,
        verdict: Verdict,
        change: Change,
        statistic: Statistic,
        why: String,
    ) {
        (self.verdict, self.change, self.statistic) = (verdict, Some(change), statistic);
        self.is_open = !self.doubts.is_empty();
        self.slowdown_bound = self.slowdown_bound.map(|bound| bound.max(change.high));
        self.notes.push(why);
    }
}

impl Rule {
    pub fn judge(&self, ratios: &[f64]) -> Judgement {
        let is_alarming = !ratios.is_empty() && self.is_far(ratios);
        let Some(ratio) = Ratio::of(ratios) else {
            return Judgement { is_alarming, ..Judgement::new(Verdict::Inconclusive, None, None) };
        };
        let mirrored: Vec<f64> = ratios.iter().map(|ratio| -ratio).collect();
        let (mean, half_width, limit) =
            (ratio.log.mean, self.suite_margin(ratio), self.limit.0.ln_1p());
        let high = mean + ratio.log.half_width(CASE_ERROR * look_share(ratios.len()));
        let is_plain = is_alarming && ratios.len() >= FAR_PROCESSES && mean > half_width;
        let verdict = if is_plain || self.is_confirmed(ratios) {
            Verdict::Regressed
        } else if self.is_confirmed(&mirrored) {
            Verdict::Faster
        } else if ratios.len() >= MIN_PROCESSES && high < limit {
            Verdict::Same
        } else {
            Verdict::Inconclusive
        };
        let change = change(mean, mean - half_width, high);
        let mut judgement =
            Judgement::new(verdict, Some(change), Some(share(half_width.max(limit))));
        judgement.is_alarming = is_alarming;
        judgement.is_suspect = self.is_suspect(ratios);
        judgement.is_open |= verdict == Verdict::Same && mean < -limit;
        if ratios.len() < MIN_PROCESSES {
            judgement.slowdown_bound = None;
        }
        judgement
    }

    /// Whether each ratio is beyond anything that noise does to a process.
    pub fn is_far(&self, ratios: &[f64]) -> bool {
        ratios.iter().all(|&ratio| ratio > self.limit.0.ln_1p() + FAR.ln())
    }

    fn suite_margin(&self, ratio: Ratio) -> f64 {
        ratio.log.half_width(SUITE_ERROR / self.cases.max(1) as f64 * look_share(ratio.processes))
    }

    /// Over the limit, and bounded above zero.
    fn is_suspect(&self, ratios: &[f64]) -> bool {
        ratios.len() >= MIN_PROCESSES
            && Ratio::of(ratios).is_some_and(|ratio| {
                ratio.log.mean > self.limit.0.ln_1p().max(self.suite_margin(ratio))
            })
    }

    fn is_confirmed(&self, ratios: &[f64]) -> bool {
        let (earlier, fresh) = ratios.split_at(ratios.len().saturating_sub(CONFIRMING_PROCESSES));
        self.is_suspect(earlier)
            && median(fresh).is_some_and(|ratio| ratio > self.limit.0.ln_1p() / 2.0)
            && self.is_suspect(ratios)
    }
}

/// These sum to one over every count from the first look on.
pub(super) fn look_share(processes: usize) -> f64 {
    let count = processes.max(MIN_PROCESSES) as f64;
    (MIN_PROCESSES - 1) as f64 / (count * (count - 1.0))
}

/// A log ratio as a share. Bounds from two or three samples can be vast; JSON needs them finite.
fn share(log_ratio: f64) -> f64 {
    log_ratio.min(20.0).exp_m1()
}

pub(super) fn change(mean: f64, low: f64, high: f64) -> Change {
    Change { estimate: share(mean), low: share(low), high: share(high) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: Rule = Rule { limit: Fraction(0.02), cases: 8 };

    fn judge(percents: &[f64]) -> Judgement {
        RULE.judge(&Vec::from_iter(percents.iter().map(|percent| (percent / 100.0).ln_1p())))
    }

    #[test]
    fn a_regression_waits_for_fresh_processes() {
        let first = judge(&[10.0, 10.2, 9.9, 10.1]);
        assert_eq!((first.verdict, first.is_open), (Verdict::Inconclusive, true));
        let confirmed = judge(&[10.0, 10.2, 9.9, 10.1, 10.0, 9.8, 10.0]);
        assert_eq!((confirmed.verdict, confirmed.is_open), (Verdict::Regressed, false));
        assert!((confirmed.change.unwrap().estimate - 0.1).abs() < 0.001);
        assert_eq!(judge(&[10.0, 10.2, 9.9, 10.1, 0.0, 0.1, 0.0]).verdict, Verdict::Inconclusive);
    }

    #[test]
    fn evidence_far_beyond_any_offset_does_not_wait_for_seven() {
        assert!(judge(&[900.0]).is_alarming && !judge(&[900.0, 20.0]).is_alarming);
        assert_eq!(judge(&[900.0, 880.0]).verdict, Verdict::Inconclusive);
        assert_eq!(judge(&[146.0, 148.0, 150.0]).verdict, Verdict::Regressed);
        assert_eq!(judge(&[60.0, 400.0, 90.0]).verdict, Verdict::Inconclusive);
    }

    #[test]
    fn a_sure_change_under_the_limit_is_same_and_faster_is_the_mirror() {
        assert_eq!(judge(&[1.0, 1.1, 0.9, 1.0]).verdict, Verdict::Same);
        assert!(judge(&[-9.0, -9.1, -8.9, -9.0]).is_open);
        assert_eq!(judge(&[-9.0, -9.1, -8.9, -9.0, -9.0, -9.2, -9.0]).verdict, Verdict::Faster);
    }

    #[test]
    fn too_few_or_noisy_samples_are_inconclusive_and_say_what_they_could_see() {
        assert_eq!(judge(&[]).change, None);
        assert_eq!(judge(&[0.0, 0.0, 0.0]).verdict, Verdict::Inconclusive);
        let noisy = judge(&[-8.0, 9.0, 1.0, -4.0, 6.0]);
        assert_eq!(noisy.verdict, Verdict::Inconclusive);
        assert!(noisy.detectable.unwrap() > 0.1);
        assert!(judge(&[-99.0, 1e6]).change.unwrap().high.is_finite());
    }
}
