//! Under a comparison's table: why each kernel may have regressed, and what to run next.

use super::table::{Width, printable};
use crate::schema::{ComparedCase, NextStep};

/// The worst case of each kernel that has advice. `cases` are worst first.
pub fn worst_of_kernels<'a>(cases: &[&'a ComparedCase]) -> Vec<&'a ComparedCase> {
    let mut seen = std::collections::BTreeSet::new();
    let advised = cases.iter().copied().filter(|case| !case.next.is_empty());
    advised.filter(|case| seen.insert(&case.case.id.kernel)).collect()
}

pub fn text(compared: &ComparedCase, width: Width) -> String {
    let clues = compared.why.iter().map(|clue| format!("  {}\n", printable(&clue.to_string())));
    let heading = printable(&compared.case.id.kernel)
        + if compared.why.is_empty() { ":\n" } else { ", what changed:\n" };
    let step = |NextStep { purpose, command }: &NextStep| {
        width.command(&format!("  to {:<13}", printable(purpose) + ":"), &printable(command))
    };
    width.prose(&(heading + &String::from_iter(clues)))
        + &String::from_iter(compared.next.iter().map(step))
        + "\n"
}
