//! Times groups, one round of fresh processes at a time, and settles who is to blame for a fault.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::group::Group;
use crate::progress;
use crate::runner::{Contest, Fault, Round, Subject, SubjectId, Timing};
use crate::schema::{Backend, Case, CaseId, GpuState, Status};

/// Each kernel's time in each process, where the number of processes is fixed.
pub const TIME_SLICE: Duration = Duration::from_millis(25);
/// How often the base is tried alone in one round before it counts as lost.
const BASE_TRIES: usize = 4;
/// That many faults beside the other side, and none alone, show that sharing is the cause.
const FAULTS_TO_CLASH: usize = 3;

#[derive(Default)]
pub struct Sampler {
    pub groups: Vec<Group>,
    /// This is the worst state that was seen.
    pub gpu_state: Option<GpuState>,
    /// The time that all rounds have taken so far.
    pub spent: Duration,
    /// The group of each contest.
    contests: BTreeMap<(Backend, CaseId), usize>,
}

/// How one group is to be timed in a round.
#[derive(Clone, Copy)]
pub struct Order {
    pub group: usize,
    /// About how long each member is timed for.
    pub time_slice: Duration,
    /// For a pair: each side alone, even if the two could share a process.
    pub isolated: bool,
}

impl Sampler {
    /// Gives the new group's index.
    pub fn add_group(&mut self, case: &Case, first: &Subject, base: Option<SubjectId>) -> usize {
        self.groups.push(Group::new(case, first, base));
        self.groups.len() - 1
    }

    /// Puts a case in the one group of all that do the same work, and so share one ring of copies.
    pub fn add_to_contest(&mut self, case: &Case, subject: &Subject) {
        match self.contests.get(&case.contest()) {
            Some(&group) => self.groups[group].members.push(subject.id),
            None => {
                let group = self.add_group(case, subject, None);
                self.contests.insert(case.contest(), group);
            }
        }
    }

    /// The group that timed `subject` at this case, if any did.
    pub fn group(&self, subject: SubjectId, id: &CaseId) -> Option<&Group> {
        let is_at = |case: &CaseId| {
            (case.shape, case.threads, &case.name) == (id.shape, id.threads, &id.name)
        };
        self.groups.iter().find(|group| is_at(&group.case) && group.has_had(subject))
    }

    /// Gives a case as it was `checked`, with all that was measured of it.
    pub fn measured(&self, subject: Option<&Subject>, checked: &Case) -> Case {
        let timed = subject.and_then(|one| Some((self.group(one.id, &checked.id)?, one.id)));
        timed.map_or_else(|| checked.clone(), |(group, member)| group.measured(member, checked))
    }

    pub fn time_contests(&mut self, time_slice: Duration) -> Result<()> {
        self.round(
            self.contests
                .values()
                .map(|&group| Order { group, time_slice, isolated: false })
                .collect(),
        )
    }

    pub fn round(&mut self, mut orders: Vec<Order>) -> Result<()> {
        for order in &mut orders {
            let group = &self.groups[order.group];
            order.isolated = group.pair.is_some() && (order.isolated || !group.may_share());
        }
        // A worker keeps its weights while the shape stays, and its copies while the members do.
        // A side that is alone keeps its worker for as long as it is not left waiting.
        orders.sort_by_cached_key(|order| {
            let Group { backend, case, members, .. } = &self.groups[order.group];
            (
                *backend,
                order.isolated.then(|| members.clone()),
                case.shape,
                members.clone(),
                case.threads,
            )
        });
        let backend = |order: &Order| self.groups[order.group].backend;
        for of_runner in orders.chunk_by(|a, b| backend(a) == backend(b)).collect::<Vec<_>>() {
            let runner = Arc::clone(&self.groups[of_runner[0].group].runner);
            let started = runner.now();
            let mut round = runner.round();
            for &order in of_runner {
                self.time(order, &mut *round)?;
            }
            drop(round);
            self.spent += runner.now() - started;
        }
        Ok(())
    }

