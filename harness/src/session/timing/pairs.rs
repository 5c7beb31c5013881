//! Times two subjects side by side, in a number of processes that is fixed beforehand.
//!
//! Stopping as soon as an answer is plain, as the gate does, would bias the ratio.

use anyhow::Result;

use super::group::Group;
use super::sampler::{Order, Sampler, TIME_SLICE};
use crate::gate::paired;
use crate::gate::time::MIN_PROCESSES;
use crate::runner::{Fault, Subject};
use crate::schema::Case;
use crate::stats::Ratio;

/// One subject's time at a case, as a multiple of another's.
#[derive(Clone, Copy)]
pub struct PairRequest<'a> {
    pub case: &'a Case,
    pub numerator: &'a Subject,
    pub denominator: &'a Subject,
}

pub enum Timed {
    Ratio(Ratio),
    Faulted(Fault),
    /// The two gave no times that can be divided.
    Nothing,
}

pub fn time(requests: &[PairRequest], processes: usize) -> Result<Vec<Timed>> {
    let processes = processes.max(MIN_PROCESSES);
    let mut sampler = Sampler::default();
    for PairRequest { case, numerator, denominator } in requests {
        sampler.add_group(case, numerator, Some(denominator.id));
    }
    // The sides may turn out to share state, and then need as many again apart.
    for _ in 0..=2 * processes {
        let mut orders = Vec::new();
        for (index, group) in sampler.groups.iter().enumerate() {
            if let Some(pair) = group.pair.as_ref().filter(|_| group.fault().is_none())
                && let Some(isolated) =
                    paired::next_of_fixed(&pair.samples, pair.clash.is_none(), processes)
            {
                orders.push(Order { group: index, time_slice: TIME_SLICE, isolated });
            }
        }
        sampler.round(orders)?;
    }
    Ok(sampler.groups.iter().map(outcome).collect())
}

fn outcome(group: &Group) -> Timed {
    if let Some(fault) = group.fault() {
        return Timed::Faulted(fault.clone());
    }
    let pair = group.pair.as_ref();
    let ratio = pair.and_then(|pair| paired::ratio(&pair.samples, pair.clash.is_none()));
    ratio.map_or(Timed::Nothing, Timed::Ratio)
}
