//! A hard input that the base fails too is no fault of the patch's, so its case is still timed.

use super::plan::Plan;
use crate::session::revision::built::Revision;

/// Lets every case of the patch stand whose hard failures are all the base's too.
pub fn apply(plan: &Plan, old: &Revision, new: &mut Revision) {
    for variant in &mut new.variants {
        let name = &variant.kernel.name;
        // The base was not run then, and the same code fails the same inputs.
        let is_unchanged = plan.kernel(name).is_some_and(|kernel| kernel.same_code);
        variant.excuse(|id, failure| {
            old.case(id).is_some_and(|base| {
                is_unchanged || base.hard_failures.iter().any(|own| own.input == failure.input)
            })
        });
    }
}
