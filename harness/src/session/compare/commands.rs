//! A command's `fail_if`, measures and answer in a comparison. They are the base's, so that a patch
//! cannot approve itself.

use anyhow::{Result, bail};

use super::plan::Plan;
use crate::gate::finding::Finding;
use crate::render::shell;
use crate::runner::SubjectId;
use crate::runner::program::Agreement;
use crate::schema::{Acceptance, AcceptedKind, Case, CaseId, Method, Oracle, Status, Verdict};
use crate::session::machine::host::Host;
use crate::session::revision::built::{Revision, UnreadableOutput};
use crate::session::revision::variant::Variant;
use crate::suite::checks::Checks;

pub struct Commands<'a> {
    pub host: &'a Host,
    pub plan: &'a Plan<'a>,
    pub accepted: &'a [Acceptance],
}

/// A command that both revisions have, and that can run on the new side.
struct Sides<'a> {
    of_base: Checks,
    own: Checks,
    /// It is absent where the base is not run.
    base: Option<SubjectId>,
    patch: SubjectId,
    is_same_code: bool,
    acceptance: Option<&'a Acceptance>,
}

impl<'a> Commands<'a> {
    fn sides(&self, old: &Revision, now: &Variant) -> Option<Sides<'a>> {
        let name = &now.kernel.name;
        let (base, plan) = (old.variant(name)?, self.plan.kernel(name)?);
        let is_run = plan.method == Method::Paired && !plan.same_code;
        Some(Sides {
            of_base: base.kernel.command.as_ref()?.checks.clone(),
            own: now.kernel.command.as_ref()?.checks.clone(),
            base: base.subject().filter(|_| is_run).map(|subject| subject.id),
            patch: now.subject()?.id,
            is_same_code: plan.same_code,
            acceptance: (self.accepted.iter())
                .find(|one| one.kind == AcceptedKind::Answer && one.is_for_kernel(name)),
        })
    }

    /// It comes before either side is checked.
    pub fn use_base_checks(&self, old: &Revision, new: &Revision) {
        for sides in new.variants.iter().filter_map(|now| self.sides(old, now)) {
            let checks = match sides.acceptance {
                Some(_) => sides.of_base.over_accepted(&sides.own),
                None => sides.of_base.over(&sides.own),
            };
            let inherited = sides.acceptance.is_none().then_some(sides.of_base);
            let device = self.host.gpu_device();
            self.host.programs.hold_to(sides.patch, checks, inherited.unwrap_or_default(), device);
        }
    }

    /// It comes after both sides are checked, so that a wrong answer is not timed.
    pub fn compare_answers(&self, old: &mut Revision, new: &mut Revision) -> Result<()> {
        let programs = &self.host.programs;
        for now in &mut new.variants {
            let Some(sides) = self.sides(old, now) else { continue };
            if let Some(base) = sides.base {
                if let Some(cause) = programs.unreadable_on_both(base, sides.patch) {
                    bail!(UnreadableOutput(cause));
                }
                programs.compare(base, sides.patch, sides.acceptance.is_none())?;
            }
            if sides.acceptance.is_some() {
                let is_dropped = |id: &CaseId| sides.of_base.has(id) && !sides.own.has(id);
                let base = old.variants.iter_mut().find(|base| base.kernel.name == now.kernel.name);
                base.into_iter().for_each(|base| base.cases.retain(|case| !is_dropped(&case.id)));
            }
            now.cases.iter_mut().for_each(|case| self.mark(&sides, case));
        }
        Ok(())
    }

    /// Adds what the runs that timed these cases have shown of their answers.
    pub fn mark_timed(&self, old: &Revision, new: &Revision, cases: &mut [Case]) {
        for now in &new.variants {
            let Some(sides) = self.sides(old, now) else { continue };
            let own = cases.iter_mut().filter(|case| case.id.kernel == now.kernel.name);
            own.for_each(|case| self.mark(&sides, case));
        }
    }

    fn mark(&self, sides: &Sides, case: &mut Case) {
        let (programs, id) = (&self.host.programs, &case.id);
        let agreement = programs.agreement(sides.patch, id);
        if let Some(cause) = programs.why_wrong(sides.patch, id) {
            let is_other_answer =
                matches!(agreement, Some(Agreement::Differs(_))) && !sides.of_base.has(id);
            let edit = if is_other_answer { "" } else { "make its kernel.toml fit, and " };
            let remedy = format!(
                "; if that is meant, {edit}run `harness accept {} --kind answer --reason WHY`",
                shell::glob(&id.kernel)
            );
            let remedy = if sides.acceptance.is_some() { "" } else { &remedy };
            case.set_status(Status::Wrong, &(cause + remedy));
        } else if let Some(agreement) = agreement.filter(|_| case.is_ok()) {
            case.checked_against =
                matches!(agreement, Agreement::Agrees(_)).then_some(Oracle::Base);
        }
    }

    pub fn findings(&self, old: &Revision, new: &Revision, id: &CaseId) -> Vec<Finding> {
        let sides = new.variant(&id.kernel).and_then(|now| self.sides(old, now));
        let Some((sides, case)) = sides.zip(new.case(id)) else { return Vec::new() };
        let changed = sides.of_base.changed_in(&sides.own).join(", ");
        let mut findings = Vec::new();
        if !changed.is_empty() {
            findings.push(Finding::remark(match sides.acceptance {
                Some(_) => format!("the patch changes {changed}"),
                None => format!("the patch changes {changed}, so it was held to the base's"),
            }));
        }
        if case.measure.is_some() || !case.is_ok() {
            return findings;
        }
        findings.extend(self.host.programs.findings(sides.patch, id));
        let is_due = sides.of_base.answer.is_some()
            && !sides.is_same_code
            && old.case(id).is_some_and(Case::is_ok);
        findings.extend(match (sides.acceptance, self.host.programs.agreement(sides.patch, id)) {
            (Some(acceptance), _) => Some(Finding::of_case(Verdict::Accepted).because(format!(
                "its answer was not held to the base's, as accepted: {}",
                acceptance.why
            ))),
            (None, Some(Agreement::Agrees(Some(closeness)))) => {
                Some(Finding::remark(format!("its answer agrees with the base's: {closeness}")))
            }
            (None, Some(Agreement::Unsteady(place))) => Some(Finding::doubt(format!(
                "the base does not repeat its own answer, so the patch's cannot be judged: {place}; \
                 fix its seed, or allow for the difference in [answer]"
            ))),
            (None, None) if is_due => Some(Finding::doubt(
                "the base was not run, so its answer was not checked; compare without --stored",
            )),
            (None, _) => None,
        });
        findings
    }
}
