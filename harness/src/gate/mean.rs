//! The verdict on mean time, which sees the slow calls that a median leaves out.
//!
//! On a busy machine the mean is far too noisy to be bounded under a limit. But the order within
//! a pair is random, so noise slows each side equally often. The test is therefore for a surplus
//! of slow calls on one side: each pair's log ratio, less that of the typical pair, has a random
//! sign unless there is one, and their sum over the root of their squares is then at most normal.

use super::time::{CONFIRMING_PROCESSES, MIN_PROCESSES, Rule, look_share};
use crate::schema::{Change, Verdict};
use crate::stats::t_quantile;

/// The chance that any case of a suite is ever convicted of a surplus that it does not have.
const SUITE_ERROR: f64 = 0.002;
/// In standard errors: a surplus that is a reason to measure more.
const SUSPECT: f64 = 2.0;
/// While the pairs are few, a large rise rests on a handful of calls, and a hint is enough.
const HINT: f64 = 1.0;
const LARGE_RISE: f64 = 0.1;
const FEW_PAIRS: f64 = 500.0;
/// A fall fails nobody, so it is followed up only when it is plain.
const PLAIN_FALL: f64 = 3.5;
/// Past this, only fresh processes are lacking.
const AMPLE: f64 = 5.5;
/// The interval on the mean, in standard errors.
const INTERVAL: f64 = 1.96;
/// With fewer pairs, a process cannot tell its own typical ratio.
const LEAST_PAIRS_TO_CENTRE: usize = 5;

/// Sums over one process's pairs of calls, or over several processes'.
#[derive(Clone, Copy, Debug, Default)]
pub struct PairSums {
    pairs: f64,
    /// The base's, then the new side's.
    times: [f64; 2],
    squares: [f64; 2],
    products: f64,
    logs: f64,
    log_squares: f64,
    /// The log ratio of the typical pair, where the process has enough to say.
    typical: Option<f64>,
}

impl PairSums {
    pub fn of(base: &[f64], new: &[f64], typical: f64) -> Self {
        let typical = (base.len() >= LEAST_PAIRS_TO_CENTRE).then_some(typical);
        let mut sums = Self { typical, ..Self::default() };
        for (&base, &new) in base.iter().zip(new) {
            let log = (new / base).ln();
            sums.add(Self {
                pairs: 1.0,
                times: [base, new],
                squares: [base * base, new * new],
                products: base * new,
                logs: log,
                log_squares: log * log,
                typical,
            });
        }
        sums
    }

    fn add(&mut self, other: Self) {
        self.pairs += other.pairs;
        for side in 0..2 {
            self.times[side] += other.times[side];
            self.squares[side] += other.squares[side];
        }
        self.products += other.products;
        self.logs += other.logs;
        self.log_squares += other.log_squares;
    }

    /// With each log ratio taken from its process's typical one, or else from `overall`.
    fn pooled(processes: &[Self], overall: f64) -> Self {
        let mut all = Self::default();
        for &sums in processes {
            let mean = sums.typical.unwrap_or(overall);
            let log_squares = sums.log_squares - 2.0 * mean * sums.logs + sums.pairs * mean * mean;
            all.add(Self { logs: sums.logs - sums.pairs * mean, log_squares, ..sums });
        }
        all
    }

    fn mirrored(self) -> Self {
        let swapped = |[base, new]: [f64; 2]| [new, base];
        let typical = self.typical.map(|typical| -typical);
        Self {
            times: swapped(self.times),
            squares: swapped(self.squares),
            logs: -self.logs,
            typical,
            ..self
        }
    }

    /// The surplus of slow calls on the new side, in standard errors.
    fn surplus(&self) -> f64 {
        // The floor keeps rounding from counting where all pairs are alike.
        self.logs / self.log_squares.max(self.pairs * 1e-8).sqrt()
    }

    /// The change in the mean, with the error of a ratio of sums.
    fn change(&self) -> Change {
        let ratio = self.times[1] / self.times[0];
        let residuals =
            self.squares[1] - 2.0 * ratio * self.products + ratio * ratio * self.squares[0];
        let half_width = INTERVAL * residuals.max(0.0).sqrt() / self.times[1];
        super::time::change(ratio.ln(), ratio.ln() - half_width, ratio.ln() + half_width)
    }
}

/// Where the mean parts from the median.
#[derive(Clone, Copy, Debug)]
pub struct Departure {
    /// `Regressed`, `Faster`, or `Inconclusive` while it is only suspected.
    pub verdict: Verdict,
    pub change: Change,
    /// The slow calls seen so far are too few to convict.
    pub wants_more_calls: bool,
}

/// `typical` is the median's log ratio over all processes. `None` where the two agree.
pub fn departure(rule: Rule, processes: &[PairSums], typical: f64) -> Option<Departure> {
    let all = PairSums::pooled(processes, typical);
    let (change, surplus) = (all.change(), all.surplus());
    let mirrored: Vec<PairSums> = processes.iter().map(|sums| sums.mirrored()).collect();
    // A median that is over the limit already is added to only by as much again.
    let beyond = |typical: f64| {
        if typical > rule.limit.0.ln_1p() { typical.exp_m1() + rule.limit.0 } else { rule.limit.0 }
    };
    let is_hinted =
        surplus > HINT && all.pairs < FEW_PAIRS && change.estimate > beyond(typical) + LARGE_RISE;
    let verdict = if is_convicted(rule, processes, typical, beyond(typical)) {
        Verdict::Regressed
    } else if is_convicted(rule, &mirrored, -typical, beyond(-typical)) {
        Verdict::Faster
    } else if is_hinted
        || (surplus > SUSPECT && change.estimate > beyond(typical))
        || (-surplus > PLAIN_FALL && typical.abs() < rule.limit.0 && change.high < -rule.limit.0)
    {
        Verdict::Inconclusive
    } else {
        return None;
    };
    Some(Departure { verdict, change, wants_more_calls: surplus.abs() < AMPLE })
}

/// A sure surplus and a rise beyond `limit`, which both the earlier and the last processes show.
fn is_convicted(rule: Rule, processes: &[PairSums], typical: f64, limit: f64) -> bool {
    if processes.len() < MIN_PROCESSES + CONFIRMING_PROCESSES {
        return false;
    }
    let all = PairSums::pooled(processes, typical);
    let alpha = SUITE_ERROR / rule.cases.max(1) as f64 * look_share(processes.len());
    let shows = |part: &[PairSums]| {
        let part = PairSums::pooled(part, typical);
        part.surplus() > 0.0 && part.change().estimate > limit
    };
    let (earlier, fresh) = processes.split_at(processes.len() - CONFIRMING_PROCESSES);
    shows(earlier)
        && shows(fresh)
        && all.change().low > 0.0
        && all.surplus() > t_quantile(1000, alpha)
}
