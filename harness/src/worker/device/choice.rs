//! The CPU, a GPU or the emulator, behind the few calls that all have.

use std::ffi::c_void;
use std::rc::Rc;

use anyhow::{Result, ensure};

use super::emulated::{EmulatedMemory, Emulator};
use super::gpu::Gpu;
use super::gpu_memory::GpuMemory;
use super::host_memory::HostMemory;
use super::memory::Memory;
use crate::worker::protocol::GpuRuntime;

pub enum Device {
    Cpu,
    Gpu(Rc<Gpu>),
    Emulated(Emulator),
}

impl Device {
    pub fn open(gpu: Option<&GpuRuntime>) -> Result<Self> {
        let Some(runtime) = gpu else { return Ok(Self::Cpu) };
        let gpu = Gpu::open(runtime)?;
        gpu.create_stream()?;
        Ok(Self::Gpu(Rc::new(gpu)))
    }

    pub fn allocate(&self, length: usize) -> Result<Rc<dyn Memory>> {
        Ok(match self {
            Self::Cpu => Rc::new(HostMemory::new(length)?),
            Self::Gpu(gpu) => Rc::new(GpuMemory::new(gpu, length)?),
            Self::Emulated(_) => Rc::new(EmulatedMemory::new(length)?),
        })
    }

    /// To the device, within it, and back.
    pub fn copy_a_page(&self) -> Result<()> {
        let page: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(4096).collect();
        let memory = self.allocate(2 * page.len())?;
        memory.write(0, &page)?;
        memory.repeat_start(page.len(), 2)?;
        self.finish()?;
        ensure!(
            memory.read(page.len(), page.len())? == page,
            "a page came back from the GPU changed"
        );
        Ok(())
    }

    pub fn stream(&self) -> *mut c_void {
        match self {
            Self::Cpu => std::ptr::null_mut(),
            Self::Gpu(gpu) => gpu.stream(),
            Self::Emulated(emulator) => emulator.stream(),
        }
    }

    /// Whether a check may make one more call. Only the emulator has a budget.
    pub fn admits_call(&self) -> bool {
        match self {
            Self::Emulated(emulator) => emulator.admits_call(),
            _ => true,
        }
    }

    /// Waits for all work on the device, and reports any fault in it.
    pub fn finish(&self) -> Result<()> {
        match self {
            Self::Cpu => Ok(()),
            Self::Gpu(gpu) => gpu.synchronize(),
            Self::Emulated(emulator) => {
                emulator.finish();
                Ok(())
            }
        }
    }
}
