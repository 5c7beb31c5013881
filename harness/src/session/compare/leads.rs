//! Measures the leads that a suite requires of one kernel over another.

use anyhow::Result;

use super::plan::Plan;
use crate::gate::finding::Finding;
use crate::runner::Subject;
use crate::schema::{Case, CaseId, Lead, LeadResult, Method, Reason, Record, Verdict};
use crate::session::revision::built::Revision;
use crate::session::timing::pairs::{self, PairRequest, Timed};
use crate::stats::Ratio;

const PROCESSES: usize = 8;
/// The chance that any lead of a suite is called lost when it is only just held.
const SUITE_ERROR: f64 = 0.005;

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
        if let Some((_, leader)) = working(revision, &case.id)
            && let Some((other, rival)) =
                working(revision, &CaseId { kernel: over.clone(), ..case.id.clone() })
            && other.contest() == case.contest()
        {
            requests.push(PairRequest { case, numerator: rival, denominator: leader });
        }
    }
    if let unmatched @ 1.. = own.len() - requests.len() {
        notes.push(format!("the lead of {kernel} is not checked in {unmatched} of its cases, which {over} did not run beside it"));
    }
    requests
}

/// `notes` gets a line for a lead that could not be measured. A case that faults is marked so.
pub fn measure(
    revision: &mut Revision,
    leads: &[Lead],
    notes: &mut Vec<String>,
) -> Result<Vec<LeadResult>> {
    let (mut asked, mut wanted) = (Vec::new(), Vec::new());
    for lead in leads {
        for request in requests(revision, lead, notes) {
            asked.push((lead, request.case.id.clone()));
            wanted.push(request);
        }
    }
    let (timings, error) = (pairs::time(&wanted, PROCESSES)?, SUITE_ERROR / asked.len() as f64);
    let mut results = Vec::new();
    for ((lead, case), timed) in asked.into_iter().zip(timings) {
        match timed {
            Timed::Ratio(Ratio { log, .. }) => {
                let (mean, half_width) = (log.mean, log.half_width(error));
                let [factor, low, high] =
                    [mean, mean - half_width, mean + half_width].map(f64::exp);
                let (over, required) = (lead.over.clone(), lead.factor);
                results.push(LeadResult { case, over, required, factor, low, high });
            }
            Timed::Faulted(fault) => revision.take_fault(&case, &fault),
            Timed::Nothing => notes.push(format!("the lead of {case} could not be timed")),
        }
    }
    Ok(results)
}

/// The base's leads, for the kernels that the patch changes. One that the base has lost already is
/// not the patch's doing.
pub fn against_base(
    plan: &Plan,
    old: &Revision,
    new: &mut Revision,
    record: &mut Record,
) -> Result<Vec<(CaseId, Finding)>> {
    let leads = plan.leads_in_question(old);
    record.leads = measure(new, &leads, &mut record.notes)?;
    let lost = Vec::from_iter(record.leads.iter().filter(|lead| lead.is_lost()));
    if lost.is_empty() {
        return Ok(Vec::new());
    }
    // The base's own verdicts must not change with what these further processes show.
    let mut base = old.clone();
    // An unchanged kernel has been run only on the new side.
    for variant in &mut base.variants {
        let name = &variant.kernel.name;
        if leads.iter().any(|lead| lead.names(name))
            && plan.kernel(name).is_some_and(|plan| plan.same_code && plan.method == Method::Paired)
        {
            variant.check(&base.suite.selection)?;
        }
    }
    let before = measure(&mut base, &leads, &mut Vec::new())?;
    let is_stored = |name: &str| plan.kernel(name).is_some_and(|p| p.method == Method::Stored);
    let finding = |now: &LeadResult| {
        let then = before.iter().find(|then| (&then.case, &then.over) == (&now.case, &now.over));
        let finding = match then {
            Some(then) if then.low <= now.high => {
                Finding::remark(format!("{now}; the base has {:.2}x", then.factor))
            }
            None if is_stored(&now.case.kernel) || is_stored(&now.over) => {
                Finding::doubt(format!("{now}; the base was not run, and may have lost it too"))
            }
            _ => Finding::new(Reason::Time, Verdict::Regressed, None).because(now.to_string()),
        };
        (now.case.clone(), finding)
    };
    Ok(lost.into_iter().map(finding).collect())
}
