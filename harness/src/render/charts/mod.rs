//! The drawing that pages and saved plots share.

pub mod chart;
pub mod log_axes;
pub mod plot;
