//! The functions that a kernel of any operation may have.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::time::{Duration, Instant};

use crate::os::library::SharedLibrary;

pub type TeardownFn = unsafe extern "C" fn(*mut c_void);
pub type DescribeFn = unsafe extern "C" fn() -> *const c_char;

/// Calls `kernel` with each of the arguments, and stops at the first code that is not 0.
///
/// # Safety
/// Each of the arguments must be what `kernel` expects.
pub unsafe fn time_calls<A>(
    kernel: unsafe extern "C" fn(*const A) -> c_int,
    arguments: &[A],
) -> (c_int, Duration) {
    let started = Instant::now();
    // SAFETY: the caller vouches for the arguments.
    let refusal = arguments.iter().map(|args| unsafe { kernel(args) }).find(|&code| code != 0);
    (refusal.unwrap_or(0), started.elapsed())
}

pub struct CommonFunctions {
    teardown: Option<TeardownFn>,
    describe: Option<DescribeFn>,
}

impl CommonFunctions {
    pub fn find(library: &SharedLibrary) -> Self {
        // SAFETY: each type is the one that harness_kernel.h declares, as a test of the GEMV shows.
        unsafe {
            Self { teardown: library.find("hk_teardown"), describe: library.find("hk_describe") }
        }
    }

    /// # Safety
    /// `state` must come from the kernel's set-up, and not be used again.
    pub unsafe fn tear_down(&self, state: *mut c_void) {
        if let Some(teardown) = self.teardown {
            // SAFETY: the caller vouches for the state.
            unsafe { teardown(state) }
        }
    }

    /// The name of the code path in use.
    pub fn describe(&self) -> Option<String> {
        // SAFETY: it takes nothing, and gives null or a C string.
        let text = unsafe { CStr::from_ptr(self.describe?().as_ref()?) };
        Some(format!("{:.80}", text.to_string_lossy()))
    }
}
