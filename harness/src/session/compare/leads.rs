//! Measures the leads that a suite requires of one kernel over another.

use anyhow::Result;

use super::plan::Plan;
use crate::gate::finding::Finding;
use crate::runner::{Fault, Subject};
use crate::schema::{Case, CaseId, Lead, LeadResult, Method, Reason, Record, Verdict};
use crate::session::revision::built::Revision;
use crate::session::timing::pairs::{self, PairRequest, Timed};

const PROCESSES: usize = 8;
/// The chance that any lead of a suite is called lost when it is only just held.
const SUITE_ALPHA: f64 = 0.005;

/// Finds a case that has passed its check, and the subject that runs it.
type Lookup<'a> = &'a dyn Fn(&CaseId) -> Option<(&'a Case, &'a Subject)>;

#[derive(Default)]
pub struct MeasuredLeads {
    results: Vec<LeadResult>,
    /// These cases went wrong only while a lead was timed.
    faults: Vec<(CaseId, Fault)>,
    notes: Vec<String>,
}

impl MeasuredLeads {
    pub fn add_to(&self, record: &mut Record) {
        record.leads.clone_from(&self.results);
        record.notes.extend_from_slice(&self.notes);
        for (id, fault) in &self.faults {
            let cases = record.cases.iter_mut().filter(|case| case.id == *id);
            cases.for_each(|case| case.set_status(fault.status, &fault.detail));
        }
    }
}

fn working<'a>(revision: &'a Revision, id: &CaseId) -> Option<(&'a Case, &'a Subject)> {
    revision.case(id).filter(|case| case.is_ok()).zip(revision.variant(&id.kernel)?.subject())
}

fn is_meant(lead: &Lead, case: &CaseId) -> bool {
    let place = format!("{}/t{}", case.shape, case.threads);
    lead.at.as_ref().is_none_or(|at| glob::Pattern::new(at).is_ok_and(|at| at.matches(&place)))
}

/// The cases of a lead that both kernels run. `notes` tells of the others.
fn requests<'a>(
    revision: &'a Revision,
    lead: &Lead,
    find: Lookup<'a>,
    notes: &mut Vec<String>,
) -> Vec<PairRequest<'a>> {
    let Lead { kernel, over, .. } = lead;
    let mut own = Vec::from_iter(revision.cases().filter(|c| c.id.kernel == *kernel && c.is_ok()));
    let has_cases = !own.is_empty();
    own.retain(|case| is_meant(lead, &case.id));
    if has_cases && own.is_empty() && revision.suite.selection.shard.is_none() {
        notes.push(format!(
            "the lead of {kernel} is not checked, since `at` matches none of its cases"
        ));
    }
    let mut requests = Vec::new();
    for case in &own {
        if let Some((case, leader)) = find(&case.id)
            && let Some((other, rival)) = find(&CaseId { kernel: over.clone(), ..case.id.clone() })
            && other.contest() == case.contest()
        {
            let limit = revision.suite.limits(kernel).time;
            requests.push(PairRequest { case, numerator: rival, denominator: leader, limit });
        }
    }
    if let unmatched @ 1.. = own.len() - requests.len() {
        notes.push(format!("the lead of {kernel} is not checked in {unmatched} of its cases, which {over} did not run beside it"));
    }
    requests
}

/// Measures the leads that the revision's own suite requires.
pub fn measure(revision: &Revision) -> Result<MeasuredLeads> {
    measure_with(revision, &revision.suite.leads, &|id| working(revision, id))
}

fn measure_with<'a>(
    revision: &'a Revision,
    leads: &[Lead],
    find: Lookup<'a>,
) -> Result<MeasuredLeads> {
    let (mut measured, mut asked, mut wanted) = (MeasuredLeads::default(), Vec::new(), Vec::new());
    for lead in leads {
        wanted.extend(requests(revision, lead, find, &mut measured.notes));
        asked.resize(wanted.len(), lead);
    }
    let alpha = SUITE_ALPHA / asked.len() as f64;
    for ((lead, request), timed) in
        asked.into_iter().zip(&wanted).zip(pairs::time(&wanted, PROCESSES)?)
    {
        let (case, over) = (request.case.id.clone(), lead.over.clone());
        match timed {
            Timed::Tested(tests) => {
                let (log, half_width) =
                    (tests.typical.ratio.log.mean, tests.typical.ratio.log.half_width(alpha));
                let [factor, low, high] = [log, log - half_width, log + half_width].map(f64::exp);
                let required = lead.factor;
                measured.results.push(LeadResult { case, over, required, factor, low, high });
            }
            Timed::Faulted(fault) if fault.subject == request.numerator.id => {
                measured.faults.push((CaseId { kernel: over, ..case }, fault))
            }
            Timed::Faulted(fault) => measured.faults.push((case, fault)),
            Timed::Nothing => measured.notes.push(format!("the lead of {case} could not be timed")),
        }
    }
    Ok(measured)
}

