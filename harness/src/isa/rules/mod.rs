//! Judges machine-code figures.

mod contrast;
mod expectations;
mod pairing;
#[cfg(test)]
mod tests;

pub use contrast::contrast;
pub use expectations::{Held, hold_patch, violations};
pub use pairing::pair;

use crate::schema::BuildInfo;
use crate::schema::isa::{Class, IsaChanges, IsaKernel, Resource};

/// More lines of changes than this for one kernel would bury the verdicts.
const MOST_CHANGES: usize = 10;

pub fn compare(base: &BuildInfo, new: &BuildInfo) -> IsaChanges {
    if new.isa.is_empty() || base.isa == new.isa {
        IsaChanges::default()
    } else if base.isa.is_empty() {
        IsaChanges::of_change("the base has no machine-code figures to compare with".to_owned())
    } else if is_same_toolchain(&base.toolchain, &new.toolchain) {
        compare_functions(&base.isa, &new.isa)
    } else {
        IsaChanges::of_change(format!(
            "machine code is not gated: the base's is from {}, and this from {}",
            base.toolchain, new.toolchain
        ))
    }
}

/// The compiler and target come first, then each SDK. A patch may take up an SDK or drop one.
fn is_same_toolchain(one: &str, other: &str) -> bool {
    let within =
        |all: &str, some: &str| some.split(", ").all(|part| all.split(", ").any(|p| p == part));
    within(one, other) || within(other, one)
}

/// For two builds by one compiler for one target.
pub fn compare_functions(old: &[IsaKernel], new: &[IsaKernel]) -> IsaChanges {
    let mut findings = IsaChanges::default();
    for pair in pairing::pair(old, new) {
        let (function, (worse, other)) = match pair {
            (Some(before), Some(after)) => (after, differences(before, after)),
            (None, Some(added)) => (added, (worse_than_all(old, added), vec!["added".to_owned()])),
            (Some(removed), None) => (removed, (Vec::new(), vec!["removed".to_owned()])),
            (None, None) => continue,
        };
        let line = |parts: &[String]| {
            format!("{} {}: {}", function.arch, function.brief_name(), parts.join(", "))
        };
        if !worse.is_empty() {
            findings.regressions.push(line(&worse));
        }
        if !other.is_empty() {
            findings.changes.push(line(&other));
        }
    }
    if let Some(more) = findings.changes.len().checked_sub(MOST_CHANGES).filter(|&more| more > 1) {
        findings.changes.truncate(MOST_CHANGES);
        findings
            .changes
            .push(format!("{more} more functions changed; `harness isa --diff` shows all"));
    }
    findings
}

pub fn is_worse(figure: Resource, before: u64, after: u64) -> bool {
    match figure {
        Resource::VgprSpills | Resource::SgprSpills | Resource::Scratch => after > before,
        Resource::Occupancy => after < before,
        _ => false,
    }
}

/// Such as `14 (limited by workgroup size)`.
fn in_words(figure: Resource, value: u64, function: &IsaKernel) -> String {
    match function.occupancy_limit.filter(|_| figure == Resource::Occupancy) {
        Some(limit) => format!("{value} (limited by {})", limit.name()),
        None => value.to_string(),
    }
}

/// Those that are regressions, and the others.
fn differences(old: &IsaKernel, new: &IsaKernel) -> (Vec<String>, Vec<String>) {
    let (mut worse, mut other): (Vec<String>, Vec<String>) = Default::default();
    if old.name != new.name {
        other.push(format!("was {}", old.brief_name()));
    }
    for &figure in Resource::ALL {
        if let Some((before, after)) = figure.of(old).zip(figure.of(new)).filter(|(a, b)| a != b) {
            let list = if is_worse(figure, before, after) { &mut worse } else { &mut other };
            list.push(format!("{} {before} -> {}", figure.name(), in_words(figure, after, new)));
        }
    }
    if new.dynamic_stack && !old.dynamic_stack {
        worse.push("it now has a stack of unknown size".to_owned());
    }
    if let (Some(before), Some(after)) = (&old.mix, &new.mix) {
        let [had, has] = [before, after].map(|mix| mix.count(Class::Dot));
        let mut dots = before.instructions.keys().filter(|name| Class::of(name) == Class::Dot);
        match dots.next() {
            Some(lost) if has == 0 => {
                worse.push(format!("lost its dot products ({lost}): {had} -> 0"))
            }
            _ if had != has => other.push(format!("dot products {had} -> {has}")),
            _ => {}
        }
        if before.loads != after.loads {
            other.push(format!("loads {} -> {}", before.loads_in_words(), after.loads_in_words()));
        }
    }
    (worse, other)
}

/// An added function may take over any other's work, so it is held to the worst of them.
fn worse_than_all(old: &[IsaKernel], added: &IsaKernel) -> Vec<String> {
    let worse = |figure: Resource| -> Option<String> {
        let (value, before) = (figure.of(added)?, old.iter().filter_map(|f| figure.of(f)));
        let worst = if figure == Resource::Occupancy { before.min()? } else { before.max()? };
        is_worse(figure, worst, value).then(|| {
            format!(
                "{} {} where the base's worst is {worst}",
                figure.name(),
                in_words(figure, value, added)
            )
        })
    };
    let has_first_stack = added.dynamic_stack && !old.iter().any(|f| f.dynamic_stack);
    let stack = has_first_stack.then(|| "it has a stack of unknown size".to_owned());
    Resource::ALL.iter().copied().filter_map(worse).chain(stack).collect()
}
