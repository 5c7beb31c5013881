//! Steps and creeps in a chain of paired ratios.
//!
//! A step is one change of code that is over the limit and beyond its noise. A creep is a run of
//! the other changes whose sum is. A step that stands out little from a creep is part of it.

use std::ops::Range;

use super::chain::{Chain, Hop};
use crate::stats::{Estimate, t_quantile};

/// Two builds of the same work can truly differ by this much, through where their code lies.
pub const PLACEMENT: f64 = 0.01;
/// The chance that noise alone shows a step, or a creep, in one direction in a whole report.
const FALSE_STEPS: f64 = 0.03;
const FALSE_CREEPS: f64 = 0.005;
/// A period is taken to have at least this many changes, so that a short one is not lax.
const LEAST_CHANGES: usize = 4;
/// With a smaller alpha, the heavy tail of Student's t would hide plain steps.
const MIN_STEP_ALPHA: f64 = 1e-4;
/// Noise does not reach a limit that is this many errors away, so such a change spends no budget.
const SAFE_ERRORS: f64 = 4.5;
const MAX_DF: usize = 30;
/// A sum gets few degrees of freedom, since it may rest on one long pair or on errors that came out
/// small by luck.
const MAX_SUM_DF: usize = 8;
/// A run is proposed for each of these: the stretch that gains most over this rate for each change.
const RATES: [f64; 6] = [0.008, 0.005, 0.003, 0.001, 0.0003, 0.0];
/// With fewer changes, a creep has no rate to hold a step against.
const LEAST_TO_ABSORB: usize = 3;

/// How many standard errors count, by degrees of freedom, given all the changes of the period.
pub struct Thresholds {
    step: Vec<f64>,
    creep: Vec<f64>,
}

impl Thresholds {
    /// Each of the period's paired changes, with its case's limit.
    pub fn new(changes: &[(Estimate, f64)]) -> Self {
        let noisy =
            changes.iter().filter(|(change, limit)| SAFE_ERRORS * change.std_error > *limit);
        let table = |alpha: f64| (0..=MAX_DF).map(|df| t_quantile(df, alpha)).collect();
        Self {
            step: table(
                (FALSE_STEPS / noisy.count().max(LEAST_CHANGES) as f64).max(MIN_STEP_ALPHA),
            ),
            creep: table(FALSE_CREEPS / changes.len().max(LEAST_CHANGES) as f64),
        }
    }

    /// The smallest reading that counts as a step. Like `limit`, it is a logarithm.
    pub fn for_step(&self, change: Estimate, limit: f64) -> f64 {
        needed(&self.step, change, limit)
    }
}

fn needed(errors: &[f64], change: Estimate, limit: f64) -> f64 {
    (errors[change.df.min(MAX_DF)] * change.std_error).hypot(PLACEMENT).max(limit)
}

pub struct Move {
    /// In order: one for a step, and several for a creep.
    pub hops: Vec<Hop>,
    pub change: Estimate,
}

impl Move {
    /// The versions before and after it.
    pub fn ends(&self) -> [usize; 2] {
        [self.hops[0].to - 1, self.hops[self.hops.len() - 1].to]
    }
}

/// A hop that pairs have measured.
type Change = (Hop, Estimate);

/// Finds the steps and creeps, ordered by where they end.
pub fn find(chain: &Chain, thresholds: &Thresholds, limit: f64) -> Vec<Move> {
    let search = Search { chain, thresholds, limit };
    let mut moves = Vec::new();
    for stretch in chain.hops.split(|hop| hop.change.is_none()) {
        let changes = stretch.iter().filter_map(|hop| Some((*hop, hop.change?)));
        let (mut steps, mut small): (Vec<Change>, Vec<Change>) = changes
            .partition(|(_, change)| change.mean.abs() >= thresholds.for_step(*change, limit));
        small.retain(|(hop, _)| !hop.is_rebuild);
        for run in search.creeps(&small) {
            let mut members = small[run].to_vec();
            search.absorb(&mut members, &mut steps);
            let hops = members.iter().map(|member| member.0).collect();
            moves.push(Move { hops, change: search.sum(&members) });
        }
        moves.extend(steps.into_iter().map(|(hop, change)| Move { hops: vec![hop], change }));
    }
    moves.sort_by_key(|found| found.ends()[1]);
    moves
}

struct Search<'a> {
    chain: &'a Chain,
    thresholds: &'a Thresholds,
    limit: f64,
}

