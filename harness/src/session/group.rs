//! Variants that are timed together at one shape and thread count, and all their samples so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::gate::rank::{self, CallTimes};
use crate::gate::time::Sample;
use crate::runner::{Fault, Runner, Subject, SubjectId, Timing};
use crate::schema::{Backend, BytesPerSecond, Case, CaseId, Nanos, Rate, Standing};
use crate::stats::{median, paired_log_ratio};

pub struct Group {
    /// One member's case; the others' differ from it only in their kernel.
    pub case: CaseId,
    pub backend: Backend,
    pub runner: Arc<dyn Runner>,
    /// One that faults drops out.
    pub members: Vec<SubjectId>,
    /// One for each round.
    pub timings: Vec<Timing>,
    faults: Vec<Fault>,
    standings: BTreeMap<SubjectId, Standing>,
}

impl Group {
    pub fn new(case: &Case, first: &Subject) -> Self {
        Self {
            case: case.id.clone(),
            backend: case.backend,
            runner: Arc::clone(&first.runner),
            members: vec![first.id],
            timings: Vec::new(),
            faults: Vec::new(),
            standings: BTreeMap::new(),
        }
    }

    pub fn drop_out(&mut self, fault: Fault) {
        self.members.retain(|&member| member != fault.subject);
        self.faults.push(fault);
    }

    pub fn is_whole(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn has_had(&self, subject: SubjectId) -> bool {
        self.members.contains(&subject) || self.faults.iter().any(|fault| fault.subject == subject)
    }

    fn calls(&self, member: SubjectId) -> CallTimes<'_> {
        self.timings.iter().filter_map(|timing| Some(&timing.times.get(&member)?[..])).collect()
    }

    /// Each process's median call.
    pub fn process_times(&self, member: SubjectId) -> Vec<Nanos> {
        self.calls(member).into_iter().filter_map(median).filter_map(Nanos::new).collect()
    }

    /// One for each round that timed both.
    pub fn samples(&self, base: SubjectId, new: SubjectId) -> Vec<Sample> {
        let sample = |timing: &Timing| {
            let (base, new) = (timing.times.get(&base)?, timing.times.get(&new)?);
            let pairs_a_second = base.len() as f64 / timing.elapsed.as_secs_f64();
            Some(Sample { log_ratio: paired_log_ratio(base, new)?, pairs_a_second })
        };
        self.timings.iter().filter_map(sample).collect()
    }

    /// Ranks the members against each other, if they have been timed.
    pub fn rank(&mut self) {
        if !self.timings.is_empty() {
            let calls: Vec<CallTimes> =
                self.members.iter().map(|&member| self.calls(member)).collect();
            self.standings = self.members.iter().copied().zip(rank::rank(&calls)).collect();
        }
    }

    /// Writes all rounds into `member`'s case.
    pub fn fill(&self, member: SubjectId, case: &mut Case) {
        if let Some(fault) = self.faults.iter().find(|fault| fault.subject == member) {
            return case.set_status(fault.status, &fault.detail);
        }
        let Some(last) = self.timings.last() else { return };
        case.process_times_ns = self.process_times(member);
        case.time_ns = Nanos::median(&case.process_times_ns);
        case.time_source = last.source.clone().or(case.time_source.take());
        case.rate =
            case.time_ns.zip(case.rate.take()).map(|(time, rate)| Rate::of(time, rate.unit));
        case.bytes_per_second =
            case.bytes_expected.zip(case.time_ns).and_then(|(bytes, time)| bytes.per(time));
        case.standing = self.standings.get(&member).copied();
        self.fill_ceiling(member, case);
    }

    fn fill_ceiling(&self, member: SubjectId, case: &mut Case) {
        let (mut ceilings, mut shares) = (Vec::new(), Vec::new());
        // The share is taken within a process, since the ceiling wanders from one to the next.
        for timing in &self.timings {
            let typical = |values: &BTreeMap<SubjectId, Vec<f64>>| median(values.get(&member)?);
            if let Some((time, ceiling)) = typical(&timing.times).zip(typical(&timing.ceilings)) {
                ceilings.push(ceiling);
                shares
                    .extend(case.bytes_expected.map(|bytes| bytes.0 as f64 * 1e9 / time / ceiling));
            }
        }
        let peaks: Vec<f64> =
            self.timings.iter().filter_map(|timing| median(&timing.peaks)).collect();
        case.ceiling_bytes_per_second = median(&ceilings).and_then(BytesPerSecond::new);
        case.ceiling_share = median(&shares);
        case.peak_bytes_per_second = median(&peaks).and_then(BytesPerSecond::new);
    }
}
