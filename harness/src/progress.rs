//! One line on a terminal that says what is happening; nothing in a pipe.
//!
//! It is redrawn only between steps, since a ticking thread would disturb the timing.

use std::sync::LazyLock;

use indicatif::{ProgressBar, ProgressStyle};

use crate::os::env;
use crate::render::printable;

static LINE: LazyLock<ProgressBar> = LazyLock::new(|| {
    let is_plain = env::value("NO_COLOR").is_some();
    let line = if is_plain { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
    line.with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
});

pub fn show(step: impl AsRef<str>) {
    LINE.set_message(printable(step.as_ref()));
    LINE.tick();
}

/// Prints a line that stays, and that a pipe gets too.
pub fn say(line: &str) {
    LINE.suspend(|| anstream::eprintln!("{}", printable(line)));
}

pub fn finish() {
    LINE.finish_and_clear();
}
