//! Writing files that are whole or absent, even if the harness is killed.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, OFlags};
use serde::Serialize;
use tempfile::NamedTempFile;

pub fn json(path: &Path, value: &impl Serialize) -> Result<()> {
    file(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

/// Makes the file, or replaces it.
pub fn file(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Devices and pipes cannot be replaced by a rename.
    if path.starts_with("/dev") || path.metadata().is_ok_and(|found| !found.is_file()) {
        return File::options().append(true).open(path)?.write_all(bytes);
    }
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    match target.symlink_metadata() {
        Ok(_) => Ok(beside(&target, bytes, 0o666)?.persist(&target).map(drop)?),
        Err(_) => new_file(&target, bytes, 0o666),
    }
}

/// `path` is absolute. Fails with `AlreadyExists` if anything has that name.
pub fn new_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    // The file has no name until it is whole.
    let unnamed = OFlags::TMPFILE.bits().cast_signed();
    match File::options().write(true).custom_flags(unnamed).mode(mode).open(folder) {
        Ok(mut file) => {
            file.write_all(bytes)?;
            file.sync_all()?;
            let open_file = format!("/proc/self/fd/{}", file.as_raw_fd());
            Ok(rustix::fs::linkat(CWD, open_file, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
        }
        // Some file systems, NFS among them, have no such files.
        Err(_) => Ok(beside(path, bytes, mode)?.persist_noclobber(path).map(drop)?),
    }
}

/// A whole file under a temporary name, to be renamed to `path`.
fn beside(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(mode));
    let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all().map(|()| file)
}
