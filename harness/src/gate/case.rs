//! One case's verdict, from all that is known of its two sides.

use super::bytes;
use super::finding::{self, Finding};
use super::time::Judgement;
use crate::schema::isa::IsaChanges;
use crate::schema::{
    Acceptance, Backend, Case, ComparedCase, Limits, Method, Reason, Status, StoredFigures, Verdict,
};

/// What a case is held against.
#[derive(Clone, Copy, Debug)]
pub enum Base<'a> {
    /// Built again here, to be timed in pairs with the new code.
    Rebuilt(&'a Case),
    /// As a record has it.
    Recorded(&'a Case),
    /// The very code that the new side has.
    SameCode(&'a Case),
    /// The base does not have this case.
    Absent,
    /// The base may well have it, but could not be had. Holds the reason.
    Unobtainable(&'a str),
}

impl<'a> Base<'a> {
    pub fn case(self) -> Option<&'a Case> {
        match self {
            Self::Rebuilt(case) | Self::Recorded(case) | Self::SameCode(case) => Some(case),
            Self::Absent | Self::Unobtainable(_) => None,
        }
    }
}

pub struct Evidence<'a> {
    pub base: Base<'a>,
    /// Absent where the new side lacks the case.
    pub new: Option<&'a Case>,
    pub method: Method,
    pub limits: Limits,
    pub time: Option<Judgement>,
    pub stored: Option<StoredFigures>,
    pub isa: &'a IsaChanges,
    /// Those that the patch brings.
    pub accepted: &'a [Acceptance],
}

impl Evidence<'_> {
    /// `None` for a case that is gone and never worked.
    pub fn judge(&self) -> Option<ComparedCase> {
        let case = match (self.new, self.base.case()) {
            (Some(new), _) => new.clone(),
            (None, Some(base)) if matches!(base.status, Status::Ok | Status::Skipped) => {
                let detail = Some("it is gone".to_owned());
                Case::unmeasured(base.id.clone(), base.backend, Status::Skipped, detail)
            }
            (None, _) => return None,
        };
        let mut judged = ComparedCase {
            case,
            verdict: None,
            reasons: Vec::new(),
            change: None,
            bytes_change: None,
            method: self.method,
            limits: self.limits,
            detectable_change: None,
            explanation: Vec::new(),
            base: self.base.case().cloned(),
            stored: self.stored.clone(),
        };
        if judged.case.status.is_broken() {
            return Some(judged);
        }
        let mut findings = self.on_running(&mut judged);
        if !findings.iter().any(|finding| finding.is(Verdict::Missing)) {
            findings.push(self.on_isa());
        }
        judged.explanation = findings.iter().flat_map(|finding| finding.notes.clone()).collect();
        self.accept(&mut findings, &mut judged);
        judged.verdict = finding::verdict(&findings);
        judged.reasons = finding::reasons(&findings);
        Some(judged)
    }

    /// What running the two sides showed. The figures behind it go into `judged`.
    fn on_running(&self, judged: &mut ComparedCase) -> Vec<Finding> {
        let only = |verdict| vec![Finding::of_case(verdict)];
        let Some(new) = self.new else { return only(Verdict::Missing) };
        let base = match self.base {
            Base::Absent | Base::Unobtainable(_) if new.is_ok() => return only(Verdict::New),
            Base::Absent | Base::Unobtainable(_) => return Vec::new(),
            Base::SameCode(_) if new.status == Status::Unsupported => return Vec::new(),
            // A counter's reading of the very same code can only be noise.
            Base::SameCode(_) if new.bytes_read.as_ref().is_some_and(|read| read.noise == 0.0) => {
                return vec![Finding::of_case(Verdict::SameCode), self.on_bytes(None, new, judged)];
            }
            Base::SameCode(_) => return only(Verdict::SameCode),
            // The record was made when this machine had something that it now lacks.
            Base::Recorded(base) if base.is_ok() && new.status == Status::Skipped => {
                return only(Verdict::Inconclusive);
            }
            Base::Rebuilt(base) | Base::Recorded(base) => base,
        };
        match (base.is_ok(), new.is_ok()) {
            (true, true) if measure_alike(base, new) => {
                vec![self.on_time(judged), self.on_bytes(Some(base), new, judged)]
            }
            (true, true) => vec![Finding::doubt(
                "the two sides' figures differ in unit or source, so they cannot be compared",
            )],
            (true, false) => only(Verdict::Missing),
            (false, true) => {
                let cause = base.detail.as_deref().unwrap_or_default();
                let why = format!("the base is {}: {cause}", base.status.name());
                vec![Finding::of_case(Verdict::New).because(why)]
            }
            (false, false) => Vec::new(),
        }
    }

    fn on_time(&self, judged: &mut ComparedCase) -> Finding {
        let Some(time) = self.time else {
            return Finding::doubt("the base has no time to compare with");
        };
        judged.change = time.change;
        match (time.verdict, time.detectable) {
            (Verdict::Inconclusive, Some(least)) => {
                judged.detectable_change = Some(least);
                Finding::doubt(format!(
                    "not settled against the limit of {}; the smallest change it could have seen is {:.1}%",
                    self.limits.time,
                    100.0 * least
                ))
            }
            (Verdict::Inconclusive, None) => Finding::doubt("too few processes to see any change"),
            (verdict, _) => Finding::new(Reason::Time, verdict, judged.size_of(Reason::Time)),
        }
    }

    /// Against the base's record where that is of the same build, and else against `base`.
    fn on_bytes(&self, base: Option<&Case>, new: &Case, judged: &mut ComparedCase) -> Finding {
        let now = new.bytes_read.as_ref();
        let stored = self.stored.as_ref().filter(|stored| stored.same_build);
        // A profiler that this machine lacks says nothing about the patch.
        let recorded = (stored.and_then(|stored| stored.bytes_read.as_ref()))
            .filter(|old| now.is_some_and(|now| now.source == old.source));
        let Some(old) = recorded.or(base.and_then(|base| base.bytes_read.as_ref())) else {
            return Finding::default();
        };
        let change = now.and_then(|now| bytes::compare(old.into(), now.into(), self.limits.bytes));
        let Some((now, change)) = now.zip(change) else {
            let why = new.bytes_note.as_deref().unwrap_or("that source gave nothing");
            return Finding::doubt(format!(
                "the base's bytes are from {}, and now {why}",
                old.source
            ));
        };
        (judged.bytes_change, judged.limits.bytes) = (Some(change.size), change.limit);
        if change.verdict != Verdict::Regressed {
            return Finding::default();
        }
        let against = if recorded.is_some() { "the record" } else { "the base" };
        Finding::new(Reason::Bytes, Verdict::Regressed, Some(change.size)).because(format!(
            "reads {} where {against} read {} ({}; limit {})",
            now.value, old.value, now.source, change.limit
        ))
    }

    fn on_isa(&self) -> Finding {
        let IsaChanges { regressions, violations, changes } = self.isa;
        let is_no_slower = matches!(self.base, Base::Rebuilt(_))
            && self
                .time
                .is_some_and(|time| matches!(time.verdict, Verdict::Same | Verdict::Faster));
        let mut finding = Finding::default();
        if !violations.is_empty() || (!regressions.is_empty() && !is_no_slower) {
            finding = Finding::new(Reason::Isa, Verdict::Regressed, None);
        }
        let excuse = if is_no_slower { " (timed no slower on this GPU)" } else { "" };
        finding.notes.extend(regressions.iter().map(|text| format!("{text}{excuse}")));
        finding.notes.extend(violations.iter().chain(changes).cloned());
        finding
    }

    fn accept(&self, findings: &mut [Finding], judged: &mut ComparedCase) {
        let of_case: Vec<&Acceptance> =
            self.accepted.iter().filter(|acceptance| acceptance.is_for(&judged.case.id)).collect();
        for finding in findings {
            if let Some(acceptance) = finding.accept(&of_case) {
                judged.explanation.push(format!("accepted: {}", acceptance.why));
            } else if let Some(kind) = finding.to_accept()
                && let Some(bound) = of_case.iter().find(|a| a.kind == kind).and_then(|a| a.bound)
            {
                judged
                    .explanation
                    .push(format!("over the accepted {} bound of {bound}", kind.name()));
            }
        }
    }
}

