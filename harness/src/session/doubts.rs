//! What the way in which two sides were built and found says of their comparison.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::variant::{State, Variant};
use crate::build::{Source, data};
use crate::cache::{Cache, hash};
use crate::gate::finding::Finding;
use crate::schema::Verdict;
use crate::suite::words;

pub(super) fn on_kernel(
    cache: &Cache,
    (old, base): (Source, &Variant),
    (new, now): (Source, &Variant),
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if let Some(former) = old.kernel.former_name() {
        findings
            .push(Finding::remark(format!("compared with {former}, which it was renamed from")));
    }
    let is_lost = match base.state {
        State::Inspected(_) => true,
        State::Unbuilt => old.kernel.config.sdks != new.kernel.config.sdks,
        _ => false,
    };
    if is_lost && matches!(now.state, State::Unavailable) {
        findings.push(
            Finding::of_case(Verdict::Missing)
                .because("unlike the base, it cannot even be compiled here"),
        );
    }
    if let Some(file) = changed_file_in_checkout(cache, old, new)? {
        findings.push(Finding::doubt(format!(
            "its kernel.toml leads both sides to the working tree, where {} has changed; name tracked files by a relative path",
            file.display()
        )));
    }
    Ok(findings)
}

/// A file that differs between the sides, under a path in the working tree that the base names.
fn changed_file_in_checkout(cache: &Cache, old: Source, new: Source) -> Result<Option<PathBuf>> {
    let (before, after) = (cache.listing(old.suite)?, cache.listing(new.suite)?);
    let top = after.top.to_string_lossy();
    let checkout = [(words::PLACES[1], new.suite.checkout.to_string_lossy().into_owned())];
    for text in old.kernel.run_words().chain(new.kernel.run_words()) {
        for rest in words::fill(text, &checkout).split(&*top).skip(1) {
            let rest = rest.split([':', ';', ' ', '\'', '"']).next().unwrap_or_default();
            let Some(named) = rest.strip_prefix('/').or(rest.is_empty().then_some("")) else {
                continue;
            };
            let named = data::plain(Path::new(named));
            let differs = |file: &&PathBuf| {
                hash::file(&before.top.join(file)).ok() != hash::file(&after.top.join(file)).ok()
            };
            if let Some(file) = before.under(&named).find(differs) {
                return Ok(Some(file.clone()));
            }
        }
    }
    Ok(None)
}
