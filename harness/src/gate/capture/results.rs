//! Judging one side's benchmark results against the other's.

use crate::gate::finding::{self, Finding};
use crate::reported::matching::{self, Difference};
use crate::schema::capture::{
    Capture, CapturedKernel, KernelDiff, Part, Provenance, SELF_REPORTED_LIMIT,
};
use crate::schema::{Identity, Nanos, Reason, Setting, Verdict};

use super::shift::direction;

type Reported<'a> = (&'a CapturedKernel, &'a Provenance);

pub fn compare(old_capture: &Capture, new_capture: &Capture) -> Vec<KernelDiff> {
    let [old, new] = [old_capture, new_capture].map(|capture| {
        Vec::from_iter(
            capture.kernels.iter().filter_map(|kernel| Some((kernel, kernel.provenance.as_ref()?))),
        )
    });
    let [before, after] = [&old, &new].map(|side| {
        Vec::from_iter(
            side.iter().map(|(kernel, provenance)| (kernel.name.as_str(), &provenance.identity)),
        )
    });
    let [old_identities, new_identities] =
        [&before, &after].map(|side| Vec::from_iter(side.iter().map(|named| named.1)));
    let share_a_file = |from: usize, to: usize| shared(old[from].1, new[to].1).next().is_some();
    let partners = matching::partners(&old_identities, &new_identities, share_a_file);
    let names = matching::joint_names(&before, &after, &partners);

    let mut links = vec![Vec::new(); old.len()];
    partners
        .iter()
        .enumerate()
        .for_each(|(to, from)| from.iter().for_each(|&from| links[from].push(to)));
    // Files of one build on this side may be of two builds on the other.
    let is_linked = |from: usize, to: usize| {
        matching::may_be_same(before[from].1, after[to].1) && share_a_file(from, to)
    };
    let has_files = |side: &Reported| side.1.parts.iter().any(|part| !part.file.is_empty());
    let mut added = Vec::new();
    for to in (0..new.len()).filter(|&to| partners[to].is_none()) {
        match (0..old.len()).find(|&from| old[from].1.parts.len() > 1 && is_linked(from, to)) {
            Some(from) => links[from].push(to),
            None => added.push(to),
        }
    }
    for (from, links) in links
        .iter_mut()
        .enumerate()
        .filter(|(from, links)| links.is_empty() && has_files(&old[*from]))
    {
        links.extend((0..new.len()).find(|&to| new[to].1.parts.len() > 1 && is_linked(from, to)));
    }

    let mut diffs = Vec::new();
    for (&(kernel, provenance), links) in old.iter().zip(&links) {
        let linked: Vec<Reported> = links.iter().map(|&to| new[to]).collect();
        let lost = find_lost_files(provenance, &linked, new_capture);
        for &other in &linked {
            let name = if linked.len() > 1 { &other.0.name } else { &kernel.name };
            diffs.push(KernelDiff {
                name: name.clone(),
                ..judge((kernel, provenance), other, &lost)
            });
        }
        if linked.is_empty() {
            let notes = explain_missing(&provenance.identity, added.iter().map(|&to| after[to].1));
            diffs.push(KernelDiff {
                old: Some(kernel.clone()),
                notes,
                ..KernelDiff::new(&kernel.name, Verdict::Missing)
            });
        }
    }
    let addition = |to: usize| KernelDiff {
        new: Some(new[to].0.clone()),
        ..KernelDiff::new(&names[to], Verdict::New)
    };
    diffs.extend(added.into_iter().map(addition));
    diffs
}

/// The parts that both have in files of one name.
fn shared<'a>(old: &'a Provenance, new: &'a Provenance) -> impl Iterator<Item = [&'a Part; 2]> {
    old.parts.iter().filter_map(|before| Some([before, new.part(&before.series)?]))
}

