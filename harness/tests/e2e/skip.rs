//! Skipping a test for want of a toolchain, out loud.

use std::io::Write;

/// Names the running test as skipped; the caller then returns. Under `.ci/run` this fails instead.
pub fn skip(wanted: &str) {
    let thread = std::thread::current();
    let message = format!("SKIPPED {}: needs {wanted}\n", thread.name().unwrap_or("a test"));
    assert!(std::env::var_os("HARNESS_TEST_NO_SKIPS").is_none(), "{message}");
    // Written past the test runner's capture, which would hide it.
    std::io::stderr().write_all(message.as_bytes()).unwrap();
}

/// The same for want of other people's files, which a clone does not hold. This never fails.
#[allow(dead_code)]
pub fn skip_without_samples() {
    let thread = std::thread::current();
    let name = thread.name().unwrap_or("a test");
    let mut uncaptured = std::io::stderr();
    writeln!(uncaptured, "SKIPPED {name}: needs the real files in ../shared/samples").unwrap();
}
