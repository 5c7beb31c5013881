//! Why a run gave no usable measure or answer.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Flaw {
    /// It is absent or not as kernel.toml describes it, which may be the config's fault.
    Unreadable(String),
    /// It was read, and no right program gives it.
    Wrong(String),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unreadable(cause) | Self::Wrong(cause)) = self;
        f.write_str(cause)
    }
}