    fn time(&mut self, order: Order, round: &mut dyn Round) -> Result<()> {
        let group = &self.groups[order.group];
        let CaseId { shape, threads, .. } = group.case;
        progress::show(format!("timing {shape}/t{threads}, process {}", group.timings.len() + 1));
        match (&group.pair, order.isolated) {
            (Some(_), true) => self.time_isolated(order, round).map(drop),
            (Some(_), false) => self.time_together(order, round),
            (None, _) => {
                while !self.groups[order.group].members.is_empty()
                    && let Some(fault) = self.attempt(order, round)?
                {
                    self.groups[order.group].drop_out(fault);
                }
                Ok(())
            }
        }
    }

    /// Whichever side crashes in a shared process, the other may have caused it. But the patch's
    /// wrong answer stands, since it reads what it should not if the base can change it.
    fn time_together(&mut self, order: Order, round: &mut dyn Round) -> Result<()> {
        let Some(first) = self.attempt(order, round)? else { return Ok(()) };
        let group = &mut self.groups[order.group];
        if first.status == Status::Wrong
            && group.pair.as_ref().is_some_and(|pair| pair.new == first.subject)
        {
            group.drop_out(first);
            return Ok(());
        }
        if !self.time_isolated(Order { isolated: true, ..order }, round)? {
            return Ok(());
        }
        let mut faults = vec![first];
        while faults.len() < FAULTS_TO_CLASH
            && let Some(fault) = self.attempt(order, round)?
        {
            faults.push(fault);
        }
        let group = &mut self.groups[order.group];
        let Some(pair) = &mut group.pair else { return Ok(()) };
        let of_patch = faults.iter().position(|fault| fault.subject == pair.new);
        match of_patch {
            // It comes and goes, as a race does, so it is the patch's own.
            Some(index)
                if faults.len() < FAULTS_TO_CLASH || faults[index].status == Status::Wrong =>
            {
                group.drop_out(faults.swap_remove(index))
            }
            _ => {
                pair.base_transient_faults += faults.len();
                if pair.base_transient_faults >= FAULTS_TO_CLASH {
                    pair.clash = faults.pop();
                }
            }
        }
        Ok(())
    }

    /// Gives whether both sides ran. A base that faults is tried again.
    fn time_isolated(&mut self, order: Order, round: &mut dyn Round) -> Result<bool> {
        for tries in 1..=BASE_TRIES {
            let Some(fault) = self.attempt(order, round)? else { return Ok(true) };
            let group = &mut self.groups[order.group];
            match &mut group.pair {
                Some(pair) if fault.subject == pair.base => {
                    pair.base_failure = (tries == BASE_TRIES).then_some(fault)
                }
                _ => {
                    group.drop_out(fault);
                    break;
                }
            }
        }
        Ok(false)
    }

    /// Adds one timing to the group, or gives the fault that prevented it.
    fn attempt(
        &mut self,
        Order { group, time_slice, isolated }: Order,
        round: &mut dyn Round,
    ) -> Result<Option<Fault>> {
        let group = &mut self.groups[group];
        let base = group.pair.as_ref().map(|pair| pair.base);
        match round.time(Contest {
            members: &group.members,
            case: &group.case,
            time_slice,
            isolated,
            base,
            // No verdict rests on the ceiling, so a pair spends only its first process on it.
            with_ceiling: base.is_none() || group.timings.is_empty(),
        })? {
            Ok(mut timing) => {
                if self.gpu_state.as_ref().is_none_or(|worst| worst.throttled_by.is_none()) {
                    self.gpu_state = timing.gpu_state.take().or(self.gpu_state.take());
                }
                group.add(Timing { is_isolated: isolated, ..timing });
                Ok(None)
            }
            Err(fault) => {
                // A kernel timed earlier in that process is not this case's to fail.
                ensure!(
                    group.members.contains(&fault.subject),
                    "a kernel timed before {}: {fault}",
                    group.case
                );
                Ok(Some(fault))
            }
        }
    }
}
