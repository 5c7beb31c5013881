//! The operation's own code: its reference and its fill hooks.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fmt;

use anyhow::Result;

use super::args::{self, Args, Layout};
use super::entry_points::RunFn;
use super::spec::{Defined, HookLibrary};
use crate::operation::contract::Call;
use crate::os::library::SharedLibrary;
use crate::schema::Shape;

type FillFn = unsafe extern "C" fn(*const Args, *mut u8, u64) -> c_int;

/// The operation's own code is at fault, and not the harness or the machine.
#[derive(Debug)]
pub struct HookError(pub String);

impl fmt::Display for HookError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for HookError {}

pub struct Hooks {
    layout: Layout,
    reference: Option<RunFn>,
    /// By buffer.
    fills: BTreeMap<String, FillFn>,
}

impl Hooks {
    pub fn load(defined: &Defined) -> Result<Self> {
        let mut hooks = Self {
            layout: Layout::of(&defined.signature),
            reference: None,
            fills: BTreeMap::new(),
        };
        let Some(HookLibrary { path, .. }) = &defined.hooks else { return Ok(hooks) };
        let library = SharedLibrary::open(path)
            .map_err(|error| HookError(format!("its operation's code does not load: {error:#}")))?;
        // SAFETY: each type is the one that the header declares.
        unsafe {
            hooks.reference = library.find("hk_reference").filter(|_| defined.has_reference);
            for name in defined.signature.buffers.keys() {
                let fill = library.find(&format!("hk_fill_{name}"));
                hooks.fills.extend(fill.map(|fill| (name.clone(), fill)));
            }
        }
        let lacking = match defined.has_reference {
            true => hooks.reference.is_none().then_some("hk_reference"),
            false => hooks.fills.is_empty().then_some("hk_fill_BUFFER"),
        };
        lacking.map_or(Ok(hooks), |name| {
            let remedy = "include <harness_op.h> and match its signature";
            Err(HookError(format!("its operation defines no {name}; {remedy}")).into())
        })
    }

    pub fn fills(&self, name: &str) -> bool {
        self.fills.contains_key(name)
    }

    /// `values` is the whole of that buffer at `shape`.
    pub fn fill(&self, name: &str, shape: Shape, values: &mut [u8], seed: u64) -> Result<()> {
        let Some(fill) = self.fills.get(name) else { return Ok(()) };
        let args = self.layout.args(&Call::with_cold(shape, &[], args::on_host()));
        // SAFETY: the hook is given the one buffer that the header promises it.
        succeeded(&format!("hk_fill_{name}"), unsafe { fill(&args, values.as_mut_ptr(), seed) })
    }

    /// # Safety
    /// Every buffer of `call` must be host memory of its plain size.
    pub unsafe fn run_reference(&self, call: &Call) -> Result<()> {
        let Some(reference) = self.reference else { return Ok(()) };
        // SAFETY: the caller vouches for the buffers.
        succeeded("hk_reference", unsafe { reference(&self.layout.args(call)) })
    }
}

fn succeeded(name: &str, code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(HookError(format!("{name} returned {code}")).into()) }
}
