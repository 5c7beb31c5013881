//! What a kernel computes: its buffers, its inputs, and how its answer is judged.
//!
//! The worker knows only the traits here, and moves the buffers that they describe.

mod common;
mod contract;
mod defined;
mod spec;
pub mod ternary_gemv;

pub use contract::{
    BufferSpec, Buffers, Call, Draw, EntryPoints, Input, Operation, POISON, Problem, Runtime, Slot,
    Task,
};
pub use defined::{AS_THE_BASE_GIVES, Defined, HookError};
pub use spec::{OperationKind, OperationSpec};
