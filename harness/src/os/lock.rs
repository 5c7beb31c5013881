//! One measuring run at a time on a machine, whoever starts it.

use std::fs::{File, OpenOptions, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};

/// Not under `TMPDIR`, which differs between users and between CI jobs.
const DEFAULT_PATH: &str = "/tmp/harness-measuring.lock";
const NAME_START: &str = "`harness ";

/// The kernel releases it when the process ends, however that happens.
pub struct MachineLock {
    _file: File,
}

impl MachineLock {
    /// Waits for the lock, after telling `on_wait` who holds it.
    pub fn acquire(on_wait: impl FnOnce(&str)) -> Result<Self> {
        let path = super::env::path("HARNESS_LOCK").unwrap_or(DEFAULT_PATH.into());
        Self::acquire_at(&path, on_wait).with_context(|| {
            format!(
                "cannot lock {}; set HARNESS_LOCK to a file that all runs share",
                path.display()
            )
        })
    }

    fn acquire_at(path: &Path, on_wait: impl FnOnce(&str)) -> std::io::Result<Self> {
        let mut file = open_shared(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let holder = content(&file);
                on_wait(if holder.starts_with(NAME_START) { holder.trim() } else { "another run" });
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // A lock on a file that was removed during the wait keeps nobody out.
        while path.metadata().map(|found| found.ino()).ok() != Some(file.metadata()?.ino()) {
            file = open_shared(path)?;
            file.lock()?;
        }
        // The name is a courtesy; the lock holds without it, and on a file that has another use.
        if file.metadata()?.len() == 0 || content(&file).starts_with(NAME_START) {
            let _ = file.set_len(0).and_then(|()| file.write_all_at(own_name().as_bytes(), 0));
        }
        Ok(Self { _file: file })
    }
}

fn content(file: &File) -> String {
    let mut bytes: [u8; 300] = [0; 300];
    let count = file.read_at(&mut bytes, 0).unwrap_or(0);
    String::from_utf8_lossy(&bytes[..count]).into_owned()
}

fn own_name() -> String {
    let command: String = std::env::args_os().nth(1).unwrap_or_default().to_string_lossy().into();
    let id = rustix::process::getuid().as_raw();
    let user = std::env::var("USER").unwrap_or(format!("user {id}"));
    format!("{NAME_START}{command}` (pid {}, {user})\n", std::process::id())
}

/// In a sticky folder, O_CREAT fails on another user's file, so creating is tried apart.
fn open_shared(path: &Path) -> std::io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).custom_flags(rustix::fs::OFlags::NOFOLLOW.bits().cast_signed());
    match options.clone().create_new(true).open(path) {
        Ok(file) => file.set_permissions(Permissions::from_mode(0o666)).map(|()| file),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            options.open(path).or_else(|_| options.write(false).open(path))
        }
        Err(error) => Err(error),
    }
}
