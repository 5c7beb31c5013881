//! The loop that adds fresh processes wherever an answer is still open.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::group::Group;
use super::sampler::Sampler;
use crate::gate::stored;
use crate::gate::time::{CONFIRMING_PROCESSES, Judgement, MIN_PROCESSES, Rule};
use crate::runner::Subject;
use crate::schema::{Case, CaseId, Fraction};

/// Each side's time in a process. Later processes get longer: a case that is still open is noisy,
/// and starting a process costs as much as timing in it.
const FIRST_SHARE: Duration = Duration::from_millis(20);
const LONGEST_SHARE: Duration = Duration::from_millis(60);
/// For a case with nothing to be held against.
const BRIEF_SHARE: Duration = Duration::from_millis(8);
const ENOUGH_TO_CONFIRM: usize = MIN_PROCESSES + CONFIRMING_PROCESSES;
/// Without `--budget`.
const MOST_PROCESSES: usize = 40;
const LEAST_BUDGET: Duration = Duration::from_secs(20);
const BUDGET_A_CASE: Duration = Duration::from_millis(2500);

/// A case of the new side that is to be timed.
pub struct Question<'a> {
    pub case: &'a Case,
    pub subject: &'a Subject,
    /// With none, it is timed once and briefly.
    pub against: Option<Against<'a>>,
    pub limit: Fraction,
}

pub enum Against<'a> {
    Subject(&'a Subject),
    Record(&'a Case),
}

pub struct Answers {
    pub judgements: BTreeMap<CaseId, Judgement>,
    pub sampler: Sampler,
}

/// The budget of false alarms is the whole suite's, of which this run is one of `shards` parts.
pub fn answer(questions: &[Question], budget: Option<Duration>, shards: usize) -> Result<Answers> {
    let mut sampler = Sampler::default();
    let mut open = Vec::new();
    for question in questions {
        let Some(against) = &question.against else {
            sampler.add_to_contest(question.case, question.subject);
            continue;
        };
        let group = sampler.add_group(question.case, question.subject);
        if let Against::Subject(base) = against {
            sampler.groups[group].members.insert(0, base.id);
        }
        open.push((question, group));
    }
    sampler.time_contests(BRIEF_SHARE)?;
    sampler.spent = Duration::ZERO;

    let cases = open.len();
    let mut judgements = BTreeMap::new();
    for round in 0.. {
        if open.is_empty() || is_spent(budget, cases, round, sampler.spent) {
            break;
        }
        let share = FIRST_SHARE * (1 + round / (ENOUGH_TO_CONFIRM + 1)) as u32;
        sampler.round(open.iter().map(|&(_, group)| group).collect(), share.min(LONGEST_SHARE))?;
        open.retain(|&(question, group)| {
            let Some(judgement) = question.judge(&sampler.groups[group], cases * shards) else {
                return false;
            };
            judgements.insert(question.case.id.clone(), judgement);
            judgement.is_open
        });
    }
    Ok(Answers { judgements, sampler })
}

fn is_spent(budget: Option<Duration>, cases: usize, rounds: usize, spent: Duration) -> bool {
    match budget {
        Some(budget) => rounds > 0 && spent >= budget,
        // However slow the kernels, the default leaves room to confirm a plain regression.
        None if rounds <= ENOUGH_TO_CONFIRM => false,
        None => rounds >= MOST_PROCESSES || spent >= LEAST_BUDGET.max(BUDGET_A_CASE * cases as u32),
    }
}

impl Question<'_> {
    /// `None` once a side has faulted.
    fn judge(&self, group: &Group, cases: usize) -> Option<Judgement> {
        if !group.is_whole() {
            return None;
        }
        match self.against.as_ref()? {
            Against::Subject(base) => Some(
                Rule { limit: self.limit, cases }.judge(&group.samples(base.id, self.subject.id)),
            ),
            Against::Record(recorded) => {
                let mut now = self.case.clone();
                group.fill(self.subject.id, &mut now);
                stored::judge_growing(recorded, &now, self.limit)
            }
        }
    }
}
