//! The folders that a list of globs in `harness.toml` names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{SUITE_FILE, toml_file};

/// Those that hold `file`, each by its name and from the root. `key` is the list's.
pub fn find(
    root: &Path,
    key: &str,
    patterns: &[String],
    file: &str,
    faults: &mut Vec<anyhow::Error>,
) -> Result<BTreeMap<String, PathBuf>> {
    let place = toml_file::place(root, Path::new(SUITE_FILE), key);
    let escaped_root = glob::Pattern::escape(&root.to_string_lossy());
    let mut folders: BTreeMap<String, PathBuf> = Default::default();
    for pattern in patterns {
        ensure!(
            !pattern.starts_with('/'),
            "{place}: {pattern:?} is absolute, so every revision would build the same files; \
             write it from the suite's root"
        );
        let files: Vec<PathBuf> =
            glob::glob(&format!("{escaped_root}/{}/{file}", pattern.trim_end_matches('/')))
                .with_context(|| format!("{place}: {pattern:?} is not a valid glob"))?
                .collect::<Result<_, _>>()?;
        if files.is_empty() && !pattern.contains(['*', '?', '[']) {
            faults
                .push(anyhow!("{place}: {pattern:?} holds no {file}; mend the path or remove it"));
        }
        for found in files {
            let folder = found.parent().unwrap_or(root).strip_prefix(root)?.to_owned();
            let name = (folder.file_name())
                .map_or(file.trim_end_matches(".toml").into(), |name| name.to_string_lossy())
                .into_owned();
            if let Some(other) = folders.insert(name.clone(), folder.clone())
                && other != folder
            {
                let (one, two) = (other.display(), folder.display());
                bail!("{one} and {two} are both named {name:?}; rename one of the folders");
            }
        }
    }
    Ok(folders)
}
