//! A GPU's memory.

use std::ffi::c_void;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::gpu::Gpu;
use super::hip::{self, hip};
use super::memory::Memory;
use crate::schema::Bytes;

pub struct GpuMemory {
    gpu: Rc<Gpu>,
    base: *mut c_void,
    length: usize,
}

impl GpuMemory {
    pub fn new(gpu: &Rc<Gpu>, length: usize) -> Result<Self> {
        let mut base = std::ptr::null_mut();
        // SAFETY: the pointer is to a live local.
        unsafe { hip!(gpu, hipMalloc(&mut base, length)) }
            .with_context(|| format!("cannot allocate {} on the GPU", Bytes(length as u64)))?;
        Ok(Self { gpu: Rc::clone(gpu), base, length })
    }
}

impl Memory for GpuMemory {
    fn base(&self) -> *mut u8 {
        self.base.cast()
    }

    fn length(&self) -> usize {
        self.length
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = self.address(offset, bytes.len()).cast();
        // SAFETY: `address` checks the range on the device, and `bytes` is as long.
        unsafe {
            hip!(self.gpu, hipMemcpy(to, bytes.as_ptr().cast(), bytes.len(), hip::HOST_TO_DEVICE))
        }
    }

    fn read(&self, offset: usize, length: usize) -> Result<Vec<u8>> {
        let (mut bytes, from) = (vec![0_u8; length], self.address(offset, length).cast());
        // SAFETY: `address` checks the range on the device, and `bytes` is as long.
        unsafe {
            hip!(self.gpu, hipMemcpy(bytes.as_mut_ptr().cast(), from, length, hip::DEVICE_TO_HOST))
        }?;
        Ok(bytes)
    }

    fn repeat_start(&self, group: usize, groups: usize) -> Result<()> {
        for index in 1..groups {
            let to = self.address(index * group, group).cast();
            // SAFETY: `address` checks the later range, and so the first too.
            unsafe { hip!(self.gpu, hipMemcpy(to, self.base, group, hip::DEVICE_TO_DEVICE)) }?;
        }
        Ok(())
    }
}

impl Drop for GpuMemory {
    fn drop(&mut self) {
        // SAFETY: the allocation made in `new`. hipFree waits for the work that uses it.
        let _ = unsafe { hip!(self.gpu, hipFree(self.base)) };
    }
}
