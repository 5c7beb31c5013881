//! Where this binary was built from, so that CI jobs can build the same one.

use std::collections::BTreeMap;
use std::path::Path;

use regex::Regex;
use serde::Deserialize;

use crate::git::Repo;

#[derive(Debug, PartialEq)]
pub struct OwnSource {
    pub url: String,
    pub commit: String,
}

/// What `cargo install` keeps beside `bin`. A key is `NAME VERSION (KIND+URL#COMMIT)`.
#[derive(Deserialize)]
struct Installed {
    v1: BTreeMap<String, Vec<String>>,
}

/// `None` where no other machine could fetch it.
pub fn find() -> Option<OwnSource> {
    let binary = std::env::current_exe().ok()?;
    let listed = std::fs::read_to_string(binary.parent()?.with_file_name(".crates.toml"));
    let source = listed.ok().and_then(|text| {
        toml::from_str::<Installed>(&text).ok()?.v1.into_keys().find_map(|key| {
            let rest = key.strip_prefix(concat!(env!("CARGO_PKG_NAME"), " "))?;
            Some(rest.split_once('(')?.1.strip_suffix(')')?.to_owned())
        })
    });
    let (url, commit) = match source.as_deref().and_then(|source| source.strip_prefix("git+")) {
        Some(source) => {
            let (url, commit) = source.rsplit_once('#')?;
            (url.split('?').next()?.to_owned(), commit.to_owned())
        }
        None => of_checkout(Path::new(env!("CARGO_MANIFEST_DIR")))?,
    };
    Some(OwnSource { url: public(&url)?, commit })
}

/// For a binary that was built in a clone, if that is still there.
fn of_checkout(package: &Path) -> Option<(String, String)> {
    let repo = Repo::open(package).ok()?;
    // An unpacked archive may lie inside some other project's repository.
    let is_ours = repo.prefix() == Path::new("harness");
    Some((repo.origin_url().filter(|_| is_ours)?, repo.head().ok()?.to_string()))
}

/// The address that a job with no key would use. It gets committed, so it holds no credentials.
fn public(url: &str) -> Option<String> {
    let forms = [
        (r"^(https?)://(?:[^/]*@)?(.+)$", "$1://$2"),
        (r"^ssh://(?:[^/]*@)?([^/:]+)(?::\d+)?/(.+)$", "https://$1/$2"),
        (r"^[^/@:]+@([^/:]+):(.+)$", "https://$1/$2"),
    ];
    forms.into_iter().find_map(|(pattern, form)| {
        let pattern = Regex::new(pattern).ok().filter(|pattern| pattern.is_match(url))?;
        Some(pattern.replace(url, form).into_owned())
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_address_loses_its_credentials_and_a_local_one_is_of_no_use() {
        for url in [
            "https://git.invalid/team/harness.git",
            "https://me:secret@git.invalid/team/harness.git",
            "git@git.invalid:team/harness.git",
            "ssh://git@git.invalid:2222/team/harness.git",
        ] {
            assert_eq!(super::public(url).unwrap(), "https://git.invalid/team/harness.git");
        }
        assert_eq!(
            [super::public("file:///src/harness"), super::public("/src/a@b:c")],
            [None, None]
        );
    }
}
