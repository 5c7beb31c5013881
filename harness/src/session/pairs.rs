//! Times cases beside earlier code for a record, in a number of processes that is fixed beforehand.
//!
//! Stopping as soon as an answer is plain, as the gate does, would bias the ratio.

use std::time::Duration;

use anyhow::Result;

use super::sampler::{Order, Sampler};
use crate::gate::paired;
use crate::gate::time::MIN_PROCESSES;
use crate::runner::Subject;
use crate::schema::Case;
use crate::stats::Ratio;

const SHARE: Duration = Duration::from_millis(25);

/// For each case, its own subject and the earlier one. `None` where a side faulted.
pub fn ratios(
    pairs: &[(&Case, &Subject, &Subject)],
    processes: usize,
) -> Result<Vec<Option<Ratio>>> {
    let processes = processes.max(MIN_PROCESSES);
    let mut sampler = Sampler::default();
    for (case, new, old) in pairs {
        sampler.add_group(case, new, Some(old.id));
    }
    // The sides may turn out to share state, and then need as many again apart.
    for _ in 0..=2 * processes {
        let mut orders = Vec::new();
        for (index, group) in
            sampler.groups.iter().enumerate().filter(|(_, group)| group.is_whole())
        {
            if let Some(pair) = group.pair.as_ref().filter(|pair| pair.base_failure.is_none())
                && let Some(apart) =
                    paired::next_of_fixed(&pair.samples, pair.clash.is_none(), processes)
            {
                orders.push(Order { group: index, share: SHARE, apart });
            }
        }
        sampler.round(orders)?;
    }
    let whole = sampler.groups.iter().map(|group| {
        group.pair.as_ref().filter(|pair| group.is_whole() && pair.base_failure.is_none())
    });
    Ok(whole.map(|pair| paired::ratio(&pair?.samples, pair?.clash.is_none())).collect())
}
