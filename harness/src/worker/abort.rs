//! Ends a request from inside a kernel's own code, which cannot be unwound.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use super::protocol::Reply;

static CHANNEL: OnceLock<UnixStream> = OnceLock::new();

pub fn prepare(channel: UnixStream) {
    CHANNEL.get_or_init(|| channel);
}

/// Answers the present request, and waits to be ended, as a worker is after any fault.
pub fn with(reply: &Reply) -> ! {
    let line = serde_json::to_string(reply).unwrap_or_default() + "\n";
    if CHANNEL.get().is_none_or(|mut channel| channel.write_all(line.as_bytes()).is_err()) {
        std::process::abort();
    }
    loop {
        std::thread::park();
    }
}
