//! Holds machine code to the `[isa.TARGET]` tables of kernel.toml.

use super::pairing;
use crate::schema::isa::{
    InstructionPattern, IsaChanges, IsaExpectations, IsaKernel, Mix, Processor, Resource,
};

/// How many functions one line names.
const NAMED: usize = 3;

/// One revision's table for a target, and its code for it, each where it has one.
#[derive(Clone, Copy, Default)]
pub struct Held<'a> {
    pub table: Option<&'a IsaExpectations>,
    pub functions: Option<&'a [IsaKernel]>,
}

#[derive(Clone)]
struct Breach<'a> {
    /// As kernel.toml has it.
    rule: String,
    /// `None` where the fault is no one function's.
    function: Option<&'a IsaKernel>,
    found: String,
    /// By how much it misses.
    excess: u64,
}

/// One line for each rule that does not hold.
pub fn violations(arch: &str, table: &IsaExpectations, functions: &[IsaKernel]) -> Vec<String> {
    lines(arch, &breaches(arch, table, covered(table, functions)), "")
}

/// The base's rules count too, so a patch cannot loosen its own gate. What the base already breaks
/// with this compiler is shown, but is not the patch's fault.
pub fn hold_patch(arch: &str, base: Held, new: Held) -> IsaChanges {
    let functions: &[IsaKernel] = new.functions.unwrap_or_default();
    let pairs = pairing::pair(base.functions.unwrap_or_default(), functions);
    let origin = |function: &IsaKernel| -> Option<&IsaKernel> {
        pairs.iter().find(|pair| pair.1.is_some_and(|to| std::ptr::eq(to, function)))?.0
    };
    let own: Vec<Breach> =
        new.table.map(|table| breaches(arch, table, covered(table, functions))).unwrap_or_default();
    let (mut inherited, mut earlier): (Vec<Breach>, Vec<Breach>) = Default::default();
    if let Some(table) = base.table {
        // A rename does not take a function out of a table.
        let is_covered = |function: &&IsaKernel| {
            table.covers(&function.name)
                || origin(function).is_some_and(|old| table.covers(&old.name))
        };
        inherited = breaches(arch, table, functions.iter().filter(is_covered).collect());
        inherited.retain(|b| !own.iter().any(|o| o.rule == b.rule && o.function == b.function));
        earlier = base
            .functions
            .map(|old| breaches(arch, table, covered(table, old)))
            .unwrap_or_default();
    }
    let is_old = |breach: &Breach| {
        let is_same_place = |old: &Breach| match breach.function {
            Some(function) => old.function.is_some() && old.function == origin(function),
            None => old.function.is_none(),
        };
        earlier
            .iter()
            .any(|old| old.rule == breach.rule && old.excess >= breach.excess && is_same_place(old))
    };
    let (standing, fresh): (Vec<Breach>, Vec<Breach>) = own.into_iter().partition(is_old);
    inherited.retain(|breach| !is_old(breach));
    let advice = " (the base's rule: loosen it in a patch of its own, or use `harness accept`)";
    IsaChanges {
        violations: [lines(arch, &fresh, ""), lines(arch, &inherited, advice)].concat(),
        changes: lines(arch, &standing, " (the base fails this too)"),
        ..IsaChanges::default()
    }
}

fn covered<'a>(table: &IsaExpectations, functions: &'a [IsaKernel]) -> Vec<&'a IsaKernel> {
    functions.iter().filter(|function| table.covers(&function.name)).collect()
}

