//! How small a slowdown the period's records would have shown.

use super::parts::plural;
use crate::schema::report::SeriesTrend;
use crate::schema::timeline::Series;
use crate::stats::median;

/// Green needs every case to have been seen to within this many times its limit.
const GREEN_LIMITS: f64 = 2.5;

pub struct Reach {
    pub words: String,
    /// What could hide, where that is too much for green.
    pub hidden: Option<f64>,
    /// Some change of code was timed in a pair.
    pub is_paired: bool,
}

impl Reach {
    /// `None` where no case has anything to be held against.
    pub fn of(all: &[(&Series, &SeriesTrend)]) -> Option<Self> {
        let (mut paired, mut unpaired, mut hidden, mut new) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for (series, SeriesTrend { sight, visible, .. }) in all {
            if !sight.has_past {
                new += 1;
            } else if sight.unpaired.is_some() {
                unpaired.push(*visible);
            } else if let Some(reach) = sight.reach {
                paired.push(reach);
                if reach > GREEN_LIMITS * series.limits.time.0 {
                    hidden.push(reach);
                }
            }
        }
        if new == all.len() {
            return None;
        }
        let mut sentences = Vec::new();
        if let Some(worst) = paired.iter().copied().reduce(f64::max) {
            sentences.push(format!(
                "Old and new code were timed side by side in {}, where a step of {} or more would have shown.",
                plural(paired.len(), "case"),
                rounded_up(worst)
            ));
        }
        if let Some(typical) = median(&unpaired) {
            hidden.push(typical);
            sentences.push(format!(
                "The code of {} changed with no pair, where it typically takes a step of {} to show.",
                plural(unpaired.len(), "case"),
                rounded_up(typical)
            ));
        }
        if sentences.is_empty() {
            sentences.push("No measured case had a change of source in this period.".to_owned());
        }
        if new > 0 {
            sentences.push(format!("Nothing earlier is known of {}.", plural(new, "case")));
        }
        Some(Self {
            words: sentences.join(" "),
            is_paired: !paired.is_empty(),
            hidden: hidden.into_iter().reduce(f64::max),
        })
    }
}

/// A reach is never shown as sharper than it is.
pub fn rounded_up(share: f64) -> String {
    match share {
        ..0.1 => format!("{:.1}%", (1000.0 * share).ceil() / 10.0),
        ..10.0 => format!("{:.0}%", (100.0 * share).ceil()),
        _ => "over 1000%".to_owned(),
    }
}
