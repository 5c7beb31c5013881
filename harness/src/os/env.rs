//! Environment variables, and the programs that they lead to.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// A variable that is set and not empty.
pub fn value(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// A variable's value as an absolute path.
pub fn path(name: &str) -> Option<PathBuf> {
    std::path::absolute(value(name)?).ok()
}

/// An executable by its path, or by its name on `PATH`. The result is absolute.
pub fn find_program(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    std::path::absolute(which::which(name).ok()?).ok()
}
