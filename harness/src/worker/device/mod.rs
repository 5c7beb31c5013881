//! The processors that kernels run on, and their memory.

mod buffer;
mod choice;
mod emulated;
mod gpu;
mod gpu_memory;
mod graph;
mod hip;
mod host_memory;
mod memory;
mod nvml;
mod repeat;
mod sysfs;

pub use buffer::Buffer;
pub use choice::Device;
pub use emulated::Emulator;
pub use gpu::Gpu;
pub use graph::{Event, Graph, Uncaptured};
pub use memory::{Memory, Span};
