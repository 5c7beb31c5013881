//! The base is given every chance to run, since a base that does not run gates nothing.

use anyhow::Result;

use crate::build::Source;
use crate::schema::{Case, Status};
use crate::session::revision::built::Revision;
use crate::session::revision::variant::Variant;

const MOST_CHECKS: usize = 3;

/// Builds a kernel again, with nothing taken from the cache that could be damaged.
pub type Remake<'a> = &'a dyn Fn(Source) -> Result<Variant>;

/// Checks the base's variant at `index`, and again while it lacks a case that works in `now`.
pub fn check(
    old: &mut Revision,
    index: usize,
    now: Option<&Variant>,
    remake: Remake,
) -> Result<()> {
    let mut unchecked = old.variants[index].clone();
    old.variants[index].check(&old.suite.selection)?;
    old.variants[index].excuse(|_, _| true);
    let working: Vec<&Case> =
        now.iter().flat_map(|now| &now.cases).filter(|case| case.is_ok()).collect();
    for attempt in 1..MOST_CHECKS {
        let base = &old.variants[index];
        let has_failed = |case: &&Case| {
            base.cases_of_run(&case.id)
                .any(|own| !matches!(own.status, Status::Ok | Status::Unsupported))
        };
        // A benchmark program may leave out a result now and then.
        let is_left_out = |case: &&Case| {
            base.case(&case.id).is_none() && base.cases_of_run(&case.id).next().is_some()
        };
        let mut lacking =
            working.iter().filter(|case| !base.case(&case.id).is_some_and(Case::is_ok));
        let is_failing = lacking.clone().any(has_failed);
        if base.subject().is_none() || !(is_failing || (attempt == 1 && lacking.any(is_left_out))) {
            break;
        }
        if is_failing && attempt == 1 {
            let remade = remake(old.source(base))?;
            if remade.subject().is_some() {
                unchecked.state = remade.state;
            }
        }
        let mut again = unchecked.clone();
        again.check(&old.suite.selection)?;
        again.excuse(|_, _| true);
        again.keep_working_cases(base);
        old.variants[index] = again;
    }
    Ok(())
}
