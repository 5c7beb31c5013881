//! The working tree against its merge base.

use std::path::Path;

use anyhow::{Result, bail};
use git2::Oid;

use crate::git::Repo;
use crate::history::{Baselines, accepted};
use crate::schema::{BaseInfo, Case, ComparedCase, Comparison, Method};
use crate::session::{self, CompareOptions, Host, PastSuite, Plan, Revision, notes};
use crate::suite::Suite;

/// The commits that a comparison is about. Found before any waiting or building.
pub struct Lineage {
    repo: Repo,
    name: String,
    tip: Oid,
    base: Oid,
}

impl Lineage {
    pub fn find(root: &Path, revision: &str) -> Result<Self> {
        let repo = Repo::open(root)?;
        let (tip, name) = repo.resolve(revision)?;
        Ok(Self { base: repo.merge_base(tip, &name)?, repo, name, tip })
    }
}

pub fn compare(
    host: &Host,
    lineage: &Lineage,
    suite: Suite,

    options: &CompareOptions,
) -> Result<Comparison> {
    let selection = &suite.selection.clone();
    let Lineage { repo, name, tip, base } = lineage;
    let accepted = accepted::pending(repo, *base, &suite.root)?;
    let mut past = PastSuite::export(host, repo, *base, &suite.root, selection)?;
    past.suite.follow_renames();
    if past.suite.kernels.is_empty() {
        // One shard may well be empty, but not all of them.
        Suite::load(&suite.root, &selection.unsharded())?.require_kernels()?;
    }
    let mut baselines: Baselines =
        Baselines::find(repo, *tip, *base, &host.machine.name, host.options.cache)?;
    if options.stored {
        if let Some(error) = baselines.damaged.pop() {
            return Err(error);
        }
        if baselines.candidates.is_empty() {
            bail!(
                "--stored: {name} holds no baseline for {}; run `harness record` there and commit \
                 the file, or compare without --stored",
                host.machine.name
            );
        }
    }

    let mut new = Revision::build(host, suite)?;
    new.require_usable(&host.options.require)?;
    let mut old = if options.stored {
        Revision::unbuilt(past.suite.clone())
    } else {
        past.build(host, repo)?
    };
    past.require_committed_inputs(repo, &old, &new)?;
    let plan = Plan::new(&old, &new, &baselines, options);
    let mut record = session::compare(host, &plan, &mut old, &mut new, &accepted, &|source| {
        past.remake(host, repo, source)
    })?;
    record.commit = Some(repo.head_with_edits()?);

    let is_gated = |case: &ComparedCase| case.method == Method::Stored && case.stored.is_some();
    // A shard may hold nothing of the base's, and so nothing that a baseline could gate.
    let is_excused = selection.shard.is_some()
        && !record.cases.iter().any(|c| c.base.as_ref().is_some_and(Case::is_ok));
    if options.stored && !is_excused && !record.cases.iter().any(is_gated) {
        bail!(
            "--stored: no baseline in {name} holds any of these cases from the base or an ancestor \
             of it; run `harness record` there, or compare without --stored"
        );
    }
    record.notes.extend(notes::on_stored_regressions(&record, &baselines));
    record.notes.extend(notes::on_acceptances(&accepted, &record.cases));
    record.notes.extend(past.notes.iter().cloned());
    record.notes.extend(baselines.damaged.iter().map(|error| format!("{error:#}")));
    Ok(Comparison {
        record,
        base: BaseInfo { is_revision: true, name: name.clone(), commit: Some(repo.commit(*base)?) },
    })
}
