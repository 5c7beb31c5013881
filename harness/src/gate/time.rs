//! The verdict on time, from one paired log ratio for each process.
//!
//! The rule may be asked again after every new process: each look spends a share of the error
//! budget, and the shares of all possible looks add up to one.

use crate::schema::{Change, Fraction, Verdict};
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
/// A process with less than this share of the usual pairs a second was starved of the CPU.
const STARVED_BELOW: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub log_ratio: f64,
    pub pairs_a_second: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub limit: Fraction,
    /// How many cases share the suite's error budget.
    pub cases: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Judgement {
    /// `Regressed`, `Faster`, `Same` or `Inconclusive`: the answer if measuring stopped here.
    pub verdict: Verdict,
    /// More processes could change the verdict.
    pub is_open: bool,
    pub change: Option<Change>,
    /// The smallest slowdown that would have been bounded away from zero.
    pub detectable: Option<f64>,
}

impl Rule {
    pub fn judge(&self, samples: &[Sample]) -> Judgement {
        let ratios = unstarved(samples);
        let mirrored: Vec<f64> = ratios.iter().map(|ratio| -ratio).collect();
        let limit = self.limit.0.ln_1p();
        let Some(ratio) = Ratio::of(&ratios) else {
            return Judgement {
                verdict: Verdict::Inconclusive,
                is_open: true,
                change: None,
                detectable: None,
            };
        };
        let (estimate, margin) = (ratio.log, self.suite_margin(ratio));
        let high = estimate.centre + estimate.margin(CASE_ERROR * look_share(ratios.len()));
        let verdict = if self.is_confirmed(&ratios) {
            Verdict::Regressed
        } else if self.is_confirmed(&mirrored) {
            Verdict::Faster
        } else if ratios.len() >= MIN_PROCESSES && high < limit {
            Verdict::Same
        } else {
            Verdict::Inconclusive
        };
        let may_be_faster = verdict == Verdict::Same && estimate.centre < -limit;
        Judgement {
            verdict,
            is_open: verdict == Verdict::Inconclusive || may_be_faster,
            change: Some(change(estimate.centre, estimate.centre - margin, high)),
            detectable: Some(share(margin.max(limit))),
        }
    }

    fn suite_margin(&self, ratio: Ratio) -> f64 {
        ratio.log.margin(SUITE_ERROR / self.cases.max(1) as f64 * look_share(ratio.processes))
    }

    /// Over the limit, and bounded above zero.
    fn is_suspect(&self, ratios: &[f64]) -> bool {
        ratios.len() >= MIN_PROCESSES
            && Ratio::of(ratios).is_some_and(|ratio| {
                ratio.log.centre > self.limit.0.ln_1p().max(self.suite_margin(ratio))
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
fn look_share(processes: usize) -> f64 {
    let count = processes.max(MIN_PROCESSES) as f64;
    (MIN_PROCESSES - 1) as f64 / (count * (count - 1.0))
}

fn unstarved(samples: &[Sample]) -> Vec<f64> {
    let rates: Vec<f64> = samples.iter().map(|sample| sample.pairs_a_second).collect();
    let least = median(&rates).unwrap_or(0.0) * STARVED_BELOW;
    samples.iter().filter(|sample| sample.pairs_a_second >= least).map(|s| s.log_ratio).collect()
}

/// A log ratio as a share. Bounds from two or three samples can be vast; JSON needs them finite.
fn share(log_ratio: f64) -> f64 {
    log_ratio.min(20.0).exp_m1()
}

pub(super) fn change(centre: f64, low: f64, high: f64) -> Change {
    Change { estimate: share(centre), low: share(low), high: share(high) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: Rule = Rule { limit: Fraction(0.02), cases: 8 };

    fn judge(percents: &[f64]) -> Judgement {
        let sample = |p: &f64| Sample { log_ratio: (p / 100.0).ln_1p(), pairs_a_second: 1000.0 };
        RULE.judge(&percents.iter().map(sample).collect::<Vec<_>>())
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

    #[test]
    fn a_starved_process_is_dropped() {
        let mut samples = vec![Sample { log_ratio: 0.0, pairs_a_second: 1000.0 }; 4];
        samples.push(Sample { log_ratio: 0.5, pairs_a_second: 100.0 });
        assert_eq!(RULE.judge(&samples).verdict, Verdict::Same);
    }
}
