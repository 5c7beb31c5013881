//! What every call of a kernel in this process needs.

use std::cell::RefCell;
use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use super::device::{Device, Emulator};
use super::heartbeat::{Heartbeat, Phase};
use super::pool::{self, Pool};
use super::protocol::{Platform, SubjectId};
use crate::operation::Runtime;
use crate::os::processes;
use crate::schema::LeftRunning;

pub struct Context {
    pub platform: Platform,
    pub device: Device,
    pub pool: Pool,
    pub heartbeat: Rc<Heartbeat>,
    /// The working folder, once a kernel has chosen it.
    folder: RefCell<Option<Rc<File>>>,
}

impl Context {
    pub fn new(platform: Platform, heartbeat: Rc<Heartbeat>) -> Result<Self> {
        let device = match &platform.emulator {
            Some(setup) => Device::Emulated(Emulator::open(setup, &heartbeat)?),
            None => Device::open(platform.gpu.as_ref())?,
        };
        Ok(Self { device, platform, pool: Pool::new(), folder: RefCell::default(), heartbeat })
    }

    /// Makes `folder` the working folder, so that two revisions in one process each find their own files.
    pub fn enter(&self, folder: &Rc<File>) {
        let mut current = self.folder.borrow_mut();
        if !current.as_ref().is_some_and(|current| Rc::ptr_eq(current, folder)) {
            // This cannot fail for an open folder that a kernel was built in.
            let _ = rustix::process::fchdir(&**folder);
            *current = Some(Rc::clone(folder));
        }
    }

    /// Runs `kernel_code` so that whatever goes wrong in it is blamed on `subject`.
    pub fn during<T>(
        &self,
        subject: SubjectId,
        phase: Phase,
        kernel_code: impl FnOnce() -> T,
    ) -> T {
        self.heartbeat.during(subject, phase, || match &self.device {
            Device::Emulated(emulator) => emulator.during(subject, phase, kernel_code),
            _ => kernel_code(),
        })
    }

    /// What the kernels have started and not ended. A GPU's runtime has threads of its own, so
    /// there they cannot be counted.
    pub fn left_running(&self) -> LeftRunning {
        let marker = std::env::var(processes::MARKER).unwrap_or_default();
        let processes = processes::left_running(rustix::process::getpid(), &marker);
        let threads = if matches!(self.device, Device::Cpu) {
            threads_beyond(self.pool.own_threads())
        } else {
            0
        };
        LeftRunning { threads, processes }
    }

    pub fn runtime(&self) -> Runtime {
        Runtime {
            threads: self.pool.threads(),
            stream: self.device.stream(),
            pool: self.pool.handle(),
            parallel_for: pool::parallel_for,
        }
    }
}

fn threads_beyond(ours: usize) -> usize {
    let count =
        || std::fs::read_dir("/proc/self/task").map_or(0, Iterator::count).saturating_sub(ours);
    // A thread that has been joined is still listed for a moment.
    for _ in 0..5 {
        if count() == 0 {
            break;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    count()
}
