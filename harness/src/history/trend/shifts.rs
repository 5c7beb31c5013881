//! Where the toolchain or the machine's software changed.

use std::collections::BTreeSet;

use crate::schema::Difference;
use crate::schema::timeline::{Run, Track};

pub fn find(track: &Track) -> Vec<(usize, Vec<String>)> {
    let shift = |index: usize| -> Option<(usize, Vec<String>)> {
        let runs = |index: usize| &track.runs[track.columns[index].runs.clone()];
        let mut found = BTreeSet::new();
        for (old, new) in
            runs(index - 1).iter().flat_map(|a| runs(index).iter().map(move |b| (a, b)))
        {
            found.extend(software_differences(old, new));
            found.extend(new.builds.keys().filter_map(|name| toolchain_difference(old, new, name)));
        }
        (!found.is_empty()).then(|| (index, found.into_iter().collect()))
    };
    (1..track.columns.len()).filter_map(shift).collect()
}

pub fn software_differences(old: &Run, new: &Run) -> BTreeSet<String> {
    Difference::of_software(&old.machine, &new.machine).map(in_words).collect()
}

pub fn toolchain_difference(old: &Run, new: &Run, kernel: &str) -> Option<String> {
    Difference::of_toolchain(old.builds.get(kernel)?, new.builds.get(kernel)?).map(in_words)
}

fn in_words(Difference { what, old, new }: Difference) -> String {
    format!("{what}: {old} → {new}")
}
