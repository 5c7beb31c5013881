//! `harness report`, the other formats, shards and the CI scripts.

mod browser;
mod changes;
mod ci;
mod formats;
pub mod invented;
mod page;
mod range;
mod shards;
