//! Which process an open case gets next, and how long that process times for.
//!
//! A case is tested only at the looks. Between them it goes on, whatever its samples show so far.

use std::time::Duration;

use crate::gate::timing::{Decision, Guard, MIN_ISOLATED, Side, Tests, looks};
use crate::schema::{Fraction, Verdict};

/// Each process has a bias of its own, so many short ones tell more than a few long ones.
const FIRST_SLICE: Duration = Duration::from_millis(8);
/// A case that is open after the first look is noisy, and longer slices then pay.
const SLICE_A_PROCESS: Duration = Duration::from_millis(2);
const LONGEST_SLICE: Duration = Duration::from_millis(60);
/// Isolated sides alternate in turns of several calls, so they need longer for as many pairs.
const ISOLATED_SLICE: Duration = Duration::from_millis(12);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
    /// It counts towards the typical ratio. The sides share it if they can.
    Deciding,
    /// Each side has a process to itself, for the guard on shared state.
    Isolated,
}

/// What is known of a case, and what the user allows it.
pub struct Progress<'a> {
    /// How many deciding processes there have been.
    pub processes: usize,
    /// How many isolated ones there have been beside those, where the deciding ones are shared.
    pub isolated: Option<usize>,
    /// A case that is held against a record has a decision and no tests.
    pub tests: Option<&'a Tests>,
    pub decision: Option<&'a Decision>,
    pub limit: Fraction,
    pub rule_out: Option<Fraction>,
    pub most_processes: usize,
    pub is_budget_spent: bool,
}

impl Progress<'_> {
    /// Gives `None` once the case is finished.
    pub fn next(&self) -> Option<Process> {
        let unfinished = self.rest_of_look();
        if self.is_budget_spent && !self.looks_slower() {
            return None;
        }
        // Past the budget, a case that looks slower finishes its look, or the second one.
        if unfinished.is_some() || (self.is_budget_spent && self.processes >= looks::SECOND) {
            return unfinished;
        }
        let objects = self.tests.is_some_and(|tests| tests.isolated_guard() == Guard::Objects);
        let most_isolated = if self.is_budget_spent { looks::SECOND } else { self.most_processes };
        let is_open = self.is_open();
        match self.isolated.filter(|&count| objects && count < most_isolated) {
            // While the typical ratio is open, it gets most of the processes.
            Some(count) if !is_open || 4 * count <= self.processes => Some(Process::Isolated),
            _ => (is_open && self.processes < self.most_processes).then_some(Process::Deciding),
        }
    }

    /// The first isolated process comes early and the second last, so that no one spell of noise
    /// is likely to cover both.
    fn rest_of_look(&self) -> Option<Process> {
        let is_look = |count: usize| looks::at_or_after(count) == count;
        match self.isolated {
            Some(0) if self.processes > 0 => Some(Process::Isolated),
            _ if !is_look(self.processes) => Some(Process::Deciding),
            Some(count) if count != MIN_ISOLATED && !is_look(count) => Some(Process::Isolated),
            _ => None,
        }
    }

    /// One process gives no test, so it cannot yet say that the case is not slower.
    fn looks_slower(&self) -> bool {
        let of_tests = self.tests.into_iter().flat_map(Tests::changes);
        let mut changes = of_tests.chain(self.decision.and_then(|decision| decision.change));
        self.decision.is_none() || changes.any(|change| change.estimate > self.limit.0)
    }

    /// Whether more deciding processes could change the answer.
    fn is_open(&self) -> bool {
        let Some(decision) = self.decision else { return true };
        let could_rule_out =
            self.rule_out.zip(decision.change).is_some_and(|(slowdown, change)| {
                decision.verdict == Verdict::Same
                    && (change.low..=change.high).contains(&slowdown.0)
            });
        let Some(tests) = self.tests else {
            return could_rule_out
                || (decision.verdict == Verdict::Inconclusive && decision.doubts.is_empty());
        };
        if [tests.mean_guard(), tests.launch_guard()].contains(&Guard::Objects) {
            return true;
        }
        match tests.typical.side {
            _ if decision.verdict == Verdict::Regressed => false,
            Side::Unknown => true,
            Side::Slower => false,
            Side::Under if tests.typical.change.estimate < -self.limit.0 => true,
            Side::Under | Side::Faster => could_rule_out || !tests.mean.coverage.is_enough(),
        }
    }

    /// How long each side is to be timed for. A slice is stretched for pairs only up to `most`.
    pub fn time_slice(&self, process: Process, most: Option<Duration>) -> Duration {
        let (look, is_isolated) = (looks::at_or_after(self.processes + 1), self.isolated.is_none());
        let least =
            if is_isolated || process == Process::Isolated { ISOLATED_SLICE } else { FIRST_SLICE };
        let usual = (SLICE_A_PROCESS * look as u32).clamp(least, LONGEST_SLICE);
        let Some(tests) = self.tests.filter(|_| process == Process::Deciding) else { return usual };
        let lacks_pairs = match tests.mean_guard() {
            Guard::Quiet => !tests.mean.coverage.is_enough() && !tests.typical.is_far(),
            Guard::Objects => true,
            Guard::Convicts => false,
        };
        // Half of what is lacking goes to one process, so that it meets even a stall with a long period.
        let parts = if look == self.processes + 1 { 2 } else { 4 };
        let stretched =
            (tests.mean.coverage.time_needed() / parts).min(most.unwrap_or(Duration::MAX));
        if lacks_pairs { usual.max(stretched) } else { usual }
    }
}
