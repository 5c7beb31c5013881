//! This machine: its description, its compilers and its GPU.

pub mod description;
pub mod host;
pub mod known_faults;
