//! The bytes of its inputs that one call really reads, counted by page.
//!
//! The inputs are made inaccessible, and a fault handler opens each page at its first use. This
//! needs no counter and no privilege. It is a lower bound: a page read twice counts once.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use anyhow::{Result, ensure};
use rustix::mm::{self, MprotectFlags};

use super::device::Span;

/// A larger buffer is counted in runs of pages, since each fault costs microseconds.
const MOST_GRAINS: usize = 1 << 14;

struct Region {
    /// A whole number of pages.
    grain: usize,
    start: *mut u8,
    length: usize,
    opened: Vec<AtomicBool>,
}

struct Watch {
    regions: Vec<Region>,
    page: usize,
    /// The system ran out of mappings, so pages were opened without being counted.
    overflowed: AtomicBool,
}

static WATCH: AtomicPtr<Watch> = AtomicPtr::new(std::ptr::null_mut());

/// Runs `call`, and gives the bytes it touched in each of the host `buffers`, or `None` where they
/// could not all be counted. It leaves them read-only.
pub fn measure(buffers: &[&Span], call: impl FnOnce() -> Result<()>) -> Result<Option<Vec<u64>>> {
    let page = rustix::param::page_size();
    let region = |buffer: &&Span| {
        let (start, length) = (buffer.start(), buffer.length());
        let grain = length.div_ceil(MOST_GRAINS).next_multiple_of(page);
        let opened = (0..length.div_ceil(grain)).map(|_| AtomicBool::new(false)).collect();
        Region { grain, start, length, opened }
    };
    let watch = Watch {
        regions: buffers.iter().map(region).collect(),
        page,
        overflowed: AtomicBool::new(false),
    };
    // SAFETY: all zeros is a valid sigaction.
    let [mut handler, mut previous]: [libc::sigaction; 2] = unsafe { std::mem::zeroed() };
    handler.sa_sigaction = on_fault as *const () as usize;
    handler.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
    WATCH.store(std::ptr::from_ref(&watch).cast_mut(), Ordering::SeqCst);
    // SAFETY: the handler makes only async-signal-safe calls, and is removed before `watch` goes.
    let installed = unsafe { libc::sigaction(libc::SIGSEGV, &handler, &mut previous) } == 0;
    ensure!(installed, std::io::Error::last_os_error());
    let closed = watch.protect_all(MprotectFlags::empty());
    let outcome = call();
    watch.protect_all(MprotectFlags::READ);
    // SAFETY: puts back what was there.
    unsafe { libc::sigaction(libc::SIGSEGV, &previous, std::ptr::null_mut()) };
    WATCH.store(std::ptr::null_mut(), Ordering::SeqCst);
    outcome?;
    let touched = |region: &Region| -> u64 {
        let opened = (0..).zip(&region.opened).filter(|(_, opened)| opened.load(Ordering::SeqCst));
        opened.map(|(index, _)| region.length_of(index) as u64).sum()
    };
    let is_whole = closed && !watch.overflowed.load(Ordering::SeqCst);
    Ok(is_whole.then(|| watch.regions.iter().map(touched).collect()))
}

impl Region {
    fn length_of(&self, grain: usize) -> usize {
        self.grain.min(self.length - grain * self.grain)
    }

    fn protect(&self, offset: usize, length: usize, access: MprotectFlags) -> bool {
        assert!(offset < self.length.max(1));
        // SAFETY: pages of a span that `measure` borrows, to which Rust holds no reference.
        unsafe { mm::mprotect(self.start.wrapping_add(offset).cast(), length, access) }.is_ok()
    }
}

impl Watch {
    fn protect_all(&self, access: MprotectFlags) -> bool {
        self.regions.iter().all(|region| region.protect(0, region.length, access))
    }

    /// False when the address is in none of the regions.
    fn open(&self, address: usize) -> bool {
        self.regions.iter().any(|region| {
            let index = address.wrapping_sub(region.start.addr()) / region.grain;
            if address.wrapping_sub(region.start.addr())
                >= region.length.next_multiple_of(self.page)
            {
                return false;
            }
            let Some(opened) = region.opened.get(index) else { return false };
            opened.store(true, Ordering::SeqCst);
            // Writable too, or a write would fault for ever. Earlier calls have ruled stray ones out.
            let access = MprotectFlags::READ | MprotectFlags::WRITE;
            if !region.protect(index * region.grain, region.length_of(index), access) {
                self.overflowed.store(true, Ordering::SeqCst);
                return self.protect_all(access);
            }
            true
        })
    }
}

extern "C" fn on_fault(_: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the system passes a valid `info`, and WATCH is null or points to a live watch.
    let (address, watch) =
        unsafe { ((*info).si_addr().addr(), WATCH.load(Ordering::SeqCst).as_ref()) };
    if !watch.is_some_and(|watch| watch.open(address)) {
        // A real crash: the instruction runs again, and this time ends the process.
        // SAFETY: takes no pointers.
        unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
    }
}