fn judge((old, before): Reported, (new, after): Reported, lost: &[Finding]) -> KernelDiff {
    let mut diff = KernelDiff::new(&old.name, Verdict::Inconclusive);
    (diff.old, diff.new) = (Some(old.clone()), Some(new.clone()));
    let unit = |kernel: &CapturedKernel| kernel.rate.as_ref().map(|rate| rate.unit.clone());
    let spread = |kernel: &CapturedKernel| kernel.median_ns.zip(kernel.quartiles_ns);
    let Some((from, to)) = spread(old).zip(spread(new)).filter(|_| unit(old) == unit(new)) else {
        diff.notes
            .push("the two sides' figures differ in unit, so they cannot be compared".to_owned());
        return diff;
    };
    let (pooled, shared) = (compare_time(from, to), Vec::from_iter(shared(before, after)));
    diff.time_change = Some(to.0.get() / from.0.get() - 1.0);
    let mut findings = vec![compare_settings(&before.identity, &after.identity)];
    let most_parts = before.parts.len().max(after.parts.len());
    // A pool of other files could move with no result changed.
    if shared.is_empty() || shared.len() == most_parts {
        findings.push(pooled);
    }
    let is_lone = shared.len() == 1 && most_parts > 1;
    for [then, now] in shared {
        let own =
            compare_time((then.median_ns, then.quartiles_ns), (now.median_ns, now.quartiles_ns));
        if is_lone {
            diff.time_change = Some(now.median_ns.get() / then.median_ns.get() - 1.0);
        }
        if own.is(Verdict::Regressed) && most_parts > 1 {
            let change = 100.0 * own.size.unwrap_or_default();
            findings
                .push(own.because(format!("in {} alone, its time is up {change:.0}%", now.file)));
        } else if !own.is(Verdict::Regressed) && has_slower_run(then, now) {
            findings
                .push(Finding::doubt("its slowest repeat got slower, though its median did not"));
        } else if is_lone || own.is(Verdict::Inconclusive) && most_parts > 1 {
            findings.push(own);
        }
    }
    findings.extend_from_slice(lost);
    diff.judged = true;
    diff.verdict = finding::verdict(&findings).unwrap_or(Verdict::Same);
    diff.reasons = finding::reasons(&findings);
    diff.notes = findings.into_iter().flat_map(|finding| finding.notes).collect();
    diff.notes.dedup();
    diff
}

/// Each side is a median and its quartiles.
fn compare_time((old, before): (Nanos, [Nanos; 2]), (new, after): (Nanos, [Nanos; 2])) -> Finding {
    let overlap = before[0] <= after[1] && after[0] <= before[1];
    match direction(old.get(), new.get(), SELF_REPORTED_LIMIT, 0.0) {
        Verdict::Regressed | Verdict::Faster if overlap => {
            Finding::doubt("its median moved, but the samples overlap")
        }
        verdict => Finding::new(Reason::Time, verdict, Some(new.get() / old.get() - 1.0)),
    }
}

/// Runs that state the same may still differ, as by a variable, so the pool must not hide one.
fn has_slower_run(old: &Part, new: &Part) -> bool {
    let [before, after] = [old, new].map(|part| {
        let mut times = Vec::from_iter(part.runs_ns.iter().map(|time| time.get()));
        times.sort_by(|a, b| b.total_cmp(a));
        times
    });
    let is_slower = |(old, new): (&f64, &f64)| {
        direction(*old, *new, SELF_REPORTED_LIMIT, 0.0) == Verdict::Regressed
    };
    after.len() > 1 && before.iter().zip(&after).any(is_slower)
}

/// A pooled result that one of its files no longer has, where the others are still there.
fn find_lost_files(old: &Provenance, linked: &[Reported], new: &Capture) -> Vec<Finding> {
    let (kept, lost): (Vec<&Part>, Vec<&Part>) = old
        .parts
        .iter()
        .partition(|part| linked.iter().any(|(_, new)| new.part(&part.series).is_some()));
    let finding = |part: &Part| match new.files.contains(&part.file) {
        true => {
            Finding::of_case(Verdict::Missing).because(format!("{} no longer has it", part.file))
        }
        false => Finding::doubt(format!("the new side has no {}", part.file)),
    };
    lost.into_iter().filter(|_| !kept.is_empty()).map(finding).collect()
}

fn compare_settings(old: &Identity, new: &Identity) -> Finding {
    let mut finding = Finding::default();
    let gaps = in_words(old, new, Difference::Gap);
    if !gaps.is_empty() {
        finding.notes.push(format!("taken to be the same result, although {}", gaps.join(", ")));
    }
    let differs =
        |key: &&str| old.value(key).zip(new.value(key)).is_some_and(|(old, new)| old != new);
    if ["machine", "gpu_info"].iter().any(differs) {
        finding.notes.push("the two sides name different machines or GPUs".to_owned());
    }
    finding
}

/// What sets the nearest of the new results apart.
fn explain_missing<'a>(old: &Identity, added: impl Iterator<Item = &'a Identity>) -> Vec<String> {
    let alike = added.filter(|new| new.test == old.test);
    let nearest =
        alike.take(100).map(|new| in_words(old, new, Difference::Conflict)).min_by_key(Vec::len);
    let note = |conflicts: Vec<String>| match conflicts.is_empty() {
        true => "it could be any of several new results; state the same settings on both sides"
            .to_owned(),
        false => format!("the new side's is of something else: {}", conflicts.join(", ")),
    };
    nearest.map(note).into_iter().collect()
}

fn in_words(old: &Identity, new: &Identity, kind: Difference) -> Vec<String> {
    let words = |(key, sides): (&str, [Option<&Setting>; 2])| {
        let [before, after] = sides.map(|side| side.map_or("not stated", Setting::value));
        format!("{key} was {before} and is {after}")
    };
    old.differences(new).filter(|(_, sides)| Difference::of(*sides) == kind).map(words).collect()
}
