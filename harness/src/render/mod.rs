//! Results as text. Everything here is a pure function of the schema.

pub mod bisect;
pub mod capture;
pub mod compare;
pub mod csv;
pub mod doctor;
mod headline;
pub mod html;
pub mod junit;
pub mod markdown;
mod parts;
pub mod plots;
pub mod profile;
mod reach;
pub mod report;
pub mod run;
pub mod sweep;
mod table;
mod token;
pub mod trackers;
pub mod verdict;

pub use table::{finish, or_dash, printable, table};
