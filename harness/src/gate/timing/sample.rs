//! What one fresh process measured of two sides.

use std::time::Duration;

use super::mean::PairSums;

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The logarithm of the new side's time over the base's, for the typical pair of calls.
    pub log_ratio: f64,
    pub sums: PairSums,
    pub elapsed: Duration,
    /// On a GPU, this holds the base's launch and then the new side's.
    pub launches: Option<[Launch; 2]>,
    /// Each side had a process to itself.
    pub is_isolated: bool,
}

/// The nanoseconds that one call takes on the host, on average, and on the device.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub host: f64,
    pub device: f64,
}

impl Launch {
    /// A stream runs one call's kernels while the host launches the next, so the slower sets the pace.
    pub fn cost(self) -> f64 {
        self.host.max(self.device)
    }
}
