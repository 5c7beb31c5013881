//! A case's figures, from all the rounds of its group.

use super::group::Group;
use crate::runner::{Readings, SubjectId};
use crate::schema::{Bound, BytesPerSecond, Case, Measure, Nanos, Rate};
use crate::stats::median;

/// A process whose typical read is slower than this fraction of the quick ones was fighting for its
/// cores, and shows nothing of the memory.
const COLLAPSED_BELOW: f64 = 0.5;

impl Group {
    /// Gives `member`'s case as it was `checked`, with what the rounds have measured.
    pub fn measured(&self, member: SubjectId, checked: &Case) -> Case {
        let mut case = checked.clone();
        self.fill(member, &mut case);
        case
    }

    fn fill(&self, member: SubjectId, case: &mut Case) {
        if let Some(fault) = self.faults.iter().find(|fault| fault.subject == member) {
            return case.set_status(fault.status, &fault.detail);
        }
        let Some(last) = self.timings.last() else { return };
        if let Some(measure) = &mut case.measure {
            case.standing = self.standings.get(&member).copied();
            return self.fill_measure(member, measure);
        }
        let typical = |readings: &Readings| Nanos::new(median(&readings.times)?);
        case.process_times_ns = self.readings(member).filter_map(typical).collect();
        case.time_ns = Nanos::median(&case.process_times_ns);
        case.launch_ns = Nanos::median(&Vec::from_iter(
            self.readings(member).filter_map(|readings| Nanos::new(readings.launch?)),
        ));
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

    /// The readings of a measure are its costs.
    fn fill_measure(&self, member: SubjectId, measure: &mut Measure) {
        let value = |cost: &f64| measure.better.value(*cost);
        let typical =
            |readings: &Readings| median(&Vec::from_iter(readings.times.iter().map(value)));
        measure.process_values = self.readings(member).filter_map(typical).collect();
        measure.value = median(&measure.process_values).unwrap_or(measure.value);
        let costs = Vec::from_iter(self.readings(member).flat_map(|readings| &readings.times));
        measure.exact =
            measure.process_values.len() > 1 && costs.iter().all(|cost| *cost == costs[0]);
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
                let mut ceilings =
                    self.readings(member).filter_map(|readings| median(&readings.ceilings));
                ceilings.any(|ceiling| Some(ceiling) < least)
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
