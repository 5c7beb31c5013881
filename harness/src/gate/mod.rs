//! Verdicts, as pure functions of the schema.

pub mod bytes;
pub mod capture;
pub mod case;
pub mod finding;
pub mod mean;
pub mod outcome;
pub mod paired;
pub mod rank;
pub mod stored;
pub mod time;
