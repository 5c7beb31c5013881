//! Records for past commits, from copies of their trees.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use git2::Oid;
use tempfile::TempDir;

use crate::cache::large;
use crate::git::Repo;
use crate::history::{file, timeline};
use crate::progress;
use crate::schema::{Case, CaseId, Record};
use crate::session::{Host, PastSuite};
use crate::suite::{SUITE_FILE, Selection, Suite};

pub struct Backfill<'a> {
    pub host: &'a Host,
    pub repo: &'a Repo,
    pub root: &'a Path,
    pub selection: &'a Selection,
    pub processes: usize,
}

enum Filled {
    Measured(Box<Record>),
    /// Each of its cases has as many records as were asked for.
    Already,
    /// Why there is nothing to measure.
    Nothing(String),
}

/// The first-parent commits of `OLDER..NEWER` that change more than results.
pub fn commits(repo: &Repo, range: &str) -> Result<Vec<Oid>> {
    let (old, new) = repo.resolve_range(range).context("--range")?;
    let mut commits = Vec::new();
    for commit in repo.range(old, new).context("--range")? {
        if !repo.changed_by(commit)?.is_empty() {
            commits.push(commit);
        }
    }
    ensure!(
        !commits.is_empty(),
        "--range: {range} holds no commit that changes more than results; as in git, A..B leaves out A"
    );
    Ok(commits)
}

impl Backfill<'_> {
    /// Gives each commit `runs` records. False if none of them could be measured.
    pub fn fill_all(&self, mut commits: Vec<Oid>, runs: usize) -> Result<bool> {
        for wanted in 1..=runs {
            // In order, a slow spell of the machine would look like a slow stretch of history.
            fastrand::shuffle(&mut commits);
            for id in std::mem::take(&mut commits) {
                let commit = self.repo.commit(id)?;
                let filled = self.fill(id, wanted).with_context(|| format!("at {id:.9}"))?;
                let outcome = match &filled {
                    Filled::Nothing(why) => format!("skipped: {why}"),
                    Filled::Already => "already recorded".to_owned(),
                    Filled::Measured(record) => {
                        let mut line = format!(
                            "wrote {}",
                            super::record::store(self.root, record, &commit)?.display()
                        );
                        for case in
                            record.cases.iter().filter(|case| case.status.is_broken()).take(3)
                        {
                            line += &format!("; {} is {}", case.id, case.status.name());
                        }
                        line
                    }
                };
                progress::say(&format!("{} {:.50}: {outcome}", commit.short_id(), commit.subject));
                if !matches!(filled, Filled::Nothing(_)) {
                    commits.push(id);
                }
            }
        }
        Ok(!commits.is_empty())
    }

    /// Measures `commit`, unless each of its cases has `wanted` records from this machine.
    fn fill(&self, commit: Oid, wanted: usize) -> Result<Filled> {
        let Self { host, repo, root, selection, processes } = *self;
        let mut past = PastSuite::export(host, repo, commit, root, selection)?;
        let _copy = self.lend_suite(commit, &mut past)?;
        let suite = &past.suite;
        let cases: Vec<CaseId> =
            suite.kernels.iter().flat_map(|kernel| suite.cases(kernel)).collect();
        if cases.is_empty() {
            let why = past.notes.pop();
            return Ok(Filled::Nothing(why.unwrap_or_else(|| "it has no such case".to_owned())));
        }
        let counts = self.recorded(commit)?;
        if cases.iter().all(|id| counts.get(id).is_some_and(|&count| count >= wanted)) {
            return Ok(Filled::Already);
        }
        let mut built = past.build(host, repo)?;
        // The past cannot be mended, so a kernel that does not build is a gap and no more.
        built.require_no_skip(&host.options.require)?;
        let mut record =
            super::run::measure(host, &mut built, Some(repo.commit(commit)?), processes)?;
        record.notes.append(&mut past.notes);
        let is_inspected = record.builds.values().any(|build| !build.isa.is_empty());
        if !record.cases.iter().any(Case::is_ok) && !is_inspected {
            let why = |case: &Case| Some(format!("{}: {}", case.id, case.detail.as_ref()?));
            return Ok(Filled::Nothing(record.cases.iter().find_map(why).unwrap_or_default()));
        }
        Ok(Filled::Measured(Box::new(record)))
    }

    /// Gives a commit from before the suite file today's, in a copy that the cache does not keep.
    fn lend_suite(&self, commit: Oid, past: &mut PastSuite) -> Result<Option<TempDir>> {
        let has_own =
            self.repo.files(commit, Path::new(""))?.iter().any(|file| file.name == SUITE_FILE);
        if has_own || !past.suite.kernels.is_empty() {
            return Ok(None);
        }
        let copy = self.host.cache.scratch()?;
        self.repo.write_tree(commit, copy.path(), &|file, target| {
            large::place(&self.host.cache, file, target)
        })?;
        let root = copy.path().join(self.repo.prefix());
        // Neither through a link nor over anything: the tree is another revision's.
        let lent = (root.canonicalize().ok().filter(|real| *real == root))
            .and_then(|root| File::create_new(root.join(SUITE_FILE)).ok());
        let Some(mut lent) = lent else { return Ok(None) };
        std::io::copy(&mut File::open(self.root.join(SUITE_FILE))?, &mut lent)?;
        past.suite = Suite::load_what_parses(&root, self.root, self.selection)?.0;
        past.notes = match past.suite.kernels.is_empty() {
            true => Vec::new(),
            false => {
                vec![format!("this commit has no {SUITE_FILE}, so a later one chose its cases")]
            }
        };
        Ok(Some(copy))
    }

    /// How many records of `commit` hold each case. A command's named results count as their case.
    fn recorded(&self, commit: Oid) -> Result<BTreeMap<CaseId, usize>> {
        let mut counts = BTreeMap::new();
        let mark = format!("/{commit}-");
        for name in timeline::files(self.root, &self.host.machine.name)?
            .iter()
            .filter(|n| n.contains(&mark))
        {
            let record = file::read(&self.root.join(name))?;
            let of_mode =
                record.cases.into_iter().filter(|_| record.cache == self.host.options.cache);
            let ids: BTreeSet<CaseId> = of_mode.map(|case| case.id.run()).collect();
            ids.into_iter().for_each(|id| *counts.entry(id).or_default() += 1);
        }
        Ok(counts)
    }
}
