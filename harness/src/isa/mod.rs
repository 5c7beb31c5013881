//! Machine code: reading it, the rules that it is held to, and the text of `harness isa`.

pub mod check;
pub mod clues;
pub mod code;
pub mod reader;
pub mod rga;
pub mod rules;
pub mod target;