pub struct ComparedLeads {
    pub of_patch: MeasuredLeads,
    findings: Vec<(CaseId, Finding)>,
}

impl ComparedLeads {
    pub fn findings(&self, id: &CaseId) -> Vec<Finding> {
        self.findings
            .iter()
            .filter(|(of, _)| of == id)
            .map(|(_, finding)| finding.clone())
            .collect()
    }
}

/// Holds the patch to the base's leads, where it changes either kernel of one.
pub fn compare(plan: &Plan, old: &Revision, new: &Revision) -> Result<ComparedLeads> {
    let leads = plan.leads_in_question(old);
    let of_patch = measure_with(new, &leads, &|id| working(new, id))?;
    let short = Vec::from_iter(of_patch.results.iter().filter(|lead| lead.shortfall() > 0.0));
    let mut findings = Vec::new();
    if !short.is_empty() {
        // An unchanged kernel has been checked only on the new side, which is the same code.
        let is_same = |name: &str| plan.kernel(name).is_some_and(|kernel| kernel.same_code);
        let of_base = |id: &CaseId| working(if is_same(&id.kernel) { new } else { old }, id);
        let before = measure_with(old, &leads, &of_base)?.results;
        let is_stored = |name: &str| plan.kernel(name).is_some_and(|k| k.method == Method::Stored);
        for now in short {
            let then =
                before.iter().find(|then| (&then.case, &then.over) == (&now.case, &now.over));
            let finding = if then.is_none() && (is_stored(&now.case.kernel) || is_stored(&now.over))
            {
                Finding::doubt(format!("{now}; the base was not run, and may have lost it too"))
            } else {
                blame(now, then, old.suite.limits(&now.case.kernel).time.0)
            };
            findings.push((now.case.clone(), finding));
        }
    }
    Ok(ComparedLeads { of_patch, findings })
}

/// The patch is excused where the base has surely lost the lead too, or where it has about the
/// patch's own factor. That the base's interval is wide excuses nothing.
fn blame(now: &LeadResult, then: Option<&LeadResult>, limit: f64) -> Finding {
    match then {
        Some(then)
            if then.is_lost() || then.factor <= now.high.min(now.required) * (1.0 + limit) =>
        {
            Finding::remark(format!("{now}; the base has {:.2}x", then.factor))
        }
        _ if now.is_lost() => Finding::new(Reason::Lead, Verdict::Regressed, Some(now.shortfall()))
            .because(now.to_string()),
        _ => Finding::doubt(now.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lead([low, factor, high]: [f64; 3]) -> LeadResult {
        let case = CaseId::new("k", "8x8".parse().unwrap(), 1);
        LeadResult { case, over: "rival".into(), required: 1.5, factor, low, high }
    }

    #[test]
    fn only_a_base_that_is_short_itself_excuses_a_lost_lead() {
        let (lost, unsure) = ([1.24, 1.25, 1.26], [1.2, 1.4, 1.6]);
        for (now, then, verdict) in [
            (lost, [1.1, 1.6, 2.3], Some(Verdict::Regressed)),
            (lost, [1.0, 1.27, 1.6], None),
            (lost, [1.39, 1.4, 1.41], None),
            (unsure, [1.55, 1.6, 1.65], Some(Verdict::Inconclusive)),
            (unsure, [1.3, 1.45, 1.6], None),
        ] {
            assert_eq!(
                blame(&lead(now), Some(&lead(then)), 0.02).verdict,
                verdict,
                "{now:?} {then:?}"
            );
        }
        assert!((blame(&lead(lost), None, 0.02).size.unwrap() - 0.2).abs() < 1e-9);
    }
}
