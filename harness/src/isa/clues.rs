//! What two builds' machine code says of why one is slower.

use super::rules::pair;
use crate::schema::isa::{Class, Inspection, IsaKernel, Mix, Resource};
use crate::schema::{Clue, ClueKind};

const MOST_OF_A_KIND: usize = 2;
const LEAST_VECTOR_BITS: u64 = 128;
/// A few more uses of the stack come with any new variable.
const LEAST_MORE_STACK: usize = 4;
/// Worst first.
const RESOURCES: [Resource; 6] = [
    Resource::VgprSpills,
    Resource::SgprSpills,
    Resource::Scratch,
    Resource::Occupancy,
    Resource::Vgprs,
    Resource::Lds,
];

pub fn between(old: &Inspection, new: &Inspection) -> Vec<Clue> {
    let mut found: Vec<(Clue, u64)> = Vec::new();
    for (before, after) in pair(&old.functions, &new.functions) {
        let Some((before, after)) = before.zip(after) else { continue };
        let mut add = |kind, text: String, weight| {
            found.push((Clue { kind, text: format!("{text} in {}", after.brief_name()) }, weight))
        };
        let [had, has] =
            [(old, before), (new, after)].map(|(side, function)| stack_uses(side, function));
        if has >= had + LEAST_MORE_STACK.max(had / 2) {
            add(
                ClueKind::Registers,
                format!("spills to the stack, {had} -> {has} accesses"),
                has as u64,
            );
        }
        if let Some((text, is_worse)) = resources(before, after) {
            // Registers that cost no occupancy explain less than the loop does.
            add(if is_worse { ClueKind::Registers } else { ClueKind::InnerLoop }, text, 0);
        }
        if let Some((before, after)) = before.inner_loop.as_ref().zip(after.inner_loop.as_ref())
            && let Some((kind, text)) = inner_loop(before, after)
        {
            add(kind, text, before.total().abs_diff(after.total()));
        }
    }
    found.sort_by_key(|(clue, weight)| (clue.kind, std::cmp::Reverse(*weight)));
    let kinds = found.chunk_by(|a, b| a.0.kind == b.0.kind);
    kinds
        .flat_map(|of_kind| of_kind.iter().take(MOST_OF_A_KIND))
        .map(|(clue, _)| clue.clone())
        .collect()
}

/// On x86, where no metadata counts spills.
fn stack_uses(side: &Inspection, function: &IsaKernel) -> usize {
    let listing = side.listings.iter().find(|listing| listing.symbol == function.symbol);
    let is_use = |line: &&str| line.contains("ptr [rsp") || line.contains("ptr [rbp - ");
    listing.map_or(0, |listing| listing.text.to_lowercase().lines().filter(is_use).count())
}

/// Also gives whether it spills more or has lost occupancy.
fn resources(old: &IsaKernel, new: &IsaKernel) -> Option<(String, bool)> {
    let (mut parts, mut is_worse) = (Vec::new(), false);
    for figure in RESOURCES {
        if let Some((before, after)) = figure.of(old).zip(figure.of(new)).filter(|(a, b)| a != b) {
            is_worse |= super::rules::is_worse(figure, before, after);
            parts.push(format!("{} {before} -> {after}", figure.name()));
        }
    }
    let spills = [Resource::VgprSpills, Resource::SgprSpills, Resource::Scratch];
    let lead =
        if spills.iter().any(|figure| figure.of(new) > figure.of(old)) { "spills, " } else { "" };
    (!parts.is_empty()).then(|| (format!("{lead}{}", parts.join(", ")), is_worse))
}

fn inner_loop(old: &Mix, new: &Mix) -> Option<(ClueKind, String)> {
    let widest = |mix: &Mix| mix.load_widths().first().map_or(0, |(bits, _)| *bits);
    let counts = [
        ("instructions", old.total(), new.total()),
        ("dot products", old.count(Class::Dot), new.count(Class::Dot)),
        ("branches", old.count(Class::Branch), new.count(Class::Branch)),
    ];
    let changed = counts.iter().filter(|(_, before, after)| before != after);
    let mut parts: Vec<String> =
        changed.map(|(what, before, after)| format!("{what} {before} -> {after}")).collect();
    if old.loads != new.loads {
        parts.insert(0, format!("loads {} -> {} bits", old.loads_in_words(), new.loads_in_words()));
    }
    let text = parts.join(", ");
    match (widest(old), widest(new)) {
        _ if parts.is_empty() => None,
        (LEAST_VECTOR_BITS.., ..LEAST_VECTOR_BITS) => Some((
            ClueKind::Vectorisation,
            format!("the inner loop is no longer vectorised: {text}"),
        )),
        _ => Some((ClueKind::InnerLoop, text)),
    }
}
