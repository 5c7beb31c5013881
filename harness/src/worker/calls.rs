//! What a profiler is pointed at: the same set-up every time, then a given number of cold calls.

use std::rc::Rc;

use anyhow::Result;

use super::ceiling::Ceiling;
use super::context::Context;
use super::device::Span;
use super::heartbeat::Heartbeat;
use super::protocol::{Calls, Request, SubjectId};
use super::server::Server;
use crate::os::child::anonymous_file;

/// The hidden subcommand that makes the calls.
pub const COMMAND: &str = "__calls";

/// `what` is a [`Calls`], as JSON.
pub fn make(count: usize, what: &str) -> Result<()> {
    let Calls { platform, case } = serde_json::from_str(what)?;
    let mut server = Server::new(platform, Rc::new(Heartbeat::map(&anonymous_file()?)?))?;
    let Some((kernel, shape, threads)) = case else { return read_known(&server.context, count) };
    let subject = SubjectId(0);
    server.answer(Request::Load { subject, kernel })?;
    let bench = server.bench(&[subject], shape, threads)?;
    let contestant = &bench.contestants[0];
    let mut groups = (0..bench.ring.groups).cycle().take(count);
    // Only the first of several updates in place has a known answer.
    let checked = if contestant.updates_in_place() { 1 } else { count };
    let mut calls =
        |count| groups.by_ref().take(count).try_for_each(|group| contestant.call(group).map(drop));
    contestant.check_calls(" under the profiler", || calls(checked))?;
    calls(count)?;
    contestant.kernel().finish()
}

/// Reads the platform's rotation `count` times, for calibration.
fn read_known(context: &Rc<Context>, count: usize) -> Result<()> {
    const CHUNK: usize = 1 << 20;
    let length = context.platform.rotation.0 as usize;
    let memory = context.device.allocate(length.next_multiple_of(CHUNK))?;
    // Untouched or uniform memory may be read without any traffic.
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(CHUNK).collect();
    for offset in (0..length).step_by(CHUNK) {
        memory.write(offset, &noise)?;
    }
    let ceiling = Ceiling::load(context)?;
    context.device.finish()?;
    for _ in 0..count {
        ceiling.read(&Span::new(&memory, 0, length), 0)?;
    }
    context.device.finish()
}
