//! Measures the leads that a suite requires of one kernel over another.

use anyhow::Result;

use super::pairs;
use super::plan::Plan;
use super::revision::Revision;
use crate::gate::finding::Finding;
use crate::runner::Subject;
use crate::schema::{Case, CaseId, Lead, LeadResult, Method, Reason, Record, Verdict};

const PROCESSES: usize = 8;
/// The chance that any lead of a suite is called lost when it is only just held.
const SUITE_ERROR: f64 = 0.005;

fn working<'a>(revision: &'a Revision, id: &CaseId) -> Option<(&'a Case, &'a Subject)> {
    revision.case(id).filter(|case| case.is_ok()).zip(revision.variant(&id.kernel)?.subject())
}

/// At every case that both kernels run. `notes` gets a line for a lead that could not be measured.
pub fn measure(
    revision: &Revision,
    leads: &[&Lead],
    notes: &mut Vec<String>,
) -> Result<Vec<LeadResult>> {
    let (mut asked, mut timed) = (Vec::new(), Vec::new());
    for &lead in leads {
        let is_meant = |case: &&Case| {
            let place = format!("{}/t{}", case.id.shape, case.id.threads);
            lead.at
                .as_ref()
                .is_none_or(|at| glob::Pattern::new(at).is_ok_and(|at| at.matches(&place)))
        };
        let own = revision.cases().filter(|case| case.id.kernel == lead.kernel && case.is_ok());
        let mut unmatched = 0;
        for case in own.filter(is_meant) {
            let rival = working(revision, &CaseId { kernel: lead.over.clone(), ..case.id.clone() });
            match working(revision, &case.id)
                .zip(rival.filter(|(rival, _)| rival.contest() == case.contest()))
            {
                Some(((_, leader), (_, rival))) => {
                    asked.push(lead);
                    timed.push((case, rival, leader));
                }
                None => unmatched += 1,
            }
        }
        if unmatched > 0 {
            let Lead { kernel, over, .. } = lead;
            notes.push(format!("the lead of {kernel} is not checked in {unmatched} of its cases, which {over} did not run beside it"));
        }
    }
    let mut results = Vec::new();
    for ((lead, (case, ..)), ratio) in
        asked.iter().zip(&timed).zip(pairs::ratios(&timed, PROCESSES)?)
    {
        let Some(ratio) = ratio else {
            notes.push(format!("the lead of {} is not checked, since a kernel faulted", case.id));
            continue;
        };
        let (centre, margin) =
            (ratio.log.centre, ratio.log.margin(SUITE_ERROR / timed.len() as f64));
        let [factor, low, high] = [centre, centre - margin, centre + margin].map(f64::exp);
        results.push(LeadResult {
            case: case.id.clone(),
            over: lead.over.clone(),
            required: lead.factor,
            factor,
            low,
            high,
        });
    }
    Ok(results)
}

/// The base's leads, for the kernels that the patch changes. One that the base has lost already is
/// not the patch's doing.
pub(super) fn against_base(
    plan: &Plan,
    old: &mut Revision,
    new: &Revision,
    record: &mut Record,
) -> Result<Vec<(CaseId, Finding)>> {
    let is_changed = |name: &str| plan.kernel(name).is_some_and(|plan| !plan.same_code);
    let leads = old.suite.leads.clone();
    let leads: Vec<&Lead> =
        leads.iter().filter(|lead| is_changed(&lead.kernel) || is_changed(&lead.over)).collect();
    let mut lost = measure(new, &leads, &mut record.notes)?;
    lost.retain(LeadResult::is_lost);
    if lost.is_empty() {
        return Ok(Vec::new());
    }
    // An unchanged kernel has been run only on the new side.
    for base in old.variants.iter_mut().filter(|base| {
        leads.iter().any(|lead| [&lead.kernel, &lead.over].contains(&&base.kernel.name))
    }) {
        if plan
            .kernel(&base.kernel.name)
            .is_some_and(|plan| plan.same_code && plan.method == Method::Paired)
        {
            base.check(&old.suite.selection)?;
        }
    }
    let before = measure(old, &leads, &mut Vec::new())?;
    let finding = |now: LeadResult| {
        let then = before.iter().find(|then| (&then.case, &then.over) == (&now.case, &now.over));
        let finding = match then {
            Some(then) if then.low <= now.high => {
                Finding::remark(format!("{now}; the base has {:.2}x", then.factor))
            }
            _ => Finding::new(Reason::Time, Verdict::Regressed, None).because(now.to_string()),
        };
        (now.case, finding)
    };
    Ok(lost.into_iter().map(finding).collect())
}
