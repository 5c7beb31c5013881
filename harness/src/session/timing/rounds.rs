//! The loop that adds fresh processes wherever an answer is still open.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;

use super::group::Group;
use super::sampler::{Order, Sampler};
use super::schedule::{Process, Progress};
use crate::gate::exact;
use crate::gate::stored::{self, StoredLimit};
use crate::gate::timing::{self, Decision, MIN_ISOLATED, Rule, Tests, looks};
use crate::runner::{BRIEF_SLICE, Subject};
use crate::schema::{Backend, Case, CaseId, Fraction, Verdict};
use crate::session::options::CompareOptions;

/// Without `--budget`, timing may take the larger of these, and always has room for two looks.
const LEAST_BUDGET: Duration = Duration::from_secs(15);
const BUDGET_A_CASE: Duration = Duration::from_millis(2500);

/// A case of the new side that is to be timed.
pub struct Question<'a> {
    pub case: &'a Case,
    pub subject: &'a Subject,
    /// A case that is held against nothing is timed once and briefly.
    pub against: Option<Against<'a>>,
}

#[derive(Clone, Copy)]
pub enum Against<'a> {
    Subject(&'a Subject, Fraction),
    Record(&'a Case, StoredLimit),
}

pub struct Answers {
    pub decisions: BTreeMap<CaseId, Decision>,
    pub sampler: Sampler,
}

/// A question that is held against something, and what its processes have shown so far.
struct Inquiry<'a> {
    question: &'a Question<'a>,
    against: Against<'a>,
    group: usize,
    tests: Option<Tests>,
    decision: Option<Decision>,
    /// It is a measure that has had one value on each side so far.
    is_exact: bool,
}

/// The budget of false alarms is the whole suite's, of which this run is one of `shards` parts.
pub fn answer(questions: &[Question], options: &CompareOptions, shards: usize) -> Result<Answers> {
    let mut sampler = Sampler::default();
    let mut inquiries = Vec::new();
    for question in questions {
        let Some(against) = question.against else {
            sampler.add_to_contest(question.case, question.subject);
            continue;
        };
        let base = match against {
            Against::Subject(base, _) => Some(base.id),
            Against::Record(..) => None,
        };
        let group = sampler.add_group(question.case, question.subject, base);
        inquiries.push(Inquiry {
            question,
            against,
            group,
            tests: None,
            decision: None,
            is_exact: false,
        });
    }
    sampler.time_contests(BRIEF_SLICE)?;
    sampler.spent = Duration::ZERO;

    let all = inquiries.len();
    // An exact measure raises no false alarm and needs no time, so it takes no part of either budget.
    let (mut cases, mut closed_exact) = (all, 0);
    let mut open = Vec::from_iter(&mut inquiries);
    for round in 0.. {
        let left = time_left(options, cases, round, sampler.spent);
        let noisy = open.iter().filter(|inquiry| !inquiry.is_exact).count();
        let most_slice = left.map(|left| left / (2 * noisy.max(1) as u32));
        let (mut orders, mut runs) = (Vec::new(), BTreeSet::new());
        open.sort_by_key(|inquiry| inquiry.is_exact);
        open.retain(|inquiry| {
            let group = &sampler.groups[inquiry.group];
            let order = match inquiry.is_exact {
                true => inquiry.order_exact(group, runs.contains(&inquiry.run()), most_slice),
                false => inquiry.order(group, options, most_slice),
            };
            closed_exact += usize::from(inquiry.is_exact && order.is_none());
            runs.extend(order.map(|_| inquiry.run()));
            orders.extend(order);
            order.is_some()
        });
        if orders.is_empty() {
            break;
        }
        sampler.round(orders)?;
        for inquiry in &mut open {
            inquiry.update(&sampler.groups[inquiry.group], cases * shards);
        }
        cases = (all - closed_exact - open.iter().filter(|one| one.is_exact).count()).max(1);
    }
    let mut decisions = BTreeMap::new();
    for Inquiry { question, group, tests, decision, .. } in inquiries {
        if tests.is_some_and(|tests| tests.is_isolated) {
            sampler.groups[group].keep_only_isolated();
        }
        let decision = decision.unwrap_or(Decision::new(Verdict::Inconclusive, None));
        decisions.insert(question.case.id.clone(), decision);
    }
    Ok(Answers { decisions, sampler })
}

/// Gives `None` while no budget applies.
fn time_left(
    options: &CompareOptions,
    cases: usize,
    round: usize,
    spent: Duration,
) -> Option<Duration> {
    let by_default = LEAST_BUDGET.max(BUDGET_A_CASE * cases as u32);
    let budget = options.budget.or((round >= looks::SECOND + MIN_ISOLATED).then_some(by_default));
    Some(budget?.saturating_sub(spent))
}

