//! The test of one ratio against a limit, from one log ratio for each process.
//!
//! The estimate is a trimmed mean, and its bounds are `mean ± t(df, alpha) × std_error`. The two
//! bounds have different alphas, since a false alarm is budgeted over the whole suite and a missed
//! slowdown over one case.

use super::looks;
use crate::schema::{Change, Fraction};
use crate::stats::Ratio;

/// The chance that any unchanged case of a suite is ever bounded away from zero.
const SUITE_ALPHA: f64 = 0.01;
/// The chance that a case's upper bound is ever below the truth.
const CASE_ALPHA: f64 = 0.05;
/// Noise can last as long as the first look does, but it does not make one side this much slower.
const FAR: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub limit: Fraction,
    /// This many cases share the suite's budget of false alarms.
    pub cases: usize,
}

/// Where a ratio is known to lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Slower,
    Faster,
    /// Its upper bound is under the limit.
    Under,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub side: Side,
    pub ratio: Ratio,
    pub change: Change,
    /// The smallest slowdown that would have been bounded away from zero.
    pub detectable: f64,
}

impl Test {
    pub fn is_far(&self) -> bool {
        self.change.estimate > FAR
    }
}

impl Rule {
    pub fn log_limit(self) -> f64 {
        self.limit.0.ln_1p()
    }

    /// The chance of a false alarm that this case may take at this look.
    pub fn alpha(self, processes: usize) -> f64 {
        SUITE_ALPHA / self.cases.max(1) as f64 * looks::alpha_spent(processes)
    }

    /// A guard gets a fifth as many false alarms as the typical ratio does.
    pub fn for_guard(self) -> Self {
        Self { cases: 5 * self.cases.max(1), ..self }
    }

    /// The change that a bound must clear to convict after this many processes.
    pub fn least_bound(processes: usize) -> f64 {
        match processes {
            ..looks::FIRST => f64::INFINITY,
            looks::FIRST..looks::SECOND => FAR,
            _ => 0.0,
        }
    }

    /// It takes two processes to have a test at all.
    pub fn test(self, log_ratios: &[f64]) -> Option<Test> {
        let ratio = Ratio::of(log_ratios)?;
        let Ratio { log, processes } = ratio;
        let half_width = log.half_width(self.alpha(processes));
        let high = log.mean + log.half_width(CASE_ALPHA * looks::alpha_spent(processes));
        let needed = self.log_limit().max(half_width + Self::least_bound(processes).ln_1p());
        let side = if log.mean > needed {
            Side::Slower
        } else if -log.mean > needed {
            Side::Faster
        } else if processes >= looks::FIRST && high < self.log_limit() {
            Side::Under
        } else {
            Side::Unknown
        };
        let change = Change::from_logs(log.mean, log.mean - half_width, high);
        Some(Test { side, ratio, change, detectable: half_width.exp_m1().max(self.limit.0) })
    }
}