impl Search<'_> {
    /// Sums changes that are in order. A pair that reaches across them all gives the sum a smaller error.
    fn sum(&self, changes: &[Change]) -> Estimate {
        let (from, to) = (changes[0].0.to - 1, changes[changes.len() - 1].0.to);
        let variance = |change: &Estimate| change.std_error.powi(2);
        let own: f64 = changes.iter().map(|(_, change)| variance(change)).sum();
        let all: f64 =
            self.chain.hops_within(from, to).iter().flat_map(|hop| &hop.change).map(variance).sum();
        let across = self
            .chain
            .between(from, to)
            .map_or(own, |(_, std_error)| std_error * std_error + (all - own));
        // The degrees of freedom of a sum are Welch and Satterthwaite's.
        let parts = changes.iter().map(|(_, change)| variance(change).powi(2) / change.df as f64);
        Estimate {
            mean: changes.iter().map(|(_, change)| change.mean).sum(),
            std_error: own.min(across).max(0.0).sqrt(),
            df: ((own * own / parts.sum::<f64>()) as usize).clamp(1, MAX_SUM_DF),
        }
    }

    /// Finds the creeps, in order, as ranges of `small`.
    fn creeps(&self, small: &[Change]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let mut open = Vec::new();
        open.push(0..small.len());
        while let Some(range) = open.pop() {
            if let Some((run, is_up)) = self.steepest(&small[range.clone()]) {
                let run = range.start + run.start..range.start + run.end;
                open.extend([range.start..run.start, run.end..range.end]);
                found.push((run, is_up));
            }
        }
        found.sort_by_key(|(run, _)| run.start);

        // A pause shorter than the creep does not make two of it.
        let mut joined: Vec<(Range<usize>, bool)> = Vec::new();
        for (run, is_up) in found {
            match joined.last_mut() {
                Some((last, was_up))
                    if *was_up == is_up && run.start - last.end <= last.len().max(run.len()) =>
                {
                    last.end = run.end;
                }
                _ => joined.push((run, is_up)),
            }
        }
        joined.into_iter().map(|(run, _)| run).collect()
    }

    /// Of the runs that count, the one that a steady rate fits best, and whether it rises.
    fn steepest(&self, changes: &[Change]) -> Option<(Range<usize>, bool)> {
        let mut best = None;
        let mut best_fit = 0.0;
        for (sign, rate) in [1.0, -1.0].into_iter().flat_map(|sign| RATES.map(|rate| (sign, rate)))
        {
            let run = richest(changes.iter().map(|(_, change)| sign * change.mean - rate));
            if run.len() < 2 {
                continue;
            }
            let sum = self.sum(&changes[run.clone()]);
            let fit = sum.mean.powi(2) / run.len() as f64;
            if fit > best_fit && sum.mean.abs() >= needed(&self.thresholds.creep, sum, self.limit) {
                (best, best_fit) = (Some((run, sign > 0.0)), fit);
            }
        }
        best
    }

    /// Takes in the steps, within a creep or next to it, that are no steps once its rate is taken off.
    fn absorb(&self, members: &mut Vec<Change>, steps: &mut Vec<Change>) {
        let rate = self.sum(members).mean / members.len() as f64;
        while members.len() >= LEAST_TO_ABSORB {
            let (first, last) = (members[0].0.to, members[members.len() - 1].0.to);
            let belongs = |(hop, change): &Change| {
                let is_near = self.chain.hops_within(hop.to, hop.to.clamp(first, last)).len() <= 1;
                let is_like =
                    (change.mean - rate).abs() < self.thresholds.for_step(*change, self.limit);
                is_near && is_like && !hop.is_rebuild
            };
            let Some(index) = steps.iter().position(belongs) else { break };
            members.push(steps.remove(index));
            members.sort_by_key(|(hop, _)| hop.to);
        }
    }
}

/// The stretch with the largest sum (Kadane).
fn richest(values: impl Iterator<Item = f64>) -> Range<usize> {
    let (mut best, mut best_sum) = (0..0, 0.0);
    let (mut start, mut sum) = (0, 0.0);
    for (index, value) in values.enumerate() {
        if sum <= 0.0 {
            (start, sum) = (index, 0.0);
        }
        sum += value;
        if sum > best_sum {
            (best, best_sum) = (start..index + 1, sum);
        }
    }
    best
}
