//! The mean over all pairs of calls, which sees the slow calls that a typical ratio leaves out.
//!
//! On a busy machine the mean is too noisy to be bounded under a limit. But the order within a pair
//! is random, so noise slows each side equally often. Let d be a pair's log ratio less the typical
//! one. Its sign is then random, and `z = Σd / √Σd²` has tails no heavier than a normal variable's
//! (Efron's sign-flip test). A large z shows that one side has more slow calls than the other.

use std::time::Duration;

use super::sample::Sample;
use crate::schema::Change;

/// The interval on the mean reaches this many standard errors each way, which makes it 95%.
const Z_95: f64 = 1.96;
/// With fewer pairs, a process cannot tell its own typical ratio.
const MIN_PAIRS_TO_CENTRE: usize = 5;
/// A call that takes twice as long as its partner, beyond the typical ratio, has stalled.
const STALL: f64 = std::f64::consts::LN_2;
/// A pass must exclude a stall in one call of this many, which takes 300 pairs on a quiet machine.
const STALL_PERIOD: f64 = 100.0;
/// A slow kernel is excused from that after this much timing.
const ENOUGH_TIME: Duration = Duration::from_secs(8);

/// Sums over one process's pairs. A reading is one call's time, or the mean of a turn or a batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct PairSums {
    calls: usize,
    readings: usize,
    /// Each array holds the base's figure and then the new side's.
    times: [f64; 2],
    squares: [f64; 2],
    stalls: [f64; 2],
    products: f64,
    logs: f64,
    log_squares: f64,
}

impl PairSums {
    /// Each side's readings stand for `calls` calls in all.
    pub fn new(base: &[f64], new: &[f64], calls: usize, typical: f64) -> Self {
        let mut sums = Self { calls, readings: base.len(), ..Self::default() };
        let centre = if base.len() >= MIN_PAIRS_TO_CENTRE { typical } else { 0.0 };
        let weight = calls as f64 / base.len() as f64;
        for (&base, &new) in base.iter().zip(new) {
            let log = (new / base).ln();
            for (side, time, excess) in [(0, base, centre - log), (1, new, log - centre)] {
                sums.times[side] += weight * time;
                sums.squares[side] += (weight * time).powi(2);
                sums.stalls[side] += f64::from(excess > STALL);
            }
            sums.products += weight * base * weight * new;
            sums.logs += log;
            sums.log_squares += log * log;
        }
        sums
    }
}

/// How rare a stall the pairs exclude.
#[derive(Clone, Copy, Debug)]
pub struct Coverage {
    pub pairs: usize,
    /// The upper bound on how many more calls stalled on the new side than on the base's.
    extra_stalls: f64,
    elapsed: Duration,
}

impl Coverage {
    /// A stall in one call of this many would have shown.
    pub fn stall_period(self) -> usize {
        (self.pairs as f64 / self.extra_stalls) as usize
    }

    pub fn excludes_stalls(self) -> bool {
        self.stall_period() >= STALL_PERIOD as usize
    }

    pub fn is_enough(self) -> bool {
        self.excludes_stalls() || self.elapsed >= ENOUGH_TIME
    }

    /// The further timing that would exclude stalls, if no more of them came. It stops at
    /// what is enough, and past that it is at most half as much again.
    pub fn time_needed(self) -> Duration {
        let growth = STALL_PERIOD * self.extra_stalls / self.pairs.max(1) as f64 - 1.0;
        let most = ENOUGH_TIME.checked_sub(self.elapsed).unwrap_or(ENOUGH_TIME / 2);
        self.elapsed.mul_f64(growth.max(0.0)).min(most)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mean {
    pub log_ratio: f64,
    pub std_error: f64,
    /// It is positive where the new side has more slow calls.
    pub z_score: f64,
    /// The same without the process that adds most, since one process can be unlucky by itself.
    pub robust_z_score: f64,
    pub coverage: Coverage,
}

impl Mean {
    /// `typical` is the typical log ratio over all of the samples.
    pub fn new(samples: &[Sample], typical: f64) -> Self {
        let total = |part: &dyn Fn(&PairSums) -> f64| -> f64 {
            samples.iter().map(|sample| part(&sample.sums)).sum()
        };
        let [base, new] = [0, 1].map(|side| total(&|sums| sums.times[side]));
        let ratio = new / base;
        // This is the usual variance of a ratio of sums.
        let residuals = total(&|sums| {
            sums.squares[1] - 2.0 * ratio * sums.products + ratio * ratio * sums.squares[0]
        });
        let mut deviations = Vec::from_iter(samples.iter().map(|one| deviation(one, typical)));
        let z_score = z_score_of(&deviations);
        deviations.sort_by(|a, b| (a.0 * z_score).total_cmp(&(b.0 * z_score)));
        deviations.pop();
        // With no stall seen, three could have been expected (the rule of three).
        let [old, now] = [0, 1].map(|side| total(&|sums| sums.stalls[side]));
        let coverage = Coverage {
            pairs: samples.iter().map(|sample| sample.sums.calls).sum(),
            extra_stalls: 3.0 + (now - old + Z_95 * (now + old).sqrt()).max(0.0),
            elapsed: samples.iter().map(|sample| sample.elapsed).sum(),
        };
        Self {
            log_ratio: ratio.ln(),
            std_error: residuals.max(0.0).sqrt() / new,
            z_score,
            robust_z_score: z_score_of(&deviations),
            coverage,
        }
    }

    pub fn change(&self) -> Change {
        let (log, half_width) = (self.log_ratio, Z_95 * self.std_error);
        Change::from_logs(log, log - half_width, log + half_width)
    }
}

/// Gives Σd and Σd² for one process.
fn deviation(sample: &Sample, overall: f64) -> (f64, f64) {
    let PairSums { readings, logs, log_squares, .. } = sample.sums;
    let centre = if readings >= MIN_PAIRS_TO_CENTRE { sample.log_ratio } else { overall };
    let count = readings as f64;
    let squares = log_squares - 2.0 * centre * logs + count * centre * centre;
    // The floor keeps rounding from counting where all pairs are alike.
    (logs - count * centre, squares.max(count * 1e-8))
}

fn z_score_of(deviations: &[(f64, f64)]) -> f64 {
    let squares: f64 = deviations.iter().map(|part| part.1).sum();
    deviations.iter().map(|part| part.0).sum::<f64>() / squares.max(f64::MIN_POSITIVE).sqrt()
}
