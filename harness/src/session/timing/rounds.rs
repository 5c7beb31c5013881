//! The loop that adds fresh processes wherever an answer is still open.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::group::{Group, Pair};
use super::sampler::{Order, Sampler};
use crate::gate::paired;
use crate::gate::stored::{self, StoredLimit};
use crate::gate::time::{CONFIRMING_PROCESSES, Judgement, MIN_PROCESSES, Rule};
use crate::runner::{BRIEF_SLICE, Subject};
use crate::schema::{Backend, Case, CaseId, Fraction, Verdict};
use crate::session::options::CompareOptions;

/// Each side's time in a process. Later processes get longer: a case that is still open is noisy,
/// and starting a process costs as much as timing in it.
const FIRST_SHARE: Duration = Duration::from_millis(20);
const LONGEST_SHARE: Duration = Duration::from_millis(60);
/// For a case that may have rare slow calls.
const SHARE_FOR_RARE_CALLS: Duration = Duration::from_millis(100);
/// One of them has each side alone.
const ROUNDS_TO_CONFIRM: usize = MIN_PROCESSES + CONFIRMING_PROCESSES + 1;
/// Without `--budget`.
const MOST_ROUNDS: usize = 41;
const LEAST_BUDGET: Duration = Duration::from_secs(15);
const BUDGET_A_CASE: Duration = Duration::from_millis(2500);

/// A case of the new side that is to be timed.
pub struct Question<'a> {
    pub case: &'a Case,
    pub subject: &'a Subject,
    /// With none, it is timed once and briefly.
    pub against: Option<Against<'a>>,
}

pub enum Against<'a> {
    Subject(&'a Subject, Fraction),
    Record(&'a Case, StoredLimit),
}

pub struct Answers {
    pub judgements: BTreeMap<CaseId, Judgement>,
    pub sampler: Sampler,
}

/// The budget of false alarms is the whole suite's, of which this run is one of `shards` parts.
pub fn answer(questions: &[Question], options: &CompareOptions, shards: usize) -> Result<Answers> {
    let mut sampler = Sampler::default();
    let mut asked = Vec::new();
    for question in questions {
        let Question { case, subject, against } = question;
        match against {
            Some(Against::Subject(base, _)) => {
                asked.push((question, sampler.add_group(case, subject, Some(base.id))))
            }
            Some(Against::Record(..)) => {
                asked.push((question, sampler.add_group(case, subject, None)))
            }
            None => sampler.add_to_contest(case, subject),
        }
    }
    sampler.time_contests(BRIEF_SLICE)?;
    sampler.spent = Duration::ZERO;

    let mut judgements: BTreeMap<CaseId, Judgement> = BTreeMap::new();
    let mut open = asked.clone();
    let mut extra_rounds = 0;
    for round in 0.. {
        if is_spent(options.budget, asked.len(), round, sampler.spent) {
            // A slowdown that has shown itself is not let through for want of a process.
            open.retain(|(question, _)| {
                let Judgement { is_alarming, is_suspect, .. } = judgements[&question.case.id];
                (is_alarming && round < ROUNDS_TO_CONFIRM)
                    || (is_suspect && extra_rounds < CONFIRMING_PROCESSES)
            });
            extra_rounds += 1;
        }
        if open.is_empty() {
            break;
        }
        let orders = open
            .iter()
            .map(|&(question, group)| order(group, round, judgements.get(&question.case.id)));
        sampler.round(orders.collect())?;
        open.retain(|&(question, group)| {
            let Some(judgement) = question.judge(&sampler.groups[group], asked.len() * shards)
            else {
                return false;
            };
            let is_open = judgement.is_open
                || options.rule_out.is_some_and(|slowdown| may_yet_rule_out(&judgement, slowdown));
            judgements.insert(question.case.id.clone(), judgement);
            is_open
                && sampler.groups[group]
                    .pair
                    .as_ref()
                    .is_none_or(|pair| pair.base_failure.is_none())
        });
    }
    for (question, group) in asked {
        if judgements.get(&question.case.id).is_some_and(|judgement| judgement.is_of_apart) {
            sampler.groups[group].keep_only_apart();
        }
    }
    Ok(Answers { judgements, sampler })
}

fn order(group: usize, round: usize, so_far: Option<&Judgement>) -> Order {
    let mut time_slice =
        (FIRST_SHARE * (1 + round / (ROUNDS_TO_CONFIRM + 1)) as u32).min(LONGEST_SHARE);
    // Chance alone gives many hints in the first few calls.
    if round >= MIN_PROCESSES && so_far.is_some_and(|judgement| judgement.wants_more_calls) {
        time_slice = SHARE_FOR_RARE_CALLS;
    }
    Order { group, time_slice, isolated: so_far.is_some_and(|judgement| judgement.wants_apart) }
}

fn is_spent(budget: Option<Duration>, cases: usize, rounds: usize, spent: Duration) -> bool {
    match budget {
        Some(budget) => rounds > 0 && spent >= budget,
        // However slow the kernels, the default leaves room to confirm a plain regression.
        None if rounds <= ROUNDS_TO_CONFIRM => false,
        None => rounds >= MOST_ROUNDS || spent >= LEAST_BUDGET.max(BUDGET_A_CASE * cases as u32),
    }
}

/// Under a limit wider than `slowdown`, a case can be `same` and still need more processes.
fn may_yet_rule_out(judgement: &Judgement, slowdown: Fraction) -> bool {
    let straddles =
        |change: crate::schema::Change| change.low < slowdown.0 && slowdown.0 <= change.high;
    judgement.verdict == Verdict::Same && judgement.change.is_some_and(straddles)
}

impl Question<'_> {
    /// `None` once the new side has faulted.
    fn judge(&self, group: &Group, cases: usize) -> Option<Judgement> {
        if !group.is_whole() {
            return None;
        }
        match *self.against.as_ref()? {
            Against::Subject(_, limit) => {
                Some(judge_pair(Rule { limit, cases }, group, group.pair.as_ref()?))
            }
            Against::Record(recorded, limit) => {
                let mut now = self.case.clone();
                group.fill(self.subject.id, &mut now);
                stored::judge_growing(recorded, &now, limit)
            }
        }
    }
}

fn judge_pair(rule: Rule, group: &Group, pair: &Pair) -> Judgement {
    let mut judgement = paired::judge(rule, &pair.samples, pair.clash.is_none());
    if let Some(fault) = &pair.clash {
        let side = if fault.subject == pair.base { "the base" } else { "the patch" };
        judgement
            .notes
            .push(format!("judged apart, since {side} fails only beside the other side: {fault}"));
    }
    if let Some(fault) = &pair.base_failure {
        judgement.hold(format!("the base passed its check, and then failed every time: {fault}"));
    }
    let is_uncaptured = |member| group.readings(member).any(|readings| readings.is_uncaptured);
    if is_uncaptured(pair.new) && !is_uncaptured(pair.base) {
        let is_open = judgement.is_open;
        judgement.hold("unlike the base, it cannot be captured in a graph, and plain launches can hide a slower kernel".to_owned());
        judgement.is_open = is_open;
    }
    let mut figures = group
        .timings
        .iter()
        .flat_map(|timing| timing.members.values())
        .flat_map(|readings| &readings.times);
    if group.backend == Backend::Command
        && let Some(first) = figures.next()
        && figures.all(|figure| figure == first)
    {
        judgement.is_constant = true;
    }
    judgement
}
