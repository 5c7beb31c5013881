//! The emulator as a device. A kernel's library finds it where it looks for HIP's runtime.

mod calls;
mod properties;
mod runtime;

use std::ffi::{CStr, c_char, c_void};
use std::rc::Rc;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

use self::runtime::Runtime;
use super::host_memory::HostMemory;
use super::memory::{Filler, Memory};
use crate::emulator::{Region, Stop};
use crate::os::library::SharedLibrary;
use crate::schema::{Bytes, Executed, NOT_EMULATED, Status};
use crate::worker::abort;
use crate::worker::heartbeat::{Heartbeat, Phase};
use crate::worker::protocol::{EmulatorSetup, Fault, Reply, SubjectId};

/// HIP's calls name no context, so there is one runtime in a process.
fn runtime() -> MutexGuard<'static, Runtime> {
    static RUNTIME: LazyLock<Mutex<Runtime>> = LazyLock::new(Mutex::default);
    RUNTIME.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A launcher may well crash on an error code, and hide the cause. So it is never given one.
fn end_request(subject: Option<SubjectId>, stop: Stop) -> ! {
    let (status, detail) = match stop {
        Stop::Fault(what) => (Status::Wrong, what),
        Stop::Hang(what) => (Status::Failed, what),
        Stop::Unmodelled(what) => (Status::Skipped, format!("{NOT_EMULATED}: {what}")),
    };
    abort::with(&match subject {
        Some(subject) => Reply::Fault(Fault { subject, status, detail }),
        None => Reply::Error(detail),
    })
}

/// # Safety
/// `name` must be that of a HIP function, and `words` the arguments that it was called with.
unsafe extern "C" fn handle(name: *const c_char, words: *const calls::Words) -> u64 {
    let mut runtime = runtime();
    // SAFETY: the caller vouches for both.
    let result = unsafe { runtime.call(&CStr::from_ptr(name).to_string_lossy(), *words) };
    result.unwrap_or_else(|stop| end_request(runtime.subject, *stop))
}

pub struct Emulator {
    stream: usize,
}

impl Emulator {
    pub fn open(setup: &EmulatorSetup, heartbeat: &Rc<Heartbeat>) -> Result<Self> {
        type Connect =
            unsafe extern "C" fn(unsafe extern "C" fn(*const c_char, *const calls::Words) -> u64);
        let library = SharedLibrary::open_for_all(&setup.hip_calls).context(
            "cannot load what was built; is the cache on a noexec mount? HARNESS_CACHE moves it",
        )?;
        // SAFETY: assets/emulator/hip_calls.cpp defines it so, and calls `handle` as that asks.
        unsafe { library.find::<Connect>("harness_connect").context("it is damaged")?(handle) };
        let mut runtime = runtime();
        runtime.setup = setup.clone();
        runtime.pulse = Some(Box::new(heartbeat.pulse()));
        Ok(Self { stream: runtime.streams.create(false) })
    }

    pub fn stream(&self) -> *mut c_void {
        runtime::handle_of(self.stream) as *mut c_void
    }

    pub fn finish(&self) {
        runtime().streams.wait_for_all();
    }

    /// Runs `kernel_code`. In [`Phase::Run`], all that it starts must end before the call's stream.
    pub fn during<T>(
        &self,
        subject: SubjectId,
        phase: Phase,
        kernel_code: impl FnOnce() -> T,
    ) -> T {
        runtime().enter(subject, phase == Phase::Run);
        let result = kernel_code();
        let mut runtime = runtime();
        runtime.leave(self.stream).unwrap_or_else(|stop| end_request(Some(subject), *stop));
        result
    }

    pub fn begin_case(&self) {
        runtime().account = Default::default();
    }

    /// Whether the budget of instructions allows one more call of this case.
    pub fn admits_call(&self) -> bool {
        runtime().account.admits_call()
    }

    /// What one call of this case executed, and fetched into the L2.
    pub fn report(&self) -> (Executed, Bytes) {
        let runtime = runtime();
        runtime.account.report(&runtime.setup.arch)
    }
}

/// Host memory, of which device code may touch only the buffer proper.
pub struct EmulatedMemory {
    host: HostMemory,
    /// Where the region starts, which is how the address space knows it.
    start: std::cell::Cell<u64>,
}

impl EmulatedMemory {
    pub fn new(length: usize) -> Result<Self> {
        let memory = Self { host: HostMemory::new(length)?, start: 0.into() };
        memory.mark_guards(0, length, "a buffer");
        Ok(memory)
    }
}

impl Memory for EmulatedMemory {
    fn base(&self) -> *mut u8 {
        self.host.base()
    }

    fn length(&self) -> usize {
        self.host.length()
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.host.write(offset, bytes)
    }

    fn read(&self, offset: usize, length: usize) -> Result<Vec<u8>> {
        self.host.read(offset, length)
    }

    fn fill(&self, offset: usize, length: usize, filler: Filler) -> Result<()> {
        self.host.fill(offset, length, filler)
    }

    fn repeat_start(&self, group: usize, groups: usize) -> Result<()> {
        self.host.repeat_start(group, groups)
    }

    fn set_read_only(&self, is_read_only: bool) {
        let space = &mut runtime().space;
        if let Some(region) = space.remove(self.start.get()) {
            // SAFETY: the same bytes, which stay writable for the host.
            unsafe { space.insert(Region { is_read_only, ..region }) };
        }
    }

    fn mark_guards(&self, start: usize, length: usize, name: &str) {
        let (space, region) =
            (&mut runtime().space, Region::new(self.address(start, length), length, name));
        space.remove(self.start.replace(region.start));
        // SAFETY: the mapping is of whole pages, is never borrowed across a call of a kernel, and
        // lives until `drop` has removed the region.
        unsafe { space.insert(region) };
    }
}

impl Drop for EmulatedMemory {
    fn drop(&mut self) {
        runtime().space.remove(self.start.get());
    }
}
