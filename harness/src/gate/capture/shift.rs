//! Whether a figure moved past a limit.

use crate::schema::Verdict;

/// A change of `least` or less is none, whatever its share.
pub fn direction(old: f64, new: f64, limit: f64, least: f64) -> Verdict {
    if (new - old).abs() <= least || old.max(new) <= old.min(new) * (1.0 + limit) {
        Verdict::Same
    } else if new > old {
        Verdict::Regressed
    } else {
        Verdict::Faster
    }
}
