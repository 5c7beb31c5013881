//! Variants that are timed together at one shape and thread count, and all their samples so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::gate::mean::PairSums;
use crate::gate::paired::{Launch, Sample};
use crate::gate::rank::{self, CallTimes};
use crate::runner::{Fault, Readings, Runner, Subject, SubjectId, Timing};
use crate::schema::{Backend, Bound, BytesPerSecond, Case, CaseId, Nanos, Rate, Standing};
use crate::stats::{median, paired_log_ratio};

/// A process whose typical read is slower than this share of the quick ones was fighting for its
/// cores, and shows nothing of the memory.
const COLLAPSED_BELOW: f64 = 0.5;

pub struct Group {
    /// One member's case; the others' differ from it only in their kernel.
    pub case: CaseId,
    pub backend: Backend,
    pub runner: Arc<dyn Runner>,
    /// One that faults drops out.
    pub members: Vec<SubjectId>,
    /// Present where the members are a base and a patch.
    pub pair: Option<Pair>,
    pub timings: Vec<Timing>,
    reads_memory: bool,
    faults: Vec<Fault>,
    standings: BTreeMap<SubjectId, Standing>,
}

pub struct Pair {
    pub base: SubjectId,
    pub new: SubjectId,
    /// One for each timing.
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

    pub fn add(&mut self, timing: Timing, is_isolated: bool) {
        if let Some(pair) = &mut self.pair {
            pair.samples.extend(sample(&timing, pair.base, pair.new, is_isolated));
        }
        self.timings.push(timing);
    }

    pub fn drop_out(&mut self, fault: Fault) {
        self.members.retain(|&member| member != fault.subject);
        self.faults.push(fault);
    }

    pub fn is_whole(&self) -> bool {
        self.faults.is_empty()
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

    /// Forgets the figures of shared processes, where those were found to mislead.
    pub fn keep_only_apart(&mut self) {
        if let Some(pair) = &self.pair {
            let mut samples = pair.samples.iter();
            self.timings.retain(|_| samples.next().is_some_and(|sample| sample.is_isolated));
        }
    }

    /// Writes all rounds into `member`'s case.
    pub fn fill(&self, member: SubjectId, case: &mut Case) {
        if let Some(fault) = self.faults.iter().find(|fault| fault.subject == member) {
            return case.set_status(fault.status, &fault.detail);
        }
        let Some(last) = self.timings.last() else { return };
        let by_process = |values: fn(&Readings) -> &[f64]| -> Vec<Nanos> {
            self.readings(member)
                .filter_map(|readings| Nanos::new(median(values(readings))?))
                .collect()
        };
        case.process_times_ns = by_process(|readings| &readings.times);
        case.time_ns = Nanos::median(&case.process_times_ns);
        case.launch_ns = Nanos::median(&by_process(|readings| &readings.launches));
        case.time_source = last.source.clone().or(case.time_source.take());
        case.rate =
            case.time_ns.zip(case.rate.take()).map(|(time, rate)| Rate::of(time, rate.unit));
        case.bytes_per_second =
            case.bytes_expected.zip(case.time_ns).and_then(|(bytes, time)| bytes.per(time));
        case.operations_per_second = case
            .work
            .operation_count
            .zip(case.time_ns)
            .map(|(count, time)| count * 1e9 / time.get());
        case.standing = self.standings.get(&member).copied();
        if let Some(readings) =
            self.readings(member).find(|readings| !readings.left_running.is_empty())
        {
            case.left_running = readings.left_running.clone();
        }
        if self.reads_memory {
            self.fill_ceiling(member, case);
        }
    }

    /// The least rate at which a process's reads still show the memory.
    fn least_ceiling(&self, member: SubjectId) -> Option<f64> {
        let mut rates: Vec<f64> =
            self.readings(member).flat_map(|readings| readings.ceilings.clone()).collect();
        rates.sort_by(f64::total_cmp);
        Some(COLLAPSED_BELOW * rates.get(rates.len() * 9 / 10)?)
    }

    pub fn has_collapsed_ceiling(&self) -> bool {
        self.reads_memory
            && self.members.iter().any(|&member| {
                let least = self.least_ceiling(member);
                self.readings(member).any(|readings| median(&readings.ceilings) < least)
            })
    }

    fn fill_ceiling(&self, member: SubjectId, case: &mut Case) {
        let Some(least) = self.least_ceiling(member) else { return };
        let (mut ceilings, mut shares) = (Vec::new(), Vec::new());
        // The share is taken within a process, since the ceiling wanders from one to the next.
        for readings in self.readings(member) {
            if let Some((time, ceiling)) = median(&readings.times).zip(median(&readings.ceilings))
                && ceiling >= least
            {
                ceilings.push(ceiling);
                shares
                    .extend(case.bytes_expected.map(|bytes| bytes.0 as f64 * 1e9 / time / ceiling));
            }
        }
        let peaks: Vec<f64> =
            self.timings.iter().filter_map(|timing| median(&timing.peaks)).collect();
        case.ceiling_bytes_per_second = median(&ceilings).and_then(BytesPerSecond::new);
        case.ceiling_share =
            median(&shares).filter(|_| case.work.bound.is_none_or(|bound| bound == Bound::Memory));
        case.peak_bytes_per_second = median(&peaks).and_then(BytesPerSecond::new);
    }
}

fn sample(timing: &Timing, base: SubjectId, new: SubjectId, is_isolated: bool) -> Option<Sample> {
    let (base, new) = (timing.members.get(&base)?, timing.members.get(&new)?);
    let log_ratio = paired_log_ratio(&base.times, &new.times)?;
    let pair_time = median(&base.times)? + median(&new.times)?;
    let launch = |side: &Readings| {
        Some(Launch { host: median(&side.launches)?, device: median(&side.times)? })
    };
    Some(Sample {
        log_ratio,
        busy: base.times.len() as f64 * pair_time / timing.elapsed.as_nanos().max(1) as f64,
        sums: PairSums::of(base.means(), new.means(), log_ratio),
        launches: launch(base).zip(launch(new)).map(Into::into),
        is_isolated,
    })
}
