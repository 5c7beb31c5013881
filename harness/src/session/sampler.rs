//! Times groups, one round of fresh processes at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::group::Group;
use crate::progress;
use crate::runner::{Round, Subject};
use crate::schema::{Backend, Case, CaseId, GpuState};

#[derive(Default)]
pub struct Sampler {
    pub groups: Vec<Group>,
    /// The worst seen.
    pub gpu_state: Option<GpuState>,
    /// On all rounds so far.
    pub spent: Duration,
    /// The group of each contest.
    contests: BTreeMap<(Backend, CaseId), usize>,
}

impl Sampler {
    /// Gives the new group's index.
    pub fn add_group(&mut self, case: &Case, first: &Subject) -> usize {
        self.groups.push(Group::new(case, first));
        self.groups.len() - 1
    }

    /// Puts a case in the one group of all that do the same work, and so share one ring of copies.
    pub fn add_to_contest(&mut self, case: &Case, subject: &Subject) {
        match self.contests.get(&case.contest()) {
            Some(&group) => self.groups[group].members.push(subject.id),
            None => {
                let group = self.add_group(case, subject);
                self.contests.insert(case.contest(), group);
            }
        }
    }

    pub fn time_contests(&mut self, share: Duration) -> Result<()> {
        self.round(self.contests.values().copied().collect(), share)
    }

    /// Times these groups once, each member for about `share`.
    pub fn round(&mut self, mut groups: Vec<usize>, share: Duration) -> Result<()> {
        // A worker keeps its weights while the shape stays, and its copies while the members do.
        groups.sort_by_cached_key(|&index| {
            let Group { backend, case, members, .. } = &self.groups[index];
            (*backend, case.shape, members.clone(), case.threads)
        });
        let by_runner = groups.chunk_by(|&a, &b| self.groups[a].backend == self.groups[b].backend);
        for of_runner in by_runner.collect::<Vec<_>>() {
            let runner = Arc::clone(&self.groups[of_runner[0]].runner);
            let started = runner.now();
            let mut round = runner.round();
            for &index in of_runner {
                self.time(index, &mut *round, share)?;
            }
            drop(round);
            self.spent += runner.now() - started;
        }
        Ok(())
    }

    fn time(&mut self, index: usize, round: &mut dyn Round, share: Duration) -> Result<()> {
        let group = &mut self.groups[index];
        let CaseId { shape, threads, .. } = group.case;
        progress::show(format!("timing {shape}/t{threads}, process {}", group.timings.len() + 1));
        while !group.members.is_empty() {
            match round.time(&group.members, &group.case, share)? {
                Ok(mut timing) => {
                    if self.gpu_state.as_ref().is_none_or(|worst| worst.throttled_by.is_none()) {
                        self.gpu_state = timing.gpu_state.take().or(self.gpu_state.take());
                    }
                    group.timings.push(timing);
                    break;
                }
                Err(fault) => {
                    // A kernel timed earlier in that process is not this case's to fail.
                    ensure!(
                        group.members.contains(&fault.subject),
                        "a kernel timed before {}: {fault}",
                        group.case
                    );
                    group.drop_out(fault);
                }
            }
        }
        Ok(())
    }
}