fn breaches<'a>(
    arch: &str,
    table: &IsaExpectations,
    functions: Vec<&'a IsaKernel>,
) -> Vec<Breach<'a>> {
    let of_all = |rule: String, found: &str| Breach {
        rule,
        function: None,
        found: found.to_owned(),
        excess: 1,
    };
    if functions.is_empty() {
        let rule = table.functions.as_ref().map(|name| format!("functions {name:?}"));
        return vec![of_all(rule.unwrap_or("table".to_owned()), "there is no function to check")];
    }
    let mut breaches = Vec::new();
    let count = |mix: Option<&Mix>, pattern: &InstructionPattern| {
        mix.map(|mix: &Mix| mix.count_where(|mnemonic| pattern.matches(mnemonic)))
    };
    // Each GPU function is a whole kernel. A CPU's also pack weights and share out work.
    let is_each_held = Processor::of(arch) == Processor::Gpu;
    let in_loop: fn(&IsaKernel) -> Option<&Mix> = match is_each_held {
        true => |function| function.inner_loop.as_ref().or(function.mix.as_ref()),
        false => {
            |function| function.inner_loop.as_ref().or(function.mix.as_ref().map(|_| &NO_CODE))
        }
    };
    let anywhere: fn(&IsaKernel) -> Option<&Mix> = |function| function.mix.as_ref();
    for (key, patterns, place) in [
        ("require", &table.require, anywhere),
        ("require_in_loop", &table.require_in_loop, in_loop),
    ] {
        for pattern in patterns {
            let rule = format!("{key} {pattern}");
            let lacking = || functions.iter().filter(|f| count(place(f), pattern) == Some(0));
            if is_each_held {
                let absent = of_all(rule, "none");
                breaches.extend(lacking().map(|&f| Breach { function: Some(f), ..absent.clone() }));
            } else if lacking().count() == functions.len() {
                breaches.push(of_all(rule, "none in any function"));
            }
        }
    }
    for &function in &functions {
        let mut add = |rule: String, found: String, excess: u64| {
            if excess > 0 {
                breaches.push(Breach { rule, function: Some(function), found, excess });
            }
        };
        for pattern in &table.forbid {
            let found = count(function.mix.as_ref(), pattern).unwrap_or(0);
            add(format!("forbid {pattern}"), found.to_string(), found);
        }
        if let Some(limit) = table.max_load_trips {
            let rule = format!("max_load_trips {limit}");
            if !is_each_held {
                add(rule, "no figure for trips to memory".to_owned(), 1);
            } else if let Some(trips) = in_loop(function).and_then(|mix| mix.load_trips) {
                add(rule, format!("{trips} trips to memory"), trips.saturating_sub(limit));
            }
        }
        for (key, figure, limit) in table.limits() {
            let (found, excess) = match (figure, figure.of(function)) {
                (_, None) => (format!("no figure for {}", figure.name()), 1),
                (Resource::Scratch, _) if function.dynamic_stack => {
                    ("a stack of unknown size".to_owned(), u64::MAX)
                }
                (Resource::Occupancy, Some(waves)) => {
                    (super::in_words(figure, waves, function), limit.saturating_sub(waves))
                }
                (_, Some(value)) => {
                    (format!("{value} {}", figure.name()), value.saturating_sub(limit))
                }
            };
            add(format!("{key} {limit}"), found, excess);
        }
    }
    breaches
}

static NO_CODE: Mix = Mix {
    instructions: std::collections::BTreeMap::new(),
    loads: std::collections::BTreeMap::new(),
    load_trips: None,
};

fn lines(arch: &str, breaches: &[Breach], ending: &str) -> Vec<String> {
    let mut rules = Vec::new();
    for breach in breaches {
        if !rules.contains(&breach.rule.as_str()) {
            rules.push(&breach.rule);
        }
    }
    let place = |breach: &Breach| match breach.function {
        Some(function) => format!("{} in {}", breach.found, function.brief_name()),
        None => breach.found.clone(),
    };
    let line = |rule: &str| -> String {
        let mut places: Vec<String> =
            breaches.iter().filter(|b| b.rule == rule).map(place).collect();
        if places.len() > NAMED {
            let more = places.drain(NAMED - 1..).count();
            places.push(format!("and {more} more"));
        }
        format!("[isa.{arch}] {rule}: {}{ending}", places.join("; "))
    };
    rules.into_iter().map(line).collect()
}
