//! `harness report`, the other formats, shards and the CI scripts.

mod browser;
mod changes;
mod ci;
mod comparison;
mod formats;
mod interaction;
pub mod invented;
mod page;
mod paired;
mod plot;
mod range;
mod shards;
