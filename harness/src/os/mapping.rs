//! Zeroed pages between inaccessible ones; huge pages where the system grants them.

use std::ffi::c_void;

use anyhow::{Context, Result};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

use crate::schema::Bytes;

const HUGE_PAGE: usize = 2 << 20;

pub struct Mapping {
    reservation: *mut c_void,
    reserved: usize,
    start: *mut u8,
    length: usize,
}

impl Mapping {
    /// The length is rounded up to whole pages.
    pub fn new(length: usize) -> Result<Self> {
        let alignment = if length >= HUGE_PAGE { HUGE_PAGE } else { rustix::param::page_size() };
        let length = length.max(1).next_multiple_of(alignment);
        let reserved = length + 2 * HUGE_PAGE;
        let no_room = || format!("cannot allocate {}; try a smaller shape", Bytes(length as u64));
        // SAFETY: a new mapping, at an address of the system's choice.
        let reservation = unsafe {
            mm::mmap_anonymous(
                std::ptr::null_mut(),
                reserved,
                ProtFlags::empty(),
                MapFlags::PRIVATE,
            )
        };
        let reservation = reservation.ok().with_context(no_room)?;
        let start = reservation.with_addr((reservation.addr() + HUGE_PAGE) / alignment * alignment);
        let mapping = Self { reservation, reserved, start: start.cast(), length };
        mapping.set_read_only(false).ok().with_context(no_room)?;
        // SAFETY: the range is this mapping's own, and the advice changes no contents.
        let _ = unsafe { mm::madvise(start, length, Advice::LinuxHugepage) };
        Ok(mapping)
    }

    pub fn set_read_only(&self, read_only: bool) -> rustix::io::Result<()> {
        let mut access = MprotectFlags::READ;
        access.set(MprotectFlags::WRITE, !read_only);
        // SAFETY: the range is this mapping's own and stays readable. `bytes_mut` borrows
        // exclusively, so no slice is being written.
        unsafe { mm::mprotect(self.start.cast(), self.length, access) }
    }

    /// Whoever writes through it must hold no slice from [`Self::bytes`].
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: mapped and initialised, and safe code writes only through `bytes_mut`.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: mapped and initialised, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

/// Just so many bytes, starting on a page.
pub struct HostBytes(Mapping, usize);

impl HostBytes {
    pub fn zeroed(length: usize) -> Result<Self> {
        Ok(Self(Mapping::new(length)?, length))
    }

    pub fn of(bytes: &[u8]) -> Result<Self> {
        let mut copy = Self::zeroed(bytes.len())?;
        copy.as_mut().copy_from_slice(bytes);
        Ok(copy)
    }

    /// Whoever writes through it must hold no slice of it.
    pub fn start(&self) -> *mut u8 {
        self.0.start()
    }
}

impl AsRef<[u8]> for HostBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes()[..self.1]
    }
}

impl AsMut<[u8]> for HostBytes {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.0.bytes_mut()[..self.1]
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping made in `new`; no borrow of it outlives `self`.
        let _ = unsafe { mm::munmap(self.reservation, self.reserved) };
    }
}
