//! The files of the working tree that a commit made now would hold.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{Repository, Status, StatusOptions};

use super::Repo;
use super::edits::ask_git;
use super::export::path_of;

impl Repo {
    /// From the top of the repository, with submodules' files and without the result folders.
    pub fn working_files(&self, with_untracked: bool) -> Result<BTreeSet<PathBuf>> {
        let mut files = BTreeSet::new();
        self.list(&self.git, Path::new(""), with_untracked, &mut files)?;
        files.retain(|path| !self.is_result(path));
        Ok(files)
    }

    fn list(
        &self,
        git: &Repository,
        within: &Path,
        with_untracked: bool,
        files: &mut BTreeSet<PathBuf>,
    ) -> Result<()> {
        let listed = names(git, with_untracked).or_else(|_| {
            let words = ["ls-files", "--cached", "--others", "--exclude-standard"];
            ask_git(&self.workdir.join(within), if with_untracked { &words } else { &words[..2] })
        })?;
        for path in listed.iter().map(|name| within.join(path_of(name))) {
            let place = self.workdir.join(&path);
            match place.symlink_metadata() {
                Ok(found) if !found.is_dir() => drop(files.insert(path)),
                // An untracked repository, such as a linked worktree, is no part of this one.
                Ok(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {}
                Ok(_) => {
                    if let Ok(submodule) = Repository::open(&place) {
                        self.list(&submodule, &path, with_untracked, files)?;
                    }
                }
                Err(_) => {}
            }
        }
        Ok(())
    }
}

fn names(git: &Repository, with_untracked: bool) -> Result<Vec<Vec<u8>>, git2::Error> {
    let mut names: Vec<Vec<u8>> = git.index()?.iter().map(|entry| entry.path).collect();
    if with_untracked {
        let mut options = StatusOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).update_index(false);
        let statuses = git.statuses(Some(&mut options))?;
        let untracked = statuses.iter().filter(|entry| entry.status().contains(Status::WT_NEW));
        names.extend(untracked.map(|entry| entry.path_bytes().to_vec()));
    }
    Ok(names)
}
