//! Whether the gate passes code that is the same, and fails code that is slower.

use anyhow::{Context, Result, bail};

use crate::jobs::doctor::examples;
use crate::render::compare::finding;
use crate::schema::diagnosis::{Outcome, PartState};
use crate::schema::{ComparedCase, Missing, Reason, Verdict};
use crate::session::{CompareOptions, Host, Revision};
use crate::suite::Suite;

/// The planted slowdown is five times this limit.
pub const SETTINGS: &str = "threads = [1]\n[limits]\ntime = '5%'\n";
const SLOWED: &str = include_str!("../../../../assets/selftest/slowed.h");

pub fn unchanged(host: &Host, suite: &Suite) -> Result<Outcome> {
    let mut patch = suite.clone();
    examples::make_second_build(&mut patch.kernels[0]);
    let case = compare(host, suite, patch)?;
    Ok(match case.verdict {
        Some(Verdict::Same) => Outcome::ok(finding(&case)),
        Some(Verdict::Inconclusive) => unsettled(&case),
        _ => Outcome::failed(
            finding(&case),
            "two builds of one kernel differ in time here, so the gate would raise false alarms; stop other load, and report it if it stays",
        ),
    })
}

pub fn slowed(host: &Host, suite: &Suite) -> Result<Outcome> {
    let mut patch = suite.clone();
    let kernel = &mut patch.kernels[0];
    let example = std::mem::take(&mut kernel.config.sources).remove(0);
    let source =
        example.with_file_name("slowed").with_extension(example.extension().unwrap_or_default());
    let text = format!("#define EXAMPLE \"{}\"\n{SLOWED}", example.display());
    std::fs::write(suite.root.join(&kernel.folder).join(&source), text)?;
    kernel.config.sources.push(source);
    let case = compare(host, suite, patch)?;
    Ok(match case.verdict {
        Some(Verdict::Regressed) if case.reasons.contains(&Reason::Time) => {
            Outcome::ok(finding(&case))
        }
        Some(Verdict::Inconclusive) => unsettled(&case),
        _ => Outcome::failed(
            format!("a quarter more work was not caught: {}", finding(&case)),
            "the timer does not follow the kernel's work, so the gate would pass slower code",
        ),
    })
}

fn compare(host: &Host, base: &Suite, patch: Suite) -> Result<ComparedCase> {
    let (mut old, mut new) = (Revision::build(host, base.clone())?, Revision::build(host, patch)?);
    let mut cases = examples::compare(host, &mut old, &mut new, &CompareOptions::default())?;
    if let Some(fault) =
        [&old, &new].into_iter().find_map(|side| examples::fault(&side.variants[0]))
    {
        bail!("the example kernel fails: {fault}");
    }
    cases.pop().context("nothing was compared")
}

fn unsettled(case: &ComparedCase) -> Outcome {
    let remedy = "the machine is too noisy to settle it in this time; stop other load, or give `compare` a larger --budget";
    Outcome::of(PartState::Warning, Missing::new(finding(case), remedy))
}
