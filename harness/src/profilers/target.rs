//! The program that a profiler is pointed at.

use std::process::Command;

use crate::schema::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceKind {
    Cpu,
    AmdGpu,
    NvidiaGpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Calls of the kernel. A whole program runs once, whatever the count.
    Kernel { calls: u64 },
    /// Reads of a known size, for calibration.
    KnownRead { calls: u64 },
}

impl Work {
    pub fn calls(self) -> u64 {
        let (Self::Kernel { calls } | Self::KnownRead { calls }) = self;
        calls
    }

    pub fn with_calls(self, calls: u64) -> Self {
        match self {
            Self::Kernel { .. } => Self::Kernel { calls },
            Self::KnownRead { .. } => Self::KnownRead { calls },
        }
    }
}

pub struct Target<'a> {
    pub device: DeviceKind,
    /// What one call should read.
    pub expected_bytes: Bytes,
    /// What one `KnownRead` call does read.
    pub known_bytes: Bytes,
    /// A program that sets up alike whatever `calls` is (at least 1), makes that many cold calls
    /// and exits 0. Its program, arguments, set or removed variables and folder are honoured.
    pub command: &'a dyn Fn(Work) -> Command,
}

impl Target<'_> {
    /// Enough calls of `work` to read about `bytes`, so that they outweigh set-up.
    pub(super) fn reading(&self, work: Work, bytes: u64) -> Work {
        let each = match work {
            Work::Kernel { .. } => self.expected_bytes,
            Work::KnownRead { .. } => self.known_bytes,
        };
        work.with_calls((bytes / each.0.max(1)).clamp(8, 100_000))
    }
}

/// What a driver counted, before any check.
pub struct BytesPerCall {
    pub bytes_per_call: f64,
    pub noise: f64,
}