fn measure_alike(base: &Case, new: &Case) -> bool {
    let unit = |case: &Case| case.rate.as_ref().map(|rate| rate.unit.clone());
    let is_stated = base.backend == Backend::Command && base.time_source.is_some();
    !is_stated || (unit(base), &base.time_source) == (unit(new), &new.time_source)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{AcceptedKind, Bytes, BytesRead, CaseId, Change, Fraction};
    use Status::{Failed, Ok, Skipped, Unsupported, Wrong};

    static NO_FINDINGS: IsaChanges =
        IsaChanges { regressions: Vec::new(), violations: Vec::new(), changes: Vec::new() };

    fn case(status: Status, bytes: Option<(u64, &str, f64)>) -> Case {
        let id = CaseId::new("k", "8x8".parse().unwrap(), 1);
        let read = |(value, source, noise): (u64, &str, f64)| BytesRead {
            value: Bytes(value),
            source: source.into(),
            noise,
        };
        Case { bytes_read: bytes.map(read), ..Case::unmeasured(id, Backend::Cpu, status, None) }
    }

    fn time(verdict: Verdict, estimate: f64) -> Option<Judgement> {
        let change = Some(Change { estimate, low: estimate, high: estimate });
        Some(Judgement { verdict, is_open: false, change, detectable: Some(0.02) })
    }

    fn evidence<'a>(base: Option<&'a Case>, new: Option<&'a Case>) -> Evidence<'a> {
        Evidence {
            base: base.map_or(Base::Absent, Base::Rebuilt),
            new,
            method: Method::Paired,
            limits: Limits::default(),
            time: time(Verdict::Same, 0.0),
            stored: None,
            isa: &NO_FINDINGS,
            accepted: &[],
        }
    }

    fn verdict(evidence: Evidence) -> Option<Verdict> {
        evidence.judge().and_then(|judged| judged.verdict)
    }

    #[test]
    fn statuses_decide_missing_and_new() {
        for (base, new, expected) in [
            (Some(Ok), None, Some(Verdict::Missing)),
            (Some(Skipped), None, Some(Verdict::Missing)),
            (Some(Ok), Some(Unsupported), Some(Verdict::Missing)),
            (Some(Ok), Some(Skipped), Some(Verdict::Missing)),
            (None, Some(Ok), Some(Verdict::New)),
            (Some(Wrong), Some(Ok), Some(Verdict::New)),
            (Some(Failed), Some(Ok), Some(Verdict::New)),
            (Some(Skipped), Some(Skipped), None),
            (Some(Ok), Some(Wrong), None),
            (Some(Wrong), None, None),
        ] {
            let (old, now) = (base.map(|s| case(s, None)), new.map(|s| case(s, None)));
            assert_eq!(verdict(evidence(old.as_ref(), now.as_ref())), expected, "{base:?} {new:?}");
        }
    }

    #[test]
    fn bytes_gate_within_one_source_and_never_pass_unmeasured() {
        for (old, new, expected) in [
            (Some((1000, "touched", 0.0)), Some((1009, "touched", 0.0)), Verdict::Same),
            (Some((1000, "touched", 0.0)), Some((1011, "touched", 0.0)), Verdict::Regressed),
            (Some((1000, "ncu", 0.03)), Some((1020, "ncu", 0.0)), Verdict::Same),
            (Some((1000, "touched", 0.0)), None, Verdict::Inconclusive),
            (Some((1000, "ncu", 0.0)), Some((5000, "touched", 0.0)), Verdict::Inconclusive),
            (None, Some((5000, "touched", 0.0)), Verdict::Same),
        ] {
            let (old, new) = (case(Ok, old), case(Ok, new));
            assert_eq!(
                verdict(evidence(Some(&old), Some(&new))),
                Some(expected),
                "{old:?} {new:?}"
            );
        }
    }

    #[test]
    fn identical_code_cannot_regress_on_time() {
        let ok = case(Ok, None);
        let time = time(Verdict::Regressed, 0.5);
        let same = Evidence { base: Base::SameCode(&ok), time, ..evidence(Some(&ok), Some(&ok)) };
        assert_eq!(verdict(same), Some(Verdict::SameCode));
    }

    #[test]
    fn an_acceptance_admits_one_kind_up_to_its_bound() {
        let ok = case(Ok, None);
        for (name, kind, estimate, expected) in [
            ("k/8x8/t1", AcceptedKind::Time, 0.09, Verdict::Accepted),
            ("k/8x8/t1", AcceptedKind::Time, 0.11, Verdict::Regressed),
            ("k/8x8/t1", AcceptedKind::Bytes, 0.09, Verdict::Regressed),
            ("k/8x8/t2", AcceptedKind::Time, 0.09, Verdict::Regressed),
        ] {
            let bound = Some(Fraction(0.1));
            let accepted =
                &[Acceptance { case: name.into(), kind, bound, why: "x".into(), written: None }];
            let time = time(Verdict::Regressed, estimate);
            assert_eq!(
                verdict(Evidence { time, accepted, ..evidence(Some(&ok), Some(&ok)) }),
                Some(expected)
            );
        }
    }

    #[test]
    fn only_timing_on_the_target_excuses_a_spill() {
        let isa = &IsaChanges { regressions: vec!["spills".into()], ..Default::default() };
        let (ok, skipped) = (case(Ok, None), case(Skipped, None));
        assert_eq!(
            verdict(Evidence { isa, ..evidence(Some(&ok), Some(&ok)) }),
            Some(Verdict::Same)
        );
        let untimed = Evidence { isa, time: None, ..evidence(Some(&skipped), Some(&skipped)) };
        assert_eq!(untimed.judge().unwrap().reasons, [Reason::Isa]);
    }
}
