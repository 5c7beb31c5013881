//! Shared libraries loaded at run time.

use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::Result;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

/// It is never unloaded, so that its functions stay valid.
pub struct SharedLibrary(ManuallyDrop<Library>);

impl SharedLibrary {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_in(path, RTLD_LOCAL)
    }

    /// Its functions come before those of every library that is loaded later.
    pub fn open_for_all(path: &Path) -> Result<Self> {
        Self::open_in(path, RTLD_GLOBAL)
    }

    fn open_in(path: &Path, scope: std::ffi::c_int) -> Result<Self> {
        // SAFETY: this runs the library's constructors. Only a worker loads libraries, and it is
        // there to contain whatever they do.
        let library = unsafe { Library::open(Some(path), RTLD_NOW | scope) }?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    /// # Safety
    /// `F` must be the type of the function `name`.
    pub unsafe fn find<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.0.get::<F>(name) }.ok().map(|symbol| *symbol)
    }
}
