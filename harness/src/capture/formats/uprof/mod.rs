//! AMD uProf's two reports. Both are sections of text, not one table.

pub mod cli;
mod head;
pub mod pcm;
