//! Two built revisions, checked, timed and judged.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::host::Host;
use super::notes;
use super::plan::Plan;
use super::revision::Revision;
use super::variant::Variant;
use crate::gate::case::Evidence;
use crate::gate::time::Judgement;
use crate::isa::check::{Patch, Side};
use crate::schema::isa::IsaChanges;
use crate::schema::{Acceptance, CaseId, ComparedCase, Method, Record};

pub fn compare(
    host: &Host,
    plan: &Plan,
    old: &mut Revision,
    new: &mut Revision,
    accepted: &[Acceptance],
) -> Result<Record<ComparedCase>> {
    plan.check(old, new, &host.options.require)?;
    let answers = plan.time(old, new)?;
    let mut record = new.record(host, None);
    record.gpu_state = answers.sampler.gpu_state;
    record.notes = notes::on_measuring(&record);
    record.notes.extend(notes::on_drift(&record, plan, old, new));
    record.notes.extend(notes::on_fallbacks(plan, old));
    let mut isa = BTreeMap::new();
    for variant in &new.variants {
        let name = variant.kernel.name.as_str();
        let base = old.variant(name).map(|base| side(old, base));
        let patch = Patch { cache: &host.cache, base, new: side(new, variant) };
        let toolchain = host.toolchain(variant.kernel.config.backend).ok();
        isa.insert(name, patch.changes(toolchain, plan.isa_reference(old, name))?);
    }
    Ok(record.with_cases(judge(plan, old, new, &answers.judgements, &isa, accepted)))
}

fn side<'a>(revision: &'a Revision, variant: &'a Variant) -> Side<'a> {
    Side { source: revision.source(variant), build: variant.library(), info: variant.info() }
}

/// Every case of either revision.
pub(super) fn judge(
    plan: &Plan,
    old: &Revision,
    new: &Revision,
    times: &BTreeMap<CaseId, Judgement>,
    isa: &BTreeMap<&str, IsaChanges>,
    accepted: &[Acceptance],
) -> Vec<ComparedCase> {
    let (mut seen, unchanged) = (BTreeSet::new(), IsaChanges::default());
    let mut cases = Vec::new();
    for id in new.cases().chain(old.cases()).map(|case| &case.id).filter(|id| seen.insert(*id)) {
        let evidence = Evidence {
            base: plan.base(old, id),
            new: new.case(id),
            method: plan.kernel(&id.kernel).map_or(Method::Paired, |kernel| kernel.method),
            limits: plan.limits(old, id),
            time: times.get(id).copied(),
            stored: plan.stored_figures(old, id),
            isa: isa.get(id.kernel.as_str()).unwrap_or(&unchanged),
            accepted,
        };
        cases.extend(evidence.judge());
    }
    cases
}
