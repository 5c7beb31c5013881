//! Holds kernels' timed results against each other, since all were given the same fresh inputs.
//!
//! That costs no more than reading them, so it sees a fault that shows in one call of hundreds.

use std::cell::Cell;

use anyhow::Result;

use super::bench::Contestant;
use super::operands::Operands;
use crate::operation::{Input, Results};
use crate::schema::Status;

/// Right kernels can differ on ties, and settling that is costly, so a process gives up after this many.
const MOST_DISPUTES: usize = 3;
const OCCASION: &str = " on new inputs while it was being timed; is there a race?";

#[derive(Default)]
pub struct CrossCheck {
    disputes: Cell<usize>,
}

impl CrossCheck {
    /// Each contestant's operands of this `set` must hold what one call on `group` left there.
    pub fn run(&self, contestants: &[Contestant], set: usize, group: usize) -> Result<()> {
        let Some((first, others)) = contestants.split_first() else { return Ok(()) };
        let own = first.operand_set(set);
        // Each copy of a cold buffer that calls update has a history of its own.
        let has_history = own.workload.buffers.cold.iter().any(|buffer| buffer.is_in_place);
        if others.is_empty() || has_history || !matches!(own.input(), Input::Fresh(_)) {
            return Ok(());
        }
        let results = own.results()?;
        for other in
            others.iter().filter(|other| other.kernel().spec.shares_data_with(&first.kernel().spec))
        {
            let theirs = other.operand_set(set).results()?;
            if self.disputes.get() < MOST_DISPUTES
                && own.workload.problem.disagree(&results, &theirs)?
            {
                self.disputes.set(self.disputes.get() + 1);
                settle(other, other.operand_set(set), &theirs, group)?;
                settle(first, own, &results, group)?;
            }
        }
        Ok(())
    }
}

/// Fails if `results` are wrong. With no reference, they are if the kernel does not give them again.
fn settle(
    contestant: &Contestant,
    operands: &Operands,
    results: &Results,
    group: usize,
) -> Result<()> {
    let (kernel, problem) = (contestant.kernel(), &operands.workload.problem);
    let mistake = match kernel.in_hooks(|| problem.arbitrate(operands.input(), results))? {
        Some(judgement) => judgement.mistake,
        None => {
            let copy = &contestant.copies[group];
            copy.afresh(operands, || copy.call(operands))?;
            let differs = problem.disagree(results, &operands.results()?)?;
            differs.then(|| "two calls gave different results".to_owned())
        }
    };
    mistake.map_or(Ok(()), |mistake| Err(kernel.fault(Status::Wrong, mistake + OCCASION)))
}
