//! The most memory that a program and all that it started held at one time.
//!
//! The system keeps an exact peak for each process, but none for their sum, so that is sampled.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::processes::Tree;
use super::read;
use crate::schema::Bytes;

const SAMPLE_PERIOD: Duration = Duration::from_millis(10);

pub struct MemoryWatch {
    stop: Sender<()>,
    sampler: JoinHandle<u64>,
}

impl MemoryWatch {
    /// `command` is about to be started in `tree`.
    pub fn start(command: &mut Command, mut tree: Tree) -> io::Result<Self> {
        // A child that shares the harness's memory until `exec` inherits the harness's own peak.
        // Any hook makes it a plain fork, which inherits only the heap that is in use.
        // SAFETY: the hook does nothing.
        unsafe { command.pre_exec(|| Ok(())) };
        let (stop, stopped) = mpsc::channel();
        let sampler = std::thread::Builder::new().spawn(move || {
            let mut peak = 0;
            while stopped.recv_timeout(SAMPLE_PERIOD) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(resident_bytes(&mut tree));
            }
            peak
        })?;
        Ok(Self { stop, sampler })
    }

    /// `largest` is the exact peak of the largest single process that was waited for.
    pub fn finish(self, largest: Bytes) -> Bytes {
        drop(self.stop);
        largest.max(Bytes(self.sampler.join().unwrap_or_default()))
    }
}

/// Processes of one program mostly map the same files, so only the largest such share counts.
fn resident_bytes(tree: &mut Tree) -> u64 {
    let (mut private, mut mapped, mut largest) = (0, 0, 0);
    for (id, _) in tree.members() {
        let status = read::system_file(Path::new("/proc").join(id.to_string()).join("status"));
        let bytes = |key: &str| {
            let rest = status.as_deref()?.lines().find_map(|line| line.strip_prefix(key))?;
            Some(1024 * rest.split_whitespace().next()?.parse::<u64>().ok()?)
        };
        let resident = bytes("VmRSS:").unwrap_or(0);
        let own = bytes("RssAnon:").unwrap_or(resident);
        private += own;
        mapped = mapped.max(resident.saturating_sub(own));
        largest = largest.max(bytes("VmHWM:").unwrap_or(0));
    }
    largest.max(private + mapped)
}
