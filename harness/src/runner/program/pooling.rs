//! A pattern's matches that look like repeats are pooled. This finds what their median would hide.

use anyhow::Result;

use super::launch::{Launch, Launcher};
use crate::gate::finding::Finding;
use crate::reported::NamedResult;
use crate::schema::{CaseId, signed_percent};
use crate::stats::median;

/// A match that slows by this factor beyond the median is no repeat of the others.
const SUSPECT_FACTOR: f64 = 1.5;
/// Noise does not strike the same match of the same side in this many further pairs of runs.
const CONFIRMATIONS: usize = 5;

/// `first` has the results of the base's first run, and of the patch's.
pub fn find_hidden_slowdown(
    run: &CaseId,
    sides: [&Launcher; 2],
    first: [&[NamedResult]; 2],
) -> Result<Option<Finding>> {
    let mut suspects = list_suspects(first);
    for _ in 0..CONFIRMATIONS {
        if suspects.is_empty() {
            return Ok(None);
        }
        let (Launch::Read(old), Launch::Read(new)) = (sides[0].launch(run)?, sides[1].launch(run)?)
        else {
            return Ok(None);
        };
        let again = list_suspects([&old.results, &new.results]);
        suspects.retain(|one| again.iter().any(|other| one.place == other.place));
    }
    Ok(suspects.first().map(|Suspect { place: (name, index), count, ratio }| {
        Finding::doubt(format!(
            "{} is the median of {count} matches, which hides that match {} takes {} in time; give \
             the pattern a `name` group that tells them apart",
            name.as_deref().unwrap_or("its figure"),
            index + 1,
            signed_percent(ratio - 1.0)
        ))
    }))
}

struct Suspect {
    /// The result's name, and the index of the match.
    place: (Option<String>, usize),
    count: usize,
    ratio: f64,
}

fn list_suspects([old, new]: [&[NamedResult]; 2]) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for result in new.iter().filter(|result| result.runs.len() > 1) {
        let Some(base) = old.iter().find(|base| base.name == result.name) else { continue };
        let (before, after) = (base.samples_ns(), result.samples_ns());
        let Some((then, now)) = median(&before).zip(median(&after)) else { continue };
        let least = SUSPECT_FACTOR * (now / then).max(1.0);
        let ratios = before.iter().zip(&after).map(|(before, after)| after / before).enumerate();
        let hidden = ratios.filter(|(_, ratio)| *ratio > least && before.len() == after.len());
        suspects.extend(hidden.take(100).map(|(index, ratio)| Suspect {
            place: (result.name.clone(), index),
            count: after.len(),
            ratio,
        }));
    }
    suspects
}
