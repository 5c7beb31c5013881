//! Verdicts, as pure functions of the schema.

pub mod bytes;
pub mod capture;
pub mod case;
pub mod exact;
pub mod finding;
pub mod outcome;
pub mod rank;
pub mod stored;
pub mod timing;
mod work;
