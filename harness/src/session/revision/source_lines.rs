//! Source lines for what the emulator finds.
//!
//! A kernel is usually built with no line tables, since with them an edited comment would be new
//! code. They do not change the instructions, so a build with them shows the same.

use anyhow::Result;

use super::built::Revision;
use super::variant::Variant;
use crate::build::Source;
use crate::schema::Case;
use crate::session::machine::host::Host;
use crate::suite::Kernel;

/// How the emulator names a place that has no line.
const BY_ADDRESS: &str = " at +0x";

/// `case`, as a build of its kernel with line tables gives it.
pub fn check_with_lines(
    host: &Host,
    Source { suite, kernel }: Source,
    case: &Case,
) -> Result<Option<Case>> {
    // A build of the user's own has lines if its own flags ask for them.
    if kernel.config.sources.is_empty() {
        return Ok(None);
    }
    let mut kernel: Kernel = kernel.clone();
    kernel.config.flags.push("-gline-tables-only".to_owned());
    let variant = Variant::build(host, Source { suite, kernel: &kernel })?;
    let Some(subject) = variant.subject() else { return Ok(None) };
    Ok(subject.runner.check(subject.id, std::slice::from_ref(&case.id))?.cases.pop())
}

/// Puts lines in the complaint about each kernel's first fault, and in all that say the same.
pub fn add_to_faults(host: &Host, revision: &mut Revision) -> Result<()> {
    for variant in &mut revision.variants {
        let is_by_address = |case: &&Case| {
            case.status.is_broken()
                && case.detail.as_ref().is_some_and(|detail| detail.contains(BY_ADDRESS))
        };
        let Some(first) = variant.cases.iter().find(is_by_address).cloned() else { continue };
        let source = Source { suite: &revision.suite, kernel: &variant.kernel };
        if let Some(again) =
            check_with_lines(host, source, &first)?.filter(|again| again.status == first.status)
        {
            for case in variant.cases.iter_mut().filter(|case| case.detail == first.detail) {
                case.detail.clone_from(&again.detail);
            }
        }
    }
    Ok(())
}
