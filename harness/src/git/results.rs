//! The files of a repository that are the harness's own results, and so never a kernel's inputs.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use git2::Oid;

use super::Repo;
use super::export::path_of;

const BASELINES: &str = "baselines";
const ACCEPTED: &str = "accepted";
const REPORTS: &str = "reports";
const REPORT_TYPES: [&str; 7] = ["html", "json", "svg", "png", "md", "csv", "xml"];

impl Repo {
    /// `path` is from the top. Anything else in those folders, such as a kernel, is code.
    pub(super) fn is_result(&self, path: &Path) -> bool {
        let Ok(path) = path.strip_prefix(&self.prefix) else { return false };
        let is_report =
            path.extension().is_some_and(|end| REPORT_TYPES.iter().any(|known| end == *known));
        match Vec::from_iter(path)[..] {
            [top, ..] if top == REPORTS => is_report,
            [top, _] if top == BASELINES => is_report,
            [top, folder, name] if top == BASELINES => folder == ACCEPTED || is_record_name(name),
            _ => false,
        }
    }

    /// Whether `path` is a folder in which HEAD has records and nothing else.
    pub(super) fn is_record_folder(&self, path: &Path) -> bool {
        self.record_folders
            .get_or_init(|| self.find_record_folders().unwrap_or_default())
            .contains(path)
    }

    fn find_record_folders(&self) -> Option<BTreeSet<PathBuf>> {
        let baselines = self.prefix.join(BASELINES);
        let entry = self.tree(self.head().ok()?).ok()?.get_path(&baselines).ok()?;
        let mut folders = BTreeSet::new();
        for folder in &self.git.find_tree(entry.id()).ok()? {
            if let Ok(files) = self.git.find_tree(folder.id())
                && files.iter().all(|file| is_record_name(path_of(file.name_bytes()).as_os_str()))
            {
                folders.insert(baselines.join(path_of(folder.name_bytes())));
            }
        }
        Some(folders)
    }
}

fn is_record_name(name: &OsStr) -> bool {
    let stem = name.to_str().and_then(|name| name.strip_suffix(".json")?.split_once('-'));
    stem.is_some_and(|(commit, _)| commit.len() >= 40 && commit.parse::<Oid>().is_ok())
}
