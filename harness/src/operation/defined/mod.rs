//! An operation that the user has defined in `operation.toml`.

mod answers;
mod args;
mod entry_points;
mod hooks;
mod operation;
mod problem;
mod seeding;
mod spec;
mod tolerance;
mod trials;

pub use answers::AS_THE_BASE_GIVES;
pub use hooks::HookError;
pub use spec::Defined;
