//! The system's allocator, except that running out of memory is never taken for a kernel's crash.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};

const MESSAGE: &[u8] = b"error: out of memory; try a smaller size, or give the harness more\n";
/// The code of any error that is no verdict.
const EXIT_CODE: i32 = 2;

static IS_WORKER: AtomicBool = AtomicBool::new(false);

/// From now on the process dies as one that the system has killed for want of memory. Any other
/// end of a worker is blamed on the kernel that it ran last.
pub fn act_as_worker() {
    IS_WORKER.store(true, Ordering::Relaxed);
}

pub struct Allocator;

fn or_end(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        // SAFETY: the message is as long as it is said to be, and none of these calls allocates.
        unsafe {
            if IS_WORKER.load(Ordering::Relaxed) {
                libc::raise(libc::SIGKILL);
            }
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(EXIT_CODE);
        }
    }
    memory
}

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        or_end(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        or_end(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        or_end(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(memory, layout) }
    }
}
