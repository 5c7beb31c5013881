//! Shared libraries loaded at run time.

use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::Result;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// It is never unloaded, so that its functions stay valid.
pub struct SharedLibrary(ManuallyDrop<Library>);

impl SharedLibrary {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: this runs the library's constructors. Only a worker loads libraries, and it is
        // there to contain whatever they do.
        let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    /// # Safety
    /// `F` must be the type of the function `name`.
    pub unsafe fn find<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.0.get::<F>(name) }.ok().map(|symbol| *symbol)
    }
}
