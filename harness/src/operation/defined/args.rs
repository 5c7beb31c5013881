//! `hk_args`, laid out as the header that `Signature::header` makes declares it.

use std::ffi::c_void;
use std::ptr::null_mut;

use crate::operation::contract::{Call, Runtime, Task};
use crate::operation::ternary_gemv::HK_ABI_VERSION;
use crate::os::{cpuinfo, parallel};
use crate::schema::Shape;
use crate::suite::operation::{MAX_BUFFERS, MAX_SCALARS, Role, Scalar, Signature};

const POINTER: usize = size_of::<usize>();
/// The base's reference may have other scratch than the kernel, so there is room for any.
const BYTES: usize = (5 + 2 * MAX_BUFFERS) * POINTER + (Shape::MAX_AXES + MAX_SCALARS) * 4;

/// What decides where each field lies.
#[derive(Clone)]
pub struct Layout {
    /// How many cold, input, output and scratch buffers there are.
    counts: [usize; 4],
    scalars: Vec<[u8; 4]>,
}

#[repr(C, align(8))]
pub struct Args {
    bytes: [u8; BYTES],
    end: usize,
}

impl Layout {
    pub fn of(signature: &Signature) -> Self {
        let roles = [Role::Cold, Role::Input, Role::Output, Role::Scratch];
        let bytes = |scalar: &Scalar| match *scalar {
            Scalar::Integer(number) => number.to_ne_bytes(),
            Scalar::Float(number) => number.to_ne_bytes(),
        };
        Self {
            counts: roles.map(|role| signature.with_role(role).count()),
            scalars: signature.scalars.values().map(bytes).collect(),
        }
    }

    /// A buffer that `call` does not give is null.
    pub fn args(&self, call: &Call) -> Args {
        let Runtime { threads, stream, pool, parallel_for } = call.runtime;
        let [cold, inputs, outputs, scratch] = self.counts;
        let mut args = Args { bytes: [0; BYTES], end: 0 };
        args.push_pointers(
            &[stream.cast(), call.state.cast(), pool.cast(), parallel_for as *mut u8],
            4,
        );
        args.push(threads.to_ne_bytes());
        args.push(HK_ABI_VERSION.to_ne_bytes());
        args.push_pointers(call.cold, cold);
        args.push_pointers(call.inputs, inputs);
        args.push_pointers(call.outputs, outputs);
        call.shape.axes().iter().for_each(|axis| args.push(axis.to_ne_bytes()));
        self.scalars.iter().for_each(|&scalar| args.push(scalar));
        args.push_pointers(call.scratch, scratch);
        args
    }
}

impl Args {
    /// C aligns each of these fields to its own size.
    fn push<const SIZE: usize>(&mut self, field: [u8; SIZE]) {
        let start = self.end.next_multiple_of(SIZE);
        self.end = start + SIZE;
        self.bytes[start..self.end].copy_from_slice(&field);
    }

    fn push_pointers(&mut self, given: &[*mut u8], count: usize) {
        for index in 0..count {
            self.push(
                given.get(index).map_or(0, |pointer| pointer.expose_provenance()).to_ne_bytes(),
            );
        }
    }
}

/// For untimed work on the host: every core, and no thread left over to disturb a timing.
pub fn on_host() -> Runtime {
    unsafe extern "C" fn parallel_for(
        _: *mut c_void,
        count: u32,
        task: Task,
        context: *mut c_void,
    ) {
        let (Some(task), context) = (task, context.expose_provenance()) else { return };
        // SAFETY: the header says that a task may run on any thread, with the context given.
        parallel::map(0..count, |index| unsafe {
            task(std::ptr::with_exposed_provenance_mut(context), index)
        });
    }
    let threads = cpuinfo::usable_cores() as u32;
    Runtime { threads, stream: null_mut(), pool: null_mut(), parallel_for }
}
