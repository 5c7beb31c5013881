//! The CPU's memory.

use anyhow::Result;

use super::memory::{Filler, Memory};
use super::repeat;
use crate::os::mapping::Mapping;

/// It lends the mapping's bytes only for one call, so writing through a shared reference aliases nothing.
pub struct HostMemory(Mapping);

impl HostMemory {
    pub fn new(length: usize) -> Result<Self> {
        Mapping::new(length).map(Self)
    }
}

impl Memory for HostMemory {
    fn base(&self) -> *mut u8 {
        self.0.start()
    }

    fn length(&self) -> usize {
        self.0.length()
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = self.address(offset, bytes.len());
        // SAFETY: `address` checks the range, and `bytes` is other memory.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read(&self, offset: usize, length: usize) -> Result<Vec<u8>> {
        Ok(self.0.bytes()[offset..offset + length].to_vec())
    }

    fn fill(&self, offset: usize, length: usize, filler: Filler) -> Result<()> {
        // SAFETY: `address` checks the range, and no other slice of this memory outlives a call.
        filler(unsafe { std::slice::from_raw_parts_mut(self.address(offset, length), length) })
    }

    fn repeat_start(&self, group: usize, groups: usize) -> Result<()> {
        let length = group * groups;
        // SAFETY: `address` checks the range, and no other slice of this memory outlives a call.
        repeat::repeat_start(
            unsafe { std::slice::from_raw_parts_mut(self.address(0, length), length) },
            group,
        );
        Ok(())
    }

    fn set_read_only(&self, read_only: bool) {
        let _ = self.0.set_read_only(read_only);
    }
}
