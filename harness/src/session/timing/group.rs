//! Variants that are timed together at one shape and thread count, and all their samples so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::gate::finding::Finding;
use crate::gate::rank::{self, CallTimes};
use crate::gate::timing::{Launch, PairSums, Rule, Sample, Tests};
use crate::runner::{Fault, Readings, Runner, Subject, SubjectId, Timing};
use crate::schema::{Backend, Case, CaseId, Standing};
use crate::stats::{median, paired_log_ratio};

pub struct Group {
    /// This is one member's case. The others' differ from it only in their kernel.
    pub case: CaseId,
    pub backend: Backend,
    pub runner: Arc<dyn Runner>,
    /// A member that faults drops out.
    pub members: Vec<SubjectId>,
    /// It is present where the members are a base and a patch.
    pub pair: Option<Pair>,
    pub timings: Vec<Timing>,
    pub(super) reads_memory: bool,
    pub(super) faults: Vec<Fault>,
    pub(super) standings: BTreeMap<SubjectId, Standing>,
}

pub struct Pair {
    pub base: SubjectId,
    pub new: SubjectId,
    pub samples: Vec<Sample>,
    /// How often the base has faulted beside the patch, and then not again.
    pub base_transient_faults: usize,
    /// What happened when the two shared a process, if that is why they no longer do.
    pub clash: Option<Fault>,
    /// What the base did every time that it was tried alone.
    pub base_failure: Option<Fault>,
}

impl Group {
    pub fn new(case: &Case, first: &Subject, base: Option<SubjectId>) -> Self {
        let pair = |base| Pair {
            base,
            new: first.id,
            samples: Vec::new(),
            base_transient_faults: 0,
            clash: None,
            base_failure: None,
        };
        Self {
            case: case.id.clone(),
            backend: case.backend,
            runner: Arc::clone(&first.runner),
            members: base.into_iter().chain([first.id]).collect(),
            pair: base.map(pair),
            timings: Vec::new(),
            reads_memory: !case.work.is_mostly_cached,
            faults: Vec::new(),
            standings: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, timing: Timing) {
        if let Some(pair) = &mut self.pair {
            pair.samples.extend(sample(&timing, pair.base, pair.new));
        }
        self.timings.push(timing);
    }

    pub fn drop_out(&mut self, fault: Fault) {
        self.members.retain(|&member| member != fault.subject);
        self.faults.push(fault);
    }

    /// What ended its timing, if anything did.
    pub fn fault(&self) -> Option<&Fault> {
        self.faults.first().or(self.pair.as_ref().and_then(|pair| pair.base_failure.as_ref()))
    }

    pub fn has_had(&self, subject: SubjectId) -> bool {
        self.members.contains(&subject) || self.faults.iter().any(|fault| fault.subject == subject)
    }

    pub fn readings(&self, member: SubjectId) -> impl Iterator<Item = &Readings> {
        self.timings.iter().filter_map(move |timing| timing.members.get(&member))
    }

    /// Ranks the members against each other, if they have been timed.
    pub fn rank(&mut self) {
        if !self.timings.is_empty() {
            let calls = |&member: &SubjectId| {
                self.readings(member).map(|readings| &readings.times[..]).collect()
            };
            let calls: Vec<CallTimes> = self.members.iter().map(calls).collect();
            self.standings = self.members.iter().copied().zip(rank::rank(&calls)).collect();
        }
    }

    /// Tests the pair's samples, once there are enough of them.
    pub fn test(&self, rule: Rule) -> Option<Tests> {
        let pair = self.pair.as_ref()?;
        Tests::run(rule, &pair.samples, pair.clash.is_none())
    }

    pub fn may_share(&self) -> bool {
        self.pair.as_ref().is_some_and(|pair| pair.clash.is_none())
            && self.runner.can_share(&self.members)
    }

    /// Counts the processes that the typical ratio rests on, and the isolated ones beside them.
    pub fn count_processes(&self, tests: Option<&Tests>) -> (usize, Option<usize>) {
        if self.pair.is_none() {
            return (self.timings.len(), None);
        }
        let isolated = self.timings.iter().filter(|timing| timing.is_isolated).count();
        if self.may_share() && tests.is_none_or(|tests| !tests.is_isolated) {
            (self.timings.len() - isolated, Some(isolated))
        } else {
            (isolated, None)
        }
    }

    /// Forgets the figures of shared processes, where those were found to mislead.
    pub fn keep_only_isolated(&mut self) {
        self.timings.retain(|timing| timing.is_isolated);
    }

    /// What the way in which a pair had to be timed says of its verdict.
    pub fn findings(&self) -> Vec<Finding> {
        let Some(pair) = &self.pair else { return Vec::new() };
        let mut findings = Vec::new();
        if let Some(fault) = &pair.clash {
            let side = if fault.subject == pair.base { "the base" } else { "the patch" };
            findings.push(Finding::remark(format!(
                "judged apart, since {side} fails only beside the other side: {fault}"
            )));
        }
        if let Some(fault) = &pair.base_failure {
            let why = format!("the base passed its check, and then failed every time: {fault}");
            findings.push(Finding::doubt(why));
        }
        let is_uncaptured = |member| self.readings(member).any(|readings| readings.is_uncaptured);
        if is_uncaptured(pair.new) && !is_uncaptured(pair.base) {
            findings.push(Finding::doubt("unlike the base, it cannot be captured in a graph, and plain launches can hide a slower kernel"));
        }
        findings
    }

    /// Whether a pair of commands gave the very same figure in every run.
    pub fn is_constant(&self) -> bool {
        let readings = self.timings.iter().flat_map(|timing| timing.members.values());
        let mut figures = readings.flat_map(|readings| &readings.times);
        self.backend == Backend::Command
            && self.pair.is_some()
            && figures.next().is_some_and(|first| figures.all(|figure| figure == first))
    }
}

fn sample(timing: &Timing, base: SubjectId, new: SubjectId) -> Option<Sample> {
    let (base, new) = (timing.members.get(&base)?, timing.members.get(&new)?);
    let log_ratio = paired_log_ratio(&base.times, &new.times)?;
    let launch =
        |side: &Readings| Some(Launch { host: side.launch?, device: median(&side.times)? });
    Some(Sample {
        log_ratio,
        sums: PairSums::new(base.means(), new.means(), base.calls.min(new.calls), log_ratio),
        elapsed: timing.elapsed,
        launches: launch(base).zip(launch(new)).map(Into::into),
        is_isolated: timing.is_isolated,
    })
}
