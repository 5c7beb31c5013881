//! Builds kernels at run time, into a cache keyed by everything that affects the result.

mod alignment;
mod builtin;
mod copy;
pub mod data;
mod hip_calls;
mod inputs;
mod kernel;
mod library;
mod private;
mod redirect;
pub mod rocm;
mod sdk;
mod step;
pub mod too_old;
mod toolchain;
pub mod tools;
mod workspace;

pub use builtin::{ceiling, nvidia_adapter};
pub use hip_calls::hip_calls;
pub use kernel::{Build, Failure, MOST_DATA_LISTED, Source, hooks};
pub use sdk::Sdk;
pub use step::CompileError;
pub use toolchain::{CompileTarget, Toolchain};
pub use workspace::Workspace;
