//! Files under `baselines/accepted/`, each of which admits one regression or removal.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use git2::Oid;

use crate::git::Repo;
use crate::schema::{Acceptance, AcceptedKind};
use crate::suite::toml_file;

pub fn folder() -> PathBuf {
    Path::new(super::file::FOLDER).join(super::file::ACCEPTED)
}

pub fn parse(name: &str, bytes: &[u8]) -> Result<Acceptance> {
    checked(name, toml_file::parse(name, bytes)?)
}

fn checked(name: &str, acceptance: Acceptance) -> Result<Acceptance> {
    ensure!(!acceptance.why.trim().is_empty(), "{name}: `why` is empty; say why this is accepted");
    ensure!(
        acceptance.bound.is_some() || !acceptance.kind.needs_bound(),
        "{name}: it has no bound; add one such as bound = \"10%\""
    );
    Ok(acceptance)
}

/// Reads the acceptances that the working tree at `root` brings.
pub fn pending(repo: &Repo, base: Oid, root: &Path) -> Result<Vec<Acceptance>> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(root.join(folder())).into_iter().flatten() {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    unspent(repo, base, names, |_, path| {
        checked(&path.display().to_string(), toml_file::read(root, path)?)
    })
}

/// Reads the acceptances that the commit `new` brings.
pub fn between(repo: &Repo, base: Oid, new: Oid) -> Result<Vec<Acceptance>> {
    let files = repo.files(new, &folder())?;
    unspent(repo, base, files.iter().map(|file| file.name.clone()).collect(), |index, path| {
        parse(&path.display().to_string(), &repo.read(files[index].blob)?)
    })
}

/// An acceptance is spent once the base holds it, under any name. `read` takes a name's index and its path.
fn unspent(
    repo: &Repo,
    base: Oid,
    names: Vec<String>,
    read: impl Fn(usize, &Path) -> Result<Acceptance>,
) -> Result<Vec<Acceptance>> {
    let spent = repo.files(base, &folder())?;
    let spent_contents: Vec<Acceptance> = (spent.iter())
        .filter_map(|file| parse(&file.name, &repo.read(file.blob).ok()?).ok())
        .collect();
    let mut pending = Vec::new();
    for (index, name) in names.iter().enumerate() {
        if name.ends_with(".toml") && spent.iter().all(|file| file.name != *name) {
            pending.push(read(index, &folder().join(name))?);
        }
    }
    pending.sort_by(|a, b| (&a.case, &a.written).cmp(&(&b.case, &b.written)));
    pending.retain(|acceptance| !spent_contents.contains(acceptance));
    Ok(pending)
}

/// A new file's path from the suite's root, and its text.
pub fn file(acceptance: &Acceptance) -> Result<(PathBuf, String)> {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let stem: String = acceptance.case.chars().map(plain).take(100).collect();
    let kind = AcceptedKind::name(acceptance.kind);
    let name = format!("{stem}-{kind}-{:06x}.toml", fastrand::u32(..1 << 24));
    let heading = "# Admits this one change. It stops counting once the base revision holds it.";
    Ok((folder().join(name), format!("{heading}\n{}", toml::to_string(acceptance)?)))
}
