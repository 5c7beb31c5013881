//! What the worker needs of any operation.

use std::ffi::{c_int, c_void};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use crate::os::library::SharedLibrary;
use crate::schema::Shape;

/// Outputs are filled with this byte before a checked call. It is a NaN in every float type.
pub const POISON: u8 = 0xff;

pub trait Operation {
    /// The function that is timed.
    fn entry_point(&self) -> &'static str;

    /// Fails with the name of a function that the library lacks.
    fn bind(&self, library: &SharedLibrary) -> Result<Box<dyn EntryPoints>, &'static str>;

    /// Fails with the reason where the operation does not exist at this shape.
    fn buffers(&self, shape: Shape) -> Result<Buffers, &'static str>;

    /// The calls that a kernel must get right before it is timed.
    fn trials(&self) -> &'static [Trial];

    fn problem(&self, shape: Shape, draw: Draw) -> Result<Rc<dyn Problem>>;

    /// Whether the kernel says that it reads a copy of its own in place of the cold buffers.
    fn reads_private_copy(&self) -> bool;
}

/// An operation's seeded data at one shape, and its answers.
pub trait Problem {
    /// A cold buffer before any packing.
    fn cold(&self, buffer: usize) -> &[u8];

    fn inputs(&self, input: Input) -> InputValues;

    /// What is wrong with the outputs, if anything is.
    fn mistake(&self, input: Input, outputs: &[Vec<u8>]) -> Option<String>;
}

/// A kernel's own functions. Each result that is a `c_int` is 0 for success.
pub trait EntryPoints {
    /// The size of a cold buffer in the kernel's layout; `None` where it takes the plain one.
    fn packed_size(&self, shape: Shape, buffer: usize) -> Option<usize>;

    /// # Safety
    /// `problem` must be of this operation and `shape`, and `out` host memory of the packed size.
    unsafe fn pack(&self, shape: Shape, problem: &dyn Problem, out: *mut u8) -> c_int;

    /// Gives the state for later calls with these cold buffers.
    ///
    /// # Safety
    /// The cold buffers must be as [`Call`] says, until [`Self::tear_down`].
    unsafe fn set_up(&self, call: &Call) -> Result<*mut c_void, c_int>;

    /// Also gives the time until the kernel returned.
    ///
    /// # Safety
    /// Every buffer must be as [`Call`] says, until the device has finished.
    unsafe fn run(&self, call: &Call) -> (c_int, Duration);

    /// # Safety
    /// `state` must come from [`Self::set_up`], and not be used again.
    unsafe fn tear_down(&self, state: *mut c_void);

    /// The name of the code path in use.
    fn describe(&self) -> Option<String>;
}

pub struct Buffers {
    /// Read from memory on every call, as weights are.
    pub cold: Vec<BufferSpec>,
    /// Read from cache, as activations are.
    pub inputs: Vec<BufferSpec>,
    pub outputs: Vec<BufferSpec>,
}

pub struct BufferSpec {
    pub name: &'static str,
    /// Before any packing.
    pub bytes: usize,
    /// Whether it counts towards the bytes that a call is expected to read.
    pub is_read: bool,
    /// A call that reads less of it than this has the data from elsewhere.
    pub least_read: usize,
}

/// Two sets of cold data, so that an answer cannot be remembered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Draw {
    First,
    Second,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    First,
    Second,
    /// The values most likely to overflow.
    Extreme,
    /// One of endless others, by its seed, so that nothing can be kept from one call for the next.
    /// Its scalars are those of `First`, and only a few of its answers need be checked.
    Fresh(u64),
}

pub struct InputValues {
    pub buffers: Vec<Vec<u8>>,
    pub scalars: Vec<f32>,
}

pub struct Trial {
    pub draw: Draw,
    pub input: Input,
    /// Ends the complaint about a wrong answer.
    pub hint: &'static str,
}

/// One call's arguments. Each pointer is to device memory of the size in [`Buffers`], or of the
/// packed size. Set-up gets no inputs, outputs or scalars.
pub struct Call<'a> {
    pub shape: Shape,
    pub cold: &'a [*mut u8],
    pub inputs: &'a [*mut u8],
    pub outputs: &'a [*mut u8],
    pub scalars: &'a [f32],
    pub state: *mut c_void,
    pub runtime: Runtime,
}

pub type Task = Option<unsafe extern "C" fn(context: *mut c_void, index: u32)>;

/// The threads and the stream that the worker lends to a kernel.
#[derive(Clone, Copy)]
pub struct Runtime {
    pub threads: u32,
    pub stream: *mut c_void,
    pub pool: *mut c_void,
    pub parallel_for: unsafe extern "C" fn(*mut c_void, u32, Task, *mut c_void),
}
