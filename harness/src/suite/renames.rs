//! Finds the kernel that a new one was renamed from.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{Kernel, Selection, Suite};

/// As git has it: two texts are one under two names if they share this much.
const LEAST_SIMILARITY: f64 = 0.5;

impl Suite {
    /// Gives this past revision's kernels the names that they have in the suite at `later`, as well.
    pub fn follow_renames(&mut self, later: &Path) {
        // A selection may leave out the former name.
        let (shapes, sizes) = (self.shapes.clone(), self.selection.sizes.clone());
        let all = Selection { shapes, sizes, ..Selection::default() };
        let load =
            |root| Self::load_what_parses(root, &self.checkout, &all).ok().map(|(suite, _)| suite);
        let Some((old, new)) = load(&self.root).zip(load(later)) else { return };
        for kernel in renamed(&old, &new) {
            if !self.cases(&kernel).is_empty() {
                self.kernels.push(kernel);
            }
        }
    }
}

/// Each kernel of `old` that is gone from `new`, under the name of one that took its place.
fn renamed(old: &Suite, new: &Suite) -> Vec<Kernel> {
    let gone: Vec<&Kernel> =
        old.kernels.iter().filter(|kernel| new.kernel(&kernel.name).is_none()).collect();
    let mut found = Vec::new();
    for kernel in new.kernels.iter().filter(|kernel| {
        old.kernel(&kernel.name).is_none() && old.why_unread(&kernel.name).is_none()
    }) {
        let candidates =
            gone.iter().filter(|former| former.config.backend == kernel.config.backend);
        let scored = candidates
            .map(|&former| (similarity(&lines(old, former), &lines(new, kernel)), former));
        if let Some((score, former)) = scored.max_by(|a, b| a.0.total_cmp(&b.0))
            && score >= LEAST_SIMILARITY
        {
            found.push(former.renamed(&kernel.name));
        }
    }
    found
}

/// What tells a kernel from the others: its sources' lines, or the command that it runs.
fn lines(suite: &Suite, kernel: &Kernel) -> BTreeSet<String> {
    if let Some(command) = &kernel.command {
        let folder = kernel.folder.to_string_lossy();
        return [
            Vec::from_iter(command.run.iter().map(|word| word.replace(&*folder, ""))).join(" ")
        ]
        .into();
    }
    let mut lines = BTreeSet::new();
    for source in kernel.sources() {
        let bytes = fs::read(suite.root.join(source)).unwrap_or_default();
        lines.extend(String::from_utf8_lossy(&bytes).lines().map(|line| line.trim().to_owned()));
    }
    lines
}

fn similarity(old: &BTreeSet<String>, new: &BTreeSet<String>) -> f64 {
    let shared: usize = old.intersection(new).map(String::len).sum();
    let all: usize = old.iter().chain(new).map(String::len).sum();
    2.0 * shared as f64 / all.max(1) as f64
}
