//! Whose operation judges a kernel. In a comparison it is the base's, so that a patch cannot
//! approve itself.

use std::path::Path;

use anyhow::Result;

use super::built::Revision;
use super::spec;
use super::variant::{Judging, State, Variant};
use crate::build::Source;
use crate::gate::finding::Finding;
use crate::operation::{Defined, OperationKind, OperationSpec};
use crate::schema::{Acceptance, AcceptedKind, Shape, Verdict};
use crate::session::machine::host::Host;
use crate::suite::Kernel;

/// Puts each of the patch's kernels under the base's operation.
pub fn hold_to_base(
    host: &Host,
    old: &Revision,
    new: &mut Revision,
    accepted: &[Acceptance],
) -> Result<()> {
    for variant in &mut new.variants {
        let name = &variant.kernel.name;
        let acceptance = accepted.iter().find(|acceptance| {
            acceptance.kind == AcceptedKind::Operation && acceptance.is_for_kernel(name)
        });
        let own = old
            .suite
            .kernel(name)
            .filter(|base| base.command.is_none() && !base.config.inspect_only);
        // A new kernel of an old operation is held to the base's reference too.
        let of_operation = || {
            let definition = old
                .suite
                .operations
                .find(&variant.kernel.operation.as_ref()?.name, String::new)
                .ok()?;
            let mut kernel = variant.kernel.clone();
            kernel.operation = Some(definition).filter(|definition| definition.has_reference);
            kernel.operation.is_some().then_some(kernel)
        };
        if let Some(base) = own.cloned().or_else(of_operation) {
            hold(
                host,
                Source { suite: &old.suite, kernel: &base },
                &new.suite.root,
                variant,
                acceptance,
            )?;
        }
    }
    Ok(())
}

/// Has `variant` judged as `base` is, which is of the same suite.
pub fn hold_to(host: &Host, base: Source, variant: &mut Variant) -> Result<()> {
    hold(host, base, &base.suite.root, variant, None)?;
    variant.judging.remedy.clear();
    Ok(())
}

/// `variant` is of the suite at `root`.
fn hold(
    host: &Host,
    base: Source,
    root: &Path,
    variant: &mut Variant,
    acceptance: Option<&Acceptance>,
) -> Result<()> {
    let State::Ready(built, subject) = &mut variant.state else { return Ok(()) };
    let (kernel, Some(build)) = (&variant.kernel, &built.library) else { return Ok(()) };
    // A base whose reference does not build is broken by itself, and judges nothing.
    let (Ok(theirs), Ok(own)) =
        (spec::of(host, &base.suite.root, base.kernel)?, spec::of(host, root, kernel)?)
    else {
        return Ok(());
    };
    let sizes: Vec<Shape> = variant.cases.iter().map(|case| case.id.shape).collect();
    let joined = joined(&theirs, &own, &sizes);
    let is_alike = joined.as_ref().is_some_and(|joined| judge_alike(joined, &own));
    let mut judging = Judging {
        has_changed: !is_alike || theirs.cannot_handle != own.cannot_handle,
        ..Judging::default()
    };
    match (joined, acceptance) {
        (_, Some(acceptance)) if !is_alike || !has_fixed_answers(&theirs) => {
            let why = format!("judged by its own operation, as accepted: {}", acceptance.why);
            judging.findings.push(Finding::of_case(Verdict::Accepted).because(why));
        }
        (None, _) => judging.findings.push(Finding::of_case(Verdict::Missing).because(format!(
            "its axes, buffers or scalars are not the base's, so the base cannot judge its answers{}",
            remedy(kernel)
        ))),
        (Some(joined), _) if joined != own => {
            judging.needs_base_first = !has_fixed_answers(&joined);
            let held = host.native(kernel.config.backend)?.add(kernel, build, joined);
            let alone = std::mem::replace(subject, held);
            if !is_alike {
                judging.own = Some(alone);
                judging.findings.push(Finding::remark("the patch changes how it is judged, so it was checked both ways"));
            }
            if !is_alike || judging.needs_base_first {
                judging.remedy = remedy(kernel);
            }
        }
        (Some(_), _) => {}
    }
    variant.judging = judging;
    Ok(())
}

fn remedy(kernel: &Kernel) -> String {
    let name = crate::render::shell::glob(&kernel.name);
    format!("; if that is meant, run `harness accept {name} --kind operation --reason WHY`")
}

/// Whether its answers are known without running any kernel.
fn has_fixed_answers(spec: &OperationSpec) -> bool {
    !matches!(&spec.kind, OperationKind::Defined(defined) if !defined.has_reference)
}

/// The base's judge for a kernel that was built for `own`. `None` where it cannot be applied.
fn joined(theirs: &OperationSpec, own: &OperationSpec, sizes: &[Shape]) -> Option<OperationSpec> {
    let kind = match (&theirs.kind, &own.kind) {
        (OperationKind::TernaryGemv(_), OperationKind::TernaryGemv(_)) => own.kind.clone(),
        (OperationKind::Defined(theirs), OperationKind::Defined(own)) => {
            let (answers, held_to) = match theirs.has_reference {
                true => (theirs.answers.clone(), None),
                false => (own.answers.with_extension("held"), Some(theirs.answers.clone())),
            };
            OperationKind::Defined(Defined {
                signature: theirs.signature.for_kernel_of(&own.signature, sizes)?,
                answers,
                held_to,
                reads_private_copy: own.reads_private_copy,
                ..theirs.clone()
            })
        }
        _ => return None,
    };
    let mut cannot_handle = own.cannot_handle.clone();
    cannot_handle.retain(|input| theirs.cannot_handle.contains(input));
    Some(OperationSpec { kind, cannot_handle })
}

/// Wherever their answers are kept.
fn judge_alike(one: &OperationSpec, other: &OperationSpec) -> bool {
    let rules = |spec: &OperationSpec| match &spec.kind {
        OperationKind::Defined(defined) => {
            Some((defined.signature.clone(), defined.hooks_hash.clone(), defined.has_reference))
        }
        OperationKind::TernaryGemv(_) => None,
    };
    one.cannot_handle == other.cannot_handle && rules(one) == rules(other)
}
