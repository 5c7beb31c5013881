//! The functions that a kernel of any operation may have.

use std::ffi::{CStr, c_char, c_void};

use crate::os::library::SharedLibrary;

pub type TeardownFn = unsafe extern "C" fn(*mut c_void);
pub type DescribeFn = unsafe extern "C" fn() -> *const c_char;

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
