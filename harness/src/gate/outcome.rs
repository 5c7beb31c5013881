//! A whole run's conclusion: the first rule that applies.

use crate::schema::capture::CaptureDiff;
use crate::schema::{
    Case, ComparedCase, Conclusion, Fraction, LeadResult, NOT_EMULATED, Record, Status, Verdict,
};

/// What the user asks of a pass, beyond that nothing regressed.
#[derive(Clone, Copy, Default)]
pub struct Strictness {
    /// No case may be inconclusive.
    pub strict: bool,
    /// No case may be able to hide a slowdown this large.
    pub rule_out: Option<Fraction>,
}

impl Strictness {
    pub fn fails(self, case: &ComparedCase) -> bool {
        (self.strict && case.verdict == Some(Verdict::Inconclusive))
            || self.rule_out.is_some_and(|slowdown| case.could_hide(slowdown))
    }
}

/// All that a conclusion depends on.
pub struct Outcome {
    /// Something was checked, inspected or proven unchanged.
    has_looked: bool,
    has_broken_kernel: bool,
    worst: Option<Verdict>,
    /// A case is less sure than the user asked for.
    is_too_unsure: bool,
    has_unchecked: bool,
    has_emulated: bool,
}

impl Outcome {
    pub fn of_run<C: AsRef<Case>>(record: &Record<C>) -> Self {
        let statuses = || record.cases.iter().map(|case| case.as_ref().status);
        let has_broken_kernel = statuses().any(Status::is_broken);
        let has_inspected = record.builds.values().any(|build| !build.isa.is_empty());
        let has_run = has_broken_kernel || statuses().any(Status::has_passed);
        let worst = record.leads.iter().any(LeadResult::is_lost).then_some(Verdict::Regressed);
        let is_beyond_emulator = |case: &C| {
            case.as_ref().detail.as_ref().is_some_and(|why| why.starts_with(NOT_EMULATED))
        };
        Self {
            has_looked: has_run || has_inspected,
            has_broken_kernel,
            worst,
            is_too_unsure: false,
            has_unchecked: (!has_run && !record.cases.is_empty())
                || record.cases.iter().any(is_beyond_emulator),
            has_emulated: statuses().any(|status| status == Status::Emulated),
        }
    }

    pub fn of_comparison(record: &Record<ComparedCase>, strictness: Strictness) -> Self {
        let verdicts = || record.cases.iter().filter_map(|case| case.verdict);
        let mut outcome = Self { worst: verdicts().min(), ..Self::of_run(record) };
        outcome.is_too_unsure = record.cases.iter().any(|case| strictness.fails(case));
        outcome.has_unchecked = record.cases.iter().any(|case| case.unchecked);
        outcome.has_looked |= verdicts().any(|verdict| verdict == Verdict::SameCode);
        outcome
    }

    pub fn of_captures(diff: &CaptureDiff, strict: bool) -> Self {
        Self {
            has_looked: !diff.failures.is_empty() || diff.kernels.iter().any(|one| one.judged),
            has_broken_kernel: !diff.failures.is_empty(),
            has_unchecked: false,
            has_emulated: false,
            is_too_unsure: strict
                && diff.kernels.iter().any(|kernel| kernel.verdict == Verdict::Inconclusive),
            worst: diff.kernels.iter().map(|kernel| kernel.verdict).min(),
        }
    }

    /// A shard may well have nothing to look at. Whether the suite did is for `merge` to say.
    pub fn in_shard(self, is_shard: bool) -> Self {
        Self { has_looked: self.has_looked || is_shard, ..self }
    }

    pub fn conclude(&self) -> Conclusion {
        match self.worst {
            _ if !self.has_looked => Conclusion::NothingChecked,
            _ if self.has_broken_kernel => Conclusion::BrokenKernel,
            Some(Verdict::Regressed | Verdict::Missing) => Conclusion::Regression,
            _ if self.is_too_unsure => Conclusion::TooUnsure,
            Some(Verdict::Inconclusive) => Conclusion::Unsettled,
            _ if self.has_unchecked => Conclusion::NotChecked,
            _ if self.has_emulated => Conclusion::Emulated,
            _ => Conclusion::Pass,
        }
    }
}
