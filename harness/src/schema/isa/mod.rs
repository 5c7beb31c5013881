//! What machine code says about a kernel.

mod expectations;
mod function;
mod mix;
mod report;

pub use expectations::{InstructionPattern, IsaExpectations, Processor};
pub use function::{IsaKernel, OccupancyLimit, Resource};
pub use mix::{Class, Mix};
pub use report::{Contrast, FunctionPair, Inspection, IsaChanges, IsaReport, Listing};
