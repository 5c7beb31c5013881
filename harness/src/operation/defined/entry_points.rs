//! The calls into a kernel that keep the harness's side of `harness_op.h`.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use super::args::{self, Args, Layout};
use crate::operation::common::{CommonFunctions, time_calls};
use crate::operation::contract::{Call, EntryPoints, Slot};
use crate::os::library::SharedLibrary;
use crate::schema::Shape;
use crate::suite::operation::{Role, Signature};

pub type RunFn = unsafe extern "C" fn(*const Args) -> c_int;
type SetupFn = unsafe extern "C" fn(*const Args, *mut *mut c_void) -> c_int;
type PackedSizeFn = unsafe extern "C" fn(*const Args) -> usize;
type PackFn = unsafe extern "C" fn(*const Args, *mut c_void) -> c_int;

pub struct KernelFunctions {
    layout: Layout,
    run: RunFn,
    setup: Option<SetupFn>,
    packers: Vec<(Slot, PackedSizeFn, PackFn)>,
    common: CommonFunctions,
}

impl KernelFunctions {
    pub fn find(library: &SharedLibrary, signature: &Signature) -> Result<Self, String> {
        let cold = (0..).map(Slot::Cold).zip(signature.with_role(Role::Cold));
        let inputs = (0..).map(Slot::Input).zip(signature.with_role(Role::Input));
        let mut packers = Vec::new();
        for (slot, (name, _)) in
            cold.chain(inputs).filter(|(_, (_, buffer))| buffer.may_be_packed())
        {
            let (of_size, of_pack) = (format!("hk_packed_size_{name}"), format!("hk_pack_{name}"));
            // SAFETY: each type is the one that the header declares.
            match unsafe { (library.find(&of_size), library.find(&of_pack)) } {
                (Some(size), Some(pack)) => packers.push((slot, size, pack)),
                (None, Some(_)) => return Err(of_size),
                (Some(_), None) => return Err(of_pack),
                (None, None) => {}
            }
        }
        // SAFETY: as above.
        let (run, setup) = unsafe { (library.find("hk_run"), library.find("hk_run_setup")) };
        let (layout, common) = (Layout::of(signature), CommonFunctions::find(library));
        Ok(Self { layout, run: run.ok_or("hk_run")?, setup, packers, common })
    }

    fn packer(&self, slot: Slot) -> Option<(PackedSizeFn, PackFn)> {
        self.packers.iter().find(|packer| packer.0 == slot).map(|&(_, size, pack)| (size, pack))
    }
}

impl EntryPoints for KernelFunctions {
    fn packed_size(&self, shape: Shape, slot: Slot) -> Option<usize> {
        let (packed_size, _) = self.packer(slot)?;
        // SAFETY: the header says that it is given no buffers.
        Some(unsafe {
            packed_size(&self.layout.args(&Call::with_cold(shape, &[], args::on_host())))
        })
    }

    unsafe fn pack(&self, shape: Shape, slot: Slot, plain: &[&[u8]], out: *mut u8) -> c_int {
        let Some((_, pack)) = self.packer(slot) else { return 0 };
        let given = plain.iter().map(|bytes| bytes.as_ptr().cast_mut());
        let (cold, inputs): (Vec<_>, Vec<_>) = match slot {
            Slot::Cold(_) => (given.collect(), Vec::new()),
            Slot::Input(index) => {
                (Vec::new(), std::iter::repeat_n(null_mut(), index).chain(given).collect())
            }
        };
        let call = Call { inputs: &inputs, ..Call::with_cold(shape, &cold, args::on_host()) };
        // SAFETY: the caller vouches for the buffers' sizes.
        unsafe { pack(&self.layout.args(&call), out.cast()) }
    }

    unsafe fn set_up(&self, call: &Call) -> Result<*mut c_void, c_int> {
        let mut state = null_mut();
        // SAFETY: both pointers are to live locals, and the caller vouches for the buffers.
        match self.setup.map_or(0, |setup| unsafe { setup(&self.layout.args(call), &mut state) }) {
            0 => Ok(state),
            code => Err(code),
        }
    }

    unsafe fn run(&self, calls: &[Call]) -> (c_int, Duration) {
        let args = Vec::from_iter(calls.iter().map(|call| self.layout.args(call)));
        // SAFETY: the caller vouches for the buffers.
        unsafe { time_calls(self.run, &args) }
    }

    fn common(&self) -> &CommonFunctions {
        &self.common
    }
}
