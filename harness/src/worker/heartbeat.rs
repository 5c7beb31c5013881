//! A word of shared memory that says what a worker is doing, and can be read after it has died.

use std::fs::File;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use rustix::mm::{self, MapFlags, ProtFlags};

use super::protocol::SubjectId;
use crate::operation::Operation;

/// The kernel code that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Load,
    Pack,
    Setup,
    Run,
    Teardown,
    Hooks,
}

const PHASES: [Phase; 6] =
    [Phase::Load, Phase::Pack, Phase::Setup, Phase::Run, Phase::Teardown, Phase::Hooks];

impl Phase {
    pub fn name(self, operation: &dyn Operation) -> &'static str {
        let functions = operation.function_names();
        match self {
            Self::Load => "its static constructors",
            Self::Pack => functions.pack,
            Self::Setup => "hk_setup",
            Self::Run => functions.run,
            Self::Teardown => "hk_teardown",
            Self::Hooks => "its operation's hk_reference or a fill hook",
        }
    }
}

/// From the low end: a bit for being inside the phase, 7 for the phase, 24 for the subject plus one,
/// and 32 for a count that makes every beat differ from the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Beat(u64);

impl Beat {
    /// The subject and phase that ran last, if any has.
    pub fn last(self) -> Option<(SubjectId, Phase)> {
        let subject = ((self.0 >> 8) as usize & 0xff_ffff).checked_sub(1)?;
        Some((SubjectId(subject), *PHASES.get((self.0 >> 1) as usize & 0x7f)?))
    }

    pub fn is_inside(self) -> bool {
        self.0 & 1 == 1
    }
}

pub struct Heartbeat(*const AtomicU64);

const WORD_BYTES: usize = size_of::<u64>();

// SAFETY: the pointer is to atomics in a mapping that this value owns, and that no thread is tied to.
unsafe impl Send for Heartbeat {}

impl Heartbeat {
    pub fn map(file: &File) -> Result<Self> {
        file.set_len(WORD_BYTES as u64)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping of a file that is long enough.
        let word = unsafe {
            mm::mmap(std::ptr::null_mut(), WORD_BYTES, access, MapFlags::SHARED, file, 0)
        }?;
        Ok(Self(word.cast()))
    }

    fn word(&self) -> &AtomicU64 {
        // SAFETY: mapped and aligned until drop, and both processes use it only atomically.
        unsafe { &*self.0 }
    }

    pub fn read(&self) -> Beat {
        Beat(self.word().load(Ordering::Relaxed))
    }

    /// Gives a function by which any thread shows that a long phase is still making progress.
    pub fn pulse(self: &Rc<Self>) -> impl Fn() + Send + Sync + use<> {
        let word = Box::leak(Box::new(Rc::clone(self))).word();
        move || {
            word.fetch_add(1 << 32, Ordering::Relaxed);
        }
    }

    /// Runs `kernel_code`, with the subject and phase on show meanwhile.
    pub fn during<T>(
        &self,
        subject: SubjectId,
        phase: Phase,
        kernel_code: impl FnOnce() -> T,
    ) -> T {
        let count = (self.read().0 >> 32).wrapping_add(1);
        let beat = (count << 32) | ((subject.0 as u64 + 1) << 8) | ((phase as u64) << 1);
        self.word().store(beat | 1, Ordering::Relaxed);
        let result = kernel_code();
        self.word().store(beat, Ordering::Relaxed);
        result
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        // SAFETY: the mapping made in `map`; no borrow of it outlives `self`.
        let _ = unsafe { mm::munmap(self.0.cast_mut().cast(), WORD_BYTES) };
    }
}
