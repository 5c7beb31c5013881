//! Aligns functions and loops to cache lines, so that code which a patch only moves keeps its speed.
//!
//! A short loop that straddles two lines can take half as long again. The flags go before the
//! user's own, which can therefore override them.

use std::ffi::OsString;
use std::path::Path;

use crate::cache::assets;

pub const FLAGS: [&str; 2] = ["-falign-functions=64", "-falign-loops=64"];

/// The variables that bring the alignment into a user's own build, whichever tool runs the
/// compiler. GCC looks for its compiler proper on `COMPILER_PATH`, clang edits its own command line
/// as `CCC_OVERRIDE_OPTIONS` says, and cargo runs rustc through `RUSTC_WRAPPER`. `given` looks up
/// the value that a variable would otherwise have.
pub fn variables(
    assets: &Path,
    given: impl Fn(&str) -> Option<OsString>,
) -> Vec<(&'static str, OsString)> {
    let joined = |mut first: OsString, separator: &str, name: &'static str| {
        if let Some(rest) = given(name) {
            first.push(separator);
            first.push(rest);
        }
        (name, first)
    };
    let folder = assets.join(assets::ALIGN);
    // Each edit puts one word first. A GPU's code is left as it is, and a step that only links
    // must not warn of the flags.
    let edits = FLAGS.map(|flag| format!("^{flag} ^-Xarch_host")).join(" ");
    vec![
        joined(folder.clone().into(), ":", "COMPILER_PATH"),
        joined(format!("#{edits} ^-Qunused-arguments").into(), " ", "CCC_OVERRIDE_OPTIONS"),
        ("HARNESS_RUSTC_WRAPPER", given("RUSTC_WRAPPER").unwrap_or_default()),
        ("RUSTC_WRAPPER", folder.join("rustc").into()),
    ]
}