impl Inquiry<'_> {
    fn update(&mut self, group: &Group, cases: usize) {
        let exact = self.decide_exactly(group);
        self.is_exact = exact.is_some();
        match self.against {
            _ if self.is_exact => (self.tests, self.decision) = (None, exact),
            Against::Subject(_, limit) => {
                self.tests = group.test(Rule { limit, cases });
                self.decision = self.tests.as_ref().map(timing::decide);
            }
            Against::Record(recorded, limit) => {
                let now = group.measured(self.question.subject.id, self.question.case);
                self.decision = stored::decide_at_look(recorded, &now, limit);
            }
        }
    }

    fn decide_exactly(&self, group: &Group) -> Option<Decision> {
        let Question { case, subject, .. } = self.question;
        case.measure.as_ref()?;
        let now = group.measured(subject.id, case);
        match self.against {
            Against::Subject(base, limit) => {
                exact::decide(&group.measured(base.id, case), &now, limit)
            }
            Against::Record(recorded, limit) => exact::decide(recorded, &now, limit.own),
        }
    }

    /// It is equal for cases whose figures come from the same runs of a command.
    fn run(&self) -> (CaseId, bool) {
        let Question { case, subject, .. } = self.question;
        (case.id.run(), subject.runner.is_traced(subject.id, &case.id))
    }

    /// An exact measure asks for only the first look. After that it reads the runs that are made
    /// anyway, since a coarse figure can repeat a few times by chance.
    fn order_exact(
        &self,
        group: &Group,
        is_run: bool,
        most_slice: Option<Duration>,
    ) -> Option<Order> {
        let is_early = group.timings.len() < looks::FIRST && most_slice != Some(Duration::ZERO);
        let order = Order { group: self.group, time_slice: BRIEF_SLICE, isolated: true };
        (group.fault().is_none() && (is_early || is_run)).then_some(order)
    }

    /// A run of a command is a single sample, so the default budget often holds too few to rule a
    /// slowdown out. Rather than fail for that, it goes on from look to look.
    fn may_overrun(&self, processes: usize, options: &CompareOptions) -> bool {
        let bound = self.decision.as_ref().and_then(|decision| decision.slowdown_bound);
        let is_due = |slowdown: Fraction| {
            looks::at_or_after(processes) != processes
                || bound.is_none_or(|bound| bound >= slowdown.0)
        };
        self.question.case.backend == Backend::Command
            && options.budget.is_none()
            && options.rule_out.is_some_and(is_due)
    }

    /// `most_slice` is this case's part of what is left of the budget.
    fn order(
        &self,
        group: &Group,
        options: &CompareOptions,
        most_slice: Option<Duration>,
    ) -> Option<Order> {
        if group.fault().is_some() {
            return None;
        }
        let (processes, isolated) = group.count_processes(self.tests.as_ref());
        let progress = Progress {
            processes,
            isolated,
            tests: self.tests.as_ref(),
            decision: self.decision.as_ref(),
            limit: match self.against {
                Against::Subject(_, limit) => limit,
                Against::Record(_, limit) => limit.widened(),
            },
            rule_out: options.rule_out,
            most_processes: options.budget.map_or(looks::LAST_BY_DEFAULT, |_| usize::MAX),
            is_budget_spent: most_slice == Some(Duration::ZERO)
                && !self.may_overrun(processes, options),
        };
        let process = progress.next()?;
        Some(Order {
            group: self.group,
            time_slice: progress.time_slice(process, most_slice),
            isolated: process == Process::Isolated || isolated.is_none(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::fake::{FakeRunner, Script};
    use crate::schema::{Shape, Status};

    #[test]
    fn a_noisy_command_outlasts_the_default_budget_only_to_rule_a_slowdown_out() {
        let slowdown = Fraction(0.1);
        let bound = |rule_out: Option<Fraction>| {
            let runner = FakeRunner::quiet();
            let base = runner.add(Script::steady(1e9));
            let wobble = [0.88, 1.12, 0.94, 1.06];
            let subject = runner.add(Script::new(move |call| Ok(1e9 * wobble[call.process % 4])));
            let id = CaseId::new("bench", Shape::NONE, 1);
            let case = Case::unmeasured(id, Backend::Command, Status::Ok, None);
            let against = Some(Against::Subject(&base, slowdown));
            let question = Question { case: &case, subject: &subject, against };
            let options = CompareOptions { rule_out, ..CompareOptions::default() };
            let answers = answer(&[question], &options, 1).unwrap();
            answers.decisions[&case.id].slowdown_bound.unwrap()
        };
        assert!(bound(None) > slowdown.0);
        assert!(bound(Some(slowdown)) < slowdown.0);
    }
}
