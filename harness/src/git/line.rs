//! The first-parent line that a report is drawn along, and where its commits are on the web.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{ObjectType, Oid, Tree};

use super::Repo;
use super::export::path_of;

impl Repo {
    /// HEAD and its first parents with their times in seconds, newest first.
    pub fn first_parents(&self) -> Result<Vec<(Oid, i64)>> {
        let head = self.git.find_commit(self.head()?)?;
        let line = std::iter::successors(Some(head), |commit| commit.parent(0).ok());
        Ok(line.map(|commit| (commit.id(), commit.time().seconds())).collect())
    }

    /// The first parent of `id`, then its first parent, and so on.
    pub fn first_parents_of(&self, id: Oid) -> impl Iterator<Item = Oid> {
        let line =
            std::iter::successors(self.git.find_commit(id).ok(), |commit| commit.parent(0).ok());
        line.skip(1).map(|commit| commit.id())
    }

    pub fn lacks_history(&self) -> bool {
        self.git.is_shallow()
    }

    /// What `id` changes against its first parent outside the result folders, from the suite's
    /// root. What lies outside that root starts with `..`.
    pub fn changed_by(&self, id: Oid) -> Result<Vec<PathBuf>> {
        let (old, new) = self.trees_around(id)?;
        let mut changed = Vec::new();
        self.tree_differences([old, Some(new)], Path::new(""), &mut changed);
        let from_root = |path: PathBuf| match path.strip_prefix(&self.prefix) {
            Ok(within) => within.to_owned(),
            Err(_) => Path::new("..").join(path),
        };
        Ok(changed.into_iter().map(from_root).collect())
    }

    /// The contents that `id` adds directly under `folder`. A renamed file adds none.
    pub fn added_by(&self, id: Oid, folder: &Path) -> Result<Vec<Vec<u8>>> {
        let (old, new) = self.trees_around(id)?;
        let find = |tree: Tree| Some(tree.get_path(&self.prefix.join(folder)).ok()?.id());
        let (old, new) = (old.and_then(find), find(new));
        if old == new {
            return Ok(Vec::new());
        }
        let entries = |folder: Option<Oid>| -> Vec<Oid> {
            let tree = folder.and_then(|id| self.git.find_tree(id).ok());
            tree.iter().flatten().map(|entry| entry.id()).collect()
        };
        let known: HashSet<Oid> = entries(old).into_iter().collect();
        let added = entries(new).into_iter().filter(|blob| !known.contains(blob));
        Ok(added.filter_map(|blob| self.read(blob).ok()).collect())
    }

    fn trees_around(&self, id: Oid) -> Result<(Option<Tree<'_>>, Tree<'_>)> {
        let commit = self.git.find_commit(id)?;
        Ok((commit.parent(0).and_then(|parent| parent.tree()).ok(), commit.tree()?))
    }

    /// libgit2's own diff would walk the thousands of records at every commit.
    fn tree_differences(
        &self,
        trees: [Option<Tree>; 2],
        folder: &Path,
        changed: &mut Vec<PathBuf>,
    ) {
        let entries = |tree: &Option<Tree>| -> BTreeSet<(Vec<u8>, Oid)> {
            tree.iter().flatten().map(|entry| (entry.name_bytes().to_vec(), entry.id())).collect()
        };
        let (old, new) = (entries(&trees[0]), entries(&trees[1]));
        let names: BTreeSet<&[u8]> =
            old.symmetric_difference(&new).map(|(name, _)| &name[..]).collect();
        for name in names {
            let path = folder.join(path_of(name));
            if self.is_record_folder(&path) || self.is_result(&path) {
                continue;
            }
            let subtrees = trees.each_ref().map(|tree| {
                let entry = tree.as_ref()?.get_name_bytes(name)?;
                let is_folder = entry.kind() == Some(ObjectType::Tree);
                is_folder.then(|| self.git.find_tree(entry.id()).ok())?
            });
            match subtrees {
                [None, None] => changed.push(path),
                subtrees => self.tree_differences(subtrees, &path, changed),
            }
        }
    }

    /// What a commit's id is appended to for its page, where `origin` is on a web host.
    pub fn commit_url(&self) -> Option<String> {
        commit_url(&String::from_utf8_lossy(self.git.find_remote("origin").ok()?.url_bytes()))
    }
}

/// Never carries over a user name or token.
fn commit_url(remote: &str) -> Option<String> {
    let (scheme, (authority, path)) = match remote.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.split_once('/')?),
        None => ("ssh", remote.split_once(':')?),
    };
    let host = authority.rsplit('@').next()?;
    let (scheme, host) = match scheme {
        "http" | "https" => (scheme, host),
        "ssh" | "git" => ("https", host.split(':').next()?),
        _ => return None,
    };
    let path = path.trim_matches('/').trim_end_matches(".git");
    let is_plain = |text: &str, others: &str| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
    };
    let page = match host {
        "bitbucket.org" => "commits",
        _ if host.contains("gitlab") => "-/commit",
        _ => "commit",
    };
    let is_web = host.contains('.') && is_plain(host, ".-:") && is_plain(path, "/._-~");
    is_web.then(|| format!("{scheme}://{host}/{path}/{page}/"))
}

#[cfg(test)]
mod tests {
    use super::commit_url;

    #[test]
    fn a_remote_becomes_a_link_without_its_credentials() {
        for (remote, url) in [
            ("git@host.example:a/b.git", Some("https://host.example/a/b/commit/")),
            ("ssh://git@host.example:2222/a/b", Some("https://host.example/a/b/commit/")),
            ("https://u:secret@host.example/a/b.git/", Some("https://host.example/a/b/commit/")),
            ("https://gitlab.example/a/b/c.git", Some("https://gitlab.example/a/b/c/-/commit/")),
            ("https://host.example/a/b?token=secret", None),
            ("https://u.x:sec/ret@host.example/a", None),
            ("javascript://host.example/a", None),
            ("alias:a/b", None),
            ("/srv/git/b.git", None),
            ("file:///srv/git/b.git", None),
        ] {
            assert_eq!(commit_url(remote).as_deref(), url, "{remote}");
        }
    }
}
