//! Finds the committed records that stand for a base commit.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use git2::Oid;

use super::file;
use crate::git::{Repo, TreeFile};
use crate::schema::{BuildInfo, CacheMode, Case, Record};

/// Only so many records are kept, and so many files opened, however long the history is.
const NEAREST_RECORDS: usize = 12;
const NEWEST_OTHERS: usize = 12;
const FILES_A_RECORD: usize = 4;
/// Once one record is found, others are looked for only this much further back.
const FURTHER_COMMITS: usize = 200;
/// Where every merge is a squash, no record is an ancestor's and the search would never end early.
const MOST_COMMITS: usize = 5000;

/// A record's file, and its distance from the base if it is an ancestor's.
type Found<'a> = (&'a TreeFile, Option<usize>);

pub struct Baseline {
    /// From the suite's root.
    pub file: String,
    /// Absent when its commit was not found among the base's ancestors.
    pub commits_back: Option<usize>,
    pub record: Record,
}

/// A record that may stand for one kernel of the base.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub baseline: &'a Baseline,
    pub build: &'a BuildInfo,
    /// It was made from the base's own inputs.
    pub same_inputs: bool,
}

#[derive(Default)]
pub struct Baselines {
    /// Ancestors' records, nearest first; then the newest of the rest, since a squash merge or a
    /// rebase leaves a record under a commit that no longer exists.
    pub candidates: Vec<Baseline>,
    pub damaged: Vec<anyhow::Error>,
}

impl Baselines {
    /// Reads `tip`'s tree, never the working tree: a patch cannot bring its own baseline.
    pub fn find(repo: &Repo, tip: Oid, base: Oid, machine: &str, cache: CacheMode) -> Result<Self> {
        let folder = Path::new(file::FOLDER).join(machine);
        let mut files = repo.files(tip, &folder)?;
        files.retain(|file| file::split_name(&file.name).is_some());
        let run = |file: &TreeFile| file::split_name(&file.name).map(|(_, run)| run.to_owned());
        files.sort_by_cached_key(|file| std::cmp::Reverse(run(file)));

        let nearest = of_ancestors(repo, base, &files);
        let is_other = |index: &usize| nearest.iter().all(|(near, _)| near != index);
        let others = (0..files.len()).filter(is_other).map(|index| (&files[index], None));
        let ancestors = nearest.iter().map(|&(index, back)| (&files[index], Some(back)));
        let mut found = Self::default();
        let places: [(Vec<Found>, usize); 2] =
            [(ancestors.collect(), NEAREST_RECORDS), (others.collect(), NEWEST_OTHERS)];
        for (place, wanted) in places {
            let enough = found.candidates.len() + wanted;
            for (file, commits_back) in place.into_iter().take(wanted * FILES_A_RECORD) {
                let name = folder.join(&file.name).display().to_string();
                let bytes = repo.read(file.blob).context(name.clone());
                match bytes.and_then(|bytes| file::parse(&name, &bytes)) {
                    Ok(record) if record.cache == cache && record.machine.name == machine => {
                        found.candidates.push(Baseline { file: name, commits_back, record });
                    }
                    Ok(_) => {}
                    Err(error) => found.damaged.push(error),
                }
                if found.candidates.len() == enough {
                    break;
                }
            }
        }
        Ok(found)
    }

    /// The records that hold `kernel`, best first. One that was not made from the base's own
    /// inputs counts only if it is an ancestor's.
    pub fn of_kernel(
        &self,
        kernel: &str,
        is_of_base: impl Fn(&BuildInfo) -> bool,
    ) -> Vec<Candidate<'_>> {
        let mut usable = Vec::new();
        for baseline in &self.candidates {
            let Some(build) = baseline.record.builds.get(kernel) else { continue };
            let same_inputs = is_of_base(build);
            if same_inputs || baseline.commits_back.is_some() {
                usable.push(Candidate { baseline, build, same_inputs });
            }
        }
        usable.sort_by_key(|candidate| !candidate.same_inputs);
        usable
    }
}

impl Baseline {
    pub fn measured(&self, id: &crate::schema::CaseId) -> Option<&Case> {
        self.record.case(id).filter(|case| case.status.has_passed())
    }
}

/// Indices into `files`, with their distance from `base`.
fn of_ancestors(repo: &Repo, base: Oid, files: &[TreeFile]) -> Vec<(usize, usize)> {
    let mut by_commit: HashMap<Oid, Vec<usize>> = HashMap::new();
    for (index, file) in files.iter().enumerate() {
        if let Some(commit) = file::split_name(&file.name).and_then(|(sha, _)| sha.parse().ok()) {
            by_commit.entry(commit).or_default().push(index);
        }
    }
    let mut found: Vec<(usize, usize)> = Vec::new();
    for (commit, distance) in repo.ancestors(base).take(MOST_COMMITS) {
        let is_far: bool = found.first().is_some_and(|first| distance > first.1 + FURTHER_COMMITS);
        if by_commit.is_empty() || found.len() >= NEAREST_RECORDS * FILES_A_RECORD || is_far {
            break;
        }
        found
            .extend(by_commit.remove(&commit).into_iter().flatten().map(|index| (index, distance)));
    }
    found
}
