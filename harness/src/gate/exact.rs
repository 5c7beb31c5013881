//! The verdict on a measure that repeats exactly, which needs no statistics.

use super::timing::Decision;
use crate::schema::{Case, Change, Fraction, Verdict};

/// A change of exactly the limit is within it, however the division rounds.
const ROUNDING: f64 = 1e-11;

/// Gives `None` unless both sides have repeated their value. `limit` is on the cost.
pub fn decide(old: &Case, new: &Case, limit: Fraction) -> Option<Decision> {
    let [before, after] = [old, new].map(|case| case.measure.as_ref().filter(|one| one.exact));
    let log = (after?.cost().get() / before?.cost().get()).ln();
    let verdict = match log {
        _ if log.abs() <= limit.0.ln_1p() + ROUNDING => Verdict::Same,
        0.0.. => Verdict::Regressed,
        _ => Verdict::Faster,
    };
    Some(Decision::new(verdict, Some(Change::from_logs(log, log, log))))
}
