//! Each command's order of work.

pub mod accept;
pub mod backfill;
pub mod bisect;
pub mod compare;
pub mod diff;
pub mod doctor;
pub mod isa;
pub mod merge;
mod next_steps;
pub mod own_source;
mod pairing;
pub mod plot;
pub mod profile;
pub mod record;
pub mod report;
pub mod run;
pub mod shard;
pub mod sweep;
pub mod toolchains;
