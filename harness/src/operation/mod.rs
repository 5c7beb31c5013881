//! What a kernel computes: its buffers, its inputs, how its answer is judged, and its cost.
//!
//! The worker knows only the traits here, and moves the buffers that they describe.

mod contract;
mod spec;
pub mod ternary_gemv;

pub use contract::{
    BufferSpec, Buffers, Call, Draw, EntryPoints, Input, Operation, POISON, Problem, Runtime, Task,
};
pub use spec::OperationSpec;
