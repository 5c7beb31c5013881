//! The verdict on two sides that were timed together, from every way in which they were measured.
//!
//! The median in a shared process is the sharpest measure. It stands only where the mean, the
//! host's cost of a launch, and each side timed alone do not speak against it.

use super::mean::{self, Departure, PairSums};
use super::time::{Judgement, MIN_PROCESSES, Rule};
use crate::schema::{Fraction, Nanos, Statistic, Verdict, signed_percent};
use crate::stats::{Estimate, Ratio, median};

/// A process that timed for less than this share of the usual was starved of the CPU.
const STARVED_BELOW: f64 = 0.25;
/// How far a pair of processes may lie from the shared ratio by chance, as a logarithm.
const APART_TOLERANCE: f64 = 0.03;
/// That many processes of each kind must disagree before the shared ratio is given up.
const TO_DISAGREE: usize = 3;
/// A launch's cost on the host moves this much with the state of the driver's queue.
const LAUNCH_NOISE: f64 = 0.25;
const LEAST_LAUNCH_NANOS: f64 = 1000.0;

/// A record has no limit of its own, and no verdict that a whole suite could spoil.
const OF_RECORDS: Rule = Rule { limit: Fraction(0.02), cases: 8 };

/// What one round measured of the two sides.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Of the typical pair.
    pub log_ratio: f64,
    /// The share of the round that its typical calls account for.
    pub busy: f64,
    pub sums: PairSums,
    /// On a GPU: the base's, then the new side's.
    pub launches: Option<[Launch; 2]>,
    /// Each side had a process to itself.
    pub is_isolated: bool,
}

/// Nanoseconds a call.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub host: f64,
    pub device: f64,
}

/// `may_share` is false once the sides are known not to work in one process.
pub fn judge(rule: Rule, samples: &[Sample], may_share: bool) -> Judgement {
    let (apart, shared): (Vec<Sample>, Vec<Sample>) =
        samples.iter().partition(|sample| sample.is_isolated);
    let together = typical(&shared).filter(|_| may_share);
    let Some(together) = together else {
        return Judgement { wants_apart: true, is_of_apart: true, ..on_samples(rule, &apart) };
    };
    let alone = median(&log_ratios(&apart));
    if alone.is_some_and(|alone| agree(together, alone, rule.limit)) {
        let judgement = on_samples(rule, &shared);
        // Samples that were picked for agreeing may help to clear a patch, but not to convict it.
        let all: Vec<Sample> =
            samples.iter().map(|&sample| Sample { busy: 1.0, ..sample }).collect();
        let with_apart = (judgement.verdict == Verdict::Inconclusive
            && judgement.doubts.is_empty())
        .then(|| on_samples(rule, &all));
        return with_apart.filter(|all| all.verdict == Verdict::Same).unwrap_or(judgement);
    }
    let disagreement = alone.map(|alone| {
        let [together, alone] = [together, alone].map(|log| signed_percent(log.exp_m1()));
        format!("the change is {together} where both sides share a process, and {alone} where each runs alone")
    });
    let mut judgement;
    if apart.len().min(shared.len()) >= TO_DISAGREE {
        judgement = Judgement { is_of_apart: true, wants_apart: true, ..on_samples(rule, &apart) };
        judgement.notes.extend(disagreement.map(|gap| {
            format!("judged apart: {gap}; they may share some state, such as a static, the allocator or a thread pool")
        }));
    } else {
        judgement = on_samples(rule, &shared);
        // What sharing did to the ratio may be a false alarm as well.
        judgement.verdict = Verdict::Inconclusive;
        // Either kind of process may be the odd one, so the two take turns.
        judgement.wants_apart = shared.len() > apart.len().max(1);
        judgement.is_alarming |= !apart.is_empty() && rule.is_far(&log_ratios(&apart));
        judgement.hold(
            disagreement.unwrap_or("the budget ended before each side was timed alone".to_owned()),
        );
    }
    judgement
}

/// For a fixed number of processes: whether the next has each side alone, or `None` at the end.
pub fn next_of_fixed(samples: &[Sample], may_share: bool, processes: usize) -> Option<bool> {
    let judgement = judge(OF_RECORDS, samples, may_share);
    let used = samples.iter().filter(|sample| sample.is_isolated == judgement.is_of_apart).count();
    let is_unchecked = judgement.wants_apart && !judgement.is_of_apart;
    (used < processes || is_unchecked).then_some(judgement.wants_apart && !samples.is_empty())
}

/// The ratio that the gate would go by, with its error.
pub fn ratio(samples: &[Sample], may_share: bool) -> Option<Ratio> {
    let judgement = judge(OF_RECORDS, samples, may_share);
    let used: Vec<Sample> = samples
        .iter()
        .filter(|sample| sample.is_isolated == judgement.is_of_apart)
        .copied()
        .collect();
    let mut ratio = Ratio::of(&log_ratios(&used))?;
    if let Some(change) = judgement.change.filter(|_| judgement.statistic != Statistic::Median) {
        // Its interval is about two standard errors each way.
        ratio.log.mean = change.estimate.ln_1p();
        ratio.log.std_error =
            ratio.log.std_error.max((change.high.ln_1p() - change.low.ln_1p()) / 4.0);
    }
    Some(ratio)
}

