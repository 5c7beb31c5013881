//! What several commands take or load alike.

use std::path::PathBuf;

use anyhow::Result;

use crate::suite::{self, Selection, Suite};

pub fn suite_root() -> Result<PathBuf> {
    suite::find_root(&std::env::current_dir()?)
}

/// The working tree's suite, which must have something in it to do.
pub fn load_suite(selection: &Selection) -> Result<Suite> {
    let suite = Suite::load(&suite_root()?, selection)?;
    suite.require_kernels().map(|()| suite)
}

/// For `--processes`.
pub fn process_count() -> clap::builder::RangedU64ValueParser<usize> {
    clap::builder::RangedU64ValueParser::new().range(1..=1000)
}
