//! Times two subjects side by side, in a number of processes that is fixed beforehand.
//!
//! Stopping as soon as an answer is plain, as the gate does, would bias the ratio.

use anyhow::Result;

use super::group::Group;
use super::sampler::{Order, Sampler, TIME_SLICE};
use crate::gate::timing::{Guard, MIN_ISOLATED, Rule, Tests, looks};
use crate::runner::{Fault, Subject};
use crate::schema::{Case, Fraction};

/// Asks for one subject's time at a case, as a multiple of another's.
#[derive(Clone, Copy)]
pub struct PairRequest<'a> {
    pub case: &'a Case,
    pub numerator: &'a Subject,
    pub denominator: &'a Subject,
    /// The case's limit on time, which says how far the guards may differ from the typical ratio.
    pub limit: Fraction,
}

pub enum Timed {
    Tested(Box<Tests>),
    Faulted(Fault),
    /// The two gave no times that can be divided.
    Nothing,
}

pub fn time(requests: &[PairRequest], processes: usize) -> Result<Vec<Timed>> {
    let wanted = processes.max(looks::FIRST);
    let mut sampler = Sampler::default();
    for PairRequest { case, numerator, denominator, .. } in requests {
        sampler.add_group(case, numerator, Some(denominator.id));
    }
    let test = |group: &Group, index: usize| {
        group.test(Rule { limit: requests[index].limit, cases: requests.len() })
    };
    loop {
        let mut orders = Vec::new();
        for (index, group) in sampler.groups.iter().enumerate() {
            let tests = test(group, index);
            let objects = tests.is_some_and(|tests| tests.isolated_guard() == Guard::Objects);
            let isolated = match group.count_processes(tests.as_ref()) {
                _ if group.fault().is_some() => continue,
                (processes, isolated) if processes < wanted => isolated.is_none(),
                (_, Some(..MIN_ISOLATED)) => true,
                (_, Some(..looks::FIRST)) if objects => true,
                _ => continue,
            };
            orders.push(Order { group: index, time_slice: TIME_SLICE, isolated });
        }
        if orders.is_empty() {
            break;
        }
        sampler.round(orders)?;
    }
    let outcome = |(index, group): (usize, &Group)| match group.fault() {
        Some(fault) => Timed::Faulted(fault.clone()),
        None => test(group, index).map_or(Timed::Nothing, |tests| Timed::Tested(Box::new(tests))),
    };
    Ok(sampler.groups.iter().enumerate().map(outcome).collect())
}