fn agree(together: f64, alone: f64, limit: Fraction) -> bool {
    let are_well_within = together.abs().max(alone.abs()) < limit.0.ln_1p() - APART_TOLERANCE;
    are_well_within || (alone - together).abs() <= APART_TOLERANCE.max(together.abs() / 5.0)
}

/// Without those of starved processes.
fn log_ratios(samples: &[Sample]) -> Vec<f64> {
    let usual = median(&Vec::from_iter(samples.iter().map(|sample| sample.busy))).unwrap_or(0.0);
    samples
        .iter()
        .filter(|sample| sample.busy >= usual * STARVED_BELOW)
        .map(|s| s.log_ratio)
        .collect()
}

fn typical(samples: &[Sample]) -> Option<f64> {
    let ratios = log_ratios(samples);
    Estimate::of(&ratios, 0.0).map(|estimate| estimate.mean).or(ratios.first().copied())
}

fn on_samples(rule: Rule, samples: &[Sample]) -> Judgement {
    let mut judgement = rule.judge(&log_ratios(samples));
    let sums: Vec<PairSums> = samples.iter().map(|sample| sample.sums).collect();
    if let Some(departure) =
        typical(samples).and_then(|typical| mean::departure(rule, &sums, typical))
    {
        add_mean(&mut judgement, departure);
    }
    add_launch(&mut judgement, rule, samples);
    judgement
}

fn add_mean(judgement: &mut Judgement, Departure { verdict, change, wants_more_calls }: Departure) {
    let typical = judgement.change.map_or(0.0, |change| change.estimate);
    let [mean, typical] = [change.estimate, typical].map(signed_percent);
    let both = format!("the mean changed by {mean} and the typical call by {typical}");
    match verdict {
        Verdict::Regressed => judgement.conclude(
            verdict,
            change,
            Statistic::Mean,
            format!("some calls are far slower than the rest: {both}"),
        ),
        Verdict::Faster if judgement.verdict == Verdict::Same => {
            judgement.conclude(
                verdict,
                change,
                Statistic::Mean,
                format!("slow calls became rarer: {both}"),
            );
        }
        Verdict::Inconclusive => {
            let bound = judgement.slowdown_bound.map(|bound| bound.max(change.high));
            judgement.hold(format!("not settled: {both}"));
            judgement.slowdown_bound = bound;
            judgement.wants_more_calls = wants_more_calls;
        }
        _ => {}
    }
}

/// A graph's replay leaves out the host's part of a launch. It regresses when it rises by more than
/// its own noise, and takes the sum of the two parts over the limit.
fn add_launch(judgement: &mut Judgement, rule: Rule, samples: &[Sample]) -> Option<()> {
    let launches: Vec<[Launch; 2]> = samples.iter().filter_map(|sample| sample.launches).collect();
    let typical =
        |value: fn(&[Launch; 2]) -> f64| median(&Vec::from_iter(launches.iter().map(value)));
    let (before, after, device) =
        (typical(|l| l[0].host)?, typical(|l| l[1].host)?, typical(|l| l[0].device)?);
    let noise = (before * LAUNCH_NOISE).max(LEAST_LAUNCH_NANOS);
    if after - before <= noise {
        return None;
    }
    let limit = Fraction(rule.limit.0.max(noise / (before + device)));
    let whole =
        |[base, new]: &[Launch; 2]| ((new.host + new.device) / (base.host + base.device)).ln();
    let on_whole = Rule { limit, ..rule }.judge(&Vec::from_iter(launches.iter().map(whole)));
    let cost = format!(
        "a launch takes {} on the host, where the base's takes {}",
        Nanos::new(after)?,
        Nanos::new(before)?
    );
    judgement.is_alarming |= on_whole.is_alarming;
    match (on_whole.verdict, on_whole.change) {
        (Verdict::Regressed, Some(change))
            if judgement.verdict != Verdict::Regressed
                || judgement.change?.estimate < change.estimate =>
        {
            judgement.conclude(
                Verdict::Regressed,
                change,
                Statistic::Launch,
                format!("{cost}; the change is of host and device time together"),
            );
        }
        (Verdict::Inconclusive, change) => {
            let bound =
                judgement.slowdown_bound.zip(change).filter(|_| launches.len() >= MIN_PROCESSES);
            judgement.hold(format!("not settled: {cost}"));
            judgement.slowdown_bound = bound.map(|(bound, change)| bound.max(change.high));
        }
        _ => judgement.notes.push(cost),
    }
    Some(())
}
