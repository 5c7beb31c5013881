//! Two built revisions, checked, timed and judged.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::base::Remake;
use super::clues;
use super::leads;
use super::plan::Plan;
use super::provenance;
use crate::gate::case::Evidence;
use crate::gate::finding::Finding;
use crate::gate::time::Judgement;
use crate::isa::check::{Patch, Side};
use crate::schema::isa::IsaChanges;
use crate::schema::{Acceptance, CaseId, ComparedCase, Method, Record};
use crate::session::machine::host::Host;
use crate::session::notes;
use crate::session::revision::building;
use crate::session::revision::built::Revision;
use crate::session::revision::oracle;
use crate::session::revision::variant::Variant;

pub fn compare(
    host: &Host,
    plan: &Plan,
    old: &mut Revision,
    new: &mut Revision,
    accepted: &[Acceptance],
    remake: Remake,
) -> Result<Record<ComparedCase>> {
    oracle::use_base_oracle(host, old, new, accepted)?;
    plan.check(old, new, &host.options.require, remake)?;
    let answers = plan.time(old, new)?;
    let mut record = new.record(host, None);
    record.gpu_state.clone_from(&answers.sampler.gpu_state);
    record.notes = notes::collect_warnings(&record, &answers.sampler.groups);
    record.notes.extend(notes::report_constant_figures(&answers.judgements));
    record.notes.extend(notes::report_drift(&record, plan, old, new));
    record.notes.extend(notes::report_fallbacks(plan, old));
    let of_leads = leads::against_base(plan, old, new, &mut record)?;
    let mut kernels = BTreeMap::new();
    for variant in &new.variants {
        kernels.insert(
            variant.kernel.name.as_str(),
            KernelEvidence::gather(host, plan, old, new, variant)?,
        );
    }
    let mut cases = verdicts(plan, old, new, &answers.judgements, &kernels, &of_leads, accepted);
    clues::add(host, old, new, &mut cases)?;
    Ok(record.with_cases(cases))
}

/// What is known of a kernel without running it.
#[derive(Default)]
pub struct KernelEvidence {
    isa: IsaChanges,
    findings: Vec<Finding>,
    has_changed: bool,
}

impl KernelEvidence {
    fn gather(
        host: &Host,
        plan: &Plan,
        old: &Revision,
        new: &Revision,
        variant: &Variant,
    ) -> Result<Self> {
        let (name, cache) = (variant.kernel.name.as_str(), &host.cache);
        let (mut findings, mut has_changed) = (Vec::new(), true);
        if let Some(base) = old.variant(name) {
            let (before, after) = (old.source(base), new.source(variant));
            findings = provenance::check_builds(cache, (before, base), (after, variant))?;
            has_changed = match (base.info(), variant.info()) {
                _ if plan.kernel(name).is_some_and(|plan| plan.same_code) => false,
                (Some(old), Some(new)) => old.code != new.code,
                (None, Some(_)) => true,
                (_, None) => before.fingerprint(cache)? != after.fingerprint(cache)?,
            };
        }
        let base = old.variant(name).map(|base| side(old, base));
        let patch = Patch { cache, base, new: side(new, variant), has_changed };
        let (toolchain, reference) =
            (building::toolchain(host, &variant.kernel).ok(), plan.isa_reference(old, name));
        let isa = patch.changes(toolchain.as_deref(), reference)?;
        if has_changed && old.variant(name).is_some_and(|base| base.compile_error().is_none()) {
            findings.extend(provenance::check_inspection(variant, reference));
        }
        findings.extend_from_slice(&variant.verification.findings);
        Ok(Self { isa, findings, has_changed })
    }
}

fn side<'a>(revision: &'a Revision, variant: &'a Variant) -> Side<'a> {
    Side { source: revision.source(variant), build: variant.library(), info: variant.info() }
}

/// Every case of either revision.
pub fn verdicts(
    plan: &Plan,
    old: &Revision,
    new: &Revision,
    times: &BTreeMap<CaseId, Judgement>,
    kernels: &BTreeMap<&str, KernelEvidence>,
    of_cases: &[(CaseId, Finding)],
    accepted: &[Acceptance],
) -> Vec<ComparedCase> {
    let (mut seen, unchanged) = (BTreeSet::new(), KernelEvidence::default());
    let mut cases = Vec::new();
    for id in new.cases().chain(old.cases()).map(|case| &case.id).filter(|id| seen.insert(*id)) {
        let kernel = kernels.get(id.kernel.as_str()).unwrap_or(&unchanged);
        let mut findings = kernel.findings.clone();
        findings.extend(plan.other_toolchain(new, id));
        findings
            .extend(of_cases.iter().filter(|(of, _)| of == id).map(|(_, finding)| finding.clone()));
        findings.extend(provenance::check_oracle(plan.base(old, id), new, id));
        let evidence = Evidence {
            findings: &findings,
            has_changed: kernel.has_changed,
            base: plan.base(old, id),
            new: new.case(id),
            method: plan.kernel(&id.kernel).map_or(Method::Paired, |kernel| kernel.method),
            limits: plan.limits(old, id),
            time: times.get(id),
            stored: plan.stored_figures(old, id),
            isa: &kernel.isa,
            accepted,
        };
        cases.extend(evidence.judge());
    }
    cases
}
