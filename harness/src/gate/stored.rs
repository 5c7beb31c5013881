//! The verdict on time between runs made apart, where the machine's own drift does not cancel.

use std::collections::BTreeMap;

use super::time::{CONFIRMING_PROCESSES, Judgement, MIN_PROCESSES, change};
use crate::schema::{Case, CaseId, Fraction, Record, Verdict};
use crate::stats::{Estimate, LEAST_SPREAD, sum_of_squares, t_quantile};

/// For a machine that has not recorded the same code often enough to show its own noise.
pub const ASSUMED_NOISE: f64 = 0.25;
const RUNS_TO_KNOW_NOISE: usize = 3;
const NOISE_TAIL: f64 = 0.005;
/// A run drifts at least as much as its own processes differ.
pub const PROCESS_SPREADS: f64 = 3.0;
/// As a log ratio. It keeps the limit finite, whatever a file holds.
const WIDEST: f64 = 20.0;
const INTERVAL_TAIL: f64 = 0.025;

/// How far apart two runs of the same code may be on one machine, as a log ratio.
#[derive(Clone, Copy, Debug)]
pub struct RunNoise {
    between_records: Option<f64>,
}

impl RunNoise {
    pub const UNKNOWN: Self = Self { between_records: None };

    pub fn of<'a>(records: impl Iterator<Item = &'a Record>) -> Self {
        let mut repeats: BTreeMap<(&CaseId, &str), Vec<f64>> = BTreeMap::new();
        for record in records {
            for case in &record.cases {
                if let (Some(build), Some(time)) =
                    (record.builds.get(&case.id.kernel), case.time_ns)
                {
                    repeats.entry((&case.id, &build.code)).or_default().push(time.get().ln());
                }
            }
        }
        let runs = repeats.values().map(Vec::len).max().unwrap_or(0);
        let freedom: usize = repeats.values().map(|times| times.len() - 1).sum();
        let squares: f64 = repeats.values().map(|times| sum_of_squares(times)).sum();
        // The cases of one run drift together, so they count for little more than one.
        let between = || {
            (2.0 * squares / freedom as f64).sqrt() * t_quantile(freedom.min(2 * runs), NOISE_TAIL)
        };
        Self { between_records: (runs >= RUNS_TO_KNOW_NOISE).then(between) }
    }

    pub fn is_measured(self) -> bool {
        self.between_records.is_some()
    }

    /// `limit`, widened for comparing a new run with `recorded`.
    pub fn widen(self, limit: Fraction, recorded: &Case) -> Fraction {
        let within = estimate(recorded).map_or(0.0, |e| e.spread());
        let between = self.between_records.unwrap_or(ASSUMED_NOISE.ln_1p());
        Fraction(limit.0 + between.max(PROCESS_SPREADS * within).min(WIDEST).exp_m1())
    }
}

fn estimate(case: &Case) -> Option<Estimate> {
    let logs: Vec<f64> = case.process_times_ns.iter().map(|time| time.get().ln()).collect();
    Estimate::of(&logs, LEAST_SPREAD)
}

/// `limit` has been widened already. `None` unless both sides have a time.
pub fn judge(old: &Case, new: &Case, limit: Fraction) -> Option<Judgement> {
    let centre = (new.time_ns?.get() / old.time_ns?.get()).ln();
    let margin = |case: &Case| estimate(case).map_or(0.0, |e| e.margin(INTERVAL_TAIL));
    let (margin, limit_log) = (margin(old).hypot(margin(new)), limit.0.ln_1p());
    let verdict = if centre > limit_log.max(margin) {
        Verdict::Regressed
    } else if -centre > limit_log.max(margin) {
        Verdict::Faster
    } else if centre + margin < limit_log {
        Verdict::Same
    } else {
        Verdict::Inconclusive
    };
    Some(Judgement {
        verdict,
        is_open: verdict == Verdict::Inconclusive,
        change: Some(change(centre, centre - margin, centre + margin)),
        detectable: Some(limit_log.max(margin).exp_m1()),
    })
}

/// As `judge`, for a new side that is still gaining processes: a regression waits for fresh ones.
pub fn judge_growing(old: &Case, new: &Case, limit: Fraction) -> Option<Judgement> {
    let judgement = judge(old, new, limit)?;
    let to_confirm = if judgement.verdict == Verdict::Regressed { CONFIRMING_PROCESSES } else { 0 };
    Some(match new.process_times_ns.len() >= MIN_PROCESSES + to_confirm {
        true => judgement,
        false => Judgement { verdict: Verdict::Inconclusive, is_open: true, ..judgement },
    })
}
