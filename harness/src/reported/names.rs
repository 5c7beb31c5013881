//! The names that results are shown and recorded under: the test, then `,key=value` for settings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::reading::Reading;
use crate::schema::Identity;

/// A name of its own for each of these, which all differ in identity.
pub fn assign(readings: &[&Reading]) -> Vec<Option<String>> {
    let varied = varied(readings);
    let mut alike: BTreeMap<Option<String>, Vec<usize>> = BTreeMap::new();
    for (index, reading) in readings.iter().enumerate() {
        let mut name = reading.identity.test.clone();
        for key in &varied {
            let spelled = reading.spelled.iter().find(|(own, _)| own == key);
            let plain = || Some(format!("{key}={}", reading.identity.value(key)?));
            let is_of_tool = !reading.spelled.is_empty();
            if let Some(text) =
                spelled.map(|(_, text)| text.clone()).or_else(plain).filter(|_| is_of_tool)
            {
                append(&mut name, &text);
            }
        }
        alike.entry(name).or_default().push(index);
    }
    let mut names = vec![None; readings.len()];
    let mut pending = Vec::from_iter(alike);
    while let Some((name, group)) = pending.pop() {
        let Some(key) = most_telling(group.iter().map(|&index| &readings[index].identity)) else {
            group.iter().for_each(|&index| names[index].clone_from(&name));
            continue;
        };
        let mut parts: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
        for index in group {
            parts.entry(readings[index].identity.value(key)).or_default().push(index);
        }
        for (value, part) in parts {
            let mut name = name.clone();
            value.inspect(|value| append(&mut name, &format!("{key}={value}")));
            pending.push((name, part));
        }
    }
    let mut taken = HashSet::new();
    names.into_iter().map(|name| name.map(|name| unique(name, &mut taken))).collect()
}

/// Those of the first reading's spelled settings that vary. Records hold names made by this rule.
fn varied<'a>(readings: &[&'a Reading]) -> Vec<&'a str> {
    let spelling = || readings.iter().filter(|reading| !reading.spelled.is_empty());
    let Some(first) = spelling().next() else { return Vec::new() };
    // One that lacks most of the keys is in another format, where leaving one out says nothing.
    let is_like_first = |other: &Reading| 2 * other.spelled.len() >= first.spelled.len();
    let varies = |key: &&str| {
        spelling().any(|other| match other.identity.value(key) {
            None => is_like_first(other),
            value => value != first.identity.value(key),
        })
    };
    first.spelled.iter().map(|(key, _)| key.as_str()).filter(varies).collect()
}

/// The setting that splits these into the most parts. Context comes last, being the least lasting.
fn most_telling<'a>(identities: impl ExactSizeIterator<Item = &'a Identity>) -> Option<&'a str> {
    let count = identities.len();
    let mut seen: BTreeMap<&str, (bool, usize, BTreeSet<&str>)> = BTreeMap::new();
    for (key, setting) in identities.filter(|_| count > 1).flat_map(|identity| &identity.settings) {
        let (is_context, stated, values) = seen.entry(key).or_default();
        (*is_context, *stated) = (setting.is_context(), *stated + 1);
        values.insert(setting.value());
    }
    let ranked = seen.into_iter().map(|(key, (is_context, stated, values))| {
        (is_context, Reverse(values.len() + usize::from(stated < count)), key.len(), key)
    });
    ranked.filter(|(_, Reverse(parts), ..)| *parts > 1).min().map(|(.., key)| key)
}

fn append(name: &mut Option<String>, setting: &str) {
    name.get_or_insert_default().extend([",", setting]);
}

/// `name`, or if that is taken, the first of `name#2`, `name#3`... that is not.
pub fn unique(name: String, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number: u64| format!("{name}#{number}"));
    let mut free = std::iter::once(name.clone()).chain(numbered).filter(|n| !taken.contains(n));
    let name = free.next().unwrap_or_default();
    taken.insert(name.clone());
    name
}
