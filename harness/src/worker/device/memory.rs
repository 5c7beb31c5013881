//! Memory that kernels read and write. Rust only copies to and from it, and never borrows it.

use std::rc::Rc;

use anyhow::Result;

use crate::os::mapping::HostBytes;

/// Writes every one of the bytes that it is lent.
pub type Filler<'a> = &'a dyn Fn(&mut [u8]) -> Result<()>;

/// Offsets outside the memory are a bug in the caller, and panic.
pub trait Memory {
    fn base(&self) -> *mut u8;
    fn length(&self) -> usize;
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;
    fn read(&self, offset: usize, length: usize) -> Result<Vec<u8>>;

    /// As `write`, with no copy made where the host can reach the memory.
    fn fill(&self, offset: usize, length: usize, filler: Filler) -> Result<()> {
        let mut bytes = HostBytes::zeroed(length)?;
        filler(bytes.as_mut())?;
        self.write(offset, bytes.as_ref())
    }

    /// Copies the first `group` bytes after themselves, until there are `groups` of them.
    fn repeat_start(&self, group: usize, groups: usize) -> Result<()>;

    /// Where the device can enforce it, a write then crashes the kernel that makes it.
    fn set_read_only(&self, _read_only: bool) {}

    /// Tells it which of its bytes are a buffer proper, and what that is named.
    fn mark_guards(&self, _start: usize, _length: usize, _name: &str) {}

    fn address(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset + length <= self.length());
        self.base().wrapping_add(offset)
    }
}

/// A range of memory, which stays allocated for as long as the span lives.
#[derive(Clone)]
pub struct Span {
    memory: Rc<dyn Memory>,
    offset: usize,
    length: usize,
}

impl Span {
    pub fn new(memory: &Rc<dyn Memory>, offset: usize, length: usize) -> Self {
        Self { memory: Rc::clone(memory), offset, length }
    }

    pub fn start(&self) -> *mut u8 {
        self.memory.address(self.offset, self.length)
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), self.length);
        self.memory.write(self.offset, bytes)
    }

    pub fn fill(&self, filler: Filler) -> Result<()> {
        self.memory.fill(self.offset, self.length, filler)
    }

    pub fn part(&self, offset: usize, length: usize) -> Self {
        assert!(offset + length <= self.length);
        Self::new(&self.memory, self.offset + offset, length)
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        self.memory.read(self.offset, self.length)
    }
}
